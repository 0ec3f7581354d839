"""Any method over a video of any length, in bounded memory."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from fastbg._core.arrays import Array, Progress
from fastbg.errors import InputError
from fastbg.io.names import is_live
from fastbg.io.source import Input, Reading, Source
from fastbg.methods.table import ONLINE, Kind
from fastbg.online.model import OnlineSTRPCA
from fastbg.streaming.chunks import Chunk, chunks, chunks_ahead
from fastbg.streaming.models import with_models
from fastbg.streaming.part import Part
from fastbg.streaming.plan import Plan, separate


def stream(
    input: Input | Source,
    method: str | OnlineSTRPCA = "strpca",
    *,
    chunk: int | None = None,
    still: ArrayLike | str | PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[Part]:
    """Separate a video of any length, part by part.

    With `strpca`, a file or an array is read twice, and gets the masks of the in-memory call. An
    iterator or a stream is read once, so its model sees no further than the end of each part.

    Args:
        input: A file, a folder, a stream, an array, a memory map or an iterator of frames.
        method: The name of a batch method, "online", or an `OnlineSTRPCA` to go on with.
        chunk: Frames in a part. By default, as many as fit a fixed amount of memory.
        still: A picture of the empty scene, or its file, for `strpca` or the online method.
        progress: Called as `progress(done, total)`, in frames. Raise in it to cancel.
        **options: The method's options, and those of `Source`, such as `start` or `resize`.

    Yields:
        A `Part` for each chunk, in order.

    Warns:
        DamageWarning: At the end, if part of the input was unreadable.

    Examples:
        >>> video = fastbg.datasets.Scene(40, 48, 64).video
        >>> masks = {part.start: part.mask for part in fastbg.stream(video, chunk=16)}
        >>> list(masks)
        [0, 16, 32]
        >>> np.array_equal(masks[16], fastbg.strpca(video).mask[16:32])
        True
    """
    name, model = (method, None) if isinstance(method, str) else (ONLINE, method)
    if model is not None and not isinstance(model, OnlineSTRPCA):
        raise InputError(f'method is {method!r}; pass a name, such as "pcp", or an OnlineSTRPCA')
    source, plan = source_and_plan(input, name, chunk, {**options, "still": still})
    if model is not None and (plan.options or still is not None):
        given = ", ".join(plan.options) or "still"
        raise InputError(f"a model has its own options; give it {given} itself")

    def parts() -> Iterator[Part]:
        report = Reporter(progress, source.expected)
        with started(source, plan, idle=report.again) as (ready, pending, like):
            ready.prepare(like, live=is_live(source.input))
            own = model or (ready.online_model() if ready.kind is Kind.ONLINE else None)
            with closing(prepared(pending, source, ready, report.again)) as whole:
                yield from local_parts(whole, ready, source.expected, report, own)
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
    own = {name: value for name, value in options.items() if name not in reading}
    still = own.pop("still", None)
    plan = Plan(method, own, chunk, still=still)
    return source, plan.for_input(source.input)


class Reporter:
    """Passes progress on, and repeats it while the first read is at work, so that it can cancel."""

    def __init__(self, progress: Progress | None, expected: int | None) -> None:
        self._progress, self._latest = progress, (0, expected or 1)

    def __call__(self, done: int, total: int) -> None:
        self._latest = done, total
        self.again()

    def again(self) -> None:
        if self._progress is not None:
            self._progress(*self._latest)


class Started(NamedTuple):
    """A source whose first chunk has been read."""

    plan: Plan  #: with its still made like the frames
    chunks: Iterator[Chunk]
    like: Array  #: the first frame


@contextmanager
def started(
    source: Source,
    plan: Plan,
    first: Callable[[Chunk], object] = lambda _: None,
    idle: Callable[[], object] = lambda: None,
) -> Iterator[Started]:
    """Start to read a source, and show `first` the first chunk. `idle` is as in `chunks_ahead`."""
    # A caller's own iterator may be tied to the caller's thread.
    read = partial(chunks_ahead, idle=idle) if source.is_named else chunks
    with closing(read(source, partial(plan.chunking, twice=source.can_repeat))) as pending:
        held = [next(pending)]  # in a list, so that it can be let go of
        first(held[0])
        like = held[0].video[0].copy()
        yield Started(
            plan.with_still(source, like), chain((held.pop() for _ in held), pending), like
        )


def prepared(
    pending: Iterable[Chunk], source: Source, plan: Plan, poll: Callable[[], object] = lambda: None
) -> Generator[Chunk]:
    """Yield the chunks with all that `separate` needs, here or on another machine."""
    if plan.kind is Kind.SCENE:
        pending = with_models(pending, source, plan.fitter(), plan.common().threads, poll)
    yield from pending


def local_parts(
    pending: Iterable[Chunk],
    plan: Plan,
    expected: int | None,
    progress: Progress | None,
    model: Any = None,
    keep: set[str] | None = None,
) -> Generator[Part]:
    """Separate chunks in this process. `model` and `keep` are as for `separate`."""

    def report(chunk: Chunk, done: int, total: int) -> None:
        if progress is not None:
            length = len(chunk.numbers)
            progress(chunk.start + length * done // total, max(expected or 0, chunk.start + length))

    for chunk in pending:
        yield separate(chunk, plan, keep, partial(report, chunk), model)
        report(chunk, 1, 1)
        del chunk  # or it would be held while the next one is read
