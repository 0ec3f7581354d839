"""The finest texture of a background, which work at half size leaves out."""

from dataclasses import dataclass

import numpy as np

from fastbg._core.arrays import Array
from fastbg.kernels.halving import add_detail, learn_detail
from fastbg.scene.camera import Canvas, rescaled
from fastbg.scene.frames import Grid, Scale, as_levels

#: Frames that the detail is averaged over.
DETAIL_FRAMES = 12


@dataclass(frozen=True)
class Detail:
    """Takes backgrounds from the canvas on which they were found to the frames' own size."""

    canvas: Canvas  #: at the frames' own size
    ratios: Array  #: `(C, H, W)` of each pixel to the mean of its square; empty unless halved
    counts: Array  #: `(C, H / 2, W / 2)` of frames that showed each square

    @classmethod
    def blank(cls, canvas: Canvas, scale: Scale, shape: tuple[int, ...]) -> Detail:
        """Start with none, for `(H, W, C)` frames that are worked on as `canvas`."""
        if scale.halved:
            across, down = canvas.margins
            canvas = Canvas(
                Grid(shape[0], shape[1], 2 * canvas.frame.radius), (2 * across, 2 * down)
            )
        channels, grid = shape[2] if scale.halved else 0, canvas.grid
        ratios = np.ones((channels, grid.height, grid.width), np.float32)
        return cls(canvas, ratios, np.zeros(ratios[:, ::2, ::2].shape, np.float32))

    def copy(self) -> Detail:
        return Detail(self.canvas, self.ratios.copy(), self.counts.copy())

    def learn(self, levels: Array, motions: Array, backgrounds: Array) -> None:
        """Learn, in place, from full-size frames with half-size motions and backgrounds."""
        warped = self.canvas.warp(levels, rescaled(motions, 2))
        learn_detail(warped, backgrounds, float(DETAIL_FRAMES), self.counts, self.ratios)

    def _added(self, backgrounds: Array) -> Array:
        if not len(self.ratios):
            return backgrounds
        full = np.empty((len(backgrounds), *self.ratios.shape), np.uint16)
        add_detail(backgrounds, self.ratios, full)
        return full

    def backgrounds(self, backgrounds: Array, motions: Array) -> Array:
        """Return the levels of backgrounds on the canvas as each full-size frame sees them."""
        motions = rescaled(motions, 2) if len(self.ratios) else motions
        return self.canvas.unwarp(self._added(backgrounds), motions)

    def still(self, still: Array) -> Array:
        """Return the full-size `(C, H, W)` levels of a still, without the canvas's margins."""
        return self.canvas.crop(self._added(as_levels(still))[0])
