"""Adds a trace's events up, GPU by GPU."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from gpudyno.model.trace import (
    LIBRARY_CHOOSES_GRID,
    PAUSES,
    Copies,
    Idle,
    IdleCause,
    RankTime,
    SourceLine,
    Trace,
)
from gpudyno.traces import names
from gpudyno.traces.events import COPY, OUR_RECORDER, Activity, CopyKind, DeviceFacts, Events, Table, table
from gpudyno.traces.excerpt import excerpt
from gpudyno.traces.host import Host
from gpudyno.traces.idle import IdleTime, idle_time
from gpudyno.traces.kernels import few_blocks, kernel_uses
from gpudyno.traces.loop import loop_of
from gpudyno.traces.spans import Spans

_MOST_LINES = 12
_FULL_QUEUE = 1000
_ONE_OFF = 0.6  # of the time that a cause takes
_COUNTED_AS_BUSY_NS = 2_200  # by NVML, around each kernel and copy
_GPUS_WITH_TIMELINES = 8
_TOGETHER_NS = 500_000  # between the ends of one collective on two GPUs
_BETWEEN_PAGES_NS = 200_000  # the driver handles the next fault meanwhile


def summarise(windows: Sequence[Events]) -> list[Trace]:
    """One Trace for each GPU that ran a kernel. The windows are those of one job."""
    by_gpu: dict[tuple[str, str | None, int], list[Window]] = defaultdict(list)
    for events in windows:
        processes = np.union1d(events.kernels["process"], events.copies["process"]).tolist()
        hosts = {process: Host(events, process) for process in processes}
        for device in np.unique(events.kernels["device"]).tolist():
            by_gpu[events.source, events.host, device].append(Window(events, device, hosts))
    gpus = list(by_gpu.values())
    return [
        _trace(parts, windows[0].source, held, timeline=position < _GPUS_WITH_TIMELINES)
        for position, (parts, held) in enumerate(zip(gpus, _held_up(gpus), strict=True))
    ]


def utilisation(busy_ns: int, count: int, span_ns: int) -> float:
    """What the driver would report for so many kernels and copies."""
    return min((busy_ns + count * _COUNTED_AS_BUSY_NS) / max(span_ns, 1), 1.0)


class Window:
    """One GPU in one stretch of time."""

    def __init__(self, events: Events, device: int, hosts: dict[int, Host]) -> None:
        self.events, self.device = events, device
        self.facts = events.devices.get(device, DeviceFacts())
        self.kernels = _in_order(events.kernels[events.kernels["device"] == device])
        self.names = {
            int(index): names.readable(events.names[index]) for index in np.unique(self.kernels["name"])
        }
        kinds = {index: names.kind_of(name) for index, name in self.names.items()}
        talkers = [index for index, kind in kinds.items() if kind == "communication"]
        own_grids = [index for index, kind in kinds.items() if kind not in LIBRARY_CHOOSES_GRID]
        self.communicates = np.isin(self.kernels["name"], talkers)
        self.has_own_grid = np.isin(self.kernels["name"], own_grids)
        copies = events.copies[events.copies["device"] == device]
        migrates = copies["kind"] == CopyKind.MIGRATION
        self.copies = copies[~migrates]
        self.work = _in_order(np.concatenate([self.copies, _as_work(self.kernels)]))
        self.busy = Spans.of(self.work)
        self.span = Spans(self.busy.starts[:1], self.busy.ends[-1:])
        is_ours = events.recorder == OUR_RECORDER
        self.loop = loop_of(self.kernels, self.busy, from_mid_run=is_ours)
        self.migrating = _migrating(copies[migrates], self.span, may_be_cut=is_ours)
        self.hosts = {process: hosts[process] for process in np.unique(self.work["process"]).tolist()}
        self._ranks = {process: hosts[process] for process in events.ranks if process in hosts}
        local = self.copies["kind"] == CopyKind.WITHIN_DEVICE
        self.transfers = self.copies[~local]
        computing = Spans.of(self.kernels[~self.communicates], self.copies[local])
        talking = Spans.of(self.kernels[self.communicates])
        self.exposed = talking.without(computing) if talkers else talking
        self.running = computing.total + self.exposed.total
        self.within_gpu = (
            Spans.of(self.copies[local]).overlap(self.loop).without(Spans.of(self.kernels)).total
        )

    @cached_property
    def idle(self) -> IdleTime:
        gaps, total, loop = self.busy.gaps(), IdleTime(), self.loop
        outside = ~loop.holds(gaps.starts)
        total.nanoseconds["start-up"], gaps = gaps.where(outside).total, gaps.where(~outside)
        slower = 0.0
        if load := self.events.untraced_busy.get(self.device):
            slower = 1 - utilisation(self.busy.total, len(self.work), self.span.total) / load
        ended_by = self.work["process"][np.searchsorted(self.work["start"], gaps.ends)]
        for process, host in self.hosts.items():
            own_gaps = gaps.where(ended_by == process)
            slower_ns = slower * loop.total * own_gaps.total / max(gaps.total, 1)
            own = idle_time(own_gaps, self.work[self.work["process"] == process], host, loop, slower_ns)
            total.add(own)
            total.by_line += own.by_line
        return total

    @cached_property
    def _unused(self) -> Spans:
        return self.loop.without(self.busy)

    def rank_times(self, process: int) -> tuple[int, int, float | None, float | None]:
        own, host = self.kernels["process"] == process, self.hosts[process]
        computing = Spans.of(self.kernels[own & ~self.communicates]).overlap(self.loop).total
        communicating = Spans.of(self.kernels[own]).overlap(self.loop).total - computing
        if (waiting := host.share_of(Activity.RANKS)) is not None:
            unused = self._unused
            on_idle = (host.share_of(Activity.RANKS, unused) or 0) * unused.total / max(self.loop.total, 1)
            return computing, communicating, waiting, on_idle
        if process in self._ranks:
            others = [each for other, each in self._ranks.items() if other != process]
            if (waits := host.pauses_ended_by(others).overlap(self.loop)).total:
                on_idle = waits.without(self.busy).total / self.loop.total
                return computing, communicating, waits.total / self.loop.total, on_idle
        return computing, communicating, None, None


def _trace(parts: Sequence[Window], job: str, held: Counter[IdleCause], *, timeline: bool) -> Trace:
    last, events = parts[-1], parts[-1].events
    span = max(sum(part.span.total for part in parts), 1)
    busy, running = sum(part.busy.total for part in parts), sum(part.running for part in parts)
    kernels = kernel_uses(*_by_name(parts), last.facts)
    sparse = [found for part in parts if (found := few_blocks(part.kernels[part.has_own_grid], part.facts))]
    sparse_ns = sum(time for time, _ in sparse)
    idle, lines = _idle(parts, span)
    feeder = last.hosts[int(last.kernels["process"][0])]
    return Trace(
        source=events.source,
        device=last.device,
        seconds=span / 1e9,
        busy=busy / span,
        idle=idle,
        kernels=kernels,
        job=job,
        host=events.host,
        model=last.facts.model,
        vendor=last.facts.vendor,
        capability=last.facts.capability,
        multiprocessors=last.facts.multiprocessors,
        recorder=events.recorder,
        framework=events.framework or names.framework_of(kernel.name for kernel in kernels),
        windows=len(parts),
        communication=sum(part.exposed.total for part in parts) / span,
        awaited=tuple(Idle(cause=cause, share=time / span) for cause, time in held.most_common() if time),
        within_gpu=sum(part.within_gpu for part in parts) / span,
        migration=sum(part.migrating for part in parts) / span,
        few_blocks=sparse_ns / span if sparse else None,
        few_blocks_cover=sum(time * cover for time, cover in sparse) / sparse_ns if sparse_ns else None,
        in_graphs=_in_graphs(last),
        copies=_copies(parts, (busy - running) / span),
        lines=lines,
        ranks=_ranks(parts),
        excerpt=excerpt(last.kernels, last.copies, last.communicates, feeder) if timeline else (),
    )


def _held_up(gpus: Sequence[Sequence[Window]]) -> list[Counter[IdleCause]]:
    """For each GPU, the time by which other hosts' pauses held it up.

    Between two collectives, a rank is held up by the longest pause of any, as far as it waited longer than
    the last to arrive. Only collectives that end together on all count, as the traces' clocks may differ.
    """
    held: list[Counter[IdleCause]] = [Counter() for _ in gpus]
    talking = {at: parts for at, parts in enumerate(gpus) if any(part.communicates.any() for part in parts)}
    if len(talking) < 2:
        return held
    ends, *others = (
        Spans.of(*(part.kernels[part.communicates] for part in parts)).ends for parts in talking.values()
    )
    for own in others:
        ends = ends[Spans.union(own - _TOGETHER_NS, own + _TOGETHER_NS).holds(ends)]
    between = Spans(ends[:-1], ends[1:])
    waits = np.array([sum(part.exposed.within(between) for part in parts) for parts in talking.values()])
    pauses = np.zeros((len(talking), len(PAUSES), len(between.ends)), np.int64)
    for own, parts in zip(pauses, talking.values(), strict=True):
        for cause, spans in chain.from_iterable(part.idle.pauses for part in parts):
            own[PAUSES.index(cause)] += spans.within(between)
    for at, waited, longer in zip(talking, waits - waits.min(0), pauses.max(0) - pauses, strict=True):
        times = longer @ np.minimum(waited / np.maximum(longer.sum(0), 1), 1)
        held[at].update(dict(zip(PAUSES, map(int, times), strict=True)))
    return held


def _idle(parts: Sequence[Window], span: int) -> tuple[tuple[Idle, ...], tuple[SourceLine, ...]]:
    total = IdleTime()
    by_line: Counter[tuple[tuple[str, int, str], IdleCause]] = Counter()
    for part in parts:
        own = part.idle
        total.add(own)
        for (line, cause), time in own.by_line.items():
            by_line[part.events.lines[line], cause] += time
    idle = (
        Idle(
            cause=cause,
            share=time / span,
            count=total.counts.get(cause),
            repeats=total.longest[cause] <= _ONE_OFF * time,
        )
        for cause, time in total.nanoseconds.most_common()
    )
    lines = (
        SourceLine(file=file, line=line, function=function, cause=cause, share=time / span)
        for ((file, line, function), cause), time in by_line.most_common(_MOST_LINES)
    )
    return tuple(idle), tuple(lines)


def _by_name(parts: Sequence[Window]) -> tuple[Table, list[str]]:
    """All kernels, numbered alike in every window."""
    numbers: dict[str, int] = {}
    tables = []
    for part in parts:
        renumbered = np.zeros(len(part.events.names), np.int32)
        renumbered[list(part.names)] = [
            numbers.setdefault(name, len(numbers)) for name in part.names.values()
        ]
        rows = part.kernels.copy()
        rows["name"] = renumbered[rows["name"]]
        tables.append(rows)
    return np.concatenate(tables), list(numbers)


def _copies(parts: Sequence[Window], share: float) -> Copies:
    rows = np.concatenate([part.transfers for part in parts])
    in_loop = np.concatenate([part.loop.holds(part.transfers["start"]) for part in parts])
    took = (rows["end"] - rows["start"]) / 1e9
    sized = bool((rows["bytes"] >= 0).all())
    return Copies(
        share=share,
        count=len(rows),
        seconds=float(took.sum()),
        pageable_s=float(took[rows["pageable"] == 1].sum()),
        to_device_bytes=int(rows["bytes"][rows["kind"] == CopyKind.TO_DEVICE].sum()) if sized else None,
        to_host_bytes=int(rows["bytes"][rows["kind"] == CopyKind.TO_HOST].sum()) if sized else None,
        between_gpus_bytes=int(rows["bytes"][rows["kind"] == CopyKind.PEER].sum()) if sized else None,
        repeats=bool(took[~in_loop].sum() <= _ONE_OFF * took.sum()),
    )


def _in_graphs(part: Window) -> float | None:
    if not any(len(host.calls) for host in part.hosts.values()):
        return None
    launched = (
        np.isin(part.kernels["correlation"][part.kernels["process"] == process], host.graphs).sum()
        for process, host in part.hosts.items()
    )
    return float(sum(launched)) / len(part.kernels)


def _ranks(parts: Sequence[Window]) -> tuple[RankTime, ...]:
    found = []
    for process in dict.fromkeys(process for part in parts for process in part.hosts):
        own = [part for part in parts if process in part.hosts]
        times = (part.rank_times(process) for part in own)
        computing, communicating, waits, on_idle = zip(*times, strict=True)
        span = max(sum(part.loop.total for part in own), 1)
        found.append(
            RankTime(
                rank=own[0].events.ranks.get(process),
                computing=sum(computing) / span,
                communicating=sum(communicating) / span,
                waiting=_mean_of_known(waits),
                waiting_on_idle_gpu=_mean_of_known(on_idle),
                asleep=None if (awake := own[-1].hosts[process].awake) is None else max(0.0, 1 - awake),
            )
        )
    return tuple(found)


def _mean_of_known(shares: Sequence[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return sum(known) / len(known) if known else None


def _migrating(pages: Table, span: Spans, *, may_be_cut: bool) -> float:
    """Where the driver's queue of such records fills, they stop early. They then stand for the whole span."""
    moving = Spans.of(pages, bridge=_BETWEEN_PAGES_NS)
    if (
        may_be_cut
        and len(pages) >= _FULL_QUEUE
        and 2 * (seen := int(moving.ends[-1] - moving.starts[0])) < span.total
    ):
        return span.total * moving.total / max(seen, 1)
    return moving.overlap(span).total


def _as_work(kernels: Table) -> Table:
    work = table(COPY, len(kernels))
    for column in ("start", "end", "process", "correlation"):
        work[column] = kernels[column]
    return work


def _in_order(rows: Table) -> Table:
    ordered: Table = rows[np.argsort(rows["start"], kind="stable")]
    return ordered
