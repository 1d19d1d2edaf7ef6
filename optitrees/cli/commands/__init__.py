"""The commands, one to a file. A command's docstring is its help."""

from importlib import metadata
from typing import Annotated

import typer

from optitrees.cli.commands.alternatives import alternatives
from optitrees.cli.commands.edit import edit, recount
from optitrees.cli.commands.explain import explain
from optitrees.cli.commands.fit import fit
from optitrees.cli.commands.policy import policy
from optitrees.cli.commands.predict import predict
from optitrees.cli.commands.regress import regress
from optitrees.cli.commands.show import show
from optitrees.cli.commands.survival import survival
from optitrees.cli.commands.triage import triage
from optitrees.cli.commands.validate import validate
from optitrees.cli.commands.warmup import warmup
from optitrees.cli.options import flag
from optitrees.cli.writing import emit

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(fit)
app.command()(regress)
app.command()(survival)
app.command()(predict)
app.command()(show)
app.command()(triage)
app.command()(validate)
app.command()(policy)
app.command()(edit)
app.command()(recount)
app.command()(alternatives)
app.command()(explain)
app.command()(warmup)


def _show_version(asked: bool) -> None:
    if asked:
        emit(f"optitrees {metadata.version('optitrees')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, flag("Show the version.", "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Optimal decision trees, from a table."""
