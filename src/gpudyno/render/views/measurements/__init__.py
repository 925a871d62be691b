"""Benchmark figures: the verdict, then a table for each kind of device."""

from collections.abc import Iterator, Sequence

from gpudyno.model.finding import Finding
from gpudyno.model.measurement import Measurement
from gpudyno.model.modules import submodules
from gpudyno.model.report import Report
from gpudyno.model.sources import file_of
from gpudyno.model.units import counted, format_number, format_percent
from gpudyno.render.blocks import (
    Block,
    Brief,
    Detail,
    Heading,
    Paragraph,
    Table,
    Tone,
    Verdict,
    aside,
    in_detail,
)
from gpudyno.render.plain_words import cause_of
from gpudyno.render.views.measurements import charts, gaps, special, spread, summary, sustained

_ABOUT_FIGURES = (
    "wrong-result",
    "impossible-result",
    "below-expected",
    "throttled",
    "degraded-link",
    "outlier",
    "rate-collapse",
)
_MOST_PLACES_LISTED = 16
_MOST_DEVICES_READ = 12
_LINES_THAT_FILL_A_SCREEN = 20
_MOST_LINES = 30


def blocks(report: Report) -> Iterator[Block]:
    alarms = _alarms(report)
    faults = [found for found in alarms if found.code in (*_ABOUT_FIGURES, "run-failed")]
    yield _verdict(report, faults)
    devices: dict[tuple[str | None, str | None], list[Measurement]] = {}
    for row in report.measurements:
        devices.setdefault((row.source, row.device), []).append(row)
    is_database = report.command == "explain" and len(devices) > _MOST_DEVICES_READ
    blamed = {found.source for found in (faults or alarms)[:1]}
    at_fault = {key for key, rows in devices.items() if blamed and any(row.place in blamed for row in rows)}
    for position, key in enumerate(sorted(devices, key=lambda key: key not in at_fault)):
        own = _device(": ".join(filter(None, key)) or "Unknown device", devices[key])
        own = in_detail(own) if is_database and position else own
        yield from aside(own) if at_fault and key not in at_fault else own
    if is_database:
        yield Brief(Paragraph(f"-v shows {len(devices) - 1:,} more devices."))


def _device(title: str, every_row: list[Measurement]) -> Iterator[Block]:
    rows = every_row
    later: list[Block] = []
    for layout in submodules(special):
        if claimed := layout.claims(rows):
            later += layout.blocks(claimed)
            taken = set(map(id, claimed))
            rows = [row for row in rows if id(row) not in taken]
    places = len({(row.host, row.card, row.rank) for row in rows})
    yield Heading(title + (f", median of {places:,}" if places > 1 else ""))
    if lines := summary.lines(rows):
        yield from _summary(lines)
        yield from gaps.explain(lines)
        later[:0] = sustained.tables(lines)
        yield from charts.draw(lines)
        yield from spread.blocks(lines, rows)
    is_full = len(lines) > _LINES_THAT_FILL_A_SCREEN
    for block in later:
        if not (is_full and isinstance(block, Brief)):
            yield Detail(block) if is_full and not isinstance(block, Detail) else block
    if places <= _MOST_PLACES_LISTED:
        yield Detail(_every_row(every_row, with_place=places > 1))


def _summary(lines: list[summary.Line]) -> Iterator[Block]:
    chief = summary.chief(lines) if len(lines) > _MOST_LINES else lines
    if len(chief) == len(lines):
        yield summary.table(lines)
        return
    yield Brief(summary.table(chief))
    yield Detail(summary.table(lines))
    yield Brief(Paragraph(f"-v shows {len(lines) - len(chief)} more lines, such as the rest of FP64."))


def _alarms(report: Report) -> list[Finding]:
    """Figures that were read from files answer only for those files."""
    files = {source and file_of(source) for source in {row.source for row in report.measurements}}
    return [
        found
        for found in report.findings
        if found.severity != "info" and (None in files or file_of(found.source or "") in files)
    ]


def _verdict(report: Report, faults: Sequence[Finding]) -> Verdict:
    rows = report.measurements
    figures = counted(len(rows), "figure")
    if faults:
        tone: Tone = "error" if faults[0].severity == "error" else "warning"
        return Verdict(f"Not healthy. {cause_of(faults[0])}", tone)
    if report.has("busy-node"):
        return Verdict("Cannot tell whether a CPU is slow: its node was busy with other work.", "warning")
    if not all(row.verified for row in rows):
        return Verdict(f"{figures} read.")
    left_out = f" {len(report.skipped):,} skipped: see below." if report.skipped else ""
    if not any(row.floor for row in rows):
        text = f"{figures}, all verified. None has a known lower limit, so speed is not judged."
    else:
        health = "Healthy so far" if report.interrupted else "Healthy"
        text = f"{health}: {figures}, all verified, and none far from what the hardware should do."
    return Verdict(text + left_out, "good")


def _every_row(rows: list[Measurement], with_place: bool) -> Table:
    cells = [
        (
            row.label + (f" on {row.place}" if with_place else ""),
            row.problem or "",
            format_number(row.value),
            row.unit,
            "" if row.spread is None else f"{row.spread:.1%}",
            " ".join(filter(None, (format_percent(row.share) if row.ceiling else "", row.bound))),
            {True: "ok", False: "WRONG", None: ""}[row.verified],
        )
        for row in rows
    ]
    return Table(
        ("Every figure", "Problem", "Value", "Unit", "Spread", "Bound by", "Check"), cells, "llrlrrl"
    )
