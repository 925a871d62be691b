"""Splits the time in which a GPU was idle by what the host was doing."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gpudyno.model.trace import PAUSES, IdleCause
from gpudyno.traces.events import Activity, CopyKind, Table
from gpudyno.traces.host import SMALL_COPY, Host
from gpudyno.traces.spans import Spans

_NEARBY = 4  # pieces of work; a step may copy several arrays, and set some up
_OFTEN_A_SECOND = 40
_BETWEEN_QUEUED_NS = 20_000  # a GPU needs a microsecond or two; a longer wait has another cause
_COST_OF_A_CALL_NS = 2_000  # the least that tracing adds to each
_FASTEST_LAUNCH_NS = 3_500
_LONG_PAUSE_NS = 250_000_000
_BY_ACTIVITY: dict[Activity, IdleCause] = {
    Activity.RANKS: "ranks",
    Activity.INPUT: "input",
    Activity.OUTPUT: "output",
}


@dataclass
class IdleTime:
    nanoseconds: Counter[IdleCause] = field(default_factory=Counter)
    counts: Counter[IdleCause] = field(default_factory=Counter)
    by_line: Counter[tuple[int, IdleCause]] = field(default_factory=Counter)  # nanoseconds
    longest: Counter[IdleCause] = field(default_factory=Counter)  # of the events behind each cause
    pauses: list[tuple[IdleCause, Spans]] = field(default_factory=list)

    def add(self, other: "IdleTime") -> None:
        self.nanoseconds += other.nanoseconds
        self.counts += other.counts
        self.longest |= other.longest
        self.pauses += other.pauses

    @property
    def between_kernels(self) -> int:
        return self.nanoseconds["launch"] + self.nanoseconds["queued"]

    def move(self, most: float, sources: tuple[IdleCause, ...], to: IdleCause) -> None:
        for source in sources:
            moved = int(max(0, min(most, self.nanoseconds[source])))
            self.nanoseconds[source] -= moved
            self.nanoseconds[to] += moved
            most -= moved


def idle_time(gaps: Spans, work: Table, host: Host, span: Spans, slower_ns: float) -> IdleTime:
    """`work` is the process's kernels and copies in order of start. Each gap ends where one of them starts.

    `slower_ns` is how much longer the span took than the same work with tracing off, as far as is known.
    """
    idle = IdleTime()
    if not len(host.calls):
        idle.nanoseconds["unknown"] = gaps.total
        return idle
    queued = host.issued(work[np.searchsorted(work["start"], gaps.ends)]) <= gaps.starts
    left, brief = gaps.where(~queued), gaps.lengths <= _BETWEEN_QUEUED_NS
    parts: dict[IdleCause, Spans] = {
        "queued": gaps.where(queued & brief),
        "blocked": gaps.where(queued & ~brief),
    }
    during: dict[IdleCause, Spans] = {
        "tracer": host.overhead,
        "allocation": host.allocations,
        "staging": host.staging,
        "sync": host.syncs,
        **_pauses(left, work, host, span),
    }
    for cause, spans in during.items():
        parts[cause], left = left.overlap(spans), left.without(spans)
        idle.counts[cause] = int((span.within(spans) > 0).sum())
        idle.longest[cause] = int(parts[cause].within(spans).max(initial=0))
    parts["launch"] = left
    idle.pauses = [(cause, parts[cause]) for cause in PAUSES]
    for cause in (*PAUSES, "ranks"):  # a pause counts only if it starved the GPU
        idle.counts[cause] = int((parts[cause].within(during[cause]) > 0).sum())
    idle.nanoseconds.update({cause: spans.total for cause, spans in parts.items()})
    # Launching takes time without a tracer too, so kernels that are shorter than a launch always leave gaps.
    unavoidable = np.maximum(_FASTEST_LAUNCH_NS - (work["end"] - work["start"]), 0).sum()
    idle.move(
        min(_COST_OF_A_CALL_NS * span.holds(host.calls["start"]).sum(), idle.between_kernels - unavoidable),
        ("launch",),
        "tracer",
    )
    _blame_waits(idle, host, gaps, span, parts["cpu-work"])
    idle.move(
        min(slower_ns - idle.nanoseconds["tracer"], idle.between_kernels - unavoidable),
        ("launch", "queued"),
        "tracer",
    )
    _blame_lines(idle, host, parts, span, Spans.of(work[work["pageable"] == 1]))
    return idle


def _pauses(idle: Spans, work: Table, host: Host, span: Spans) -> dict[IdleCause, Spans]:
    """The stretches without a CUDA call, told apart by the copies around them and by what Python ran."""
    pauses = host.pauses
    large = work["bytes"] > SMALL_COPY
    sent, fetched = (
        np.r_[0, np.cumsum(large & (work["kind"] == kind))] for kind in (CopyKind.TO_DEVICE, CopyKind.TO_HOST)
    )
    at = np.searchsorted(work["start"], pauses.ends)
    sends_next = sent[(at + _NEARBY).clip(max=len(work))] > sent[at]
    fetched_last = fetched[at] > fetched[(at - _NEARBY).clip(0)]
    starving = idle.overlap(pauses)
    # Waiting in CUDA spins, so the threads' other CPU time is all that their own code can have taken.
    asleep = host.awake is not None and (
        host.awake * span.total - Spans.of(host.calls).overlap(span).total < starving.total / 2
    )
    causes = np.full(len(at), "cpu-work", object)
    causes[~fetched_last & (sends_next | asleep)] = "input"
    causes[fetched_last & asleep] = "output"
    causes[fetched_last & sends_next & asleep] = "input"
    for activity, cause in _BY_ACTIVITY.items():
        for group in (fetched_last, ~fetched_last):
            if (host.share_of(activity, starving.overlap(pauses.where(group))) or 0) > 0.5:
                causes[group] = cause
    causes[2 * host.loading.within(pauses) > pauses.lengths] = "input"
    return {cause: pauses.where(causes == cause) for cause in (*_BY_ACTIVITY.values(), "cpu-work")}


def _blame_waits(idle: IdleTime, host: Host, gaps: Spans, span: Spans, cpu_work: Spans) -> None:
    """A host that had not waited for a busy GPU would have launched that much of the next work meanwhile."""
    waits: dict[IdleCause, Spans] = {"allocation": host.allocations, "sync": host.syncs}
    # A long pause, as for a checkpoint, empties the GPU's queue with or without those waits.
    lasting = cpu_work.where(cpu_work.lengths > _LONG_PAUSE_NS).total
    idle.nanoseconds["cpu-work"] -= lasting
    for cause, spans in waits.items():
        waited = float(spans.overlap(span).without(gaps).total)
        if cause == "sync":  # JAX waits on its own events, which only the Python stack shows
            waited = max(waited, (host.share_of(Activity.SYNC) or 0) * span.total - idle.nanoseconds[cause])
        often = idle.counts[cause] >= _OFTEN_A_SECOND * span.total / 1e9 or (
            waited > 0 and not idle.counts[cause]
        )
        idle.move(waited, ("launch", "cpu-work") if often and not _round_trips(host) else ("launch",), cause)
    idle.nanoseconds["cpu-work"] += lasting


def _round_trips(host: Host) -> bool:
    """The host's own work needs the GPU's data, so it could not have run ahead."""
    return host.fetched_large * 4 >= len(host.pauses.starts) > 0


def _blame_lines(
    idle: IdleTime, host: Host, parts: dict[IdleCause, Spans], span: Spans, pageable: Spans
) -> None:
    """A line that copies from pageable memory is blamed for the time of the copy too."""
    copying: Counter[IdleCause] = Counter({"staging": pageable.overlap(host.staging).total})
    samples = host.samples[span.holds(host.samples["time"])]
    for cause, nanoseconds in (idle.nanoseconds + copying).items():
        # The line to change is the one that waits, and not the one that then finds the GPU empty.
        calls = {"sync": host.syncs, "allocation": host.allocations, "staging": host.staging}
        chosen = calls.get(cause, parts[cause]).holds(samples["time"])
        if cause == "sync":
            chosen |= samples["activity"] == Activity.SYNC
        if cause not in ("queued", "tracer") and chosen.sum() >= 3:
            for line, count in Counter(samples["line"][chosen].tolist()).items():
                if line >= 0:
                    idle.by_line[line, cause] += int(nanoseconds * count / chosen.sum())
