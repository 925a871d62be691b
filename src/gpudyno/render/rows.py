"""A report's records as flat rows, for a spreadsheet or a data frame."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from gpudyno.model.errors import GpudynoError
from gpudyno.model.report import SECTIONS, Report

Row = dict[str, Any]

# The first of these that a report has is what most people want of it.
_MAIN = (
    *("comparison.changes", "nodes", "tuning.trials", "stress.cards", "health.cards", "traces"),
    *("watch.nodes.cards", "jobs", "runs", "measurements", "health_logs.cards", "devices", "binding.ranks"),
    *("topology.gpus", "topics", "findings"),
)
_FIRST = {"scale": ("scaling.curves.points",), "explain": ("jobs", "runs")}
_OWNERS = ("source", "host", "device", "card.index")  # what tells a nested record whose it is


def rows(report: Report, record: str | None = None) -> list[Row]:
    """All records of one kind, such as "runs" or "runs.timers", with the same keys in each."""
    if record is None:
        main = (*_FIRST.get(report.command, ()), *_MAIN)
        return next(filter(None, (_of_kind(report, name) for name in main)), [])
    if (found := _of_kind(report, record)) or _is_list_of_records(record):
        return found
    kinds = dict.fromkeys(
        kind for name in (*report.sections, "findings") for kind, _ in flat(name, plain(report, name), ())
    )
    raise GpudynoError(f"a report has no rows called {record!r}; this one has {', '.join(kinds) or 'none'}")


def flat(
    record: str, value: Any, owners: Sequence[str], owner: Row | None = None
) -> Iterator[tuple[str, Row]]:
    """The kind and the row of each record. Records nested in one follow it, and repeat its `owners`."""
    for item in [value] if isinstance(value, dict) else value or ():
        row, nested = dict(owner or {}), Row()
        _flatten(item, "", row, nested)
        yield record, row
        for key, children in nested.items():
            known = {name: row[name] for name in owners if row.get(name) is not None}
            yield from flat(f"{record}.{key}", children, owners, known)


def _flatten(item: Row, prefix: str, row: Row, nested: Row) -> None:
    for name, value in item.items():
        key = f"{prefix}{name}"
        match value:
            case None:
                row.setdefault(key)
            case str() | float() | int():
                row[key] = value
            case dict():
                _flatten(value, f"{key}.", row, nested)
            case [dict(), *_]:
                nested[key] = value
            case [_, *_]:
                row[key] = "; ".join(map(str, value))


def plain(report: Report, section: str) -> Any:
    saved = msgspec.to_builtins(getattr(report, section))
    for finding in saved if section == "findings" else ():
        del finding["fix"]  # `try` says the same in one column
    return saved


def _of_kind(report: Report, record: str) -> list[Row]:
    section = record.partition(".")[0]
    if section not in (*SECTIONS, "findings", "skipped"):
        return []
    found = [row for kind, row in flat(section, plain(report, section), _OWNERS) if kind == record]
    if record == "runs":
        from gpudyno.render.triage import main_findings

        causes = {source: finding.code for source, finding in main_findings(report).items()}
        found = [row | {"cause": causes.get(row["source"])} for row in found]
    elif found and record in ("health.cards", "health_logs.cards"):
        owners = [report.health] if report.health and section == "health" else report.health_logs
        states = (each.state for owner in owners for each in owner.cards)
        found = [row | {"state": state} for row, state in zip(found, states, strict=True)]
    columns = dict.fromkeys(chain.from_iterable(found))
    for column in list(columns):  # a run without a rate has "rate" where the others have "rate.value"
        columns.pop(column.rpartition(".")[0], None)
    return [{column: row.get(column) for column in columns} for row in found]


def _is_list_of_records(record: str) -> bool:
    """Whether some other report could have such rows, so that having none is no mistake."""
    kinds: list[Any] = [msgspec.inspect.type_info(Report)]
    for name in record.split("."):
        fields = (field.type for kind in kinds for field in kind.fields if field.encode_name == name)
        options = (option for kind in fields for option in getattr(kind, "types", [kind]))
        items = (getattr(option, "item_type", option) for option in options)
        kinds = [item for item in items if isinstance(item, msgspec.inspect.StructType)]
    return bool(kinds)
