"""Lays a report out: verdicts, findings, each section's view, and what was skipped."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import chain, takewhile

from msgspec.structs import replace

from gpudyno.model.finding import Finding, Skipped
from gpudyno.model.report import Report
from gpudyno.model.sources import file_of
from gpudyno.model.text import first_few, one_line
from gpudyno.model.units import counted
from gpudyno.render import views
from gpudyno.render.advice import finding_blocks
from gpudyno.render.blocks import (
    Advice,
    Aside,
    Block,
    Brief,
    Chart,
    Detail,
    Heading,
    Lead,
    Paragraph,
    Table,
    Tone,
    Verdict,
    aside,
    in_detail,
    unwrapped,
)
from gpudyno.render.plain_words import cause_of

_SKIPS_ON_ONE_SCREEN = 5
_LINES_OF_A_FINDING = 7
_MOST_LINES = 45
_RUNS_OF_A_SMALL_STUDY = 12
_FEW_FILES = 3  # whoever names so few wants to see each


def page(report: Report, *, verbose: bool = True) -> list[Block]:
    """The blocks to draw, with Detail and Brief resolved."""
    hidden = Brief if verbose else Detail
    return [unwrapped(block) for block in layout(report) if not isinstance(block, hidden)]


def verdict(report: Report) -> str:
    """The page's verdicts, a line each. A page without any, such as a help text, gives its first words."""
    blocks = page(report, verbose=False)
    said = [block.text for block in blocks if isinstance(block, Verdict)]
    if not said and report.topics:
        first, *others = report.topics
        more = f" (and {counted(len(others), 'more topic')})" if others else ""
        said = [f"{first.name}: " + first.text.partition("\n\n")[0] + more]
    said = said or [block.text for block in blocks if isinstance(block, Paragraph)][:1]
    return "\n".join(map(one_line, said)) or "The report is empty."


def layout(report: Report) -> list[Block]:
    """The verdicts, the picture that answers the question, whatever else is marked as Lead, and the rest.

    That picture is the one that a view marks as Lead, or else the first that is no Aside.
    """
    blocks = _in_order(report)
    leads: list[Block] = [block for block in blocks if isinstance(block, Lead)]
    if not any(isinstance(unwrapped(lead), Chart) for lead in leads):
        charts = (block for block in blocks if isinstance(unwrapped(block), Chart))
        leads[:0] = [chart for chart in charts if not isinstance(chart, Aside)][:1]
    rest = [block for block in blocks if not any(block is lead for lead in leads)]
    verdicts = list(takewhile(lambda block: isinstance(block, Verdict), rest))
    return [*verdicts, *(_told_apart(lead, blocks) for lead in leads), *rest[len(verdicts) :]]


def _told_apart(lead: Block, blocks: Sequence[Block]) -> Block:
    """A picture leaves its heading behind, so it takes that into its title if others share the title."""
    chart = unwrapped(lead)
    above = map(unwrapped, takewhile(lambda block: block is not lead, blocks))
    headings = [block.text for block in above if isinstance(block, Heading)]
    titles = [block.title for block in map(unwrapped, blocks) if isinstance(block, Chart)]
    if isinstance(chart, Chart) and headings and titles.count(chart.title) > 1:
        return replace(chart, title=f"{headings[-1]}: {chart.title}")
    return chart


def _in_order(report: Report) -> list[Block]:
    if report.acceptance:
        return _acceptance(report)
    by_section = {
        section: list(import_module(f"{views.__name__}.{section}").blocks(report))
        for section in report.sections
    }
    of_files = report.command == "explain" and not report.jobs
    alarms = [found for found in report.findings if of_files and found.severity != "info"]
    files = _files_by_section(report) if alarms else {}
    for section, own in files.items():
        if file_of(alarms[0].source or "") not in own:
            by_section[section] = list(aside(by_section[section]))
    body = [block for blocks in by_section.values() for block in blocks]
    verdicts = [block for block in body if isinstance(block, Verdict)]
    if report.findings and not body:
        verdicts.append(Verdict(cause_of(report.findings[0]), "error"))
    else:
        studied = (file_of(point.source) for study in report.scaling for point in study.points)
        verdicts[:0] = _of_other_files(alarms, {*chain(*files.values()), *studied}, verdicts)
    if report.interrupted:
        verdicts.append(Verdict("Interrupted: this is what had been measured.", "warning"))
    sections = [block for block in body if not isinstance(block, Verdict)]
    findings = list(finding_blocks(report, [block.text for block in verdicts]))
    whole = [*verdicts, *findings, *sections, *_skipped(report.skipped)]
    if of_files and _lines(whole) > _MOST_LINES:
        return _crowded(report, by_section, findings) or whole
    return whole


def _files_by_section(report: Report) -> dict[str, set[str]]:
    sources: dict[str, list[str | None]] = {
        "health_logs": [log.source for log in report.health_logs],
        "traces": [trace.job or trace.source for trace in report.traces],
        "runs": [run.source for run in report.runs],
        "measurements": [row.place for row in report.measurements],
    }
    return {section: set(map(file_of, filter(None, {*own}))) for section, own in sources.items() if own}


def _of_other_files(alarms: Sequence[Finding], judged: set[str], said: Sequence[Verdict]) -> list[Verdict]:
    """A file that holds only an error is in no section, so no view gives its verdict."""
    others = [
        found
        for found in alarms
        if found.source
        and file_of(found.source) not in judged
        and not any(cause_of(found) in verdict.text for verdict in said)
    ]
    if not others:
        return []
    worst, count = others[0], len({found.source for found in others}) - 1
    more = f" The findings name {counted(count, 'more file')} with a fault." if count else ""
    tone: Tone = "error" if worst.severity == "error" else "warning"
    return [Verdict(f"{worst.source}: {cause_of(worst)}{more}", tone)]


def _acceptance(report: Report) -> list[Block]:
    """The nodes' verdicts stand for the findings, and for the verdicts of the tests behind them."""
    own, *others = (
        list(import_module(f"{views.__name__}.{section}").blocks(report))
        for section in ("acceptance", "stress", "machines")
        if section in report.sections
    )
    stopped = [Verdict("The run ended early.", "warning")] * report.interrupted
    details = [block for block in chain(*others) if not isinstance(block, Verdict)]
    title = [Heading("Stress test")] * bool(report.stress)
    return [own[0], *stopped, *own[1:], *in_detail([*title, *details]), *_skipped(report.skipped)]


def _lines(blocks: Sequence[Block]) -> int:
    """Roughly what the default text takes."""
    shown = [unwrapped(block) for block in blocks if not isinstance(block, Detail | Chart)]
    rows = sum(len(block.rows) for block in shown if isinstance(block, Table))
    return rows + sum(_LINES_OF_A_FINDING if isinstance(block, Advice) else 2 for block in shown)


def _crowded(report: Report, by_section: dict[str, list[Block]], findings: list[Block]) -> list[Block]:
    """The worst of many files, and all else as detail. Nothing for a few files, or for one small study."""
    from gpudyno.render import triage

    count = len(triage.subjects(report))
    is_study = any(2 * len(study.points) > count for study in report.scaling)
    if count <= (_RUNS_OF_A_SMALL_STUDY if is_study else _FEW_FILES):
        return []
    study = by_section.pop("scaling") if is_study else []
    # A file's rooflines make no sense away from its heading, which HTML folds away.
    figures = [
        block for block in by_section.pop("measurements", []) if not isinstance(unwrapped(block), Chart)
    ]
    rest = [*chain(*by_section.values()), *figures, *_skipped(report.skipped)]
    worst = triage.blocks(report, in_detail(findings))
    details = in_detail(block for block in rest if not isinstance(block, Verdict))
    return sorted([*study, *worst, *details], key=lambda block: not isinstance(block, Verdict))


def _skipped(skipped: tuple[Skipped, ...]) -> Iterator[Block]:
    names_by_reason: dict[str, list[str]] = {}
    for item in skipped:
        names_by_reason.setdefault(item.reason, []).append(item.name)
    if not skipped:
        return
    yield Heading("Skipped")
    yield Detail(Table(("What", "Why"), [(item.name, item.reason) for item in skipped], "ll"))
    for reason, names in list(names_by_reason.items())[:_SKIPS_ON_ONE_SCREEN]:
        yield Brief(Paragraph(f"{first_few(names, 3)}: {reason}"))
    if (hidden := len(names_by_reason) - _SKIPS_ON_ONE_SCREEN) > 0:
        yield Brief(Paragraph(f"-v shows {counted(hidden, 'more reason')}."))
