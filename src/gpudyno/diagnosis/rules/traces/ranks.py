"""Time lost between the ranks of a traced job."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudyno.diagnosis.rule import rule
from gpudyno.diagnosis.rules.traces.judgement import (
    WORTH_A_WORD,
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

    late, *others = sorted(ranks, key=slack)
    share = sum(map(slack, others)) / len(others) - slack(late)
    return Late(late, others, share) if share >= _UNEQUAL else None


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
        fix, likely = _remedy(found)
        left = min(rank.time.computing for rank in (late, *others)) / 2
        if fix == "late rank on a shared GPU":
            summary += " They share one GPU, so even work would gain little."
        if cause := _held_up_by(found):
            paused = idle(late.trace, cause)
            summary += f" There the GPU is idle for {paused:.0%} of the time while {IDLE_CAUSES[cause]}."
            fix, likely = cause, recovered(min(share, paused))
        loss = Loss(summary, evidence, likely, left, fix, elsewhere=elsewhere)
        yield from finding(report, "load-imbalance", loss, late.trace)


def costly_wait(traces: Sequence[Trace]) -> float:
    """The share of the time that the ranks wait for a late one, if that is worth a warning."""
    found = late_rank(traces)
    return found.share if found and is_worth_a_warning(_remedy(found)[1]) else 0.0


def _remedy(found: Late) -> tuple[str, float]:
    """The fix, and the share of the time that it will probably save."""
    late, others, share = found
    # Spread evenly, its extra work would still take its share of every rank's time.
    spread = share * len(others) / (len(others) + 1)
    likely, unused = recovered(spread, slack=0), late.trace.steady - late.trace.busy
    if unused >= share or any(rank.trace is not late.trace for rank in others):
        return "late rank", likely
    # Kernels that now run during the wait would then queue with those of the late rank.
    if is_worth_a_warning(queued := recovered(spread - (share - unused), slack=0)):
        return "late rank", queued
    return "late rank on a shared GPU", max(min(likely, recovered(unused)), WORTH_A_WORD)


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
