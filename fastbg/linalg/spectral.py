"""The one singular-value routine. Each method plugs in its own scalar rule.

No SVD is taken. The singular values of a wide matrix come from its small Gram matrix. Where few
of them survive the rule, they come from a subspace that is carried from one call to the next.
"""

from collections.abc import Callable

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.lanes import BLOCK_VALUES, for_each, spans, spread

#: `rule(values, step)` shrinks rows of descending singular values, and keeps their order.
type Rule = Callable[[Array, float], Array]

#: Under this tolerance, Gram matrices are in double precision, and subspaces are tracked only...
_TIGHT = 1e-4
#: ...past this many rows, where one whole decomposition costs as much as many iterations.
_MANY_ROWS = 256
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


def _quick_gram(stack: Array) -> Array:
    """Return `gram(stack)` in half the time, good to single precision in how the rows differ.

    Frames differ little, so this keeps singular values that a plain single-precision product loses.
    """

    def of_differences(block: Array) -> Array:
        rows = block - block[:, :1]
        rows[:, 0] = block[:, 0]
        return (rows @ adjoint(rows)).astype(np.result_type(block.dtype, np.float64))

    products = _sum_over_columns(of_differences, stack)
    products[:, 1:] += products[:, :1]
    products[:, :, 1:] += products[:, :, :1]
    return products


def gram_bytes(side: int) -> int:
    """Return the memory for one Gram matrix, its partial sums and its eigenvectors."""
    return 6 * 8 * side**2


def _roots(products: Array) -> tuple[Array, Array]:
    squares, vectors = np.linalg.eigh(products)
    return np.sqrt(np.maximum(squares[..., ::-1], 0)), vectors[..., ::-1]


def left_singular(stack: Array, *, exact: bool = True) -> tuple[Array, Array]:
    """Return the descending singular values and the left vectors of each wide matrix."""
    quick = not exact and len(column_blocks(stack)) > 1
    values, vectors = _roots(_quick_gram(stack) if quick else gram(stack))
    return values, vectors.astype(stack.dtype)


def _subspace_step(stack: Array, start: Array) -> tuple[Array, Array]:
    """Improve a guess at the leading left vectors. Return as many values and vectors."""
    guess = adjoint(start)
    basis = np.linalg.qr(_sum_over_columns(lambda z: z @ adjoint(guess @ z), stack))[0]
    onto = adjoint(basis)
    values, rotation = _roots(_sum_over_columns(lambda z: _outer(onto @ z), stack))
    return values, basis @ rotation.astype(stack.dtype)


def largest_singular_value(stack: Array) -> float:
    """Return the spectral norm of a stack of one matrix, from below and to a few percent."""
    stack = wide(stack)
    vectors = _random_basis(stack, min(_MIN_WIDTH, stack.shape[1]))
    for _ in range(_NORM_STEPS):
        values, vectors = _subspace_step(stack, vectors)
    return float(values[0, 0])


def _random_basis(stack: Array, width: int) -> Array:
    # Any start that is not orthogonal to the data will do, so it is always the same one.
    start = np.random.default_rng(0).standard_normal((stack.shape[1], width))
    return np.tile(start.astype(stack.dtype), (len(stack), 1, 1))


def _rescale(stack: Array, vectors: Array, factors: Array, out: Array) -> None:
    """Multiply each matrix's leading components by `factors`, and drop the others."""
    rank = factors.shape[-1]
    kept = np.ascontiguousarray(vectors[..., :rank])
    scaled, onto = kept * factors[:, None].astype(stack.real.dtype), adjoint(kept)
    whole = scaled @ onto if 2 * rank > stack.shape[-2] else None

    def rebuild(columns: slice) -> None:
        block, result = stack[..., columns], out[..., columns]
        if rank == 0:
            result.fill(0)
        elif rank == 1:  # matmul does not use BLAS for an inner dimension of 1
            np.multiply(scaled, onto @ block, out=result)
        elif whole is None:
            np.matmul(scaled, onto @ block, out=result)
        else:
            np.matmul(whole, block, out=result)

    for_each(rebuild, column_blocks(stack))


def _indexer(numbers: Array) -> slice | Array:
    """Return a slice for ascending `numbers` that have no gaps, since a slice makes no copy."""
    first, last = numbers[0], numbers[-1]
    return slice(first, last + 1) if last - first + 1 == len(numbers) else numbers


class Shrinker:
    """Applies a rule to the singular values of a stack of matrices that changes slowly.

    Attributes:
        values: `(matrices, min(rows, columns))`, the singular values after the last call.
    """

    def __init__(self, stack: Array, rule: Rule, *, tol: float) -> None:
        """`stack` gives the shape and dtype. `tol` is the loop's, or 0 for one exact call."""
        count, rows, _ = wide(stack).shape
        self._rule, self._exact = rule, tol < _TIGHT
        track = not self._exact or (tol > 0 and rows > _MANY_ROWS)
        self._widths: list[int] = []
        while track and (width := _MIN_WIDTH << len(self._widths)) <= _MAX_WIDTH_SHARE * rows:
            self._widths.append(width)
        self._bases = _random_basis(wide(stack), max(self._widths, default=0))
        self._widths.append(rows)
        self._warm = np.zeros(count, int)  # how many of each matrix's directions are not random
        self.values = np.zeros((count, rows))

    def __call__(self, stack: Array, step: float, out: Array) -> None:
        """Shrink `stack` into `out`, which may be the same array."""
        groups = spans(len(stack), BLOCK_VALUES // stack[0].size)
        for_each(lambda group: self._shrink_group(wide(stack), group, step, wide(out)), groups)

    def _shrink_group(self, stack: Array, group: slice, step: float, out: Array) -> None:
        """Try ever wider subspaces, until each matrix has room for the values that survive."""
        numbers = np.arange(group.start, group.stop)
        needed = np.count_nonzero(self.values[group], axis=1) * (1 + _SPARE_SHARE) + _SPARE
        waiting = np.ones(len(numbers), bool)
        for width in self._widths:
            whole = width == self._widths[-1]
            chosen = numbers[waiting & (whole | (needed <= width))]
            if not len(chosen):
                continue
            part = stack[_indexer(chosen)]
            if whole:
                values, vectors = left_singular(part, exact=self._exact)
            else:
                values, vectors = self._track(part, chosen, width)
            self._warm[chosen] = tracked = min(width, self._bases.shape[-1])
            self._bases[chosen, :, :tracked] = vectors[..., :tracked]

            shrunk = self._rule(values, step)
            done = whole | (shrunk[:, -1] == 0)
            if done.any():
                fit = _indexer(np.flatnonzero(done))
                self._write(part[fit], values[fit], vectors[fit], shrunk[fit], chosen[fit], out)
                waiting[chosen[fit] - group.start] = False

    def _write(
        self, part: Array, values: Array, vectors: Array, shrunk: Array, chosen: Array, out: Array
    ) -> None:
        rank = np.count_nonzero(shrunk.any(axis=0))
        factors = shrunk[:, :rank] / np.where(values > 0, values, 1)[:, :rank]
        where = _indexer(chosen)
        result = out[where]
        _rescale(part, vectors, factors, result)
        if not isinstance(where, slice):
            out[where] = result
        self.values[where] = 0
        self.values[where, :rank] = shrunk[:, :rank]

    def _track(self, part: Array, chosen: Array, width: int) -> tuple[Array, Array]:
        start = self._bases[chosen, :, :width]
        if (self._warm[chosen] < width).any():
            start = _subspace_step(part, start)[1]
        return _subspace_step(part, start)
