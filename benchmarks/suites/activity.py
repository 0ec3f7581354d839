"""What is made of masks: objects, events, tables, overlays and scores. And the generator."""

import numpy as np

import fastbg
from benchmarks.harness import peak_bytes
from fastbg.activity import Sighting, Table
from fastbg.datasets import KINDS, Scene
from fastbg.metrics import score
from fastbg.pictures import overlay


class Objects:
    params = (0, 400)
    param_names = ("specks",)

    def setup(self, specks):
        self.masks = Scene(300).mask
        places = np.random.default_rng(0).integers(self.masks.size, size=specks * len(self.masks))
        self.masks.flat[places] = True
        self.time_find_objects(specks)

    def time_find_objects(self, specks):
        fastbg.find_objects(self.masks)

    def track_memory(self, specks):
        return peak_bytes(lambda: fastbg.find_events(self.masks))

    track_memory.unit = "bytes"


class Tracking:
    """A crowd of specks that drift and touch. The time should grow as their number does."""

    params = (50, 500, 5000)
    param_names = ("objects",)

    def setup(self, objects):
        rng, side = np.random.default_rng(0), int(20 * objects**0.5)
        places = rng.uniform(0, side, (objects, 2)) + rng.normal(0, 1, (20, objects, 2)).cumsum(0)
        ys, xs = np.moveaxis(places.astype(int) % (side - 2), -1, 0)
        self.masks = np.zeros((20, side, side), bool)
        for dy, dx in np.ndindex(3, 3):
            self.masks[np.arange(20)[:, None], ys + dy, xs + dx] = True
        self.video = self.masks * np.uint8(200)
        self.lines = {"middle": [(0, side / 2), (side, side / 2)]}
        fastbg.find_tracks(self.masks[:5], video=self.video[:5])

    def time_tracks(self, objects):
        fastbg.find_tracks(self.masks, video=self.video)

    def time_crossings(self, objects):
        fastbg.find_crossings(self.masks, video=self.video, lines=self.lines)


class Results:
    def setup(self):
        self.scene = Scene(300)
        self.objects = fastbg.find_objects(self.scene.mask)
        self.time_overlay()

    def time_events_by_region(self):
        lanes = {str(top): [(0, top), (320, top + 60)] for top in range(0, 240, 60)}
        fastbg.find_events(self.scene.mask, regions=lanes)

    def time_csv(self):
        Table(Sighting, "csv").lines(self.objects)

    def time_overlay(self):
        for frame, mask in zip(self.scene.video, self.scene.mask, strict=True):
            overlay(frame, mask)

    def time_score(self):
        score(self.scene.mask, self.scene.labels)


class Generator:
    def setup(self):
        self.scene = Scene(50, **KINDS["jitter"])
        self.time_render()

    def time_render(self):
        self.scene.render(0, 50)
