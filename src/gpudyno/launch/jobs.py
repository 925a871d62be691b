"""Pairs runs with the batch scripts, and the lines in them, that started them."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from gpudyno.launch.launchers import program_name
from gpudyno.launch.sbatch import Script
from gpudyno.launch.script_line import parsed
from gpudyno.launch.script_steps import Steps
from gpudyno.launch.shell import Simple
from gpudyno.model.app import spec
from gpudyno.model.job import BatchJob, JobScript
from gpudyno.model.run import Run
from gpudyno.model.sources import file_of

_ONE_OF_SEVERAL = re.compile(
    r"(?:^| )(?:-multi(?:dir)?|\+replicas|-partition|-ng|--multi-prog|parallel|xargs) "
)
_VARIABLE = re.compile(r"\$(?:\w+|\{[^}]*\}|\([^)]*\))")


class Pair(NamedTuple):
    run: Run  # with its job
    script: Script
    statement: Simple


class Fit(NamedTuple):
    """A command that may have started a run."""

    command: Simple
    name: str | None  # of its input, with * for what the script does not show
    is_named: bool  # whether it surely has the run's input
    likeness: int  # of its arguments to those in the log


def pair_scripts(runs: Sequence[Run], files: Sequence[JobScript]) -> dict[str, Pair]:
    """By source. A line that fits several logs, or a log that fits several scripts, stays unpaired."""
    scripts = [(file.source, Script.parse(file.text), Steps.readable(f"{file.text}\n")) for file in files]
    fits = [
        (run, source, script, steps, fit.command)
        for run in runs
        for source, script, steps in scripts
        if len(files) == 1 or len(runs) == 1 or PurePath(source).parent == PurePath(run.source).parent
        for fit in fits_of(steps, run)[:1]
    ]
    by_run = Counter(run.source for run, *_ in fits)
    files_by_line: dict[tuple[str, int], set[str]] = {}
    for run, source, *_, command in fits:
        files_by_line.setdefault((source, command.words[0].start), set()).add(file_of(run.source))
    return {
        run.source: Pair(_with_job(run, _job(script, source, steps, command)), script, command)
        for run, source, script, steps, command in fits
        if by_run[run.source] == 1 and len(files_by_line[source, command.words[0].start]) == 1
    }


def fits_of(steps: Steps, run: Run) -> list[Fit]:
    """The likeliest comes first, and of equals the last in the script."""
    wanted, logged = program_name(run.input_name or ""), (run.command or "").split()[1:]
    fits = []
    for command in reversed(steps.launches_of(run.app)):
        words = [_VARIABLE.sub("$*", word) for word in steps.resolved(command)]
        line = parsed(words, run)
        name = line.input_name.replace("$", "") if line and line.input_name else None
        if not (name and wanted) or fnmatchcase(wanted, name):
            is_named = wanted in ([name] if name else map(program_name, words)) and bool(wanted)
            unlike = {*logged} ^ {*(line.arguments if line else words)} if logged else ()
            fits.append(Fit(command, name, is_named, -len(unlike)))
    return sorted(fits, key=lambda fit: (fit.is_named, fit.likeness), reverse=True)


def _job(script: Script, source: str, steps: Steps, command: Simple) -> BatchJob:
    in_background = any(operator.text == "&" for operator in steps.syntax.concurrent)
    shared = in_background or bool(_ONE_OF_SEVERAL.search(command.text))
    return replace(script.job(source, command.text), shared=shared)


def _with_job(run: Run, job: BatchJob) -> Run:
    """The script fills in what the log cannot know."""
    command = run.command or (None if re.search("[$`]", job.command) else job.command)
    unsaid = run.gpus is None and spec(run.app).takes_job_gpus
    gpus = min(job.gpus, run.ranks or job.gpus) if unsaid and job.gpus else run.gpus
    return replace(run, job=job, command=command, gpus=gpus)
