"""Numba's cache on disk, which here heeds edits to callees, and may be read-only."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from fastbg\.((?:kernels|_core)\.\w+) import", re.MULTILINE)


@functools.cache
def _source_stamp(file: Path) -> bytes:
    """Hash a module with all that it imports, since Numba compiles those into its functions."""
    source = file.read_bytes()
    modules = (name.decode().replace(".", "/") for name in _IMPORT.findall(source))
    imported = (_source_stamp(_PACKAGE / f"{module}.py") for module in modules)
    return hashlib.sha256(b"".join([source, *imported])).digest()


@functools.cache  # for it is asked for each function, as its module is imported
def _is_warm(folder: str) -> bool:
    return any(Path(folder).glob("*.nbi"))


class _Place:
    """What is added to each of Numba's places for a cache."""

    def get_source_stamp(self: Any) -> bytes:
        return _source_stamp(Path(self._py_file))

    def ensure_cache_path(self: Any) -> None:
        """Accept a folder that has been warmed, even if it cannot be written."""
        if not _is_warm(self.get_cache_path()):
            caching._CacheLocator.ensure_cache_path(self)


class _Places(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(place.__name__, (_Place, place), {})
        for place in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        )
    )


class _Files(caching.IndexDataCacheFile):
    """What cannot be read is compiled anew: it is cut short, or names another version's classes."""

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # unpickling can raise anything
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            return super()._load_data(name)


class _Cache(caching.FunctionCache):
    _impl_class = _Places

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without first importing all that Numba needs to compile, which takes longer."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # read-only, or full
            super().save_overload(signature, compiled)


def use_cache(dispatcher: Any) -> None:
    """Let a compiled function use the cache, if there is a place for one."""
    with suppress(RuntimeError, AttributeError):  # the second is with NUMBA_DISABLE_JIT
        dispatcher._cache = _Cache(dispatcher.py_func)


def is_kept(dispatcher: Any) -> bool:
    """Tell whether what is compiled for a function will be there for the next process."""
    with suppress(OSError, AttributeError):
        caching._CacheLocator.ensure_cache_path(dispatcher._cache._impl.locator)
        return True
    return False


def is_ready(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    """Tell whether a function can be had for these types without compiling."""
    cache = dispatcher._cache
    if signature in dispatcher.overloads or not isinstance(cache, _Cache):
        return signature in dispatcher.overloads
    key = cache._index_key(signature, dispatcher.targetctx.codegen())
    return key in cache._cache_file._load_index()


@contextmanager
def claimed(dispatcher: Any, signature: tuple[Any, ...], *, wait: bool = True) -> Iterator[bool]:
    """Keep other processes from compiling a function too. Yield False if one is at it.

    That saves the work, and Numba would give two signatures that are saved at once the same file.
    """
    free = True
    with ExitStack() as held:
        if not is_ready(dispatcher, signature) and is_kept(dispatcher):
            from filelock import FileLock, Timeout

            path = f"{dispatcher._cache._cache_file._index_path}.lock"
            try:
                held.enter_context(FileLock(path, is_singleton=True).acquire(blocking=wait))
            except Timeout:
                free = False
            except OSError:  # another user's file, a full disk, or a file system without locks
                pass
        yield free


@contextmanager
def cache_optional() -> Iterator[None]:
    """Let a library that asks for a cache be imported where none can be written."""
    required = {kind: kind.enable_caching for kind in (Dispatcher, UFuncDispatcher)}
    for kind, enable in required.items():
        kind.enable_caching = functools.partialmethod(_if_possible, enable)
    try:
        yield
    finally:
        for kind, enable in required.items():
            kind.enable_caching = enable


def _if_possible(dispatcher: Any, enable: Callable[[Any], None]) -> None:
    with suppress(RuntimeError):
        enable(dispatcher)
