import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastbg import InputError, VideoError
from fastbg.activity.regions import Zones

SHAPE = (40, 60)
CLEAN = "entrée: 0,0 20,0 20,30 0,30\nlane 2: 30,5 50,25\nignore: 0,0 60,2\n"


def zones(regions=None, ignore=None):
    return Zones.of(SHAPE, regions, ignore, SHAPE)


def painted(found):
    return np.where(found.watched, found.index + 1 if found.index.size else 1, 0)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("é", "e\u0301").replace(" ", "\u00a0"),
        CLEAN.replace("50,25", "5.0E+01,2.5e1") + ",,\n",
        "".join(f'"{line}"\n'.replace(",", '","') for line in CLEAN.splitlines()),
        "# lanes: two\n  \n" + CLEAN.replace("\n", "  # note: checked\n"),
        "entrée : (0, 0), (20, 0), (20.0, 30), (0, 30)\n\tlane 2:30;5;50;25\nIgnore: 0 0 60 2",
    ],
)
def test_a_text_file_reads_alike_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "regions.txt").write_bytes(text.encode())
    expected = np.zeros(SHAPE)
    expected[2:30, :20], expected[5:25, 30:50] = 1, 2
    assert zones(path).names == ("entrée", "lane 2")
    np.testing.assert_array_equal(painted(zones(path)), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "no region"),
        (b"\na: 1,2 30,4 5", "line 2 has 5 numbers"),
        (b"door 1,2 30,40", "'door' is not a number"),
        (b"a: (1,5; 2,5) (30,5; 20,5)", "write 10.5"),
        (b"a: 100,100 200,200", "covers nothing of the 60x40"),
        (b"a: 10,10 1500,900", "reaches 1500,900, but the frame is 60x40"),
        (b"a: 0,0 9,9 b: 20,20 29,29", "two names"),
        (b"a: 0.1,0.1 0.9,0.9", "in pixels"),
        (b"a: 0,0 9,9\nignore: 0,0 9,9", "nothing is left of region 'a'"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_text_file_names_its_fault(tmp_path, content, cause):
    (path := tmp_path / "regions.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        zones(path)


def test_a_missing_or_foreign_file_is_named(tmp_path):
    (tmp_path / "foreign.png").write_text("not a picture")
    for name in ("missing.txt", "foreign.png"):
        with pytest.raises(VideoError, match=name):
            zones(tmp_path / name)


@given(st.integers(0, 99), st.integers(3, 8))
def test_polygons_cover_the_pixels_whose_centres_they_hold(seed, corners):
    path = pytest.importorskip("matplotlib.path")
    polygon = np.random.default_rng(seed).uniform(-10, 65, (corners, 2))
    polygon[0] = 30, 20
    centres = np.indices(SHAPE)[::-1].reshape(2, -1).T + 0.5
    expected = path.Path(polygon).contains_points(centres).reshape(SHAPE)
    np.testing.assert_array_equal(zones(polygon).watched, expected)


def test_the_smaller_region_wins_an_overlap_and_a_name_may_repeat(tmp_path):
    (path := tmp_path / "r.txt").write_text("door: 0,0 5,5\nroom: 0,0 60,40\ndoor: 9,9 10,10")
    assert np.bincount(zones(path).index.ravel()).tolist() == [26, 2400 - 26]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("white.png", np.uint8(255), np.uint8(255)),
        ("white.JPG", np.uint8(255), np.uint8(255)),
        ("labels.png", np.uint8(2), np.uint8(1)),
        ("deep.png", np.uint16(300), np.uint16(4000)),
        ("colours.bmp", np.uint8([200, 0, 0]), np.uint8([0, 0, 90])),
        ("clear.png", np.uint8([9, 9, 9, 255]), np.uint8([9, 9, 9, 255])),
    ],
)
def test_an_image_gives_a_region_for_each_patch_or_colour(tmp_path, name, first, second):
    picture, expected = np.zeros(SHAPE + first.shape, first.dtype), np.zeros(SHAPE)
    picture[3:20, 31:50], picture[10:30, 5:21] = first, second
    expected[3:20, 31:50], expected[10:30, 5:21] = 1, 2
    Image.fromarray(picture).save(path := tmp_path / name)
    assert zones(path).names == ("1", "2")
    np.testing.assert_array_equal(painted(zones(path)), expected)
    np.testing.assert_array_equal(zones(ignore=path).watched, expected == 0)


@pytest.mark.parametrize("name", ["layer.png", "layer.tif", "layer.webp"])
@pytest.mark.parametrize("channels", [2, 4])
def test_white_under_transparency_is_no_region(tmp_path, name, channels):
    picture = np.full((*SHAPE, channels), 255, np.uint8)
    picture[10:, :, -1] = 0
    Image.fromarray(picture).save(path := tmp_path / name)
    np.testing.assert_array_equal(zones(str(path)).watched, picture[..., -1] > 0)


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match="60x40"):
        zones({"a": np.ones((20, 30), bool)})


def test_files_and_masks_can_be_mixed(tmp_path):
    (path := tmp_path / "r.txt").write_text("0,0 60,10")
    assert zones(ignore=[path, np.indices(SHAPE)[1] < 20]).watched.sum() == 30 * 40


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("[[[0, 0], [9, 0], [9, 9], [0, 9]], [[20, 20], [29, 29]]]", ("1", "2")),
        ('{\n "a": [\n [0, 0], [9, 9]],\n "b": [[20, 20], [29, 29]]}', ("a", "b")),
        ("0,0 9,0 9,9 0,9; 20,20 29,29", ("1", "2")),
        ("a: [(0, 0), (9, 9)] [(20, 20), (29, 29)]", ("a",)),
    ],
)
def test_two_polygons_are_never_joined(tmp_path, text, names):
    (path := tmp_path / "r.txt").write_text(text)
    assert zones(path).names == names and zones(path).watched.sum() == 2 * 81


def test_corners_a_little_outside_are_clipped_and_named(caplog):
    assert zones([(30, 20), (70, 50)]).watched.sum() == 30 * 20
    assert "reaches 70,50, but the frame is 60x40" in caplog.text
