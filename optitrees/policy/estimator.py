"""`OptimalPolicyTree`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from optitrees.export.leaves.arms import ArmLeaves
from optitrees.fit import parameters
from optitrees.fit.allowed import AUTO, check_parameters, whole_number
from optitrees.fit.pipeline import Fitted, Posed, fit_tree
from optitrees.model.table import as_table
from optitrees.objectives.regret import REGRET
from optitrees.policy import inputs
from optitrees.policy.editing import EditablePolicy, with_mean_rewards
from optitrees.problem.fingerprint import fingerprint
from optitrees.problem.outcome import warn_if_out_of_step
from optitrees.problem.problem import Problem
from optitrees.problem.training import check_sample_weight, target_data

_ALLOWED = (
    parameters.SHARED
    | parameters.CONSTRAINTS
    | parameters.MAX_GAP
    | {
        "min_samples_leaf": [AUTO, *parameters.SHARED["min_samples_leaf"]],
        "min_samples_arm": [whole_number(0)],
    }
)
#: What ``min_samples_leaf="auto"`` is while the complexity is tuned, unless people are few.
_LEAF_PEOPLE = 20


class OptimalPolicyTree(EditablePolicy):
    """The small tree that assigns each person an arm so that the total reward is greatest.

    The objective is the regret, as a share of that of the best single arm, plus `complexity` times
    the number of splits. A person's regret is their best reward less that of their arm.

    Parameters
    ----------
    max_depth : int, default=2
        The most splits between the root and a leaf.
    complexity : "auto" or float, default="auto"
        The price of a split. ``"auto"`` chooses it on validation rows, and gives everyone the same
        arm unless a tree does clearly better there.
    min_samples_leaf : "auto", int or float, default="auto"
        The fewest people in a leaf, or their least share. ``"auto"`` is 20 or a tenth of the
        people, whichever is less; and it is 1 if `complexity` is a number.
    min_samples_arm : int, default=0
        The fewest people from each observed arm in a leaf. `fit` then needs `treatment`. The tree
        is ``"optimal"`` if it is as good as the best whose leaves are merely large enough for that.
    monotonic_cst : mapping from column to int, or array of int, optional
        For two arms: 1 if a higher value may never move a person from the second arm to the first,
        and -1 for the reverse.
    split, solver, max_splits, max_hyperplane_features, max_features_used, formulation
        As in `OptimalTreeClassifier`.
    categorical_features, n_restarts, time_limit, n_jobs, random_state, verbose
        As in `OptimalTreeClassifier`.
    thresholds, fixed_splits, max_gap
        As in `OptimalTreeClassifier`.

    Attributes
    ----------
    arms_ : ndarray
        The names of the rewards' columns, or their numbers for an array.
    status_, objective_, lower_bound_, gap_, complexity_, solver_, tree_
        As in `OptimalTreeClassifier`. A proof is about the training rewards. `evaluate_policy` says
        what the policy is worth.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [30, 40, 70, 80]})
    >>> rewards = pd.DataFrame({"surgery": [9, 8, 4, 2], "drug": [6, 6, 5, 5]})
    >>> policy = OptimalPolicyTree(complexity=0).fit(X, rewards)
    >>> policy.predict(X).tolist(), policy.status_
    (['surgery', 'surgery', 'drug', 'drug'], 'optimal')
    """

    _task, _title = "policy", "Policy tree"
    _saved_attributes: ClassVar[Mapping[str, Any]] = {
        "arms_": np.ndarray,
        "_observed": np.ndarray | None,
        "_fingerprint": dict[str, Any],
    }

    def __init__(
        self,
        *,
        max_depth: int = 2,
        split: str = "axis",
        solver: str = "auto",
        complexity: float | str = "auto",
        min_samples_leaf: float | str = "auto",
        min_samples_arm: int = 0,
        max_splits: int | None = None,
        max_hyperplane_features: int | None = None,
        max_features_used: int | None = None,
        formulation: str = "auto",
        categorical_features: Any = "from_dtype",
        n_restarts: int = 100,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        thresholds: Mapping[Any, Any] | None = None,
        fixed_splits: Mapping[str, Any] | None = None,
        monotonic_cst: Any = None,
        max_gap: float = 0.0,
    ) -> None:
        self.max_depth = max_depth
        self.split = split
        self.solver = solver
        self.complexity = complexity
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_arm = min_samples_arm
        self.max_splits = max_splits
        self.max_hyperplane_features = max_hyperplane_features
        self.max_features_used = max_features_used
        self.formulation = formulation
        self.categorical_features = categorical_features
        self.n_restarts = n_restarts
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.thresholds = thresholds
        self.fixed_splits = fixed_splits
        self.monotonic_cst = monotonic_cst
        self.max_gap = max_gap

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        treatment: Any = None,
        groups: Any = None,
    ) -> Self:
        """Find the policy.

        At Ctrl-C the estimator is left fitted with the best tree so far, and the interrupt goes on.

        Parameters
        ----------
        X : DataFrame or array of shape (people, columns)
            What is known before the treatment is chosen.
        y : DataFrame or array of shape (people, arms)
            The rewards, which are maximised. `estimate_rewards` makes them from a study.
        sample_weight : array of shape (people,), optional
            How much each person matters. Leaf sizes count people, whatever their weights. Rows of
            weight zero are dropped.
        treatment : array of shape (people,), optional
            The arm that each person was observed in, named as in the rewards.
        groups : array of shape (people,), optional
            Rows with the same value, such as one clinic's, stay in one fold while the complexity is
            chosen.
        """
        self._check_parameters()
        settings = parameters.settings_of(self)
        problem, keep = self._pose(X, y, sample_weight, groups, treatment)
        fitted = fit_tree(problem, parameters.strategy_of(self), settings)
        keep(self, fitted)
        assert problem.dataset.target is not None
        share_left = replace(problem, complexity=0.0).evaluate(fitted.tree)
        inputs.warn_if_drowned(problem.dataset.target, share_left)
        if fitted.stop == "interrupted":
            raise KeyboardInterrupt
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The arm for each row: the name of its column of rewards, or its index in an array."""
        leaves = self.apply(X)
        return self.arms_[self.tree_.labels][leaves]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean reward of the arms that the policy gives these rows."""
        leaves = self.apply(X)
        rewards = inputs.rewards_of_arms(y, self.arms_, len(leaves))
        warn_if_out_of_step(X, rewards=y, sample_weight=sample_weight)
        received = rewards[np.arange(len(leaves)), self.tree_.labels[leaves]]
        return float(np.average(received, weights=check_sample_weight(sample_weight, len(leaves))))

    def _check_parameters(self) -> None:
        check_parameters(self, _ALLOWED)

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, treatment: Any = None
    ) -> Posed:
        problem, arms = self._problem(X, y, sample_weight, treatment, groups)
        record = fingerprint(replace(problem.dataset, y=0 * problem.dataset.y))

        def keep(model: Self, fitted: Fitted) -> None:
            model._set_outcome(fitted.verdict, fitted.complexity, fitted.solver)
            model.arms_, model._observed = arms, None if treatment is None else fitted.tree.counts
            model._fingerprint = record
            model._set_tree(problem.dataset.schema, with_mean_rewards(problem, fitted.tree))

        return Posed(problem, keep)

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, treatment: Any, groups: Any
    ) -> tuple[Problem, NDArray[Any]]:
        table = as_table(X)
        arms, rewards = inputs.reward_table(y, len(table))
        others = {"sample_weight": sample_weight, "treatment": treatment, "groups": groups}
        warn_if_out_of_step(table, rewards=y, **others)
        if treatment is None and self.min_samples_arm:
            raise ValueError(
                "min_samples_arm counts the people who were observed in each arm. Pass those arms, "
                "as in fit(X, rewards, treatment=treatment)."
            )
        observed = None if treatment is None else inputs.arm_codes(treatment, arms, len(table))
        data = target_data(
            table, rewards, sample_weight, self.categorical_features, groups, observed
        )
        least = max(1, min(_LEAF_PEOPLE, data.n_rows // 10)) if self.complexity == "auto" else 1
        problem = parameters.problem_of(self, data, REGRET, auto_leaf=least)
        if self.min_samples_arm:
            problem = _with_least_of_each_arm(problem, arms, int(self.min_samples_arm))
        return parameters.with_constraints(self, problem), arms

    def _summary(self) -> ArmLeaves:
        return ArmLeaves(self.tree_, self.arms_, self._observed)

    def _labels_and_shares(self) -> tuple[NDArray[Any], None]:
        return self.arms_, None

    def _note(self, noun: str = "rows") -> str:
        return f"Apparent gains are of the training {noun}, and are no evidence of a benefit."

    def _check_loaded(self) -> None:
        shape = self.tree_.n_nodes, len(self.arms_)
        if self._summary().mean_rewards.shape != shape or self.tree_.labels.max() >= shape[1]:
            raise ValueError("its nodes do not have a reward for each of its arms")
        if self._observed is not None and self._observed.shape != shape:
            raise ValueError("its counts of people are not those of its nodes and arms")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def _with_least_of_each_arm(problem: Problem, arms: NDArray[Any], least: int) -> Problem:
    """A leaf with so many of each arm has a least size too, and the engines can keep that."""
    sizes = np.bincount(problem.dataset.y, minlength=len(arms))
    if sizes.min() < least:
        raise ValueError(
            f"Arm {arms.tolist()[sizes.argmin()]!r} has only {sizes.min():,} people, but "
            f"min_samples_arm asks for {least:,} in every leaf. Lower it, or drop that arm."
        )
    leaf_size = max(problem.min_samples_leaf, least * len(arms))
    return replace(problem, min_samples_class=least, min_samples_leaf=leaf_size)
