"""The traces section: where each GPU's time went, its largest kernels, and a timeline."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from gpudyno.model.finding import WARNING_GAIN
from gpudyno.model.report import Report
from gpudyno.model.trace import IDLE_CAUSES, NOT_STEADY, Trace, short_name
from gpudyno.model.units import UNKNOWN, counted, format_duration, format_number, format_percent
from gpudyno.render.blocks import (
    Bars,
    Block,
    Brief,
    Detail,
    Heading,
    Paragraph,
    Table,
    Timeline,
    Verdict,
    in_detail,
)
from gpudyno.render.tables import shortened

_KERNELS_ON_ONE_SCREEN = 5
_LARGE_SHARE = 0.02
_BUSY, _MOSTLY_IDLE = 0.75, 0.5
_UNSEEN = 0.2  # of the time
_MOST_IN_DETAIL = 64
_SHORT = {
    "input": "idle: input",
    "output": "idle: output",
    "cpu-work": "idle: CPU work",
    "ranks": "idle: other ranks",
    "sync": "idle: synchronising",
    "allocation": "idle: allocating",
    "staging": "idle: pageable copies",
    "launch": "idle: launching",
}
_SLICES = {
    "kernel": "kernel",
    "copy": "copy",
    "communication": "communication",
    "launch": "the CPU launches",
    "wait": "the CPU waits or allocates",
}


def blocks(report: Report) -> Iterator[Block]:
    traces = report.traces
    yield _verdict(report)
    names = [_name(trace, traces) for trace in traces]
    yield _chart(traces, names)
    if len(traces) > 1:
        yield from shortened(_overview(traces, names), "GPU")
    if sum(len(trace.ranks) for trace in traces) > len(traces) or any(t.idle_share("ranks") for t in traces):
        yield from shortened(_ranks(traces, names), "rank")
    least_busy = min(traces, key=lambda trace: trace.computing)
    for position, (name, trace) in enumerate(zip(names, traces, strict=True)):
        if trace is least_busy:
            yield from _gpu(name, trace)
        elif position < _MOST_IN_DETAIL:
            yield from in_detail(_gpu(name, trace))


def _verdict(report: Report) -> Verdict:
    traces = report.traces
    sources = {trace.job for trace in traces}
    found = [each for each in report.findings if report.watch or each.source in sources]
    if cause := next((each for each in found if each.severity != "info"), None):
        return Verdict(cause.summary, "error" if cause.severity == "error" else "warning")
    if not (long := [trace for trace in traces if trace.long_enough]):
        seen = counted(sum(trace.launches for trace in traces), "kernel")
        return Verdict(f"Cannot tell: the trace holds only {seen}. Trace at least five steps of the loop.")
    worst = min(long, key=_working)
    who = "Each GPU computes for at least" if long[1:] else "The GPU computes for"
    working = f"{who} {_working(worst):.0%} of the time."
    nodes = report.watch.nodes if report.watch else ()
    loads = [card.load.busy for node in nodes for card in node.cards if card.given and card.verdict != "idle"]
    if (least := min(filter(None, loads), default=1)) < min(_BUSY, _working(worst) - _UNSEEN):
        return Verdict(
            f"Cannot tell. The traced steps keep the GPU working for {_working(worst):.0%} of the time, but"
            f" over the whole run it worked for only {least:.0%}. The pauses fell outside the traces."
        )
    if _working(worst) >= _BUSY:
        return Verdict(f"Healthy. {working}", "good")
    if 2 * worst.idle_share("unknown") > 1 - worst.busy:
        return Verdict(f"{working} Cannot tell why, as the trace has no CUDA or HIP calls. Record those too.")
    if any((each.gain or 0) >= WARNING_GAIN for each in found):
        return Verdict(f"{working} Cannot tell for sure why. The notes below give the likely cause.")
    if _working(worst) < _MOSTLY_IDLE:
        return Verdict(
            f"{working} Cannot tell what to change. The table shows where the rest of the time goes."
        )
    return Verdict(f"{working} No change is sure to make the job 10% faster.")


def _gpu(name: str, trace: Trace) -> Iterator[Block]:
    yield Heading(name + (f" ({trace.model})" if trace.model else ""))
    how = f"in {counted(trace.windows, 'window')}" if trace.covers else f"by {trace.recorder}"
    note = f" The load was like this for {trace.covers:.0%} of the run." if (trace.covers or 1) < 0.8 else ""
    apart = {"Starting and ending": trace.idle_share("start-up"), "Tracing": trace.idle_share("tracer")}
    note += "".join(
        f" {what} took {share:.0%} of that time, which is left out."
        for what, share in apart.items()
        if share >= 0.01
    )
    length, were = format_duration(trace.seconds), "was" if trace.launches == 1 else "were"
    yield Paragraph(f"{counted(trace.launches, 'kernel')} in {length} {were} traced {how}.{note}")
    split = [
        ("Kernels compute", trace.computing - trace.within_gpu),
        ("The GPU copies or sets its own memory", trace.within_gpu),
        ("Only communication runs", trace.communication),
        ("Only copies run", trace.copies.share),
        *(
            (f"Idle: {IDLE_CAUSES[each.cause]}", each.share)
            for each in trace.idle
            if each.cause not in NOT_STEADY
        ),
    ]
    for wrapper, least in ((Detail, 0.0005), (Brief, _LARGE_SHARE)):
        rows = [
            (text, f"{share / trace.steady:.1%}") for text, share in split if share >= least * trace.steady
        ]
        yield wrapper(Table(("Where the time went", "Share"), rows, "lr"))
    if trace.excerpt:
        bars = [
            (each.lane, _SLICES[each.kind], 1e3 * each.start_s, 1e3 * each.seconds) for each in trace.excerpt
        ]
        yield Timeline(f"A few steps on {name}", bars, list(_SLICES.values()), "milliseconds")
    spent = trace.kernel_seconds or 1
    kernels = [
        (
            short_name(kernel.name),
            f"{kernel.calls:,}",
            format_number(1e6 * kernel.seconds / max(kernel.calls, 1)),
            format_percent(kernel.seconds / spent),
            UNKNOWN if kernel.fill is None else f"{kernel.fill:.{int(kernel.fill < 0.1)}%}",
        )
        for kernel in trace.kernels
    ]
    columns = ("Largest kernels", "Calls", "Mean µs", "Share", "GPU filled")
    yield from shortened(Table(columns, kernels, "l"), "kernel", _KERNELS_ON_ONE_SCREEN)
    if trace.lines:
        lines = [
            (
                f"{line.file}:{line.line} in {line.function}",
                f"{line.share / trace.steady:.1%}",
                IDLE_CAUSES[line.cause],
            )
            for line in trace.lines
        ]
        yield Detail(Table(("Python lines that leave the GPU idle", "Share", "Why"), lines, "lrl"))


def _overview(traces: Sequence[Trace], names: Sequence[str]) -> Table:
    rows = [
        (
            name,
            *(
                format_percent(share / trace.steady)
                for share in (
                    trace.computing,
                    trace.communication,
                    trace.copies.share,
                    trace.steady - trace.busy,
                )
            ),
        )
        for name, trace in sorted(zip(names, traces, strict=True), key=lambda pair: pair[1].computing)
    ]
    return Table(("", "Computes", "Communicates", "Copies", "Idle"), rows, "l")


def _ranks(traces: Sequence[Trace], names: Sequence[str]) -> Table:
    rows = [
        (
            format_number(rank.rank),
            name,
            *map(format_percent, (rank.computing, rank.communicating, rank.waiting)),
        )
        for name, trace in zip(names, traces, strict=True)
        for rank in sorted(trace.ranks, key=lambda rank: rank.rank or 0)
    ]
    return Table(("Rank", "On", "Computes", "Communicates", "Waits in MPI"), rows, "ll")


def _chart(traces: Sequence[Trace], names: Sequence[str]) -> Bars:
    shares = {
        "kernels": [trace.computing - trace.within_gpu for trace in traces],
        "copies within the GPU": [trace.within_gpu for trace in traces],
        "copies": [trace.copies.share for trace in traces],
        "communication": [trace.communication for trace in traces],
        **{
            _SHORT[cause]: [trace.idle_share(cause) for trace in traces]
            for cause in IDLE_CAUSES
            if cause in _SHORT
        },
        "everything else": [
            trace.idle_share(*IDLE_CAUSES.keys() - {*_SHORT, *NOT_STEADY}) for trace in traces
        ],
    }
    series: dict[str, Sequence[float | None]] = {
        name: [100 * share / trace.steady for share, trace in zip(values, traces, strict=True)]
        for name, values in shares.items()
        if max(values) >= 0.005
    }
    return Bars("Where the GPU's time went", names, series, "% of the time", stacked=True)


def _working(trace: Trace) -> float:
    return min(trace.computing / trace.steady, 1)


def _name(trace: Trace, traces: Sequence[Trace]) -> str:
    return (
        f"{PurePath(trace.source).name}, {trace.gpu}" if traces[0].source != traces[-1].source else trace.gpu
    )
