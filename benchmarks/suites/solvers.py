"""The ADMM methods, their algebra and their kernels."""

import numpy as np

import fastbg
from benchmarks.harness import peak_bytes
from fastbg._core.threads import thread_limit
from fastbg.datasets import Scene, planted
from fastbg.kernels.shrink import sparse_step
from fastbg.linalg import t_product, t_svt
from fastbg.linalg.graphs import FrameGraph, WindowGraph
from fastbg.linalg.strpca import solve_strpca
from fastbg.linalg.tv import TotalVariation
from fastbg.metrics import score


class Methods:
    params = ("pcp", "truncated_rpca", "wnnm", "gamma_rpca", "ellp_tv", "trpca", "strpca_admm")
    param_names = ("method",)

    def setup(self, name):
        self.scene, self.method = Scene(100, 90, 120, colour=False), getattr(fastbg, name)
        self.result = self.time_solve(name)

    def time_solve(self, name):
        return self.method(self.scene.video)

    def track_memory(self, name):
        return peak_bytes(lambda: self.time_solve(name))

    def track_error(self, name):
        return 1 - score(self.result.mask, self.scene.labels).f_measure

    track_memory.unit, track_error.unit = "bytes", "1 - F"


class Problems:
    def setup(self):
        self.matrix = planted(400, 400).matrix
        self.cells = np.log1p(
            Scene(64, 15, 20, colour=False, clouds=0.4).video[..., None], dtype="f"
        )
        self.time_planted()
        self.time_lighting()

    def time_planted(self):
        return fastbg.pcp(self.matrix)

    def time_lighting(self):
        with thread_limit(None):
            solve_strpca(self.cells, sparsity=0.4, patch_size=3, window=5, tol=1e-4, max_iter=12)


class Algebra:
    def setup(self):
        self.tensor = np.random.default_rng(0).random((64, 80, 80), np.float32)
        self.time_t_svt()

    def time_t_product(self):
        t_product(self.tensor, self.tensor)

    def time_t_svt(self):
        t_svt(self.tensor, 30)


class Kernels:
    params = (
        "sparse_step",
        "tv_step",
        "patch_graph",
        "patch_product",
        "frame_graph",
        "frame_product",
    )
    param_names = ("kernel",)

    def setup(self, name):
        video = Scene(32, colour=False).video[:, None] / np.float32(255)
        out, smoothing = np.zeros_like(video), TotalVariation(video, 0.01)
        rows = np.random.default_rng(0).random((6, 32, video[0].size), np.float32)
        constants, sums = np.full(4, 0.5, np.float32), np.empty((32, 3))
        patches, frames = WindowGraph.of(video), FrameGraph.of(video)
        self.job = {
            "sparse_step": lambda: sparse_step(*rows, constants, sums),
            "tv_step": lambda: smoothing.update(video, 1.0, 1.0),
            "patch_graph": lambda: WindowGraph.of(video),
            "patch_product": lambda: patches.add_neighbours(video, 1.0, out),
            "frame_graph": lambda: FrameGraph.of(video),
            "frame_product": lambda: frames.add_neighbours(video, 1.0, out),
        }[name]
        self.time_kernel(name)

    def time_kernel(self, name):
        with thread_limit(None):
            self.job()
