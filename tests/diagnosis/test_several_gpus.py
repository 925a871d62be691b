"""Which of a traced job's GPUs stands for it."""

import pytest

from gpudyno.traces.events import CopyKind
from tests.support.traces import Job, judged, looped, warnings


def starved(kernel_us, pause_us, **where):
    return looped(lambda job: job.work(pause_us).copy(1).launch(kernel_us).wait(), **where)


@pytest.mark.parametrize(("kernel_us", "severity"), [(3900, "info"), (4100, "warning")])
def test_a_gpu_with_less_work_than_the_busiest_gives_a_note(kernel_us, severity):
    busiest, helper = looped(lambda job: job.launch(5000)), starved(kernel_us, 2000, device=1)
    (found,) = judged(busiest.events(), helper.events()).findings
    assert (found.code, found.severity) == ("waiting-for-input", severity)
    assert ("on GPU 1, which has less work than GPU 0" in found.summary) == (severity == "info")


def test_a_warning_on_the_busiest_gpu_comes_before_a_larger_loss_on_a_helper():
    (found,) = judged(starved(3000, 2000).events(), starved(100, 4900, device=1).events()).findings
    assert found.severity == "warning"
    assert "idle for 40%" in found.summary


def test_a_gpu_that_the_others_wait_for_is_no_helper():
    waiting = looped(lambda job: job.launch(1000).launch(1010, "nccl"))
    late = looped(lambda job: job.launch(1000).wait("cudaFree", 1000).launch(10, "nccl"), process=2, device=1)
    assert "frequent-allocation" in warnings(waiting.events(), late.events())


@pytest.mark.parametrize(("second", "found"), [(0, []), (1, ["load-imbalance"])])
def test_a_rank_with_two_gpus_does_not_wait_for_itself(second, found):
    busiest, helper = looped(lambda job: job.launch(1000)), starved(100, 900, device=1)
    assert warnings(busiest.events(ranks={1: 0}), helper.events(ranks={1: second})) == found


def in_step(pause_us, *, collective_us=100, copies=True, work_us=lambda _: 5000, skew_us=0):
    """Four ranks that meet after each step. `pause_us` is a function of the rank and the step.

    The last rank's clock is ahead by `skew_us`.
    """
    ranks = [Job(process=1 + rank, device=rank) for rank in range(4)]
    for step in range(200):
        for rank, job in enumerate(ranks):
            job.work(pause_us(rank, step)).copy(10, size=1 << 24 if copies else 64).launch(work_us(rank))
        end = max(job.gpu for job in ranks) + collective_us
        for job in ranks:
            job.launch(end - job.gpu, "nccl").wait()
    windows = [job.events(ranks={job.process: job.device}) for job in ranks]
    for rows in (windows[-1].kernels, windows[-1].copies, windows[-1].calls):
        for column in ("start", "end"):
            rows[column] += skew_us * 1000
    return judged(*windows).findings


@pytest.mark.parametrize(("copies", "code"), [(True, "waiting-for-input"), (False, "cpu-bound")])
@pytest.mark.parametrize("pause_us", [4000, 20_000])
def test_pauses_that_move_from_rank_to_rank_are_not_blamed_on_communication(copies, code, pause_us):
    found, *others = in_step(lambda rank, step: pause_us * (rank == step % 4), copies=copies)
    assert (found.code, found.severity) == (code, "warning")
    assert "communication-bound" not in [each.code for each in others]
    assert found.gain < pause_us / 5120 < found.gain_limit


@pytest.mark.parametrize(("skew_us", "code"), [(490, "waiting-for-input"), (510, "communication-bound")])
def test_a_wait_is_matched_with_a_pause_only_if_the_clocks_agree(skew_us, code):
    assert in_step(lambda rank, step: 4000 * (rank == step % 4), skew_us=skew_us)[0].code == code


def test_a_pause_of_a_rank_with_less_work_holds_no_other_up():
    found = in_step(
        lambda rank, _: 1000 * bool(rank), work_us=lambda rank: 5000 - 1000 * bool(rank), collective_us=3000
    )
    assert found[0].code == "communication-bound"
    assert "37%" in found[0].summary


def test_single_long_pauses_are_no_warning_on_the_ranks_that_wait_for_them():
    found = in_step(lambda rank, step: 240_000 * (rank < 2 and step == 80 + rank))
    assert [(each.code, each.severity) for each in found] == [("waiting-for-input", "info")]


@pytest.mark.parametrize(("computes_us", "found"), [(910, []), (890, ["transfer-bound"])])
def test_copies_to_a_gpu_that_always_computes_cost_nothing(computes_us, found):
    sender = looped(lambda job: job.launch(600).copy(400, CopyKind.PEER))
    assert warnings(sender.events(), starved(computes_us, 994 - computes_us, device=1).events()) == found


@pytest.mark.parametrize("skew_us", [0, 3000, 10**7])
def test_communication_beside_pauses_of_all_ranks_is_still_communication(skew_us):
    first, second = in_step(lambda *_: 5000, collective_us=15_000, skew_us=skew_us)
    assert (first.code, second.code) == ("communication-bound", "waiting-for-input")
    assert "60%" in first.summary


@pytest.mark.parametrize(("copies", "fix"), [(True, "next data"), (False, "same amount of work")])
def test_a_rank_that_is_late_for_its_input_gets_the_fix_for_input(copies, fix):
    (found,) = in_step(lambda rank, _: 20_000 * (rank == 1), copies=copies)
    assert found.code == "load-imbalance"
    assert fix in found.try_
    assert all(each.text[4] == each.text[12] for each in found.evidence)  # as in "GPU 1: rank 1"
