"""The GPU errors in a kernel log, whatever dmesg, the journal or /dev/kmsg put before each line."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from gpudyno.model import xid
from gpudyno.model.kernel_event import KernelEvent
from gpudyno.model.kernel_order import BOOT_MARK, LINES_THAT_SHOW_ORDER, Order

_ADDRESS = r"(?P<address>[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2})(?:\.\d)?"
_XID = re.compile(rf"\b(?P<kind>S?Xid) \((?:PCI:)?{_ADDRESS}[^)]{{0,40}}\): (?P<code>\d{{1,6}})\b,? *", re.I)
# The second form goes on over two more lines, which name no GPU.
_OFF_THE_BUS = re.compile(
    rf"NVRM: (?:GPU (?:at )?(?:PCI:)?|The NVIDIA GPU (?=\S+\s*$)){_ADDRESS}"
    r"(?::? (?:GPU )?has fallen off the bus|(?P<unfinished>\s*$))",
    re.I,
)
_SECONDS = re.compile(r"\[ *(?P<seconds>\d+\.\d+)\]|^\d+,\d+,(?P<microseconds>\d+),")
_PROCESS = re.compile(r"pid='?(?:(\d+)|<unknown>)'?, (?:name=([^,]*), )?")
_NEW_ACTION = re.compile(r"to 0x[\da-f]+ \(([^)]+)\)")
_GRAVITY = re.compile(r"\b(?:Non-?[Ff]atal|Fatal)\b")
# Prose, as in "Rocky Linux version 9.3", is no boot.
BOOT = rf"(?<![A-Za-z] )Linux version \d+\.\d+\.\d|^{BOOT_MARK.pattern}"
_BOOT = re.compile(BOOT)
_DRIVER_LOAD = "NVRM: loading NVIDIA"
_PROBE_FAILED = "NVRM: The NVIDIA probe routine failed"
_NO_LOAD = "NVRM: None of the NVIDIA"
_REBOOT = "a reboot"


class _Cure(NamedTuple):
    by: str
    line: int
    only: str | None = None  # these two are PCI addresses
    misses: frozenset[str] = frozenset()

    def clears(self, event: KernelEvent, lines: Sequence[int], order: Order) -> bool:
        if self.by != _REBOOT:
            reaches = self.only in (None, event.pci_address) and event.pci_address not in self.misses
            # Which GPUs a driver missed is known only when its lines are read oldest first.
            if not reaches or event.meaning.cure == "repair" or self.line < lines[-1]:
                return False
        return all(order.is_later(self.line, line) for line in reversed(lines))


def parse_line(line: str, number: int | None = None) -> KernelEvent | None:
    """The error that one line reports by itself."""
    line = " ".join(line.split())  # mail and wikis change the spaces
    if found := _XID.search(line):
        process = _PROCESS.match(line, found.end())
        text = line[(process or found).end() :].strip()
        if found["kind"] == "SXid" and text.startswith(("Data {", "Severity ")):
            return None  # details of the line before
        gravity = _GRAVITY.search(text)
        asked = _NEW_ACTION.search(text) if int(found["code"]) == xid.RECOVERY_XID else None
        return replace(
            _event(line, found, number),
            kind="SXid" if found["kind"] == "SXid" else "Xid",
            code=int(found["code"]),
            text=text,
            fatal=gravity[0] == "Fatal" if gravity else None,
            recovery_action=asked
            and ("none" if asked[1] == "None" else "reboot" if "Reboot" in asked[1] else "reset"),
            pid=int(process[1][:10]) if process and process[1] else None,
            program=process[2] if process and process[2] != "<unknown>" else None,
        )
    found = _OFF_THE_BUS.search(line)
    return _event(line, found, number) if found and found["unfinished"] is None else None


def events_in(lines: Iterable[str], order: Order | None = None) -> list[KernelEvent]:
    """The errors of one host's log, in its order, with repeats merged and with what surely cured each.
    `order` is for lines that have lost their time stamps."""
    stamped: dict[int, str] = {}
    order = order or Order(stamped)
    cures: list[_Cure] = []
    repeats: dict[tuple[int, str, int, xid.Meaning], tuple[KernelEvent, list[int]]] = {}  # between two cures
    for found in _errors_and_cures(_of_interest(lines, stamped)):
        if isinstance(found, _Cure):
            cures.append(found)
            continue
        key = (len(cures), found.pci_address, found.code, found.meaning)
        numbers = repeats[key][1] if key in repeats else []
        numbers.append(found.line or 0)
        repeats[key] = found, numbers
    merged: dict[tuple[object, ...], KernelEvent] = {}
    for (at, *kind), (event, numbers) in repeats.items():
        nearest_first = (cures[index] for index in chain(range(at, len(cures)), range(at - 1, -1, -1)))
        cure = next((cure for cure in nearest_first if cure.clears(event, numbers, order)), None)
        count = len(numbers) + (earlier.count if (earlier := merged.get((cure, *kind))) else 0)
        merged[cure, *kind] = replace(event, count=count, cured_by=cure.by if cure else None)
    return sorted(merged.values(), key=lambda event: event.line or 0)


def _of_interest(lines: Iterable[str], stamped: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Puts the lines that an Order needs in `stamped`, so that a long log is never held whole."""
    recent: deque[tuple[int, str]] = deque(maxlen=4)
    wanted_until = LINES_THAT_SHOW_ORDER
    for number, text in enumerate(lines, 1):
        recent.append((number, text))
        if is_mark := text.startswith("--"):
            stamped.update(recent)
            wanted_until = max(wanted_until, number + 3)
        if is_mark or "NVRM" in text or "Xid" in text or "Linux" in text:
            stamped[number] = text
            yield number, " ".join(text.split())
        elif number <= wanted_until:
            stamped[number] = text


def _errors_and_cures(lines: Iterable[tuple[int, str]]) -> Iterator[KernelEvent | _Cure]:
    named: KernelEvent | None = None  # by the first line of a message that may say that it fell off
    # A driver that loads names the GPUs that are off the bus, counts them, and only then names itself.
    silent: set[str] = set()
    missed: set[str] = set()
    for number, line in lines:
        if _BOOT.search(line):
            yield _Cure(_REBOOT, number)
        event = parse_line(line, number)
        if not event and (found := _OFF_THE_BUS.search(line)):
            named = _event(line, found, number)
        elif not event and named and "fallen off the bus" in line and number - (named.line or 0) <= 3:
            event, named = named, None
            silent.add(event.pci_address)
        if _DRIVER_LOAD in line:
            yield _Cure("a driver reload", number, misses=frozenset(missed))
            silent, missed = set(), set()
        elif _PROBE_FAILED in line or _NO_LOAD in line:
            silent, missed = set(), set() if _NO_LOAD in line else silent
        elif event and event.recovery_action == "none":
            yield _Cure("a reset", number, only=event.pci_address)
        elif event:
            yield event


def _event(line: str, found: re.Match[str], number: int | None) -> KernelEvent:
    domain, _, rest = found["address"].lower().partition(":")
    stamp = _SECONDS.search(line, 0, found.start())
    seconds = float(stamp["seconds"] or f"{stamp['microseconds']}e-6") if stamp else None
    return KernelEvent(code=79, pci_address=f"{int(domain, 16):04x}:{rest}.0", seconds=seconds, line=number)
