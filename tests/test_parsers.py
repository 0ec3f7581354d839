"""Whatever our own parsers are fed, they give a result or name the fault."""

import argparse
import io
import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbg import InputError, OnlineSTRPCA, SceneModel
from fastbg.activity import Monitor
from fastbg.cli import main, run
from fastbg.methods.table import METHODS
from fastbg.run import runner
from tests.films import crossing

VIDEO, _ = crossing(16, 24, 32)
RELEASED = Path(__file__).parent / "released"
PIECES = st.sampled_from(
    [*'0123456789,,,  ::;.-#[](){}"\n\r|eé\0', "circle", "ignore", "1e9", "nan"]
)
ODD_VALUES = st.sampled_from([None, -1, 0, 2.5, 10**12, "", "x", [], [[]], {}, True, float("nan")])

pytestmark = pytest.mark.filterwarnings("ignore::fastbg.ConvergenceWarning")


@st.composite
def altered(draw, *texts):
    text = draw(st.sampled_from([*texts, ""]))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        inserted = "".join(draw(st.lists(PIECES, max_size=5)))
        text = text[:at] + inserted + text[at + draw(st.integers(0, 3)) :]
    return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers")
    np.save(folder / "a.npy", VIDEO)
    return folder


@settings(max_examples=400)
@given(
    altered("a: 0,0 20,0 20,20\nb: circle 9,9 4", "a: 1,1 30,20", '{"a": [[0, 0], [9, 9]]}')
    | st.text(max_size=30),
    st.sampled_from(["regions", "ignore", "lines"]),
)
def test_regions_and_lines(folder, text, option):
    (folder / "a.txt").write_bytes(text.encode())
    with suppress(InputError):
        assert Monitor((24, 32), **{option: folder / "a.txt"}).zones.watched.any()


@settings(max_examples=200)
@given(altered("1:30:02.5", "90s", "640x360") | st.text(max_size=9) | st.just("9" * 5000))
def test_times_and_sizes(text):
    for parse in run._place, run._seconds, run._size, run._count:
        with suppress(argparse.ArgumentTypeError):
            assert 0 <= np.min(parse(text)) < 1e30


@pytest.mark.parametrize("method", ["strpca", "online", "cdmd", "truncated_rpca"])
@settings(max_examples=40)
@given(data=st.data())
def test_settings(folder, method, data):
    names = METHODS[method].function.__init__ if method == "online" else METHODS[method].function
    name = data.draw(st.sampled_from(sorted({*names.__annotations__, "min_area", "threads"})))
    value = data.draw(altered("0.5", "3", "(1, 3)") | ODD_VALUES.map(repr))
    call = ["run", str(folder / "a.npy"), "-o", str(folder / "set"), "--force", "--method", method]
    assert main([*call, "-q", "--set", f"{name}={value}"]) in (0, 1, 2)


def with_odd_value(data, tree):
    """Return a JSON tree with one part of it replaced, or removed."""
    if not (tree and isinstance(tree, dict | list)) or data.draw(st.integers(0, 7)) == 7:
        return data.draw(ODD_VALUES)
    key = data.draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    copy = tree.copy()
    copy[key] = with_odd_value(data, tree[key])
    if data.draw(st.integers(0, 7)) == 7:
        del copy[key]
    return copy


def damaged(data, content, header):
    """Return an .npz file with a flipped bit, or with an odd value in its header or an array."""
    way = data.draw(st.sampled_from(["bit", "header", "header", "array"]))
    if way == "bit":
        flipped = bytearray(content)
        flipped[data.draw(st.integers(-len(content), 0))] ^= 1 << data.draw(st.integers(0, 7))
        return flipped
    arrays = dict(np.load(io.BytesIO(content)))
    if way == "array":
        name = data.draw(st.sampled_from(sorted(arrays)))
        arrays[name] = np.atleast_1d(arrays[name])[..., 1:]
    elif header == "header":
        arrays[header] = json.dumps(with_odd_value(data, json.loads(str(arrays[header]))))
    else:
        text = json.dumps(with_odd_value(data, json.loads(arrays[header].tobytes())))
        arrays[header] = np.frombuffer(text.encode(), np.uint8)
    np.savez(rewritten := io.BytesIO(), **arrays)
    return rewritten.getvalue()


@pytest.fixture(scope="module")
def saved(folder):
    model = OnlineSTRPCA()
    for frame in VIDEO:
        model.update(frame)
    model.save(folder / "model.npz")
    return (folder / "model.npz").read_bytes()


@settings(max_examples=150)
@given(data=st.data())
def test_saved_models(folder, saved, data):
    content = data.draw(st.sampled_from([saved, (RELEASED / "model.npz").read_bytes()]))
    (path := folder / "damaged.npz").write_bytes(damaged(data, content, "header"))
    with suppress(InputError):
        assert OnlineSTRPCA.load(path).update(VIDEO[0]).mask.shape == (24, 32)
    with suppress(InputError):
        assert SceneModel.load(path).detect(VIDEO[:1]).mask.shape == (1, 24, 32)


@pytest.fixture(scope="module")
def stopped(folder):
    """A run that was stopped after 8 frames, and the command that goes on with it."""
    call = ["run", str(folder / "a.npy"), "--method", "online", "--chunk", "8", "-q", "--resume"]
    call += ["--save", "masks.npy,objects,events,report", "-o"]

    def run_one_part(job, *_):
        return runner.run(job, stopped=(job.folder / "run.json").exists)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastbg.cli.run_jobs.run", run_one_part)
        assert main([*call, str(folder / "stopped")]) == 130
    return call


@settings(max_examples=120)
@given(data=st.data())
def test_checkpoints_and_records(folder, stopped, data):
    shutil.rmtree(out := folder / "resumed", ignore_errors=True)
    shutil.copytree(folder / "stopped", out)
    if data.draw(st.booleans()):
        (out / "resume.npz").write_bytes(damaged(data, (out / "resume.npz").read_bytes(), "state"))
    else:
        record = json.loads((out / "run.json").read_text())
        (out / "run.json").write_text(json.dumps(with_odd_value(data, record)))
    assert main([*stopped, str(out)]) in (0, 1)
