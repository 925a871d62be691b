"""Time lost between the ranks of a traced job."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from gpudyno.diagnosis.rule import rule
from gpudyno.diagnosis.rules.traces.judgement import (
    Loss,
    finding,
    idle,
    is_worth_a_warning,
    jobs,
    kernels_alone,
    line_evidence,
    name_of,
    recovered,
    untraced,
)
from gpudyno.model.finding import Finding
from gpudyno.model.report import Report
from gpudyno.model.trace import IDLE_CAUSES, PAUSES, IdleCause, RankTime, Trace

_UNEQUAL = 0.15  # of the time


class Rank(NamedTuple):
    time: RankTime
    trace: Trace

    @property
    def name(self) -> str:
        return self.trace.gpu if self.time.rank is None else f"rank {self.time.rank}"

    @property
    def waits(self) -> float:
        return max(self.time.communicating, self.time.waiting or 0)

    @property
    def evidence(self) -> str:
        waits = f" and waits in communication for {self.waits:.0%}" if self.waits else ""
        return f"{self.name} computes on the GPU for {self.time.computing:.0%} of the time{waits}"


class Late(NamedTuple):
    late: Rank
    others: list[Rank]
    share: float  # of the time, that the others wait for it

    @property
    def sharing(self) -> list[Rank]:
        """The other ranks on its GPU."""
        return [rank for rank in self.others if rank.trace is self.late.trace]

    @property
    def longer_kernels(self) -> float:
        """The part of the wait in which its extra kernels run."""
        usual = fmean(rank.time.computing for rank in self.others)
        return min(max(self.late.time.computing - usual, 0), self.share)

    @property
    def other_wait(self) -> float:
        """The rest of the wait."""
        return self.share - self.longer_kernels

    @property
    def pause(self) -> float:
        """The part of the wait that is due to its CPU. Ranks on one GPU also queue, which is no loss."""
        if not self.sharing:  # work that its own kernels hide delays nobody
            return min(self.other_wait, 1 - self.late.time.computing)
        seen = [rank.time.waiting_on_idle_gpu or 0 for rank in self.sharing if rank.waits >= _UNEQUAL]
        unused = fmean(seen) - (self.late.time.waiting_on_idle_gpu or 0) if seen else 1
        return max(min(self.other_wait, unused, self.late.trace.steady - self.late.trace.busy), 0)


class Remedy(NamedTuple):
    fix: str
    likely: float  # the share of the time that it will probably save
    reason: str = ""  # a sentence to add to the summary


def late_rank(traces: Sequence[Trace]) -> Late | None:
    """The rank that waits least in communication. If no waiting shows, the one that computes or sleeps
    longest, as a rank that waits in MPI spins."""
    ranks = [Rank(time, trace) for trace in traces if trace.long_enough for time in trace.ranks]
    # Processes that no launcher numbered and that never communicate may have nothing to do with each other.
    ranks = [rank for rank in ranks if rank.time.rank is not None or rank.time.communicating]
    # A rank that uses several GPUs does not wait for itself, so its busiest stands for it.
    numbered = {rank.time.rank: rank for rank in sorted(ranks, key=lambda rank: rank.time.computing)}
    ranks = [rank for rank in ranks if rank.time.rank is None or rank is numbered[rank.time.rank]]
    if len(ranks) < 2:
        return None
    shown = any(rank.waits >= _UNEQUAL for rank in ranks)

    def slack(rank: Rank) -> float:
        return rank.waits if shown else -rank.time.computing - (rank.time.asleep or 0)

    late, *others = sorted(ranks, key=lambda rank: (slack(rank), -rank.time.computing))
    share = sum(map(slack, others)) / len(others) - slack(late)
    found = Late(late, others, share)
    # If all share one GPU, it has the same work whichever rank launches the kernels.
    avoidable = found.pause + found.longer_kernels * (len(found.sharing) < len(others))
    return found if min(share, avoidable) >= _UNEQUAL else None


@rule("load-imbalance")
def load_imbalance(report: Report) -> Iterator[Finding]:
    """A trace shows one rank that waits far less than the others in communication, or whose kernels run far
    longer. The difference must be 15% of the time."""
    for traces in jobs(report):
        if not (found := late_rank(traces)):
            continue
        late, others, share = found
        waiting = others[0].name if len(others) == 1 else f"the other {len(others):,} ranks"
        summary = f"For {share:.0%} of the time {waiting} must wait for {late.name}."
        evidence = [late.evidence, *line_evidence(late.trace, *PAUSES)]
        elsewhere = [f"{name_of(report, rank.trace)}: {rank.evidence}" for rank in others[-2:]]
        fix, likely, reason = _remedy(found)
        left = min(rank.time.computing for rank in (late, *others)) / 2
        loss = Loss(summary + reason, evidence, likely, left, fix, elsewhere=elsewhere)
        yield from finding(report, "load-imbalance", loss, late.trace)


def costly_wait(traces: Sequence[Trace]) -> float:
    """The share of the time that the ranks wait for a late one's CPU, if that rank gives a warning."""
    found = late_rank(traces)
    return found.other_wait if found and is_worth_a_warning(_remedy(found).likely) else 0.0


def _remedy(found: Late) -> Remedy:
    late, others, share = found
    if cause := _held_up_by(found):
        paused = idle(late.trace, cause)
        reason = f" There the GPU is idle for {paused:.0%} of the time while {IDLE_CAUSES[cause]}."
        return Remedy(cause, recovered(min(share, paused)), reason)
    # Spread evenly, its extra work would still take its share of every rank's time, and of every GPU's.
    ranks = len(others) + 1
    on_cpu = max(found.pause - found.other_wait / ranks, 0)
    on_gpu = found.longer_kernels * (1 - (len(found.sharing) + 1) / ranks)
    even = recovered(on_cpu + on_gpu, slack=0)
    if is_worth_a_warning(even) or not found.sharing or found.pause < _UNEQUAL:
        return Remedy("late rank", even)
    likely = recovered(min(found.pause, share * len(others) / ranks), slack=0)
    reason = " The ranks share a GPU, so even work would gain little."
    return Remedy("late rank on a shared GPU", likely, reason)


def _held_up_by(found: Late) -> IdleCause | None:
    """Input or output that only the late rank has, and that explains most of the others' wait."""
    late, others, share = found
    causes: tuple[IdleCause, ...] = ("input", "output")
    for cause in causes if len(late.trace.ranks) == 1 else ():
        if idle(late.trace, cause) - min(idle(rank.trace, cause) for rank in others) > share / 2:
            return cause
    return None


@rule("communication-bound")
def communication_bound(report: Report) -> Iterator[Finding]:
    """A trace shows NCCL or RCCL kernels that no other kernel overlaps, or Python code in an MPI call. The
    GPU with the least of that counts, as the others also wait for it. A wait for another rank's pause counts
    as that pause."""
    for traces in jobs(report):
        if not (long := [trace for trace in traces if trace.long_enough]):
            continue
        trace = min(long, key=_exposed)
        if not trace.communication and late_rank(traces):
            continue
        share = untraced(trace, _exposed(trace))
        summary = f"For {share:.0%} of the time the ranks communicate, and no computing hides it."
        if len(traces) == 1 and len(trace.ranks) == 1:
            summary += " With one rank's trace, this may also be a wait for a late rank."
        evidence = [f"only communication ran for {share:.0%} of the time"]
        loss = Loss(
            summary,
            evidence,
            recovered(share, slack=0.1),
            kernels_alone(trace),
            "communication",
            minor=trace.idle_share("unknown") > share,
        )
        yield from finding(report, "communication-bound", loss, trace)


def _exposed(trace: Trace) -> float:
    return trace.communication - trace.awaited_share(*PAUSES) + trace.idle_share("ranks")
