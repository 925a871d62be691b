"""What the rules for traces share: which GPU stands for a job, and the gain that a fix can bring."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpudyno.diagnosis.rules.traces.fixes import fix_for
from gpudyno.model.finding import WARNING_GAIN, Changes, Evidence, Finding
from gpudyno.model.report import Report
from gpudyno.model.trace import IDLE_CAUSES, IdleCause, Trace

MIGRATING = 0.15  # of the time
_COLD = 0.3
_SETS_THE_PACE = 0.8  # of the work of the job's busiest GPU
_WORTH_A_WORD = 0.03  # the likely gain
_RECOVERED = 0.8  # of the time that a cause takes beyond its slack
_MOST_RECOVERED = 0.9
_SHORT_S, _JOINED = 1e-5, 25  # a compiler can join about so many short kernels into one
_KERNEL_FLOOR_S = 1.5e-6  # of a traced kernel's time is its own start and end, which a graph can hide


class Loss(NamedTuple):
    """Time that one cause costs one GPU. Shares are of the time that the job takes without tracing."""

    summary: str
    evidence: Iterable[str]
    likely: float  # the share that a fix will probably save
    least_left: float  # the share that remains however well it is fixed
    fix: str  # a key of the table in `fixes`
    changes: Changes = "nothing"
    minor: bool = False  # never a warning
    elsewhere: Iterable[str] = ()  # evidence from other GPUs


def findings(report: Report, code: str, loss_of: Callable[[Trace], Loss | None]) -> Iterator[Finding]:
    """One for each job, from the GPU on which the cause costs most. One that only helps gives a note."""
    for job in jobs(report):
        traces = [trace for trace in job if trace.long_enough]
        # Page faults stretch kernels and waits alike, so nothing else can be judged beside them.
        judged = (trace for trace in traces if trace.migration < MIGRATING or code == "transfer-bound")
        if losses := [(loss, trace) for trace in judged if (loss := loss_of(trace))]:
            busiest = max(traces, key=_work_s)
            losses = [(_beside(report, loss, trace, busiest), trace) for loss, trace in losses]
            yield from finding(report, code, *max(losses, key=lambda pair: (_warns(pair[0]), pair[0].likely)))


def finding(report: Report, code: str, loss: Loss, trace: Trace) -> Iterator[Finding]:
    gain = _gain(1 - loss.likely)
    if gain < _WORTH_A_WORD:
        return
    run = report.runs[0] if report.watch and len(report.runs) == 1 else None
    # The log knows which work is in the wrong place, where the trace sees only a waiting GPU.
    logged = {each.code: each for each in report.findings if run and each.source == run.source}
    if run and run.timers and code not in logged:
        return
    evidence = tuple(Evidence(text=f"{name_of(report, trace)}: {text}") for text in loss.evidence)
    evidence += tuple(Evidence(text=text) for text in loss.elsewhere)
    if same := logged.get(code):
        yield Finding(code=code, severity="info", source=same.source, summary=same.summary, evidence=evidence)
        return
    limit = _gain(loss.least_left)
    yield Finding(
        code=code,
        severity="warning" if _warns(loss) else "info",
        source=run.source if run else None if report.watch else trace.job,
        summary=loss.summary,
        evidence=evidence,
        try_=fix_for(loss.fix, trace, report),
        changes=loss.changes,
        gain=min(gain, limit),
        gain_limit=limit,
    )


def jobs(report: Report) -> list[list[Trace]]:
    by_job: dict[str | None, list[Trace]] = {}
    for trace in report.traces:
        by_job.setdefault(None if report.watch else trace.job, []).append(trace)
    return list(by_job.values())


def name_of(report: Report, trace: Trace) -> str:
    alike = sum(other.device == trace.device and other.job == trace.job for other in report.traces) > 1
    return f"{trace.source} {trace.gpu}" if alike else trace.gpu


def untraced(trace: Trace, share: float) -> float:
    """A share of the traced time, as a share of the time without start-up and the tracer's own cost."""
    return min(share / trace.steady, 1.0)


def idle(trace: Trace, *causes: IdleCause) -> float:
    return untraced(trace, trace.idle_share(*causes))


def recovered(share: float, *, slack: float = 0.05) -> float:
    """A healthy job loses the `slack` too. Of a cause that fills most of the time, little stays."""
    return max(_RECOVERED * (share - slack), min(share - (1 - share) / 2, _MOST_RECOVERED), 0.0)


def is_worth_a_warning(saved: float) -> bool:
    return _gain(1 - saved) >= WARNING_GAIN


def kernels_alone(trace: Trace, *, joined: bool = False) -> float:
    """The share of the time that remains if the GPU never waits, and short kernels are perhaps `joined`."""
    spent = trace.kernel_seconds
    work = sum(
        kernel.seconds / _JOINED
        if joined and kernel.kind in ("other", "fp64", "runtime") and kernel.seconds < _SHORT_S * kernel.calls
        else max(kernel.seconds - kernel.calls * _KERNEL_FLOOR_S, kernel.seconds / 4)
        for kernel in trace.kernels
    )
    # A GPU that never waits has warmer caches and higher clocks, and the tracer's share is an estimate.
    warmer = 1 - _COLD * (1 - untraced(trace, trace.computing))
    steady = trace.steady + trace.idle_share("tracer") / 2
    return min(warmer * trace.computing * work / spent / steady, 1) if spent else 0.0


def idle_evidence(trace: Trace, cause: IdleCause) -> Iterator[str]:
    """The user's own line comes first, as it is the one to change."""
    yield from line_evidence(trace, cause)
    yield f"idle for {idle(trace, cause):.0%} of the time, as {IDLE_CAUSES[cause]}"


def line_evidence(trace: Trace, *causes: IdleCause) -> Iterator[str]:
    least = max(trace.idle_share(*causes) / 10, 0.01)
    for line in [line for line in trace.lines if line.cause in causes and line.share >= least][:2]:
        share = untraced(trace, line.share)
        yield f"{line.file}, line {line.line}, in {line.function} costs {share:.0%} of the time"


def _beside(report: Report, loss: Loss, trace: Trace, busiest: Trace) -> Loss:
    """A trace cannot tell a GPU that waits for the busiest from one that runs a task of its own."""
    # One that communicates would spend its wait in those kernels, so its losses are the job's.
    if trace.communication or _work_s(trace) >= _SETS_THE_PACE * _work_s(busiest):
        return loss
    doubt = (
        f" That is on {name_of(report, trace)}, which has less work than {name_of(report, busiest)} and may"
        " not hold the job up."
    )
    return loss._replace(summary=loss.summary + doubt, minor=True)


def _work_s(trace: Trace) -> float:
    return trace.busy * trace.seconds


def _warns(loss: Loss) -> bool:
    return not loss.minor and is_worth_a_warning(loss.likely)


def _gain(left: float) -> float:
    return round(1 / min(max(left, 1e-4), 1) - 1, 3)
