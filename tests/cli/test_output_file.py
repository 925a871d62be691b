"""One rule for -o: it destroys nothing, and a result is never lost."""

import errno
import json
import os
import shlex
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest

import gpudyno
from gpudyno.cli import main
from gpudyno.cli.shared.output import Output
from gpudyno.model.finding import Skipped
from gpudyno.model.report import Report
from gpudyno.model.watch import Watch
from gpudyno.monitor.watch import records
from tests.support.gromacs_logs import PME_ON_CPU, edited
from tests.support.reports import SAVED

GPUDYNO = f"{shlex.quote(sys.executable)} -m gpudyno"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Path("runs").mkdir()
    for name in ("runs/a.txt", "runs/b.log", "in.txt"):
        Path(name).write_text(edited(PME_ON_CPU))
    Path("runs/bench.json").write_bytes((SAVED / "bench.json").read_bytes())
    Path("job.sh").write_text('cat "$HERE/in.txt"')
    Path("link.txt").symlink_to("in.txt")


def run(line):
    with pytest.raises(SystemExit) as end:
        main(shlex.split(line))
    return end.value.code


def shell(text):
    return subprocess.run(text, shell=True, capture_output=True, text=True)


@pytest.mark.parametrize(
    "line",
    [
        "topo in.txt -o in.txt",
        "bind in.txt -o link.txt",
        "bench hpl --dat in.txt -o in.txt",
        "explain runs -o runs/a.txt",
        "compare runs runs -o runs/bench.json",
        "show runs/bench.json --format html -o runs/bench.json",
        "tune -o in.txt --vary n=1,2 -- grep -m {n} x in.txt",
        "scale -o in.txt -- cat {ranks} --config=./in.txt",
        "tune -o in.txt -- sh -c 'wc <in.txt'",
        "tune -o in.txt -- sh job.sh",
        "tune -o new.json -- solve --out new.json",
        "watch -o in.txt -- sh -c 'wc *.txt'",
        "watch -o in.txt -- sh -c 'wc $DATA'",
        "watch -o in.txt -- echo -fin.txt",
        "watch -o in.txt -- echo @in.txt",
        "watch -o in.txt -- sh outer.sh",
        f"watch -o in.txt -- echo {'x ' * 30} job.sh",
        "watch -o runs/data.csv -- ls runs",
        "watch -o notes.txt -- sh -c 'wc ~/notes.txt'",
        "watch -o 'my notes.txt' -- sh -c 'wc \"my notes.txt\"'",
        "watch -o notes.txt -- sh -c 'wc note*'",
        "watch -o runs/notes.txt -- sh -c 'cd runs; wc notes.txt'",
        "watch -o notes.txt -- solve",
        "watch -o notes.txt -- python3 -m runs.train",
        "watch -o notes.txt -- sh configured.sh",
        "rules -o in.txt",
        "explain -o runs/a.txt in.txt",
        "explain in.txt -o sacct.txt",
        "profile --trace runs/data.json -- true",
        "profile -o in.txt -- cat in.txt",
        "profile --trace in.txt -- cat in.txt",
        "profile --trace new.json -o new.json -- true",
        "audit in.txt -o in.txt",
        "accept runs -o runs/bench.json",
        "accept runs/bench.json --write-contract in.txt",
        "accept runs/bench.json --write-contract new.txt -o new.txt",
    ],
)
def test_what_the_command_or_its_job_names_is_not_replaced(line, capsys, monkeypatch):
    monkeypatch.setenv("DATA", "in.txt")
    Path("outer.sh").write_text("sh ./job.sh")
    Path("runs/data.csv").write_text("x,y\n1,2\n")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path('runs').absolute()}:{os.environ['PATH']}")
    for name, text in {
        **dict.fromkeys(("notes.txt", "my notes.txt", "runs/notes.txt"), "Some words."),
        "runs/solve": "#!/bin/sh\nwc notes.txt",
        "runs/train.py": "open('notes.txt')",
        "configured.sh": "echo --config a.yaml",
        "a.yaml": "data: notes.txt",
        "runs/data.json": '{"rate": 1}',
        "sacct.txt": "JobID|State|Elapsed\n1|COMPLETED|00:01:00\n",
    }.items():
        Path(name).write_text(text)
    Path("runs/solve").chmod(0o755)
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert run(line) == 2
    assert "another name" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_file_of_the_same_name_in_another_folder_is_no_objection():
    Path("in.txt").write_text("An earlier report.\n")
    Path("job.sh").write_text("echo 2 * 3 runs/*.txt runs/in.txt")
    assert shell(f"{GPUDYNO} watch -o in.txt -- sh job.sh '*' 'runs/*.txt'").returncode == 0


def test_an_earlier_contract_is_replaced():
    Path("c.toml").write_text("gpus = 99")
    assert run("accept runs/bench.json --write-contract c.toml") == 0
    assert "gpus = 1\n" in Path("c.toml").read_text()


def test_nor_standard_input_nor_a_file_that_another_process_writes():
    assert "standard input" in shell(f"{GPUDYNO} explain - -o in.txt < in.txt").stderr
    Path("in.txt").write_text("An earlier report.\n")
    with Path("in.txt").open("a"):
        assert f"written by process {os.getpid()}" in shell(f"{GPUDYNO} rules -o in.txt").stderr
    with Path("in.txt").open():
        assert shell(f"{GPUDYNO} rules -o in.txt").returncode == 0


def test_nor_a_file_that_the_job_turned_out_to_write():
    done = shell(f"{GPUDYNO} watch -o out.txt -- sh -c 'a=out; echo RESULT > $a.txt'")
    assert Path("out.txt").read_text() == "RESULT\n"
    assert "the result is in" in done.stderr
    Path(done.stderr.split()[-1]).unlink()


def test_save_spares_the_logs_of_its_report():
    with pytest.raises(gpudyno.GpudynoError, match="one of the files to read"):
        gpudyno.save(gpudyno.explain("in.txt"), "link.txt")


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/stderr", "/dev/fd/3", "log.txt"])
def test_a_stream_is_written_to_whatever_is_behind_it(target):
    shell(f"(echo earlier; {GPUDYNO} explain in.txt -o {target}; echo later) > log.txt 2>&1 3>&1")
    first, *report, last = Path("log.txt").read_text().splitlines()
    assert (first, last) == ("earlier", "later")
    assert "pme-on-cpu" in "".join(report)


def test_a_pipe_stays_a_pipe():
    os.mkfifo("pipe")
    assert "pme-on-cpu" in shell(f"cat pipe & {GPUDYNO} explain in.txt -o pipe; wait").stdout
    assert Path("pipe").is_fifo()


def test_a_file_in_a_read_only_folder_is_written_in_place(monkeypatch):
    def denied(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    Path("out.json").write_text("old")
    monkeypatch.setattr(Path, "touch", denied)
    assert run("explain in.txt -o out.json") == 0
    assert gpudyno.load("out.json").runs


def test_a_result_that_cannot_be_saved_is_shown_and_kept(capsys):
    assert run("explain in.txt -o /dev/full") == 2
    shown, said = capsys.readouterr()
    assert "pme-on-cpu" in shown
    assert "No space left" in said
    assert gpudyno.load(said.split()[-1]).runs


def test_a_looping_link_is_named(capsys):
    Path("loop.json").symlink_to("loop.json")
    assert run("explain in.txt -o loop.json") == 2
    assert "loop.json: Too many levels" in capsys.readouterr().err


def test_a_folders_earlier_reports_are_replaced_and_are_not_more_runs():
    for name in ("r.json", "r.html", "r.md", "r.csv", "r.txt") * 2:
        assert run(f"explain runs -o runs/{name}") == 0
    assert len(gpudyno.load("runs/r.json").runs) == 2


def test_a_folder_of_reports_is_read_but_not_their_summary():
    Path("reports").mkdir()
    assert run("explain in.txt -o reports/one.json") == 0
    for _ in range(2):
        assert run("explain reports -o reports/all.json") == 0
    assert len(gpudyno.load("reports/all.json").runs) == 1


def test_linked_folders_are_read_once():
    Path("all").mkdir()
    for name, target in {"linked": "../runs", "twice": "../runs", "self": ".", "up": ".."}.items():
        Path("all", name).symlink_to(target)
    assert [each.source for each in gpudyno.explain("all").runs] == ["all/linked/a.txt", "all/linked/b.log"]


def test_compare_reads_logs_and_reports_from_pipes():
    for name in ("in.txt", "runs/bench.json"):
        done = subprocess.run(
            ["bash", "-c", f"{GPUDYNO} compare <(cat {name}) <(cat {name})"], capture_output=True
        )
        assert done.stdout.startswith(b"No regression")


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("scale", ("scaling", 0, "curves", 0)),
        ("compare", ("comparison", "sides", 1)),
    ],
)
def test_an_edited_report_gives_no_traceback(kind, path, capsys):
    part = report = json.loads((SAVED / f"{kind}.json").read_text())
    for key in path[:-1]:
        part = part[key]
    del part[path[-1]]
    Path("edited.json").write_text(json.dumps(report))
    assert run("show -v edited.json") == 2
    assert "do not fit together" in capsys.readouterr().err


def test_a_secret_is_neither_in_the_report_nor_in_the_record_of_a_killed_watch():
    Path("record").mkdir()
    job = "until ls record/*/*.json; do sleep 0.1; done; cat record/*/*.json"
    done = shell(f"{GPUDYNO} watch --record record -o r.json -- sh -c '{job}' --api_key hunter2")
    assert done.stdout.count("--api_key REDACTED") == Path("r.json").read_text().count("key REDACTED") == 1


def test_a_secret_is_not_in_the_record_of_a_trial(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    shell(f"{GPUDYNO} tune --scratch {scratch} --budget 3s --vary n=1 -- echo {{n}} --api_key hunter2")
    kept = [file.read_text() for file in scratch.glob("*/trial-*/command.txt")]
    assert kept and all("--api_key REDACTED" in text for text in kept)


def test_a_trace_does_not_replace_one_that_the_job_wrote():
    records.write_trace(Path("record"), "n1", b"ours")
    (file := Path("trace.json")).write_text("the job's")
    with pytest.raises(FileExistsError):
        records.move_traces(Path("record"), file, since=file.stat().st_mtime - 1)
    records.move_traces(Path("record"), file, since=file.stat().st_mtime + 1)
    assert file.read_text() == "ours"


@pytest.mark.parametrize("command", ["watch", "profile"])
@pytest.mark.parametrize(("name", "data"), [("config.json", '{"rate": 1}'), ("data.csv", "a,b\n1,2\n")])
def test_data_that_a_job_may_read_under_a_name_of_its_own_is_kept(cli, tmp_path, command, name, data):
    (tmp_path / name).write_text(data)
    done = cli(command, "-o", name, "--", "true", cwd=tmp_path)
    assert (done.returncode, (tmp_path / name).read_text()) == (2, data)
    again = f"report{name[name.index('.') :]}"
    assert [cli(command, "-o", again, "--", "true", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]


def test_a_replaced_report_keeps_its_mode():
    (file := Path("r.json")).touch()
    file.chmod(0o666)
    assert run("explain in.txt -o r.json") == 0
    assert file.stat().st_mode & 0o777 == 0o666


def test_save_spares_what_the_job_of_its_report_names():
    Path("notes.txt").write_text("Some words.")
    report = Report(command="watch", watch=Watch(target="command", command="wc notes.txt", nodes=()))
    with pytest.raises(gpudyno.GpudynoError, match="the job names it"):
        gpudyno.save(report, "notes.txt")


def test_the_output_of_a_job_is_kept_though_it_told_nothing(monkeypatch):
    Path("out.txt").write_text("Some words.")
    report = Report(command="explain", skipped=(Skipped(name="out.txt", reason="it is no log"),))
    monkeypatch.setattr(import_module("gpudyno.api.explain_job"), "explain_job", lambda *_, **__: report)
    assert run("explain --job 7 -o out.txt") == 2
    assert Path("out.txt").read_text() == "Some words."


@pytest.mark.parametrize("name", ["r.txt", "r.md", "r.csv"])
def test_a_report_that_quotes_a_trials_error_is_not_taken_for_a_log(name, tmp_path_factory):
    Path("job.sh").write_text(
        ': *.txt *.md *.csv; [ $1 = 1 ] && exit; echo "RuntimeError: CUDA out of memory."; exit 1'
    )
    line = f"tune --yes --scratch {tmp_path_factory.mktemp('scratch')} --budget 9s -o {name} --vary n=1,2"
    for _ in range(2):
        assert "another name" not in shell(f"{GPUDYNO} {line} -- sh job.sh {{n}}").stderr
        assert name == "r.md" or "RuntimeError" in Path(name).read_text()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_what_was_written(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    report = gpudyno.explain(PME_ON_CPU)
    Output(file=Path("out.json")).deliver(report)
    Output(file=Path("rules.md")).deliver(gpudyno.rules("pme"))
    assert capsys.readouterr() == ("", f"Wrote out.json. {report.verdict}\nWrote rules.md.\n" * is_terminal)
