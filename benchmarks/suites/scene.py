"""`strpca`, the online model, the mask stage, and each of their kernels."""

import numpy as np

import fastbg
from benchmarks.harness import online_masks, peak_bytes
from fastbg._core.clip import kernel_ready
from fastbg.datasets import KINDS, Scene
from fastbg.kernels.ages import age_pixels
from fastbg.metrics import score
from fastbg.online.solver import Learning, OnlineSolver
from fastbg.scene.align import STILL, Canvas, Tracker
from fastbg.scene.comparison import Grain
from fastbg.scene.detail import Detail
from fastbg.scene.finish import finish_labels
from fastbg.scene.levels import Scale
from fastbg.scene.lighting import Ratios, Solver
from fastbg.scene.model import fit_scene
from fastbg.scene.still import first_still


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


class Kinds:
    params = ("hard_shadows", "water", "crowd", "resting", "faint", "clouds", "jitter", "pan")
    param_names = ("kind",)

    def track_error(self, kind):
        scene = Scene(**KINDS[kind])
        return 1 - score(fastbg.strpca(scene.video).mask, scene.labels).f_measure

    track_error.unit = "1 - F"


def stages():
    """Return a call of each kernel, or of the few that always run together, on 8 frames."""
    frames, picks = kernel_ready(Scene(8, 480, 640, shadow=0.5).video), np.arange(8)
    scale = Scale.of(frames, picks, None)
    grid, levels, whole = (
        scale.grid(frames),
        scale.load(frames, picks),
        scale.load_whole(frames, picks),
    )
    backdrop, noise, _ = fit_scene(levels, grid, scale, Solver())
    survey = grid.survey(levels)
    ratios = Ratios.of(survey, backdrop.survey)
    compared = backdrop.compare(levels, ratios)
    detector = noise.detector(grid, backdrop.still, scale, 1.0)
    reading = compared.read(detector)
    labels, hidden = reading.outline(grid.reach, noise.shadow()), reading.hidden(grid.reach)
    canvas, still = Canvas(grid), np.repeat(STILL[None], 8, axis=0)
    shifted = still + np.array([[0, 0.01, 2.5], [-0.01, 0, 1.5]])
    tracker = Tracker.of(survey.greys[0], grid.reach)
    moved = grid.survey(canvas.place(levels, shifted)).greys
    detail, lit = Detail.blank(canvas, scale, frames.shape[1:]), compared.backgrounds()
    solver, brightness = OnlineSolver.start(grid.cells, Learning()), ratios.local_brightness()[0]
    ages = np.zeros((2, grid.height, grid.width), np.float32)
    holds = np.full((grid.cells[0], grid.width), np.inf, np.float32), grid.cell, 2**60
    return {
        "load": lambda: (scale.load(frames, picks), scale.load_whole(frames, picks)),
        "survey": lambda: grid.survey(levels),
        "align": lambda: tracker.align(moved, still),
        "warp": lambda: (canvas.place(levels, shifted), canvas.lift(labels, shifted)),
        "first_still": lambda: first_still(levels, survey, grid),
        "lighting": lambda: Ratios.of(survey, backdrop.survey).lighting(backdrop.patterns, grid, 1),
        "grain": lambda: compared.smoothed(Grain(500.0, 1)),
        "evidence": lambda: compared.read(detector),
        "outline": lambda: reading.outline(grid.reach, noise.shadow()),
        "finish": lambda: finish_labels(labels, levels, frames, picks, scale, 20),
        "residuals": compared.residuals,
        "learn": lambda: compared.learn(reading.hidden(1), noise.moments, memory=9, follow=False),
        "tolerances": lambda: noise.detector(grid, backdrop.still, scale, 1.0),
        "shadows": lambda: noise.note_darkenings(compared, reading),
        "detail": lambda: detail.learnt(whole, still, lit).backgrounds(lit, still),
        "ages": lambda: age_pixels(hidden[0], 1, *holds, hidden[0], ages, backdrop.still[0]),
        "basis": lambda: solver.step(brightness, ratios.trust[0], Solver(), Learning()),
    }


class Kernels:
    params = (
        *("load", "survey", "align", "warp", "first_still", "lighting", "grain", "evidence"),
        *("outline", "finish", "residuals", "learn", "tolerances", "shadows", "detail", "ages"),
        "basis",
    )
    param_names = ("stage",)

    def setup(self, stage):
        self.run = stages()[stage]
        self.run()

    def time_stage(self, stage):
        self.run()
