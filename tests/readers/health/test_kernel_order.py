"""Only a boot that is surely later clears an error."""

import pytest

from gpudyno.model.kernel_log import events_in
from tests.support.pastes import HABITS, codes, pasted

XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus."
NO_START = "NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x23)"
BOOT = "Linux version 6.8.0 #1 SMP Tue Nov 14 13:30:08 UTC 2023"
LOAD = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module"
MARK = "-- Boot 3c1a2b7d --"


def at(date, message="usb 1-1: new device"):
    return f"{date} n1 kernel: {message}"


def is_live(*lines):
    """By the reader of `explain` and by that of `check`, which must agree."""
    text = "\n".join(lines) + "\n"
    live = codes(pasted(text)).get("hardware-fault") == "error"
    assert XID not in text or any(event.is_alarm for event in events_in(lines)) == live
    return live


@pytest.mark.parametrize("error", [XID, NO_START])
@pytest.mark.parametrize(
    ("failed", "booted", "live"),
    [
        ("Mar 05 12:01:02", "Mar 05 12:01:01", True),
        ("Mar 05 12:01:02", "Mar 05 12:01:02", True),
        ("Mar 05 12:01:02", "Mar 05 12:01:03", False),
        ("Mar  5 12:01:02", "Feb 26 10:11:02", True),
        ("Dec 31 23:00:00", "Jan  1 01:00:00", False),
        ("Jan  1 01:00:00", "Dec 31 23:00:00", True),
        ("Mar  1 12:00:00", "Apr  1 12:00:00", False),
        ("Mar  1 12:00:00", "Apr  1 12:00:01", True),
        ("2024-03-05T12:01:02+0000", "2024-03-04T12:01:02+0000", True),
        ("2024-03-05T12:01:02+0000", "2025-01-04T12:01:02+0000", False),
        ("[Tue Mar  5 10:01:02 2024]", "[Mon Mar  6 10:01:02 2023]", True),
        ("[Tue Mar  5 10:01:02 2024]", "[Wed Mar  6 10:01:02 2024]", False),
    ],
)
def test_dates_decide_in_either_order(error, failed, booted, live):
    lines = [at(failed, error), at(booted, BOOT)]
    assert (is_live(*lines), is_live(*reversed(lines))) == (live, live)


@pytest.mark.parametrize(
    ("lines", "live"),
    [
        ([at("Mar 05 12:00:00", XID), MARK, at("Mar 04 10:00:00")], True),
        ([at("Mar 05 12:00:00", XID), MARK, at("Mar 05 12:10:00")], False),
        ([at("Mar 05 12:10:00"), MARK, at("Mar 05 12:00:00", XID)], False),
        ([at("Mar 04 10:00:00"), MARK, at("Mar 05 12:00:00", XID)], True),
        ([at("Mar 05 12:00:00", XID), MARK], True),
        ([at("Mar 05 11:00:00"), at("Mar 05 12:00:00", XID), MARK], False),
        ([at("Mar 05 12:00:00", XID), at("Mar 05 11:00:00", LOAD)], True),
        ([at("Mar 05 12:00:00", XID), at("Mar 05 13:00:00", LOAD)], False),
        ([at("Mar 05 12:00:00", XID), BOOT], True),
        ([at("Mar 07 12:00:00", XID), at("Mar 05 12:00:00", XID), at("Mar 06 12:00:00", BOOT)], True),
        ([at("mars 05 12:00:00", XID), at("mars 04 12:00:00", BOOT)], True),
        ([f"[9000.1] {XID}", f"[   0.0] {BOOT}"], True),
        ([f"[9000.1] {XID}", f"[   5.0] {LOAD}"], True),
        ([f"[9000.1] {XID}", f"[9500.0] {LOAD}"], False),
        (["[1.0] a", "[2.0] b", f"[9000.1] {XID}", f"[   0.0] {BOOT}"], False),
        (["dmesg:[1.0] a", "dmesg:[2.0] b", f"dmesg:[9000.1] {XID}", f"dmesg.0:[   0.0] {BOOT}"], True),
        ([f"kern.log:{at('Mar  5 12:00:00', XID)}", f"kern.log.1:{at('Feb 26 10:00:00', BOOT)}"], True),
        ([f"kern.log:{at('Mar  5 12:00:00', BOOT)}", f"kern.log.1:{at('Feb 26 10:00:00', XID)}"], False),
        ([XID, BOOT], False),
        ([XID, "We run Rocky Linux version 9.3, or Linux version 5.14.0."], True),
        ([f"[9000.1] {XID}", BOOT], True),
        ([XID, "[me@n1 ~]$ cat /proc/version", BOOT], True),
        (["[1.0] a", "[2.0] b", f"[9000.1] {XID}", "$ dmesg | head -1", f"[   0.0] {BOOT}"], True),
        (["[1.0] a", "[2.0] b", f"[9000.1] {XID}", f"[   5.0] {LOAD}"], True),
        (["Mar 1 10:00:00 start", "Mar 1 11:00:00 end", f"[9000.1] {XID}", f"[   0.0] {BOOT}"], True),
        ([*"prose", at("Mar 05 12:00:00", XID), f"Mar 05 13:00:00 n2 kernel: {BOOT}"], True),
        ([*"prose", f"n1: {XID}", f"n2: {BOOT}"], True),
        ([*[at("Mar 05 12:00:00", XID)] * 2, f"Mar 05 13:00:00 localhost kernel: {BOOT}"], False),
    ],
)
def test_an_error_stays_when_the_order_is_unclear(lines, live):
    assert is_live(*lines) == live


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize(("day", "live"), [(4, True), (6, False)])
def test_dates_are_read_however_they_are_pasted(habit, day, live):
    text = "\n".join([at("Mar  5 12:00:00", XID), MARK, at(f"Mar  {day} 12:00:00")])
    assert codes(pasted(HABITS[habit](text))) == {"hardware-fault": "error" if live else "info"}


def test_a_boot_mark_deep_in_a_long_journal_has_its_date():
    noise = [at("Mar 05 12:00:00")] * 6000
    assert not is_live(*noise, at("Mar 05 12:00:00", XID), *noise, MARK, at("Mar 05 12:10:00"))


def test_another_host_s_boot_in_a_grep_clears_nothing():
    text = f"kern.log:{at('Mar  5 12:00:00', XID)}\nkern.log:Mar  5 13:00:00 n2 kernel: {BOOT}\n"
    assert codes(pasted(text)) == {"hardware-fault": "error"}
