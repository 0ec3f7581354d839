"""Every public function and class has an example in its docstring, and each example holds."""

import dataclasses
import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import is_typeddict

import numpy as np
import pytest

import fastbg
from fastbg import precompile

API = Path(__file__).resolve().parents[1] / "docs/api.md"


def public_objects():
    """Return, by name, the functions and classes that the API page lists or a package exports."""
    names = re.findall(r"^::: (\S+)", API.read_text("utf-8"), re.MULTILINE)
    inner = [info.name for info in pkgutil.walk_packages(fastbg.__path__, "fastbg.") if info.ispkg]
    for package in "fastbg", *inner:
        names += [f"{package}.{name}" for name in getattr(import_module(package), "__all__", ())]
    found = {}
    for name in names:
        if name.startswith("fastbg.dask.") and not find_spec("distributed"):
            continue
        module, _, attribute = name.rpartition(".")
        if callable(value := getattr(import_module(module), attribute)):
            found.setdefault(value, name)
    return {name: value for value, name in found.items()}


def needs_example(value):
    """Errors, warnings, results and plain records do not: users only ever receive them."""
    if not inspect.isclass(value):
        return True
    if issubclass(value, Exception | fastbg.Separation) or is_typeddict(value):
        return False
    is_record = hasattr(value, "_fields") or dataclasses.is_dataclass(value)
    return not is_record or any(
        inspect.isfunction(member) or isinstance(member, property)
        for name, member in vars(value).items()
        if not name.startswith("_")
    )


def doctests_of(name):
    """Return those of an object and its methods. They see only the names that users are told of."""
    tests = doctest.DocTestFinder().find(PUBLIC[name], name, globs={"fastbg": fastbg, "np": np})
    return [test for test in tests if test.examples]


def shows_an_output(value):
    section = (value.__doc__ or "").partition("Examples:\n")[2]
    examples = doctest.DocTestParser().get_examples(section)
    return any(example.want and not example.options.get(doctest.SKIP) for example in examples)


PUBLIC = public_objects()


def test_every_public_function_and_class_has_an_example():
    assert {"fastbg.strpca", "fastbg.metrics.score", "fastbg.datasets.Planted"} <= set(PUBLIC)
    needing = [name for name, value in PUBLIC.items() if needs_example(value)]
    assert [name for name in needing if not shows_an_output(PUBLIC[name])] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if doctests_of(name)])
def test_example_gives_its_output(name, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # `warmup` goes through its jobs, but they are empty: compiling it all would take minutes.
    for job in "_run_pipeline", "_run_other_methods", "_run_outputs":
        monkeypatch.setattr(precompile, job, lambda *_: None)
    if name.startswith("fastbg.plot."):
        pyplot = pytest.importorskip("matplotlib.pyplot")
        pyplot.switch_backend("agg")
        request.addfinalizer(lambda: pyplot.close("all"))
    report = []
    for test in doctests_of(name):
        doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    if report:
        pytest.fail("".join(report), pytrace=False)
