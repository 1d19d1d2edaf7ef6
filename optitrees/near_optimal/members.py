"""Pick trees from a selection: the best, the most unlike, and a random few."""

import itertools
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from optitrees.engines.near_optimal.counting import Census
from optitrees.engines.near_optimal.graph import Selection
from optitrees.engines.near_optimal.ranking import ranked
from optitrees.model.arrays import Floats
from optitrees.model.tree import Tree
from optitrees.near_optimal.source import Source
from optitrees.objectives.base import ALL_ROWS

#: The search for the next best tree gives up after so many in a row with a useless split.
_MOST_USELESS = 5000
#: `diverse` chooses among so many drawn trees, and the best that lack a column of the best.
_POOL = 300
#: It compares their answers on at most so many rows.
_MOST_COMPARED = 10_000


class Members:
    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.selection = source, selection

    def without(self, *features: int) -> "Members":
        return Members(self.source, self.selection.without(*features))

    @cached_property
    def census(self) -> Census:
        return Census(self.source.forest, self.selection)

    @cached_property
    def first(self) -> Tree | None:
        """A tree of least objective; None if there is no tree at all."""
        shape = next(ranked(self.source.forest, self.selection), None)
        return None if shape is None else self.source.tree(shape)

    def drawn(self, k: int, rng: np.random.Generator) -> list[Tree]:
        return [self.source.tree(self.census.drawn(rng)) for _ in range(k if self.first else 0)]

    def in_order(self) -> Iterator[Tree]:
        trees = map(self.source.tree, ranked(self.source.forest, self.selection))
        return self.distinct(self._useful(trees))

    def distinct(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """The trees that answer some training row unlike each earlier one."""
        seen = set[int]()
        for tree in trees:
            if (key := hash((self.answers(tree).round(10) + 0.0).tobytes())) not in seen:
                seen.add(key)
                yield tree

    def answers(self, tree: Tree) -> Floats:
        """What a tree predicts for each training row: a label, a class share or a number."""
        problem = self.source.problem
        leaves = problem.leaves(tree)
        sums = problem.objective.sums(problem.dataset, ALL_ROWS, leaves, tree.n_nodes)
        values: Any = problem.objective.leaf_value(sums)
        if values.dtype.kind == "i":
            values = problem.objective.labels(sums, tree.labels)
        return np.asarray(values.reshape(tree.n_nodes, -1)[leaves, -1], np.float64)

    def diverse(self, k: int) -> list[Tree]:
        """From the best tree on, each is the furthest from the nearest of those before it.

        The distance is the share of their columns that only one of two trees asks, plus how much
        their answers differ.
        """
        pool = list(itertools.islice(self.in_order(), k))
        if len(pool) < max(k, 2):
            return pool
        others = [self.without(feature).first for feature in sorted(pool[0].features_used)]
        others += self.drawn(_POOL, np.random.default_rng(0))
        pruned = [self.source.pruned(tree) for tree in others if tree]
        pruned = [tree for tree in pruned if self.selection.required <= tree.features_used]
        pool = list(self.distinct(pool + sorted(pruned, key=self.source.problem.evaluate)))
        columns, chosen = [tree.features_used for tree in pool], [0]
        step = 1 + self.source.problem.dataset.n_rows // _MOST_COMPARED
        answers = np.array([self.answers(tree)[::step].astype(np.float32) for tree in pool])
        is_label, nearest = (answers == answers.round()).all(), np.full(len(pool), np.inf)
        while len(chosen) < k:
            own, gaps = columns[chosen[-1]], abs(answers - answers[chosen[-1]])
            unlike = (gaps > 0 if is_label else gaps / (np.ptp(answers) or 1)).mean(axis=1)
            unshared = [len(own ^ other) / max(len(own | other), 1) for other in columns]
            nearest = np.minimum(nearest, unlike + unshared)
            nearest[chosen] = -1
            chosen.append(int(nearest.argmax()))
        return [pool[index] for index in chosen]

    def _useful(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        n_useless = 0
        for tree in trees:
            if self.source.pruned(tree).n_splits == tree.n_splits:
                n_useless = 0
                yield tree
            elif (n_useless := n_useless + 1) == _MOST_USELESS:
                warnings.warn(
                    f"The next {_MOST_USELESS:,} trees all have a useless split, so the search for "
                    "further ones was given up. A complexity above tolerance rules such trees out.",
                    stacklevel=4,
                )
                return
