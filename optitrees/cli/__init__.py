"""The `optitrees` command."""

from optitrees.cli.main import main

__all__ = ["main"]
