"""Exact and compressed DMD."""

import numpy as np

import fastbg
from benchmarks.harness import peak_bytes
from fastbg.datasets import Scene
from fastbg.kernels.combine import add_weighted_rows
from fastbg.metrics import score


class Methods:
    params = ("dmd", "cdmd")
    param_names = ("method",)

    def setup(self, name):
        self.scene, self.method = Scene(200, colour=False), getattr(fastbg, name)
        self.time_mask(name)

    def time_still(self, name):
        return self.method(self.scene.video).still

    def time_mask(self, name):
        return self.method(self.scene.video).mask

    def track_memory(self, name):
        return peak_bytes(lambda: self.time_mask(name))

    def track_error(self, name):
        return 1 - score(self.time_mask(name), self.scene.mask).f_measure

    track_memory.unit, track_error.unit = "bytes", "1 - F"


class Sensing:
    params = ("pixel", "gaussian", "srft")
    param_names = ("sensing",)

    def setup(self, sensing):
        self.video = Scene(100, 120, 160, colour=False).video
        self.time_still(sensing)

    def time_still(self, sensing):
        return fastbg.cdmd(self.video, sensing=sensing).still


class Kernels:
    def setup(self):
        self.rows = np.ones((200, 640 * 480), np.uint8)
        self.weights, self.out = np.ones(200, np.float32), np.zeros(640 * 480, np.float32)
        self.time_add_weighted_rows()

    def time_add_weighted_rows(self):
        add_weighted_rows(self.rows, self.weights, self.out)
