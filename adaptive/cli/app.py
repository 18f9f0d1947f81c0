"""The command group, and what its commands share."""

import io
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from adaptive import __version__
from adaptive.errors import InputError

# The engine runs whole models side by side, and BLAS's own threads would only fight them for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a scheduler's log may lack the letters of a name
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="adaptive-survey")
def app() -> None:
    """Decide each morning which survey cases to work, how, and which to subsample or stop."""


study_folder = click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")


def echo_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))
