"""A corrected script must do the user's job in every task, branch and copy."""

import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from gpudyno.model.errors import GpudynoError
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.request import Request, Sweep
from gpudyno.tuning.script.correction import UncorrectableError, corrected
from gpudyno.tuning.script.launch_line import entered
from gpudyno.tuning.script.recognition import with_script
from gpudyno.tuning.session import prepared
from tests.support.gromacs_logs import DEFAULT

HEADER = "#!/bin/sh\n#SBATCH -c 16 --gpus=2 --array=1-3\n"
LINE = "gmx mdrun -s md.tpr"
RESTART = f"if [ -f md.cpt ]; then\n  {LINE} -cpi -nt 16\nelse\n  {LINE}\nfi"
COPIES = "for i in 0 1; do\n  " + LINE + " -gpu_id $i {} &\ndone\nwait"


@pytest.fixture
def correct(home, fake):
    """correct(body, **setting) gives the corrected script and the notes. Each program prints its line."""
    for name in ("gmx", "lmp", "cp2k.psmp", "mpirun"):
        fake(name, "print(*sys.argv[1:], os.environ.get('CUDA_VISIBLE_DEVICES', ''))")
    for name, text in {"md.tpr": "", "md.log": DEFAULT, "in.1": "run 100\n", "in.2": ""}.items():
        (home / name).write_text(text)

    def run(body, *, line=None, sweep=None, options=None, header=HEADER, **changes):
        (home / "job.sh").write_text(f"{header}{body}\n")
        request = Request(words=("job.sh", "in.1"), folder=str(home), budget_s=180, sweep=sweep)
        hardware = Hardware(cores=tuple((n,) for n in range(16)), gpus=("4", "5"))
        with entered(with_script(request, line)) as (request, found):
            app = prepared(request, hardware, found)
            if "mdrun" in request.words:
                app.learn(app.read(home, 1))
            app.own = replace(app.own, threads=4)
            setting = replace(app.own, **changes).choose(**(options or {}))
            setting = app.fit(setting) if "mdrun" in request.words else setting
            return corrected(found, app, setting, "best", home), app.notes

    return run


def output(script, *arguments, **variables):
    line = [shutil.which("dash") or "sh", script.file, *arguments]
    return subprocess.run(line, env=os.environ | variables, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["in.$SLURM_ARRAY_TASK_ID", "$1", '"$f"'])
def test_each_task_of_lammps_reads_the_input_that_it_redirects(correct, name):
    script, _ = correct(f"f=$1\nmpirun -np 1 lmp < {name}", ranks=2)
    assert "lmp -in in.2 " in output(script, "in.2", SLURM_ARRAY_TASK_ID="2")


def test_cp2k_takes_the_cards_and_names_the_input_of_the_job_that_runs(correct):
    script, _ = correct("mpirun -np 2 cp2k.psmp in.$SLURM_ARRAY_TASK_ID", gpus=1, options={"grid": "cpu"})
    assert "# In in.$SLURM_ARRAY_TASK_ID, set" in script.text
    assert output(script, SLURM_ARRAY_TASK_ID="2", CUDA_VISIBLE_DEVICES="6,7").endswith("in.2 6\n")


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (RESTART, 4),
        (f"case $1 in\n  em) srun -n 8 solve;;\n  *) {LINE};;\nesac", 4),
        (f'RUN="{LINE}"\nif [ -f md.cpt ]; then $RUN -cpi; else $RUN; fi', 4),
        (f"{LINE}\nif [ -f md.gro ]; then\n  {LINE} -v\nfi", 5),
    ],
)
def test_a_branch_that_is_not_taken_keeps_the_header_and_is_named(correct, body, line):
    script, notes = correct(body, threads=8)
    said = f"Another launch, on line {line} of job.sh, is not reached now and is not tuned."
    assert script.text.startswith(HEADER)
    assert said in notes
    assert f"# {said}" in script.text


@pytest.mark.parametrize(
    "other",
    [
        "if false; then cd lammps; export A=/bin/lmp; echo gmx mdrun; fi",
        "srun -n 1 gmx grompp -c a",
        "srun --mpi=pmix -n 1 gmx grompp",
        "srun -l hostname",
        "mpirun --version",
    ],
)
def test_a_line_that_runs_under_any_header_does_not_keep_the_old_one(correct, other):
    script, _ = correct(f"{other}\n{LINE} &\nwait", threads=8)
    assert "--cpus-per-task=8" in script.text


def test_a_line_that_is_not_reached_is_refused_for_that_reason(correct):
    with pytest.raises(GpudynoError, match=r"line 4 of job\.sh is in a branch .* --line 6"):
        correct(RESTART, line=4)


def test_a_study_does_not_change_the_header_under_another_launch(correct):
    assert correct(RESTART, sweep=Sweep(), threads=8)[0].text.startswith(HEADER)
    with pytest.raises(UncorrectableError, match="may not run under another header"):
        correct("mpirun lmp -in in.1\nmpirun -np 4 solve", sweep=Sweep(), nodes=2, ranks=2)


def test_a_line_must_fit_the_header_that_another_launch_keeps(correct):
    header = HEADER.replace("-c 16", "-c 8")
    assert correct(RESTART, header=header, threads=8)[0].text.startswith(header)
    with pytest.raises(UncorrectableError, match="may not run under another header"):
        correct(RESTART, header=header, threads=9)


@pytest.mark.parametrize(("graphs", "count"), [("on", 1), ("off", 0)])
def test_graphs_that_the_launcher_turns_on_follow_the_setting(correct, graphs, count):
    script, _ = correct(
        f"mpirun -np 1 -x GMX_CUDA_GRAPH=1 {LINE}", options={"graphs": graphs, "bonded": "gpu"}
    )
    assert script.text.count("GMX_CUDA_GRAPH") == count


def test_copies_in_the_background_keep_the_header_and_are_not_pinned_to_the_same_cores(correct):
    script, _ = correct(COPIES.format(""), threads=2, options={"pin": "on"})
    assert script.text.startswith(HEADER)
    assert all(each in script.text for each in ("-gpu_id $i", "-ntomp 2", "-pin off", "several at once"))


@pytest.mark.parametrize(("options", "threads"), [("", 16), ("-gputasks $i$i", 2)])
def test_copies_in_the_background_are_never_made_to_share_cores_or_cards(correct, options, threads):
    with pytest.raises(UncorrectableError):
        correct(COPIES.format(options), threads=threads)


@pytest.mark.parametrize("timer", ["time", "time -p", "time -v"])
def test_a_timed_line_runs_in_a_shell_without_that_keyword(correct, fake, timer):
    fake("time", "words = sys.argv[1 + sys.argv[1].startswith('-') :]\nos.execvp(words[0], words)")
    script, _ = correct(f"{timer} {LINE}", options={"graphs": "on", "bonded": "gpu"})
    assert "GMX_CUDA_GRAPH=1" in script.text
    assert "-bonded gpu" in output(script)
