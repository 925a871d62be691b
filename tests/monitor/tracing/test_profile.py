"""`profile` around real processes, with the real tracer built and injected, and a made-up CUDA under it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpudyno
from tests.support import namespaces
from tests.support.fake_nvml import BUSY, H100
from tests.support.slurm import slurm  # noqa: F401

SUPPORT = Path(__file__).parents[2] / "support"
JOB = [sys.executable, SUPPORT / "fake_cuda_job.py"]
BLAMED = next(n for n, line in enumerate(JOB[1].read_text().splitlines(), 1) if "to blame" in line)


@pytest.fixture(scope="module")
def library(program, tmp_path_factory):
    file = tmp_path_factory.mktemp("cuda") / "libcupti.so.13"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-ldl", "-pthread"]
    subprocess.run([program("cc"), SUPPORT / "fake_cuda.c", *flags, "-o", file], check=True)
    return file


@pytest.fixture
def profile(cli, library, nvml, monkeypatch, tmp_path):
    nvml.install(H100 | BUSY)
    monkeypatch.setenv("FAKE_CUDA", str(library))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, env=None):
        done = cli("profile", "-o", "report.json", *arguments, env=env)
        return done, gpudyno.load("report.json")

    return run


def warnings_of(report):
    return [
        found.code for found in report.findings if found.severity != "info" and found.code != "shared-gpu"
    ]


def test_a_job_that_sleeps_is_told_its_line_and_keeps_its_output_and_status(profile, state_folder):
    done, report = profile("--trace", "trace.json", "--", *JOB, 1)
    assert (done.returncode, done.stdout) == (3, "traced 1 times, switch interval 0.0050\n")
    (trace,) = report.traces
    assert [(kernel.name, kernel.seconds / kernel.calls) for kernel in trace.kernels] == [
        ("step(float*, int)", pytest.approx(0.002))
    ]
    assert trace.busy + sum(each.share for each in trace.idle) == pytest.approx(1)
    assert (trace.model, trace.kernels[0].fill) == ("Made-up GPU", 1)
    assert warnings_of(report)[0] == "waiting-for-input"
    assert (trace.lines[0].line, trace.lines[0].function) == (BLAMED, "next_batch")
    assert f"line {BLAMED}, in next_batch" in gpudyno.draw(report, verbose=False)
    saved = [
        each
        for each in json.loads(Path("trace.json").read_text())["traceEvents"]
        if each.get("cat") == "kernel"
    ]
    assert len(saved) == trace.launches
    assert not list(state_folder.iterdir())
    assert warnings_of(gpudyno.explain("trace.json")) == ["waiting-for-input"]
    with pytest.raises(gpudyno.GpudynoError, match="gpudyno show"):
        gpudyno.explain("report.json")


def test_stop_ends_the_job_and_its_children_once_two_windows_agree(profile):
    done, report = profile("--stop", "--", "sh", "-c", '"$@"; echo not stopped', "sh", *JOB, 1000)
    assert (done.returncode, done.stdout) == (0, "")
    assert "the job was stopped" in gpudyno.draw(report, width=300)
    assert "waiting-for-input" in warnings_of(report)


@pytest.mark.parametrize("launcher", ["shell", "mpirun", "srun"])
@pytest.mark.parametrize("in_script", [False, True])
def test_stop_waits_for_the_jobs_checkpoint(profile, program, request, tmp_path, launcher, in_script):
    words, env = [], None
    if launcher == "mpirun":
        words = [program("mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    elif launcher == "srun":
        words, env = ["srun", "--gpus=1"], request.getfixturevalue("slurm").env
    shell = ["sh", "-c", '"$@" >/dev/null 2>&1; touch next-step', "sh"]
    done, _ = profile("--stop", "--", *shell, *words, *shell * in_script, *JOB, 1000, "saves", env=env)
    assert done.returncode == 0
    assert len(list(tmp_path.glob("checkpoint-*"))) == 1 + (launcher == "mpirun")
    assert not (tmp_path / "next-step").exists()


def test_stop_signals_a_process_beside_a_launcher_only_once(profile, program, tmp_path):
    mpirun = [program("mpirun.openmpi"), "--allow-run-as-root", "-n", "1"]
    both = ["sh", "-c", f'{" ".join(map(str, JOB))} 1000 saves & "$@"', "sh"]
    profile("--stop", "--", *both, *mpirun, *JOB, 1000, "saves")
    assert len(list(tmp_path.glob("checkpoint-*"))) == 2


def test_a_broken_compiler_setting_is_passed_over(profile, monkeypatch):
    monkeypatch.setenv("CC", '"gcc')
    done, report = profile("--", *JOB, 1)
    assert (done.returncode, len(report.traces)) == (3, 1)


def test_a_killed_job_leaves_what_was_traced(profile):
    done, report = profile("--", *JOB, 1, "killed")
    assert done.returncode == -9
    assert report.traces[0].launches > 10


@pytest.mark.parametrize(
    ("twist", "status"), [("exits in a window", 3), ("killed in a window", -9), ("forks", 3)]
)
def test_a_job_may_end_or_fork_while_it_is_traced(profile, twist, status):
    done, report = profile("--", *JOB, 1, twist)
    assert (done.returncode, report.skipped) == (status, ())
    assert [kernel.name for kernel in report.traces[0].kernels] == ["step(float*, int)"]


def test_the_jobs_own_profiler_is_left_alone(profile):
    done, report = profile("--", *JOB, 0, "own profiler")
    assert (done.returncode, report.traces) == (3, ())
    assert done.stdout.startswith("traced 0 times")
    assert "another profiler" in report.skipped[0].reason


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"PATH": "/nowhere"}, "no C compiler"),
        ({"CUDA_INJECTION64_PATH": "/other/profiler.so"}, "another profiler"),
        ({}, "no process of the job started CUDA"),
    ],
)
def test_a_job_that_cannot_be_traced_still_runs_and_is_watched(profile, env, words):
    done, report = profile("--", sys.executable, "-c", "import time; time.sleep(1); exit(7)", env=env)
    assert done.returncode == 7
    assert [words in each.reason for each in report.skipped] == [True]
    assert report.watch.nodes[0].cards


@pytest.mark.parametrize("inside", [False, True])
def test_every_rank_is_traced_under_mpirun(profile, program, inside):
    mpirun = [program("mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    job = [*JOB, "1000"]
    if inside:
        own = [sys.executable, "-m", "gpudyno", "profile", "--stop", "-o", "report.json", "--"]
        subprocess.run([*mpirun, *own, *job], check=True, capture_output=True)
    report = gpudyno.load("report.json") if inside else profile("--stop", "--", *mpirun, *job)[1]
    assert sorted(rank.rank for rank in report.traces[0].ranks) == [0, 1]


def test_ranks_on_other_hosts_are_traced_under_open_mpi(profile, tmp_path):
    with namespaces.hosts(tmp_path, 2) as hosts:
        own = [*namespaces.GPUDYNO, "profile", "-o", "report.json", "--"]
        done = hosts.mpirun("-x", "FAKE_CUDA", *JOB, 1, under=own)
    traces = gpudyno.load("report.json").traces
    assert sorted((each.host, each.ranks[0].rank) for each in traces) == [("n1", 0), ("n2", 1)], done.stderr


def test_a_job_is_traced_under_srun(profile, slurm):  # noqa: F811
    done, report = profile("--", "srun", "--gpus=1", *JOB, 1, env=slurm.env)
    assert done.returncode == 3
    assert report.traces[0].kernels[0].name == "step(float*, int)"


def test_without_cupti_the_report_names_the_extra(monkeypatch):
    from gpudyno.monitor.tracing import cupti

    monkeypatch.setattr(cupti, "_installed", lambda: ())
    with pytest.raises(gpudyno.GpudynoError, match="cuda13 extra"):
        cupti.cupti_for(os.getpid())


def test_without_a_gpu_the_job_runs_and_the_reason_says_where_to_profile(profile, nvml):
    nvml.install()
    done, report = profile("--", sys.executable, "-c", "exit(7)")
    assert done.returncode == 7
    assert ["run profile on a GPU node" in each.reason for each in report.skipped] == [True]
