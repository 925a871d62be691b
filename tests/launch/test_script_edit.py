"""Fixes merge, and go into the batch script of any application."""

import pytest
from msgspec.structs import replace

from gpudyno.apps.gromacs.line import GromacsLine
from gpudyno.apps.gromacs.profile import Profile
from gpudyno.diagnosis.next_run import merged
from gpudyno.launch.jobs import pair_scripts
from gpudyno.launch.script_edit import corrected
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.finding import Fix
from gpudyno.model.job import JobScript
from gpudyno.model.run import Run
from tests.support.gromacs_logs import LOGS, report_of


def edited(app, ranks, threads, fix, *lines, details=None):
    run = Run(source="log", app=app, ranks=ranks, threads=threads, details=details)
    [pair] = pair_scripts([run], [JobScript(source="job.sh", text="\n".join(["#!/bin/sh", *lines]))]).values()
    return list(corrected(pair.script, pair.statement, fix, pair.run)[0].lines[1:])


def test_the_first_fix_wins_and_its_ranks_get_all_the_cores():
    run = Run(source="log", app="gromacs", ranks=4, threads=2)
    fixes = [
        Fix(ranks=4, threads=4, options={"-pme": "gpu"}),
        Fix(ranks=1, threads=8, options={"-pme": "cpu", "-npme": None}, variables={"A": "1"}),
    ]
    assert merged(fixes, run) == Fix(
        ranks=1, threads=16, options={"-pme": "gpu", "-npme": None}, variables={"A": "1"}
    )
    assert merged([], run) == Fix()


def test_a_pme_rank_from_one_fix_does_not_outlive_the_single_rank_of_another():
    run = Run(source="log", app="gromacs", ranks=4, threads=2, details=GromacsDetails())
    fix = merged([Fix(options={"-pme": "gpu", "-npme": "1"}), Fix(ranks=1, threads=8)], run)
    assert (
        str(GromacsLine.parse("gmx mdrun -ntmpi 4").with_fix(fix, run))
        == "gmx mdrun -ntmpi 1 -ntomp 8 -pme gpu"
    )


def test_a_fix_gives_the_line_that_its_finding_prints():
    reports = [report_of(path.read_text()) for path in LOGS.glob("*.log")]
    fixes = [(report.runs[0], found) for report in reports for found in report.findings if found.fix]
    assert len(fixes) >= 5
    for run, found in fixes:
        line, printed = (
            Profile(run, run.details).launch.with_fix(found.fix, run),
            GromacsLine.parse(found.try_),
        )
        assert (line.options, line.environment) == (printed.options, printed.environment)


def test_an_export_is_edited_and_the_nodes_keep_their_gpus():
    before = ["#SBATCH -N 2 -n 48 --gres=gpu:1", "export OMP_NUM_THREADS=1", "srun cp2k.psmp -i $IN"]
    assert edited("cp2k", 48, 1, Fix(ranks=8, threads=6), *before) == [
        "#SBATCH -N 2 --ntasks=8 --gres=gpu:1",
        "#SBATCH --cpus-per-task=6",
        "export OMP_NUM_THREADS=6",
        "srun --cpus-per-task 6 -n 8 cp2k.psmp -i $IN",
    ]


def test_an_export_that_another_program_uses_stays():
    before = ["#SBATCH -n 4", "export OMP_NUM_THREADS=1", "srun ./prepare", "mpirun cp2k.psmp a.inp"]
    assert edited("cp2k", 4, 1, Fix(threads=2), *before)[2:] == [
        *before[1:3],
        f"OMP_NUM_THREADS=2 {before[3]}",
    ]


@pytest.mark.parametrize(("gpus", "after"), [("", ""), (" --gpus=8", " --gpus=4")])
def test_half_the_ranks_need_half_the_nodes(gpus, after):
    lines = edited("lammps", 8, 1, Fix(ranks=4), f"#SBATCH -N 2 -n 8{gpus}", "srun lmp -in $1")
    assert lines == [f"#SBATCH --nodes=1 --ntasks=4{after}", "srun -n 4 lmp -in $1"]


def test_a_site_s_name_for_the_program_is_found_and_a_folder_s_is_not():
    lines = ["#SBATCH -c 1", "namd3_gpu +p1 a.conf", "cp a.dcd ~/namd_results"]
    assert edited("namd", 1, 1, Fix(threads=8), *lines) == [
        "#SBATCH --cpus-per-task=8",
        "namd3_gpu +p8 a.conf",
        lines[2],
    ]


def test_a_variable_is_unset_and_a_gpu_is_asked_for():
    fix = Fix(options={"-nb": "gpu"}, variables={"GMX_DISABLE_DIRECT_GPU_COMM": None})
    before = ["#SBATCH -c 4", "export GMX_DISABLE_DIRECT_GPU_COMM=1", "gmx mdrun $FLAGS"]
    assert edited("gromacs", 1, 4, replace(fix, needs_gpu=True), *before, details=GromacsDetails()) == [
        "#SBATCH -c 4",
        "#SBATCH --gpus-per-node=1",
        "unset GMX_DISABLE_DIRECT_GPU_COMM",
        "gmx mdrun -nb gpu $FLAGS",
    ]


def test_a_run_that_failed_before_it_named_its_layout_gets_the_cpus_of_its_line():
    line = "gmx mdrun -ntmpi 4 -ntomp 10 -pme gpu"
    lines = edited("gromacs", None, None, Fix(options={"-npme": "1"}), "#SBATCH -c 1", line)
    assert lines == ["#SBATCH --cpus-per-task=40", f"{line} -npme 1"]
