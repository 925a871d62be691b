import json
import runpy
from pathlib import Path

import pytest

import gpudyno
from gpudyno.diagnosis.codes import CAUSES
from gpudyno.model.app import APPS
from gpudyno.model.glossary import meaning

DOCS = Path(__file__).parents[2] / "docs"


def test_the_list_has_every_code(cli):
    listed = {line.split()[0] for line in cli("rules").stdout.splitlines() if line.strip()}
    assert listed >= set(CAUSES)


def test_a_row_is_found_however_it_is_typed(cli):
    [topic] = json.loads(cli("rules", "wait", "gpu", "nb", "NONLOC", "--format", "json").stdout)["topics"]
    assert topic["name"] == "Wait GPU NB nonloc."


def test_a_mistyped_code_gets_a_suggestion():
    with pytest.raises(gpudyno.GpudynoError, match="did you mean 'pme-on-cpu'"):
        gpudyno.rules("pme-on-gpu")


def test_every_gromacs_row_in_the_corpus_has_a_meaning(shared):
    report = gpudyno.explain(*(shared / "corpus").glob("gromacs*/*.log"))
    assert {
        row.name for run in report.runs for row in run.timers if not meaning("gromacs", row.name)
    } == set()


@pytest.mark.parametrize("word", [*APPS, "gpudirect", "SHOC", "gpm", "xid", "ranks", "pme", "mig", "tf32"])
def test_a_term_is_explained_first(word):
    assert gpudyno.rules(word).topics[0].is_term


def test_a_term_comes_with_the_codes_and_rows_that_hold_it(cli):
    assert "pme-on-cpu" in {topic.name for topic in gpudyno.rules("PME").topics}
    assert "Wait GPU NB local" in {topic.name for topic in gpudyno.rules("gromacs").topics}
    assert cli("rules", "namd").stdout.startswith("NAMD\nA molecular dynamics program")


@pytest.mark.parametrize(("name", "maker"), [("findings.md", "page"), ("glossary.md", "glossary")])
def test_the_generated_pages_are_current(name, maker):
    page = runpy.run_path(DOCS / "make_findings.py")[maker]()
    assert (DOCS / name).read_text() == page, "run python docs/make_findings.py"


@pytest.mark.parametrize(
    "word",
    [
        "GRES",
        "PE",
        "MD",
        "Landlock",
        "HPL-MxP",
        "PoCL",
        "cuBLAS",
        "Baseline",
        "Trial",
        "Spread",
        "Kernel log",
    ],
)
def test_a_word_of_the_manual_is_answered_by_its_own_entry(word):
    assert gpudyno.rules(word.lower()).topics[0].name == word


def test_only_whole_words_match():
    def names(word):
        return {topic.name for topic in gpudyno.rules(word).topics}

    assert (names("GRES"), names("PE")) == ({"GRES"}, {"PE"})
    assert "IMD" not in names("MD")
    assert "too-many-ranks" in names("rank") & names("many ranks")
    with pytest.raises(gpudyno.GpudynoError, match="is no finding code"):
        gpudyno.rules("ID")


def test_a_list_gives_each_topic_once():
    expected = {*gpudyno.rules("rank").topics, *gpudyno.rules("pme").topics}
    topics = gpudyno.rules(["rank", "pme", "PME"]).topics
    assert (set(topics), len(topics)) == (expected, len(expected))
