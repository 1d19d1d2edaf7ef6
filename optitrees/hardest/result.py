"""What `explain_hardest` returns, and its report as text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optitrees.classifier import OptimalTreeClassifier
from optitrees.model.arrays import Floats

_MOST_IN_REPORT = 5


@dataclass(frozen=True, eq=False, repr=False)
class HardestRows:
    """The rows that a model finds hardest, and the subgroups that they fall in. Print it to read.

    Attributes
    ----------
    subgroups : DataFrame
        One line for each leaf of `tree`, measured on the held-out rows and ranked by
        ``hard_rate_low``. It has ``rule`` and ``n_rows``; then ``row_share``, ``hard_rate``,
        ``lift``, ``mean_loss`` and ``loss_share``, each with a 95% interval in ``_low`` and
        ``_high``; then ``p_value``, ``confirmed`` and ``leaf``. Intervals and p-values are
        corrected for the number of subgroups. Only a confirmed line is a finding.
    p_value : float
        Against "the columns say nothing about which rows are hard": the least of the subgroups'.
    importances : Series
        Each column's share in telling hard rows from easy on the held-out rows, largest first. All
        are 0 if no subgroup is confirmed.
    hard_mask : ndarray of bool
        The ``round(hard_fraction * n)`` hardest rows.
    losses : ndarray of float
        Each row's loss under a model that never saw it.
    held_out : ndarray of bool
        The rows that measured the subgroups. The tree was grown on the others.
    estimator : estimator
        The model, fitted to all rows. It predicts from a table like X, through a pipeline if the
        table had to be encoded.
    tree : OptimalTreeClassifier
        Its classes are False for easy and True for hard. Its own counts are of the rows that it was
        grown on, so they flatter it.
    hard_fraction : float
        The share of the rows that are hard.
    model_name, loss_name : str
        The model and its loss, as the report names them.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from optitrees import explain_hardest
    >>> X, y = make_regression(n_samples=200, n_features=3, random_state=0)
    >>> print(explain_hardest(X, y, random_state=0).summary)
    No subgroup found: the model predicts every row exactly, so none is harder than another.
    """

    subgroups: pd.DataFrame
    p_value: float
    importances: pd.Series
    hard_mask: NDArray[np.bool_]
    losses: Floats
    held_out: NDArray[np.bool_]
    estimator: Any
    tree: OptimalTreeClassifier
    hard_fraction: float
    model_name: str
    loss_name: str

    def hardest_subgroup(self, X: Any) -> NDArray[np.bool_]:
        """Mark the rows of X that are in the top confirmed subgroup; none, if there is none.

        Parameters
        ----------
        X : DataFrame or array
            Any rows, with the columns that `explain_hardest` was given.

        Returns
        -------
        ndarray of bool
        """
        return np.isin(self.tree.apply(X), self._confirmed["leaf"].head(1))

    @property
    def summary(self) -> str:
        """The finding, in one sentence."""
        count, p_value = len(self._confirmed), _p_value_text(self.p_value)
        if not self.losses.any():
            return (
                "No subgroup found: the model predicts every row exactly, so none is harder than "
                "another."
            )
        if count == 0:
            return f"No subgroup found: the columns do not tell which rows are hard ({p_value})."
        subject = "1 subgroup is" if count == 1 else f"{count} subgroups are"
        return f"{subject} harder than the rest ({p_value})."

    def __repr__(self) -> str:
        lines = [
            self.summary,
            f"Hard rows: the {100 * self.hard_fraction:.3g}% of {len(self.losses):,} with the "
            f"largest {self.loss_name} under {self.model_name}.",
            f"Figures are from {self.held_out.sum():,} rows that the tree never saw.",
        ]
        confirmed = self._confirmed
        for rank, subgroup in enumerate(confirmed.head(_MOST_IN_REPORT).itertuples(), start=1):
            lines += ["", f"{rank}. {subgroup.rule}", *self._describe(subgroup)]
        if len(confirmed) > _MOST_IN_REPORT:
            lines += ["", f"{len(confirmed) - _MOST_IN_REPORT} more are in .subgroups."]
        columns = self.importances[self.importances >= 0.005].head(_MOST_IN_REPORT)
        if len(columns):
            shares = ", ".join(f"{name} {share:.0%}" for name, share in columns.items())
            lines += ["", f"Columns that matter: {shares}"]
        return "\n".join(lines)

    @property
    def _confirmed(self) -> pd.DataFrame:
        return self.subgroups[self.subgroups["confirmed"]]

    def _describe(self, subgroup: Any) -> list[str]:
        overall = self.losses[self.held_out].mean()
        return [
            f"   rows       {subgroup.n_rows:,}, or {subgroup.row_share:.1%}",
            f"   hard       {subgroup.hard_rate:.0%} ({subgroup.hard_rate_low:.0%} to "
            f"{subgroup.hard_rate_high:.0%}), {subgroup.lift:.1f} times the average",
            f"   mean loss  {_figure(subgroup.mean_loss)} ({_figure(subgroup.mean_loss_low)} to "
            f"{_figure(subgroup.mean_loss_high)}), against {_figure(overall)} overall; "
            f"{subgroup.loss_share:.0%} of the total loss",
        ]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def _p_value_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
