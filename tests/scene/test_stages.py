"""Each stage's kernels against their twins, through the stage's own functions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastbg.kernels.ages import age_pixels
from fastbg.kernels.candidates import BODY, GHOST
from fastbg.kernels.median import median_of_chosen
from fastbg.kernels.noise import Tolerances, invert_noise
from fastbg.kernels.shadows import BIN_WIDTH, PIXELS, SHARED_TEXTURE, STILL_TEXTURE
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
from fastbg.scene.comparison import Comparison, Detector, Grain
from fastbg.scene.finish import finish_labels
from fastbg.scene.frames import Grid, Scale
from fastbg.scene.grain import measure_grain
from fastbg.scene.lighting import Ratios, Solver, even_lighting, learn_patterns
from fastbg.scene.noise import Noise
from fastbg.scene.still import temporal_median
from tests.naive import scene as naive
from tests.toys import ground, square

sides, channel_counts = st.sampled_from([1, 2, 3, 5, 8, 13, 16, 37]), st.integers(1, 4)
grids = st.builds(Grid, sides, sides, st.sampled_from([1, 2, 3, 4]))
rngs = st.integers(0, 99).map(np.random.default_rng)
dtypes = st.sampled_from(["u1", "u2", "f4", "f8"])


def some_levels(rng, grid, channels, frames=3, missing=0.05):
    shape = frames, channels, grid.height, grid.width
    return rng.integers(9000, 11000, shape, np.uint16) * (rng.random(shape) >= missing)


@st.composite
def comparisons(draw, stills=(1, 3)):
    rng, grid, channels = draw(rngs), draw(grids), draw(channel_counts)
    still = some_levels(rng, grid, channels, draw(st.sampled_from(stills))).astype(np.float32)
    lighting = rng.uniform(0.9, 1.1, (3, channels + 1, grid.cells[0], grid.width))
    lighting[:, -1] = np.abs(lighting[:, -1] - 1) / 3
    levels = some_levels(rng, grid, channels)
    return Comparison(
        grid, 11000.0, levels, still, lighting.astype(np.float32), np.float32([1, 0.5, 2])
    )


def plain_comparison(frames, still):
    """Compare `(n, H, W)` grey pictures with one, in even light."""
    grid, levels = Grid(*still.shape, 1), (100 * frames[:, None]).astype(np.uint16)
    stills = (100 * still[None, None]).astype(np.float32)
    lighting, gains = even_lighting(len(frames), 1, grid), np.ones(len(frames), np.float32)
    return Comparison(grid, 65535.0, levels, stills, lighting, gains)


def plain_detector(grid):
    shape = grid.height, grid.width
    precision, thresholds = (
        np.full((1, *shape), 1e-6, np.float32),
        np.full((3, *shape), 200, np.uint8),
    )
    thresholds[2] = 255
    return Detector(precision, thresholds, np.zeros(3, np.float32))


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
    full = finish_labels(labels, scale.load(frames), frames, scale, None)
    assert full[truth].all()
    assert full[~truth].sum() <= 4  # at the corners


@given(grids, channel_counts, rngs)
def test_survey(grid, channels, rng):
    levels = some_levels(rng, grid, channels, missing=0.3)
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


@given(comparisons())
def test_backgrounds_and_the_sizes_of_residuals(frames):
    backgrounds, residuals, _, _ = naive.compare(frames)
    np.testing.assert_allclose(frames.backgrounds(), backgrounds, atol=0.51)
    squares, cell = residuals[:, :3] ** 2, frames.grid.cell
    sums, counts = (
        naive.blocks(x.sum(axis=1), cell, 0).sum(axis=-1)
        for x in (squares, frames.levels[:, :3] > 0)
    )
    pairs = np.minimum(squares, np.pad(squares[..., 1:], [(0, 0)] * 3 + [(0, 1)])).max(axis=1)
    means, peaks = frames.residuals()
    np.testing.assert_allclose(means, sums / np.where(counts, counts, np.nan), 1e-3, 1)
    np.testing.assert_allclose(peaks, naive.blocks(pairs, cell, 0).max(axis=-1), 1e-3, 1)


@given(comparisons(), rngs)
def test_the_precision_and_the_evidence_that_it_weighs(frames, rng):
    channels, *shape = frames.stills[0].shape
    noise = rng.normal(0, 150, (channels, *shape))
    products = [noise[a] * noise[b] for a, b in zip(*np.tril_indices(channels), strict=True)]
    moments = np.array([rng.integers(0, 9, shape), *products], np.float32)
    tolerances, precision = (
        Tolerances(*np.float32([3, 0.1, 400, 700, 2500])),
        np.empty_like(moments[1:]),
    )
    invert_noise(moments, frames.stills[0], frames.grid.radius, tolerances, precision)
    expected = np.linalg.inv(
        naive.tolerated_covariance(moments, frames.stills[0], frames.grid.radius, *tolerances)
    )
    doubled = expected * (2 - np.eye(channels))
    np.testing.assert_allclose(naive.symmetric(precision, channels), doubled, 1e-3, 1e-10)

    found = frames.read(plain_detector(frames.grid)._replace(precision=precision))
    np.testing.assert_allclose(found.evidence + 0.5, naive.evidence(frames, expected), atol=0.55)
    backgrounds, residuals, _, _ = naive.compare(frames)
    guide = 127 * residuals / (2 * backgrounds + residuals + 1)
    np.testing.assert_allclose(found.guide, guide, atol=1)


@given(comparisons(stills=[1]), rngs, st.sampled_from([2, np.inf]), st.booleans())
def test_learning_keeps_running_means_of_what_is_not_hidden(frames, rng, memory, follow):
    _, channels, *shape = frames.levels.shape
    rows, columns = np.tril_indices(channels)
    moments = np.ones((1 + len(rows), *shape), np.float32)
    for i in range(3):
        frame, hidden = frames.at(slice(i, i + 1)), rng.random((1, *shape)) < 0.3
        _, (residuals,), (gains,), _ = naive.compare(frame)
        levels, still = frame.levels[0], frame.stills[0].copy()
        seen = ~hidden[0] & (levels[0] > 0)
        count = np.minimum(moments[0] + seen, memory)
        means = moments[1:] + seen / count * (residuals[rows] * residuals[columns] - moments[1:])
        if follow:
            still += np.where(still > 0, seen / count * residuals, levels) / gains
        frame.learn(hidden.view(np.uint8), moments, memory=memory, follow=follow)
        np.testing.assert_allclose(moments, [count, *means], 1e-3, 10)
        np.testing.assert_allclose(frame.stills[0], still, 1e-5)


@given(comparisons(), st.integers(1, 2))
def test_smoothing_of_grain(frames, passes):
    backgrounds, smoothed = frames.backgrounds(), frames.smoothed(Grain(200.0, passes)).levels
    for index in np.ndindex(smoothed.shape[:2]):
        levels, background = frames.levels[index], backgrounds[index].astype(float)
        residuals = naive.smooth_grain(np.where(levels, levels - background, 0), 200, passes)
        expected = np.where(levels * background, background + residuals, levels)
        inner = np.s_[:, 2:-2] if passes == 2 else ()  # the first pass also smooths the margins
        np.testing.assert_allclose(smoothed[index][inner], expected[inner], atol=1)


@pytest.mark.parametrize(("deviation", "passes"), [(0.5, 0), (3, 1), (8, 2)])
def test_the_grain_is_measured(deviation, passes):
    frames = ground() + np.random.default_rng(0).normal(0, deviation, (8, 48, 64))
    scale = replace(Scale.of(frames[..., None], None), span=20_000, quantum=0)
    grain = measure_grain(plain_comparison(frames, ground()), scale, 10_000)
    assert grain[:2] == (pytest.approx(100 * deviation, rel=0.2), passes)


def test_widespread_activity_raises_the_bars_and_one_busy_cell_does_not():
    frames = plain_comparison(ground()[None], ground())
    noise, scale = Noise.guess(frames), Scale.of(ground()[None, ..., None], None)
    calm = noise.detector(frames.grid, frames.stills, scale, 1.0).thresholds
    noise.activity[:, :, :5] = noise.activity[:, 6, 12] = 0.1
    thresholds = noise.detector(frames.grid, frames.stills, scale, 1.0).thresholds
    assert (thresholds[:2, 1:-1, 1:20] > calm[:2, 1:-1, 1:20]).all()
    np.testing.assert_array_equal(thresholds[..., 36:], calm[..., 36:])


def test_a_ghost_is_told_from_an_object():
    (mask,), empty = square([20], side=16), ground()
    occupied, detector = np.where(mask, 230, empty), plain_detector(Grid(48, 64, 1))
    (found,) = plain_comparison(occupied[None], empty).read(detector).states
    (ghost,) = plain_comparison(empty[None], occupied).read(detector).states
    inside = ndimage.binary_erosion(mask)
    assert found[inside].min() >= BODY
    assert 0 < ghost[inside].min() <= ghost.max() <= GHOST
    assert not (found | ghost)[~ndimage.binary_dilation(mask)].any()


@pytest.mark.parametrize("shadow", [True, False])
def test_only_a_darkening_that_keeps_the_texture_is_a_shadow(shadow):
    empty = ground()
    frame = np.where(square([10], side=28), (empty if shadow else empty[::-1]) / 2, empty)
    frames = plain_comparison(frame, empty)
    noise = Noise.guess(frames)
    noise.note_darkenings(frames, frames.read(plain_detector(frames.grid)))
    assert noise.shadow()[0] == pytest.approx(-127 / 3 if shadow else 0, abs=1)
    tally = noise.darkenings[127 // 3 // BIN_WIDTH]
    assert tally[PIXELS] > 0
    assert (tally[SHARED_TEXTURE] > 0.9 * tally[STILL_TEXTURE]) == shadow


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
    fitted = naive.gains(ratios.lighting(patterns, grid, 1.0), grid.cell, 48)[:, 0]
    assert np.quantile(np.abs(fitted / light - 1), 0.99) < 0.05
    assert np.abs(fitted / light - 1).mean() < 0.005


@given(grids, channel_counts, rngs)
def test_an_exposure_is_found_for_each_channel(grid, channels, rng):
    still = some_levels(rng, grid, channels, frames=1, missing=0)
    gains = np.array([1.4, 1.3, 1.2, 1])[:channels, None, None]
    ratios = Ratios.of(grid.survey((gains * still).astype(np.uint16)), grid.survey(still))
    lighting = ratios.lighting(np.empty((0, ratios.trust.size), np.float32), grid, 1.0)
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
    picks = grid.per_pixel(np.moveaxis(chosen, -1, 0))[:, None]
    values = np.sort(np.take_along_axis(levels * gains[..., None, None], picks, axis=0), axis=0)
    missing = np.sum(values == 0, axis=0, keepdims=True)
    middle = missing + (count - missing - 1) // 2
    np.testing.assert_array_equal(out, np.take_along_axis(values, middle, axis=0)[0])


@given(grids, rngs)
def test_pixels_age_while_hidden_and_then_expire(grid, rng):
    shape = grid.height, grid.width
    hidden, ghosts = flags = rng.integers(0, 2, (2, *shape), np.uint8)
    ages, still = rng.integers(0, 12, (2, *shape)).astype("f4"), np.ones((3, *shape), "f4")
    holds = rng.integers(5, 15, (grid.cells[0], grid.width)).astype("f4")
    older, was_hidden = (ages + 4) * flags, hidden.copy()
    expired = (older[0] > holds.repeat(grid.cell, axis=0)[: grid.height]) | (older[1] > 13)
    assert age_pixels(ghosts, 4, holds, grid.cell, 13, hidden, ages, still) == expired.sum()
    np.testing.assert_array_equal(ages, older * ~expired)
    np.testing.assert_array_equal(hidden, was_hidden * ~expired)
    np.testing.assert_array_equal(still, [~expired] * 3)


@given(st.sampled_from([0, 1, 7, 801]), rngs)
def test_sums_are_rounded_only_once(size, rng):
    first, second = rng.normal(size=(2, size)).astype(np.float32)
    assert dot(first, second) == np.float32(first.astype(float) @ second.astype(float))
    assert total(first) == np.float32(first.sum(dtype=float))
