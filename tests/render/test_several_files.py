"""Each verdict is about its own files, and the first picture is about the worst of them."""

import pytest

import gpudyno
from gpudyno.render.blocks import Chart, Verdict, unwrapped
from gpudyno.render.page import layout
from tests.support.gromacs_logs import PME_ON_CPU
from tests.support.pastes import nccl_table
from tests.support.reports import saved

CRASH = "Segmentation fault (core dumped)\n"
FAILED_RUN = PME_ON_CPU[: PME_ON_CPU.index("Started mdrun")] + CRASH
XID = "NVRM: Xid (PCI:0000:3b:00): 13, pid=1, Graphics Exception: ESR 0x556730=0x117000e\n"


def after_the_verdicts(report):
    return next(unwrapped(block) for block in layout(report) if not isinstance(block, Verdict))


@pytest.mark.parametrize("other", [CRASH, FAILED_RUN, XID], ids=["error", "run", "xid"])
def test_an_error_in_another_file_is_not_laid_on_the_figures(other):
    alone, both = gpudyno.explain(nccl_table()), gpudyno.explain(nccl_table(), other)
    assert isinstance(after_the_verdicts(alone), Chart)
    first, second = both.verdict.splitlines()
    assert first.endswith(gpudyno.explain(other).verdict)
    assert second == alone.verdict
    assert not isinstance(after_the_verdicts(both), Chart)
    assert any(isinstance(unwrapped(block), Chart) for block in layout(both))


def test_a_file_with_only_an_error_gets_a_verdict_beside_a_run():
    assert gpudyno.explain(PME_ON_CPU, CRASH).verdict.splitlines() == [
        f"pasted text 2: {gpudyno.explain(CRASH).verdict}",
        gpudyno.explain(PME_ON_CPU).verdict,
    ]


def test_the_file_with_the_wrong_figures_comes_first():
    report = gpudyno.explain(nccl_table(), nccl_table(checks=("3", "0")))
    assert report.verdict.startswith("Not healthy.")
    assert gpudyno.draw(report).index("\npasted text 2") < gpudyno.draw(report).rindex("\npasted text")
    lead = after_the_verdicts(report)
    assert not isinstance(lead, Chart) or lead.title.startswith("pasted text 2")


def test_a_roofline_with_few_dots_does_not_lead():
    assert after_the_verdicts(saved("bench")).title == "Share of each ceiling"
