"""The command group, and what its commands share."""

import io
import json
import sys
from pathlib import Path
from typing import Any

import click

from adaptive import __version__, process
from adaptive.errors import InputError

process.tune()


_BY_JOB = {
    "Every day": {
        "review": "Read the new records, and recommend today's work.",
        "explain": "Say why one case has its action.",
        "approve": "Record the recommended subsamples and stops as decided.",
        "override": "Hold, stop or order cases, whatever is recommended.",
        "undo": "Take back an approval or an override.",
        "lists": "Write a printable list for each interviewer.",
        "serve": "Do all this in a browser, and take records over HTTP.",
    },
    "Starting": {
        "demo": "Write a simulated study, and review it.",
        "init": "Draft study.toml from your own files.",
        "validate": "Find mistakes in study.toml and the files.",
    },
    "Results": {
        "estimate": "Estimate each outcome, with its 95% interval.",
        "report": "Write the report for managers and clients.",
        "weights": "Write weights, replicate weights and imputations.",
        "areas": "Estimate small areas.",
        "check": "Test the statistical models against a slow, exact fit.",
    },
    "Trying a change": {
        "simulate": "Compare scenarios for the rest of fieldwork.",
        "power": "Give the chance of reaching a precision.",
        "replay": "Judge the forecasts and advice on a finished survey.",
        "agents": "Fit the simulator's households to your call records.",
    },
    "Case management systems": {
        "pull": "Fetch records from the system's server.",
        "push": "Send approved decisions to the system's server.",
        "worklist": "Write today's work as a file that the system imports.",
    },
    "The store": {
        "intake": "Read the new records without reviewing.",
        "history": "List who did what, and when.",
        "show": "Show a past review.",
        "backup": "Copy the store and the settings to one file.",
        "restore": "Put a backup in the place of the store.",
        "erase": "Remove one person's records.",
    },
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, commands in _BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(8), summary) for name, summary in commands.items()])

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
