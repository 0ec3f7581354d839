"""Pictures come upright, with their own values, and with channels that are never taken for time."""

import os
import shutil
import struct
import subprocess
import zlib
from fractions import Fraction
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import fastbg
from fastbg import DamageWarning
from fastbg.cli import main
from fastbg.io.images import read_image
from fastbg.io.inputs import recordings
from tests.films import crossing

pytestmark = pytest.mark.filterwarnings("error::fastbg.DamageWarning")

VIDEO, _ = crossing(12)
DEEP = np.random.default_rng(0).integers(0, 4096, (6, 20, 30, 3), np.uint16)
GREY = DEEP[..., 0]
IMAGEJ = Path("/usr/share/java/ij.jar")


def as_pillow_shows(picture, orientation):
    image = Image.fromarray(picture)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_of_a_deep_png_or_a_tiff(tmp_path, orientation):
    expected = np.dstack([as_pillow_shows(DEEP[0, ..., c], orientation) for c in range(3)])
    exif = Image.Exif()
    exif[0x0112] = orientation
    png, chunk = bytes(imagecodecs.png_encode(DEEP[0])), b"eXIf" + exif.tobytes()[6:]
    tagged = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + tagged + png[33:])
    tifffile.imwrite(tmp_path / "a.tif", DEEP[0], extratags=[(274, "H", 1, orientation, False)])
    for name in "a.png", "a.tif":
        assert np.array_equal(read_image(tmp_path / name), expected)


def filmed(path, prepare):
    with av.open(str(path), "w") as output:
        stream = output.add_stream("png", 25, width=64, height=48, pix_fmt="rgb24")
        prepare(stream)
        for image in VIDEO:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        output.mux(stream.encode())
    return path


@pytest.mark.parametrize("turns", range(4))
def test_a_display_matrix_may_mirror(tmp_path, turns):
    path = filmed(tmp_path / "a.mov", lambda s: s.set_display_rotation(90 * turns, hflip=True))
    assert np.array_equal(fastbg.read(path), np.rot90(VIDEO, turns, (1, 2))[:, :, ::-1])


def test_films_for_people_keep_the_shape_of_the_pixels(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = filmed(tmp_path / "a.mov", widen)
    assert main(["run", str(path), "-o", str(tmp_path), "--save", "overlay,clips"]) == 0
    for name in "overlay.mp4", "clips/event0001.mp4":
        with av.open(str(tmp_path / name)) as film:
            assert film.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_deep_pnm_and_grey_with_alpha_keep_their_counts(tmp_path):
    for name, header, picture in ("a.ppm", b"P6", DEEP[0]), ("a.pgm", b"P5", GREY[0]):
        (tmp_path / name).write_bytes(header + b" 30 20 4095\n" + picture.astype(">u2").tobytes())
        assert np.array_equal(read_image(tmp_path / name), picture)
    (tmp_path / "b.pgm").write_text("P2 30 20 4095\n" + " ".join(map(str, GREY[0].ravel())))
    imagecodecs.imwrite(tmp_path / "b.png", np.dstack([GREY[0], GREY[0] * 0 + 65535]))
    for name in "b.pgm", "b.png":
        assert np.array_equal(read_image(tmp_path / name), GREY[0])


def test_a_folder_is_in_colour_even_if_it_starts_in_grey(tmp_path):
    for number, image in enumerate([VIDEO[0, ..., 0], *VIDEO[1:]]):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    assert np.array_equal(fastbg.read(tmp_path), [VIDEO[0][..., [0, 0, 0]], *VIDEO[1:]])


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"photometric": "minisblack"}])
def test_a_file_of_channels_for_each_time_is_one_recording(tmp_path, kind):
    for t, image in enumerate(DEEP):
        planes = np.moveaxis(image, -1, 0)
        tifffile.imwrite(tmp_path / f"t{t}.tif", planes, metadata={"axes": "CYX"}, **kind)
    assert recordings([str(tmp_path)]) == [str(tmp_path)]
    assert np.array_equal(fastbg.read(tmp_path), DEEP)


def test_so_is_a_file_of_a_few_plain_pages_for_each_time(tmp_path):
    for t, planes in enumerate(PLANES):
        tifffile.imwrite(tmp_path / f"t{t}.tif", planes, photometric="minisblack", metadata=None)
    assert recordings([str(tmp_path)]) == [str(tmp_path)]
    assert np.array_equal(fastbg.read(tmp_path), DEEP)


def appending(path, blocks, **options):
    for block in blocks:
        tifffile.imwrite(path, block, append=True, photometric="minisblack", **options)


def by_scanimage(path, description):
    with tifffile.TiffWriter(path) as file:
        for plane in PLANES[:, :2].reshape(-1, 20, 30):
            file.write(plane, description=description, metadata=None)


def after_imagej(path):
    tifffile.imwrite(path, GREY[:4], imagej=True, metadata={"axes": "TYX"})
    with tifffile.TiffWriter(path, append="force") as file:
        file.write(GREY[4:], photometric="minisblack", metadata=None)


PLANES = np.moveaxis(DEEP, -1, 1)
TWO = DEEP[..., :2]
STACKS = {
    "CYX appended": (lambda p: appending(p, PLANES[:, :2], metadata={"axes": "CYX"}), TWO),
    "ScanImage 3": (lambda p: by_scanimage(p, "state.acq.numberOfChannelsSave=2"), TWO),
    "ScanImage 5": (lambda p: by_scanimage(p, "scanimage.SI5.channelsSave = [1;2]"), TWO),
    "a thumbnail first": (lambda p: appending(p, [GREY[0, ::4, ::4], GREY]), GREY),
    "a thumbnail, then pages": (
        lambda p: appending(p, [GREY[0, ::4, ::4], *GREY], metadata=None),
        GREY,
    ),
    "two blocks": (lambda p: appending(p, [GREY[:2], GREY[2:]], metadata={"axes": "TYX"}), GREY),
    "two blocks of channels": (
        lambda p: appending(p, [PLANES[:2], PLANES[2:]], metadata={"axes": "TCYX"}),
        DEEP,
    ),
    "pages after ImageJ's": (after_imagej, GREY),
    "one channel last": (lambda p: tifffile.imwrite(p, GREY[..., None]), GREY),
    "two channels last": (lambda p: tifffile.imwrite(p, TWO), TWO),
    "TYXC": (lambda p: tifffile.imwrite(p, TWO, metadata={"axes": "TYXC"}), TWO),
    "TYXC as RGB": (lambda p: tifffile.imwrite(p, DEEP, metadata={"axes": "TYXC"}), DEEP),
    "planar RGB as TCYX": (
        lambda p: tifffile.imwrite(
            p, PLANES, photometric="rgb", planarconfig="separate", metadata={"axes": "TCYX"}
        ),
        DEEP,
    ),
    "MinIsWhite": (lambda p: tifffile.imwrite(p, ~GREY, photometric="miniswhite"), GREY),
    "counts with a colour map": (
        lambda p: tifffile.imwrite(p, GREY, colormap=np.zeros((3, 2**16), "u2")),
        GREY,
    ),
}


@pytest.mark.parametrize("kind", STACKS)
def test_a_stack_gives_all_its_frames_with_channels_last(tmp_path, kind):
    write, expected = STACKS[kind]
    write(tmp_path / "a.tif")
    assert np.array_equal(fastbg.read(tmp_path / "a.tif"), expected)


def test_a_stack_whose_size_changes_keeps_every_frame_and_says_so(tmp_path):
    appending(tmp_path / "a.tif", [GREY[:2], GREY[2:].repeat(2, 1).repeat(2, 2)])
    with pytest.warns(DamageWarning, match="the size changes"):
        assert np.array_equal(fastbg.read(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize("name", ["a.ome.tf8", "a.tf8", "a.stk", "a.lsm"])
def test_other_suffixes_of_tiff(tmp_path, name):
    tifffile.imwrite(tmp_path / name, GREY, bigtiff="tf8" in name, metadata={"axes": "TYX"})
    assert np.array_equal(fastbg.read(tmp_path / name), GREY)


@pytest.fixture
def calibrated(tmp_path, monkeypatch):
    """The outputs for a stack of two channels, with pixels of 0.5 um, read at half its size."""
    monkeypatch.chdir(tmp_path)
    stack = np.moveaxis(VIDEO[..., :2] * np.uint16(16), -1, 1)
    metadata = {"axes": "TCYX", "unit": "micron", "finterval": 2, "tunit": "min"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    assert (
        main(
            [
                "run",
                "a.tif",
                "-o",
                ".",
                "--resize",
                "0.5",
                "--save",
                "masks.tif,background,foreground",
            ]
        )
        == 0
    )
    return {"masks.tif": 1, "background.tif": 2, "foreground.tif": 2}


def test_tiff_outputs_keep_the_calibration_and_the_axes(calibrated):
    for name, channels in calibrated.items():
        source = fastbg.Source(name)
        assert (source.period, source.pixel_size) == (120, (1, 1, "um"))
        with tifffile.TiffFile(name) as file:
            assert file.series[0].axes == ("TCYX" if channels > 1 else "TYX")
    whole = fastbg.read("background.tif") + fastbg.read("foreground.tif")
    assert np.array_equal(whole, fastbg.read("a.tif", resize=0.5))


@pytest.mark.skipif(
    not (IMAGEJ.exists() and shutil.which("javac")), reason="needs ImageJ and a JDK"
)
def test_imagej_opens_them(calibrated):
    Path("Probe.java").write_text("""public class Probe { public static void main(String[] names) {
      for (String name : names) {
        ij.ImagePlus stack = new ij.io.Opener().openImage(name);
        ij.measure.Calibration scale = stack.getCalibration();
        System.out.println(stack.getNChannels() + " " + stack.getNFrames() + " " + scale.pixelWidth
          + " " + scale.frameInterval + " " + scale.getUnit().length() + " "
          + stack.getStack().getProcessor(stack.getStackSize()).getf(17, 9));
    }}}""")
    call = ["java", "-Djava.awt.headless=true", "-cp", IMAGEJ, "Probe.java"]
    lines = subprocess.check_output([*call, *map(os.path.abspath, calibrated)]).splitlines()
    for line, (name, channels) in zip(lines, calibrated.items(), strict=True):
        last = np.atleast_3d(fastbg.read(name)[-1])[9, 17, -1]
        assert list(map(float, line.split())) == [channels, 12, 1, 120, 2, last]
