import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastbg import InputError, find_events, find_objects
from fastbg.activity import Event, Monitor, Sighting
from fastbg.datasets import Scene


def blank(frames=40):
    return np.zeros((frames, 60, 120), bool)


def walk(masks, frames, top, left, step=1, side=6):
    for n, t in enumerate(frames):
        masks[t, top : top + side, left + n * step : left + n * step + side] = True
    return masks


@given(st.integers(0, 99), st.sampled_from([1, 2, 17]), st.sampled_from([1, 8, 31]))
def test_measurements_agree_with_scipy(seed, height, width):
    masks = (np.random.default_rng(seed).random((width, height, 3)) < 0.35).T
    expected = []
    for t, mask in enumerate(masks):
        labels, _ = ndimage.label(mask, np.ones((3, 3)))
        for n, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            y, x = np.argwhere(labels == n).mean(axis=0) + 0.5
            box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
            expected.append((t, *box, x, y, np.sum(labels == n)))
    found = [(s.frame, *s[4:11]) for s in find_objects(masks, min_frames=1)]
    np.testing.assert_allclose(sorted(found), sorted(expected), atol=0.006)


def test_one_walker_is_one_identity_and_one_event_with_true_times():
    times = np.arange(40) ** 2 / 100
    masks = walk(blank(), range(10, 20), top=5, left=7)
    objects = find_objects(masks, times)
    assert objects[0] == Sighting(10, 1.0, 1, "", 7, 5, 6, 6, 10.0, 8.0, 36)
    assert [(s.frame, s.id) for s in objects] == [(t, 1) for t in range(10, 20)]
    assert find_events(masks, times) == [Event(1, "", 10, 19, 1.0, 3.61, 1, 10, 36)]


def test_identities_survive_a_crossing_and_a_short_absence():
    masks = walk(walk(blank(), range(40), 20, 10, step=2), range(40), 22, 90, step=-2)
    masks[30:34] = False
    objects = find_objects(masks)
    assert {s.id for s in objects} == {1, 2}
    assert {(s.id, s.top) for s in objects if s.frame in (0, 39)} == {(1, 20), (2, 22)}


def test_a_dot_that_outruns_its_own_size_keeps_its_identity():
    objects = find_objects(walk(blank(15), range(15), 20, 0, step=8, side=2))
    assert [s.id for s in objects] == [1] * 15


def test_insects_of_two_frames_are_dropped_by_default():
    masks = walk(walk(blank(), [3, 4], 10, 10), [38, 39], 40, 80)
    assert find_objects(masks) == find_events(masks) == []
    assert len(find_events(masks, min_frames=2)) == 2


def test_at_a_low_frame_rate_one_sighting_counts():
    masks = walk(blank(), [5, 6], 10, 10, step=60)
    assert [s.frame for s in find_objects(masks, np.arange(40) / 2)] == [5, 6]
    assert find_objects(masks, rate=2, min_frames=2) == find_objects(masks, rate=10) == []


def test_rain_is_dropped_by_a_minimum_size_and_duration():
    rain = np.random.default_rng(0).random((40, 60, 120)) < 0.002
    rain[1:] |= rain[:-1]
    masks = walk(rain, range(10, 30), 20, 10, side=8)
    for limit in ({"min_area": 20}, {"min_area": 3, "min_duration": 0.4}):
        (event,) = find_events(masks, **limit)
        assert (event.start_frame, event.end_frame, event.objects) == (10, 29, 1)


def test_the_minimum_duration_is_inclusive():
    masks = walk(blank(), range(7, 18), 5, 5)
    assert len(find_objects(masks, min_duration=0.4)) == 11
    assert find_objects(masks, min_duration=0.41) == []


def test_events_split_at_a_long_gap_but_not_between_distant_frames():
    masks = walk(walk(blank(), range(5), 5, 5), range(20, 25), 40, 80)
    assert [e.objects for e in find_events(masks)] == [2]
    assert [e[2:4] for e in find_events(masks, max_gap=0.5)] == [(0, 4), (20, 24)]
    assert [e[2:4] for e in find_events(masks, rate=1 / 60)] == [(0, 4), (20, 24)]


def test_a_clock_that_is_set_back_does_not_join_events():
    masks = walk(walk(blank(), range(5), 5, 5), range(30, 35), 40, 80)
    events = find_events(masks, np.r_[100:106, 0:34])
    assert [(e.start_time, e.end_time) for e in events] == [(100, 104), (24, 28)]


def test_each_dish_has_its_own_objects_and_events():
    masks = walk(walk(blank(), range(10), 22, 10), range(10, 20), 31, 19)
    walk(masks, range(40), 52, 10)
    dishes = {"upper": [(0, 0), (120, 29)], "lower": [(0, 30), (120, 50)]}
    assert {(s.id, s.region) for s in find_objects(masks, regions=dishes)} == {
        (1, "upper"),
        (2, "lower"),
    }
    assert [e[1:4] for e in find_events(masks, regions=dishes)] == [
        ("upper", 0, 9),
        ("lower", 10, 19),
    ]


def test_a_car_that_changes_lane_keeps_its_identity_and_is_in_one_lane_at_a_time():
    lanes = {"a": [(0, 0), (30, 60)], "b": [(30, 0), (120, 60)]}
    objects = find_objects(walk(blank(), range(40), 20, 10, side=7), regions=lanes)
    assert [(s.id, s.region, s.area) for s in objects] == [(1, "a", 49)] * 17 + [(1, "b", 49)] * 23


def test_ignored_areas_give_nothing():
    masks = walk(walk(blank(), range(40), 2, 10), range(5, 15), 40, 10)
    assert [e[2:4] for e in find_events(masks, ignore=[(0, 0), (120, 10)])] == [(5, 14)]


def test_resized_masks_report_in_the_videos_pixels():
    masks = walk(blank(), range(3), 5, 7)
    options = {"source_shape": (120, 240), "regions": {"a": [(14, 10), (40, 22)]}}
    assert find_objects(masks, min_area=144, **options)[0][4:11] == (14, 10, 12, 12, 20, 16, 144)
    assert find_objects(masks, min_area=145, **options) == []


@given(st.sets(st.integers(1, 59), max_size=6), st.sampled_from([0, 0.3]))
def test_chunks_and_saved_state_change_nothing(cuts, min_duration):
    masks = Scene(60, 40, 60, speed=3).mask | (
        np.random.default_rng(0).random((60, 40, 60)) < 0.003
    )
    halves = {"left": [(0, 0), (30, 40)], "right": [(30, 0), (60, 40)]}
    options = {"regions": halves, "min_duration": min_duration, "max_gap": 0.1}
    monitor, parts = Monitor((40, 60), **options), []
    for chunk in np.split(masks, sorted(cuts)):
        parts.append(monitor.update(chunk))
        saved = json.dumps(monitor.state())
        monitor = Monitor((40, 60), **options)
        monitor.restore(json.loads(saved))
    parts.append(monitor.finish())
    assert [s for part in parts for s in part.objects] == find_objects(masks, **options)
    assert sorted(e for part in parts for e in part.events) == find_events(masks, **options)


def test_state_stays_small_through_one_endless_event():
    chunk, monitor = walk(blank(25), range(5), 5, 109), Monitor((60, 120), tracks=True)
    chunk[5, 5:11, 114:], sizes = True, []  # it leaves by the right edge
    for _ in range(200):
        monitor.update(chunk)
        sizes.append(len(json.dumps(monitor.state())))
    assert sizes[-1] < sizes[0] + 50
    assert [e.objects for e in monitor.finish().events] == [200]


def test_frame_numbers_can_be_given():
    monitor = Monitor((60, 120), rate=10)
    objects = monitor.update(walk(blank(3), range(3), 5, 5), frames=[100, 102, 104]).objects
    assert [s[:2] for s in objects] == [(100, 10), (102, 10.2), (104, 10.4)]


def test_bad_input_is_refused():
    with pytest.raises(InputError, match=r"\(T, H, W\)"):
        find_objects(np.zeros((3, 4, 5, 3)))
    with pytest.raises(InputError, match="times"):
        find_events(blank(), [0, 1])
    with pytest.raises(InputError, match="min_duration"):
        find_events(blank(), min_duration=-1)
    with pytest.raises(InputError, match="time first"):
        Monitor((5, 5)).update(blank())
    with pytest.raises(InputError, match="regions have changed"):
        Monitor((5, 5)).restore(Monitor((5, 5), ignore=[(0, 0), (2, 2)]).state())
