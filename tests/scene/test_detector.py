"""The detector's kernels against their twins, and its verdicts on plain pictures."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from fastbg.kernels.blocks import sum_squares
from fastbg.kernels.evidence import FrameNoise, Tolerances, Window, cut_out, weigh
from fastbg.kernels.ghosts import BODY, GHOST
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.kernels.residuals import LitFrame
from fastbg.kernels.seeds import PROBES, SCORE_UNIT, Baseline, score_blocks
from fastbg.scene import tuning
from fastbg.scene.appearance import PLACE, Appearance
from fastbg.scene.comparison import Comparison
from fastbg.scene.detector import Detector, guess_noise, refit_noise
from fastbg.scene.frames import Grid, Scale, as_levels
from fastbg.scene.noise import Noise
from fastbg.scene.planes import highest_nearby
from tests.naive import scene as naive
from tests.scene.draws import channel_counts, grids, rngs, some_levels
from tests.toys import ground, repeated, square

pytestmark = pytest.mark.threads

SCALE = Scale(np.zeros(1), np.full(1, 100.0), 10_000.0, 11_000.0, 100.0, False)


@st.composite
def comparisons(draw, stills=(1, 3)):
    rng, grid, channels = draw(rngs), draw(grids), draw(channel_counts)
    missing = draw(st.sampled_from([0, 0.05]))
    still = some_levels(rng, grid, channels, draw(st.sampled_from(stills)), missing)
    lighting = rng.uniform(0.9, 1.1, (3, channels + 1, grid.cells[0], grid.width))
    lighting[:, -1] = np.abs(lighting[:, -1] - 1) / 3
    scale = replace(SCALE, halved=draw(st.booleans()), white=draw(st.sampled_from([11e3, 20e3])))
    even = Comparison.in_even_light(
        grid, scale, some_levels(rng, grid, channels, 3, missing), still
    )
    return replace(even, lighting=lighting.astype("f4"), gains=np.float32([1, 0.5, 2]))


@settings(max_examples=100)
@given(comparisons())
def test_backgrounds_residuals_and_summaries(frames):
    np.testing.assert_allclose(frames.backgrounds(), naive.compare(frames)[0], atol=0.51)
    np.testing.assert_allclose(frames.residuals(), naive.residuals(frames), atol=1.01)
    expected = naive.summaries(frames.residuals(), frames.grid.block, frames.scale.halved)
    np.testing.assert_allclose(frames.summaries(), expected, 1e-4, 1e-2)


@given(comparisons(), rngs)
def test_a_window_is_cut_out_with_its_residuals(frames, rng):
    grid, tolerances = frames.grid, Tolerances(1.0, 2000.0, 100.0, 0.05, 150.0)
    top, left = (int(rng.integers(side)) for side in (grid.height, grid.width))
    window = Window(top, left, grid.height - top, int(rng.integers(grid.width - left)) + 1)
    first = LitFrame(*(field[0] for field in frames.lit))
    differences, lit = cut_out(first, window, grid.cell, frames.scale.white, tolerances)
    inside = np.s_[0, :, top:, left : left + window.width]
    np.testing.assert_array_equal(differences, frames.residuals()[inside])
    expected = naive.opponent(frames.levels)[inside] - differences
    expected[0] = np.maximum(expected[0] - 2000, 50)
    np.testing.assert_allclose(lit, expected, atol=0.01)


@given(comparisons(stills=[1]), rngs, st.sampled_from([2, np.inf]))
def test_the_still_is_a_running_mean_of_what_is_not_hidden(frames, rng, memory):
    counts = np.ones(frames.levels.shape[2:], np.float32)
    for i in range(3):
        frame, hidden = frames.at(slice(i, i + 1)), rng.random((1, *counts.shape)) < 0.3
        _, (residuals,), (gains,), _ = naive.compare(frame)
        levels, still = frame.levels[0], frame.stills[0].copy()
        seen = ~hidden[0] & (levels[0] > 0)
        expected = np.minimum(counts + seen, memory)
        still += np.where(still > 0, seen / expected * residuals, levels) / gains
        frame.learn_still(hidden.view(np.uint8), counts, memory)
        np.testing.assert_array_equal(counts, expected)
        np.testing.assert_allclose(frame.stills[0], still, 1e-5)


@given(grids, rngs)
def test_sums_of_clipped_squares(grid, rng):
    summaries, limits = (
        rng.normal(size=(3, 4, *grid.blocks)).astype("f4"),
        rng.random((4, *grid.blocks), "f4"),
    )
    visible, sums = rng.random((3, *grid.blocks)) < 0.5, np.empty_like(limits)
    sum_squares(summaries, visible, limits, sums)
    np.testing.assert_allclose(
        sums, (np.minimum(summaries**2, limits) * visible[:, None]).sum(0), 1e-5
    )


@given(grids, st.integers(0, 3), rngs)
def test_highest_nearby(grid, radius, rng):
    planes, side = rng.random((2, grid.height, grid.width)), 2 * radius + 1
    np.testing.assert_array_equal(
        highest_nearby(planes, radius), ndimage.maximum_filter(planes, (1, side, side))
    )


@given(comparisons(), rngs, st.sampled_from([1e2, 1e4, 1e6]))
def test_disturbances_and_scores(frames, rng, variance):
    summaries, grid, rule = frames.summaries(), frames.grid, tuning.SEEDING
    variances = rng.uniform(variance, 2 * variance, summaries.shape[1:]).astype("f4")
    detail, brightness = rng.uniform(
        [[[1e5]], [[100]]], [[[1e7]], [[2000]]], (2, *grid.blocks)
    ).astype("f4")
    baseline = Baseline(
        variances, variances, detail, brightness, rng.integers(detail.size, size=(2, PROBES))
    )
    added, scores = np.empty((3, 4, 2), "f4"), np.empty((3, *grid.blocks), np.uint8)
    score_blocks(
        summaries,
        frames.lighting,
        frames.gains,
        grid.block,
        100.0,
        1.5,
        baseline,
        rule,
        added,
        scores,
    )
    for i, summary in enumerate(summaries):
        np.testing.assert_allclose(
            added[i], naive.disturbance(summary, baseline, 100, rule), 1e-3, 1e-5 * variance
        )
        expected = naive.scores(
            summary, frames.lighting[i], frames.gains[i], grid.block, added[i], baseline, rule
        )
        # The ripples are blurred in bytes.
        np.testing.assert_allclose(scores[i], np.minimum(1.5 * SCORE_UNIT * expected, 255), 0.1, 1)


@given(grids, channel_counts, rngs, st.sampled_from([500.0, 1e6]))
def test_the_evidence_in_a_window(grid, channels, rng, contrast):
    (levels,), side, rule = (
        some_levels(rng, grid, channels, 1, missing=0),
        grid.block,
        tuning.WEIGHING,
    )
    residuals = rng.integers(-1500, 1500, levels.shape, np.int16)
    top, left = (side * int(rng.integers(count)) for count in grid.blocks)
    window = Window(top, left, grid.height - top, grid.width - left)
    tolerances = Tolerances(contrast, 2000.0, 100.0, 0.05, 150.0)
    inside = np.s_[:, top:, left:]
    differences, lit = (
        x[inside].astype("f4") for x in (residuals, naive.opponent(levels) - residuals)
    )

    variances = rng.uniform(1e3, 1e4, (3 * channels + 1, *grid.blocks)).astype("f4")
    noise = FrameNoise(variances, variances[-1], rng.uniform(0, [1e3, 1], (4, 2)).astype("f4"), 1.5)

    def distances(planes, scale, floor):
        flat, steep = noise.disturbance[scale]
        own = 1.5 * variances[scale * channels :][:channels] + flat + steep * noise.detail
        own = own.repeat(side, 1).repeat(side, 2)[:, top : grid.height, left : grid.width]
        return naive.distances(planes, lit, own, floor, tolerances.shade, rule)

    expected = distances(differences, 2, tolerances.floor)
    if contrast == 500:
        blurred = np.array([naive.blur(plane, grid.radius) for plane in differences])
        expected = np.maximum(expected, distances(blurred, 0, rule.blurred_share * contrast) ** 2)
    evidence, guide = weigh(differences, lit, noise, window, tolerances, grid.radius, rule)
    np.testing.assert_allclose(evidence + 0.5, 255 * expected / (1 + expected), atol=0.55)
    ratios = differences / (lit[0] + differences[0] / 2)
    unit = np.abs(guide).sum() / np.abs(ratios).sum()
    np.testing.assert_allclose(guide, unit * ratios, 0.35, 1.5)


def compared(frames, still, noise=1.0):
    """Compare `(n, H, W)` grey pictures with one, in even light. Return the still's looks too."""
    grid, frames = (
        Grid(*still.shape, 1),
        frames + np.random.default_rng(0).normal(0, noise, frames.shape),
    )
    stills, levels = (as_levels(100 * x[:, None].astype("f4")) for x in (still[None], frames))
    scale = Scale(SCALE.black, SCALE.per_unit, 10_000.0, 65535.0, 0.0, False)
    return Comparison.in_even_light(grid, scale, levels, stills), Appearance.of(
        grid.survey(stills), grid
    )


def read(frame, still):
    sample, appearance = compared(repeated(still, 12), still)
    detector = Detector.of(guess_noise(sample, appearance), appearance, sample.grid, sample.scale)
    return detector.read(compared(frame[None], still)[0], planes=["states", "labels"])


def test_a_ghost_is_told_from_an_object():
    (mask,), empty = square([20], side=16), ground()
    occupied = np.where(mask, 230, empty)
    (found,), (ghost,) = read(occupied, empty).states, read(empty, occupied).states
    inside = ndimage.binary_erosion(mask)
    assert found[inside].min() >= BODY
    assert 0 < ghost[inside].min() <= ghost.max() <= GHOST
    assert not (found | ghost)[~ndimage.binary_dilation(mask)].any()


@pytest.mark.parametrize("kind", ["flat", "smooth"])
@pytest.mark.parametrize("upright", [False, True])
def test_a_dark_patch_is_a_shadow_only_at_the_foot_of_something_else(kind, upright):
    empty, body, patch = ground(kind, 96, 128), np.s_[20:60, 30:44], np.s_[56:70, 44:94]
    frame = empty.copy()
    frame[patch] /= 2
    frame[body] = 230 if upright else frame[body]
    (labels,) = read(frame, empty).labels
    assert np.mean(labels[patch] == (SHADOW if upright else OBJECT)) > 0.9
    assert np.mean(labels[body] == OBJECT) == pytest.approx(float(upright), abs=0.02)


def test_a_windscreen_is_no_shadow():
    frame = ground("flat", 96, 128)
    frame[30:70, 30:90], frame[38:52, 38:82] = 200, 45
    assert (read(frame, ground("flat", 96, 128)).labels[0, 31:69, 31:89] == OBJECT).all()


def test_a_soft_light_is_no_object():
    y, x = np.ogrid[:96, :128]
    empty, light = ground("smooth", 96, 128), np.exp(-((y - 48) ** 2 + (x - 64) ** 2) / 600)
    assert not read(empty * (1 + light / 2), empty).labels.any()
    assert read(empty * (1 + (light > 0.5) / 2), empty).labels.any()


def test_places_that_look_alike_are_neighbours():
    still = np.hstack([ground("flat", 96, 64), ground("rough", 96, 64)])
    alike = compared(still[None], still)[1].alike()
    on_the_left = np.arange(len(alike)) % (64 // PLACE) < 32 // PLACE
    assert np.mean(on_the_left[alike] == on_the_left[:, None]) > 0.9


@pytest.mark.parametrize("deviation", [1, 4])
def test_the_noise_is_measured_at_each_scale_and_a_busy_lane_does_not_inflate_it(deviation):
    still, rng = ground("flat", 96, 128), np.random.default_rng(0)
    frames = repeated(still, 40)
    frames[:, 40:56] += deviation * rng.uniform(-20, 20, (40, 2, 16)).repeat(8, 1).repeat(8, 2)
    sample, appearance = compared(frames, still, deviation)
    guess = guess_noise(sample, appearance)
    noise, _ = refit_noise(guess, guess, sample, appearance)
    deviations = np.sqrt(noise.variances[:3]) / (100 * deviation)
    np.testing.assert_allclose(np.median(deviations, axis=(1, 2)), [1 / 2, 3 / 16, 1], 0.1)
    assert np.median(deviations[2, 20:28]) < 3
    assert noise.whiteness(appearance, 2, sample.scale) == pytest.approx(1, abs=0.15)


def test_a_refit_keeps_one_place_near_its_guess():
    still = ground("flat", 96, 128)
    sample, appearance = compared(repeated(still, 40), still, 8)
    noise = guess_noise(sample, appearance)
    guess = noise._replace(variances=noise.variances.copy())
    guess.variances[:, 16:20, 16:20] /= 100
    refitted = refit_noise(noise, guess, sample, appearance)[0].variances[2]
    assert refitted[16:20, 16:20].max() < np.median(refitted) / 3


def test_noise_may_outgrow_its_guess_over_an_area_but_not_in_one_place():
    """One place that does so has been learnt from an object that lingered there."""
    ones = np.ones((40, 40), np.float32)
    guess = Noise(np.full((4, 40, 40), 1e6, np.float32), ones, ones)
    everywhere, here = 1000 * guess.variances, guess.variances.copy()
    here[:, 16:20, 16:20] *= 1000
    kept, cut = (guess._replace(variances=v).restrained(guess, SCALE) for v in (everywhere, here))
    np.testing.assert_array_equal(kept.variances, everywhere)
    np.testing.assert_allclose(cut.variances, np.minimum(here, tuning.LEARNING.growth * 1e6))
