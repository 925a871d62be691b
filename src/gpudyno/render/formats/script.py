"""The user's batch script, with the next command or the tuned launch in it."""

import re

from gpudyno.model.errors import GpudynoError
from gpudyno.model.job import NOT_CORRECTED
from gpudyno.model.report import Report
from gpudyno.model.secrets import REMOVED
from gpudyno.model.tuning import Tuning


def draw(report: Report) -> str:
    script = _tuned(report.tuning) if report.tuning else _explained(report)
    if not script.lstrip().startswith("#"):
        raise GpudynoError("an anonymized report does not hold the batch script")
    if REMOVED in script:
        raise GpudynoError(
            "the script holds a password or token, which is never copied; change its lines by hand"
        )
    return f"{script}\n"


def _tuned(tuning: Tuning) -> str:
    script = tuning.script_for(tuning.leader)
    if not (tuning.gain and tuning.gain.proven):
        raise GpudynoError("`tune` has not proved a better launch, so there is no corrected script")
    if not script:
        raise GpudynoError("this result has a better launch line, but no corrected script")
    return script.text


def _explained(report: Report) -> str:
    scripts = {run.next.script for run in report.runs if run.next and run.next.script}
    # A finding that gives cores back is no part of the next command, and has a script of its own.
    scripts = scripts or {
        found.try_
        for found in report.findings
        if found.fix and found.try_ and found.try_.lstrip().startswith("#") and "\n" in found.try_
    }
    if not scripts:
        raise GpudynoError(_why_none(report))
    if len(scripts) > 1:
        raise GpudynoError(
            f"these logs give {len(scripts)} different scripts; explain one log with its script"
        )
    return scripts.pop()


def _why_none(report: Report) -> str:
    notes = (note for run in report.runs for note in (*run.notes, *(run.next.notes if run.next else ())))
    if refusal := next((note for note in notes if note.startswith(NOT_CORRECTED)), None):
        return f"there is no corrected script, as {refusal.removeprefix(NOT_CORRECTED).removesuffix('.')}"
    if any(run.job for run in report.runs):
        return "no finding changes the batch script, so there is no corrected one"
    if script := next(
        (each for each in report.skipped if re.match(r"it is a (batch )?script", each.reason)), None
    ):
        return f"there is no corrected script for {script.name}: {script.reason}"
    if report.jobs:
        return "there is no corrected script, as no log was matched to the job's batch script"
    if report.runs and not any(found.fix for found in report.findings):
        return "no finding changes the launch line, so there is no corrected script"
    return "a corrected script needs the job's log and its script: gpudyno explain LOG job.sh"
