"""Ends a profiled job once the answer is known, and gives it time to write a checkpoint."""

import re
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import psutil

from gpudyno.launch.launchers import LAUNCHERS
from gpudyno.launch.shell import SHELLS
from gpudyno.machine.processes import status_of
from gpudyno.monitor.watch import records
from gpudyno.monitor.watch.membership import is_marked

_TO_END_S, _TO_CLEAN_UP_S, _POLL_S = 120.0, 5.0, 0.1


def stop_at_the_answer(process: subprocess.Popen[bytes], folder: Path, is_traced: Callable[[], bool]) -> bool:
    """Whether we ended the job."""
    while not records.has_answer(folder):
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_S)
            return False
    family = _with_descendants([psutil.Process(process.pid)])
    # On SIGTERM, mpirun and srun kill their ranks. So each node's sampler tells the ranks that it traces.
    spared = _with_descendants(filter(_is_launcher, family)) if is_traced() else []
    told = [member for member in family if member not in spared]
    names = [_name_of(member.pid) for member in told]
    _terminate(told)
    if spared:
        try:
            records.ask_ranks_to_end(folder, names)
        except OSError:  # such as a full disk
            _terminate(spared)
    if not _end_within(family, _TO_END_S):
        _terminate(spared)
        _end_within(spared, _TO_CLEAN_UP_S)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
    return True


class TracedRanks:
    """The part of a node's sampler in ending a job that a launcher started."""

    def __init__(self, folder: Path, mark: str) -> None:
        self._folder, self._mark = folder, mark
        self._told: dict[str, psutil.Process] = {}
        self._scripts: list[psutil.Process] = []

    def end_if_asked(self, pids: Iterable[int]) -> None:
        """Each is told only once, as GROMACS takes a second signal as a harsher order."""
        if (by_watcher := records.told_to_end(self._folder)) is None:
            return
        for pid in pids:
            if (name := _name_of(pid)) not in (*by_watcher, *self._told):
                with suppress(psutil.Error):
                    self._told[name] = process = psutil.Process(pid)
                    # A script around it must not go on to its next step. If it ended now, the launcher
                    # would kill the ranks.
                    for script in takewhile(self._is_script, process.parents()):
                        script.suspend()
                        self._scripts += [script] * (script not in self._scripts)
                    process.terminate()
        if self._scripts and _end_within(list(self._told.values()), 0):
            self.end_scripts()

    def end_scripts(self) -> None:
        _terminate(self._scripts)
        while self._scripts:
            with suppress(psutil.Error):
                self._scripts.pop().resume()

    def _is_script(self, process: psutil.Process) -> bool:
        return is_marked(process.pid, self._mark) and bool(re.fullmatch(SHELLS, Path(process.exe()).name))


def _name_of(pid: int) -> str:
    """Another node may have the same pid."""
    status = status_of(pid)
    return f"{pid}:{status and status.born}"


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
