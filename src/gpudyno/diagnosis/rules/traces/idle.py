"""Why the GPU was idle, or only copied."""

import re
from collections.abc import Iterator

from gpudyno.diagnosis.rule import rule
from gpudyno.diagnosis.rules.traces.judgement import (
    MIGRATING,
    Loss,
    findings,
    idle,
    idle_evidence,
    jobs,
    kernels_alone,
    line_evidence,
    recovered,
    untraced,
)
from gpudyno.diagnosis.rules.traces.ranks import costly_wait, late_rank
from gpudyno.model.finding import Finding
from gpudyno.model.report import Report
from gpudyno.model.trace import SHORTEST_PAUSE_S, IdleCause, Trace
from gpudyno.model.units import counted, format_bytes, format_number

_SLOWEST_LAUNCH_S = 4e-4  # longer ones load or compile the kernel
_FEW_KERNELS_BETWEEN_WAITS = 30
_COSTLY, _WORTH_NAMING = 0.15, 0.005
_PAGEABLE = 0.5
_NEVER_WAITS = 0.9  # of the time
_WITHIN_GPU = 0.6  # of the time; ordinary array code such as a[:] = b + c reaches a half
_SMALL_COPY = 64 << 10  # bytes; the call takes longer than such a copy
_FILLS = re.compile(r"(?i)(?<!pre)fill|zero|memset|(?<![a-z])init")
_WAITS_IN_PYTHON = "The CPU stops to wait for the GPU so often that the GPU is idle for {:.0%} of the time."


@rule("waiting-for-input")
def waiting_for_input(report: Report) -> Iterator[Finding]:
    """A trace shows pauses of 0.4 ms or more without a CUDA call, in which a data loader runs or the job
    sleeps, or after which data is copied to the GPU."""
    summary = "The GPU is idle for {:.0%} of the time while the CPU waits for, or prepares, the next data."
    return _pauses(report, "waiting-for-input", "input", summary)


@rule("frequent-output")
def frequent_output(report: Report) -> Iterator[Finding]:
    """A trace shows pauses after a copy to the host, in which the job sleeps or its Python code saves."""
    summary = "The GPU is idle for {:.0%} of the time while the CPU writes results."
    return _pauses(report, "frequent-output", "output", summary)


@rule("cpu-bound")
def cpu_bound(report: Report) -> Iterator[Finding]:
    """A trace shows pauses without a CUDA call that are neither input nor output."""
    summary = "The GPU is idle for {:.0%} of the time while the CPU runs the program's own code."
    return _pauses(report, "cpu-bound", "cpu-work", summary, slack=0.15)


@rule("frequent-sync")
def frequent_sync(report: Report) -> Iterator[Finding]:
    """A trace shows calls that wait for the GPU, and a GPU that then has nothing queued. The loss is the idle
    time that the CPU would have filled, had it not waited."""
    summary = (
        "The CPU stops to wait for the GPU {1} times a second, which leaves it idle for {0:.0%} of the time."
    )
    # A pause after such a call counts for the call, also where it is a late rank's work or the wait for it.
    waits = {id(trace): wait for traces in jobs(report) if (wait := costly_wait(traces)) for trace in traces}

    def loss(trace: Trace) -> Loss:
        found = _calls(trace, "sync", summary)
        pauses = trace.idle_share("sync") * trace.seconds >= SHORTEST_PAUSE_S * trace.idle_count("sync") > 0
        explained = pauses and idle(trace, "sync") < waits.get(id(trace), 0)
        return found._replace(minor=found.minor or explained)

    return findings(report, "frequent-sync", loss)


@rule("frequent-allocation")
def frequent_allocation(report: Report) -> Iterator[Finding]:
    """A trace shows a GPU that is idle during or after calls that allocate or free memory."""
    summary = (
        "Memory is allocated or freed {1} times a second, which leaves the GPU idle for {0:.0%} of the time."
    )
    return findings(report, "frequent-allocation", lambda trace: _calls(trace, "allocation", summary))


@rule("launch-bound")
def launch_bound(report: Report) -> Iterator[Finding]:
    """A trace shows a GPU that finishes each kernel before the next has been launched. The tracer's own cost
    is taken off first."""

    def loss(trace: Trace) -> Loss | None:
        if trace.idle_share("launch") * trace.seconds > _SLOWEST_LAUNCH_S * trace.launches:
            return None
        share = idle(trace, "launch") + idle(trace, "queued") * (1 - (trace.in_graphs or 0))
        mean_us = 1e6 * trace.kernel_seconds / trace.launches
        summary = (
            f"The kernels take only {format_number(mean_us, 2)} microseconds each, so the GPU is idle for"
            f" {share:.0%} of the time while the CPU launches the next."
        )
        rate = f"{trace.launches / trace.seconds:,.0f} kernels a second"
        # A graph cannot hold a call that waits, so such calls must go first.
        blocked = any(_blocks_graphs(trace, cause) for cause in ("sync", "allocation"))
        return Loss(
            summary,
            (*idle_evidence(trace, "launch"), rate),
            recovered(share, slack=0.15),
            kernels_alone(trace, joined=True),
            "launch",
            minor=blocked or _copies_in_pieces(trace) or (trace.in_graphs or 0) > 0.5,
        )

    return findings(report, "launch-bound", loss)


@rule("transfer-bound")
def transfer_bound(report: Report) -> Iterator[Finding]:
    """A trace shows copies during which no kernel runs, far more small copies to the GPU than kernels, or
    unified memory that moves between the CPU and the GPU. Copies within the GPU must take 60% of the time."""
    # Copies between GPUs do not hold up a job in which one of them always computes.
    paced = {
        id(trace)
        for traces in jobs(report)
        if any(untraced(each, each.computing) >= _NEVER_WAITS for each in traces)
        for trace in traces
    }

    def loss(trace: Trace) -> Loss | None:
        copying = filter(None, (_copies(trace, paced=id(trace) in paced), _within_gpu(trace)))
        return _migration(trace) or max(copying, key=lambda each: (each.likely, not each.minor), default=None)

    return findings(report, "transfer-bound", loss)


def _pauses(
    report: Report, code: str, cause: IdleCause, summary: str, *, slack: float = 0.05
) -> Iterator[Finding]:
    """Where one rank is late, its pauses and the others' waits for it are that one cause."""
    explained = {id(trace) for traces in jobs(report) if late_rank(traces) for trace in traces}
    # The GPU that pauses most stands for the job, as only it can tell the line and whether pauses repeat.
    most = {id(max(traces, key=lambda trace: trace.idle_share(cause))) for traces in jobs(report)}

    def loss(trace: Trace) -> Loss | None:
        if id(trace) in explained:
            return None
        awaited = untraced(trace, trace.awaited_share(cause)) if id(trace) in most else 0
        share, count = idle(trace, cause) + awaited, trace.idle_count(cause)
        mean_ms = 1e3 * trace.idle_share(cause) * trace.seconds / max(count, 1)
        evidence = [
            *idle_evidence(trace, cause),
            f"{counted(count, 'such pause')}, of {format_number(mean_ms, 2)} ms on average",
        ]
        if awaited >= _WORTH_NAMING:
            evidence.append(
                f"for another {awaited:.0%} it waits in communication for such a pause of another rank"
            )
        in_mpi = cause == "cpu-work" and any(
            rank.rank is not None and rank.waiting is None for rank in trace.ranks
        )
        said = summary.format(share) + " That includes any wait in MPI." * in_mpi
        likely = recovered(share, slack=slack)
        return Loss(said, evidence, likely, kernels_alone(trace), cause, minor=not trace.repeats(cause))

    return findings(report, code, loss)


def _calls(trace: Trace, cause: IdleCause, summary: str) -> Loss:
    share, count = idle(trace, cause), trace.idle_count(cause)
    said = summary.format(share, f"{count / trace.seconds:,.0f}") if count else _WAITS_IN_PYTHON.format(share)
    # The code around such a call goes with it.
    likely = recovered(share + (idle(trace, "launch") / 2 if _blocks_graphs(trace, cause) else 0))
    minor = not trace.repeats(cause) or (cause == "sync" and _copies_in_pieces(trace))
    left = kernels_alone(trace) * (1 - _filling(trace) if cause == "allocation" else 1)
    return Loss(said, idle_evidence(trace, cause), likely, left, cause, minor=minor)


def _filling(trace: Trace) -> float:
    """The share of the kernels' time that sets up new arrays, which a program that keeps them saves too."""
    filling = sum(kernel.seconds for kernel in trace.kernels if _FILLS.search(kernel.name))
    return filling / (trace.kernel_seconds or 1)


def _blocks_graphs(trace: Trace, cause: IdleCause) -> bool:
    count = trace.idle_count(cause)
    often = not count or trace.launches < _FEW_KERNELS_BETWEEN_WAITS * count
    return often and idle(trace, cause) >= _COSTLY


def _migration(trace: Trace) -> Loss | None:
    if trace.migration < MIGRATING:
        return None
    share = untraced(trace, trace.migration)
    summary = f"Unified memory moves between the CPU and the GPU, page by page, for {share:.0%} of the time."
    evidence = [f"pages moved or were faulted in for {share:.0%} of the time"]
    # The kernels' times are mostly page faults, so they do not bound the gain.
    return Loss(summary, evidence, recovered(share), 0.001, "migration")


def _within_gpu(trace: Trace) -> Loss | None:
    if (share := untraced(trace, trace.within_gpu)) < _WITHIN_GPU:
        return None
    summary = f"For {share:.0%} of the time the GPU only copies or sets its own memory."
    evidence = [f"kernels ran for {untraced(trace, trace.computing) - share:.0%} of the time"]
    left = kernels_alone(trace) * (1 - trace.within_gpu / trace.computing)
    return Loss(summary, evidence, recovered(share), left, "within the GPU")


def _copies_in_pieces(trace: Trace) -> bool:
    copies = trace.copies
    sent, fetched = copies.to_device_bytes or 0, copies.to_host_bytes or 0
    return copies.count >= 2 * trace.launches and fetched < sent <= _SMALL_COPY * copies.count


def _small_copies(trace: Trace) -> Loss:
    """The calls cost more than the copies, and so do the waits that follow them."""
    copies = trace.copies
    causes: tuple[IdleCause, ...] = ("launch", "sync", "staging", "queued")
    share = untraced(trace, copies.share + trace.idle_share(*causes))
    summary = f"For {share:.0%} of the time data goes to the GPU in many small copies, and no kernel runs."
    size = format_bytes((copies.to_device_bytes or 0) // copies.count)
    evidence = [
        *line_evidence(trace, *causes),
        f"{copies.count / trace.seconds:,.0f} copies a second, of {size} on average",
    ]
    left = kernels_alone(trace, joined=True)
    return Loss(summary, evidence, recovered(share), left, "small copies", minor=not copies.repeats)


def _copies(trace: Trace, *, paced: bool) -> Loss | None:
    copies = trace.copies
    if not copies.seconds:
        return None
    if _copies_in_pieces(trace):
        return _small_copies(trace)
    peers = copies.between_gpus_bytes or 0
    with_host = (copies.to_device_bytes or 0) + (copies.to_host_bytes or 0)
    moved = None if copies.to_device_bytes is None else with_host + peers
    # Copies of a few numbers are all latency, and belong to the wait that follows them.
    if moved is not None and moved < 4096 * copies.count:
        return None
    share = untraced(trace, copies.share) + idle(trace, "staging")
    pageable = copies.pageable_s >= _PAGEABLE * copies.seconds
    summary = f"For {share:.0%} of the time data is copied and no kernel runs." + (
        " The copies use pageable memory, which is slow and makes the CPU wait." if pageable else ""
    )
    evidence = [*(idle_evidence if trace.idle_share("staging") >= 0.02 else line_evidence)(trace, "staging")]
    if moved:
        ways = [
            f"{format_bytes(copies.to_device_bytes)} went to the GPU and"
            f" {format_bytes(copies.to_host_bytes)} came back"
        ] * bool(with_host)
        ways += [f"{format_bytes(peers)} went between GPUs"] * bool(peers)
        rate = format_number(moved / copies.seconds / 1e9, 2)
        evidence.append(f"{', and '.join(ways)}, in {copies.count:,} copies at {rate} GB/s")
    evidence.append(f"only copies ran for {untraced(trace, copies.share):.0%} of the time")
    fix = "pageable" if pageable else "between GPUs" if peers > with_host else "unhidden"
    if paced and fix == "between GPUs":
        return None
    return Loss(summary, evidence, recovered(share), kernels_alone(trace), fix, minor=not copies.repeats)
