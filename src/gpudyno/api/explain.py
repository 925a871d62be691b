"""Explains runs from their logs."""

import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from msgspec.structs import replace

from gpudyno.api.arguments import File, expanded
from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Finding, Skipped
from gpudyno.model.health_log import HealthLog
from gpudyno.model.job import JobScript
from gpudyno.model.measurement import Measurement
from gpudyno.model.report import Report
from gpudyno.model.run import Run
from gpudyno.model.sources import numbered
from gpudyno.model.trace import Trace
from gpudyno.model.units import counted
from gpudyno.readers.batch import read_each
from gpudyno.readers.folders import sources
from gpudyno.readers.inputs import name_of
from gpudyno.readers.recognition import Found, read_source
from gpudyno.readers.traces import TraceFile

_JOB_OUTPUT = re.compile(r"\d[^/]*\.(?:out|err)$|\.[oe]\d+$")
_FEW_FILES = 20
_PASTED = "pasted text"

Input = File | bytes | IO[Any]


def explain(
    *paths: Input | Iterable[Input], progress: Callable[[str, float], None] | None = None, workers: int = 1
) -> Report:
    """Read logs and traces, name what slowed each run, and say how runs of one system scale.

    A path is a file, compressed or not, a folder, or "-" for standard input. In its place may stand an
    open file, the text itself, or a list or generator of any of these. A file that cannot be read
    is listed in the report's `skipped`; if none can be, GpudynoError says why.
    Hundreds of files are shared among up to `workers` forked processes.
    """
    files, found = _read_in_memory(expanded(paths))
    names = sources(files)
    for position, items in enumerate(read_each(names, workers)):
        found += items
        if progress:
            progress(names[position], (position + 1) / len(names))
    if len(names) <= _FEW_FILES and any(_JOB_OUTPUT.search(name) for name in names):
        found = _with_job_logs(found)
    report = explained(found)
    if not (report.sections or report.findings):
        raise GpudynoError(_why_nothing(files, report.skipped))
    return report


def _read_in_memory(inputs: Sequence[Input]) -> tuple[list[File], list[Found]]:
    """The paths among the inputs, and what the texts and open files among them hold."""
    files: list[File] = []
    found: list[Found] = []
    texts = 0
    for each in inputs:
        if isinstance(each, os.PathLike) or (isinstance(each, str) and not _may_be_text(each)):
            files.append(each)
            continue
        file: IO[Any] = (
            io.StringIO(each)
            if isinstance(each, str)
            else io.BytesIO(each)
            if isinstance(each, bytes)
            else each
        )
        if not hasattr(file, "read"):
            raise GpudynoError(
                f"explain takes paths, text and open files, not a value of type {type(each).__name__}"
            )
        if not isinstance(name := getattr(file, "name", None), str) or not name:
            name = f"{_PASTED} {texts}" if (texts := texts + 1) > 1 else _PASTED
        items = read_source(name, traces=True, given=file)
        if isinstance(each, str) and "\n" not in each and all(isinstance(item, Skipped) for item in items):
            files.append(each)  # more likely a mistyped name than a line of a log
        else:
            found += items
    return files, found


def _may_be_text(given: str) -> bool:
    return (" " in given or "\n" in given) and not os.path.lexists(given)


def explained(found: Sequence[Found]) -> Report:
    """The diagnosed report on what the readers found."""
    runs = _without_echoes([item for item in found if isinstance(item, Run)])
    runs = [
        replace(run, source=name) for run, name in zip(runs, numbered([r.source for r in runs]), strict=True)
    ]
    measurements = tuple(item for item in found if isinstance(item, Measurement))
    skipped = [item for item in found if isinstance(item, Skipped)]
    # Jobs often print their script.
    logs = {item.source for item in found if isinstance(item, Run | Measurement)}
    scripts = [item for item in found if isinstance(item, JobScript) and item.source not in logs]
    findings = tuple(item for item in found if isinstance(item, Finding))  # a test that failed has no figure
    traces, unjudged = _summarised([item for item in found if isinstance(item, TraceFile)])
    report = Report(
        command="explain",
        runs=tuple(runs),
        measurements=measurements,
        findings=findings,
        traces=tuple(traces),
        skipped=(*skipped, *unjudged),
    )
    if health_logs := [item for item in found if isinstance(item, HealthLog)]:
        from gpudyno.diagnosis.health_logs import with_health_logs

        report = with_health_logs(report, health_logs)
    return _diagnose_with_scripts(report, scripts) if scripts else _diagnose(report)


def _with_job_logs(found: Sequence[Found]) -> list[Found]:
    """A job's output leads to its program's log, unless that was named too."""
    from gpudyno.api.jobs.follow import with_own_logs

    if any(isinstance(item, Run) and not _JOB_OUTPUT.search(item.source) for item in found):
        return list(found)
    return list(with_own_logs(found))


def _summarised(files: Sequence[TraceFile]) -> tuple[list[Trace], list[Skipped]]:
    if not files:
        return [], []
    from gpudyno.readers.traces.jobs import jobs
    from gpudyno.traces.summary import summarise

    found, skipped = jobs(files)
    return [trace for windows in found for trace in summarise(windows)], skipped


def _diagnose(report: Report) -> Report:
    if len(report.runs) < 2:
        return diagnose(report)
    from gpudyno.diagnosis.scaling import studies

    return diagnose(replace(report, scaling=studies(report.runs)))


def _diagnose_with_scripts(report: Report, files: Sequence[JobScript]) -> Report:
    from gpudyno.launch.jobs import pair_scripts
    from gpudyno.launch.script_edit import with_corrected_script

    of_slurm = {file.source: file for file in files if file.for_slurm}
    pairs = pair_scripts(report.runs, [*of_slurm.values()])
    if len(of_slurm) < len(files):
        pairs = pair_scripts(report.runs, files) | pairs
    used = {pair.run.job.source for pair in pairs.values() if pair.run.job}
    for source, pair in pairs.items():
        if pair.run.job and pair.run.job.source not in of_slurm:  # the rules would take it to ask for one CPU
            pairs[source] = pair._replace(run=replace(pair.run, job=None))
    lack = "none of the logs given is clearly from its job" if report.runs else "its job's log is needed too"
    reason = f"it is a batch script, and {lack}"
    report = _diagnose(
        replace(
            report,
            runs=tuple(pairs[run.source].run if run.source in pairs else run for run in report.runs),
            skipped=(
                *report.skipped,
                *(Skipped(name=f.source, reason=reason) for f in files if f.source not in used),
            ),
        )
    )
    findings, runs = report.findings, {run.source: run for run in report.runs}
    for source, pair in pairs.items():
        runs[source], findings = with_corrected_script(findings, runs[source], pair.script, pair.statement)
    return replace(report, runs=tuple(runs.values()), findings=findings)


def _without_echoes(runs: Sequence[Run]) -> list[Run]:
    """A job's screen output repeats the result that its log gives in full."""
    detailed = {(run.app, run.rate, run.wall_s) for run in runs if run.timers and run.rate}
    return [run for run in runs if run.timers or (run.app, run.rate, run.wall_s) not in detailed]


def _why_nothing(paths: Sequence[File], skipped: Sequence[Skipped]) -> str:
    if not skipped:
        return f"no files in {', '.join(map(str, paths))}" if paths else "name a log to explain"
    others = f"; nor could {counted(len(skipped) - 1, 'other file')} be read" if skipped[1:] else ""
    name = skipped[0].name
    is_job = re.fullmatch(r"[0-9]+(_[0-9]+)?", name) and not os.path.lexists(name)
    hint = f". For a Slurm job, run: gpudyno explain --job {name}" if is_job else ""
    return f"{name_of(name)}: {skipped[0].reason}{others}{hint}"
