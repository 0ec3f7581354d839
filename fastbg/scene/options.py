"""The options that a scene's model keeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastbg._core.clip import Options, require_positive
from fastbg.errors import InputError
from fastbg.linalg.checks import require_count, require_weight, require_window
from fastbg.scene.lighting import Solver
from fastbg.scene.online_solver import BasisLearning

HOLD = 2000


class SceneOptions(NamedTuple):
    """`strpca` and `OnlineSTRPCA` describe these."""

    sensitivity: float
    min_area: int | None
    data_range: float | None
    stabilize: bool
    hold: int
    solver: Solver
    learning: BasisLearning

    @classmethod
    def of(
        cls,
        common: Options,
        *,
        stabilize: bool = True,
        hold: int = HOLD,
        solver: Solver = Solver(),  # noqa: B008
        basis_update: Any = "closed",
        modes: Sequence[int] = (3,),
    ) -> SceneOptions:
        """Check the options, and make plain Python values of them."""
        require_positive(hold=hold, sparsity=solver.sparsity, tol=solver.tol)
        require_weight(spatial=solver.spatial, temporal=solver.temporal)
        require_count(
            neighbours=solver.neighbours, patch_size=solver.patch_size, max_iter=solver.max_iter
        )
        require_window(solver.window)
        if basis_update not in ("closed", "gradient"):
            raise InputError(f'basis_update is {basis_update!r}; pass "closed" or "gradient"')
        if np.ndim(modes) != 1 or not len(modes) or not set(modes) <= {1, 2, 3}:
            raise InputError(f"modes is {modes!r}; pass a tuple of one or more of 1, 2 and 3")
        return cls(
            float(common.sensitivity),
            common.min_area and int(np.ceil(float(common.min_area))),
            common.data_range and float(common.data_range),
            bool(stabilize),
            int(hold),
            solver,
            BasisLearning(basis_update, tuple(sorted(set(map(int, modes))))),
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any], solver: Solver) -> SceneOptions:
        """Undo `plain`, which leaves out the solver's."""
        common = Options(plain["sensitivity"], plain["min_area"], data_range=plain["data_range"])
        own = {name: plain[name] for name in ("stabilize", "hold", "basis_update", "modes")}
        return cls.of(common, solver=solver, **own)

    def plain(self) -> dict[str, Any]:
        """Return the options that still matter once a scene is fitted, by their public names."""
        return {
            "hold": self.hold,
            "sensitivity": self.sensitivity,
            "min_area": self.min_area,
            "stabilize": self.stabilize,
            "basis_update": self.learning.form,
            "modes": list(self.learning.modes),
            "data_range": self.data_range,
        }
