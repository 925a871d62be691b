"""Samples one node: its cards and the job's processes."""

import os
import socket
import time

from msgspec.structs import replace

from gpudyno.machine import gpus
from gpudyno.machine.processes import environment_of
from gpudyno.machine.visibility import visible
from gpudyno.model.machine import Card
from gpudyno.model.watch import CardWatch, CpuLoad, NodeWatch
from gpudyno.monitor.watch.card_history import CardHistory, the_jobs
from gpudyno.monitor.watch.job_history import JobHistory
from gpudyno.monitor.watch.membership import Membership
from gpudyno.monitor.watch.request import Request
from gpudyno.monitor.watch.timeline import Window, steady_window

_UNSEEN_IDLE_S = 2.0


class NodeHistory:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.host = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
        self._membership = Membership(request)
        self._cards = [CardHistory(gpu) for gpu in gpus.discover()]
        self._members = self._membership.update()
        self._job = JobHistory(
            self._members, from_birth=request.target == "command", find_logs=request.target != "node"
        )
        self._started = time.monotonic()
        self.seconds = self._job_seconds = 0.0
        # All that Slurm gave a command counts, even if its own line hides some of it.
        is_its_own = request.target == "pid" or "SLURM_JOB_ID" not in os.environ
        environment = (is_its_own and request.pid and environment_of(request.pid)) or os.environ
        self._allocated = "SLURM_JOB_ID" in environment
        self._offered = self.cards if request.target == "node" else visible(self.cards, environment)

    @property
    def job_has_ended(self) -> bool:
        return all(status.ended for status in self._members.values())

    @property
    def cards(self) -> list[Card]:
        return [history.gpu.card for history in self._cards]

    @property
    def newest_load(self) -> float | None:
        """The utilisation of the job's busiest GPU, or None if any cannot be read."""
        loads = [each.utilisation for each in the_jobs(self._cards, self._offered)]
        return None if None in loads else max(filter(None, loads), default=0.0)

    def sample_cards(self) -> None:
        start_s, self.seconds = self.seconds, time.monotonic() - self._started
        self._members = self._membership.update()
        ours = None if self._request.target == "node" else self._members
        for card in self._cards:
            card.sample(start_s, self.seconds - start_s, ours)

    def sample_job(self) -> None:
        """Follows a sample of the cards. It costs more the more threads there are, so it may skip some."""
        start_s, self._job_seconds = self._job_seconds, self.seconds
        self._job.sample(start_s, self.seconds - start_s, self._members)

    def summary(self) -> NodeWatch:
        ours = the_jobs(self._cards, self._offered)
        window = Window(0, self.seconds)
        if self._request.target == "command":
            window = steady_window([each.timeline for each in ours], self.seconds)
        cards = tuple(
            self._if_seen(replace(each.summary(window), given=each in ours)) for each in self._cards
        )
        on_cards = {user.pid for card in cards for user in card.users or () if user.name}
        cores = self._job.timeline.over(window).values.get("cores")
        return NodeWatch(
            host=self.host,
            seconds=round(self.seconds, 3),
            start_up_s=round(window.start_s, 3),
            judged_s=round(window.end_s - window.start_s, 3),
            cpu_count=os.cpu_count(),
            cores=cores and round(cores, 3),
            allocated=self._allocated,
            ranks=self._request.ranks,
            cards=cards,
            processes=tuple(self._job.summaries(window, always={*on_cards, self._request.pid or 0})),
            timeline=tuple(
                CpuLoad(start_s=round(start_s, 3), seconds=round(seconds, 3), cores=round(values["cores"], 3))
                for start_s, seconds, values in self._job.timeline.spans
            ),
            open_files=tuple(self._job.open_files),
        )

    def _if_seen(self, card: CardWatch) -> CardWatch:
        """Withdraws a verdict that the time after the last sample could overturn."""
        unseen_s = time.monotonic() - self._started - self.seconds
        # A job that starts slowly may do all its GPU work in a short last part.
        most_s = max(_UNSEEN_IDLE_S, self.seconds / 10) if card.verdict == "idle" else self.seconds
        return card if unseen_s <= min(most_s, self.seconds) else replace(card, verdict="cannot tell")
