"""Distances, times and crossings, against paths whose answers are known."""

import csv
from collections import Counter

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import fastbg
from fastbg import InputError, find_crossings, find_tracks
from fastbg.activity import Annotator, Monitor, Sighting, circle
from fastbg.activity.identities import Decided
from fastbg.activity.measures import TrackMeter, pixel_size
from fastbg.activity.records import Moment
from fastbg.cli import main
from tests.activity.arena import SIZE, discs, route

WALK = route((0, 20, 20), (50, 120, 20), (150, 120, 20), (200, 120, 100))
GATE = {"gate": [(0, 60), (160, 60)]}


def test_a_walk_with_a_rest_has_its_distance_and_its_times():
    (track,) = find_tracks(discs([WALK])[0], rate=10, scale="0.5 cm")
    assert track[:7] == (1, 0, 200, 0, 20, 201, 20.1) and track.unit == "cm"
    assert track.distance == pytest.approx(90, rel=0.01)
    assert track.mean_speed == pytest.approx(90 / 20.1, rel=0.01)
    assert (track.time_moving, track.time_resting) == pytest.approx((10.1, 10), abs=0.3)


@pytest.mark.parametrize("rate", [5, 25, 100])
@pytest.mark.parametrize("jitter", [0.3, 1, 2])
def test_jitter_at_rest_adds_no_distance(jitter, rate):
    noise = np.random.default_rng(1).normal(0, jitter, (500, 2))
    (track,) = find_tracks(discs([noise + 60], radii=8)[0], rate=rate)
    assert track.distance < 0.02 * np.hypot(*np.diff(noise, axis=0).T).sum()
    assert track.time_resting > 0.95 * track.time_present


@pytest.mark.parametrize("pace", [0.05, 0.5, 4])
def test_a_circle_has_its_length_at_any_pace(pace):
    angles = np.arange(0, 1.5, pace / 45)
    path = (80, 60) + 45 * np.column_stack([np.cos(angles), np.sin(angles)])
    (track,) = find_tracks(discs([path])[0])
    assert track.distance == pytest.approx(45 * angles[-1], rel=0.03)


@given(st.integers(0, 50))
def test_times_in_regions_sum_to_the_time_present(seed):
    rng = np.random.default_rng(seed)
    path = route(*np.column_stack([(0, 20, 40, 59), rng.uniform(10, 110, (4, 2))]))
    path[25:30] = np.nan
    regions = {"centre": circle(80, 60, 30), "rim": [(0, 0), (160, 120)]}
    times = rng.uniform(0.03, 0.06, 60).cumsum()
    for track in find_tracks(discs([path])[0], times, regions=regions):
        assert sum(track.time_in.values()) == pytest.approx(track.time_present, abs=1e-5)
        assert track.time_moving + track.time_resting == pytest.approx(track.time_present, abs=1e-5)
        assert track.time_present == pytest.approx(track.end_time - track.start_time, abs=0.061)


def test_the_time_in_a_circle_is_that_of_its_chord(tmp_path):
    (tmp_path / "a.txt").write_text("centre: circle 80,60 30\nrim: 0,0 160,120")
    (track,) = find_tracks(
        discs([route((0, 20, 60), (120, 140, 60))])[0], regions=tmp_path / "a.txt"
    )
    assert track.time_in["centre"] == pytest.approx(60 / 25, abs=0.09)


@pytest.mark.parametrize("scale", ["0.5", "cm", "0cm", "-1mm", "0,5cm", "1e999m", "2=A1", 0.5, ""])
def test_a_scale_that_cannot_be_used_is_named(scale):
    with pytest.raises(InputError, match=f"scale is {scale!r}"):
        Monitor(SIZE, scale=scale)


@given(st.integers(0, 99))
def test_traffic_is_counted_exactly(seed):
    rng, paths, expected = np.random.default_rng(seed), [], Counter()
    for x in range(15, 160, 26):
        way, pace, start = rng.choice([-1, 1]), rng.uniform(2, 8), rng.integers(20)
        for delay in (0, rng.uniform(25, 50) / pace):
            paths.append([(x, 60 + way * (pace * (t - start - delay) - 70)) for t in range(110)])
        expected["down" if way > 0 else "up"] += 2
    assert Counter(c.direction for c in find_crossings(discs(paths)[0], lines=GATE)) == expected


@pytest.mark.parametrize(("end", "expected"), [(110, ["down"]), (10, []), (63, ["down"]), (57, [])])
def test_one_that_hovers_on_the_line_counts_once_or_not_at_all(end, expected):
    hover = [(20 + 5 * k, 80, 60 + 4 * (-1) ** k) for k in range(12)]
    masks = discs([route((0, 80, 10), *hover, (100, 80, end))])[0]
    assert [c.direction for c in find_crossings(masks, lines=GATE)] == expected


def test_two_that_cross_as_one_blob_and_then_part_count_as_two():
    paths = [route((0, x, 8), (30, x, 70), (70, end, 110)) for x, end in ((76, 20), (84, 140))]
    crossings = find_crossings(discs(paths)[0], lines=GATE)
    assert sorted(c[1:4] for c in crossings) == [("down", 1, 26), ("down", 2, 26)]


def test_a_crossing_has_its_frame_and_must_pass_between_the_ends():
    path = route((0, 10.5, 30), (100, 110.5, 30), (160, 110.5, 90), (260, 10.5, 90))
    lines = {"upper": [(50, 0), (50, 60)], "whole": [(80, 120), (80, 0)]}
    assert find_crossings(discs([path])[0], lines=lines) == [
        ("upper", "right", 1, 40, 1.6),
        ("whole", "right", 1, 70, 2.8),
        ("whole", "left", 1, 191, 7.64),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 0,60 160", "has 3 numbers"),
        ("a: 0,60 80,60 160,70", "two different ends"),
        ("a: 5,5 5,5", "two different ends"),
        ("a: circle 5,5 5", "two different ends"),
        ("a: 0,500 160,500", "does not cross the 160x120 frame"),
        ("a: 0,0.5 1,0.5", "does not cross"),
        ("a: 0,60 160,sixty", "'sixty' is not a number"),
        ("gate: 0,70 160,70", "repeats the name"),
    ],
)
def test_a_line_that_cannot_be_used_is_named(tmp_path, text, message):
    (path := tmp_path / "lines.txt").write_text(f"gate: 0,60 160,60\n{text}")
    with pytest.raises(InputError, match=f"lines.txt, line 2.*{message}"):
        Monitor(SIZE, lines=path)


def test_the_annotator_draws_regions_lines_trails_and_identities():
    monitor = Monitor(
        SIZE, regions={"a": [(0, 0), (140, 120)]}, lines={"b": [(0, 100), (160, 100)]}
    )
    annotator, grey = Annotator(monitor), np.full((*SIZE, 3), 100, np.uint8)
    for seen in monitor.update(discs([route((0, 30, 50), (30, 90, 50))])[0]).objects:
        picture = annotator.draw(grey, [seen])
    changed = (picture != 100).any(axis=2)
    assert changed[100].all() and changed[:, 140:].all() and changed[50, 31:90].all()
    assert changed[30:45, 85:100].any() and not changed[55:95, :135].any()


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    ("metadata", "distance", "unit"),
    [
        (
            {"imagej": True, "resolution": (4, 2), "metadata": {"axes": "TYX", "unit": "micron"}},
            65,
            "um",
        ),
        (
            {"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 2, "PhysicalSizeY": 1}},
            280,
            "um",
        ),
        ({"resolution": (300, 300)}, 180, "px"),
    ],
)
def test_a_calibrated_stack_brings_its_own_scale(tmp_path, metadata, distance, unit):
    path = route((0, 20, 20), (50, 120, 20), (100, 120, 100))
    tifffile.imwrite(tmp_path / "a.tif", discs([path])[1], **metadata)
    assert main(f"run {tmp_path}/a.tif -o {tmp_path}/out --save tracks".split()) == 0
    (row,) = table(tmp_path / "out/tracks.csv")
    assert (float(row["distance"]), row["unit"]) == (pytest.approx(distance, rel=0.03), unit)


def test_the_command_gives_the_answers_of_python_with_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", video := discs([route((0, 20, 20), (50, 120, 20), (100, 120, 100))])[1])
    (tmp_path / "l.txt").write_text("=A1: 0,60 160,60")
    (tmp_path / "r.txt").write_text("é,1: 0,0 80,120\n+2: 80,0 160,120", "utf-8")
    line = (
        "run a.npy -o out --save tracks,objects --count 1 --scale 2mm --regions r.txt --lines l.txt"
    )
    assert main([*line.split(), "--chunk", "16"]) == 0
    options = {"video": video, "regions": "r.txt", "count": 1}
    (track,) = find_tracks(masks := fastbg.strpca(video).mask, scale="2mm", **options)
    (crossing,) = find_crossings(masks, lines="l.txt", **options)
    (row,) = table(tmp_path / "out/tracks.csv")
    assert [float(row[c]) for c in ("distance", "time_in_é,1", "time_in_+2")] == [
        track.distance,
        *track.time_in.values(),
    ]
    assert [list(row.values()) for row in table(tmp_path / "out/crossings.csv")] == [
        ["'=A1", "down", "1", str(crossing.frame), str(crossing.time)]
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scale 5", "scale is '5'"),
        ("--save crossings", "need --lines"),
        ("--per-region", "--count"),
    ],
)
def test_the_command_refuses_before_it_writes(tmp_path, capsys, options, message):
    np.save(tmp_path / "a.npy", discs([WALK[:9]])[1])
    assert main(f"run {tmp_path}/a.npy -o {tmp_path}/out {options}".split()) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "y", "expected", "slack"),
    [
        ("scenes/highway/video.mp4", 150, {"up": 0, "down": 27}, 1),
        ("files/variable_rate_720p.mp4", 520, {"up": 29, "down": 24}, 2),
    ],
)
def test_real_vehicles_are_counted(footage, tmp_path, name, y, expected, slack):
    """The counts are model-labelled, from slit scans."""
    (tmp_path / "l.txt").write_text(f"road: 0,{y} 1280,{y}")
    line = f"run {footage / name} -o {tmp_path}/out --save crossings --lines {tmp_path}/l.txt"
    assert main(line.split()) == 0
    counts = Counter(row["direction"] for row in table(tmp_path / "out/crossings.csv"))
    assert {way: counts[way] for way in expected} == pytest.approx(expected, abs=slack)


def test_the_mouse_has_one_identity_and_the_distance_of_its_labels(footage, tmp_path):
    assert (
        main(f"run {footage}/tracks/mouse/video.mp4 -o {tmp_path}/out --save tracks".split()) == 0
    )
    (row,) = table(tmp_path / "out/tracks.csv")
    meter, seen = TrackMeter(pixel_size(None), ()), [Sighting(0, 0, 1, "", 0, 0, 0, 0, 0, 0, 900)]
    for frame, _, x, y in np.loadtxt(footage / "tracks/mouse/gt.txt", delimiter=",")[:, :4]:
        meter.step(
            Decided(Moment(frame, frame / 30, frame / 30, 1 / 30), seen, {1: (x, y)}, [], [])
        )
    assert float(row["distance"]) == pytest.approx(meter.finish()[0].distance, rel=0.05)


def test_a_track_may_end_in_its_first_frame_in_a_region():
    masks = np.zeros((6, 20, 40), bool)
    for t in range(6):
        masks[t, 5:11, 4 + 3 * t : 10 + 3 * t] = True
    regions = {"left": [(0, 0), (21, 20)], "right": [(21, 0), (40, 20)]}
    (track,) = fastbg.find_tracks(masks, regions=regions)
    assert track.time_in == {"left": 0.2, "right": 0.04}
