"""Puts a fix into the batch script that started the run, or says why that is not safe."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from gpudyno.launch import sbatch
from gpudyno.launch.command import Command
from gpudyno.launch.jobs import fits_of
from gpudyno.launch.sbatch import Script
from gpudyno.launch.script_header import may_grow, size_of, with_resources, with_step_size, within_header
from gpudyno.launch.script_line import fixed_line, parsed, with_line
from gpudyno.launch.script_steps import Steps, words_of
from gpudyno.launch.shell import Simple
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Finding, Fix
from gpudyno.model.job import NOT_CORRECTED
from gpudyno.model.run import Run

_RESTART = r" -(?:cpi|s)(?: [^-\s]\S*)?(?!\S)| -(?:no)?append\b"


def with_corrected_script(
    findings: Sequence[Finding], run: Run, script: Script, statement: Simple
) -> tuple[Run, tuple[Finding, ...]]:
    """The run's `next` gets the script, and so does the `try` of the first finding that it mends."""
    own = (found for found in findings if found.fix and found.source == run.source)
    first = next((found for found in own if not run.next or found.code in run.next.codes), None)
    fix = run.next.fix if run.next else first.fix if first else None
    if not first or not fix:
        return run, tuple(findings)
    try:
        edited, notes = corrected(script, statement, fix, run)
    except GpudynoError as why:
        return _with_notes(run, [f"{NOT_CORRECTED}{why}."]), tuple(findings)
    run, text = _with_notes(run, notes), _commented(edited, notes)
    if run.next:
        changes = "\n".join(_changes(script.lines, edited.lines)) or None
        run = replace(run, next=replace(run.next, script=text, script_changes=changes))
    return run, tuple(replace(first, try_=text) if found is first else found for found in findings)


def _with_notes(run: Run, notes: Sequence[str]) -> Run:
    if run.next:
        return replace(run, next=replace(run.next, notes=(*run.next.notes, *notes)))
    return replace(run, notes=(*run.notes, *notes))


def _commented(script: Script, notes: Sequence[str]) -> str:
    """With -o the user sees only the file, so the notes go under its header."""
    lines = script.lines
    at = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), len(lines))
    return "\n".join([*lines[:at], *(f"# gpudyno: {note}" for note in notes), *lines[at:]])


def _changes(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield from (f"- {line}" for line in old[start:end])
            yield from (f"+ {line}" for line in new[new_start:new_end])


def corrected(script: Script, statement: Simple, fix: Fix, run: Run) -> tuple[Script, list[str]]:
    """With notes on what was left alone. A GpudynoError says why no edit is safe."""
    if re.match(r"#!.*(csh|fish)\b", script.lines[0]):
        raise GpudynoError("it is not written for bash or sh")
    steps = Steps(f"{script}\n")
    targets, notes = _same_run(steps, statement, run)
    alone = len(steps.launches) == len(targets)
    _, line = fixed_line(steps, targets[0], fix, run, [])
    tasks, cpus = _needs(line, fix, run)
    job, kept = run.job, False
    if job and not alone:
        if fix.needs_gpu and not job.gpus:
            raise GpudynoError("the job needs a GPU, which could make its other launch lines fail")
        kept = not may_grow(steps, targets, job, tasks, cpus)
        fix = within_header(script, job, fix, run, tasks, cpus, notes) if kept else fix
    text = steps.text
    for command in sorted(targets, key=lambda each: each.words[0], reverse=True):
        written, line = fixed_line(steps, command, fix, run, notes)
        line = with_step_size(line, job, *_needs(line, fix, run), kept=kept) if job else line
        exports = alone and len(targets) == 1 and steps.stands_alone(command.words[0].start)
        text = with_line(text, command, written, line, fix, exports=exports)
    script = Script.parse(text)
    if job and not kept:
        script = script.with_request(sbatch.GPUS_A_NODE, 1) if fix.needs_gpu and not job.gpus else script
        gpus = min(job.gpus, max(tasks or 1, fix.ranks)) if job.gpus and fix.ranks else job.gpus
        script = with_resources(script, job, tasks, cpus, gpus) if tasks else script
    elif not job and re.search(r"(?m)^#(PBS|BSUB|\$|COBALT|PJM|(?i:flux):?) ", text):
        check = (
            f" Check that it allows {size_of(tasks, cpus)}." if tasks and (fix.ranks or fix.threads) else ""
        )
        notes.append(f"The script's header was left alone, as it is not Slurm's.{check}")
    return script, list(dict.fromkeys(notes))


def _same_run(steps: Steps, command: Simple, run: Run) -> tuple[list[Simple], list[str]]:
    """The run's command, then those that restart it in other branches, and notes on those that might."""
    fits, number = fits_of(steps, run), steps.line(command)
    if not parsed(steps.expanded(words_of(command)), run):
        raise GpudynoError(f"line {number} is not a launch line that gpudyno can edit")
    if steps.repeats(command):
        raise GpudynoError(f"line {number} runs several times, and the fix may not suit the other runs")
    own, blocks = next(fit for fit in fits if fit.command == command), steps.blocks(command.words[0].start)
    targets, notes = [command], []
    for other in sorted((fit for fit in fits if fit is not own), key=lambda fit: fit.command.words[0]):
        alike = other.name == own.name and _apart_from_restart(other.command) == _apart_from_restart(command)
        line = steps.line(other.command)
        if (
            alike
            and blocks
            and blocks[-1].text in ("if", "case")
            and steps.blocks(other.command.words[0].start) == blocks
        ):
            targets.append(other.command)
        elif "*" in (own.name or "") and other.likeness == own.likeness:
            raise GpudynoError(f"either line {line} or line {number} may have started this run")
        elif other.is_named or not own.is_named:
            notes.append(f"The original script's line {line} was left alone, as it may start another run.")
    return targets, notes


def _apart_from_restart(command: Simple) -> list[str]:
    return sorted(re.sub(_RESTART, "", command.text).split())


def _needs(line: Command, fix: Fix, run: Run) -> tuple[int | None, int | None]:
    ranks = fix.ranks or run.ranks or line.ranks
    return line.tasks(run, ranks, fix.threads or run.threads) if ranks else (None, None)
