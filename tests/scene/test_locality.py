"""Nothing that is true of a whole clip, or happens elsewhere in it, changes what is found."""

import numpy as np
import pytest
from scipy import ndimage

import fastbg
from fastbg.datasets import KINDS, Scene
from tests.toys import f_measure, feed, film, found_share, ground, laps, repeated, square

SIZE = 96, 128


@pytest.fixture(params=["batch", "online"])
def masks_of(request):
    if request.param == "batch":
        return lambda video, **options: fastbg.strpca(video, **options).mask
    return lambda video, **options: feed(fastbg.OnlineSTRPCA(**options), video)


def with_corner(video, value, dtype):
    video = video.astype(dtype)
    video[:, :12, :12] = value
    return video


CHANGES = {
    "plus 500": lambda v: v + np.uint16(500),
    "plus 8000": lambda v: v + np.uint16(8000),
    "haze": lambda v: v // 2 + 100,
    "glare": lambda v: with_corner(v, 65535, np.uint16),
    "no reading": lambda v: with_corner(v, -9999, np.float32),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_offset_or_a_wild_corner_changes_nothing(masks_of, change):
    scene = Scene(100, 120, 160, colour=False)
    plain, changed = (
        f_measure(masks_of(video)[50:], scene.mask[50:])
        for video in (scene.video, CHANGES[change](scene.video))
    )
    assert changed > max(plain - 0.03, 0.85)


@pytest.mark.parametrize("offset", [500, 8000])
def test_an_offset_hardly_changes_the_masks_of_real_traffic(footage, offset):
    grey = fastbg.read(footage / "scenes/highwayI/video.mp4", grey=True)
    plain, changed = (fastbg.strpca(grey + np.uint16(more)).mask for more in (0, offset))
    assert f_measure(changed, plain) > 0.93


@pytest.mark.parametrize("kind", ["flat", "smooth"])
@pytest.mark.parametrize(
    "frames", [slice(0), slice(100, 106), slice(None)], ids=["never", "briefly", "always"]
)
def test_a_bright_object_elsewhere_hides_no_faint_one(masks_of, kind, frames):
    faint, bright = laps(200, *SIZE, top=70), np.zeros((200, *SIZE), bool)
    bright[frames] = laps(200, *SIZE, top=10)[frames]
    masks = masks_of(film(ground(kind, *SIZE) + 10 * faint, bright))
    assert found_share(masks[20:], faint[20:]).mean() > 0.85
    assert f_measure(masks[20:], (faint | bright)[20:]) > 0.85


@pytest.mark.parametrize("kind", ["flat", "smooth"])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.7])
def test_an_evenly_dark_object_is_no_shadow(masks_of, kind, share):
    truth, empty = laps(60, *SIZE, side=24), ground(kind, *SIZE)
    assert found_share(masks_of(film(empty, truth, value=share * 50))[20:], truth[20:]).min() > 0.8


@pytest.mark.parametrize("colour", [True, False])
def test_hard_shadows_leave_the_mask(colour):
    scene = Scene(60, colour=colour, **KINDS["hard_shadows"])
    masks = fastbg.strpca(scene.video).mask
    assert masks[scene.labels == 50].mean() < 0.25
    assert masks[scene.mask].mean() > 0.9


def test_a_ring_keeps_its_hole(masks_of):
    y, x = np.ogrid[:96, :128]
    radii = np.array([np.hypot(y - 48, x - 20 - 4 * t % 88) for t in range(60)])
    truth = (radii < 16) & (radii > 11)
    assert f_measure(masks_of(film(ground("smooth", *SIZE), truth))[20:], truth[20:]) > 0.9


def test_sensitivity_acts_smoothly():
    """Ten squares, from 1 to 20 deviations bright: each step up finds more, and none floods."""
    squares = np.array([laps(60, 240, 160, top=8 + 23 * k) for k in range(10)])
    video = film(90 + np.tensordot(2 * np.geomspace(1, 20, 10), squares, 1))
    truth = squares.any(axis=0)
    masks = [fastbg.strpca(video, sensitivity=s).mask for s in (0.2, 0.35, 0.6, 1, 1.5)]
    shares = [found_share(found, truth).mean() for found in masks]
    assert shares[0] > 0.05
    assert all(0.03 < step < 0.3 for step in np.diff(shares))
    assert masks[-1][~truth].mean() < 0.02


def test_a_cell_that_flashes_in_place_stays_in_the_masks(masks_of):
    truth = square([40 if t % 30 >= 25 else None for t in range(150)], *SIZE, side=4)
    masks = masks_of(film(ground("smooth", *SIZE) + 40 * truth))
    assert found_share(masks, truth).min() >= 0.75  # all but its corners
    assert len(fastbg.find_events(masks, in_place=True, max_gap=0.5)) == 5


def blurred(backgrounds, sigmas):
    return np.array(
        [ndimage.gaussian_filter(*pair) for pair in zip(backgrounds, sigmas, strict=True)]
    )


def beam(backgrounds, strength, frames):
    y, x = np.ogrid[: backgrounds.shape[1], : backgrounds.shape[2]]
    across = (np.arange(len(backgrounds))[:, None, None] - 60) / frames * 1.8 - 0.4
    spread = (x / x.size - across) ** 2 / 0.04 + (y / y.size - 0.5) ** 2 / 0.1
    return backgrounds * (1 + strength * np.exp(-spread)) / (1 + strength)


NUISANCES = {
    "slight refocus": lambda b: blurred(b, np.interp(range(120), [70, 75, 80], [0, 1, 0])),
    "deep refocus": lambda b: blurred(b, np.interp(range(120), [60, 80, 100], [0, 3, 0])),
    "dim beam": lambda b: beam(b, 0.7, 50),
    "bright beam": lambda b: beam(b, 2, 30),
}


@pytest.mark.parametrize("nuisance", NUISANCES)
@pytest.mark.slow
def test_a_refocus_or_a_beam_starts_no_event_and_hides_no_object(masks_of, nuisance):
    scene, change = Scene(120, colour=False, noise=0), NUISANCES[nuisance]
    assert not fastbg.find_events(masks_of(film(change(repeated(scene.still.astype(float), 120)))))
    plain, changed = (
        f_measure(masks_of(film(video))[50:], scene.mask[50:])
        for video in (scene.video, change(scene.video.astype(float)))
    )
    assert changed > plain - 0.1


@pytest.mark.filterwarnings("error::fastbg.NoiseWarning")
def test_shot_noise_hides_an_object_only_with_a_warning(masks_of):
    truth, rng = laps(40), np.random.default_rng(0)
    light = np.where(truth, 2, ground() / 90)
    assert f_measure(masks_of(rng.poisson(30 * light))[20:], truth[20:]) > 0.9
    with pytest.warns(fastbg.NoiseWarning, match="bin the pixels"):
        masks_of(rng.poisson(2 * light))
    with pytest.warns(fastbg.NoiseWarning):
        fastbg.segment(rng.poisson(2 * light), 2 * ground() / 90)


@pytest.mark.parametrize("contrast", [-20, 30])
def test_a_swarm_of_specks_is_not_learnt_as_noise(contrast):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, (240, 320), (500, 2)) + rng.normal(0, 2, (80, 500, 2)).cumsum(axis=0)
    centres = np.zeros((80, 240, 320), bool)
    centres[np.arange(80)[:, None], *np.moveaxis(places.astype(int) % (240, 320), -1, 0)] = True
    specks = ndimage.maximum_filter(centres, (1, 3, 3))
    masks = fastbg.strpca(film(120.0 + contrast * specks)).mask
    assert masks[centres].mean() > 0.9
    assert masks[~ndimage.maximum_filter(specks, (1, 5, 5))].mean() < 0.01


def test_the_clear_spheres_in_a_dish_of_colloids_are_found(footage, masks_of):
    video = fastbg.read(footage / "files/colloids.mp4")
    grey = video[80].mean(axis=-1)
    depths = ndimage.gaussian_filter(grey, 8) - ndimage.gaussian_filter(grey, 1)
    deepest, mask = ndimage.maximum_filter(depths, 5), masks_of(video)[80]
    assert mask[(depths == deepest) & (depths > 10)].mean() > 0.9
    assert mask[deepest < 2.5].mean() < 0.04


def test_an_object_that_is_held_outlasts_a_moment_of_doubt():
    """It has rested for longer than a weak object is held when it fades for a few frames."""
    truth = square([None] * 60 + [50] * 140, *SIZE, side=16)
    strength = np.where(np.isin(np.arange(200), range(130, 138)), 4.5, 60)[:, None, None]
    masks = feed(fastbg.OnlineSTRPCA(), film(ground("smooth", *SIZE) + strength * truth))
    assert found_share(masks[140:], truth[140:]).min() > 0.9


def test_the_mouse_is_no_shadow(footage):
    masks = fastbg.strpca(video := fastbg.read(footage / "tracks/mouse/video.mp4", stop=182)).mask
    y, x = np.ogrid[:480, :640]
    body = (video[..., 1] < 60) & (np.hypot(y - 232, x - 310) < 190)
    assert np.mean(found_share(masks, body) > 0.8) > 0.99


def test_vehicles_in_the_middle_distance_are_found(footage):
    video = fastbg.read(footage / "files/variable_rate_720p.mp4")
    crop = np.s_[270:420, 380:880]
    plain = np.abs(video[420][crop] - np.median(video[::12, *crop], axis=0)).max(axis=-1) > 40
    vehicles, count = ndimage.label(ndimage.binary_opening(plain, np.ones((3, 8))))
    shares = ndimage.mean(fastbg.strpca(video).mask[420][crop], vehicles, range(1, count + 1))
    assert count > 12
    assert np.mean(shares > 0.5) > 0.9


@pytest.mark.parametrize("name", ["empty_chamber.wmv", "brightness_change.avi"])
def test_a_real_empty_scene_starts_no_event(footage, masks_of, name):
    assert not fastbg.find_events(masks_of(fastbg.read(footage / "files" / name)))
