"""The watch section: a verdict for each card, then the cards' and the processes' figures."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gpudyno.model.load import Load
from gpudyno.model.report import Report
from gpudyno.model.units import (
    GIB,
    UNKNOWN,
    counted,
    format_bytes,
    format_duration,
    format_number,
    format_percent,
)
from gpudyno.model.watch import CardUser, CardWatch, NodeWatch, ProcessWatch, Watch
from gpudyno.render.blocks import Block, Code, Detail, Heading, Paragraph, Table, Tone, Verdict, in_detail
from gpudyno.render.plain_words import cause_of
from gpudyno.render.tables import ROWS_ON_ONE_SCREEN, shortened
from gpudyno.render.views.timelines import CARDS_IN_CHARTS, watch_charts

_LOAD_COLUMNS = "Util", "SMs", "Occ.", "Tensor", "FP64", "Mem bw", "PCIe GB/s", "GiB", "W", "MHz", "C"
_KEY = (
    "Util is the time with any kernel running. SMs, Occ., Tensor, FP64 and Mem bw are the shares in use of"
    " the multiprocessors, thread slots, tensor cores, FP64 units and memory bandwidth. GiB is memory in use."
)
_PROCESS_KEY = (
    "Cores is CPU seconds a second. Busy threads ran, or wanted to, for 5% of the time or more. Core wait is"
    " the share of that time without a free core. CPU mask is where they may run. Written is bytes to disk."
)


def blocks(report: Report) -> Iterator[Block]:
    assert report.watch
    if report.traces:  # which give the verdict, and fill the screen
        yield from in_detail([Heading("Telemetry"), *_figures(report, report.watch)])
    else:
        yield _verdict(report, report.watch)
        yield from _figures(report, report.watch)


def _figures(report: Report, watch: Watch) -> Iterator[Block]:
    if not watch.nodes:
        return
    if _leaves_the_cause_open(report, watch):
        yield Paragraph("Telemetry cannot tell whether this job could run faster. A trace can:")
        yield Code(watch.closer_look())
    yield Paragraph(_span(watch))
    cards = [(watch.name_of(node, card), card) for node in watch.nodes for card in node.cards]
    if cards:
        rows = [(name, _call(card), *_load_cells(card.load)) for name, card in cards]
        yield from shortened(Table(("", "Verdict", *_LOAD_COLUMNS), rows, "ll"), "GPU")
        yield Paragraph(_KEY)
        yield Detail(_totals(cards))
        if users := [_user_row(name, user) for name, card in cards for user in card.users or ()]:
            yield Detail(Table(("", "Process", "User", "Of the job", "Memory"), users, "llll"))
    if (processes := _processes(watch)).rows:
        yield from shortened(processes, "process row")
        yield Detail(Paragraph(_PROCESS_KEY))
    yield from watch_charts(watch, cards[:CARDS_IN_CHARTS])


def live_blocks(report: Report) -> Iterator[Block]:
    """The newest sample of each card, and the processes' averages so far."""
    watch = report.watch
    assert watch
    yield Heading(f"Watching for {format_duration(max((node.seconds for node in watch.nodes), default=0))}")
    rows = [
        (watch.name_of(node, card), _call(card), *_load_cells(card.timeline[-1]))
        for node in watch.nodes
        for card in node.cards
        if card.timeline
    ]
    if rows:
        yield Table(("", "So far", *_LOAD_COLUMNS), rows, "ll")
    processes = _processes(watch)
    yield Table(processes.columns, processes.rows[:ROWS_ON_ONE_SCREEN], processes.align)
    yield from (Paragraph(f"{each.severity}: {each.code}") for each in report.findings)


def _leaves_the_cause_open(report: Report, watch: Watch) -> bool:
    """A finding's own advice, a log and a trace each say more."""
    advised = any(each.severity != "info" or each.try_ == watch.closer_look() for each in report.findings)
    if watch.target == "node" or report.command != "watch" or report.runs or advised:
        return False
    return any(
        card.verdict in ("partly loaded", "cannot tell") and card.load.seconds >= 1
        for _, card in watch.cards()
    )


def _verdict(report: Report, watch: Watch) -> Verdict:
    cards = list(watch.cards())
    cause = next((finding for finding in report.findings if finding.severity != "info"), None)
    if len(cards) == 1:
        node, card = cards[0]
        said = f"{watch.name_of(node, card)}: {card.verdict}{_because(card)}."
    elif cards:
        counts = Counter(card.verdict for _, card in cards)
        said = f"{len(cards)} GPUs: {', '.join(f'{count} {verdict}' for verdict, count in counts.items())}."
    elif not watch.nodes:
        said = "Nothing was recorded."
    else:
        cores = [node.cores for node in watch.nodes if node.cores is not None]
        used = f"CPU use was {sum(cores):.1f} cores" if cores else "the run was too short to sample"
        said = f"{'The job had no GPU' if any(n.cards for n in watch.nodes) else 'No GPU here'}; {used}."
    tone: Tone = "good" if cards and all(card.verdict == "fully loaded" for _, card in cards) else "neutral"
    if cause:
        return Verdict(f"{cause_of(cause)} {said}", "error" if cause.severity == "error" else "warning")
    return Verdict(said, tone)


def _because(card: CardWatch) -> str:
    load = card.load
    if card.lost:
        return " (it was lost)"
    if load.seconds < 1 and card.verdict == "cannot tell":
        return " (the run was too short)"
    if load.busy is None:
        return " (the driver gives no utilisation, as under MIG)"
    if card.verdict == "idle":
        return ""
    running = f"in use {load.busy:.0%} of the time"
    if load.sm_active is not None:
        return f" ({load.sm_active:.0%} of its multiprocessors active; {running})"
    limit = card.card.power_limit_w
    power = f" at {load.power_w / limit:.0%} of its power limit" if load.power_w and limit else ""
    return f" ({running}{power}; it does not count multiprocessor activity)"


def _span(watch: Watch) -> str:
    node = max(watch.nodes, key=lambda node: node.seconds)
    energy = [card.energy_j for _, card in watch.cards() if card.energy_j]
    status = watch.exit_status or 0
    parts = (
        f"Watched {counted(len(watch.nodes), 'node')} for {format_duration(node.seconds)}",
        node.start_up_s and f"averages leave out the first {format_duration(node.start_up_s)}",
        energy and f"the GPUs used {format_number(sum(energy) / 3600)} Wh",
        watch.stopped and "the job was stopped, as the answer was known",
        status and (f"the job exited with {status}" if status > 0 else f"signal {-status} ended the job"),
    )
    return "; ".join(part for part in parts if isinstance(part, str)) + "."


def _call(card: CardWatch) -> str:
    return card.verdict if card.given else f"{card.verdict}, not the job's"


def _load_cells(load: Load) -> tuple[str, ...]:
    out, back = load.pcie_from_host_bytes_s, load.pcie_to_host_bytes_s
    return (
        *map(format_percent, (load.busy, load.sm_active, load.occupancy)),
        *map(format_percent, (load.tensor_active, load.fp64_active, load.memory_bandwidth)),
        UNKNOWN if out is None or back is None else f"{(out + back) / 1e9:.1f}",
        UNKNOWN if load.memory_used_bytes is None else f"{load.memory_used_bytes / GIB:.1f}",
        *(format_number(value, 1) for value in (load.power_w, load.clock_mhz, load.temperature_c)),
    )


def _totals(cards: Sequence[tuple[str, CardWatch]]) -> Table:
    rows = [
        (
            name,
            card.card.model,
            format_percent(card.load.fp32_active),
            format_percent(card.load.memory_activity),
            format_bytes(card.peak_memory_bytes),
            format_number(card.peak_temperature_c, 1),
            format_number(card.energy_j and card.energy_j / 3600),
            ", ".join(card.throttling) or (UNKNOWN if card.load.throttled is None else "nothing"),
        )
        for name, card in cards
    ]
    columns = "", "Model", "FP32", "Memory busy", "Peak memory", "Peak C", "Wh", "Clock held by"
    return Table(columns, rows, "llrrrrrl")


def _user_row(card: str, user: CardUser) -> tuple[str, ...]:
    ours = {True: "yes", False: "no", None: UNKNOWN}[user.in_job]
    return (
        card,
        f"{user.name or UNKNOWN} {user.pid}",
        user.user or UNKNOWN,
        ours,
        format_bytes(user.memory_bytes),
    )


def _processes(watch: Watch) -> Table:
    columns = "Process", "On GPU", "Cores", "Busy threads", "Core wait", "CPU mask", "Written"
    rows = [_process_row(watch, node, process) for node in watch.nodes for process in node.processes]
    return Table(columns, rows, "llrrrlr")


def _process_row(watch: Watch, node: NodeWatch, process: ProcessWatch) -> tuple[str, ...]:
    users = [(card, user) for card in node.cards for user in card.users or ()]
    on = [str(card.card.index) for card, user in users if user.name and user.pid == process.pid]
    hidden = any(card.users is None for card in node.cards) or any(not user.name for _, user in users)
    return (
        f"{node.host + ' ' if len(watch.nodes) > 1 else ''}{process.name} {process.pid}",
        ",".join(on) or (UNKNOWN if hidden else "none"),
        f"{process.cores:.1f}",
        f"{process.busy_threads:.0f} of {process.threads}",
        format_percent(process.waiting_share),
        process.cpus or UNKNOWN,
        format_bytes(process.written_bytes),
    )
