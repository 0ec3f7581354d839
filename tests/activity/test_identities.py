"""One identity for each object, through merges, pieces, rests and long steps."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import fastbg
from fastbg import InputError, find_objects
from fastbg.activity import Monitor
from fastbg.kernels.matching import auction
from tests.activity.arena import SIZE, discs, identities_along, route


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 6))
def test_the_auction_is_nearly_the_best_assignment(seed, tracks, blobs):
    from numba.typed import List

    worth = np.random.default_rng(seed).uniform(-3, 9, (tracks, blobs)).clip(0)
    worth[0, 0] = 1
    offers = List([(int(b), worth[t, b]) for t, b in np.argwhere(worth)])
    owners, partners = np.full(blobs, -1), np.full(tracks, -1)
    auction(np.r_[0, np.count_nonzero(worth, axis=1).cumsum()], offers, owners, partners)
    pairs = [(t, b) for t, b in enumerate(partners) if b >= 0]
    assert pairs == sorted((t, b) for b, t in enumerate(owners) if t >= 0)
    best = worth[linear_sum_assignment(-worth)].sum()
    assert sum(worth[pair] for pair in pairs) >= best - 0.05 * tracks - 1e-9


@pytest.mark.parametrize("offset", [0, 4, 8])
@pytest.mark.parametrize("frames", [30, 90])
def test_two_that_pass_each_other_keep_their_rows_and_identities(offset, frames):
    paths = [route((0, 20, 60), (frames, 140, 60)), route((0, 140, 60 + offset), (frames, 20, 60))]
    objects = find_objects(discs(paths)[0])
    assert len(objects) == 2 * (frames + 1)
    for path in paths:
        (identity,) = identities_along(path, objects, (0, frames))
        errors = [np.hypot(*(path[s.frame] - (s.x, s.y))) for s in objects if s.id == identity]
        assert max(errors) < 4


@pytest.mark.parametrize("bounce", [True, False])
@pytest.mark.parametrize("looks", [{"shades": (130, 240)}, {"radii": (5, 6.5)}], ids=str)
def test_looks_tell_apart_two_that_have_stood_together(bounce, looks):
    ends = (30, 130) if bounce else (130, 30)
    paths = [
        route((0, start, 60), (30, middle, 60), (50, middle, 60), (80, end, 60))
        for start, middle, end in zip((30, 130), (79, 81), ends, strict=True)
    ]
    masks, video = discs(paths, **looks)
    objects = find_objects(masks, video=video)
    assert [len(identities_along(path, objects, (0, 20, 62, 80))) for path in paths] == [1, 1]


def test_an_object_behind_a_bar_stays_one():
    masks = discs([route((0, 20, 60), (120, 140, 60))], radii=10)[0]
    masks[:, :, 78:83] = False
    objects = find_objects(masks)
    assert [(s.frame, s.id) for s in objects] == [(t, 1) for t in range(121)]
    assert min(s.width for s in objects[55:66]) >= 19


def test_two_that_came_in_together_part_into_two():
    paths = [route((0, 20, y), (30, 60, y), (80, 140, end)) for y, end in ((56, 20), (64, 100))]
    objects = find_objects(discs(paths)[0])
    assert [len(identities_along(path, objects, range(45, 81))) for path in paths] == [1, 1]
    assert {s.id for s in objects} == {1, 2}


def test_an_animal_that_fades_while_it_rests_comes_back_as_itself():
    path = route((0, 20, 60), (40, 80, 60), (700, 80, 60), (740, 80, 20))
    path[70:700] = np.nan
    assert {s.id for s in find_objects(discs([path])[0])} == {1}


def test_what_leaves_the_picture_is_not_taken_for_the_next_to_come():
    there = route((0, 100, 60), (35, 170, 60), (100, 400, 60))
    back = route((0, 400, 60), (65, 170, 60), (100, 100, 60))
    assert {s.id for s in find_objects(discs([there, back])[0])} == {1, 2}


@pytest.mark.parametrize("rate", [2, 5])
def test_fast_objects_are_linked_at_a_low_frame_rate(rate):
    paths = [route((0, 8, 30), (5, 148, 30)), route((0, 150, 90), (5, 10, 90))]
    objects = find_objects(discs(paths, radii=3)[0], rate=rate)
    assert len(objects) == 12 and {(s.id, s.y) for s in objects} == {(1, 30), (2, 90)}


@pytest.mark.parametrize("drops", [20, 200, 1000])
def test_drops_of_rain_are_seldom_linked_by_chance(drops):
    masks = np.random.default_rng(0).random((30, 360, 640)) < drops / (360 * 640)
    assert len(find_objects(masks)) < 0.1 * masks.sum()


@pytest.mark.parametrize("rate", [0.1, 25])
def test_an_object_that_must_last_long_is_reported_from_its_first_frame(rate):
    masks = discs([route((0, 10, 60), (139, 150, 60))])[0]
    assert len(find_objects(masks, min_frames=130, rate=rate)) == 140


def test_a_faint_thing_is_an_object_only_if_it_travels():
    still, walker = route((0, 30, 30), (60, 30, 30)), route((0, 30, 80), (60, 130, 80))
    masks, video = discs([still, walker], shades=68)
    video[:, :10] = 250
    assert [s.y for s in find_objects(masks, video=video)] == [80] * 61
    assert len(find_objects(masks, video=video, in_place=True)) == 2 * 61


def arena():
    """One animal appears late, and another vanishes and turns up far away. A speck passes."""
    first, second = route((0, 20, 20), (99, 140, 20)), route((0, 20, 60), (99, 140, 60))
    third, speck = route((0, 140, 100), (99, 20, 100)), route((0, 80, 80), (99, 80, 80))
    second[:30] = third[20:90] = speck[:40] = speck[60:] = np.nan
    return discs([first, second, third, speck], radii=(5, 5, 5, 1))


def test_a_count_gives_each_identity_a_row_in_every_frame():
    objects = find_objects(arena()[0], count=3)
    assert [(s.frame, s.id) for s in objects] == list(itertools.product(range(100), (1, 2, 3)))
    assert {(s.id, round(s.y)) for s in objects} == {(1, 20), (2, 100), (3, 60)}
    inferred = [[s.frame for s in objects if s.id == i and s.inferred] for i in (1, 2, 3)]
    assert inferred == [[], list(range(20, 90)), list(range(30))]


def test_an_animal_that_is_never_seen_has_rows_with_no_place():
    objects = find_objects(discs([route((0, 20, 20), (9, 50, 20))])[0], count=2)
    assert [(s.inferred, np.isnan(s.x)) for s in objects] == [(False, False), (True, True)] * 10


def test_with_a_count_a_traveller_takes_over_from_a_thing_that_lies_still():
    litter, mouse = route((0, 30, 30), (80, 30, 30)), route((0, -30, 80), (80, 130, 80))
    objects = find_objects(discs([litter, mouse])[0], count=1)
    assert {s.y for s in objects[25:]} == {80} and len(objects) == 81


@pytest.mark.parametrize(
    ("gap", "options", "expected"),
    [(2, {}, ["a", "b"]), (0, {"per_region": True}, ["a", "b"]), (0, {}, ["a"])],
)
def test_a_count_is_for_each_region_if_they_are_apart_or_on_request(gap, options, expected):
    regions = {"a": [(0, 0), (160, 50)], "b": [(0, 50 + gap), (160, 120)]}
    masks = discs([route((0, 20, y), (20, 80, y)) for y in (20, 80)], radii=(6, 5))[0]
    objects = find_objects(masks, regions=regions, count=1, **options)
    assert [s.region for s in objects] == expected * 21


@pytest.mark.parametrize("count", [0, -1, 2.5, "3", 10**6])
def test_a_count_that_cannot_be_used_is_named(count):
    with pytest.raises(InputError, match=f"count is {count!r}"):
        Monitor(SIZE, count=count)


@given(st.integers(0, 20), st.sets(st.integers(1, 59), max_size=4), st.sampled_from([None, 4]))
def test_chunks_and_saved_state_change_no_answer(seed, cuts, count):
    corners = np.random.default_rng(seed).uniform(-10, (90, 70), (5, 4, 2))
    paths = [route(*np.column_stack([(0, 20, 40, 59), stops])) for stops in corners]
    masks, video = discs(paths, shades=(100, 130, 170, 200, 240), size=(60, 80))
    options = {"lines": {"a": [(40, 0), (40, 60)]}, "tracks": True, "count": count}

    def answers(cuts):
        monitor, parts = Monitor((60, 80), **options), []
        for some, frames in zip(np.split(masks, cuts), np.split(video, cuts), strict=True):
            parts.append(monitor.update(some, video=frames))
            saved, monitor = json.dumps(monitor.state()), Monitor((60, 80), **options)
            monitor.restore(json.loads(saved))
        return repr(
            [list(itertools.chain(*kind)) for kind in zip(*parts, monitor.finish(), strict=True)]
        )

    assert answers(sorted(cuts)) == answers([])


def test_a_state_is_changed_neither_by_its_monitor_nor_by_one_that_restores_it():
    masks, _ = discs([route((0, 20, 60), (39, 137, 60))])
    masks[20:] = False
    masks = np.concatenate([masks, np.zeros((60, *SIZE), bool), masks])
    first, second = (Monitor(SIZE, count=1, tracks=True) for _ in range(2))
    first.update(masks[:90])
    state = first.state()
    saved = json.dumps(state)
    second.restore(state)
    for monitor in second, first:
        monitor.update(masks[90:])
        assert json.dumps(state) == saved


def test_each_fly_that_walks_has_one_identity(footage):
    monitor, tracks = None, []
    for part in fastbg.stream(footage / "files/flies.mp4"):
        monitor = monitor or Monitor(part.mask.shape[1:], tracks=True)
        tracks += monitor.update(part.mask, part.times, video=part.video).tracks
    seen = sorted(track.frames_seen for track in tracks + monitor.finish().tracks)
    # The others are a fly that stirs in place, and reflections in the tubes.
    assert min(seen[-17:]) > 1190 and sum(seen[:-17]) < 600


@pytest.mark.parametrize("gap", [0, 4])
def test_an_identity_of_an_arena_never_leaves_it(gap):
    masks = np.zeros((60, 80, 100), bool)
    for t, mask in enumerate(masks):  # as when a reflection walks on beyond the wall
        mask[10 + t : 18 + t, 10:18] = True
    regions = {"a": [(0, 0), (100, 40 - gap / 2)], "b": [(0, 40 + gap / 2), (100, 80)]}
    rows = fastbg.find_objects(masks, regions=regions, count=1, per_region=True)
    assert {(row.id, row.region) for row in rows} == {(1, "a"), (2, "b")}


def test_two_that_meet_at_the_wall_between_their_arenas_keep_their_own_places():
    masks = np.zeros((40, 80, 100), bool)
    for t, mask in enumerate(masks):
        gap = abs(t - 20) // 4
        mask[30 - gap : 40 - gap, 10 + t : 20 + t] = mask[40 + gap : 48 + gap, 10 + t : 18 + t] = (
            True
        )
    regions = {"a": [(0, 0), (100, 40)], "b": [(0, 40), (100, 80)]}
    rows = fastbg.find_objects(masks, regions=regions, count=1, per_region=True)
    assert len(rows) == 80 and not any(row.inferred for row in rows)
    assert all(row.y < 36 if row.id == 1 else row.y > 43 for row in rows)


@pytest.mark.parametrize("per_region", [False, True])
def test_one_that_was_never_seen_is_named_and_has_no_place_but_its_own_arena(per_region, caplog):
    masks = discs([route((0, 20, 90), (40, 140, 90))])[0]
    regions = {"top": [(0, 0), (160, 60)], "bottom": [(0, 60), (160, 120)]}
    tracks = fastbg.find_tracks(masks, regions=regions, count=2 - per_region, per_region=per_region)
    unseen, seen = sorted(tracks, key=lambda track: track.frames_seen)
    assert seen.time_in == {"top": 0, "bottom": seen.time_present}
    assert unseen.time_in == {"top": per_region * unseen.time_present, "bottom": 0}
    assert f"never seen: 1, from id {unseen.id};" in caplog.text
