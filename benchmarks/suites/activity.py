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
