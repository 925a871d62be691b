"""Which processes belong to the job."""

import os

from gpudyno.machine.owners import slurm_job_of
from gpudyno.machine.processes import Status, all_pids, environment_of, status_of
from gpudyno.monitor.watch.request import MARKS, Request

_KERNEL_THREADS = 2
_SLURM_DAEMON = "slurmstepd"  # a task keeps this name until its prolog has run


class Membership:
    """Descendants of the first process, and those that a launcher's daemon starts for the job."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._members: dict[int, int] = {}  # number to birth
        self._seen: set[int] = set()
        self._new: set[int] = set()

    def update(self) -> dict[int, Status]:
        present = all_pids() - {os.getpid(), self._request.watcher}
        # A new process is looked at twice: a daemon's child has the job's environment only after its exec.
        new = present - self._seen
        candidates = (new | self._new | set(self._members)) & present
        self._seen, self._new = present, new
        statuses = {pid: status for pid in candidates if (status := status_of(pid))}
        members: dict[int, Status] = {}
        for pid, status in sorted(statuses.items(), key=lambda item: (item[1].born, item[0])):
            if (
                self._members.get(pid) == status.born
                or status.parent in members
                or self._belongs(pid, status)
            ):
                members[pid] = status
            elif status.name == _SLURM_DAEMON:
                self._new.add(pid)
        self._members = {pid: status.born for pid, status in members.items()}
        return members

    def _belongs(self, pid: int, status: Status) -> bool:
        request = self._request
        if request.target == "node":
            return _KERNEL_THREADS not in (pid, status.parent)
        if request.target == "job":
            return slurm_job_of(pid) == request.job
        return pid == request.pid or (request.target == "command" and is_marked(pid, request.mark))


def is_marked(pid: int, mark: str) -> bool:
    """Whether the process has inherited the watched command's environment."""
    return mark in map(environment_of(pid).get, MARKS)
