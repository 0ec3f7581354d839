"""The patch graph of each frame, held as one plane for each offset in the search window.

Frames are flattened, so an offset is a shift. A plane holds, at pixel p, the edge between p and
p + shift. Only the half of the window with positive shifts is stored. Every loop then runs along
memory, and its unsigned indices let it vectorise.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import kernel, prange, serial, summing

#: The bits of the squared distance to a pixel that is outside the frame: float32's infinity.
_NO_EDGE = 0x7F800000
#: Pixels whose nearest candidates are sorted together, while they are in cache.
_TILE = 512
#: Pixels that go through every edge of a product together, while they are in cache.
_RUN = 2048


@kernel
def extract_patches(padded: Array, size: int, out: Array) -> None:
    """Copy each patch of a padded `(C, H, W)` frame into `out`, `(H, W, C * size * size)`."""
    for y in prange(len(out)):
        for x in range(out.shape[1]):
            for channel in range(len(padded)):
                for dy in range(size):
                    for dx in range(size):
                        value = padded[channel, y + dy, x + dx]
                        out[y, x, (channel * size + dy) * size + dx] = value


@serial
def _run_sums(values: Array, stride: int, taps: int, out: Array) -> None:
    """Sum `taps` values `stride` apart. A running sum would round equal patches differently."""
    count = np.uint64(len(values) - stride * (taps - 1))
    for i in range(count):
        out[i] = values[i]
    for tap in range(1, taps):
        shift = np.uint64(tap * stride)
        for i in range(count):
            out[i] += values[i + shift]


@serial
def _frame_distances(padded: Array, width: int, size: int, offsets: Array, out: Array) -> None:
    height, stride, length = out.shape[1] // width, width + size - 1, padded.shape[1]
    sums, across = np.empty(length, np.float32), np.empty(length, np.float32)
    for edge in range(len(offsets)):
        dy, dx = offsets[edge, 0], offsets[edge, 1]
        shift = np.uint64(dy * stride + dx)
        for i in range(length):
            sums[i] = across[i] = 0
        for channel in range(len(padded)):
            for j in range(np.uint64(length) - shift):
                step = padded[channel, j] - padded[channel, j + shift]
                sums[j] += step * step
        _run_sums(sums, 1, size, across)
        _run_sums(across, stride, size, sums)
        for i in range(out.shape[1]):
            out[edge, i] = np.inf
        for y in range(height - dy):
            row, padded_row = np.uint64(y * width), np.uint64(y * stride)
            for x in range(np.uint64(max(-dx, 0)), np.uint64(width - max(dx, 0))):
                out[edge, row + x] = sums[padded_row + x]


@kernel
def patch_distances(padded: Array, width: int, size: int, offsets: Array, out: Array) -> None:
    """Write squared distances between patches, or infinity where an offset leaves the frame.

    `padded` is `(T, C, padded pixels)`, `offsets` is `(edges, 2)`, `out` is `(T, edges, pixels)`.
    """
    for t in prange(len(out)):
        _frame_distances(padded[t], width, size, offsets, out[t])


@serial
def _key(bits: int, candidate: int, low_bits: int) -> np.int32:
    """Order candidates by distance, whose float bits sort as integers, and ties by number."""
    return np.int32((bits & ~low_bits) | candidate)


@serial
def _kth_keys(bits: Array, shifts: Array, k: int, low_bits: int, out: Array) -> None:
    """Find the key of each pixel's k-th nearest candidate, by insertion without branches."""
    best, keys = np.empty((k, _TILE), np.int32), np.empty(_TILE, np.int32)
    for start in range(0, len(out), _TILE):
        count = min(_TILE, len(out) - start)
        for place in range(k):
            for i in range(count):
                best[place, i] = _NO_EDGE - 1
        for candidate in range(2 * len(shifts)):
            # The edge to an earlier pixel is stored at that pixel.
            edge, first = candidate // 2, start - candidate % 2 * shifts[candidate // 2]
            outside = min(max(-first, 0), count)
            for i in range(outside):
                keys[i] = _NO_EDGE
            source, target = np.uint64(max(first, 0)), np.uint64(outside)
            for j in range(np.uint64(count - outside)):
                keys[target + j] = _key(bits[edge, source + j], candidate, low_bits)
            for place in range(min(k, candidate + 1)):
                for i in range(count):
                    held, key = best[place, i], keys[i]
                    best[place, i], keys[i] = min(held, key), max(held, key)
        for j in range(np.uint64(count)):
            out[np.uint64(start) + j] = best[k - 1, j]


@summing
def _edge_votes(
    squares: Array, bits: Array, kth: Array, edge: int, step: int, low_bits: int, votes: Array
) -> tuple[float, int]:
    """Write how many ends chose each edge. Return the chosen distances' sum and count."""
    shift, total, count = np.uint64(step), 0.0, 0
    for i in range(np.uint64(len(squares)) - shift):
        onward = _key(bits[i], 2 * edge, low_bits) <= kth[i]
        back = _key(bits[i], 2 * edge + 1, low_bits) <= kth[i + shift]
        both = np.float32(onward) + np.float32(back)
        votes[i] = both
        total += both * np.sqrt(squares[i] if both > 0 else both)
        count += onward + back
    return total, count


@serial
def _frame_votes(squares: Array, bits: Array, shifts: Array, k: int, votes: Array) -> float:
    low_bits = 1
    while low_bits < 2 * len(shifts):
        low_bits = 2 * low_bits + 1
    pixels = squares.shape[1]
    kth = np.empty(pixels, np.int32)
    _kth_keys(bits, shifts, k, low_bits, kth)
    total = count = 0.0
    for edge in range(len(shifts)):
        edge_total, edge_count = _edge_votes(
            squares[edge], bits[edge], kth, edge, shifts[edge], low_bits, votes[edge]
        )
        total, count = total + edge_total, count + edge_count
    return total / count


@kernel
def choose_neighbours(
    squares: Array, bits: Array, shifts: Array, k: int, votes: Array, sigmas: Array
) -> None:
    """Count in `votes`, which starts at 0, the ends that have each edge among their k nearest.

    `bits` is `squares` viewed as int32. `sigmas` gets each frame's mean distance to a neighbour.
    """
    for t in prange(len(squares)):
        sigmas[t] = _frame_votes(squares[t], bits[t], shifts, k, votes[t])


@kernel
def normalise_planes(weights: Array, shifts: Array) -> None:
    """Divide each edge's weight by the roots of the degrees at its ends, in place."""
    pixels = np.uint64(weights.shape[2])
    for t in prange(len(weights)):
        scale = np.zeros(weights.shape[2], np.float32)
        for edge in range(len(shifts)):
            shift = np.uint64(shifts[edge])
            for i in range(pixels):
                scale[i] += weights[t, edge, i]
            for i in range(pixels - shift):
                scale[i + shift] += weights[t, edge, i]
        for i in range(pixels):
            scale[i] = np.float32(1) / np.sqrt(scale[i])
        for edge in range(len(shifts)):
            shift = np.uint64(shifts[edge])
            for i in range(pixels - shift):
                weights[t, edge, i] *= scale[i] * scale[i + shift]


@kernel
def add_plane_neighbours(
    weights: Array, shifts: Array, factor: float, values: Array, out: Array
) -> None:
    """Add `factor * A[t] @ values[t, c]` to `out[t, c]`, both `(T, C, pixels)`."""
    for t in prange(len(weights)):
        for start in range(0, weights.shape[2], _RUN):
            for edge in range(len(shifts)):
                first, shift = np.uint64(start), np.uint64(shifts[edge])
                last = np.uint64(min(start + _RUN, weights.shape[2] - shifts[edge]))
                for c in range(values.shape[1]):
                    for i in range(first, last):
                        out[t, c, i] += factor * weights[t, edge, i] * values[t, c, i + shift]
                    for i in range(first, last):
                        out[t, c, i + shift] += factor * weights[t, edge, i] * values[t, c, i]
