"""Find the rows that a model predicts worst, and say who they are."""

from optitrees.hardest.explain import explain_hardest
from optitrees.hardest.result import HardestRows

__all__ = ["HardestRows", "explain_hardest"]
