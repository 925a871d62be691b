"""What a report does at a Python prompt and in a notebook, and what the functions take for a path."""

import gzip
import inspect
import io
import re
from pathlib import Path

import pytest

import gpudyno
from gpudyno.model.finding import Finding
from gpudyno.model.report import Report
from gpudyno.render.blocks import Chart, Verdict, unwrapped
from gpudyno.render.page import layout
from tests.support import sacct
from tests.support.gromacs_logs import PME_ON_CPU, edited
from tests.support.pastes import smi_query
from tests.support.trace_files import kineto

SAVED = Path(__file__).parents[1] / "reports" / "saved"
KINDS = {file.stem: file for file in sorted(SAVED.rglob("*.json"))}
XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus."
MARKUP = "</style><img src=x onerror=alert(1)>$x^2$"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(PME_ON_CPU)
    return tmp_path


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_prints_as_its_verdict(kind):
    report = gpudyno.load(KINDS[kind])
    assert str(report) == report.verdict
    assert repr(report) == f"<gpudyno {report.command}: {report.verdict}>"
    assert 10 < len(report.verdict) < 400
    first = gpudyno.draw(report, width=1000).split("\n\n")[0]
    assert report.verdict == (": ".join(first.splitlines()[:2]) if kind == "rules" else first)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_flat_and_have_the_same_keys(kind):
    rows = gpudyno.load(KINDS[kind]).rows()
    assert len({tuple(row) for row in rows}) == 1
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_picture_follows_the_verdict(kind):
    blocks = [unwrapped(block) for block in layout(gpudyno.load(KINDS[kind]))]
    after = next(block for block in blocks if not isinstance(block, Verdict))
    assert isinstance(after, Chart) == any(isinstance(block, Chart) for block in blocks)


def test_the_picture_comes_before_the_command_to_run_next():
    verdict, picture, *_ = layout(report := gpudyno.explain(PME_ON_CPU))
    assert report.runs[0].next
    assert (type(verdict), picture.title) == (Verdict, "Where the time went")


def test_rows_of_runs_carry_their_cause_and_nested_rows_their_source(home):
    cut = PME_ON_CPU[: PME_ON_CPU.index("Started mdrun")]
    report = gpudyno.explain("~/a.log", cut)
    rows = {row["source"]: row for row in report.rows()}
    whole = rows[str(home / "a.log")]
    assert (whole["cause"], whole["rate.value"]) == ("pme-on-cpu", report.runs[-1].rate.value)
    assert rows["pasted text"]["rate.value"] is None
    assert "rate" not in whole
    assert {row["source"] for row in report.rows("runs.timers")} == {str(home / "a.log")}
    assert report.rows("traces.kernels") == []
    with pytest.raises(
        gpudyno.GpudynoError, match=r"no rows called 'timers'; this one has runs, .*runs\.timers"
    ):
        report.rows("timers")


def test_each_run_has_its_own_findings(home):
    report = gpudyno.explain("~/a.log", "~/b.log", XID)
    for run in report.runs:
        assert "pme-on-cpu" in {finding.code for finding in report.findings_of(run)}
        assert {finding.source for finding in report.findings_of(run)} == {run.source}
    assert [finding.code for finding in report.findings_of(report.health_logs[0])] == ["hardware-fault"]


def test_a_trace_has_the_findings_of_its_job():
    report = gpudyno.load(KINDS["profile"])
    assert "frequent-sync" in {finding.code for finding in report.findings_of(report.traces[0])}


def test_lists_and_generators_stand_for_their_paths(home):
    expected = gpudyno.explain(home / "a.log", home / "b.log").runs
    names = ["~/a.log", Path("~/b.log")]
    for given in (names, iter(names), [[name] for name in names], "~", sorted(home.glob("*.log"))):
        assert gpudyno.explain(given).runs == expected
    assert gpudyno.compare(iter(names)).comparison == gpudyno.compare(*names).comparison


def test_an_empty_list_of_results_tests_no_node():
    with pytest.raises(gpudyno.GpudynoError, match="list of results is empty"):
        gpudyno.accept([])


def test_a_report_is_saved_to_the_home_folder_and_opened_there(home, cli):
    gpudyno.save(gpudyno.load(KINDS["bench"]), "~/node.json")
    assert gpudyno.load(path="~/node.json") == gpudyno.load(home / "node.json")
    assert len(gpudyno.accept(["~/node.json"]).nodes) == 1
    assert cli("explain", home / "a.log", "--output=~/a.log", "--format", "text").returncode == 2
    assert (home / "a.log").read_text() == PME_ON_CPU


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        *(("audit", "dump"), ("topo", "file"), ("bind", "file"), ("load", "path"), ("check", "contract")),
        *(("check", "kernel_log"), ("bench", "matrix"), ("bench", "hpl_dat")),
    ],
)
def test_every_function_looks_in_the_home_folder(home, function, argument):
    with pytest.raises((gpudyno.GpudynoError, OSError), match=re.escape(str(home / "absent"))):
        getattr(gpudyno, function)(**{argument: "~/absent"})


def test_a_batch_script_is_found_there_too(home):
    (home / "job.sh").write_text("#!/bin/bash\n#SBATCH -G 1\necho {a}\n")
    places = {"folder": "~", "scratch": "~", "sbatch": "~/job.sh"}
    [script] = gpudyno.tune("echo {a}", vary={"a": [1, 2]}, dry_run=True, **places).tuning.plan.scripts
    assert str(home) in script
    assert "sbatch" in inspect.signature(gpudyno.tune).parameters


def test_text_and_open_files_give_what_the_file_gives(home):
    [expected] = gpudyno.explain(home / "a.log").runs
    data = PME_ON_CPU.encode()
    with (home / "a.log").open() as text, (home / "a.log").open("rb") as binary:
        for given in (
            PME_ON_CPU,
            data,
            io.StringIO(PME_ON_CPU),
            io.BytesIO(gzip.compress(data)),
            text,
            binary,
        ):
            [run] = gpudyno.explain(given).runs
            assert (run.timers, run.rate) == (expected.timers, expected.rate)
            assert run.source == getattr(given, "name", "pasted text")
        assert not (text.closed or binary.closed)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("my run.log", "my run.log: No such file"),
        ("some\nwords", "pasted text: "),
        ("", "an empty string names no file"),
        (3, "not a value of type int"),
        (io.TextIOWrapper(io.BytesIO(b"caf\xe9"), "utf-8"), 'open it with "rb"'),
    ],
)
def test_what_cannot_be_read_is_named(given, cause):
    with pytest.raises(gpudyno.GpudynoError, match=cause):
        gpudyno.explain(given)


def test_no_secret_is_shown():
    report = gpudyno.explain(edited(PME_ON_CPU, ("-s dhfr.tpr", "-s dhfr.tpr --api-key hunter2")))
    assert "hunter2" in report.runs[0].command
    assert "hunter2" not in f"{report.rows()}{report._repr_html_()}"


def test_a_notebook_keeps_its_own_styles_and_runs_nothing(browser, tmp_path):
    report = gpudyno.explain(edited(PME_ON_CPU, ("Intel(R) Xeon(R) Processor", MARKUP)))
    own = '<div id="own"><h2>a</h2><p class="warning verdict">b</p><pre>c</pre><table><tr><td>d</table></div>'
    styles = """[document.body, ...document.querySelectorAll('#own *')].map(each => {
        const s = getComputedStyle(each);
        return ['font', 'color', 'background', 'margin', 'padding', '--ink'].map(n => s.getPropertyValue(n));
    })"""
    seen = []
    for name, cells in (("plain", ""), ("shown", report._repr_html_() + report._repr_html_())):
        assert not re.search(r"<(!doctype|html|head|body|meta)\b", cells, re.IGNORECASE)
        (page := tmp_path / f"{name}.html").write_text(f'<!DOCTYPE html><meta charset="utf-8">{own}{cells}')
        assert browser.open(page) == ([], [])
        seen.append(browser.evaluate(styles))
    assert seen[0] == seen[1]
    assert (
        browser.evaluate("getComputedStyle(document.querySelector('.gpudyno .verdict')).fontWeight") == "600"
    )
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
    assert MARKUP in browser.evaluate("document.querySelector('.mathjax_ignore').textContent")
    ids = browser.evaluate("[...document.querySelectorAll('svg [id]')].map(each => each.id)")
    assert len(set(ids)) == len(ids) > 0


def test_an_empty_report_says_so():
    assert (str(Report(command="bench")), Report(command="bench").rows()) == ("The report is empty.", [])


def test_a_command_with_a_comment_breaks_between_its_flags():
    line = "gmx mdrun -s topol.tpr -ntmpi 1 -ntomp 16 -pme gpu -bonded gpu -nstlist 200"
    finding = Finding(
        code="slow-launch", severity="warning", source=None, summary="A.", try_=f"{line}\n# A note."
    )
    drawn = gpudyno.draw(Report(command="tune", findings=(finding,)), width=40, breaks_commands=True)
    assert max(map(len, drawn.splitlines())) <= 40
    assert f"{line}\n# A note." in re.sub(r"\\\n +", "", drawn)


def test_a_trace_in_the_folder_does_not_hide_the_runs(home):
    (home / "trace.json").write_text(kineto())
    report = gpudyno.explain(home)
    assert [row["app"] for row in report.rows()] == ["gromacs", "gromacs"]
    assert report.rows("traces") == gpudyno.explain(home / "trace.json").rows() != []


def test_a_health_report_has_a_row_for_each_gpu():
    healthy = smi_query()
    sick = re.sub(r"(GPU Current Temp *: )\d+", r"\g<1>99", healthy)
    rows = gpudyno.explain(healthy, sick).rows()
    assert [row["source"] for row in rows] == ["pasted text", "pasted text 2"]
    assert [row["state"] for row in rows] == ["ok", "critical"]


@pytest.mark.parametrize(
    "before", ["", PME_ON_CPU[: PME_ON_CPU.index("Started mdrun")]], ids=["alone", "log"]
)
def test_the_verdict_names_an_error_whose_cause_is_unknown(before):
    verdict = gpudyno.explain(f"{before}Segmentation fault (core dumped)\n").verdict
    assert "The run stopped with this error: Segmentation fault" in verdict


def test_a_quoted_error_is_short_and_gives_nothing_away():
    error = f"ValueError: /home/zelda/plans.txt --api-key hunter2 {'and so on ' * 60}"
    report = gpudyno.explain(f"Traceback (most recent call last):\n{error}\n")
    assert "ValueError: /home/zelda" in report.verdict
    assert len(report.verdict) < 250
    assert "hunter2" not in report.verdict
    assert "zelda" not in gpudyno.draw(gpudyno.anonymize(report), "json")


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        ("bench", {"apis": "metal"}, "'metal'"),
        ("devices", {"apis": "metal"}, "'metal'"),
        ("accept", {"tests": "burn"}, "'burn'"),
        ("check", {"devices": "first"}, "'first'"),
        ("scale", {"command": "true", "nodes": 0}, "counts of 1 or more"),
        ("audit", {"dump": ["a", "b"]}, "dump takes one path, and this list has 2"),
        ("topo", {"file": ""}, "an empty string names no file"),
    ],
)
def test_a_wrong_argument_is_named_whole(function, arguments, cause):
    with pytest.raises(gpudyno.GpudynoError, match=cause):
        getattr(gpudyno, function)(**arguments)


def test_one_item_and_a_list_of_it_mean_the_same(home):
    (home / "dump.txt").write_text(sacct.dump(sacct.job(1, User="ann"), sacct.job(2, User="bob")))
    [job] = gpudyno.audit(["~/dump.txt"], user=["bob"]).jobs
    assert job.id == "2"
    assert gpudyno.devices(apis="host").devices == gpudyno.devices(apis=["host"]).devices
    plans = [
        gpudyno.tune("echo {a}", vary={"a": values}, folder=["~"], dry_run=True).tuning.plan
        for values in ("word", ["word"])
    ]
    assert plans[0] == plans[1]
