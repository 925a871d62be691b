"""Runs a command with a sampler on each of its nodes, for `watch` and `profile`."""

import os
import shlex
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.finding import Skipped
from gpudyno.model.report import Report
from gpudyno.model.text import printable
from gpudyno.model.watch import Target, Watch
from gpudyno.monitor.watch import records
from gpudyno.monitor.watch.logs import with_logs, without_files
from gpudyno.monitor.watch.mpi_nodes import MpiNodes
from gpudyno.monitor.watch.passthrough import passed_through
from gpudyno.monitor.watch.ranks import Rank
from gpudyno.monitor.watch.request import MARK, MARKS, Request
from gpudyno.monitor.watch.samplers import Samplers
from gpudyno.monitor.watch.stopping import stop_at_the_answer
from gpudyno.runners import slurm

OnUpdate = Callable[[Report], None]

_LONGEST_COMMAND = 4000
_OUT_OF_REACH = Skipped(
    name="the Slurm job", reason="put `gpudyno watch --` inside the job or just before srun, or use --job"
)


def request_for(
    target: Target,
    words: Sequence[str],
    rank: Rank | None,
    *,
    record: str | os.PathLike[str] | None,
    live: bool,
) -> Request:
    mark = rank.launch if rank else uuid.uuid4().hex[:12]
    return Request(
        target=target,
        folder=str(records.folder_for(mark, record)),
        mark=mark,
        command=printable(shlex.join(words))[:_LONGEST_COMMAND] or None,
        ranks=rank and rank.on_node,
        live=live,
    )


def words_of(command: Sequence[str | os.PathLike[str]] | str | None) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command or ()]
    return [*map(os.path.expanduser, words[:1]), *words[1:]]


def run_watched(
    words: list[str],
    environment: dict[str, str],
    request: Request,
    rank: Rank | None,
    on_update: OnUpdate | None,
) -> Report:
    samplers = Samplers(request)
    reports = not rank or rank.number == 0
    by_mpi = MpiNodes(words, environment)
    marks = dict.fromkeys(MARKS if by_mpi.hosts else [MARK], request.mark)
    stopped = False
    with passed_through(words, environment | marks) as process:
        try:
            if not rank:
                _reach_the_nodes(samplers, words, by_mpi, process.pid)
            elif rank.first_on_node:
                samplers.start_here(process.pid)
            with updates(samplers, on_update if reports else None, request):
                stopped = request.stop and stop_at_the_answer(
                    process, Path(request.folder), lambda: bool(samplers.merged(final=False).traces)
                )
                process.wait()
            samplers.stop()
        except Exception as error:  # such as no room for another thread; the job must still be seen out
            samplers.skipped.append(Skipped(name="the watch", reason=repr(error)))
        status = process.wait()
    status = 0 if stopped else status
    bare = Watch(target="command", command=request.command, exit_status=status, delegated=not reports)
    if not reports:
        return Report(command="watch", watch=bare)
    if rank and status == 0:  # after a failure the launcher should hear at once, to stop the other ranks
        samplers.wait_for_ranks(rank.size)
    try:
        report = conclude(samplers)
    except Exception as error:  # the job's status matters more than our report
        failure = Skipped(name="the report", reason=f"{error!r}; the record is in {request.folder}")
        return Report(command="watch", watch=bare, skipped=(failure,))
    return replace(report, watch=replace(report.watch or bare, exit_status=status, stopped=stopped))


def _reach_the_nodes(samplers: Samplers, words: Sequence[str], by_mpi: MpiNodes, pid: int) -> None:
    if slurm.asks_for_nodes(words):
        samplers.start_when_allocated()
        return
    samplers.start_here(pid)
    here = os.environ.get("SLURMD_NODENAME")
    if held := slurm.allocation():
        if others := held.nodes - bool(here):
            samplers.start_in_job(held.job, others, except_on=here)
    elif by_mpi.hosts:
        samplers.start_on_hosts(by_mpi)
    elif slurm.submits(words):
        samplers.skipped.append(_OUT_OF_REACH)


def conclude(samplers: Samplers) -> Report:
    report = diagnose(with_logs(samplers.merged(final=True), samplers.started))
    return replace(report, skipped=(*report.skipped, *samplers.clear_records()))


@contextmanager
def updates(samplers: Samplers, on_update: OnUpdate | None, request: Request) -> Iterator[None]:
    done = threading.Event()

    def tell(listener: OnUpdate) -> None:
        while not done.wait(1 if request.live else min(1 + (time.time() - samplers.started) / 4, 60)):
            with suppress(Exception):  # such as a full disk, which the last report will meet and name
                listener(diagnose(without_files(samplers.merged(final=False))))

    thread = threading.Thread(target=tell, args=(on_update,), daemon=True)
    if on_update:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if on_update:
            thread.join()
