"""Filters, regions and outlines against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastbg.kernels import filters, regions
from fastbg.kernels.ghosts import BODY, SEED
from fastbg.kernels.outline import OBJECT, SHADOW, outline, smooth_on_graph
from fastbg.scene.detector import Evidence
from fastbg.scene.tuning import OUTLINING
from tests.naive import scene as naive

pytestmark = pytest.mark.threads

sides = st.sampled_from([1, 2, 3, 7, 8, 9, 16, 23, 67])
shapes, radii = st.tuples(sides, sides), st.sampled_from([1, 2, 3, 10])
rngs = st.integers(0, 99).map(np.random.default_rng)


@given(shapes, radii, rngs)
def test_box_blur(shape, radius, rng):
    plane, out = rng.random(shape, np.float32), np.empty(shape, np.float32)
    filters.box_blur(plane, radius, out)
    np.testing.assert_allclose(out, naive.blur(plane, radius), atol=1e-5)


@given(shapes, radii | st.just(127), rngs, st.sampled_from([0, 255]))
def test_box_blur_of_bytes(shape, radius, rng, lowest):
    plane, out = rng.integers(lowest, 256, shape, np.uint8), np.empty(shape, np.uint8)
    filters.box_blur_bytes(plane, radius, out)
    np.testing.assert_allclose(out, naive.blur(plane, radius), atol=2)


@pytest.mark.parametrize("radius", [1, 2, 3, 4, 10])
@given(shapes, rngs, st.sampled_from([0, 1]))
def test_dilate(radius, shape, rng, value):
    seeds = np.zeros(shape, bool)
    seeds.flat[rng.integers(seeds.size, size=3)] = True
    mask = (seeds == value).astype(np.uint8)
    filters.dilate(mask, radius, value)
    np.testing.assert_array_equal(mask == value, ndimage.maximum_filter(seeds, 2 * radius + 1))


@pytest.mark.parametrize("density", [0, 0.1, 0.4, 1])
@given(shapes, rngs)
def test_regions_with_their_boxes_and_peaks(density, shape, rng):
    values = rng.integers(1, 256, shape, np.uint8) * (rng.random(shape) < density)
    expected, count = ndimage.label(values, naive.EIGHT)
    runs, labels, found = regions.regions_of(values)
    painted = np.zeros(shape, int)
    for (y, start, stop), label in zip(runs, labels, strict=True):
        painted[y, start:stop] = label + 1
    assert found == count
    np.testing.assert_array_equal(painted, expected)
    assert regions.region_boxes(runs, labels, count).tolist() == [
        [y.start, y.stop, x.start, x.stop, np.sum(expected == label)]
        for label, (y, x) in enumerate(ndimage.find_objects(expected), 1)
    ]
    ordered, starts = regions.runs_by_region(runs, labels, count)
    assert starts.tolist() == [np.sum(labels < label) for label in range(count + 1)]
    np.testing.assert_array_equal(ordered, runs[np.argsort(labels, kind="stable")])
    peaks = [values[expected == label].max() for label in range(1, count + 1)]
    assert regions.region_peaks(runs, labels, count, values).tolist() == peaks


@given(shapes, rngs, st.sampled_from([0, 0.5, 0.7, 0.9]))
def test_fill_holes(shape, rng, density):
    mask = (rng.random(shape) < density).astype(np.uint8)
    expected = ndimage.binary_fill_holes(mask, naive.EIGHT)
    regions.fill_holes(mask, np.zeros_like(mask), -1.0)
    np.testing.assert_array_equal(mask, expected)


@given(shapes, st.integers(1, 4), st.sampled_from([1, 4, 12]), rngs)
def test_smoothing_on_the_graph(shape, channels, longest, rng):
    evidence = rng.integers(0, 256, shape, np.uint8)
    guide = rng.integers(-9, 9, (channels, *shape), np.int8)
    expected = naive.smooth_on_graph(evidence, guide, longest)
    smooth_on_graph(evidence, guide, longest)
    np.testing.assert_allclose(evidence, expected, atol=0.51)


def outlined(strong, state=SEED, shape=None, weak=0):
    """Outline evidence on `strong`, and `weak` elsewhere, with a guide that shows `shape`."""
    guide = (strong if shape is None else shape)[None] * np.int8(60)
    evidence, states = np.uint8(np.where(strong, 250, weak)), strong * np.uint8(state)
    return outline(evidence, guide, states, 0 * states, 1, OUTLINING) == OBJECT


def box(top, bottom, left, right):
    mask = np.zeros((60, 70), bool)
    mask[top:bottom, left:right] = True
    return mask


@given(shapes, rngs, st.sampled_from([0, 0.003, 0.02]), st.integers(1, 2))
def test_what_is_hidden_covers_objects_their_margins_and_holes(shape, rng, density, radius):
    objects = rng.random(shape) < density
    near = ndimage.maximum_filter(objects, 6 * radius + 1)
    found = Evidence(objects[None] * np.uint8(SEED), None, None, None, None, radius)
    expected = ndimage.binary_fill_holes(near, naive.EIGHT)
    np.testing.assert_array_equal(found.hidden()[0], expected)
    assert not found.ghosts().any()


def test_an_outline_needs_a_seed():
    solid = box(10, 50, 10, 50)
    np.testing.assert_array_equal(outlined(solid)[11:49], solid[11:49])
    assert not outlined(solid, BODY).any()


def test_a_hole_is_filled_unless_it_shows_the_background():
    solid, hole = box(10, 50, 10, 50), box(20, 40, 20, 40)
    assert outlined(solid & ~hole, weak=40 * hole)[hole].all()
    assert not outlined(solid & ~hole, weak=5 * hole)[21:39, 21:39].any()


def test_an_outline_follows_the_guide_and_drops_a_halo():
    solid, haloed = box(20, 40, 20, 40), box(19, 41, 19, 41)
    assert outlined(haloed)[haloed & ~solid].mean() > 0.9
    assert outlined(haloed, shape=solid)[haloed & ~solid].mean() < 0.1


@given(shapes, rngs, st.integers(1, 5))
def test_only_objects_below_the_least_area_are_dropped(shape, rng, least):
    labels = rng.choice(np.uint8([0, OBJECT, SHADOW]), (1, *shape))
    numbers, _ = ndimage.label(labels[0] == OBJECT, naive.EIGHT)
    small = (numbers > 0) & (np.bincount(numbers.ravel())[numbers] < least)
    expected = labels * ~small
    regions.drop_small(labels, OBJECT, float(least))
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("size", [4095, 4096, 4097, 8192])
@pytest.mark.parametrize(("start", "stop"), [(0, None), (4090, 4096), (4095, None), (-1, None)])
def test_a_run_may_start_or_end_where_a_stretch_of_the_search_does(size, start, stop):
    row = np.zeros((1, size), np.uint8)
    row[0, start:stop] = 1
    marked = np.flatnonzero(row)
    expected = [[0, marked[0], marked[-1] + 1]] if len(marked) else []
    assert regions.regions_of(row)[0].tolist() == expected
