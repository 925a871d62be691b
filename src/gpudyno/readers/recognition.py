"""Reads a file with the readers that recognise its content."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, islice
from typing import IO, Any, Protocol, cast

from gpudyno.model.app import APPS
from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Finding, Skipped
from gpudyno.model.health_log import HealthLog
from gpudyno.model.job import JobScript
from gpudyno.model.measurement import Measurement
from gpudyno.model.modules import app_part, submodules
from gpudyno.model.run import Run
from gpudyno.model.units import MIB
from gpudyno.readers import excerpt, health, programs
from gpudyno.readers.inputs import UNREADABLE, opened, peeked, why_unreadable
from gpudyno.readers.log import Log
from gpudyno.readers.saved_report import is_report, runs_in
from gpudyno.readers.traces import START_BYTES, TraceFile, reader_for
from gpudyno.readers.wrapping import rejoined

Found = Run | Measurement | Finding | HealthLog | JobScript | TraceFile | Skipped

_TEXT_BYTES = bytes([*b"\t\n\f\r\x1b", *range(0x20, 0x100)])


class Reader(Protocol):
    SIGNATURES: Sequence[str]
    LANDMARKS: Sequence[str]

    def read(self, log: Log) -> Iterable[Found]: ...


class _UnknownTextError(GpudynoError):
    """The text is empty, or looks like nothing that a job or a tool writes."""

    def __init__(self, why: str, instead: str = "") -> None:
        super().__init__(f"{why}. {instead}" if instead else why)
        self.why = why


def read_source(source: str, *, traces: bool = False, given: IO[Any] | None = None) -> list[Found]:
    """What a file holds, or else one Skipped that says why it could not be read."""
    try:
        with opened(source, given) as stream:
            return _read_trace_or_log(stream, source) if traces else read_stream(stream, source)
    except UNREADABLE as error:
        brief = error.why if isinstance(error, _UnknownTextError) else None
        return [Skipped(name=source, reason=why_unreadable(error), brief=brief)]


def is_unknown_text(source: str) -> bool:
    try:
        with opened(source) as stream:
            _read_trace_or_log(stream, source)
    except UNREADABLE as error:
        return isinstance(error, _UnknownTextError)
    return False


def _read_trace_or_log(stream: IO[bytes], source: str) -> list[Found]:
    start, stream = peeked(stream, START_BYTES)
    read_trace = None if is_report(start) else reader_for(start, source)
    return [*read_trace(stream, source, start)] if read_trace else read_stream(stream, source)


def read_stream(stream: IO[bytes], source: str) -> list[Found]:
    blocks = excerpt.blocks(stream)
    head = list(islice(blocks, excerpt.HEAD_BLOCKS))
    if head and is_report(head[0].data):  # it quotes logs, so no other reader may see it
        return [*runs_in((block.data for block in chain(head, blocks)), source)]
    log = excerpt.as_log(source, head)
    readers = _recognising(log)
    # A kernel log's errors, and the end of any job's output, may come long after the start.
    if readers or not _is_binary(head):
        marks = [mark for reader in readers for mark in reader.LANDMARKS] if readers else health.LANDMARKS
        rest, lost = excerpt.near_landmarks(blocks, marks) if readers or log.text.strip() else ([], False)
        log = excerpt.as_log(source, head + rest, lost=lost) if rest else log
    log = rejoined(log, readers)
    found = [item for reader in readers for item in reader.read(log)]
    if not (found := _with_trouble(log, found)):
        raise _refusal(head, log)
    if log.lost_at and readers:
        reason = "it holds too many runs to keep; those in its first 1 MB and last 8 MB were read"
        found.append(Skipped(name=source, reason=reason))
    return found


def _recognising(log: Log) -> list[Reader]:
    return [reader for reader in _readers() if any(phrase in log.text for phrase in reader.SIGNATURES)]


def _with_trouble(log: Log, found: list[Found]) -> list[Found]:
    """With what any program's output may hold: a health report, NCCL's debug lines, a fatal error."""
    if found and all(isinstance(item, JobScript) for item in found):
        return _script_or_its_job(log, found)
    runs = [item for item in found if isinstance(item, Run)]
    if runs and runs[-1].finished:
        return [*found, *health.read_beside_run(log)]
    reports: list[Found] = [*health.read(log)]
    if any(isinstance(item, Finding) and item.code == "run-failed" for item in found):
        return [*found, *reports]
    from gpudyno.readers import fatal

    if runs:
        last = fatal.with_failure(runs[-1], log)
        return [last if item is runs[-1] else item for item in found] + reports
    is_kernel_log = any(isinstance(item, HealthLog) and item.tool == "kernel log" for item in reports)
    failures = [] if is_kernel_log else fatal.read(log)
    if reports or failures:  # they say why a table is missing
        found = [item for item in found if not isinstance(item, Skipped)]
    return [*found, *failures, *reports]


def _script_or_its_job(log: Log, script: list[Found]) -> list[Found]:
    """Jobs often print their script first. A script only quotes the errors that it looks for."""
    from gpudyno.readers import fatal

    errors = (item for item in fatal.read(log) if isinstance(item, Finding))
    if met := [error for error in errors if not {*'"$|'} & {*error.evidence[0].text}]:
        return [*met]
    if log.has_gaps or len(log.original) > MIB:  # a corrected copy would lack lines
        raise GpudynoError("it is over 1 MiB, the most for a batch script")
    return script


def _is_binary(head: Sequence[excerpt.Block]) -> bool:
    return bool(head) and 50 * len(head[0].data.translate(None, _TEXT_BYTES)) > len(head[0].data)


def _refusal(head: Sequence[excerpt.Block], log: Log) -> GpudynoError:
    from gpudyno.readers.refusals import near_miss, what_is_read

    if not log.text.strip():
        return _UnknownTextError("it is empty")
    if _is_binary(head):
        return GpudynoError("it is a binary file, not a log; give the text that the program printed")
    return GpudynoError(hint) if (hint := near_miss(log)) else _UnknownTextError(*what_is_read())


@cache
def _readers() -> list[Reader]:
    of_apps = [app_part(app, "reader") for app in sorted(APPS)]
    return [cast(Reader, module) for module in (*of_apps, *submodules(programs))]
