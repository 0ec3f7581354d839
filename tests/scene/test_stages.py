"""Each stage's kernels against their twins, through the stage's own functions."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastbg.kernels.ages import age_pixels
from fastbg.kernels.median import median_of_chosen, quantiles_of_squares, select
from fastbg.kernels.sums import dot, total
from fastbg.kernels.survey import CELL, recurrence, texture_match
from fastbg.scene.camera import (
    IDENTITY,
    Camera,
    Canvas,
    compose,
    corner_shifts,
    inverse,
)
from fastbg.scene.finish import finish_labels
from fastbg.scene.frames import Grid, Scale
from fastbg.scene.lighting import Ratios, Solver, learn_patterns
from fastbg.scene.planes import enlarged
from fastbg.scene.still import temporal_median
from tests.naive import scene as naive
from tests.scene.draws import channel_counts, grids, rngs, sides, some_levels
from tests.toys import ground, square

pytestmark = pytest.mark.threads

dtypes = st.sampled_from(["u1", "u2", "f4", "f8"])


compiled_select = numba.njit(lambda values, share: select(values, share))


def read_only(array):
    array.flags.writeable = False
    return array


@given(grids, channel_counts, dtypes, rngs)
def test_levels_keep_every_value_and_every_gap(grid, channels, dtype, rng):
    frames = rng.uniform(0, 255, (4, grid.height, grid.width, channels)).astype(dtype)
    if frames.dtype.kind == "f":
        frames[1][rng.random(frames.shape[1:]) < 0.2] = np.nan
    scale, picks = Scale.of(frames, None), np.array([3, 1])
    restored = scale.to_units(scale.load(read_only(frames[picks])))
    np.testing.assert_allclose(restored, frames[picks], atol=0.51 / scale.per_unit.min())


@given(grids, channel_counts, dtypes, rngs)
def test_halving_takes_the_mean_of_each_square(grid, channels, dtype, rng):
    frames = rng.uniform(0, 255, (2, grid.height, grid.width, channels)).astype(dtype)
    scale = replace(Scale.of(frames, None), halved=True)
    even = np.pad(frames, [(0, 0), (0, grid.height % 2), (0, grid.width % 2), (0, 0)], mode="edge")
    expected = np.moveaxis(naive.blocks(np.moveaxis(even, -1, 1), 2).mean(axis=-1), 1, -1)
    halved = scale.to_units(scale.load(read_only(frames)))
    np.testing.assert_allclose(halved, expected, atol=0.52 / scale.per_unit.min())


@given(sides, sides, st.integers(0, 3), st.integers(0, 3))
def test_enlarged_labels_fit_the_full_size_edges(height, width, top, left):
    truth = np.zeros((1, height + 10, width + 10), bool)
    truth[0, 2 + top : 5 + top + height, 2 + left :] = True
    frames = read_only(np.where(truth, 200, 50).astype("u1")[..., None])
    scale = replace(Scale.of(frames, None), halved=True)
    labels = naive.blocks(truth, 2, 0).max(axis=-1).astype(np.uint8)
    finish_labels(
        labels, scale.load(frames), frames, scale, None, full := np.empty(truth.shape, "u1")
    )
    assert full[truth].all()
    assert full[~truth].sum() <= 4  # at the corners


@given(grids, channel_counts, rngs, st.sampled_from([0, 0.02, 0.3]))
def test_survey(grid, channels, rng, missing):
    levels = some_levels(rng, grid, channels, missing=missing)
    greys, colours = grid.survey(levels)
    np.testing.assert_allclose(greys, naive.known_means(levels[:, :3], grid.radius).mean(1), 1e-5)
    np.testing.assert_allclose(colours, naive.known_means(levels, grid.cell), 1e-5)


@given(sides, sides, rngs)
def test_texture_match(height, width, rng):
    grey = rng.uniform(100, 120, (height, width)).astype(np.float32)
    other = 2 * grey + rng.normal(0, 8, grey.shape).astype(np.float32)
    out = np.empty((2, *Grid(height, width, 1).cells), np.float32)
    texture_match(grey, other, 2e-4, *out)
    np.testing.assert_allclose(out, naive.texture_match(grey, other, 2e-4, CELL), 1e-3, 1e-5)


@given(st.sampled_from([1, 2, 23]), st.integers(1, 3), st.integers(1, 3), rngs)
def test_recurrence(frames, rows, columns, rng):
    shape = 8 * rows, 8 * columns
    greys = np.float32(rng.uniform(100, 120, shape) + rng.normal(0, 3, (frames, *shape)))
    out = np.empty((rows, frames, columns), np.float32)
    recurrence(greys, 8, 1e-4, out)
    np.testing.assert_allclose(out, naive.recurrence(greys, 8, 1e-4), atol=1e-4)


@given(grids, channel_counts, st.integers(0, 1), rngs)
def test_placing_and_lifting(grid, channels, margin, rng):
    canvas = Canvas(grid, (margin * grid.cell, 0))
    motions = IDENTITY + rng.normal(0, [0.05, 0.05, 2], (3, 2, 3))
    levels, labels = some_levels(rng, grid, channels), rng.random((3, canvas.grid.height, 1)) < 0.3
    labels = labels * rng.integers(0, 3, canvas.grid.width, np.uint8)
    placed, lifted = canvas.warp(levels, motions), canvas.unwarp(labels, motions)
    for i, motion in enumerate(
        compose(IDENTITY - [[0, 0, margin * grid.cell], [0, 0, 0]], motions)
    ):
        expected = [naive.warp(plane, motion, labels.shape[1:]) for plane in levels[i]]
        np.testing.assert_allclose(placed[i], expected, atol=0.6)
        where = naive.places(inverse(motion), lifted.shape[1:])
        nearest = ndimage.map_coordinates(labels[i], where, order=0, mode="grid-constant")
        no_tie = (np.abs(where % 1 - 0.5) > 1e-4).all(axis=0)
        np.testing.assert_array_equal(lifted[i][no_tie], nearest[no_tie])


@pytest.mark.parametrize("radius", [1, 2])
@pytest.mark.parametrize("change", [(0, 0, 0.4, -0.7), (0, 0, 7, -5), (0.02, 0.015, -2, 1)])
def test_a_known_motion_is_recovered_under_another_light_and_an_object(radius, change):
    zoom, turn, across, down = change
    motion = IDENTITY + np.array([[zoom, -turn, across], [turn, zoom, down]])
    grid = Grid(120 * radius, 160 * radius, radius)
    picture = 100 * ndimage.zoom(ground("smooth", 60, 80), 2 * radius)
    where = naive.places(inverse(motion), picture.shape)
    moved = 1.3 * ndimage.map_coordinates(picture, where, mode="reflect")
    moved[30:70, 30:70] = 500
    greys = grid.survey(np.array([picture, moved, picture], np.uint16)[:, None]).greys
    found = Camera.of(greys[0], radius).locate(greys[1:], np.array([IDENTITY, IDENTITY]))
    assert (
        np.abs(corner_shifts(compose(found.motions[0], inverse(motion)), grid)).max() < 0.2 * radius
    )
    assert found.clearly.tolist() == found.moved.tolist() == [True, False]


@pytest.mark.parametrize("side", [0, 16], ids=["empty", "with an object"])
def test_the_lighting_is_learnt_and_filled_in_under_objects(side):
    grid, still = Grid(48, 64, 1), 100 * ground("rough")
    times = np.arange(30)[:, None, None]
    light = np.exp(0.01 * times + 0.3 * np.sin(times / 3) * np.linspace(-1, 1, 64)) + 0 * still
    frames = np.where(square(range(8, 38), side=side), 25_000, light * still)
    surveys = (grid.survey(x.astype(np.uint16)[:, None]) for x in (frames, still[None]))
    ratios = Ratios.of(*surveys)
    patterns, _ = learn_patterns(ratios, Solver())
    np.testing.assert_allclose(patterns @ patterns.T, np.eye(len(patterns)), atol=1e-3)
    fitted = naive.gains(ratios.lighting(patterns, 0 * ratios.trust[0] + 9, grid), grid.cell, 48)[
        :, 0
    ]
    assert np.quantile(np.abs(fitted / light - 1), 0.99) < 0.05
    assert np.abs(fitted / light - 1).mean() < 0.005


@given(grids, channel_counts, rngs)
def test_an_exposure_is_found_for_each_channel(grid, channels, rng):
    still = some_levels(rng, grid, channels, frames=1, missing=0)
    gains = np.array([1.4, 1.3, 1.2, 1])[:channels, None, None]
    ratios = Ratios.of(grid.survey((gains * still).astype(np.uint16)), grid.survey(still))
    lighting = ratios.lighting(
        np.empty((0, ratios.trust.size), np.float32), ratios.trust[0] + 9, grid
    )
    np.testing.assert_allclose(lighting[0, :-1] / gains, 1, atol=1e-3)
    np.testing.assert_allclose(lighting[0, -1], 0, atol=1e-3)


@given(st.integers(1, 8), sides, sides, dtypes, st.sampled_from([1, -1]), rngs)
def test_temporal_median(count, height, width, dtype, step, rng):
    frames = rng.uniform(0, 255, (count, height, width, 3)).astype(dtype)
    if frames.dtype.kind == "f":
        frames[rng.random(frames.shape) < 0.3] = np.nan
    expected = np.ma.median(np.ma.masked_invalid(frames[:, ::step].astype(float)), axis=0)
    median = temporal_median(read_only(frames[:, ::step].copy()))
    np.testing.assert_allclose(median, expected.filled(np.nan), 1e-6)


@given(grids, channel_counts, st.integers(1, 7), rngs)
def test_the_median_of_chosen_frames(grid, channels, count, rng):
    levels = some_levels(rng, grid, channels, frames=9, missing=0.3)
    chosen = rng.integers(9, size=(*grid.cells, count))
    out = np.empty(levels.shape[1:], np.float32)
    gains = rng.uniform(0.5, 2, (9, channels)).astype(np.float32)
    median_of_chosen(levels, gains, chosen, grid.cell, out)
    picks = enlarged(np.moveaxis(chosen, -1, 0), grid.cell, (grid.height, grid.width))[:, None]
    values = np.sort(np.take_along_axis(levels * gains[..., None, None], picks, axis=0), axis=0)
    missing = np.sum(values == 0, axis=0, keepdims=True)
    middle = missing + (count - missing - 1) // 2
    np.testing.assert_array_equal(out, np.take_along_axis(values, middle, axis=0)[0])


@given(grids, rngs)
def test_pixels_age_while_hidden_and_then_expire(grid, rng):
    shape = grid.height, grid.width
    hidden, ghosts = rng.integers(0, 2, (2, *shape), np.uint8)
    ages, still = rng.integers(0, 12, (2, *shape)).astype("f4"), np.ones((3, *shape), "f4")
    ghost_shares = rng.choice([0, 0.25], (grid.cells[0], grid.width)).astype("f4")
    shares = np.maximum(ghosts, hidden * ghost_shares.repeat(grid.cell, axis=0)[: grid.height])
    older = np.array([(ages[0] + 4) * hidden, (ages[1] + 4 * shares) * (shares > 0)])
    expired, was_hidden = (older[0] > 13) | (older[1] > 11), hidden.copy()
    age_pixels(ghosts, ghost_shares, grid.cell, 4, 13.0, 11.0, hidden, ages, still)
    np.testing.assert_array_equal(ages, older * ~expired)
    np.testing.assert_array_equal(hidden, was_hidden * ~expired)
    np.testing.assert_array_equal(still, [~expired] * 3)


@given(st.sampled_from([0, 1, 7, 801]), rngs)
def test_sums_are_rounded_only_once(size, rng):
    first, second = rng.normal(size=(2, size)).astype(np.float32)
    assert dot(first, second) == np.float32(first.astype(float) @ second.astype(float))
    assert total(first) == np.float32(first.sum(dtype=float))


@given(st.sampled_from([1, 2, 9, 96]), st.sampled_from([0, 0.4, 0.97]), rngs)
def test_select(size, share, rng):
    values = rng.integers(-5, 20, size).astype(np.float32)
    assert compiled_select(values, share) == np.sort(values)[int(share * size)]


@given(st.integers(1, 24), grids, rngs)
def test_quantiles_of_squares_leave_out_what_is_not_known(count, grid, rng):
    values = rng.normal(size=(count, 2, *grid.blocks)).astype(np.float32)
    known, shares = rng.random((count, *grid.blocks)) < 0.7, np.array([0.1, 0.25, 0.9])
    out = np.empty((3, *values.shape[1:]), np.float32)
    quantiles_of_squares(values, known, shares, out)
    for k, plane, y, x in np.ndindex(out.shape):
        squares = sorted(values[known[:, y, x], plane, y, x] ** 2) or [0]
        assert out[k, plane, y, x] == squares[int(shares[k] * len(squares))]
