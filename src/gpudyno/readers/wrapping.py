"""Lines that mail, a forum or a terminal has broken in two.

A reader names the long lines that it relies on, as patterns with single spaces:
WHOLE_LINES   are joined again wherever a line break stands in place of a space;
WRAP_SIGNS    are lines of a log that has too many others to mend, so a break in one refuses the file.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from gpudyno.model.errors import GpudynoError
from gpudyno.readers.cleaning import clean
from gpudyno.readers.log import Log, Match

_NARROWEST, _WIDEST = 60, 250  # terminals
_USUAL_WIDTHS = (72, 76, 80, 100, 120, 132)
_LONGEST_PASTE = 1 << 20
_WITH_PROSE = 16_000  # a shorter text may be a wrapped paste among long lines of prose
_NEVER_WRAPPED = r"\n.{132}.*? "


def rejoined(log: Log, readers: Iterable[object]) -> Log:
    """The log with the readers' lines whole. Raises GpudynoError if that is not enough."""
    if log.has_gaps or len(log.text) > _LONGEST_PASTE:
        return log
    if len(log.text) > _WITH_PROSE and log.find(_NEVER_WRAPPED):
        return log
    readers = list(readers)
    whole = [pattern for reader in readers for pattern in getattr(reader, "WHOLE_LINES", ())]
    signs = [pattern for reader in readers for pattern in getattr(reader, "WRAP_SIGNS", ())]
    if broken := next((at for match in _matches(log, signs) for at in _breaks(match)), None):
        raise GpudynoError(_damaged(f"as line {log.line_at(broken)} shows"))
    if width := _folded_at(log, [*whole, *signs]):
        raise GpudynoError(_damaged(f"after {width} characters"))
    return with_whole_lines(log, whole)


def with_whole_lines(log: Log, patterns: Iterable[str]) -> Log:
    breaks = sorted({at for match in _matches(log, patterns) for at in _breaks(match)})
    return _joined(log, breaks) if breaks else log


def _damaged(where: str) -> str:
    return (
        f"its long lines were wrapped, {where}, so its figures cannot be trusted; "
        "give the file that the program wrote, or paste it where lines stay whole"
    )


@cache
def _tolerant(pattern: str) -> str:
    """Each space outside a character class may be a line break."""
    return re.sub(r"\\.|\[(?:\\.|[^]\\])+\]| ", lambda part: r"\s" if part[0] == " " else part[0], pattern)


def _matches(log: Log, patterns: Iterable[str]) -> Iterator[Match]:
    return (match for pattern in patterns for match in log.find_all(_tolerant(pattern)))


def _breaks(match: Match) -> list[int]:
    if match[0].find("\n", 1) < 0:
        return []
    return [match.start() + at for at, letter in enumerate(match[0]) if at and letter == "\n"]


def _joined(log: Log, breaks: list[int]) -> Log:
    starts = [0, *(at + 1 for at in breaks)]
    text = " ".join(log.text[start:end] for start, end in zip(starts, [*breaks, None], strict=True))
    # The line after a joined one keeps its own number, and marks inside a joined line go.
    after = {text.find("\n", at) + 1 for at in breaks}
    marks = {start: line for start, line in log.stretches if text[start - 1] == "\n"}
    marks |= {start: log.line_at(start) for start in after}
    return replace(log, text=text, stretches=sorted(marks.items()))


def _folded_at(log: Log, patterns: list[str]) -> int | None:
    """A terminal cuts even inside a number. It did if joining the widest lines to the next mends a line."""
    lines = log.original.replace("\r", "").split("\n")
    width = max(map(len, lines))
    usual = width in _USUAL_WIDTHS or sum(len(line) == width for line in lines) > 2
    if not (patterns and _NARROWEST <= width <= _WIDEST and usual):
        return None
    unfolded = Log(log.source, clean("".join(s if len(s) == width else f"{s}\n" for s in lines)) + "\n")
    return width if any(_size(unfolded, pattern) > _size(log, pattern) for pattern in patterns) else None


def _size(log: Log, pattern: str) -> tuple[int, int]:
    """Matches and words, not letters: a match's last word grows when a whole line is joined to the next."""
    found = [match[0] for match in log.find_all(pattern)]
    return len(found), sum(text.count(" ") for text in found)
