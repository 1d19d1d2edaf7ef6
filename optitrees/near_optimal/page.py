"""The page of a set, with the best tree for whichever tests a reader has.

If the best tree without some columns asks none of some others, it is the best without those too. So
it is enough to leave out, in turn, each column of each best tree. That ends long before all the
combinations are tried. If it has to stop sooner, the page says which answers are unproven.
"""

from collections import deque
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from optitrees.export import html, wording
from optitrees.export.files import FilePath
from optitrees.export.labelling import Words
from optitrees.model.tree import Tree
from optitrees.near_optimal import plot, report
from optitrees.near_optimal.families import family_of
from optitrees.near_optimal.members import Members

#: The most trees on a page, the most combinations to try, and the most options to read for them.
MOST_TREES, _MOST_TRIES, _MOST_WORK = 150, 3000, 2 * 10**8
#: A row is disputed if fewer than this share of the trees answer as the best does.
_AGREED = 0.9


class Choices(NamedTuple):
    trees: list[Tree]
    #: For each set of columns that was left out, the index of the best tree; None if there is none.
    best_without: dict[frozenset[int], int | None]


def choices_of(members: Members, most_trees: int) -> Choices:
    trees: list[Tree] = []
    best_without: dict[frozenset[int], int | None] = {}
    n_searches = max(8, _MOST_WORK // (len(members.selection.graph.options) + 10**5))
    waiting, queued = deque([frozenset[int]()]), set[frozenset[int]]()
    asked: list[set[int]] = []
    for _ in range(_MOST_TRIES):
        if not (waiting and n_searches and len(trees) < most_trees):
            break
        absent = waiting.popleft()
        known = [
            index
            for fewer, index in best_without.items()
            if fewer <= absent and (index is None or not asked[index] & absent)
        ]
        if not known:
            n_searches -= 1
            tree = members.without(*absent).first
            known = [None if tree is None else len(trees)]
            best_without[absent] = known[0]
            trees += [tree] if tree else []
            asked += [tree.features_used] if tree else []
        if known[0] is not None:
            following = [absent | {feature} for feature in sorted(asked[known[0]])]
            waiting += [more for more in following if more not in queued]
            queued.update(following)
    return Choices(trees, best_without)


def render(
    members: Members,
    facts: report.Facts,
    agreement: pd.Series | None,
    path: FilePath | None,
    title: str | None,
    words: Words,
) -> str:
    source, extent = members.source, members.source.extent
    trees, best_without = choices_of(members, MOST_TREES)
    families = [family_of(source, tree) for tree in trees]
    models = [family.tree._model(**words) for family in families]
    own_names, noun = source.problem.dataset.schema.names, words.get("noun", "rows")
    labels = {str(name): str(text) for name, text in (words.get("labels") or {}).items()}
    names = [labels.get(name, name) for name in own_names]
    usage = facts.usage.rename(index=labels)
    features = [own_names.index(name) for name in facts.usage.index]
    in_reach = members.selection.features_in_reach()
    cards = [
        {
            "model": model,
            "objective": family.tree.objective_,
            "columns": sorted(map(int, tree.features_used)),
            "ranges": family._sentences(model),
        }
        for tree, family, model in zip(trees, families, models, strict=True)
    ]
    data: dict[str, Any] = {
        "trees": [{key: card[key] for key in ("objective", "columns")} for card in cards],
        "proofs": [[sorted(map(int, absent)), index] for absent, index in best_without.items()],
        "isComplete": extent.shortfall is None,
    }
    return html.render(
        "near_optimal/page.html",
        path,
        title=f"The other good {extent.kind}s" if title is None else title,
        extent=extent,
        noun=noun,
        headline=report.headline(members, facts.count_range, names),
        scope=report.scope(members, noun),
        columns=report.columns(facts._replace(usage=usage)),
        tests=[(j, names[j]) for j in features if j in in_reach],
        cards=cards,
        data=data,
        usage_picture=plot.plot_usage(usage, extent, None, Figure).figure,
        disputes=None if agreement is None else _disputes(agreement, members, noun),
    )


def _disputes(agreement: pd.Series, members: Members, noun: str) -> tuple[str, Any]:
    extent, n_disputed = members.source.extent, int((agreement < _AGREED).sum())
    about = "" if agreement.name == "agreement" else "about "
    sentence = (
        f"For {about}{n_disputed:,} of the {wording.rows(len(agreement), noun)} of training, more "
        f"than a tenth of these {extent.kind}s answer unlike the best one."
    )
    return sentence, plot.plot_agreement(agreement, extent, f"training {noun}", None, Figure).figure
