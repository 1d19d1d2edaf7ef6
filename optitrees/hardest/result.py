"""What `explain_hardest` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optitrees.classifier import OptimalTreeClassifier
from optitrees.export.files import FilePath
from optitrees.hardest import report
from optitrees.model.arrays import Floats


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
        The ``round(hard_fraction * n)`` hardest rows. Under unpenalised stable regression this is
        the model's own ``hard_mask_``; otherwise it marks the largest `losses`.
    losses : ndarray of float
        Each row's loss under a model that never saw it. The tree and `subgroups` rest on these.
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

        Examples
        --------
        >>> from optitrees import explain_hardest
        >>> X = pd.DataFrame({"night": [False, True] * 200})
        >>> y = np.random.default_rng(0).normal(size=400) * (1 + 5 * X["night"])
        >>> explain_hardest(X, y, random_state=0).hardest_subgroup(X[:3]).tolist()
        [False, True, False]
        """
        return np.isin(self.tree.apply(X), self._confirmed["leaf"].head(1))

    @property
    def summary(self) -> str:
        """The finding, in one sentence."""
        count, p_value = len(self._confirmed), report.p_value(self.p_value)
        if not self.losses.any():
            return (
                "No subgroup found: the model predicts every row exactly, so none is harder than "
                "another."
            )
        if count == 0:
            return f"No subgroup found: none is clearly harder than the rest ({p_value})."
        subject = "1 subgroup is" if count == 1 else f"{count} subgroups are"
        return f"{subject} harder than the rest ({p_value})."

    def to_html(self, path: FilePath | None = None) -> str:
        """The report as one page, which works offline and prints well.

        Parameters
        ----------
        path : str or Path, optional
            A file to write the page to.

        Returns
        -------
        str
            The page.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from optitrees import explain_hardest
        >>> found = explain_hardest(*load_diabetes(return_X_y=True), random_state=0)
        >>> found.to_html().splitlines()[0]
        '<!DOCTYPE html>'
        """
        from optitrees.export.html import render

        return render(
            "hardest/page.html",
            path,
            title="The hardest rows",
            found=self,
            report=report,
            method=self._method,
            overall_loss=self._overall_loss,
        )

    def __repr__(self) -> str:
        findings = report.findings(self._confirmed, self.importances, self._overall_loss)
        return "\n".join([self.summary, *self._method, *findings])

    @property
    def _method(self) -> list[str]:
        lines = [
            f"Hard rows: the {100 * self.hard_fraction:.3g}% of {len(self.losses):,} with the "
            f"largest out-of-fold {self.loss_name} under {self.model_name}.",
            f"Figures are from {self.held_out.sum():,} rows that took no part in the search.",
        ]
        if self.loss_name == "log loss" and 0 < self.losses.max() < np.log(2):
            lines.append("Every row is classified correctly: hard rows are only the least certain.")
        return lines

    @property
    def _confirmed(self) -> pd.DataFrame:
        return self.subgroups[self.subgroups["confirmed"]]

    @property
    def _overall_loss(self) -> float:
        return float(self.losses[self.held_out].mean())
