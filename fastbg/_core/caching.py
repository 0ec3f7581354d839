"""A cached property that threads and forked children can share."""

import functools
from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """Python 3.12's, in place of 3.11's, whose one lock for each class can outlive a `fork`."""

    if not TYPE_CHECKING:  # the base class has the precise types

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
