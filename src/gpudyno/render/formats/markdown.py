"""The format to paste into a forum or a ticket."""

import html
import re
from collections.abc import Iterator

from gpudyno.model.report import Report
from gpudyno.model.text import one_line, printable
from gpudyno.render.blocks import Advice, Block, Code, Heading, Paragraph, Table, Tree, Verdict
from gpudyno.render.page import page

# GitHub looks for mentions and mail addresses after it has removed backslashes, but never inside code.
_MENTION = r"(?<![\w.@+-])[\w.+-]*@[\w.@+-]*\w"
# Emphasis, links, code, cells and formulas anywhere; a web address; lists and rules at the start.
_MARKUP = re.compile(rf"({_MENTION})|[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=(?i:www))\.|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def draw(report: Report, *, verbose: bool = True) -> str:
    parts = [part for block in page(report, verbose=verbose) for part in _parts(block, verbose)]
    return "\n\n".join([*parts, _inert(f"gpudyno {report.version} {report.command}, {report.time}")]) + "\n"


def _parts(block: Block, verbose: bool) -> Iterator[str]:
    match block:
        case Verdict(text):
            yield f"**{_inert(text)}**"
        case Heading(text):
            yield f"### {_inert(text)}"
        case Paragraph(text):
            yield _inert(text)
        case Code(text):
            yield _fenced(text)
        case Table():
            yield _table(block)
        case Tree():
            yield "\n".join(_branches(block, ""))
        case Advice():
            yield f"#### {_inert(block.heading)}"
            yield from [_inert(block.prose)] if block.prose else []
            if lines := block.shown_evidence(verbose=verbose):
                yield "\n".join(f"- {_inert(line)}" for line in lines)
            yield from [_inert(f"{block.label} {block.words}")] if block.label else []
            yield from [_fenced(block.code)] if block.code else []


def _inert(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(_escaped, html.escape(one_line(text), quote=False)))


def _escaped(markup: re.Match[str]) -> str:
    return f"`{markup[0]}`" if markup[1] else f"\\{markup[0]}"


def _fenced(text: str) -> str:
    """The fence is longer than any inside, so the text cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{printable(text).rstrip()}\n{fence}"


def _table(table: Table) -> str:
    rule = [":--" if table.is_left(column) else "--:" for column in range(len(table.columns))]
    head, *rows = ([_inert(cell) for cell in row] for row in (table.columns, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def _branches(tree: Tree, indent: str) -> Iterator[str]:
    yield f"{indent}- {_inert(tree.label)}"
    for child in tree.children:
        yield from _branches(child, indent + "  ")
