"""The real FFT over time, on pyFFTW."""

import numpy as np
import pyfftw

from fastbg._core.arrays import Array
from fastbg._core.jit import thread_count
from fastbg._core.lanes import for_each, spans

#: Values transformed at once: the tile and its spectrum stay in a core's own cache.
_TILE_VALUES = 50_000


def _plan(frames: int, pixels: int, dtype: np.dtype) -> tuple[pyfftw.FFTW, pyfftw.FFTW]:
    # FFTW is several times faster when time is the contiguous axis.
    signal = pyfftw.zeros_aligned((frames, pixels), dtype, order="F")
    spectrum = pyfftw.zeros_aligned((frames // 2 + 1, pixels), np.result_type(dtype, 1j), order="F")
    # Measuring would take seconds, and would let the rounding differ from run to run.
    options = {"axes": (0,), "flags": ("FFTW_ESTIMATE",), "threads": 1}
    return (
        pyfftw.FFTW(signal, spectrum, **options),
        pyfftw.FFTW(spectrum, signal, direction="FFTW_BACKWARD", **options),
    )


class TimeTransform:
    """The unnormalised real FFT along axis 0 of C-ordered arrays of one shape, and its inverse.

    Attributes:
        spectrum: The `T // 2 + 1` slices that `forward` writes and `inverse` reads.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        frames = shape[0]
        self.spectrum = np.empty((frames // 2 + 1, *shape[1:]), np.result_type(dtype, 1j))
        self._columns = self.spectrum.reshape(len(self.spectrum), -1)
        tiles = spans(self._columns.shape[1], _TILE_VALUES // frames)
        threads = min(thread_count(), len(tiles))
        # A plan owns its buffers, so each thread has its own.
        self._lanes = [
            (tiles[share], *_plan(frames, tiles[0].stop, dtype))
            for share in spans(len(tiles), -(-len(tiles) // threads))
        ]

    def forward(self, tensor: Array) -> Array:
        """Transform `tensor` into `spectrum`, and return that."""
        columns = tensor.reshape(len(tensor), -1)
        for_each(lambda lane: _run(lane[1], lane[0], columns, self._columns), self._lanes)
        return self.spectrum

    def inverse(self, out: Array) -> Array:
        """Transform `spectrum` back into `out`, and return that."""
        columns = out.reshape(len(out), -1)
        for_each(lambda lane: _run(lane[2], lane[0], self._columns, columns), self._lanes)
        return out


def _run(plan: pyfftw.FFTW, tiles: list[slice], source: Array, target: Array) -> None:
    for tile in tiles:
        width = tile.stop - tile.start
        plan.input_array[:, :width] = source[:, tile]
        plan.input_array[:, width:] = 0
        plan()
        target[:, tile] = plan.output_array[:, :width]
