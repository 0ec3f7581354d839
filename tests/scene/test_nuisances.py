"""A few bad frames, or a switch of the camera, must not spoil the rest."""

import numpy as np
import pytest

import fastbg
from tests.films import crossing, write_video
from tests.toys import (
    f_measure,
    feed,
    film,
    found_share,
    ground,
    laps,
    repeated,
    square,
    tinted,
)

#: Frames in which the online model must recover: a second.
RECOVERY = 25
EMPTY = film(repeated(tinted(96, 128), 120))


def blanked(video, start, count, value):
    video = video.copy()
    video[start : start + count] = value
    return video


def smeared(video, start, row=60):
    video = video.copy()
    video[start : start + 12, row:] = video[start, row - 1]
    return video


def exposed(video, times, gains):
    gains = np.interp(range(len(video)), times, gains)[:, None, None, None]
    return (video * gains).round().clip(0, 255).astype(np.uint8)


def switched(video, at, mix):
    video = video.copy()
    video[at:] = (video[at:] @ mix)[..., None]
    return video


GREY, INFRARED = [0.3, 0.59, 0.11], [1.0, 0.1, 0.0]
#: A change to a video, and the frame by which it is over.
NUISANCES = {
    "5 grey frames": (lambda v: blanked(v, 30, 5, 128), 35),
    "10 green frames": (lambda v: blanked(v, 61, 10, (0, 135, 0)), 71),
    "10 black frames first": (lambda v: blanked(v, 0, 10, 0), 10),
    "smear": (lambda v: smeared(v, 55), 67),
    "flash": (lambda v: exposed(v, [59, 60, 64], [1, 2.5, 1]), 64),
    "start-up": (lambda v: exposed(v, [1, 2, 15, 40], [0, 0.15, 1.5, 1]), 40),
    "grey switch": (lambda v: switched(v, 60, GREY), 60),
    "infrared switch": (lambda v: switched(v, 53, INFRARED), 53),
}


@pytest.mark.parametrize("name", NUISANCES)
def test_a_nuisance_starts_no_event(name):
    change, over = NUISANCES[name]
    video = change(EMPTY)
    assert not fastbg.find_events(fastbg.strpca(video).mask)
    assert not feed(fastbg.OnlineSTRPCA(), video)[over + RECOVERY :].any()


@pytest.mark.parametrize("name", NUISANCES)
def test_objects_are_found_after_a_nuisance(name):
    (change, over), truth = NUISANCES[name], laps(120, 96, 128, side=16)
    video = change(film(tinted(96, 128), truth[..., None]))
    after = slice(over + RECOVERY, None)
    assert f_measure(fastbg.strpca(video).mask[over:], truth[over:]) > 0.9
    assert f_measure(feed(fastbg.OnlineSTRPCA(), video)[after], truth[after]) > 0.9


@pytest.mark.parametrize("start", [0, 31, 54, 108])
@pytest.mark.parametrize("shade", [5, 12, -12])
def test_a_plain_object_that_covers_a_mark_leaves_the_still_alone(start, shade):
    road = ground("smooth", 96, 128) / 5 + 130
    road[40:52, 55:70] = 40
    video = repeated(road, 120)
    video[start : start + 12, 25:70, 35:95] = 148 + shade
    result = fastbg.strpca(film(video))
    assert np.abs(result.still - road).max() < 15
    assert not np.delete(result.mask, range(start, start + 12), axis=0).any()


def test_an_object_that_rests_until_the_last_frames_is_found_throughout():
    truth = square([20] * 108 + [None] * 12)
    assert found_share(fastbg.strpca(film(ground(), truth)).mask, truth).min() > 0.9


@pytest.mark.parametrize("mix", [GREY, INFRARED])
def test_a_walker_who_lingers_after_a_switch_stays_out_of_the_still(mix):
    truth = np.zeros((160, 96, 128), bool)
    for t in range(50, 160):
        left = min(2 * (t - 50), 45 + t // 16)
        truth[t, 30:66, left : left + 24] = True
    clothes = 170 + np.random.default_rng(0).uniform(0, 80, (160, 12, 16)).repeat(8, 1).repeat(8, 2)
    video = switched(film(tinted(96, 128), truth[..., None], value=clothes[..., None]), 80, mix)
    result = fastbg.strpca(video)
    assert result.shots == [range(80), range(80, 160)]
    for masks in result.mask, feed(fastbg.OnlineSTRPCA(), video):
        assert f_measure(masks[80:], truth[80:]) > 0.9


def test_a_jolt_blinds_no_rows_at_the_frames_edge():
    wide, truth = ground("smooth", 136, 128), laps(80, 96, 128, side=14, top=0)
    backgrounds = np.array([wide[20 + 8 * (-1) ** t :][:96] for t in range(80)])
    assert found_share(fastbg.strpca(film(backgrounds, truth)).mask, truth).mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"g": "25"}], ids=["default", "keyframes"])
def test_an_empty_scene_as_ordinary_h264_starts_no_event(tmp_path, options):
    picture = tinted(192, 256)
    picture[40:120, 60:140] /= 4
    path = write_video(
        tmp_path / "a.mp4", film(repeated(picture, 90)), "h264", "yuv420p", **options
    )
    video = fastbg.read(path)
    assert not fastbg.find_events(fastbg.strpca(video).mask)
    assert not fastbg.find_events(feed(fastbg.OnlineSTRPCA(), video))


def test_a_real_empty_file_starts_no_event(footage):
    video = fastbg.read(footage / "files/empty_chamber.wmv")
    assert not fastbg.find_events(fastbg.strpca(video).mask)
    assert not fastbg.find_events(feed(fastbg.OnlineSTRPCA(), video))


@pytest.mark.parametrize("method", ["strpca", "online"])
def test_a_change_of_resolution_is_a_new_scene(tmp_path, method):
    video, truth = crossing(140, 96, 128)
    small = fastbg.read(video[70:], resize=0.5)
    halves = [
        write_video(tmp_path / f"{i}.ts", half, "h264", "yuv420p", crf="12")
        for i, half in enumerate((video[:70], small))
    ]
    (path := tmp_path / "a.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    with pytest.warns(fastbg.DamageWarning, match="size changes"):
        parts = list(fastbg.stream(path, method, chunk=70))
    detail = [np.abs(np.diff(part.background[-1], axis=1)).mean() for part in parts]
    assert detail[1] < 0.6 * detail[0]
    masks = np.concatenate([part.mask for part in parts])
    settled = np.r_[RECOVERY:70, 70 + RECOVERY : 140] if method == "online" else np.arange(140)
    assert found_share(masks[settled], truth[settled]).min() > 0.9
    assert masks[settled].sum(axis=(1, 2)).max() < 2.5 * truth[0].sum()  # scaling blurs the object
