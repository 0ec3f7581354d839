import numpy as np
import pytest
from PIL import Image, ImageDraw

from fastbg import InputError
from fastbg.activity.regions import Zones
from fastbg.cli import main
from fastbg.datasets import Scene
from tests.films import write_video

STREET = Scene(30, 120, 160)
STILL = STREET.still.round().astype(np.uint8)
BOX, DISC = (20, 30, 70, 80), (95, 40, 145, 90)


def drawn(ground, box, disc, *, smooth=False, **style):
    """Return a picture with a box and a disc. A smooth one has blended edges."""
    zoom = 4 if smooth else 1
    layer = Image.new("RGBA", (160 * zoom, 120 * zoom))
    pen = ImageDraw.Draw(layer)
    for draw, place, colour in (pen.rectangle, BOX, box), (pen.ellipse, DISC, disc):
        ink = {"outline" if style else "fill": colour}
        draw([zoom * n + zoom // 2 for n in place], **ink, **style)
    layer = layer.reduce(zoom)
    if ground is None:
        return layer
    below = (
        Image.new("RGB", layer.size, ground) if isinstance(ground, str) else Image.fromarray(ground)
    )
    below.paste(layer, mask=layer)
    return below


TRUE = np.asarray(drawn("black", (1, 0, 0), (2, 0, 0)))[..., 0]


def regions_of(path, scene=STILL):
    return Zones.of(TRUE.shape, path, None, TRUE.shape, scene if scene is None else lambda: scene)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(
    ("ground", "box", "disc"),
    [
        (STILL, "red", "red"),
        (STILL, "red", "blue"),
        (STILL, "black", "white"),
        ("white", "black", "black"),
        ("white", "red", "black"),
        ("black", "red", "darkgreen"),
        ("black", "white", "white"),
        (None, "red", "black"),
    ],
    ids=lambda value: "still" if value is STILL else str(value),
)
def test_paint_gives_the_regions_that_were_meant(tmp_path, ground, box, disc, smooth, suffix):
    path = tmp_path / f"a.{suffix if ground is not None else 'png'}"
    drawn(ground, box, disc, smooth=smooth).save(path, quality=85)
    if ground is STILL and (box, suffix) == ("black", "jpg"):  # a shadow could look the same
        with pytest.raises(InputError, match="save it as PNG"):
            regions_of(path)
        return
    zones = regions_of(path)
    assert zones.names == ("1", "2") and (zones.numbers() + 1 != TRUE).mean() < 0.025


@pytest.mark.parametrize("scene", [STILL, None], ids=["with the scene", "without"])
@pytest.mark.parametrize("width", [1, 3])
def test_an_outline_on_the_still_is_filled(tmp_path, width, scene):
    drawn(STILL, "red", "red", width=width).save(tmp_path / "a.png")
    assert np.array_equal(regions_of(tmp_path / "a.png", scene).numbers() + 1, TRUE)


def test_a_white_mask_with_a_black_corner_still_watches_the_white(tmp_path):
    mask = np.full(TRUE.shape, 255, np.uint8)
    mask[:20, :60] = 0
    Image.fromarray(mask).save(tmp_path / "a.png")
    assert np.array_equal(regions_of(tmp_path / "a.png").watched, mask > 0)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_the_still_with_no_paint_is_refused(tmp_path, suffix):
    Image.fromarray(STILL).save(tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match="0 painted areas"):
        regions_of(tmp_path / f"a.{suffix}")


def test_a_box_on_background_png_limits_the_masks_to_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", STREET.video)
    assert main(["run", "a.mkv", "-o", "all", "--save", "masks.npy"]) == 0
    drawn(np.asarray(Image.open("all/background.png")), "red", "red").save("regions.png")
    assert (
        main(["run", "a.mkv", "-o", "some", "--save", "masks.npy", "--regions", "regions.png"]) == 0
    )
    some = np.load("some/masks.npy")
    assert some.any() and np.array_equal(some, np.load("all/masks.npy") & (TRUE > 0))
