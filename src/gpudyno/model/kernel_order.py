"""Which of two lines of a kernel log is the later. `journalctl -r` and a grep over rotated files do not
print the oldest first."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

LINES_THAT_SHOW_ORDER = 5000
BOOT_MARK = re.compile(r"-- (?:Boot [\da-f]+|Reboot) --")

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


class Order:
    def __init__(self, lines: Mapping[int, str]) -> None:
        """The lines as they were written, by number: at least the first ones, those to be compared, and
        those around a boot mark."""
        self._lines = lines

    def is_later(self, line: int, than: int) -> bool:
        """False if that is not sure."""
        new, old = self._date(line), self._date(than)
        if new and old and new != old:
            return new.is_after(old)
        if new or old:
            return new == old and line > than and self._trend == "rising"
        same_file = self._stamp(line).file == self._stamp(than).file
        return line > than and same_file and self._trend != "other"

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
        if above and not below and self._trend == "rising":
            return above._replace(seconds=above.seconds + 1)
        if not (above and below):
            return None
        later = above if above.is_after(below) else below if below.is_after(above) else None
        return later and later._replace(seconds=later.seconds - 0.001)

    @cached_property
    def _trend(self) -> str:
        """How the stamps go down the page: "rising", "flat" (also if there are none) or "other"."""
        stamps = [self._stamp(line) for line in islice(self._lines, LINES_THAT_SHOW_ORDER)]
        dates = [(stamp.date.year or 0) * _YEAR_S + stamp.date.seconds for stamp in stamps if stamp.date]
        for times in (dates, [stamp.counter for stamp in stamps if stamp.counter is not None]):
            if rises := [new > old for old, new in pairwise(times) if new != old]:
                return "rising" if 2 * sum(rises) > len(rises) else "other"
        return "flat"


@lru_cache(maxsize=1024)
def _stamp(line: str) -> _Stamp:
    prefix = _MESSAGE.split(" ".join(line.replace("&nbsp;", " ").split()))[0]
    date = None
    if found := _SYSLOG_DATE.search(prefix) or _ISO_DATE.search(prefix):
        month = int(found["month"]) - 1 if found["month"].isdecimal() else _MONTHS.index(found["month"])
        hours = (_DAYS_BEFORE[month] + int(found["day"])) * 24 + int(found["hour"])
        seconds = (hours * 60 + int(found["minute"])) * 60 + float(found["second"])
        date = _Date(int(found["year"]) if found["year"] else None, seconds)
    counter, file = _COUNTER.search(prefix), _FILE.match(prefix)
    return _Stamp(
        date, float(re.sub(r"[^\d.]", "", counter[0])) if counter else None, file[0] if file else None
    )
