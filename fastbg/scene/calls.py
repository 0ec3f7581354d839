"""The kernels that a scene needs, with their arguments' types, to compile them ahead."""

import functools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fastbg._core.ahead import Call, prepare
from fastbg._core.arrays import Array
from fastbg._core.clip import read_only
from fastbg._core.jit import kernel_threads, thread_count
from fastbg.kernels import (
    ages,
    align,
    basis,
    blocks,
    filters,
    graph,
    halving,
    levels,
    lighting,
    median,
    patches,
    regions,
    render,
    residuals,
    seeds,
    shrink,
    survey,
    windows,
)
from fastbg.scene import tuning
from fastbg.scene.frames import is_halved


def _example(dtype: np.typing.DTypeLike, ndim: int) -> Array:
    return np.empty((1,) * ndim, dtype)


#: Each takes the number of axes.
b1, u1, u2, i4, i8, f4, f8 = (
    partial(_example, dtype) for dtype in ("?", "u1", "u2", "i4", "i8", "f4", "f8")
)
call: Callable[..., Call] = Call.of


def prepare_scene(frame: Array, workers: int | None = None, *, live: bool = False) -> None:
    """Make ready the `scene_calls` of frames like this one, once in a process."""
    threads = thread_count()
    _prepare(frame.dtype, is_halved(frame.shape), live, threads, workers or threads)


@functools.cache
def _prepare(dtype: np.dtype, halved: bool, live: bool, _threads: int, workers: int) -> None:
    prepare(scene_calls(dtype, halved, live=live), workers)


def scene_calls(dtype: np.dtype, halved: bool, *, live: bool) -> list[Call]:
    """Return the calls that any such video makes. A `live` one cannot wait for rare ones either."""
    calls = [*_detecting(), *_fitting(), *_loading(dtype, halved)]
    if live or halved:
        calls.append(call(residuals.light_stills, u2(4), f4(4), f4(4), 1, 1.0, u2(4)))
    if live:
        calls += [*_rare(halved), *_loading(np.result_type(dtype, np.float32), halved)]
    with kernel_threads(1):
        calls += [*_solving(), *(_solving_online(halved) if live else ())]
    return calls


def _detecting() -> Iterator[Call]:
    lit = residuals.LitFrame(u2(4), f4(4), f4(4), f4(1))
    baseline = seeds.Baseline(f4(3), f4(3), f4(2), f4(2), i8(2))
    frames, lengths = (
        windows.ScoredBlocks(f4(4), u1(3), f4(3), b1(3)),
        windows.Lengths(1, 1.0, 1.0, 1.0),
    )
    rules = tuning.GROUPING, tuning.WEIGHING, tuning.VOTING, tuning.SHADING, tuning.OUTLINING
    yield call(windows.label_frames, lit, frames, baseline, f4(1), lengths, *rules, *[u1(3)] * 3)
    yield call(blocks.summarise, lit, 1, 1.0, True, f4(4))
    yield call(lighting.fit_lighting, *map(f4, (4, 3, 2, 2, 2)), tuning.OUTLIERS, 1, f4(4))
    yield call(
        seeds.score_blocks, *map(f4, (4, 4, 1)), 1, 1.0, 1.0, baseline, tuning.SEEDING, f4(3), u1(3)
    )
    yield call(lighting.measure_lighting, *map(f4, (3, 4, 2, 3, 4, 3, 2, 1, 1)))
    yield call(align.align_pictures, f4(3), f4(3), 1, f8(3), f8(1))
    yield call(survey.survey, u2(4), 1, f4(3), f4(4))
    yield call(align.unmoved, f4(3), f4(3), b1(1))
    yield call(align.reference_points, f4(2))
    yield call(survey.band_texture, f4(3), f4(3))


def _fitting() -> Iterator[Call]:
    yield call(median.median_of_chosen, u2(4), f4(2), i8(3), 1, f4(3))
    yield call(median.quantiles_of_squares, f4(4), b1(3), f8(1), f4(4))
    yield call(regions.cover, u1(3), 1, 1, u1(3))
    yield call(residuals.learn_still, u2(4), f4(4), f4(4), 1, 1.0, u1(3), 1.0, f4(2))
    frame = residuals.LitFrame(u2(3), f4(3), f4(3), np.float32(1))
    yield call(residuals.subtract_frame, frame, 1, 1.0, f4(3))
    yield call(survey.recurrence, f4(3), 1, 1.0, f4(3))
    yield call(blocks.sum_squares, f4(4), b1(3), f4(3), f4(3))
    yield call(filters.dilate, u1(2), 1, 1)
    yield call(filters.box_blur, f4(2), 1, f4(2))


def _loading(dtype: np.dtype, halved: bool) -> Iterator[Call]:
    frames = read_only(_example(dtype, 4))
    units = levels.Units(*[_example(np.result_type(dtype, np.float32), 1)] * 2)
    yield call(levels.load_levels, frames, units, u2(4))
    if halved:
        yield call(halving.load_halved, frames, units, u2(4))
        yield call(halving.enlarge_labels, u1(3), u2(4), frames, units, 1, u1(3))
        yield call(halving.learn_detail, u2(4), u2(4), 1.0, f4(3), f4(3))


def _solving() -> Iterator[Call]:
    yield call(patches.choose_neighbours, f4(3), i4(3), i8(1), 1, f4(3), f8(1))
    yield call(patches.patch_distances, f4(3), 1, 1, i8(2), f4(3))
    yield call(graph.knn_weights, i4(3), f8(3), f8(2), f8(3))
    yield call(shrink.sparse_step, *[f4(2)] * 6, f4(1), f8(2))
    yield call(patches.normalise_planes, f4(3), i8(1))
    yield call(patches.add_plane_neighbours, f4(3), i8(1), np.float32(1), f4(3), f4(3))
    yield call(graph.add_row_neighbours, i4(2), f4(2), f4(2), f4(2))


def _rare(halved: bool) -> Iterator[Call]:
    yield call(levels.warp_levels, u2(4), f8(3), u2(4))
    yield call(levels.unwarp_labels, u1(3), f8(3), u1(3))
    yield call(render.tint, u1(3), b1(2), i8(1))
    yield call(regions.drop_small, u1(3), 1, 1.0)
    yield call(ages.age_pixels, u1(2), f4(2), 1, 1, 1.0, 1.0, u1(2), f4(3), f4(3))
    if halved:
        yield call(halving.add_detail, u2(4), f4(3), u2(4))


def _solving_online(halved: bool) -> Iterator[Call]:
    rates = basis.Rates(1.0, 1.0, 1.0)
    yield call(basis.update_basis, f8(2), f8(2), f8(2), rates, f8(2), f8(2))
    if halved:  # for the model's still
        yield call(halving.add_detail, u2(4), f4(3), u2(4))
