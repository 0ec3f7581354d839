"""`strpca`, the online model, the mask stage, and each of their kernels."""

from types import MappingProxyType

import numpy as np

import fastbg
from benchmarks.harness import frame_seconds, online_masks, peak_bytes
from fastbg._core.clip import kernel_ready
from fastbg.datasets import KINDS, Scene
from fastbg.metrics import score
from fastbg.scene.camera import IDENTITY
from fastbg.scene.finish import finish_labels
from fastbg.scene.lighting import Solver
from fastbg.scene.online_solver import BasisLearning, OnlineSolver
from fastbg.scene.still import first_still
from fastbg.scene.updating import YOUNG


class Methods:
    params = ("strpca", "online", "median", "segment")
    param_names = ("method",)

    def setup(self, name):
        self.scene = Scene(200)
        self.masks = {
            "strpca": lambda video: fastbg.strpca(video).mask,
            "online": online_masks,
            "median": lambda video: fastbg.median(video).mask,
            "segment": lambda video: fastbg.segment(video, self.scene.still),
        }[name]
        self.time_mask(name)

    def time_mask(self, name):
        return self.masks(self.scene.video)

    def track_memory(self, name):
        return peak_bytes(lambda: self.time_mask(name))

    def track_error(self, name):
        return 1 - score(np.asarray(self.time_mask(name)), self.scene.labels).f_measure

    track_memory.unit, track_error.unit = "bytes", "1 - F"


class Sizes:
    """The lengths, sizes and kinds of clip for which a speed is stated."""

    clips = MappingProxyType(
        {
            "30 frames": ((30,), {}),
            "160x120": ((300, 120, 160), {}),
            "320x240": ((1000,), {}),
            "720p": ((200, 720, 1280), {}),
            "1080p": ((100, 1080, 1920), {}),
            "empty": ((500,), KINDS["empty"]),
            "shaking": ((500,), KINDS["jitter"]),
        }
    )
    params, param_names = tuple(clips), ("clip",)

    def setup(self, clip):
        size, kind = self.clips[clip]
        self.video = Scene(*size, **kind).video
        fastbg.strpca(self.video[:20]), online_masks(self.video[:2])

    def time_strpca(self, clip):
        fastbg.strpca(self.video)

    def time_online(self, clip):
        online_masks(self.video)


class Latency:
    def track_slowest_frame(self):
        seconds = frame_seconds(Scene(600).video)[YOUNG:]
        return seconds.max() / np.median(seconds)

    track_slowest_frame.unit = "medians"


class Kinds:
    params = ("hard_shadows", "water", "crowd", "resting", "faint", "clouds", "jitter", "pan")
    param_names = ("kind",)

    def track_error(self, kind):
        scene = Scene(**KINDS[kind])
        return 1 - score(fastbg.strpca(scene.video).mask, scene.labels).f_measure

    track_error.unit = "1 - F"


def stages():
    """Return a call of each kernel, or of the few that always run together, on 8 frames."""
    frames = kernel_ready(Scene(8, 480, 640, shadow=0.5).video)
    state = fastbg.SceneModel.fit(frames)._state
    background, still = state.background, np.repeat(IDENTITY[None], 8, axis=0)
    scale, grid, canvas = background.scale, background.grid, background.canvas
    seen = state.observe(frames, still)
    levels, survey, ratios = seen.registered
    labels = seen.labels[:, ::2, ::2].copy()
    shifted = still + np.array([[0, 0.01, 2.5], [-0.01, 0, 1.5]])
    moved = grid.survey(canvas.warp(levels, shifted)).greys
    whole, lit = scale.load_whole(frames), seen.compared.backgrounds()
    solver, brightness = (
        OnlineSolver.start(grid.cells, BasisLearning()),
        ratios.local_brightness()[0],
    )
    return {
        "load": lambda: (scale.load(frames), scale.load_whole(frames)),
        "survey": lambda: grid.survey(levels),
        "align": lambda: background.camera.locate(moved, still),
        "warp": lambda: (canvas.warp(levels, shifted), canvas.unwarp(labels, shifted)),
        "first_still": lambda: first_still(levels, survey, grid),
        "lighting": lambda: background.light(background.measure(levels, survey)),
        "summarise": seen.compared.summaries,
        "observe": lambda: state.observe(frames, still),
        "finish": lambda: finish_labels(labels, levels, frames, scale, 20, seen.labels),
        "detail": lambda: background.detail.learn(whole, still, lit),
        "basis": lambda: solver.step(brightness, ratios.trust[0], Solver(), BasisLearning()),
    }


class Kernels:
    params = (
        *("load", "survey", "align", "warp", "first_still", "lighting", "observe", "finish"),
        *("detail", "basis", "summarise"),
    )
    param_names = ("stage",)

    def setup(self, stage):
        self.run = stages()[stage]
        self.run()

    def time_stage(self, stage):
        self.run()
