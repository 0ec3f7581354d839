"""The methods by name, with what long video needs to know of each. Nothing heavy is imported."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import fastbg


class Kind(Enum):
    """How a method takes a long video."""

    SCENE = "learns each scene once, and then takes any frames"
    ONLINE = "takes each frame in turn"
    SOLVER = "holds many copies of a chunk"
    DMD = "needs frames in step, and can run on a GPU"
    STATIC = "finds one picture for a chunk"


class Method(NamedTuple):
    public_name: str
    kind: Kind

    @property
    def function(self) -> Callable[..., Any]:
        """The batch method, or the class of the online model."""
        return getattr(fastbg, self.public_name)


ONLINE = "online"
_SOLVERS = "strpca_admm", "trpca", "pcp", "truncated_rpca", "wnnm", "gamma_rpca", "ellp_tv"
METHODS = {
    "strpca": Method("strpca", Kind.SCENE),
    ONLINE: Method("OnlineSTRPCA", Kind.ONLINE),
    **{name: Method(name, Kind.SOLVER) for name in _SOLVERS},
    "dmd": Method("dmd", Kind.DMD),
    "cdmd": Method("cdmd", Kind.DMD),
    "median": Method("median", Kind.STATIC),
}
