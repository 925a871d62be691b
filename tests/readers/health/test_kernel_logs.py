"""Kernel logs name the GPU, the suspect and NVIDIA's action."""

import pytest

import gpudyno
from tests.support.pastes import HABITS, codes, pasted


def xid(code, text="Ch 00000008", gpu="3b", prefix="[Mon Jan  5 10:00:00 2026] "):
    return f"{prefix}NVRM: Xid (PCI:0000:{gpu}:00): {code}, pid=77, name=python3, {text}\n"


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        (xid(79), {"hardware-fault": "error"}, ("0000:3b:00.0", "hardware is the suspect", "reboot")),
        (xid(13), {"run-failed": "error"}, ("Xid 13", "program is the first suspect")),
        ("NVRM: GPU6 _kgspLogRpcTimeout: * GSP Timeout *\n", {"hardware-fault": "warning"}, ("firmware",)),
        ("[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout\n", {"run-failed": "error"}, ("AMD",)),
        (
            "amdgpu 000d:31:00.0: 2 uncorrectable hardware errors\namdgpu 000d:31:00.0: GPU reset begin!\n",
            {"hardware-fault": "error"},
            ("hardware is the suspect",),
        ),
        (
            "nvidia 0000:0a:00.0: PCIe Bus Error: severity=Uncorrected (Fatal)\n",
            {"hardware-fault": "error"},
            ("slot",),
        ),
        (xid(63), {"hardware-fault": "info"}, ("no action",)),
        (xid(31) + xid(48), {"hardware-fault": "error"}, ("Xid 48", "reset")),
        (
            xid(79) + "[Mon Jan  5 10:09:00 2026] Linux version 6.8.0\n",
            {"hardware-fault": "info"},
            ("a reboot since",),
        ),
        (xid(145, "RLW_CTRL Nonfatal XC0 i0 Link 00"), {"hardware-fault": "info"}, ("non-fatal",)),
        ("NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.\n", {"hardware-fault": "error"}, ("Xid 79",)),
        (
            "nvidia-nvswitch0: SXid (PCI:0000:a9:00.0): 20034, Fatal, Link 3\n",
            {"hardware-fault": "error"},
            (),
        ),
        ("NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x23)\n", {"hardware-fault": "error"}, ("start",)),
        ("NVRM: GPU does not have the necessary power cables connected.\n", {"hardware-fault": "error"}, ()),
        ("NVRM: The NVIDIA probe routine failed for 1 device(s).\n", {"run-failed": "warning"}, ("driver",)),
        ("NVRM: The NVIDIA probe routine failed for 1 device(s).\nLinux version 6.8.0\n", {}, ()),
        ("NVRM: The NVIDIA probe routine was not called for 1 device(s).\n", {}, ()),
        ("amdgpu 0000:c1:00.0: amdgpu: 2 uncorrectable hardware errors\n", {"hardware-fault": "error"}, ()),
        ("amdgpu 0000:c1:00.0: amdgpu: 0 uncorrectable hardware errors\n", {}, ()),
        ("NVRM: loading NVIDIA UNIX x86_64 Kernel Module\n", {}, ()),
    ],
)
def test_each_event_gets_its_suspect_however_it_is_pasted(text, expected, words):
    report = pasted(text)
    assert codes(report) == expected
    assert [word for word in words if word not in report.findings[0].summary] == []
    for habit, change in HABITS.items():
        assert codes(pasted(change(text))) == expected, habit


@pytest.mark.parametrize("prefix", ["{}: [ 12.5] ", "Jan  5 10:00:00 {} kernel: "])
def test_one_host_s_reboot_does_not_cure_another_s_gpu(prefix):
    report = pasted(xid(79, prefix=prefix.format("n1")) + prefix.format("n2") + "Linux version 6.8.0\n")
    assert codes(report) == {"hardware-fault": "error"}
    assert report.findings[0].summary.startswith("n1: GPU")


def test_an_xid_deep_in_a_long_syslog_is_found_with_its_line():
    noise = "Jan  5 10:00:00 n1 systemd[1]: Started a session of some user.\n" * 30_000
    (found,) = pasted(noise + xid(79) + noise).findings
    assert found.evidence[0].line == 30_001


@pytest.mark.parametrize("form", ["text", "markdown", "html", "csv"])
def test_a_program_s_name_stays_text(form):
    hostile = xid(13, "<script>x</script> [a](http://b) \x9b2J").replace("python3", "=cmd()<img src=x>")
    drawn = gpudyno.draw(pasted(hostile), form)
    forbidden = {"html": ["<script>x", "<img"], "markdown": [" <script>", " [a]("], "csv": [",=cmd"]}
    shown = drawn.split("```")[0::2] if form == "markdown" else [drawn]
    assert [word for word in ["\x9b", *forbidden.get(form, [])] if any(word in part for part in shown)] == []


def test_rules_explains_an_xid():
    assert "reboot the node" in gpudyno.rules("xid 79").topics[0].text
    assert "program is the first suspect" in gpudyno.rules("Xid13").topics[0].text
    assert "Not in the catalogue" in gpudyno.rules("xid 999").topics[0].text
    assert "always fatal" in gpudyno.rules("sxid 12020").topics[0].text
    assert {"Xid 13", "Xid 79"} < {topic.name for topic in gpudyno.rules("xid").topics}


def test_a_wrapped_uncorrected_error_is_not_blamed_on_the_program():
    start = "[Sat Jan  7 14:25:56 2023] amdgpu 0000:e3:00.0: amdgpu:"
    text = f"{start} uncorrectable\nhardware error(ATHUB) detected!\n{start} GPU reset begin!\n"
    assert codes(pasted(text)) == {"hardware-fault": "error"}
