"""The sampler's process, one on each node. A crash or a hang in the driver costs only this process.

It keeps its node's record up to date until told to stop on standard input.
"""

import json
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from statistics import median_low

from msgspec.structs import replace

from gpudyno.diagnosis.engine import diagnose
from gpudyno.machine.describe import describe_machine
from gpudyno.model.machine import Machine
from gpudyno.model.report import Report
from gpudyno.model.watch import Watch
from gpudyno.monitor.watch import records
from gpudyno.monitor.watch.node_history import NodeHistory
from gpudyno.monitor.watch.request import STOP, Request
from gpudyno.monitor.watch.stopping import TracedRanks

# The interval in seconds, and the most of one core that the cards may take, and the threads as much again.
_BRISK, _USUAL = (0.25, 0.025), (1.0, 0.01)
_BRISK_FOR_S = 10.0  # so that a short job can be judged
_LONGEST_BETWEEN_RECORDS_S = 60.0
_COSTS_KEPT = 15


class Sampler:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._history = NodeHistory(request)
        self._machine: Machine | None = None
        self._terminated = False
        self._ranks = TracedRanks(Path(request.folder), request.mark)
        self._tracer = None
        if request.trace:
            from gpudyno.monitor.tracing.node import NodeTracer

            self._tracer = NodeTracer(request.mark, self._history.host, self._history.cards)

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._terminate)
        request, history = self._request, self._history
        sample_cards, sample_job = _with_cost(history.sample_cards), _with_cost(history.sample_job)
        cost_s = job_due_s = record_due_s = 0.0
        while not select.select([sys.stdin], [], [], self._interval_s(cost_s))[0]:
            before_s, cost_s = history.seconds, sample_cards()
            if self._tracer:
                self._tracer.add_load(history.newest_load, history.seconds - before_s)
            if request.interval_s or history.seconds >= job_due_s:
                job_due_s = history.seconds + sample_job() / self._pace[1]
            if request.stop and self._tracer:
                self._ranks.end_if_asked(self._tracer.pids)
            over = request.target == "pid" and history.job_has_ended
            if over or self._terminated or history.seconds >= (request.duration_s or float("inf")):
                self._finish(interrupted=False)
                return
            # What was traced is on disk at once, as the job and this process may be killed together.
            if history.seconds >= record_due_s or (self._tracer and self._tracer.has_news):
                self._record(interrupted=True)
                gap_s = 0.9 if request.live else min(1 + history.seconds / 4, _LONGEST_BETWEEN_RECORDS_S)
                record_due_s = history.seconds + gap_s
        # The input also ends, without a word, when the watcher is killed.
        self._finish(interrupted=sys.stdin.buffer.readline() != STOP)

    def _finish(self, *, interrupted: bool) -> None:
        self._ranks.end_scripts()
        if self._tracer:
            self._tracer.close()
            if self._request.trace_file and (trace := self._tracer.chrome_trace()):
                records.write_trace(Path(self._request.folder), self._history.host, trace)
        self._record(interrupted=interrupted)

    @property
    def _pace(self) -> tuple[float, float]:
        return (
            _BRISK
            if self._history.seconds < _BRISK_FOR_S or (self._tracer and self._tracer.is_searching)
            else _USUAL
        )

    def _interval_s(self, cost_s: float) -> float:
        request, elapsed_s = self._request, self._history.seconds
        usual_s, most_cpu = self._pace
        interval_s = request.interval_s or max(usual_s, cost_s / most_cpu)
        return min(interval_s, max(request.duration_s - elapsed_s, 0.1)) if request.duration_s else interval_s

    def _record(self, *, interrupted: bool) -> None:
        request, node = self._request, self._history.summary()
        self._machine = self._machine or describe_machine()
        watch = Watch(target=request.target, command=request.command, nodes=(node,))
        report = Report(command="watch", interrupted=interrupted, watch=watch, machines=(self._machine,))
        answered = request.stop and self._tracer and self._tracer.has_answer
        if self._tracer:
            report = replace(
                report, command="profile", traces=self._tracer.traces(node), skipped=self._tracer.skipped()
            )
        try:
            records.write(Path(request.folder), node.host, diagnose(report))
            if answered:
                records.note_answer(Path(request.folder))
        except OSError:
            if not interrupted:  # a full disk may have room again by the end
                raise

    def _terminate(self, *_: object) -> None:
        self._terminated = True


def _with_cost(sample: Callable[[], None]) -> Callable[[], float]:
    """The new function samples, and gives the CPU time of that sample, or of a usual one if that is less.

    A few can take far longer, as when a job opens the GPU. A long pause then would miss the job's work.
    """
    costs = deque([0.0] * 3, maxlen=_COSTS_KEPT)

    def timed() -> float:
        began = time.thread_time()
        sample()
        costs.append(time.thread_time() - began)
        return min(costs[-1], median_low(costs))

    return timed


if __name__ == "__main__":
    # Slurm sends the job's signals to every process in it.
    for meant_for_the_job in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(meant_for_the_job, signal.SIG_IGN)
    Sampler(Request(**json.loads(sys.argv[1]))).run()
