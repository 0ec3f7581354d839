"""Any method over a video of any length, in bounded memory."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fastbg._core.arrays import Progress
from fastbg.errors import InputError
from fastbg.io.source import Input, Reading, Source
from fastbg.streaming.chunks import Chunk, chunks, chunks_ahead
from fastbg.streaming.part import Part
from fastbg.streaming.plan import ONLINE, Plan, separate

if TYPE_CHECKING:
    from fastbg.online.model import OnlineSTRPCA


def stream(
    input: Input | Source,
    method: "str | OnlineSTRPCA" = "strpca",
    *,
    chunk: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[Part]:
    """Separate a video of any length, part by part.

    Each part learns the scene from its own frames and from a sample of the 2,000 before it.
    So parts join with no seam, and the background follows slow change.

    Args:
        input: A file, a folder, a stream, an array, a memory map or an iterator of frames.
        method: The name of a batch method, "online", or an `OnlineSTRPCA` to go on with.
        chunk: Frames in a part. By default, as many as fit a fixed amount of memory.
        progress: Called as `progress(done, total)`, in frames. Raise in it to cancel.
        **options: The method's options, and those of `Source`, such as `start` or `resize`.

    Yields:
        A `Part` for each chunk, in order.

    Warns:
        DamageWarning: At the end, if part of the input was unreadable.
    """
    name, model = (method, None) if isinstance(method, str) else (ONLINE, method)
    if model is not None and not hasattr(model, "update"):
        raise InputError(f'method is {method!r}; pass a name, such as "pcp", or an OnlineSTRPCA')
    source, plan = source_and_plan(input, name, chunk, options)
    if model is not None and plan.options:
        raise InputError(f"a model has its own options; give it {', '.join(plan.options)} itself")

    def parts() -> Iterator[Part]:
        # A caller's own iterator may be tied to the caller's thread.
        pending = chunks_ahead(source, plan.cut) if source.is_named else chunks(source, plan.cut)
        with closing(pending):
            yield from local_parts(pending, plan, source.expected, progress, model)
        source.warn()

    return parts()


def source_and_plan(
    input: Input | Source, method: str, chunk: int | None, options: dict[str, Any]
) -> tuple[Source, Plan]:
    """Share the options out between the reader and the method, and check both."""
    reading = {name: value for name, value in options.items() if name in Reading.__annotations__}
    if isinstance(input, Source):
        source = replace(input, **reading) if reading else input
    else:
        source = Source(input, **reading)
    plan = Plan(method, {name: options[name] for name in options if name not in reading}, chunk)
    return source, plan.for_input(source.input)


def local_parts(
    pending: Iterable[Chunk],
    plan: Plan,
    expected: int | None,
    progress: Progress | None,
    model: Any = None,
    keep: set[str] | None = None,
) -> Generator[Part, None, None]:
    """Separate chunks in this process. `model` and `keep` are as for `separate`."""

    def report(chunk: Chunk, done: int, total: int) -> None:
        if progress is not None:
            length = len(chunk.numbers)
            progress(chunk.start + length * done // total, max(expected or 0, chunk.start + length))

    if plan.method == ONLINE and model is None:
        model = plan.function(**plan.options)
    for chunk in pending:
        yield separate(chunk, plan, keep, partial(report, chunk), model)
        report(chunk, 1, 1)
        del chunk  # or it would be held while the next one is read
