"""Which of two lines of a kernel log is the later. `journalctl -r` and a grep over rotated files do not
print the oldest first."""

import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

LINES_THAT_SHOW_ORDER = 5000
BOOT_MARK = re.compile(r"-- (?:Boot [\da-f]+|Reboot) --")
UNNAMED_HOST = " localhost"  # early in a boot

_DAY_S = 86_400
_YEAR_S = 366 * _DAY_S
_SURE_WITHOUT_YEAR_S = 31 * _DAY_S  # a date further on may be one of the year before
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DAYS_BEFORE = (0, *accumulate((31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30)))
_TIME = r"(?P<day>\d\d?)[T ](?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:\.\d{1,9})?)"
_ISO_DATE = re.compile(rf"(?P<year>\d{{4}})-(?P<month>0[1-9]|1[0-2])-{_TIME}")
_SYSLOG_DATE = re.compile(rf"(?P<month>{'|'.join(_MONTHS)}) {_TIME}(?: (?P<year>\d{{4}})\])?")
# Seconds since the boot or since 1970, or the day and time after a month in another language.
_COUNTER = re.compile(r"\[ ?\d+\.\d+\]|^\d{10}\.\d+|\b\d\d \d\d:\d\d:\d\d")
_MESSAGE = re.compile(r"NVRM|Linux version")  # these go on with the date of a build
_FILE = re.compile(r"[\w./-]*(?:log|dmesg|messages)[\w.-]*(?=:)")
_HOST = re.compile(rf"(?!{UNNAMED_HOST}) [\w.-]+ kernel: |^[\w.-]+: ")
_PROMPT = re.compile(r"(?:> ?)*(?:\(\S+\) )?(?:\[[^]]*\]|\S*) ?[$#] \w")
_LONGEST_PREFIX = 160


class _Date(NamedTuple):
    year: int | None
    seconds: float  # into the year

    def is_after(self, other: "_Date") -> bool:
        if self.year and other.year:
            return (self.year, self.seconds) > (other.year, other.seconds)
        return 0 < (self.seconds - other.seconds) % _YEAR_S <= _SURE_WITHOUT_YEAR_S


class _Stamp(NamedTuple):
    date: _Date | None
    counter: float | None
    file: str | None  # as grep names it
    host: str | None


class Order:
    def __init__(self, lines: Mapping[int, str]) -> None:
        """The lines as they were written, by number: at least the first ones, those to be compared, and
        those around a boot mark."""
        self._lines = lines

    def is_later(self, line: int, than: int) -> bool:
        """False if that is not sure."""
        below, above = self._stamp(line), self._stamp(than)
        if below.host and above.host and below.host != above.host:
            return False
        new, old = self._date(line), self._date(than)
        if new and old and new != old:
            return new.is_after(old)
        if new or old:
            return new == old and line > than and self._date_trend == "rising"
        if above.counter is not None and not self._may_follow(line, above.counter):
            return False
        one_output = below.file == above.file and bisect(self._prompts, line) == bisect(self._prompts, than)
        return line > than and one_output and self._counter_trend != "other"

    def _may_follow(self, line: int, counter: float) -> bool:
        """Only a boot starts the count again. A line with no count, as of /proc/version, is not the log's."""
        text, own = self._lines.get(line, ""), self._stamp(line).counter
        return bool(BOOT_MARK.search(text)) if own is None else own >= counter or "NVRM" not in text

    def _stamp(self, line: int) -> _Stamp:
        return _stamp(self._lines.get(line, "")[:_LONGEST_PREFIX])

    def _date(self, line: int) -> _Date | None:
        """The journal's boot mark has no date. It is just before the later of the lines around it."""
        if not BOOT_MARK.search(self._lines.get(line, "")):
            return self._stamp(line).date
        above, below = (
            next(filter(None, (self._stamp(line + way * step).date for step in (1, 2, 3))), None)
            for way in (-1, 1)
        )
        if above and not below and self._date_trend == "rising":
            return above._replace(seconds=above.seconds + 1)
        if not (above and below):
            return None
        later = above if above.is_after(below) else below if below.is_after(above) else None
        return later and later._replace(seconds=later.seconds - 0.001)

    @cached_property
    def _prompts(self) -> list[int]:
        """The lines at which the output of another command begins."""
        return sorted(number for number, text in self._lines.items() if _PROMPT.match(text[:_LONGEST_PREFIX]))

    @cached_property
    def _first_stamps(self) -> list[_Stamp]:
        return [self._stamp(line) for line in islice(self._lines, LINES_THAT_SHOW_ORDER)]

    @cached_property
    def _date_trend(self) -> str:
        dates = (stamp.date for stamp in self._first_stamps if stamp.date)
        trend = _trend([(date.year or 0) * _YEAR_S + date.seconds for date in dates])
        return self._counter_trend if trend == "flat" else trend

    @cached_property
    def _counter_trend(self) -> str:
        return _trend([stamp.counter for stamp in self._first_stamps if stamp.counter is not None])


def _trend(times: Sequence[float]) -> str:
    """How they go down the page: "rising", "flat" (also if there are none) or "other"."""
    rises = [new > old for old, new in pairwise(times) if new != old]
    return "flat" if not rises else "rising" if 2 * sum(rises) > len(rises) else "other"


@lru_cache(maxsize=1024)
def _stamp(line: str) -> _Stamp:
    prefix = _MESSAGE.split(" ".join(line.replace("&nbsp;", " ").split()))[0]
    date = None
    if found := _SYSLOG_DATE.search(prefix) or _ISO_DATE.search(prefix):
        month = int(found["month"]) - 1 if found["month"].isdecimal() else _MONTHS.index(found["month"])
        hours = (_DAYS_BEFORE[month] + int(found["day"])) * 24 + int(found["hour"])
        seconds = (hours * 60 + int(found["minute"])) * 60 + float(found["second"])
        date = _Date(int(found["year"]) if found["year"] else None, seconds)
    counter, file, host = _COUNTER.search(prefix), _FILE.match(prefix), _HOST.search(prefix)
    count = float(re.sub(r"[^\d.]", "", counter[0])) if counter else None
    return _Stamp(date, count, file[0] if file else None, host[0] if host else None)
