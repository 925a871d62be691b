"""The folder in which each node's sampler keeps a report, and from which they are merged."""

import errno
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpudyno.machine.atomic_write import is_stream, write_whole
from gpudyno.machine.folders import NoHomeError, user_state
from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import Report
from gpudyno.model.secrets import redacted

_NODES_WITH_TIMELINES = 32  # at nearly a megabyte each
_ANSWERED, _ENDING = "answered", "ending"


def folder_for(mark: str, chosen: str | os.PathLike[str] | None) -> Path:
    """By default under the home folder, which nodes usually share, and never among the job's files."""
    if chosen:
        if not os.access(chosen, os.W_OK) or not Path(chosen).is_dir():
            raise GpudynoError(f"cannot keep a record in {chosen}: it is not a folder that you may write to")
        return Path(chosen).absolute() / f"watch-{mark}"
    with suppress(OSError, NoHomeError):
        state = user_state() / "gpudyno"
        state.mkdir(parents=True, exist_ok=True)
        if os.access(state, os.W_OK):
            return state.absolute() / f"watch-{mark}"
    return Path(tempfile.mkdtemp(prefix="gpudyno-watch-"))


def write(folder: Path, host: str, report: Report) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    write_whole(folder / f"{host}.json", msgspec.json.encode(redacted(report)).decode())


def write_trace(folder: Path, host: str, trace: bytes) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    write_whole(folder / f"{host}.trace", trace.decode())


def move_traces(folder: Path, file: Path, *, since: float) -> None:
    """With several nodes, each has a file of its own, named for it. One newer than `since` is the job's."""
    traces = sorted(folder.glob("*.trace"))
    for trace in traces:
        target = file.with_stem(f"{file.stem}-{trace.stem}") if traces[1:] else file
        if target.exists() and not is_stream(target) and target.stat().st_mtime > since:
            raise FileExistsError(errno.EEXIST, "another program wrote that file meanwhile")
        write_whole(target, trace.read_text("utf-8"))
        trace.unlink()


def note_answer(folder: Path) -> None:
    (folder / _ANSWERED).touch()


def has_answer(folder: Path) -> bool:
    return (folder / _ANSWERED).exists()


def ask_ranks_to_end(folder: Path, told: Iterable[str]) -> None:
    """`told` names the processes that have had their signal."""
    write_whole(folder / _ENDING, " ".join(told))


def told_to_end(folder: Path) -> list[str] | None:
    """None until the ranks must end."""
    with suppress(OSError):
        return (folder / _ENDING).read_text("utf-8").split()
    return None


def read(folder: Path, *, since: float) -> list[Report]:
    """Launchers reuse their job numbers, so a record from before `since` is another run's."""
    reports: list[Report] = []
    for file in sorted(folder.glob("*.json")):
        with suppress(OSError, msgspec.DecodeError):  # on NFS a file that is being replaced goes stale
            if file.stat().st_mtime >= since:
                report = msgspec.json.decode(file.read_bytes(), type=Report)
                reports.append(report if len(reports) < _NODES_WITH_TIMELINES else _averages_only(report))
    return reports


def _averages_only(report: Report) -> Report:
    assert report.watch
    nodes = tuple(
        replace(
            node, timeline=(), cards=tuple(replace(card, timeline=card.timeline[-1:]) for card in node.cards)
        )
        for node in report.watch.nodes
    )
    traces = tuple(replace(trace, excerpt=()) for trace in report.traces)
    return replace(report, watch=replace(report.watch, nodes=nodes), traces=traces)


def remove(folder: Path) -> None:
    with suppress(OSError):
        for file in (*folder.glob("*.json"), *folder.glob(_ANSWERED), *folder.glob(_ENDING)):
            file.unlink()
        folder.rmdir()
