"""What every kernel of a search needs to know. All costs are whole numbers, so none is rounded."""

from optitrees.jit.kernel import subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints

#: Above every cost, and small enough to add a few times.
INFINITE = 1 << 60

# Each bound or short cut can be switched off, for the tests, and the optimum must not change.
MONOTONE, NEIGHBOUR, INHERITED, COLUMN, COUNTING = 1, 2, 4, 8, 16
SIMILARITY, EQUAL_ROWS, CACHE, RARE_CLASSES, EARLY_BOUNDS = 32, 64, 128, 256, 512
BETWEEN, BOXES, HARD_ROWS, TWIN_COLUMNS = 1024, 2048, 4096, 8192
ALL_BOUNDS = 2 * TWIN_COLUMNS - 1


class SearchParams(Struct):
    """Each thread has its own, because it also counts the thread's work."""

    #: The cost of one unit of `Rows.weight`.
    scale: int
    split_penalty: int
    #: The bounds that are switched on.
    bounds: int
    #: The axes that are swept for a last split. They are all numeric axes, and the first axis of
    #: each categorical column, which then stands for that column's other axes.
    sweep_axes: Ints
    #: For each of those, whether a last split takes any subset of its places, and not a cut.
    unordered: Bools
    #: One cell. Once it is not 0, every search returns at once, with bounds that still hold.
    stop: Ints
    #: The nodes that have been searched, and the sweeps of an axis.
    n_nodes: int = 0
    n_sweeps: int = 0
    #: All work so far. A step takes very roughly a nanosecond, but does not depend on the machine.
    n_steps: int = 0
    max_steps: int = INFINITE


@subkernel
def count_steps(params: SearchParams, n_steps: int) -> None:
    """Add to the work done, and stop the search once it has used up its steps."""
    params.n_steps += n_steps
    if params.n_steps > params.max_steps:
        params.stop[0] = 1
