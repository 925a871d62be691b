"""A corrected script starts, and its other steps run as they did."""

import subprocess

import pytest
from msgspec.structs import replace

import gpudyno
from gpudyno.launch.jobs import pair_scripts
from gpudyno.launch.script_edit import corrected
from gpudyno.model.details.gromacs import GromacsDetails
from gpudyno.model.finding import Fix
from gpudyno.model.job import JobScript
from gpudyno.model.run import Run
from tests.support.gromacs_logs import PME_ON_CPU

FIX = Fix(ranks=1, threads=16, options={"-pme": "gpu"}, variables={"GRAPH": "1"})
HEADER = "#SBATCH -n 4 -c 4 -G 1"
OPTIONS = "-ntmpi 4 -ntomp 4 -pme cpu"
OLD, NEW = f"gmx mdrun -s md.tpr {OPTIONS}", "gmx mdrun -s md.tpr -ntmpi 1 -ntomp 16 -pme gpu"
OTHER = "gmx mdrun -deffnm post -ntmpi 4 -ntomp 4"


def edit(*lines, header=HEADER, fix=FIX, shell="bash", thread_mpi=True):
    details = GromacsDetails(thread_mpi=thread_mpi)
    run = Run(
        source="log", app="gromacs", ranks=4, threads=4, input_name="md.tpr", command=OLD, details=details
    )
    text = "\n".join([f"#!/bin/{shell}", header, *lines])
    [pair] = pair_scripts([run], [JobScript(source="job.sh", text=text)]).values()
    script, notes = corrected(pair.script, pair.statement, fix, pair.run)
    return list(script.lines[1:]), " ".join(notes)


def started(lines):
    """Each gmx that the script starts, after its OMP_NUM_THREADS and GRAPH."""
    stub = 'gmx() { echo "$OMP_NUM_THREADS,$GRAPH gmx $*"; }'
    text = "\n".join([stub, *lines])
    done = subprocess.run(["/bin/bash", "-e"], input=text, env={}, text=True, check=True, capture_output=True)
    return done.stdout.splitlines()


@pytest.mark.parametrize("line", [OLD, f"time {OLD} && true", f"true &&\n  {OLD}", f"if {OLD}; then :; fi"])
@pytest.mark.parametrize("other", [OTHER, f"cd . && {OTHER}", f'RUN="{OTHER}"; $RUN'])
def test_other_steps_keep_their_variables_and_their_header(line, other):
    lines, notes = edit("export OMP_NUM_THREADS=4", other, line, other)
    assert lines[0] == HEADER
    assert "header was left alone" in notes
    assert started(lines) == [f"4, {OTHER}", f"16,1 {NEW}", f"4, {OTHER}"]


@pytest.mark.parametrize(
    "lines",
    [
        f"cd . && {OLD}",
        f"export OMP_NUM_THREADS=16; {OLD}; true",
        f"(cd .; {OLD})",
        f"true && \\\n{OLD}",
        f"if false; then {OLD} -cpi; else {OLD}; fi",
        f'MDRUN="gmx mdrun"\n$MDRUN -s md.tpr {OPTIONS}',
        'A="-ntmpi 4 -ntomp ${SLURM_CPUS_PER_TASK:-1} -pme cpu"\ngmx mdrun -s md.tpr $A',
    ],
)
def test_a_launch_is_found_wherever_it_stands(lines):
    [line] = started(edit(lines)[0])
    assert line.endswith(f",1 {NEW}")


@pytest.mark.parametrize(
    "lines",
    [
        f"{OLD} && gmx mdrun -s post.tpr",
        f"A=md\nB=post\ngmx mdrun -s $A.tpr {OPTIONS}\ngmx mdrun -s ${{B}}.tpr {OPTIONS}",
        f'A=md\ngmx mdrun -s "$A.tpr" {OPTIONS}\nA=post\ngmx mdrun -s "$A.tpr" {OPTIONS}',
        f"gmx mdrun -s ${{A}}md.tpr {OPTIONS}\ngmx mdrun -s ${{A}}post.tpr {OPTIONS}",
        f"{OLD}\ngmx mdrun -s md.tpr -rerun md.xtc",
    ],
)
def test_the_line_of_the_log_is_corrected_though_another_follows(lines):
    assert started(edit(lines)[0]) == [f",1 {NEW}", started([lines])[1]]


def test_an_input_that_a_line_names_picks_it_in_any_application():
    run = Run(source="log", app="namd", input_name="eq.conf")
    text = "#!/bin/sh\nnamd3 eq.conf\nnamd3 prod.conf\nI don't see why it is slow."
    [pair] = pair_scripts([run], [JobScript(source="job.sh", text=text)]).values()
    assert pair.run.job.command == "namd3 eq.conf"


@pytest.mark.parametrize(
    ("other", "cpus"),
    [
        ("gmx mdrun -deffnm npt -ntmpi 1 -ntomp $OMP_NUM_THREADS", 32),
        ("gmx mdrun -deffnm npt -ntomp ${SLURM_CPUS_PER_TASK}", 32),
        ("srun gmx grompp -f md.mdp", 32),
        ("gmx mdrun -version", 32),
        ("gmx mdrun -deffnm npt -ntomp 4", 16),
        ("gmx mdrun -deffnm npt -ntmpi $SLURM_CPUS_PER_TASK", 16),
    ],
)
def test_the_header_grows_unless_another_step_could_fail(other, cpus):
    export, header = "export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK", "#SBATCH --cpus-per-task={}".format
    lines, _ = edit(export, other, OLD, header=header(16), fix=replace(FIX, threads=32))
    assert lines[0] == header(cpus)


def test_an_export_does_not_cut_a_chain():
    assert started(edit("false &&", OLD, "true")[0]) == []


def test_a_variable_is_unset_for_one_line():
    assert edit(OLD, OTHER, fix=Fix(variables={"A": None}))[0][1] == f"env -u A {OLD}"


def test_a_step_asks_for_its_share_of_a_header_that_stays():
    lines, _ = edit("srun gmx_mpi mdrun -s md.tpr", "srun gmx_mpi mdrun -s post -npme 1", thread_mpi=False)
    assert lines[0] == HEADER
    assert lines[1].startswith("GRAPH=1 srun --cpus-per-task 16 -n 1 gmx_mpi")


def test_a_header_whose_count_sizes_other_steps_does_not_grow():
    lines, notes = edit(
        "export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK",
        OLD,
        OTHER,
        header="#SBATCH -c 16",
        fix=replace(FIX, threads=32),
    )
    assert lines[0] == "#SBATCH -c 16"
    assert started(lines)[0] == f"16,1 {NEW}"
    assert "16 threads" in notes


@pytest.mark.parametrize(
    "lines",
    [
        [f'OPTS="{OPTIONS}"', "gmx mdrun -s md.tpr $OPTS"],
        [f"OPTS=({OPTIONS})", 'gmx mdrun -s md.tpr "${OPTS[@]}"'],
        ["A='-ntomp 4 -pme cpu'", 'export B="-ntmpi 4 $A"', "gmx mdrun -s md.tpr ${B}"],
    ],
)
def test_options_in_a_variable_are_not_given_twice(lines):
    lines, notes = edit(*lines)
    assert started(lines) == [f",1 {NEW}"]
    assert "spells out" in notes


def test_a_launcher_in_a_variable_is_not_started_twice():
    lines, _ = edit('MPI="mpirun -np 4"', "$MPI gmx_mpi mdrun -s md.tpr", thread_mpi=False)
    assert lines[-1].startswith("mpirun -np 1 gmx_mpi mdrun")


def test_a_variable_that_the_fix_does_not_touch_stays():
    assert edit('[ -f a.cpt ] && CPI="-cpi a.cpt"', f"{OLD} $CPI $MORE")[0][-1] == f"{NEW} $CPI $MORE"


def test_both_branches_of_a_restart_are_corrected():
    lines, notes = edit("if [ -f a.cpt ]; then", f"{OLD} -cpi a.cpt -append", "else", OLD, "fi")
    assert lines[-4::2] == [f"GRAPH=1 {NEW} -cpi a.cpt -append", f"GRAPH=1 {NEW}"]
    assert not notes


def test_a_branch_that_starts_another_run_is_named():
    lines, notes = edit("if true; then", other := "gmx mdrun -s md.tpr -rerun a.xtc", "else", OLD, "fi")
    assert other in lines
    assert "line 4 was left alone" in notes


def test_a_line_after_a_loop_and_in_a_function_that_runs_once_is_corrected():
    lines, _ = edit("for a in do if; do :; done # do", "main() {", OLD, "}", "main")
    assert started(lines) == [f",1 {NEW}"]


@pytest.mark.parametrize(
    ("lines", "how", "why"),
    [
        (["for s in em md; do", "gmx mdrun -deffnm $s", "done"], {}, "line 4 runs several times"),
        (["step() {", "gmx mdrun -deffnm $1", "}", "step em; step md"], {}, "several times"),
        (["function f {", OLD, "}", "for d in *; do cd $d; f; done"], {}, "several times"),
        (["gmx mdrun -deffnm $A", "gmx mdrun -deffnm $B"], {}, "either line 3 or line 4"),
        (['gmx mdrun -s md.tpr "$@"'], {}, "a variable on line 3"),
        (['true && A="-pme cpu"', "gmx mdrun -s md.tpr $A"], {}, "a variable on line 4"),
        (["$MPI gmx_mpi mdrun -s md.tpr"], {"thread_mpi": False}, "a variable on line 3"),
        (["N=md; true && N=em", "gmx mdrun -deffnm $N", "gmx mdrun -deffnm $B"], {}, "either line 4"),
        ([OLD], {"shell": "tcsh"}, "not written for bash"),
        ([OLD, OTHER], {"header": "#SBATCH -c 16", "fix": Fix(needs_gpu=True)}, "needs a GPU"),
        ([f"srun {OLD}", OTHER], {"fix": Fix(ranks=8, threads=2), "thread_mpi": False}, "needs 8 tasks"),
    ],
)
def test_an_unsafe_edit_is_refused(lines, how, why):
    with pytest.raises(gpudyno.GpudynoError, match=why):
        edit(*lines, **how)


LINE = "gmx mdrun -s dhfr.tpr -ntmpi 1 -ntomp 2 -pme cpu -update cpu"


def explained(*scripts):
    return gpudyno.explain(PME_ON_CPU, *scripts)


@pytest.mark.parametrize(
    "head", ["#!/bin/bash\n", "#!/usr/bin/env bash\n#PBS -l ncpus=2\n", "#PBS -l ncpus=2\n"]
)
def test_a_script_that_is_not_for_slurm_gets_its_line_corrected(head):
    report = explained(f"{head}{LINE}\n")
    fixed = gpudyno.draw(report, "script")
    assert fixed.startswith(head)
    assert "-ntomp 16 -pme gpu" in fixed
    assert "#SBATCH" not in fixed
    assert ("allows 1 task with 16 CPUs" in fixed) == ("PBS" in head)
    assert [found.summary for found in report.findings] == [found.summary for found in explained().findings]


@pytest.mark.parametrize("gap", ["\xa0", " \\  \n"])
def test_spaces_that_a_paste_added_do_not_cut_the_line(gap):
    clean, pasted = (f"#!/bin/sh\n{LINE.replace(' ', each)}\n" for each in (" ", gap))
    assert gpudyno.draw(explained(pasted), "script") == gpudyno.draw(explained(clean), "script")


def test_slurm_s_script_outranks_a_plain_one():
    report = explained(f"#!/bin/sh\n{LINE}\n", f"#!/bin/sh\n#SBATCH -c 2\n{LINE}\n")
    assert "#SBATCH" in gpudyno.draw(report, "script")


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (f"while true; do\n{LINE}\ndone", "runs several times"),
        ("gmx mdrun -s other.tpr", "none of the logs"),
        ("gmx mdrun -deffnm ${A}_em", "none of the logs"),
        (f"cat > job <<EOF\n{LINE}\nEOF", "none of the logs"),
        ("python train.py", "starts no program"),
    ],
)
def test_the_lack_of_a_script_is_explained(body, why):
    report = explained(f"#!/bin/bash\n{body}\n")
    assert report.runs[0].next
    with pytest.raises(gpudyno.GpudynoError, match=why):
        gpudyno.draw(report, "script")
