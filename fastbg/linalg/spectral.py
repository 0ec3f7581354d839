"""The one singular-value routine. Each method plugs in its own scalar rule.

No SVD is taken. The singular values of a wide matrix come from its small Gram matrix. Where few
of them survive the rule, they come from a subspace that is carried from one call to the next.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastbg.arrays import Array
from fastbg.linalg.blocks import BLOCK_VALUES, for_each, spans, spread

#: `rule(values, step)` shrinks rows of descending singular values, and keeps their order.
Rule: TypeAlias = Callable[[Array, float], Array]

#: The fewest directions that are tracked. The count doubles as the rank grows.
_MIN_WIDTH = 4
#: Past this share of all directions, the whole Gram matrix is cheaper than a subspace.
_MAX_WIDTH_SHARE = 0.3
#: Directions tracked beyond the rank, so that the last value kept converges too.
_SPARE_SHARE, _SPARE = 0.25, 2
#: Steps of subspace iteration for a spectral norm, which only sets the scale of mu.
_NORM_STEPS = 3
#: Narrower blocks of columns spend their time adding up Gram matrices.
_MIN_BLOCK_COLUMNS = 1024


def soft(values: Array, step: float) -> Array:
    """The rule of the nuclear norm."""
    return np.maximum(values - step, 0)


def adjoint(stack: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return stack.conj().mT


def wide(stack: Array) -> Array:
    """Return a view with no more rows than columns. Singular values do not notice."""
    return stack.mT if stack.shape[-2] > stack.shape[-1] else stack


def column_blocks(stack: Array) -> list[slice]:
    """Cut the columns into pieces of work, by the shape alone."""
    rows, columns = stack.shape[-2:]
    return spans(columns, max(BLOCK_VALUES // rows, _MIN_BLOCK_COLUMNS))


def _sum_over_columns(term: Callable[[Array], Array], stack: Array) -> Array:
    terms = spread(lambda columns: term(stack[..., columns]), column_blocks(stack))
    return sum(terms, next(terms))


def _outer(block: Array) -> Array:
    # In single precision, singular values under a thousandth of the largest would be lost.
    block = block.astype(np.result_type(block.dtype, np.float64), copy=False)
    return block @ adjoint(block)


def gram(stack: Array) -> Array:
    """Return `Z Z^H` for each matrix Z, in double precision."""
    return _sum_over_columns(_outer, stack)


def gram_bytes(side: int) -> int:
    """Return the memory for one Gram matrix, its partial sums and its eigenvectors."""
    return 6 * 8 * side**2


def left_singular(stack: Array, start: Array | None = None) -> tuple[Array, Array]:
    """Return the descending singular values and the left vectors of each wide matrix.

    With `start`, a guess at the leading vectors, take one step of subspace iteration from it and
    return only that many.
    """
    if start is None:
        squares, vectors = np.linalg.eigh(gram(stack))
    else:
        guess = adjoint(start)
        basis = np.linalg.qr(_sum_over_columns(lambda z: z @ adjoint(guess @ z), stack))[0]
        onto = adjoint(basis)
        squares, rotation = np.linalg.eigh(_sum_over_columns(lambda z: _outer(onto @ z), stack))
        vectors = basis @ rotation
    return np.sqrt(np.maximum(squares[..., ::-1], 0)), vectors[..., ::-1].astype(stack.dtype)


def largest_singular_value(stack: Array) -> float:
    """Return the spectral norm of a stack of one matrix, from below and to a few percent."""
    stack = wide(stack)
    vectors = _random_basis(stack, min(_MIN_WIDTH, stack.shape[1]))
    for _ in range(_NORM_STEPS):
        values, vectors = left_singular(stack, vectors)
    return float(values[0, 0])


def _random_basis(stack: Array, width: int) -> Array:
    # Any start that is not orthogonal to the data will do, so it is always the same one.
    start = np.random.default_rng(0).standard_normal((stack.shape[1], width))
    return np.tile(start.astype(stack.dtype), (len(stack), 1, 1))


def _rescale(stack: Array, vectors: Array, factors: Array) -> None:
    """Multiply each matrix's leading components by `factors`, and drop the others, in place."""
    rank = factors.shape[-1]
    kept = np.ascontiguousarray(vectors[..., :rank])
    scaled, onto = kept * factors[:, None].astype(stack.real.dtype), adjoint(kept)
    whole = scaled @ onto if 2 * rank > stack.shape[-2] else None

    def rebuild(columns: slice) -> None:
        block = stack[..., columns]
        if rank <= 1:  # BLAS is not used for an inner dimension of 1
            block[...] = scaled * (onto @ block) if rank else 0
        elif whole is None:
            np.matmul(scaled, onto @ block, out=block)
        else:
            block[...] = whole @ block

    for_each(rebuild, column_blocks(stack))


class Shrinker:
    """Applies a rule to the singular values of a stack of matrices that changes slowly.

    Attributes:
        values: `(matrices, min(rows, columns))`, the singular values after the last call.
    """

    def __init__(self, stack: Array, rule: Rule, *, exact: bool) -> None:
        """`stack` gives the shape and dtype. With `exact`, no subspace is tracked."""
        count, rows, _ = wide(stack).shape
        self._rule = rule
        self._widths: list[int] = []
        while not exact and (width := _MIN_WIDTH << len(self._widths)) <= _MAX_WIDTH_SHARE * rows:
            self._widths.append(width)
        self._bases = _random_basis(wide(stack), max(self._widths, default=0))
        self._widths.append(rows)
        self._warm = np.zeros(count, int)  # how many of each matrix's directions are not random
        self.values = np.zeros((count, rows))

    def __call__(self, stack: Array, step: float) -> None:
        """Shrink `stack` in place."""
        stack = wide(stack)
        groups = spans(len(stack), BLOCK_VALUES // stack[0].size)
        for_each(lambda group: self._shrink_group(stack, group, step), groups)

    def _shrink_group(self, stack: Array, group: slice, step: float) -> None:
        """Try ever wider subspaces, until each matrix has room for the values that survive."""
        waiting = np.arange(group.start, group.stop)
        ranks = np.count_nonzero(self.values, axis=1)
        for width in self._widths:
            last = width == self._widths[-1]
            chosen = waiting[last | (ranks[waiting] * (1 + _SPARE_SHARE) + _SPARE <= width)]
            if not len(chosen):
                continue
            together = chosen[-1] - chosen[0] + 1 == len(chosen)
            part = stack[chosen[0] : chosen[-1] + 1] if together else stack[chosen]
            values, vectors = left_singular(part) if last else self._track(part, chosen, width)
            shrunk = self._rule(values, step)
            tracked = min(width, self._bases.shape[-1])
            self._bases[chosen, :, :tracked] = vectors[..., :tracked]
            self._warm[chosen] = tracked

            done = last | (shrunk[:, -1] == 0)
            if not done.all():
                chosen, values, vectors, shrunk = (
                    a[done] for a in (chosen, values, vectors, shrunk)
                )
                together, part = False, part[done]
            if len(chosen):
                rank = np.count_nonzero(shrunk.any(axis=0))
                factors = shrunk / np.where(values > 0, values, 1)
                _rescale(part, vectors, factors[:, :rank])
                if not together:
                    stack[chosen] = part
                self.values[chosen] = 0
                self.values[chosen, :width] = shrunk
                waiting = np.delete(waiting, np.searchsorted(waiting, chosen))

    def _track(self, part: Array, chosen: Array, width: int) -> tuple[Array, Array]:
        start = self._bases[chosen, :, :width]
        if (self._warm[chosen] < width).any():
            start = left_singular(part, start)[1]
        return left_singular(part, start)
