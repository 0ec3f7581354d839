"""Between video as `(T, H, W, C)` in its own units and the solvers' `(T, C, H, W)` floats."""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.lanes import BLOCK_VALUES, for_each, spans


def frame_spans(video: Array) -> list[slice]:
    """Cut the frames into pieces of work."""
    return spans(len(video), BLOCK_VALUES // video[0].size)


def planar(frames: Array, scale: float) -> Array:
    """Return a scaled float copy, with the channels before the pixels."""
    source = np.moveaxis(frames, 3, 1)
    out = np.empty(source.shape, np.result_type(frames.dtype, np.float32))
    for_each(lambda t: np.divide(source[t], scale, out=out[t], dtype=out.dtype), frame_spans(out))
    return out


def interleaved(video: Array, scale: float) -> Array:
    """Undo `planar` in the memory of `video`."""
    frames, channels, height, width = video.shape
    out = video.reshape(frames, height, width, channels)

    def restore(span: slice) -> None:
        planes = video[span] * scale
        for channel in range(channels):
            out[span, ..., channel] = planes[:, channel]

    for_each(restore, frame_spans(video))
    return out


def prepare(
    frames: Array, scale: float, weights: Array | None = None
) -> tuple[Array, Array | None]:
    """Return finite planar data and the weights of its values, which are 0 where it is missing.

    A missing value starts at its pixel's mean over time, or failing that at the video's.
    """
    video = planar(frames, scale)
    if weights is not None:
        weights = np.ascontiguousarray(weights[:, None], video.dtype)
    if frames.dtype.kind == "f" and np.isnan(video.max()):
        weights = np.multiply(
            ~np.isnan(video), 1 if weights is None else weights, dtype=video.dtype
        )
    if weights is not None and not weights.all():
        known = np.broadcast_to(weights > 0, video.shape)
        totals, counts = video.sum(axis=0, where=known, dtype=np.float64), known.sum(axis=0)
        overall = totals.sum() / max(int(counts.sum()), 1)
        np.copyto(video, np.where(counts, totals / np.maximum(counts, 1), overall), where=~known)
    return video, weights
