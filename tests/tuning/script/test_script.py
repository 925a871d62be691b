"""Finds the launch line of a batch script, and writes the script back, without Slurm."""

import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpudyno
from gpudyno.cli import main
from gpudyno.launch.command import line_class
from gpudyno.launch.sbatch import Script
from gpudyno.launch.shell import syntax_of
from gpudyno.tuning.hardware import Hardware
from gpudyno.tuning.launcher import laid_out
from gpudyno.tuning.sandbox.policy import has_landlock
from gpudyno.tuning.search.setting import Setting
from gpudyno.tuning.slurm.job_script import on_nodes
from tests.support.gromacs_logs import DEFAULT
from tests.support.tuning import snapshot, winner
from tests.tuning.test_gromacs_on_gpus import MDRUN, calls  # noqa: F401

HEADER = "#!/bin/bash\n#SBATCH -J md --ntasks=2 -c 4\n#SBATCH --array=3-5\n"
LINE = "gmx mdrun -s md.tpr"


@pytest.fixture
def job(home):
    (home / "md.tpr").write_text("input")

    def write(body, header=HEADER):
        (home / "job.sh").write_text(f"{header}{body}\n")
        return "job.sh"

    return write


def planned(script, **options):
    return gpudyno.tune(script, dry_run=True, **options).tuning


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ('G=gmx; N="md"\n$G mdrun \\\n  -s ${N}.tpr -ntomp "$SLURM_CPUS_PER_TASK" > out 2>&1', "-ntomp 4"),
        (f'RUN="{LINE}"\ntime $RUN -nt $((SLURM_NTASKS * 2)) | tee log', "-nt 4"),
        (f'if [ -n "$SLURM_CPUS_PER_TASK" ]; then n=2; else n=1; fi\n{LINE} -nt $n', "-nt 2"),
        (f"if [[ -f md.cpt && 1 < 2 ]]; then\n  {LINE} -cpi\nelse\n  {LINE} -v\nfi", "-v"),
        (f"case $SLURM_ARRAY_TASK_ID in\n(1|2) n=1;;\n3) n=7 ;;\n*) n=9\nesac\n{LINE} -nt $n", "-nt 7"),
        (f"cat > x <<'END'\n{LINE} -nt 9 it's\nEND\n# {LINE}\necho {LINE}\n{LINE} -v # it's last", "-v"),
        (f'run() {{\n  {LINE} -nt "$1"\n}}\nfor n in 5 6; do run $n & done > log\nwait', "-nt 5"),
        (
            f'F=(-v -nt 2)\nset -e\ngmx mdrun -version\ncd "$SLURM_SUBMIT_DIR" && exec {LINE} "${{F[@]}}"',
            "-v -nt 2",
        ),
        (f"n=$(sed -n ${{SLURM_ARRAY_TASK_ID}}p list)\nread m < list\n{LINE} -nt $n$m", "-nt 31"),
        (f"source settings\n{LINE} -g $SLURM_JOB_NAME-$FROM_FILE", "-g md-yes"),
        (f"cp md.tpr /tmp/\ncd /tmp\n{LINE} -v", "-v"),
        (f'RUN="{LINE} -v"\neval "$RUN"', "-v"),
        (f"time -p {LINE} -v", "-v"),
        (f"mkdir -p /none/0 && cd /none/0 && {LINE} -v", "-v"),
        (f"set -- 5\nprintf -v n %02d $1\nA[0]=$n\n{LINE} -nt ${{A[0]}}", "-nt 05"),
        (f'mapfile -t L < list\nwhile getopts n: o; do :; done\n{LINE} -nt "${{L[1]}}"', "-nt 2"),
        (f"a=$(awk 'NR==2 {{print $1}}' list)\nb=$(sed \"3q;d\" list)\n{LINE} -nt $a$b", "-nt 23"),
        (f"if ! grep -q 9 list && ! command -v none; then {LINE} -v; fi", "-v"),
        (f"{LINE} -nt $SLURM_JOB_CPUS_PER_NODE$SLURM_TASKS_PER_NODE", "-nt 82"),
        (f"F=(\n -v # it's verbose\n)\ncd $PBS_O_WORKDIR\n{LINE} ${{F[@]}}", "-v"),
        (f"watch-cpu \"'mdrun'\" &\n{LINE} -v", "-v"),
        (f'a=$(sed -n "2{{p;q}}" list)\nb=$(sed -n "3{{p;q;}}" list)\n{LINE} -nt $a$b', "-nt 23"),
        (f"{LINE} $( [ -f list ] && echo -v ) $(test -f none && echo -cpi)", "-v"),
        (f"{LINE} $(if [[ ! -f list ]]; then echo -cpi; else echo -v; fi)", "-v"),
        (f"while true; do\n{LINE} -v\ndone", "-v"),
    ],
)
def test_the_plan_shows_the_line_with_its_variables_filled_in(home, job, body, more):
    (home / "list").write_text("1\n2\n3\n")
    (home / "settings").write_text("FROM_FILE=yes\n")
    if "source" in body and not has_landlock():
        pytest.skip("needs Landlock")
    assert planned(job(body)).command == f"{LINE} {more}"


@pytest.mark.parametrize("landlock", [True, False])
def test_no_other_command_of_the_script_runs(home, job, monkeypatch, landlock):
    for module in ("sandbox.confinement", "script.launch_line") * (not landlock):
        monkeypatch.setattr(f"gpudyno.tuning.{module}.has_landlock", lambda: False)
    (home / "clean.sh").write_text("rm md.tpr\n")
    script = job(
        "rm md.tpr; exec > md.tpr\n: > md.tpr\n{ true; } > md.tpr\nA=$(rm md.tpr)\nexport B=`rm md.tpr`\n"
        'for n in $(rm md.tpr); do :; done\n[ -n "$(rm md.tpr)" ]\necho $(echo > md.tpr) <(rm md.tpr)\n'
        "eval 'rm md.tpr'\nf() { rm md.tpr; }; f\ntrap 'rm md.tpr' EXIT\n(( $(rm md.tpr) ))\n"
        "G=$([ -f md.tpr ] && rm md.tpr)\nH=$(if true; then rm md.tpr; fi)\nI=$(test 1 > md.tpr)\n"
        "F=$(sed -n '1{p;q}' md.tpr;rm md.tpr)\n"
        "D=$(sed -n -i 9p md.tpr)\nE=$(awk 'BEGIN {print > \"md.tpr\"}')\n"
        f"C=$(( $(rm md.tpr) + 1 ))\nsource clean.sh\n{LINE}\nrm md.tpr"
    )
    before, variables = snapshot(home), dict(os.environ)
    tuning = planned(script)
    assert (tuning.command, snapshot(home), dict(os.environ)) == (LINE, before, variables)


def test_a_sourced_file_changes_no_mode_or_date_and_nothing_in_shared_memory(home, job, mailbox):
    (mailbox / "data").touch()
    (home / "env.sh").write_text(f"chmod 600 md.tpr; touch md.tpr; rm -r {mailbox}/data\n")
    script = job(f"source ./env.sh\n{LINE}")
    before = snapshot(home), (home / "md.tpr").stat().st_mode
    planned(script)
    assert (snapshot(home), (home / "md.tpr").stat().st_mode) == before
    assert (mailbox / "data").exists()


def test_a_set_up_line_that_failed_is_named(job, fake):
    fake("module", "sys.exit('gone' in sys.argv)")
    notes = planned(job(f"module load gcc\nmodule load gone\nexport OMP_X=$(python x)\n{LINE}")).notes
    assert notes[1].startswith("The script's `module load gone` failed here")
    assert "gpudyno-unknown" not in "".join(notes)
    assert len(planned(job(f"module load gcc\nmkdir run\ncd run\n{LINE}")).notes) == 1


def test_a_variable_without_a_value_is_named(job):
    notes = planned(job(f"A=1\n{LINE} -nt $A$B -g '$C'")).notes
    assert notes[1:] == ("The script's line 5 has no value here for $B.",)
    assert not planned(job(f"A=1\n{LINE} -nt $A")).notes[1:]


@pytest.mark.parametrize(
    ("asks", "own", "one", "three"),
    [
        ("-n 4 --ntasks-per-node 2", 2, "--ntasks=2 --ntasks-per-node 2", "--ntasks=6 --ntasks-per-node 2"),
        ("-N 2 -w n[08-09]", 2, "--nodes=1 --nodelist=n08", "--nodes=3"),
        ("-w a,b,c,d", 4, "--nodelist=a", "--nodelist=a,b,c"),
        ("-J md\t-N\t2", 2, "--nodes=1", "--nodes=3"),
    ],
)
def test_each_job_of_a_sweep_asks_for_its_own_nodes(job, asks, own, one, three):
    script = job(f"srun {LINE}", f"#!/bin/sh\n#SBATCH {asks}\n")
    assert planned(script).plan.settings[0].startswith(f"a job on {own} nodes")
    jobs = gpudyno.scale(script, nodes=[1, 3], dry_run=True).tuning.plan.scripts
    assert [text.splitlines()[1] for text in jobs] == [f"#SBATCH {one}", f"#SBATCH {three}"]


def test_no_job_gets_nodes_that_its_line_cannot_use(job):
    script = job(LINE, "#!/bin/sh\n#SBATCH -N 4\n")
    [only] = gpudyno.scale(script, dry_run=True).tuning.plan.settings
    assert only.startswith("a job on 1 node,")
    with pytest.raises(gpudyno.GpudynoError, match="need srun or mpirun"):
        gpudyno.scale(script, nodes=[1, 2], dry_run=True)


@pytest.mark.parametrize(
    ("asks", "gpus", "model"),
    [
        ("--gres=gpu", 1, None),
        ("--gres=gpu:2", 2, None),
        ("--gres=gpu:a100", 1, "a100"),
        ("--gres=gpu:2080ti:2", 2, "2080ti"),
        ("--gres=tmp:9,gpu:8000:2", 2, "8000"),
        ("--gres=gpu:1g.5gb:3", 3, "1g.5gb"),
        ("--gpus=3090:2", 2, "3090"),
        ("--gpus=2", 2, None),
        ("--gres=gpumem:20g", None, None),
    ],
)
def test_the_model_of_a_gpu_is_not_its_count(asks, gpus, model):
    script = Script.parse(f"#SBATCH {asks}")
    assert (script.job("", "").gpus, script.gpu_model()) == (gpus, model)


def test_a_job_without_a_gpu_asks_for_no_memory_for_each():
    script = Script.parse("#SBATCH -A lab --mem-per-gpu=9G --gres=gpu:2")
    assert str(script.with_gpus(0, None)) == "#SBATCH -A lab"
    assert "--mem-per-gpu=9G" in str(script.with_gpus(1, None))


def test_several_launch_lines_need_a_choice(job):
    script = job(f"{LINE} -nt 1\n{LINE} \\\n -nt 2")
    with pytest.raises(gpudyno.GpudynoError, match=r"2 launch lines; choose with --line 4 \(.*--line 5 \("):
        planned(script)
    assert [planned(script, line=line).command[-1] for line in (4, 5, 6)] == ["1", "2", "2"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{LINE} \\ \n -v", "line 4 of job.sh has a space after its backslash"),
        (f"cat <<END\nEND \n{LINE}", "here-document of line 4 is never closed"),
        ("./solve", "starts none of GROMACS"),
        (f"if false; then {LINE}; fi", "is not reached"),
        (f"{LINE} -nt $(python count.py)", "needs the output of a command"),
        (f"echo 'a\n{LINE}", "' on line 4 is never closed"),
        (f"if true; then\n{LINE}", "not a valid script"),
        ("gmx mdrun -s other.tpr", "other.tpr: no such input file$"),
        ("cp md.tpr topol.tpr\ngmx mdrun", r"before line 5 \(cp\) are not run, so run them first"),
        (f"source none && {LINE}", "line 4 of job.sh is not reached.*`source none` failed"),
        (f"cd none\n{LINE}x", "no such input file; `cd none` failed here"),
        ("name=$1\nlmp -in $name -var T ${T} -var P ${P:-1}", r"line 5 has no value here for \$name, \$T$"),
        (f"echo 'exec $*' > pick\nchmod +x ./pick\nsrun ./pick {LINE}", "makes ./pick for line 6"),
        ("apptainer exec -B $PWD:/work a.sif gmx mdrun -s /work/md.tpr", "if that path is in the container"),
    ],
)
def test_a_script_that_cannot_be_tuned_says_why(job, body, cause):
    with pytest.raises(gpudyno.GpudynoError, match=cause):
        planned(job(body))


@pytest.mark.parametrize(
    "change", [lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), bytes.rstrip]
)
def test_a_script_as_an_editor_saved_it_gives_the_same_line(home, job, change):
    script = home / job(f"{LINE} \\\n -v")
    script.write_bytes(change(script.read_bytes().replace(b"3-5\n", b"3-5\n# caf\xe9\n")))
    assert planned(script).command == f"{LINE} -v"


@pytest.mark.parametrize(
    "arguments", ["job.sh --dry-run", "--dry-run job.sh 1", "--dry-run -- sbatch --wait -c 8 -p gpu job.sh"]
)
def test_the_command_line_takes_a_script_in_each_way(job, capsys, arguments):
    job(f"{LINE} -nt $SLURM_CPUS_PER_TASK$1")
    with pytest.raises(SystemExit, match="0"):
        main(["tune", *arguments.split()])
    threads = 8 if "sbatch" in arguments else 41 if arguments.endswith("1") else 4
    assert f"{LINE} -nt {threads}\n" in capsys.readouterr().out


def test_a_report_does_not_replace_a_file_that_the_line_only_implies(home, job, capsys):
    (home / "md.log").write_text(DEFAULT)
    (home / "md.tpr").write_bytes(b"\0\0\0\x13VERSION")
    script = job("gmx mdrun -deffnm md")
    before = snapshot(home)
    for name in ("md.log", "md.tpr"):
        with pytest.raises(SystemExit, match="2"):
            main(["tune", "--dry-run", "--format=text", "-o", name, script])
        assert "looks like an input or an output" in capsys.readouterr().err
    assert snapshot(home) == before


@given(st.text(st.sampled_from("a=$(){}'\"`\\<>|&;# \n"), max_size=30))
@settings(derandomize=True, max_examples=300, deadline=None)
def test_any_text_is_split_into_parts_that_do_not_overlap_or_is_refused(text):
    try:
        found = syntax_of(text + "\n")
    except gpudyno.GpudynoError:
        return
    spans = sorted([*(word for each in found.commands for word in each.words), *found.redirections])
    assert all(a.end <= b.start for a, b in zip(spans, spans[1:], strict=False))  # noqa: RUF007


def test_the_corrected_script_keeps_its_variables_and_asks_for_what_the_winner_needs(
    home,
    job,
    calls,  # noqa: F811
    node,
    fake,
    monkeypatch,
):
    node(gpus=2, cores=8)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    fake("gmx", MDRUN.replace('int(flag("ntomp", 16)) / 16', "1").replace('flag("pin", "") == "off"', "0"))
    header = "#!/bin/bash\n#SBATCH -c 16 --gpus-per-node=h100:2 -A lab\n"
    body = "N=dhfr\nrm -f log\nif true; then\n"
    body += "  gmx mdrun -deffnm $N $MORE \\\n   -nt $SLURM_CPUS_PER_TASK >> log\nfi"
    job(body, header)
    (home / "topol.tpr").touch()
    before = snapshot(home)
    original = (home / "job.sh").read_text()
    report = gpudyno.tune("job.sh")
    [script] = report.tuning.corrected
    assert winner(report).try_ == script.text == Path(script.file).read_text().rstrip()
    assert ((home / "job.sh").read_text(), snapshot(home).keys()) == (original, before.keys())
    assert script.text.startswith("#!/bin/bash\n#SBATCH --cpus-per-task=8 -A lab\n")
    assert "#SBATCH --ntasks=1\n#SBATCH --gres=gpu:h100:1\nN=dhfr\nrm -f log\n" in script.text
    assert "experimental.\n  GMX_CUDA_GRAPH=1 gmx mdrun -deffnm $N $MORE " in script.text
    subprocess.run([script.file], check=True, env=os.environ | {"MORE": "-v"}, input=b"")
    assert calls()[-1].split()[1:5] == ["mdrun", "-deffnm", "dhfr", "-v"]
    assert (home / "log").exists()


@pytest.fixture
def tuned(job, calls, node, fake, monkeypatch):  # noqa: F811
    """The winner has half of the header's CPUs."""
    node(gpus=1, cores=8)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    fake("gmx", MDRUN.replace('int(flag("ntomp", 16)) / 16', "1").replace('flag("pin", "") == "off"', "0"))
    header = "#!/bin/bash\n#SBATCH -c 16 --gpus=1 --array=3-5 --mem-per-cpu=1G\n"
    return lambda body, *more: gpudyno.tune([job(body, header if "#!" not in body else ""), *more])


def test_what_need_not_change_stays_as_it_was_written(tuned):
    header = "#!/bin/sh\n#SBATCH -N 1 --ntasks-per-node 1 -c 16 -G 1\n"
    body = "echo mpirun $((SLURM_NTASKS_PER_NODE * 2))\ngmx mdrun -nt 16 \\\n   -s md.tpr"
    [script] = tuned(header + body).tuning.corrected
    assert "#SBATCH -N 1 --ntasks-per-node 1 --cpus-per-task=8\n" in script.text
    assert "gmx mdrun \\\n   -s md.tpr " in script.text


def test_the_script_to_submit_keeps_its_secret_and_the_report_does_not(tuned):
    report = tuned(f"export API_KEY=swordfish\n{LINE} -nt 16")
    file = Path(report.tuning.corrected[0].file)
    assert "export API_KEY=swordfish\n" in file.read_text()
    assert not file.stat().st_mode & 0o077
    assert "swordfish" not in gpudyno.draw(report, "json")
    with pytest.raises(gpudyno.GpudynoError, match="password or token"):
        gpudyno.draw(report, "script")


def test_a_seed_or_a_name_that_differs_in_each_job_stays_a_variable(tuned):
    [script] = tuned(
        f"{LINE} -reseed $RANDOM$RANDOM -g $SLURM_JOB_ID.log -nt 16\nsbatch job.sh"
    ).tuning.corrected
    assert "# This script submits job.sh again" in script.text
    assert "--cpus-per-task=8" in script.text
    assert "-reseed $RANDOM$RANDOM -g $SLURM_JOB_ID.log" in script.text
    assert "--mem-per-cpu gives the job less memory" in script.text


@pytest.mark.parametrize(
    "body",
    [
        'ARGS="-nt 16 -x $SLURM_ARRAY_TASK_ID.xtc"\n{} $ARGS',
        'ARGS="-nt 16"\nif [ -f md.cpt ]; then ARGS="$ARGS -cpi"; fi\n{} $ARGS',
        "{} $([ -f md.cpt ] && echo -cpi || echo -nt 16)",
        'ARGS="-nt 16 -x $1.xtc"\n{} $ARGS',
        'for n in a b; do\nARGS=(-nt 16 -x $n.xtc)\n{} "${{ARGS[@]}}"\ndone',
    ],
)
def test_runs_are_never_made_to_share_one_output(tuned, body):
    report = tuned(body.format(LINE), "name")
    assert not report.tuning.corrected
    assert "No corrected script was written" in report.tuning.notes[-1]
    assert "-bonded gpu" in winner(report).try_


def test_the_script_says_what_was_written_out_and_can_be_saved_but_not_anonymized(tuned):
    report = tuned(f'#!/bin/bash\nARGS="-nt 16 -v"\nfor n in a b; do {LINE} -g $n $ARGS; done')
    text = gpudyno.draw(report, "script")
    assert text == Path(report.tuning.corrected[0].file).read_text()
    assert all(
        each in text for each in ("# $ARGS is written out", "# This line was tuned for the first", "-g $n")
    )
    assert "for n in" not in gpudyno.draw(gpudyno.anonymize(report), "json")


def test_a_sweep_gives_a_script_for_each_size_and_shows_the_one_to_stop_at(job, calls, node, monkeypatch):  # noqa: F811
    node(gpus=2, cores=8)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    script = job("gmx mdrun -s md.tpr", "#!/bin/sh\n#SBATCH --gres=scratch:9,gpu:2 --cpus-per-gpu=4\n")
    report = gpudyno.scale(script, repeats=1, cpu_baseline=False)
    one, two = (each.text for each in report.tuning.corrected)
    assert all(asked in one for asked in ("--gres=gpu:1,scratch:9\n", "--cpus-per-task=4", "-ntmpi 1"))
    assert all(asked in two for asked in ("--gres=gpu:2,scratch:9\n", "--cpus-per-task=8", "-ntmpi 2"))
    assert "a scaling study does not wait for PME tuning" in " ".join(report.tuning.notes)
    text = gpudyno.draw(report)
    assert ("--gres=gpu:1" in text, "--gres=gpu:2" in text) == (True, False)


def test_the_set_up_of_sbatch_is_confined_and_still_sets_variables(home, job, monkeypatch):
    if not has_landlock():
        pytest.skip("needs Landlock")
    (home / "env.sh").write_text("export BLOCK=7\n: > md.tpr\n/bin/rm md.tpr\nchmod 0 md.tpr\n")
    script = job("source env.sh\nsource absent.sh\nrm md.tpr")
    asked = []

    def on_this_node(job):
        asked.append(job.script)
        job.folder.mkdir(exist_ok=True)
        (job.folder / "request.json").write_bytes(msgspec.json.encode(job.request))
        (job.folder / "job.sh").write_text(job.script)
        subprocess.run(["bash", job.folder / "job.sh"], check=True)
        return nullcontext("1")

    monkeypatch.setattr("gpudyno.tuning.slurm.batch._submitted", on_this_node)
    monkeypatch.setattr("gpudyno.runners.slurm.wait", lambda *_: None)
    before = snapshot(home)
    line = ["sh", "-c", "echo speed $BLOCK {threads}"]
    report = gpudyno.scale(line, threads=[1], repeats=1, rate=r"speed (\d+)", sbatch=script, submit=True)
    assert snapshot(home) == before
    assert "source" not in asked[0]
    assert [point.rate for point in report.scaling[0].points] == [7]
    assert "`source absent.sh` failed here" in " ".join(report.tuning.notes)


def test_without_landlock_sbatch_reads_no_file_unasked(home, job, monkeypatch):
    for module in ("sandbox.confinement", "script.launch_line"):
        monkeypatch.setattr(f"gpudyno.tuning.{module}.has_landlock", lambda: False)
    (home / "env.sh").write_text(": > md.tpr\n")
    script, risks = job("source env.sh"), []
    gpudyno.tune(LINE, sbatch=script, accept_risks=lambda plan: bool(risks.extend(plan.tuning.plan.risks)))
    assert "reads env.sh" in " ".join(risks)
    assert (home / "md.tpr").read_text() == "input"


def test_a_script_beyond_the_limits_is_refused_with_the_cause(job):
    with pytest.raises(gpudyno.GpudynoError, match="first 300 commands"):
        planned(job("echo\n" * 300 + LINE))
    assert planned(job("echo\n" * 299 + LINE)).command == LINE
    large = job("# a remark\n" * 100_000 + LINE)
    for call in (planned, gpudyno.explain, lambda script: gpudyno.tune(LINE, sbatch=script)):
        with pytest.raises(gpudyno.GpudynoError, match="over 1 MiB"):
            call(large)


def test_a_corrected_script_of_a_command_is_refused_before_any_trial(cli, home):
    done = cli("tune", "-o", "fixed.sh", "--vary", "n=1,2", "--", "echo", "{n}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "only a batch script can be corrected" in done.stderr


@pytest.mark.parametrize(
    ("launcher", "options", "nodes", "changed"),
    [
        ("mpirun -np 4", "-npme 2", 1, "mpirun -np 2 gmx_mpi mdrun -npme 1"),
        ("mpirun -np 2", "-pme gpu -npme 1 -ntomp_pme 2", 1, "mpirun -np 1 gmx_mpi mdrun -pme gpu"),
        ("srun", "-npme 4 -dd 2 2 1 -gputasks 0123", 1, "srun gmx_mpi mdrun -npme 2"),
        ("srun --gpus=a100:8 -n 8", "-npme 2", 4, "srun --gpus a100:16 -n 16 gmx_mpi mdrun -npme 4"),
        ("srun -G8 -N2", "-npme 1", 4, "srun --gpus 16 --nodes 4 gmx_mpi mdrun -npme 1"),
        ("srun", "-pme gpu -npme 1", 6, "srun gmx_mpi mdrun"),  # mdrun refuses 23 other ranks
        ("mpirun", "-c 8 -npme 0", 1, "mpirun gmx_mpi mdrun -c 8 -npme 0"),
    ],
)
def test_a_line_for_two_nodes_is_made_to_suit_another_number(launcher, options, nodes, changed):
    words = tuple(f"{launcher} gmx_mpi mdrun {options}".split())
    assert " ".join(on_nodes(words, nodes, 2, tasks=8)) == changed


@pytest.mark.parametrize("model", ["a100", "3090"])
def test_each_job_of_a_sweep_keeps_the_model_of_its_gpus(job, model):
    script = job(f"srun {LINE}", f"#!/bin/sh\n#SBATCH -N 2 --gpus={model}:8\n")
    [text] = gpudyno.scale(script, nodes=[1], dry_run=True).tuning.plan.scripts
    assert f"--gpus={model}:4\n" in text


@pytest.mark.parametrize(
    "launcher",
    [
        "mpirun -x OMP_NUM_THREADS={}",
        "mpiexec -genv OMP_NUM_THREADS {}",
        "srun --export=ALL,OMP_NUM_THREADS={},A=2",
        "srun --export=OMP_NUM_THREADS={}",
        "srun env MY_OMP_NUM_THREADS=2 OMP_NUM_THREADS={}",
        "OMP_NUM_THREADS={0} apptainer exec --env OMP_NUM_THREADS={0} a.sif",
    ],
)
@pytest.mark.parametrize(
    ("app", "program"), [("gromacs", "gmx_mpi mdrun -ntomp {}"), ("cp2k", "cp2k.psmp in"), ("lammps", "lmp")]
)
def test_threads_that_the_launcher_passes_on_are_changed_there(launcher, app, program):
    old, new = (f"{launcher.format(threads)} {program.format(threads)}" for threads in (2, 8))
    assert str(line_class(app).parse(old).with_threads(8)) == new


@pytest.mark.parametrize(
    ("launcher", "without"),
    [
        ("mpirun -x A={} -x BA=1", "mpirun -x BA=1"),
        ("mpiexec -genv A {} -n 2", "mpiexec -n 2"),
        ("srun --export=ALL,A={},B=2", "srun --export=ALL,B=2"),
        ("srun --export=A={},ALL", "srun --export=ALL"),
        ("A={0} srun env A={0} B=2", "srun env B=2"),
        ("apptainer exec --env A={} a.sif", "apptainer exec a.sif"),
    ],
)
def test_any_variable_that_the_launcher_passes_on_is_changed_or_removed_there(launcher, without):
    line = line_class("lammps").parse(f"{launcher.format('0,GPU-1')} lmp")
    assert str(line.with_variable("A", 5)) == f"{launcher.format(5)} lmp"
    assert str(line.with_variable("A", None)) == f"{without} lmp"


@pytest.mark.parametrize("launcher", ["srun", "srun -p test --ntasks {}", "mpirun -np {}"])
def test_the_options_of_an_unknown_program_are_not_scaled_with_the_nodes(launcher):
    old, new = (f"{launcher.format(ranks)} sh solve -n 100 --gpus 4".split() for ranks in (4, 8))
    assert on_nodes(tuple(old), 2, 1) == tuple(w.replace("--ntasks", "-n") for w in new)


def test_copies_keep_their_threads_when_they_lose_the_launcher():
    line = line_class("cp2k").parse("mpirun -x OMP_NUM_THREADS=2 cp2k.psmp in").with_threads(4)
    copy = laid_out(line, Setting(threads=4, copies=2), Hardware(cores=((0,),)))
    assert str(copy) == "OMP_NUM_THREADS=4 cp2k.psmp in"
