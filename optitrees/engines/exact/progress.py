"""The progress bar of the exact search: root splits settled, incumbent and bound."""

from typing import Any

from optitrees.engines.exact import frontier as front
from optitrees.engines.scan.intervals import HIGH, LOW


class Progress:
    """Shows nothing unless `verbose`. `cap` is the cost of the warm start."""

    def __init__(self, verbose: bool, unit: int, cap: int) -> None:
        self.unit, self.cap = unit, cap
        self.bar: Any = None
        if verbose:
            from tqdm import tqdm

            self.bar = tqdm(
                total=1, desc="Exact search", bar_format="{l_bar}{bar}| {elapsed}{postfix}"
            )

    def show_frontier(self, frontier: front.Frontier) -> None:
        if self.bar is None:
            return
        state = frontier.state
        slots = frontier.slots[: state[front.N_SLOTS]].copy()
        slots = slots[slots[:, front.STATUS] != front.FREE]
        settled = 1 - (slots[:, HIGH] - slots[:, LOW] - 1).sum() / max(1, state[front.N_CUTS])
        best = int(state[front.BEST])
        self.show(best, slots[:, front.BOUND].min(initial=best), max(settled, self.bar.n))

    def show(self, best: int, bound: int, settled: float | None = None) -> None:
        if self.bar is not None:
            best = min(best, self.cap)
            self.bar.n = self.bar.n if settled is None else min(settled, 1)
            self.bar.set_postfix(incumbent=best / self.unit, bound=min(bound, best) / self.unit)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
