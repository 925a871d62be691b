"""What the rules say of ranks and threads, and the cores that their commands keep."""

import pytest

from tests.support.pastes import codes, pasted
from tests.support.readers import finding
from tests.support.small_logs.gromacs import failed, log

NO_DOMAINS = "There is no domain decomposition for 11 ranks that is compatible"


def without(text, words):
    return "\n".join(line for line in text.split("\n") if words not in line)


@pytest.mark.parametrize(("cpus", "crowded"), [(None, False), (14, False), (13, True)])
def test_members_of_a_multidir_job_are_crowded_only_if_the_log_shows_too_few_cpus(cpus, crowded):
    text = log(flags="-multidir a b", mpi="MPI", threads=7, cores=cpus, wait=60, force=30)
    report = pasted(text if cpus else without(text, "Running on"))
    assert ("bad-affinity" in codes(report)) == crowded


@pytest.mark.parametrize(("direct", "states_a_share"), [(True, False), (False, True)])
def test_a_pme_rank_s_waits_are_its_idle_time_only_without_direct_communication(direct, states_a_share):
    text = log(ranks=2, gpus=2, pme_ranks=1, pme_idle=46, wait=50, direct=direct)
    summary = finding(pasted(text), "pme-imbalance").summary
    assert ("46%" in summary, "%" in summary) == (states_a_share, states_a_share)


def test_a_table_alone_shows_direct_communication_by_its_rows():
    text = log(ranks=2, gpus=2, pme_ranks=1, pme_idle=46, wait=50, gather=1)
    rows = "Breakdown of PME mesh activities\nWait PME Recv. PP X 1 16 10000 54.000 1.000 27.0\nTime:"
    report = pasted(text[text.index("R E A L") :].replace("Time:", rows))
    assert "%" not in finding(report, "pme-imbalance").summary


@pytest.mark.parametrize(
    ("flags", "cpus", "gpus", "expected"),
    [
        (
            "-ntmpi 12 -ntomp 2 -pme gpu -npme 1 -gpu_id 0",
            40,
            4,
            "-ntmpi 8 -ntomp 3 -pme gpu -npme 1 -gpu_id 0",
        ),
        ("-ntmpi 20 -ntomp 2", 40, 0, "-ntmpi 10 -ntomp 4"),
        ("-ntmpi 20 -ntomp 2", 40, 4, "-ntmpi 8 -ntomp 5"),
        ("-ntmpi 20 -ntomp 2 -gpu_id 0,1", 40, 4, "-ntmpi 10 -ntomp 4 -gpu_id 0,1"),
        ("-ntmpi 24 -ntomp 1 -npme 8 -dd 4 4 1", 24, 0, "-ntmpi 12 -ntomp 2 -npme 4"),
        ("-ntmpi 4 -ntomp 2 -gputasks 2233", 8, 4, "-ntmpi 2 -ntomp 4 -gpu_id 2,3"),
        ("-ntmpi 2 -ntomp 8", 16, 0, "-ntmpi 1 -ntomp 16"),
        ("-ntmpi 40", 40, 0, "-ntmpi 20"),
        ("-ntmpi 31 -ntomp 1", 64, 0, "-ntmpi 1 -ntomp 31"),
        ("-ntmpi 37 -ntomp 1", 48, 0, "-ntmpi 24 -ntomp 2"),
        ("-ntmpi 37 -ntomp 1", 40, 0, "-ntmpi 20 -ntomp 2"),
    ],
)
def test_a_box_that_cannot_be_divided_keeps_its_cores(flags, cpus, gpus, expected):
    node = f"Running on 1 node with total {cpus} cores, {cpus} processing units, {gpus} compatible GPUs\n"
    text = failed(NO_DOMAINS, flags).replace("Fatal error", f"{node}Fatal error")
    assert pasted(text).runs[0].next.try_ == f"gmx mdrun {expected}"
