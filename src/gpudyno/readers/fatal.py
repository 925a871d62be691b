"""The error that any program's output ends in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gpudyno.model.failures import CAUSES, HOST_MEMORY, UNEXPLAINED, Cause, cause_of
from gpudyno.model.finding import Evidence, Finding, Skipped
from gpudyno.model.run import Run
from gpudyno.readers import slurm_output
from gpudyno.readers.facts import CRASHES
from gpudyno.readers.log import Log

_END = 256 * 1024  # of the text; many ranks' tracebacks may follow the error
_MOST_LINES = 300
_LONGEST_LINE = 1000
_NEAR_LINES = 12
_SUSPECT = re.compile(
    r"rror|RROR|[Ff]ail|[Mm]emory|[Ee]xception|ABORT|[Ff]ault|river|kernel|compatible|timeout|device|"
    r"architecture|ENCOUNTERED|encountered|OOM|Rebuild|on signal"
)
_SURVIVED = re.compile(
    r"(?i)warn|^[IW]\d{4} |: W |(?:^|: )I \S+\.cc:\d|retry|skipping|recover|falling back|reducing|"
    r"trying again|not a failure|with the current PyTorch"
)
# TensorFlow and JAX ask for less after this note. It is matched without spaces, as it is often wrapped.
_RETRIED = re.compile(
    r"[IW][a-z\d_:/.]+\.cc:\d+\]failedtoallocate.{0,120}?"
    r"CUDA_ERROR_OUT_OF_MEMORY(?::outofmemory)?"
)
# Source code and the cells of a table only quote an error.
_QUOTED = re.compile(
    r"#|//|/?\*\s|(?:if|elif|except|case|assert|return|echo|print|grep|raise|throw)\b|"
    r"""["'].*["'],$|\|.*\|$"""
)
_WENT_ON = (
    r"(?i)\bepoch:? ?\d|\bit/s|\bloss ?[=:]|\b(?:step|iter|iteration):? \d|training (?:complete|finished)"
)
_DIED = r"(?i)exit ?code[: ]+-?[1-9]|ChildFailedError|MPI_ABORT|core dumped|non-zero (?:exit|status)"
# The forms in which the applications, MPI and the shell report any other end.
_ANY_FAILURE = re.compile(
    r"FATAL ERROR: |Fatal error:|ERROR(?: on proc \d+)?: .*\(\S+\.(?:cpp|h):\d+\)|"
    r"Cuda driver error \d+ in call|sbatch: error: Batch job submission failed|Accelerator Fatal Error: |"
    r".*(?:Segmentation fault|(?:CUDA|HIP) [Ee]rror: (?!(?i:no error|\w*success|0\b|none))|NCCL error|"
    r"error while loading shared libraries|process rank \d.* exited on signal)"
)
_EXCEPTION = re.compile(r"(?:\[rank\d+\]: )?[\w.]+(?:Error|Exception)(?::|$)")


class _Line(NamedTuple):
    evidence: Evidence
    cause: Cause
    is_fatal: bool


def read(log: Log) -> list[Finding | Skipped]:
    """For a file with no application's log."""
    lines = list(_lines(log))
    fatal = _chief(lines)
    by_slurm = list(slurm_output.read(log))
    is_slurms = not fatal or fatal.cause in (UNEXPLAINED, HOST_MEMORY)
    if is_slurms and by_slurm and not (fatal and isinstance(by_slurm[0], Skipped)):
        return by_slurm
    if fatal:
        return [_finding(log, "run-failed", fatal.cause.summary_of(fatal.evidence.text), fatal)]
    # PyTorch only warns of these, and then computes on the CPU.
    unused = r"CUDA initialization|cuInit|is not compatible"
    if warned := next((line for line in lines if re.search(unused, line.evidence.text)), None):
        summary = f"The program could not use the GPU. {warned.cause.summary_of(warned.evidence.text)}"
        return [replace(_finding(log, "gpu-unused", summary, warned), severity="warning")]
    return []


def with_failure(run: Run, log: Log) -> Run:
    """A run that did not reach its end may have died of an error that a library printed."""
    own = run.failure
    if own and cause_of(own.text):
        return run
    lines = [line for line in _lines(log) if line.cause != UNEXPLAINED]
    if own:
        # A bare crash may follow from an error beside it. A message can only go on in its next line.
        reach = _NEAR_LINES if re.search("|".join(CRASHES), own.text) else 0
        lines = [line for line in lines if abs((line.evidence.line or 0) - (own.line or 0)) <= reach]
    fatal = _chief(lines)
    return replace(run, failure=fatal.evidence, finished=False) if fatal else run


def _finding(log: Log, code: str, summary: str, line: _Line) -> Finding:
    return Finding(
        code=code,
        severity="error",
        source=log.source,
        summary=summary,
        evidence=(line.evidence,),
        try_=line.cause.advice,
    )


def _chief(lines: list[_Line]) -> _Line | None:
    """One rank's error makes the others fail in vaguer ways, which come later in CAUSES."""
    order = (*CAUSES, UNEXPLAINED)
    return min(
        (line for line in lines if line.is_fatal), key=lambda line: order.index(line.cause), default=None
    )


def _lines(log: Log) -> Iterator[_Line]:
    text, start = log.text, max(len(log.text) - _END, 0)
    starts = dict.fromkeys(text.rfind("\n", 0, word.start()) + 1 for word in _words(log, start))
    ending: tuple[int, bool] | None = None
    shapes: dict[str, int] = {}
    for at in starts:
        shapes[re.sub(r"\d+", "", text[at : text.find("\n", at)][:_LONGEST_LINE])] = at
    for at in sorted(shapes.values())[-_MOST_LINES:]:
        line, after, third = [*text[at : at + 3 * _LONGEST_LINE].split("\n", 3), "", ""][:3]
        if line == "Fatal error:" and not after.endswith("."):  # GROMACS wraps its messages
            after = f"{after} {third}"
        # The error may go on in the next line: after a colon, or because mail wrapped it.
        whole = f"{line} {after}" if line.endswith(":") or not (cause_of(line) or cause_of(after)) else line
        is_raised = _EXCEPTION.match(line) and text.rfind("Traceback (most recent", 0, at) >= 0
        cause = cause_of(whole) or (UNEXPLAINED if is_raised or _ANY_FAILURE.match(line) else None)
        if cause and not (_QUOTED.match(line) or "grep " in line or _is_retried(text, at, line)):
            whole = line if cause == UNEXPLAINED and not line.endswith(":") else whole
            progress, died = ending = ending or _ending(log, start)
            is_fatal = not _SURVIVED.search(f"{line} {after}" if "compatible" in line else line) and (
                at + len(line) > progress or died
            )
            yield _Line(Evidence(line=log.line_at(at), text=whole[:400].strip()), cause, is_fatal)


def _is_retried(text: str, at: int, line: str) -> bool:
    """Whether the line, which starts at `at`, is a part of that note."""
    end = at + len(line)
    parts = text[max(at - _LONGEST_LINE, 0) : at], line, text[end : end + _LONGEST_LINE]
    before, own, after = ("".join(part.split()) for part in parts)
    notes = _RETRIED.finditer(before + own + after)
    return any(note.start() < len(before + own) and note.end() > len(before) for note in notes)


def _ending(log: Log, start: int) -> tuple[int, bool]:
    """Where the job last made progress, and whether it says after that that it died."""
    progress = max((match.start() for match in log.find_all(_WENT_ON, start)), default=0)
    return progress, bool(log.find(_DIED, progress))


def _words(log: Log, start: int) -> Iterator[re.Match[str]]:
    """At most one in a line."""
    while word := _SUSPECT.search(log.text, start):
        yield word
        start = log.text.find("\n", word.end())
