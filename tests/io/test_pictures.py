import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import fastbg
from fastbg import DamageWarning, InputError, Source, VideoError
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.inputs import recordings
from tests.films import crossing

pytestmark = pytest.mark.filterwarnings("error::fastbg.DamageWarning")

VIDEO, _ = crossing(12)
STACK = np.random.default_rng(0).integers(0, 4096, (12, 20, 30), np.uint16)


def save_frames(folder, video, name="frame{}.png", first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(video, first):
        Image.fromarray(image).save(folder / name.format(number))
    return folder


def test_a_folder_is_read_in_natural_order_without_its_strays(tmp_path):
    folder = save_frames(tmp_path / "take [1]", VIDEO)
    (folder / "frame3.png").rename(folder / "FRAME3.PNG")
    for stray in "Thumbs.db", "._frame1.png", ".DS_Store", "notes 2.txt":
        (folder / stray).write_bytes(b"stray")
    Image.new("RGB", (9, 9)).save(folder / "folder.jpg")
    assert np.array_equal(fastbg.read(folder), VIDEO)


def test_a_pattern_and_a_list_choose_files(tmp_path):
    save_frames(tmp_path, VIDEO)
    save_frames(tmp_path, VIDEO[::-1], "other{}.png")
    assert np.array_equal(fastbg.read(tmp_path / "frame*.png"), VIDEO)
    chosen = [tmp_path / "frame5.png", tmp_path / "frame2.png"]
    assert np.array_equal(fastbg.read(chosen), VIDEO[[4, 1]])


@pytest.mark.parametrize(
    "pair", [("{}_rgb.png", "{}_depth.png"), ("t{}_ch0.tif", "t{}_ch1.tif"), ("{}.bmp", "{}.png")]
)
def test_two_series_that_take_turns_are_refused(tmp_path, pair):
    for name in pair:
        save_frames(tmp_path, VIDEO, name)
    with pytest.raises(InputError, match="same moment; choose one series"):
        fastbg.read(tmp_path)
    assert np.array_equal(fastbg.read(tmp_path / pair[0].format("*")), VIDEO)


def test_one_series_may_count_in_planes(tmp_path):
    assert np.array_equal(fastbg.read(save_frames(tmp_path, VIDEO, "well3_z{}.png")), VIDEO)


def test_a_broken_picture_is_skipped_and_the_rest_keep_their_numbers(tmp_path):
    save_frames(tmp_path, VIDEO)
    (tmp_path / "frame1.png").write_bytes(b"")
    (tmp_path / "frame4.png").write_bytes((tmp_path / "frame4.png").read_bytes()[:900])
    source = Source(tmp_path)
    assert [frame.number for frame in source] == [1, 2, *range(4, 12)]
    assert "frame1.png" in source.problems[0] and "frame4.png" in source.problems[1]


@pytest.mark.parametrize("video", [STACK, np.stack([STACK * 16] * 3, -1) + np.uint16([0, 1, 2])])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_pictures_keep_every_bit(tmp_path, video, suffix):
    for number, image in enumerate(video):
        (imagecodecs if suffix == "png" else tifffile).imwrite(
            tmp_path / f"{number}.{suffix}", image
        )
    assert np.array_equal(fastbg.read(tmp_path), video)


def test_alpha_palettes_and_orientation_give_the_picture_as_shown(tmp_path):
    picture = Image.fromarray(VIDEO[0]).quantize()
    picture.convert("RGBA").save(tmp_path / "1.png")
    picture.save(tmp_path / "2.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "3.png", exif=exif)
    picture.convert("RGBA").save(tmp_path / "4.tif")
    picture.save(tmp_path / "5.tif")
    assert np.array_equal(fastbg.read(tmp_path), [np.asarray(picture.convert("RGB"))] * 5)


def appended(path, stack):
    for block in np.split(stack, [1, 2, 7]):
        tifffile.imwrite(path, block.squeeze(), append=True, photometric="minisblack")


def by_pillow(path, stack):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


def written_with(**options):
    return lambda path, stack: tifffile.imwrite(path, stack, **options)


STACKS = {
    "plain": written_with(),
    "no metadata": written_with(metadata=None),
    "big-endian ImageJ": written_with(imagej=True, byteorder=">", metadata={"axes": "TYX"}),
    "ImageJ past 4 GB": written_with(imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "ImageJ with no axes": written_with(imagej=True),
    "OME": written_with(ome=True, metadata={"axes": "TYX"}),
    "tiled BigTIFF": written_with(bigtiff=True, tile=(16, 16), compression="zlib"),
    "appended": appended,
    "LZW": by_pillow,
}


@pytest.mark.parametrize("kind", STACKS)
def test_stacks_read_alike_however_they_were_saved(tmp_path, kind):
    STACKS[kind](tmp_path / "a.TIF", STACK)
    read = fastbg.read(tmp_path / "a.TIF")
    assert read.dtype == np.uint16 and np.array_equal(read, STACK)


@pytest.mark.parametrize("kind", STACKS)
def test_a_truncated_stack_gives_its_start_and_logs_nothing(tmp_path, caplog, kind):
    path = tmp_path / "a.tif"
    STACKS[kind](path, STACK)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(DamageWarning, match="cut short|skipped"):
        read = fastbg.read(path)
    assert len(read) >= {"tiled BigTIFF": 1, "appended": 3}.get(kind, 5)  # their index is lost
    assert np.array_equal(read, STACK[: len(read)])
    assert not caplog.records


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("axes", ["TCYX", "CTYX"])
def test_channels_come_last(tmp_path, axes, compression):
    video = np.stack([STACK, STACK[::-1]], axis=-1)
    stored = np.moveaxis(video, -1, axes.index("C"))
    tifffile.imwrite(
        tmp_path / "a.tif", stored, ome=True, metadata={"axes": axes}, compression=compression
    )
    assert np.array_equal(fastbg.read(tmp_path / "a.tif"), video)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TYX", "finterval": 250, "tunit": "ms"}},
        {"imagej": True, "metadata": {"axes": "TYX", "fps": 4}},
        {"ome": True, "metadata": {"axes": "TYX", "TimeIncrement": 0.25}},
    ],
)
def test_a_stack_has_its_own_clock(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK, **options)
    assert [frame.time for frame in Source(tmp_path / "a.tif")][:3] == [0, 0.25, 0.5]


@pytest.mark.parametrize("planes", [1, 6])
def test_an_ome_series_may_span_files(tmp_path, planes):
    starts = range(0, 12, planes)
    data = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="{planes}">'
        f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in starts
    )
    for t in starts:
        description = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="30" SizeY="20" SizeC="1" SizeZ="1" SizeT="12">{data}</Pixels></Image></OME>'
        )
        block = STACK[t : t + planes]
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", block, description=description, metadata=None)
    assert np.array_equal(fastbg.read(tmp_path / ("" if planes == 1 else "0.ome.tif")), STACK)
    assert len(recordings([str(tmp_path)])) == 1


def test_a_volume_over_time_is_refused(tmp_path):
    volumes = STACK.reshape(6, 2, 20, 30)
    tifffile.imwrite(tmp_path / "a.tif", volumes, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match=r"a\.tif: .*TZYX.*one plane"):
        fastbg.read(tmp_path / "a.tif")


def test_a_folder_with_no_pictures_says_so(tmp_path):
    with pytest.raises(VideoError, match="holds no pictures"):
        fastbg.read(tmp_path)


def test_a_cdnet_folder_keeps_its_frame_numbers(tmp_path):
    save_frames(tmp_path / "baseline/road/input", VIDEO, "in{:06}.png", first=790)
    (sequence,) = CdnetFolder.under(tmp_path)
    assert [frame.number for frame in Source(sequence.path, stop=2)] == [789, 790]
    assert sequence.roi() is None and sequence.scored() is None


@pytest.mark.parametrize(
    "text", ["470 1700", "\ufeff470 1700\r\n", "\n\n470\t1700 \n\n", "470\r1700", "0470, 1700"]
)
def test_the_temporal_range_reads_alike_however_it_was_typed(tmp_path, text):
    (tmp_path / "input").mkdir()
    (tmp_path / "temporalROI.txt").write_bytes(text.encode())
    assert CdnetFolder.at(tmp_path).scored() == range(469, 1700)


@pytest.mark.parametrize("text", ["", "470", "1700 470", "470 1,700", "from 470 to 1700"])
def test_an_unclear_temporal_range_is_refused(tmp_path, text):
    (tmp_path / "input").mkdir()
    (tmp_path / "temporalROI.txt").write_text(text)
    with pytest.raises(InputError, match=r"temporalROI\.txt: holds"):
        CdnetFolder.at(tmp_path).scored()
