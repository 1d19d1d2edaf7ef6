"""Rows of two classes as bits, from which the errors of sixteen cuts are counted at once."""

import numpy as np

from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.jit.bits import count_shared_bits
from optitrees.jit.kernel import subkernel
from optitrees.jit.lanes import WIDTH, Lanes, aligned, largest, load, smaller, splat, store
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints

_WORD = 32
_MIX = np.uint64(0x9E3779B97F4A7C15)


class BitTable(Struct):
    """The first class has the words below `boundary`.

    The cuts are padded to whole vectors with at least one that sends every row left.
    """

    boundary: int
    #: For each cut: its axis, its place, and the first cut of its column.
    axis: Ints
    place: Ints
    first_cut: Ints
    #: (axes, places). The cuts of given splits are last, and only `by_cut` has them.
    cut_of: Ints
    #: (cuts, words) and (words, padded cuts): the rows left of each cut.
    by_cut: Ints
    by_word: Ints
    #: (words, 2).
    salts: Ints
    #: Scratch for some rows, and for their key.
    part: Ints
    key: Ints


def bit_table(encoded: EncodedProblem, places: Ints) -> BitTable:
    axis, place = _cuts_of(places)
    by_cut = as_words(places[axis] <= place[:, None], encoded.data.y)
    cut_of = np.zeros((len(places), place.max() + 1), np.int64)
    cut_of[axis, place] = np.arange(len(axis))
    n_cuts, n_words = int(axis.searchsorted(len(encoded.axes))), by_cut.shape[1]
    axis, place = axis[:n_cuts], place[:n_cuts]
    by_word = aligned((n_words, (n_cuts // WIDTH + 1) * WIDTH), np.int32)
    by_word[:, :n_cuts], by_word[:, n_cuts:] = by_cut[:n_cuts].T, -1
    features = np.array([own.feature for own in encoded.axes])[axis]
    return BitTable(
        boundary=-(-int(np.count_nonzero(encoded.data.y == 0)) // _WORD),
        axis=axis,
        place=place,
        first_cut=features.searchsorted(features),
        cut_of=cut_of,
        by_cut=by_cut,
        by_word=by_word,
        salts=np.random.default_rng(0).integers(0, 2**64, (n_words, 2), np.uint64),
        part=np.empty(n_words, np.int32),
        key=np.empty(2, np.int64),
    )


def _cuts_of(places: Ints) -> tuple[Ints, Ints]:
    """The axis and the place of every cut."""
    ordered = np.sort(places)
    axis, row = np.divmod(np.flatnonzero(np.diff(ordered) > 0), places.shape[1] - 1)
    return axis, ordered[axis, row].astype(np.int64)


def as_words(masks: Bools, y: Ints) -> Ints:
    """Masks of rows, which are in order of class, as words. Each class starts a new word."""
    n_first = int(np.count_nonzero(y == 0))
    second = -(-n_first // _WORD) * _WORD
    padded = np.zeros((len(masks), second + -(-(len(y) - n_first) // _WORD) * _WORD), np.bool_)
    padded[:, :n_first], padded[:, second : second + len(y) - n_first] = np.hsplit(masks, [n_first])
    return np.packbits(padded, axis=1).view(np.int32)


@subkernel
def take_side(table: BitTable, rows: Ints, cut: int, side: int, target: Ints) -> None:
    """Put one side of a cut in `target`, and its key in `key`."""
    left, salts, key_a, key_b = table.by_cut[cut], table.salts, np.uint64(0), np.uint64(0)
    for w in range(len(rows)):
        target[w] = rows[w] & (left[w] ^ -side)
    for w in range(len(rows)):
        key_a += _mixed(np.uint64(target[w]) ^ salts[w, 0])
        key_b += _mixed(np.uint64(target[w]) ^ salts[w, 1])
    table.key[0], table.key[1] = np.int64(key_a), np.int64(key_b)


@subkernel
def _mixed(value: np.uint64) -> np.uint64:
    for _ in range(2):
        value *= _MIX
        value ^= value >> np.uint64(32)
    return value


@subkernel
def _count_vector(table: BitTable, rows: Ints, offset: int) -> tuple[Lanes, Lanes]:
    """The rows of each class that are left of each of sixteen cuts."""
    by_word, stride = table.by_word, table.by_word.shape[1]
    first = second = splat(by_word, 0)
    for w in range(table.boundary):
        first = first + count_shared_bits(
            splat(by_word, rows[w]), load(by_word, w * stride + offset)
        )
    for w in range(table.boundary, len(rows)):
        second = second + count_shared_bits(
            splat(by_word, rows[w]), load(by_word, w * stride + offset)
        )
    return first, second


@subkernel
def count_cuts(table: BitTable, rows: Ints, counts: Ints) -> tuple[int, int]:
    """Fill (2, padded cuts) with each class's rows left of each cut. Return each class's rows."""
    stride = table.by_word.shape[1]
    for offset in range(0, stride, WIDTH):
        first, second = _count_vector(table, rows, offset)
        store(counts, offset, first)
        store(counts, stride + offset, second)
    return int(counts[0, len(table.axis)]), int(counts[1, len(table.axis)])


@subkernel
def errors_of_sides(table: BitTable, rows: Ints, counts: Ints, cut: int) -> tuple[int, int]:
    """The fewest errors on each side of a cut with one more split. Call `count_cuts` first."""
    part, by_word, stride, whole = (
        table.part,
        table.by_word,
        table.by_word.shape[1],
        len(table.axis),
    )
    for w in range(len(rows)):
        part[w] = rows[w] & table.by_cut[cut, w]
    left_0, left_1 = splat(by_word, counts[0, cut]), splat(by_word, counts[1, cut])
    right_0 = splat(by_word, counts[0, whole]) - left_0
    right_1 = splat(by_word, counts[1, whole]) - left_1
    on_left, on_right, zero = left_0, right_0, splat(by_word, 0)
    for offset in range(0, stride, WIDTH):
        a, b = _count_vector(table, part, offset)
        on_left = smaller(on_left, smaller(a, b) + smaller(left_0 - a, left_1 - b))
        a, b = load(counts, offset) - a, load(counts, stride + offset) - b
        on_right = smaller(on_right, smaller(a, b) + smaller(right_0 - a, right_1 - b))
    return -int(largest(zero - on_left)), -int(largest(zero - on_right))


@subkernel
def is_new_division(table: BitTable, rows: Ints, counts: Ints, cut: int) -> bool:
    """Whether a cut divides the rows, and does so unlike the earlier cuts of its column."""
    whole = len(table.axis)
    size, n_left = counts[0, whole] + counts[1, whole], counts[0, cut] + counts[1, cut]
    if n_left == 0 or n_left == size:
        return False
    for other in range(table.first_cut[cut], cut):
        n_other = counts[0, other] + counts[1, other]
        if n_other == n_left or n_other == size - n_left:
            differs = agrees = 0
            for w in range(len(rows)):
                unlike = table.by_cut[cut, w] ^ table.by_cut[other, w]
                differs, agrees = differs | rows[w] & unlike, agrees | rows[w] & ~unlike
            if differs == 0 or agrees == 0:
                return False
    return True
