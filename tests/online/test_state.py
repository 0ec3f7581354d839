import json
import pickle

import numpy as np
import pytest

import fastbg
from fastbg import InputError, OnlineSTRPCA
from fastbg.datasets import Scene
from tests.toys import feed, film, ground, laps, repeated

EVENTFUL = Scene(380, 60, 80, clouds=0.3, jitter=0.7, shadow=0.4, switch=0.7).video
PLAIN = film(ground(), laps(80))


@pytest.fixture(params=["file", "pickle"])
def revived(request, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.npz")
        return OnlineSTRPCA.load(tmp_path / "model.npz")

    return through_a_file if request.param == "file" else lambda m: pickle.loads(pickle.dumps(m))


@pytest.fixture
def saved(tmp_path):
    model = OnlineSTRPCA()
    feed(model, PLAIN[:10])
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def assert_go_on_alike(first, second, frames):
    assert first.parameters == second.parameters
    for frame in frames:
        ours, theirs = first.update(frame), second.update(frame)
        np.testing.assert_array_equal(ours.mask, theirs.mask)
        np.testing.assert_array_equal(ours.background, theirs.background)
    np.testing.assert_array_equal(first.still, second.still)


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as stored:
        arrays = dict(stored)
    header = json.loads(str(arrays.pop("header")))
    change(header, arrays)
    np.savez(path, header=json.dumps(header), **arrays)


@pytest.mark.parametrize(
    "age", [0, 2, 30, 50, *(pytest.param(n, marks=pytest.mark.slow) for n in (195, 300))]
)
def test_a_revived_model_goes_on_exactly(revived, age):
    model = OnlineSTRPCA()
    feed(model, EVENTFUL[:age])
    assert_go_on_alike(revived(model), model, EVENTFUL[age : age + 80])


@pytest.mark.parametrize("dtype", ["u2", ">u2", "i4", "f4", "f8"])
def test_options_and_formats_are_kept(revived, dtype):
    options = {"hold": np.int64(40), "sensitivity": np.float32(1.3), "min_area": np.int32(5)}
    model = OnlineSTRPCA(**options, stabilize=False, basis_update="gradient", modes=[1, 2])
    feed(model, PLAIN[:20].astype(dtype))
    copy = revived(model)
    assert_go_on_alike(copy, model, PLAIN[20:].astype(dtype))
    with pytest.raises(InputError, match="dtype"):
        copy.update(PLAIN[0])


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("start", [ground, lambda: fastbg.strpca(PLAIN)], ids=["picture", "result"])
def test_a_started_model_can_be_saved_before_its_first_frame(revived, start, frozen):
    model = OnlineSTRPCA(start(), frozen=frozen)
    assert_go_on_alike(revived(model), model, PLAIN)


def test_the_former_scene_is_saved_too(revived):
    model = OnlineSTRPCA()
    feed(model, np.concatenate([PLAIN, film(repeated(ground(seed=3) / 4, 60))]))
    assert_go_on_alike(revived(model), model, PLAIN)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a model",
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + bytes(x ^ 255 for x in data[5000:5400]) + data[5400:],
    ],
    ids=["empty", "text", "truncated", "flipped"],
)
def test_a_damaged_file_is_named(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match=r"model\.npz is damaged"):
        OnlineSTRPCA.load(saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header.update(format="other"),
        lambda header, arrays: header.update(shape=[40, 64]),
        lambda header, arrays: header.pop("parameters"),
        lambda header, arrays: arrays.popitem(),
        lambda header, arrays: arrays.update({k: v[..., :1] for k, v in arrays.items() if v.ndim}),
    ],
    ids=["format", "shape", "no parameters", "array lost", "arrays cut"],
)
def test_a_file_that_disagrees_with_itself_is_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(InputError, match="damaged"):
        OnlineSTRPCA.load(saved)


def test_another_npz_file_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", frames=PLAIN)
    with pytest.raises(InputError, match="not a saved fastbg model"):
        OnlineSTRPCA.load(tmp_path / "other.npz")


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header, arrays: header.update(version=header["version"] + 1))
    with pytest.raises(InputError, match="upgrade fastbg"):
        OnlineSTRPCA.load(saved)


def test_an_interrupted_save_keeps_the_old_file(saved, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr("os.replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        OnlineSTRPCA().save(saved)
    assert saved.read_bytes() == before
