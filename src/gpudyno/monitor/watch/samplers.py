"""Starts the samplers of one watch, and gathers their records into one report."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.report import Report
from gpudyno.model.units import counted
from gpudyno.model.watch import Watch
from gpudyno.monitor.watch import mpi_nodes, records
from gpudyno.monitor.watch.request import NO_CUDA, NO_GPU, STOP, Request
from gpudyno.runners import slurm

_LAST_RECORD_S = 10.0
_CLOCKS_DIFFER_S = 60.0
_MOST_SHELLS = 128
_TOO_MANY = f"beyond {_MOST_SHELLS} hosts, put `gpudyno watch --` after the launcher"
_NOT_SHARED = "no record came back; if the nodes do not share your home folder, give --record a shared one"


class Samplers:
    """Nothing here raises once a job runs: what goes wrong is listed as skipped."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.started = time.time()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._nodes = 0
        self._stopping = threading.Event()
        self._looking: threading.Thread | None = None
        self.skipped: list[Skipped] = []

    @property
    def running(self) -> bool:
        return any(process.poll() is None for process in self._processes.values())

    def start_here(self, pid: int | None) -> None:
        self._nodes += 1
        self._start("this node", replace(self._request, pid=pid, watcher=os.getpid()).sampler_command(), None)

    def start_in_job(self, job: str, nodes: int, *, except_on: str | None = None) -> None:
        self._nodes += nodes
        command = [*slurm.beside_job(job, nodes, except_on=except_on), *self._request.sampler_command()]
        self._start(f"the nodes of job {job}", command, slurm.without_slurm_settings())

    def start_when_allocated(self) -> None:
        """For an srun that has yet to get its nodes. Asks ever more seldom, to spare the controller."""

        def look() -> None:
            with suppress(GpudynoError, ValueError):
                while not self._stopping.wait(min(0.3 + (time.time() - self.started) / 10, 30)):
                    if found := slurm.job_submitted_since(self.started):
                        self.start_in_job(*found)
                        return
            self.skipped.append(Skipped(name="the job", reason="Slurm never listed it as running"))

        self._in_background(look)

    def start_on_hosts(self, nodes: mpi_nodes.MpiNodes) -> None:
        def start() -> None:
            for host in nodes.hosts[:_MOST_SHELLS]:
                if not mpi_nodes.is_this_node(host) and not self._stopping.is_set():
                    self._nodes += 1
                    self._start(host, nodes.on(host, self._request.sampler_command()), None)

        if (more := len(nodes.hosts) - _MOST_SHELLS) > 0:
            self.skipped.append(Skipped(name=counted(more, "node"), reason=_TOO_MANY))
        self._in_background(start)

    def stop(self) -> None:
        self._stopping.set()
        if self._looking:
            self._looking.join(_LAST_RECORD_S)
        processes = dict(self._processes)
        with ThreadPoolExecutor(len(processes) or 1) as threads:
            failures = dict(zip(processes, threads.map(_stop, processes.values()), strict=True))
        # Slurm kills what is left of a job, which may be a sampler that has written its last.
        if any(failures.values()) and sum(not each.interrupted for each in self._records()) < self._nodes:
            self.skipped += [
                Skipped(name=name, reason=f"the sampler ended early: {failure}")
                for name, failure in failures.items()
                if failure
            ]

    def wait_for_ranks(self, size: int) -> None:
        """Until the samplers that other ranks started have written their last."""
        deadline = time.monotonic() + _LAST_RECORD_S
        while (missing := size - _ranks([r for r in self._records() if not r.interrupted])) > 0:
            if time.monotonic() > deadline:
                absent = size - _ranks(self._records())
                reason = _NOT_SHARED if absent > 0 else "still running; their last record was used"
                self.skipped.append(
                    Skipped(name=counted(absent if absent > 0 else missing, "rank"), reason=reason)
                )
                return
            time.sleep(0.1)

    def merged(self, *, final: bool) -> Report:
        reports = self._records()
        nodes = [node for report in reports if report.watch for node in report.watch.nodes]
        skipped = list(self.skipped)
        if final and not skipped and len(nodes) < self._nodes:
            skipped.append(Skipped(name=counted(self._nodes - len(nodes), "node"), reason=_NOT_SHARED))
        traces = tuple(trace for report in reports for trace in report.traces)
        if final:  # a node that ran no CUDA is no gap in a job whose other nodes did
            gaps = (each for report in reports for each in report.skipped)
            skipped += dict.fromkeys(
                each for each in gaps if not (traces and each.reason in (NO_CUDA, NO_GPU))
            )
        if self._request.target == "command":  # the allocation's other nodes may serve other steps
            nodes = [node for node in nodes if node.processes] or nodes
        return Report(
            command="profile" if self._request.trace else "watch",
            interrupted=not final,
            traces=traces,
            watch=Watch(target=self._request.target, command=self._request.command, nodes=tuple(nodes)),
            machines=tuple(machine for report in reports for machine in report.machines),
            skipped=tuple(skipped),
        )

    def clear_records(self) -> list[Skipped]:
        """Puts the trace where it was asked for, and says so if that fails."""
        folder, file = Path(self._request.folder), self._request.trace_file
        try:
            if file:
                records.move_traces(folder, Path(file), since=self.started)
        except OSError as error:
            return [Skipped(name=f"saving {file}", reason=f"{error.strerror}; the trace is in {folder}")]
        finally:
            records.remove(folder)
        return []

    def _in_background(self, work: Callable[[], None]) -> None:
        self._looking = threading.Thread(target=work, daemon=True)
        self._looking.start()

    def _records(self) -> list[Report]:
        with suppress(OSError):
            return records.read(Path(self._request.folder), since=self.started - _CLOCKS_DIFFER_S)
        return []

    def _start(self, name: str, command: Sequence[str], environment: dict[str, str] | None) -> None:
        try:
            self._processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=environment,
                start_new_session=True,  # out of reach of Ctrl-C, and of a kill of the watcher's group
            )
        except OSError as error:
            self.skipped.append(Skipped(name=name, reason=f"cannot start {command[0]}: {error.strerror}"))


def _stop(sampler: subprocess.Popen[bytes]) -> str | None:
    """Gives what went wrong, if anything."""
    try:
        _, errors = sampler.communicate(STOP, _LAST_RECORD_S)
    except subprocess.TimeoutExpired:
        sampler.kill()
        return "it did not answer"
    said = errors.decode(errors="replace").strip().rpartition("\n")[2]
    return (said or f"status {sampler.returncode}") if sampler.returncode else None


def _ranks(reports: Sequence[Report]) -> int:
    return sum(node.ranks or 1 for report in reports if report.watch for node in report.watch.nodes)
