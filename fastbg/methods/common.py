"""What every batch method shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from fastbg._core.clip import Options
from fastbg._core.threads import thread_limit


def method[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Apply `threads=` to a function that takes `**common`, and spell those out for `help()`.

    The function's docstring must end with its `Args:` section, so `Examples:` comes before it.
    """
    own = inspect.signature(function)
    named = [p for p in own.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(Options).parameters.values()
    ]
    signature = own.replace(parameters=named + shared)

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with thread_limit(signature.bind(*args, **kwargs).arguments.get("threads")):
            return function(*args, **kwargs)

    public: Any = run
    public.__signature__ = signature
    shared_docs = (inspect.getdoc(Options) or "").partition("Args:")[2]
    public.__doc__ = (inspect.getdoc(function) or "") + shared_docs
    return run
