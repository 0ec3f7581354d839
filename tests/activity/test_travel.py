"""Small things start an event only by going somewhere."""

import json

import numpy as np
import pytest

from fastbg import find_events, find_objects
from fastbg.activity import Monitor
from tests.toys import square

SIZE = 240, 320


def spans(masks, **options):
    return [event[2:4] for event in find_events(masks, **options)]


def clock(frames):
    """Two digits that differ from the still in other strokes at each tick."""
    strokes = np.random.default_rng(0).random((frames // 25 + 1, 5, 9)) < 0.6
    masks = np.zeros((frames, *SIZE), bool)
    masks[:, 4:14, 140:158] = strokes.repeat(25, 0)[:frames].repeat(2, 1).repeat(2, 2)
    return masks


def cobweb(frames):
    """A thread that sways, and often falls into pieces."""
    y, x = np.indices(SIZE)
    sway = 14 * np.sin(np.arange(frames) / 4)[:, None, None] * np.sin(np.pi * x.clip(0, 100) / 100)
    pieces = (x // 6 % 3 == 0) | (np.arange(frames) % 50 < 10)[:, None, None]
    return (np.abs(x + y - 100 - sway) < 2.5) & pieces


@pytest.mark.parametrize("thing", [clock, cobweb])
def test_a_thing_that_stirs_in_place_is_an_object_but_starts_no_event(thing):
    masks = thing(200)
    assert find_objects(masks)
    assert spans(masks) == []
    assert spans(masks, in_place=True) == [(0, 199)]


@pytest.mark.parametrize("thing", [clock, cobweb])
@pytest.mark.parametrize("pace", [0.3, 3])
def test_a_small_traveller_has_its_whole_event_beside_such_a_thing(thing, pace):
    lefts = [None] * 50 + [int(20 + pace * t) for t in range(80)] + [None] * 70
    assert spans(thing(200) | square(lefts, *SIZE, side=4, top=150)) == [(50, 129)]


def test_a_solid_thing_counts_without_travelling():
    assert spans(square([None] * 5 + [50] * 5, *SIZE, side=24)) == [(5, 9)]


def test_an_event_does_not_reach_back_into_the_one_before():
    sleeper = square([20] * 100 + list(range(20, 80, 2)), *SIZE, side=4, top=150)
    passer = square([None] * 10 + [50] * 10 + [None] * 110, *SIZE, side=30)
    (first, second) = spans(sleeper | passer)
    assert first == (10, 19)
    assert first[1] < second[0] <= 100 and second[1] == 129


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_chunks_and_restores_change_nothing(chunk):
    lefts = [None] * 20 + [20 + t // 3 for t in range(100)] + [None] * 30
    masks = cobweb(150) | clock(150) | square(lefts, *SIZE, side=4, top=150)
    monitor, events = Monitor(SIZE), []
    for start in range(0, 150, chunk):
        events += monitor.update(masks[start : start + chunk]).events
        state, monitor = json.loads(json.dumps(monitor.state())), Monitor(SIZE)
        monitor.restore(state)
    assert events + monitor.finish().events == find_events(masks) != []
