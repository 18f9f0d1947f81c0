"""`adaptive init`: from the user's own files to a study.toml."""

import shlex
from datetime import datetime
from pathlib import Path

import click

from adaptive.cli import terminal
from adaptive.cli.app import app, study_folder
from adaptive.errors import InputError

SYSTEMS = "odk, survey-solutions, redcap, limesurvey, surveycto, blaise, quexs, qualtrics or ess"
_DAY = click.DateTime(["%Y-%m-%d"])


@app.command()
@study_folder
@click.option("--frame", metavar="FILE", help="The sample, a row a case. Without it, the cases that have a call.")
@click.option("--calls", metavar="FILE", required=True, help="The call records, or a pattern such as 'calls/*.csv'.")
@click.option("--responses", metavar="FILE", help="The answers so far, or a pattern.")
@click.option("--from", "system", metavar="SYSTEM", help=f"The system that wrote the files: {SYSTEMS}.")
@click.option("--start", type=_DAY, metavar="DAY", help="The first day of fieldwork, such as 2026-03-02.")
@click.option("--end", type=_DAY, metavar="DAY", help="The last day of fieldwork.")
@click.option("--timezone", metavar="ZONE", help="Where fieldwork takes place, such as Europe/London.")
@click.option("--encoding", metavar="NAME", help="Needed only if the files are not UTF-8, UTF-16 or Windows-1252.")
@click.option("--force", is_flag=True, help="Draft again. The present study.toml is kept as study.toml.1, .2, ...")
def init(
    folder: Path,
    frame: str | None,
    calls: str,
    responses: str | None,
    system: str | None,
    start: datetime | None,
    end: datetime | None,
    timezone: str | None,
    encoding: str | None,
    force: bool,
) -> None:
    """Draft study.toml from your own files.

    The files stay where they are and are never changed. To pick a sheet of a workbook, or a file in a zip, write
    FILE#NAME. Whatever the files do not settle is written as "?", and `adaptive review` names it.
    """
    from itertools import count

    from adaptive.intake.drafting import Period, draft_study
    from adaptive.store.outputs import write_bytes, write_text

    target = folder / "study.toml"
    if target.exists() and not force:
        raise InputError(f"{target} exists already. Edit it, or draft it again with --force.")
    period = Period(start and start.date(), end and end.date(), timezone)
    draft = draft_study(
        folder, frame=frame, calls=calls, responses=responses, system=system, period=period, encoding=encoding
    )
    if target.exists():
        kept = next(path for number in count(1) if not (path := folder / f"study.toml.{number}").exists())
        write_bytes(kept, target.read_bytes())
    write_text(target, draft.text())
    lines = [f"Wrote {target}.", ""]
    if draft.questions:
        lines += ['The files do not settle these. Each is marked "?" there:', *(f"- {q}" for q in draft.questions), ""]
    lines.append("Read it through, above all [dispositions] and the covariates.")
    terminal.echo([*lines, f"Then run: adaptive review {shlex.quote(str(folder))}"])
