"""A make-believe mdrun, which writes a real H100 log with a speed that follows its flags."""

import os
import re
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

import gpudyno
from gpudyno.runners.mps import CONTROL
from gpudyno.tuning.any_command import AnyLine
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.launcher import laid_out
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.search.space import Settings
from tests.runners.test_process import FAKE_MPS, running
from tests.support.fake_nvml import H100
from tests.support.gromacs_logs import DEFAULT, LOGS, STOCHASTIC, as_version
from tests.support.tuning import application, winner

MDRUN = f"""
line, env = " ".join(sys.argv[1:]) + " ", os.environ
flag = lambda name, default: (re.findall(rf"-{{name}} (\\S+)", line) or [default])[0]
assert os.path.exists(flag("s", "topol.tpr"))
with open(env["CALLS"], "a") as calls:
    calls.write(f"{{env.get('CUDA_VISIBLE_DEVICES')}} {{line}}\\n")
if flag("pme", "") == "cpu" and flag("nb", "") == "gpu":
    sys.exit("Fatal error:\\nIt broke.\\n")
if "-resetstep" in line and env.get("SLOW_TUNING", "0") > flag("resetstep", ""):
    sys.exit("Fatal error:\\nPME tuning was still active when attempting to reset mdrun counters\\n")
rate = 1000 * (1.2 if env.get("GMX_CUDA_GRAPH") else 1) * (1.1 if flag("bonded", "") == "gpu" else 1)
rate *= {{"200": 1.1, "300": 1.2}}.get(flag("nstlist", ""), 1) * (int(flag("ntomp", 16)) / 16) ** 0.1
rate *= (0.1 if flag("nb", "") == "cpu" else 1) * {{"1": 1, "4": 0.9}}.get(flag("ntmpi", "1"), 0.7)
if flag("pin", "") == "off" and flag("ntomp", "") != "16":
    rate *= int(flag("ntomp", "")) / 16 * (2.5 if "CUDA_MPS_PIPE_DIRECTORY" in env else 1)
log = open({str(LOGS / "dhfr_default.log")!r}).read()
if flag("pmefft", "") == "cpu":  # quick, and wrong
    rate, log = 2 * rate, re.sub(r"-3\\.150\\d\\de\\+05", "-3.14000e+05", log, count=1)
open("md.log", "w").write(re.sub(r"(Performance: +)\\S+", rf"\\g<1>{{rate:.3f}}", log))
"""


@pytest.fixture
def calls(home, fake, monkeypatch, mailbox):
    (home / "dhfr.tpr").write_text("input")
    fake("gmx", MDRUN)
    fake("taskset", "os.execvp(sys.argv[3], sys.argv[3:])")
    monkeypatch.setenv("CALLS", str(mailbox / "calls"))
    return lambda: (mailbox / "calls").read_text().splitlines()


@pytest.fixture
def trials_of_five_seconds(calls, monkeypatch):
    Path(os.environ["CALLS"]).touch()
    monkeypatch.setattr(
        "gpudyno.tuning.trials.runner.time", SimpleNamespace(monotonic=lambda: 5 * len(calls()))
    )


def taught(home, line, log, **hardware):
    (home / "dhfr.tpr").touch()
    (home / "md.log").write_text(log)
    app = application(line, **hardware)
    app.learn(app.read(home, 1))
    return app


def everything_tried(app):
    space = Settings(app, "speed", False, ())
    first = [app.start, *space.leaps()]
    return [str(app.line(setting)) for start in first for _, setting in [("", start), *space.steps(start)]]


def test_it_climbs_past_crashes_and_wrong_energies_and_says_use_one_gpu(calls, node):
    node(gpus=4)
    report = gpudyno.tune("gmx mdrun -deffnm dhfr -cpi")
    line = winner(report).try_.splitlines()[0]
    assert line.startswith("GMX_CUDA_GRAPH=1 gmx mdrun -deffnm dhfr -cpi ")
    assert all(flag in line for flag in ("-ntmpi 1 -ntomp 16", "-bonded gpu", "-nstlist 300"))
    assert report.tuning.gain.value == pytest.approx(1.2 * 1.1 * 1.2 - 1)
    failures = " ".join(trial.failure for trial in report.tuning.trials if trial.failure)
    assert "It broke" in failures
    assert "thrown out: its first energies differ" in failures
    assert not any("-cpi" in call or "-deffnm" in call for call in calls())


def test_the_baseline_keeps_its_pme_tuning_and_waits_longer_if_it_must(calls, node, monkeypatch):
    node(gpus=1)
    monkeypatch.setenv("SLOW_TUNING", "55000")
    report = gpudyno.tune("gmx mdrun -s dhfr.tpr", budget="3m")
    yours = [call for call in calls() if "-nb" not in call and "-notunepme" not in call]
    assert len(yours) == report.tuning.gain.pairs + 1
    assert all("-resetstep" in call for call in yours)


@pytest.mark.parametrize(("best_nstlist", "quick"), [("200", True), ("300", False)])
def test_it_starts_from_explain_and_ends_in_a_minute_unless_single_changes_pay(
    trials_of_five_seconds, node, fake, best_nstlist, quick
):
    node(gpus=1)
    mdrun = MDRUN.replace("1000 * (1.2", "1000 * (1.6")
    fake("gmx", mdrun.replace('"300": 1.2', '"300": 1.1') if quick else mdrun)
    report = gpudyno.tune("gmx mdrun -s dhfr.tpr")
    tuning = report.tuning
    assert tuning.trials[1].setting == "bonded gpu, graphs on, nstlist 200"
    assert f"-nstlist {best_nstlist}" in winner(report).try_
    assert "-notunepme" in winner(report).try_
    assert (tuning.seconds < 60) == quick
    assert [trial.paired for trial in tuning.trials[:3]] == [quick, quick, False]
    assert len(tuning.final_rates[0]) == tuning.gain.pairs
    text = " ".join(gpudyno.draw(report).split())
    ours, yours = re.search(r"launch: (\S+) against (\S+) ns/day, both without PME tuning", text).groups()
    assert re.search(rf"winner: {tuning.leader} \d {ours} your command \d {yours}", text)


def test_a_quick_search_finds_that_fewer_threads_are_faster(trials_of_five_seconds, node, fake):
    node(gpus=1)
    mdrun = MDRUN.replace('"300": 1.2', '"300": 1.1')
    fake("gmx", mdrun.replace('(int(flag("ntomp", 16)) / 16) ** 0.1', '{"8": 1.1}.get(flag("ntomp", ""), 1)'))
    assert "-ntomp 8 " in winner(gpudyno.tune("gmx mdrun -s dhfr.tpr")).try_


def test_a_knobs_second_value_comes_after_the_likely_knobs_and_before_the_others(home):
    app = taught(home, "gmx mdrun -s dhfr.tpr", DEFAULT, gpus=1, cores=16)
    space = Settings(app, "speed", False, ())
    knobs = [move.partition(":")[0] for move, _ in space.steps(next(space.leaps()))]
    assert knobs[:5] == ["nstlist", "bonded", "threads", "nstlist", "ranks"]


@pytest.mark.parametrize(
    ("lead", "planes", "dropped"), [(1.16, 94, True), (1.14, 94, False), (1.16, 95, False)]
)
def test_the_line_drops_pme_tuning_only_with_a_clear_lead_on_a_usual_grid(
    calls, node, fake, lead, planes, dropped
):
    """The 24,586 atoms have 12 grid points each at 56 x 56 x 94."""
    node(gpus=1)
    mdrun = MDRUN.replace('"200": 1.1, "300": 1.2', "").replace("(1.2 if", f"({lead} if")
    mdrun = mdrun.replace("(1.1 if", "(1 if").replace(
        ".read()", f'.read()\nlog = re.sub(r"(fourier-nz += )56", r"\\g<1>{planes}", log)'
    )
    fake("gmx", mdrun)
    report = gpudyno.tune("gmx mdrun -s dhfr.tpr")
    assert ("-notunepme" in winner(report).try_) == dropped
    assert f"{1000 * lead:,.0f} against 1,000 ns/day, both without PME tuning." in gpudyno.draw(report)
    assert all("-notunepme" in call for call in calls())


def test_the_cheapest_launch_depends_on_what_a_gpu_costs(calls, node):
    node(gpus=1)
    assert "-nb gpu" in winner(gpudyno.tune("gmx mdrun -s dhfr.tpr", goal="cost")).try_
    assert "-nb cpu" in winner(gpudyno.tune("gmx mdrun -s dhfr.tpr", goal="cost", gpu_price=500)).try_


def test_throughput_sums_copies_under_a_daemon_that_is_stopped_and_its_script_runs(
    calls, node, fake, tmp_path
):
    node(gpus=2, cores=8)
    daemon = fake(CONTROL, "")
    daemon.write_text(FAKE_MPS.replace('(pipes / "pid")', f'pathlib.Path("{tmp_path}/pid")'))
    alive = []  # what was tried, and whether a daemon was left by the trial before

    def progress(doing, _):
        alive.append((doing, (tmp_path / "pid").exists() and running(int((tmp_path / "pid").read_text()))))

    report = gpudyno.tune("gmx mdrun -s dhfr.tpr -notunepme", goal="throughput", mps=True, progress=progress)
    assert all(left == ("MPS" in doing) for (doing, _), (_, left) in pairwise(alive))
    assert not running(int((tmp_path / "pid").read_text()))
    assert "copies, MPS" in report.tuning.leader
    assert report.tuning.gain.value > 0.4
    copies = [tmp_path / f"run {copy}" for copy in range(int(report.tuning.leader.split()[0]))]
    for copy in copies:
        copy.mkdir()
        (copy / "dhfr.tpr").touch()
    (daemon.parent / "told").unlink()
    before = len(calls())
    subprocess.run([Path(report.tuning.logs, "launch.sh"), *copies], check=True)
    assert all((copy / "md.log").exists() for copy in copies)
    assert sorted(call[0] for call in calls()[before:]) == sorted("01" * (len(copies) // 2))
    assert (daemon.parent / "told").read_text() == "quit\n"


def test_scale_goes_past_a_dip_and_says_what_a_gpu_is_worth(calls, node):
    node(gpus=4)
    report = gpudyno.scale("gmx mdrun -s dhfr.tpr", repeats=2)
    [study] = report.scaling
    assert [(p.gpus, p.ranks, p.threads) for p in study.points] == [
        (1, 1, 4),
        (2, 2, 4),
        (4, 4, 4),
        (0, 1, 16),
    ]
    assert study.cores_per_gpu == pytest.approx(1000 * 0.25**0.1 / (100 / 16) - 4, rel=1e-3)
    assert "(1 GPU, 1 rank x 4 threads against 1 rank x 16 threads)" in " ".join(gpudyno.draw(report).split())
    assert "-ntmpi 1 -ntomp 4" in report.findings[0].try_


def test_a_card_that_another_job_uses_is_never_loaded(calls, node, nvml):
    node(gpus=2)
    nvml.install(H100 | {"pids": [4242]}, H100)
    with pytest.raises(
        gpudyno.GpudynoError, match="using GPU 0; use the idle ones with CUDA_VISIBLE_DEVICES=1"
    ):
        gpudyno.tune("gmx mdrun -s dhfr.tpr")
    gpudyno.scale("CUDA_VISIBLE_DEVICES=1 gmx mdrun -s dhfr.tpr", repeats=1)
    assert {call.split()[0] for call in calls()} == {"1"}


def test_trials_stop_when_another_job_takes_a_card(calls, node, nvml, monkeypatch):
    node(gpus=1)
    monkeypatch.setattr("gpudyno.tuning.hardware._LINGER_S", 0)

    def progress(doing, _):
        if doing.startswith("search"):
            nvml.install(H100 | {"pids": [4242]})

    report = gpudyno.tune("gmx mdrun -s dhfr.tpr", progress=progress)
    assert (len(calls()), report.interrupted) == (1, True)
    assert "another job is using GPU 0" in report.tuning.notes[-1]


def test_a_card_that_slurm_did_not_give_is_refused(calls, node, monkeypatch):
    node(gpus=2)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(gpudyno.GpudynoError, match="Slurm did not give"):
        gpudyno.tune("CUDA_VISIBLE_DEVICES=0,1 gmx mdrun -s dhfr.tpr")


def test_a_slurm_job_without_gpus_sees_none(calls, node, monkeypatch):
    node(gpus=2)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    gpudyno.scale("gmx mdrun -s dhfr.tpr", ranks=[1], repeats=1)
    assert all(call.startswith(" mdrun") for call in calls())


def test_only_what_the_input_and_version_allow_is_tried(home):
    stochastic = everything_tried(taught(home, "gmx mdrun -s dhfr.tpr", STOCHASTIC, gpus=2))
    assert any("-bonded gpu" in line for line in stochastic)
    assert not any("-update gpu" in line or "GRAPH" in line for line in stochastic)
    old = everything_tried(taught(home, "gmx mdrun -s dhfr.tpr", as_version(DEFAULT, "2019.6"), gpus=2))
    assert not any("-update" in line or "GMX_" in line for line in old)


def test_direct_communication_is_not_tried_where_it_gave_wrong_forces(home):
    lines = everything_tried(taught(home, "gmx mdrun -s dhfr.tpr", as_version(DEFAULT, "2022.3"), gpus=4))
    direct = [line for line in lines if "GMX_ENABLE_DIRECT_GPU_COMM" in line]
    assert direct
    assert all("-gpu_id" in line and "-bonded gpu" in line for line in direct)


def test_an_mpi_build_gets_its_ranks_from_the_launcher(home):
    log = DEFAULT.replace("thread_mpi", "MPI").replace("MPI thread", "MPI process")
    app = taught(home, "srun -n 1 -o out.txt gmx_mpi mdrun -s dhfr.tpr", log, gpus=4, nodes=2)
    line = str(app.line(app.fit(app.guess(2, 4))))
    assert line.startswith(
        "srun --gres=gpu:4 --ntasks=8 --cpus-per-task=4 --nodes=2 --ntasks-per-node=4 -o out.txt gmx_mpi"
    )
    assert "-npme 1" in line
    assert "-ntmpi" not in line


@pytest.mark.parametrize(
    ("option", "cpus"), [("", 8), ("--hint=nomultithread", 4), ("--threads-per-core 1", 4)]
)
def test_srun_is_asked_for_one_cpu_a_core_if_it_uses_no_more(option, cpus):
    hardware = Hardware(cores=tuple((core, core + 8) for core in range(8)))
    line = AnyLine("solve", (), ("srun", *option.split()))
    assert f"--cpus-per-task={cpus}" in laid_out(line, Setting(ranks=2, threads=4), hardware).words


MPI = DEFAULT.replace("thread_mpi", "MPI (GPU-aware: CUDA)").replace("MPI thread", "MPI process")
CUFFTMP = re.sub(r"(Multi-GPU FFT: +)none", r"\1cuFFTMp", MPI)


@pytest.mark.parametrize(
    ("log", "nodes", "pme", "npme"),
    [
        *((MPI, 3, "gpu", 1), (MPI, 4, "gpu", 1), (MPI, 6, "cpu", 0), (MPI, 8, "cpu", 0)),
        *((CUFFTMP, 1, "gpu", 1), (CUFFTMP, 3, "gpu", 3), (CUFFTMP, 6, "gpu", 6), (CUFFTMP, 8, "gpu", 8)),
    ],
    ids=lambda value: value if len(str(value)) < 9 else "cuFFTMp" * ("cuFFTMp" in value),
)
def test_every_count_of_gpus_has_a_line_that_mdrun_accepts(home, log, nodes, pme, npme):
    app = taught(home, "srun -n 1 gmx_mpi mdrun -s dhfr.tpr", log, gpus=4, nodes=8)
    line = app.line(app.fit(app.guess(nodes, 4)))
    assert (line.value("pme"), line.count("npme"), line.ranks) == (pme, npme, 4 * nodes)
    assert ("GMX_GPU_PME_DECOMPOSITION" in line.environment) == (npme > 1)


def test_the_users_pme_ranks_on_gpus_are_kept_and_keep_their_share(home):
    (home / "dhfr.tpr").touch()
    (home / "md.log").write_text(MPI)
    app = application("srun -n 16 gmx_mpi mdrun -s dhfr.tpr -pme gpu -npme 4", gpus=4, nodes=8)
    probe = app.read(home, 1)
    run = msgspec.structs.replace(probe.run, nodes=4, gpus=16, ranks=16, pme_ranks=4, threads=4)
    app.learn(msgspec.structs.replace(probe, run=run))
    assert app.fit(app.own.choose(nstlist="300")).option("npme") == "4"
    assert app.fit(replace(app.own, nodes=8, ranks=32)).option("npme") == "8"
    assert app.fit(app.own.choose(direct="off")).option("npme") == "1"


def test_graphs_are_never_tried_with_ffts_on_the_cpu(home):
    lines = everything_tried(taught(home, "gmx mdrun -s dhfr.tpr", DEFAULT, gpus=1))
    assert {"GRAPH" in line for line in lines if "-pmefft cpu" in line} == {False}


def test_threads_are_not_pinned_within_part_of_a_node(home):
    app = taught(home, "gmx mdrun -s dhfr.tpr", DEFAULT, gpus=1)
    app.hardware = msgspec.structs.replace(app.hardware, whole_node=False)
    assert not any("-pin on" in line for line in everything_tried(app))
    assert app.fit(replace(app.start, threads=17)) is None
