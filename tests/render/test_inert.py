"""Markup, formulas, terminal escapes and shell characters stay text in every format."""

import csv
import io
import json
import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import gpudyno
from gpudyno.model.finding import Evidence, Finding, Skipped
from gpudyno.model.report import Report
from gpudyno.monitor.health.exporter import Exporter
from gpudyno.render.blocks import Bars, Lines, Matrix, Series, Tree
from gpudyno.render.charts import picture
from tests.support.fake_nvml import H100
from tests.support.gromacs_logs import PME_ON_CPU, edited

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>[a](b) **c** [red]d $\\frac{$ {{7*7}} |"
SHELL = "$(touch pwned);`touch pwned`&&touch pwned>pwned"
ESCAPES = "\x1b]0;title\x07\x9b31m\u202e"
NAME = f"=1+1 <img src=x> $\\frac{{$ {SHELL}{ESCAPES}.log"
INPUT = f"{SHELL}<b>.tpr"


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = edited(
        PME_ON_CPU,
        ("Intel(R) Xeon(R) Processor", f"=cmd|' /C calc'!A0 {MARKUP}{ESCAPES}"),
        ("2026.3-conda_forge", "2026.3-<i>@SUM(1)"),
        ("-s dhfr.tpr", f"-s {shlex.quote(INPUT)}"),
        (" Neighbor search ", " N<b>$x^$</b>@a  "),
    )
    (tmp_path / NAME).write_text(log)
    return gpudyno.explain(NAME)


def has_controls(text):
    return any(character in text for character in "\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("form", ["text", "json", "csv", "markdown", "html"])
def test_no_format_drives_a_terminal(report, form):
    for each in (report, gpudyno.compare(NAME, NAME)):
        drawn = gpudyno.draw(each, form)
        assert "touch pwned" in drawn
        assert not has_controls(drawn)


def test_text_shows_markup_as_it_is(report):
    assert MARKUP in gpudyno.draw(report, width=1000)


def test_html_shows_it_as_text(report, browser, tmp_path):
    gpudyno.save(report, tmp_path / "page.html")
    assert browser.open(tmp_path / "page.html") == ([], [])
    assert browser.evaluate("document.querySelectorAll('img, script, b, i, a').length") == 0
    assert MARKUP in browser.evaluate("document.body.textContent")
    assert "N<b>$x^$</b>@a" in browser.evaluate("document.body.textContent")


def test_pictures_show_it_as_text():
    text = '_$\\frac{$<b id="x">\x1b\uffff'
    for chart in (
        Bars(text, [text], {text: [1.0], "other": [2.0]}, text),
        Lines(text, [Series(text, [(1, 1)], "dots", [text])], text, text, log_x=True),
        Matrix(text, [text], [text], [[1.0]], text),
        Tree(text, [Tree(text)]),
    ):
        svg, _ = picture(chart, "p-")
        assert '_$\\frac{$&lt;b id="x"&gt;' in svg
        assert "<b " not in svg


def test_no_cell_of_a_spreadsheet_is_a_formula(report):
    cells = [cell for row in csv.reader(io.StringIO(gpudyno.draw(report, "csv"))) for cell in row]
    assert any(cell.startswith("'=cmd") for cell in cells)
    assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))] == []


def inline_kinds(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token.type for token in tokens], {
        child.type for token in tokens for child in token.children or ()
    }


def test_markdown_shows_it_as_text(report):
    blocks, inline = inline_kinds(gpudyno.draw(report, "markdown"))
    assert "html_block" not in blocks
    assert inline == {"text", "code_inline", "strong_open", "strong_close"}  # @SUM, and the verdict's


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("www.example.org/login", r"www\.example.org/login"),
        ("(http://example.org)", r"(http\://example.org)"),
        ("ask bob_1@example.org.", "ask `bob_1@example.org`."),
        ("mailto:a@b.org@c.org", "mailto:`a@b.org@c.org`"),
        ("`@bob`", r"\``@bob`\`"),
        ("Xeon @ 2.4GHz", "Xeon @ 2.4GHz"),
    ],
)
def test_markdown_makes_no_link(text, written):
    report = Report(command="explain", skipped=(Skipped(name="job", reason=text),))
    assert f"| job | {written} |" in gpudyno.draw(report, "markdown")


@given(st.text("a1. \n\r\t`*_[]()<>|\\&#-+=!~:/", min_size=1).filter(str.strip))
@example("```\n# a")
@example("1. a")
def test_no_text_changes_the_shape_of_markdown(text):
    def shape(text, advice):
        finding = Finding(
            code="a", severity="info", source=None, summary=text, evidence=(Evidence(text=text),), try_=advice
        )
        report = Report(command="explain", findings=(finding,), skipped=(Skipped(name=text, reason=text),))
        return inline_kinds(gpudyno.draw(report, "markdown"))

    sentences = ("One", "One. Two", "One. Two. Three")
    assert shape(text, text) in [shape(words, advice) for words in sentences for advice in ("words", "ls -l")]


def run_with_a_fake_gmx(script, folder):
    (folder / "bin").mkdir(exist_ok=True)
    for name in ("gmx", "gpudyno"):
        (folder / "bin" / name).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    path = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=path, capture_output=True, text=True)
    assert not (folder / "pwned").exists()
    return done.stdout.splitlines()


def test_advice_passes_shell_characters_on_as_one_word(report, tmp_path):
    commands = [finding.try_ for finding in report.findings if "mdrun" in finding.try_]
    assert commands
    for command in commands:
        assert INPUT in run_with_a_fake_gmx(command, tmp_path)


def test_a_corrected_script_does_too(report, tmp_path):
    name = INPUT.replace(";", "|")  # a launch line with a semicolon is never put into a script
    (tmp_path / NAME).write_text((tmp_path / NAME).read_text().replace(INPUT, name))
    line = 'gmx mdrun -s "$TPR" -ntmpi 1 -ntomp 2 -pme cpu -update cpu'
    (tmp_path / "job.sh").write_text(f"#!/bin/bash\n#SBATCH -G 1\nTPR={shlex.quote(name)}\n{line}\n")
    [script] = [f.try_ for f in gpudyno.explain(NAME, "job.sh").findings if f.try_.startswith("#!")]
    assert name in run_with_a_fake_gmx(script, tmp_path)


def test_so_does_a_script_for_trials(tmp_path):
    (folder := tmp_path / SHELL).mkdir()
    (folder / "job.sh").write_text("#!/bin/bash\n#SBATCH -G 1\n")
    options = {"folder": folder, "scratch": folder, "sbatch": folder / "job.sh", "dry_run": True}
    [script] = gpudyno.tune(["echo", SHELL, "{a}"], vary={"a": [SHELL, 2]}, **options).tuning.plan.scripts
    assert "touch pwned" in script
    run_with_a_fake_gmx(script.replace(sys.executable, "gmx"), tmp_path)
    assert not (folder / "pwned").exists()


def test_so_does_the_advice_on_a_regression(report, tmp_path):
    [run] = report.runs
    faster = replace(report, runs=(replace(run, rate=replace(run.rate, value=9 * run.rate.value)),))
    [finding] = gpudyno.compare(faster, NAME).findings
    assert run_with_a_fake_gmx(finding.try_, tmp_path) == ["explain", NAME]


CARD = H100 | {"name": 'H100|x=1\n"} 1\\\x1b[2J<b>$(id)'}


def test_nagios_output_keeps_its_shape(nvml, cli):
    nvml.install(CARD)
    first, *rest = cli("check", "-v").stdout.splitlines()
    assert (first.count("|"), len(rest), "|" in "".join(rest)) == (1, 2, False)
    assert not has_controls(first + rest[0])


@pytest.fixture
def metrics(nvml):
    nvml.install(CARD)
    registry = CollectorRegistry()
    registry.register(Exporter(dcgm_names=True))
    return generate_latest(registry).decode()


def test_prometheus_output_keeps_its_shape(metrics):
    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]
    labels = [label for sample in samples for label in sample.labels.values()]
    assert any(label.startswith("H100|x=1") and label.endswith("$(id)") for label in labels)


def test_prometheus_labels_drive_no_terminal(metrics):
    assert not has_controls(metrics)


@pytest.mark.parametrize("form", ["text", "json", "csv", "markdown", "html"])
def test_a_file_name_that_is_not_utf_8_is_saved_and_opened(form, tmp_path):
    log = tmp_path / os.fsdecode(b"caf\xe9.log")
    log.write_text(PME_ON_CPU)
    gpudyno.save(gpudyno.explain(log), tmp_path / "out", form)
    if form == "json":
        assert (
            gpudyno.load(tmp_path / "out").runs[0].source
            == json.loads((tmp_path / "out").read_text())["runs"][0]["source"]
        )
    assert "caf" in (tmp_path / "out").read_text()
