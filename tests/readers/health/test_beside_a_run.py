"""Health reports that are pasted together with the whole log of a finished run."""

import textwrap

import pytest

import gpudyno
from tests.support.gromacs_logs import TUNED
from tests.support.pastes import codes, pasted, smi_query, smi_table

XID = "[ 90.1] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.\n"
BROKEN = smi_table("ERR!   34C    P0             72W /  700W")
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
OTHER_LINES = "[ 91.0] usb 1-1: new device\n" * 1000


def added(text):
    return codes(pasted(text)).items() - codes(pasted(TUNED)).items()


@pytest.mark.parametrize("report", [XID, BROKEN, smi_query(errors=2), OTHER_LINES + XID + OTHER_LINES])
def test_a_fault_is_reported_before_and_after_a_log(report):
    assert (alone := codes(pasted(report)).items())
    assert added(report + TUNED) == added(TUNED + report) == alone
    assert pasted(report + TUNED).runs[0].rate == pasted(TUNED).runs[0].rate


@pytest.mark.parametrize("report", [XID, BROKEN])
def test_a_fault_is_reported_between_two_logs(report):
    assert "hardware-fault" in dict(added(TUNED + report + TUNED))


@pytest.mark.parametrize("report", [smi_table(), smi_query(), "Linux version 6.8.0\n"])
def test_a_sound_report_changes_neither_the_findings_nor_the_verdict(report):
    assert not added(report + TUNED) and not added(TUNED + report)
    verdicts = {gpudyno.draw(pasted(text)).split("\n")[0] for text in (TUNED, report + TUNED)}
    assert len(verdicts) == 1


def test_an_error_after_which_the_run_finished_is_no_failure():
    assert not added(NO_DRIVER + TUNED)
    assert added(TUNED + NO_DRIVER) == {("run-failed", "error")}
    assert not added(TUNED + "n1:1:1 [0] NCCL WARN Cuda failure 'out of memory'\n")


@pytest.mark.parametrize("width", range(40, 80, 6))
@pytest.mark.parametrize(
    ("messages", "severity"),
    [
        ([XID], "error"),
        (["[ 90.1] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus."], "error"),
        (["[ 90.1] NVRM: Xid (PCI:0000:3b:00): 145, RLW_CTRL Nonfatal XC0"], "info"),
        ([XID, "[ 0.000000] Linux version 6.8.0"], "info"),
    ],
)
def test_lines_that_mail_wrapped_are_read_beside_a_whole_log(width, messages, severity):
    lines = (f"Mar  3 1{hour}:00:00 gpu-node-017 kernel: {text}" for hour, text in enumerate(messages))
    mail = "".join(f"{textwrap.fill(line, width)}\n" for line in lines)
    assert added(TUNED + mail) == added(mail + TUNED) == {("hardware-fault", severity)}
