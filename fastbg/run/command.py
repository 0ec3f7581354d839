"""The command that repeats a job."""

import os
from collections.abc import Iterator
from typing import Any

from fastbg.io.names import is_live, public_name
from fastbg.run.job import Job


def command_of(job: Job) -> list[list[str]]:
    """Return the inputs, and then each option with its value. There is no folder, nor password."""
    inputs = job.input if isinstance(job.input, list) else [job.input]
    named = [public_name(name) if is_live(name) else _not_a_flag(name) for name in inputs]
    return [named, *_options(job)]


def _options(job: Job) -> Iterator[list[str]]:
    saved = (".".join(filter(None, output)) for output in job.save if output.kind != "crossings")
    yield ["--save", ",".join(saved)]
    if job.plan.method != "strpca":
        yield ["--method", job.plan.method]
    for name, value in job.plan.options.items():
        yield ["--set", f"{name}={value!r}"]
    others = {"still": job.plan.still, "margin": job.margin}
    for name, value in (job.reading | job.watch | others).items():
        flag = "--" + name.removesuffix("_time").replace("_", "-")
        if value is True:
            yield [flag]
        elif value is not None:
            yield [flag, _text(value) + "s" * name.endswith("_time")]


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return "{}x{}".format(*value)
    if isinstance(value, float):
        return f"{value:f}".rstrip("0").rstrip(".")
    return public_name(value) if is_live(value) else _not_a_flag(str(value))


def _not_a_flag(name: str) -> str:
    return f".{os.sep}{name}" if name.startswith("-") else name
