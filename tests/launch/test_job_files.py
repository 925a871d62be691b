import pytest

from gpudyno.launch.job_files import output_files, submission, with_submitted_requests
from gpudyno.launch.sbatch import Script
from gpudyno.model.accounting import AccountedJob, Request


def job(line="sbatch job.sh", number="12"):
    known = {"raw_id": "15", "name": "md", "node_list": "g[03-04]", "folder": "/w", "submit_line": line}
    return AccountedJob(number, "ann", "COMPLETED", 9, Request(), **known)


@pytest.mark.parametrize(
    ("accounted", "script", "files"),
    [
        (job(), "", ["/w/slurm-15.out"]),
        (job(number="12_3"), "", ["/w/slurm-12_3.out"]),
        (job(), "#SBATCH -o out/%x-%4j.%N\n#SBATCH --error=/e/%u%%", ["/w/out/md-0015.g03", "/e/ann%"]),
        (job("sbatch -W -o a job.sh -o b"), "#SBATCH -o c", ["/w/a"]),
        (
            job("sbatch -o /dev/null job.sh hot"),
            "D=r$SLURM_JOB_ID\ncd $D\ngmx mdrun -deffnm $1",
            ["/w/r15/hot.log"],
        ),
        (
            job("sbatch -o /dev/null job.sh"),
            'gmx mdrun -g x > "${SLURM_JOB_NAME}.txt" 2>&1',
            ["/w/md.txt", "/w/x.log"],
        ),
        (job("sbatch -o /dev/null job.sh 7"), "N=${1:-5}\nlmp > o${N}", ["/w/o7", "/w/log.lammps"]),
        (job("sbatch -o /dev/null job.sh"), "srun -o %x-%j cp2k.psmp -i a -o b", ["/w/md-15", "/w/b"]),
        (job("sbatch -o /dev/null job.sh"), "cd a && gmx mdrun -g x; date > y", ["/w/a/x.log"]),
        (
            job("sbatch -o /dev/null job.sh"),
            "(cd a; gmx mdrun -g x)\ngmx mdrun -g y",
            ["/w/a/x.log", "/w/y.log"],
        ),
        (job("sbatch -o /dev/null job.sh"), "lmp -l a \\\n 2>&1 | tee b && ls > c", ["/w/b", "/w/a"]),
    ],
)
def test_where_a_job_wrote(accounted, script, files):
    assert [str(file.path) for file in output_files(accounted, Script.parse(f"#!/bin/sh\n{script}"))] == files


def test_a_name_with_a_space_and_gpus_that_nothing_names():
    submitted = AccountedJob(
        "1", "ann", "", 9, Request(2), name="a b", submit_line="sbatch -J a b -c 4 job.sh"
    )
    script = with_submitted_requests(Script.parse("#!/bin/sh"), submitted)
    assert script.lines[1:] == ("#SBATCH -c 4", "#SBATCH --gpus=2")


def test_requests_on_the_submit_line_override_the_script():
    submitted = job("sbatch --export=ALL,KEY=x -c 4 --gpus=2 job.sh -n 9")
    script = with_submitted_requests(Script.parse("#!/bin/sh\n#SBATCH -c 1\nrun"), submitted)
    assert str(script) == "#!/bin/sh\n#SBATCH -c 1\n#SBATCH -c 4\n#SBATCH --gpus=2\nrun"
    assert submission(submitted).script == "job.sh"


def test_the_script_gets_the_requests_of_the_submit_line():
    line = "sbatch --parsable -a 1-4%2 -p gpu --time=1-00:00 --export=KEY=x run.sh"
    job = AccountedJob("7_1", "alice", "COMPLETED", 5, Request(gpus=2), submit_line=line)
    script = with_submitted_requests(Script.parse("#!/bin/sh\nrun\n"), job)
    requests = [script.lines[at].removeprefix("#SBATCH ") for at in script.directives()]
    assert requests == ["-a 1-4%2", "-p gpu", "--time=1-00:00", "--gpus=2"]
