"""Ends a profiled job once the answer is known, and gives it time to write a checkpoint."""

import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from gpudyno.launch.launchers import LAUNCHERS
from gpudyno.machine.processes import status_of
from gpudyno.monitor.watch import records

_TO_END_S, _TO_CLEAN_UP_S, _POLL_S = 120.0, 5.0, 0.1


def stop_at_the_answer(process: subprocess.Popen[bytes], folder: Path, *, since: float) -> bool:
    """Whether we ended the job."""
    while not records.has_answer(folder):
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_S)
            return False
    family = _with_descendants([psutil.Process(process.pid)])
    # On SIGTERM, mpirun and srun kill their ranks. So each node's sampler tells the ranks that it traces.
    is_traced = any(report.traces for report in records.read(folder, since=since))
    spared = _with_descendants(filter(_is_launcher, family)) if is_traced else []
    _terminate(member for member in family if member not in spared)
    if spared:
        records.ask_ranks_to_end(folder)
    if not _end_within(family, _TO_END_S):
        _terminate(spared)
        _end_within(spared, _TO_CLEAN_UP_S)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
    return True


def _terminate(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()


def _with_descendants(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    family = []
    for process in processes:
        with suppress(psutil.Error):
            family += [process, *process.children(recursive=True)]
    return family


def _is_launcher(process: psutil.Process) -> bool:
    status = status_of(process.pid)
    return bool(status and any(re.fullmatch(launcher.pattern, status.name) for launcher in LAUNCHERS))


def _end_within(processes: list[psutil.Process], seconds: float) -> bool:
    """psutil's own wait would take the job's status, and would not see the end of a zombie."""
    deadline = time.monotonic() + seconds
    while any(each.is_running() and (now := status_of(each.pid)) and not now.ended for each in processes):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True
