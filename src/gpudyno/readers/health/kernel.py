"""Kernel logs, from dmesg, the journal, syslog or /dev/kmsg."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpudyno.model.finding import Finding, Severity, Shell
from gpudyno.model.health_log import HealthLog
from gpudyno.model.kernel_log import BOOT, events_in
from gpudyno.model.kernel_order import Order
from gpudyno.readers.health.fields import found_in
from gpudyno.readers.log import Log, Match
from gpudyno.readers.wrapping import with_whole_lines

WHOLE_LINES = (
    r"Xid \([^)\n]+\): \d+,"
    r"(?: pid=\S+,)?(?: name=\S+,)?(?: (?:[A-Z_/\d]+ )?(?:Non-?f|F)atal\b)?",
    r"amdgpu: (?:\d+ (?:new )?)?uncorrectable hardware error",
    r"SMU: I'm not done with your previous",
    r"PCIe Bus Error: severity=\w+ \([\w-]+\)",
    r", (?:Data \{|Severity \d)",
    r"GPU recovery action changed from \S+ \([\w ]+\) to \S+ \((?:\w+ )*\w+\)",
    r"NVRM: GPU (?:at )?\S+ (?:GPU )?has fallen off the bus",
    r"NVRM: Xid",
    r"Linux version \d",
    r"kernel: (?:\[ ?\d+\.\d+\] )?(?:NVRM:|Linux version \d)",  # so that it keeps its date
)

# What the drivers report without an Xid: the pattern, the code, the severity, its meaning and what to do.
_MESSAGES: tuple[tuple[str, str, Severity, str, str], ...] = (
    (
        r"NVRM: .{0,160}(?:RmInitAdapter failed|rm_init_adapter failed|necessary power cables)",
        "hardware-fault",
        "error",
        "The driver could not start a GPU. The suspects are the GPU, its power and its slot, and a driver "
        "that does not support it.",
        "power the node off and on; if it comes back, check the GPU's power cables, then try another slot",
    ),
    (
        r"NVRM: .{0,160}(?:GSP Timeout|Heartbeat timed out)|amdgpu.{0,80}SMU: I'm not done with your prev",
        "hardware-fault",
        "warning",
        "A GPU's firmware did not answer the driver in time. The suspects are the GPU and the driver.",
        "reset the GPU or reboot the node, then run gpudyno stress",
    ),
    (
        r"NVRM: The NVIDIA probe routine failed",
        "run-failed",
        "warning",
        "The driver could not take over a GPU. The NVRM lines before this one say why.",
        "mend what those lines name; for an invalid PCI I/O region, turn on Above 4G Decoding in the BIOS",
    ),
    (
        r"(?:nvidia|amdgpu) \S+ (?:AER: )?PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\)",
        "hardware-fault",
        "error",
        "A GPU's PCIe link had a fatal error. The suspects are its slot, its riser and the GPU.",
        "reboot the node; if it comes back, reseat the GPU",
    ),
    (
        r"NVRM: API mismatch",
        "run-failed",
        "error",
        "The driver's libraries and its kernel module have different versions, so no program can use a GPU.",
        "reboot the node, to load the module that was installed",
    ),
    (
        r"amdgpu.{0,160}(?:\b[1-9]\d* (?:new )?uncorrectable hardware error|uncorrectable hardware error\(|"
        r"GPU reset\(\d+\) failed|device lost from bus)",
        "hardware-fault",
        "error",
        "An AMD GPU has an uncorrected error or no longer answers. The hardware is the suspect.",
        "reboot the node, then run gpudyno stress",
    ),
    (
        r"amdgpu.{0,160}(?:ring \S+ timeout|no-retry page fault|\] page fault|GPU reset begin)",
        "run-failed",
        "error",
        "Work on an AMD GPU hung or used a bad address. The program is the first suspect.",
        "restart the program; if other programs fail on the same GPU, run gpudyno stress",
    ),
    (
        r"mlx5_core.{0,160}(?:insufficient power on the PCIe slot|High Temperature)",
        "degraded-link",
        "info",
        "A network adapter reports too little power or too much heat.",
        Shell("gpudyno bench network"),
    ),
)


def read(log: Log) -> Iterator[HealthLog | Finding]:
    log = with_whole_lines(log, WHOLE_LINES)  # also beside a log that is too long to have been wrapped
    numbers, lines = zip(*log.numbered_lines(), strict=True)
    written = log.original.split("\n")  # cleaning takes some time stamps off
    places = {number: place for place, number in enumerate(numbers, 1)}
    order = Order(
        {
            places[number]: written[number - 1] if number <= len(written) - log.has_gaps else line
            for number, line in zip(numbers, lines, strict=True)
        }
    )
    events = tuple(replace(event, line=numbers[(event.line or 1) - 1]) for event in events_in(lines, order))
    boots = [places[log.line_at(boot.start())] for boot in log.find_all(BOOT)]

    def stands(match: Match) -> bool:
        place = places[log.line_at(match.start())]
        return not any(order.is_later(boot, place) for boot in reversed(boots))

    others = [
        found_in(log, code, severity, summary, [log.evidence(match)], advice)
        for pattern, code, severity, summary, advice in _MESSAGES
        if (match := next(filter(stands, log.find_all(pattern)), None))
    ]
    # An Xid says more than the lines around it, and faulty hardware makes programs hang too.
    others = [found for found in others if not (events and found.severity == "warning")]
    if any((found.code, found.severity) == ("hardware-fault", "error") for found in others):
        others = [found for found in others if found.code != "run-failed"]
    yield from others
    # A job may print /proc/version, which starts as a kernel log does.
    if events or others or log.find(r"NVRM: |nvidia-peermem |amdgpu 000|Command line: BOOT_IMAGE"):
        lost = ("Errors in the middle of this long log were left out.",) if log.lost_at else ()
        unread = None if events or others else "a kernel log has no sensors, which `nvidia-smi -q` shows"
        yield HealthLog(source=log.source, tool="kernel log", events=events, unread=unread, notes=lost)
