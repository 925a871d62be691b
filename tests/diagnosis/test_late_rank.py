"""The rule for a late rank, on made-up traces."""

import numpy as np
import pytest

from gpudyno.traces.events import SAMPLE, Activity
from tests.support.traces import NCCL, Job, judged, looped, warnings


def in_step(own_us, kernel_us=1000, *, gpus=None, times=250):
    """Ranks work on the CPU, then on a GPU, and then meet. Gives the findings and the run's time."""
    count, noise = len(own_us), np.random.default_rng(1)
    ranks = [Job(process=1 + rank, device=rank * (gpus or count) // count) for rank in range(count)]
    for _ in range(times):
        free, noisy = {}, noise.normal(1, 0.01, count) * own_us
        steps = zip(noisy, np.broadcast_to(kernel_us, count), ranks, strict=True)
        for cpu, kernel, job in sorted(steps, key=lambda step: step[0]):
            job.names, job.gpu = ranks[0].names, max(job.gpu, free.get(job.device, 0))
            free[job.device] = job.work(cpu).launch(kernel).wait().gpu
        barrier = max(job.host for job in ranks)
        for job in ranks:
            job.host = barrier + 5
    return together(ranks), barrier


def in_python(own_us, kernel_us):
    """Ranks with a GPU each launch, then work on the CPU. Their last line waits for the GPU and the ranks."""
    ranks, samples = [Job(process=1 + rank, device=rank) for rank in range(len(own_us))], []
    for _ in range(250):
        start, last_line = ranks[0].host, []
        for job, cpu, kernel in zip(ranks, own_us, kernel_us, strict=True):
            job.names = ranks[0].names
            last_line.append(job.launch(kernel).work(cpu).host)
        barrier = max(job.wait().host for job in ranks)
        for job, reached in zip(ranks, last_line, strict=True):
            job.host = barrier + 5
            for at in np.arange(start + 50, barrier, 100):
                samples.append((at * 1e3, job.process, 1, -1, Activity.RANKS * (at >= reached)))
    return together(ranks, samples=np.array(samples, SAMPLE)), barrier


def together(ranks, **more):
    each = [job.events() for job in ranks]
    tables = {name: np.concatenate([getattr(own, name) for own in each]) for name in ("kernels", "calls")}
    numbers = {job.process: rank for rank, job in enumerate(ranks)}
    return judged(ranks[0].events(ranks=numbers, **tables, **more)).findings


@pytest.mark.parametrize(
    ("own_us", "first"),
    [
        ((500, 5000), "rank 0 must wait for rank 1"),
        ((5000, 5000), "own code"),
        ((20_000, 22_000), "own code"),  # by chance, rank 1 goes on just after rank 0's kernel
    ],
)
def test_a_late_rank_without_python_shows_by_when_the_others_go_on(own_us, first):
    assert first in in_step(own_us)[0][0].summary


@pytest.mark.parametrize(
    ("ranks", "kernel_us", "gpus", "evens_out"),
    [
        (2, 3000, 2, True),
        (2, 1000, 1, True),
        (2, 3000, 1, True),
        (2, 4000, 1, False),
        (2, 7000, 1, False),
        (4, 1000, 1, True),
        (4, 2500, 1, False),
        (4, 1000, 2, True),
        (4, 7000, 2, False),
    ],
)
def test_a_late_ranks_fix_gains_what_it_promises(ranks, kernel_us, gpus, evens_out):
    (first, *notes), before = in_step([0] * (ranks - 1) + [10_000], kernel_us, gpus=gpus)
    evened, shortened = (
        before / in_step([us] * ranks, kernel_us, gpus=gpus)[1] - 1 for us in (10_000 / ranks, 0)
    )
    assert (first.code, first.severity) == ("load-imbalance", "warning")
    assert all(each.severity == "info" for each in notes)
    assert (evened >= 0.1) == evens_out
    assert ("every rank" in first.try_) == evens_out
    assert ("would gain little" in first.summary) != evens_out
    gained = evened if evens_out else shortened
    assert gained / 2 <= first.gain <= gained <= first.gain_limit


@pytest.mark.parametrize(
    ("own_us", "kernel_us", "gpus"),
    [
        ([0, 10_000], 7500, 1),  # the GPU is idle for 14% of the time
        ([2000] * 4, 4000, 1),
        ([2000] * 8, 8000, 2),
        ([0, 0, 0, 2000], 2500, 2),
        ([10_000] * 2, [1000, 11_000], 1),
    ],
)
def test_ranks_that_only_queue_for_their_gpu_are_not_late(own_us, kernel_us, gpus):
    assert "load-imbalance" not in [each.code for each in in_step(own_us, kernel_us, gpus=gpus)[0]]


def test_of_ranks_that_show_no_wait_the_one_that_computes_longest_is_late():
    assert "must wait for rank 3." in in_step([2000] * 4, [2500, 2500, 2500, 32_500], gpus=2)[0][0].summary


def test_a_rank_that_is_late_by_its_kernels_does_not_explain_the_pauses_of_all():
    found = in_step([2000] * 2, [300, 2300])[0]
    assert [each.code for each in found if each.severity == "warning"] == ["frequent-sync", "load-imbalance"]


def test_longer_kernels_can_be_spread_over_other_gpus():
    (first, *_), before = in_step([0] * 4, [1000, 1000, 1000, 11_000], gpus=2)
    assert (first.code, first.severity) == ("load-imbalance", "warning")
    assert first.gain <= before / in_step([0] * 4, 3500, gpus=2)[1] - 1 <= first.gain_limit


@pytest.mark.parametrize(
    ("late_us", "found"),
    [
        (300, ["frequent-sync"]),
        (1000, ["frequent-sync", "load-imbalance"]),
        (2000, ["load-imbalance", "frequent-sync"]),
    ],
)
def test_waits_for_the_gpu_that_no_pause_follows_warn_beside_a_late_rank(late_us, found):
    def rank(process, own_us, waits_us):
        def step(job):
            for _ in range(10):
                job.work(80).launch(80).wait()
            job.launch(own_us + 10).launch(waits_us + 10, NCCL).wait()

        return looped(step, process=process, device=process).events(ranks={process: process})

    assert warnings(rank(0, 0, late_us), rank(1, late_us, 0)) == found


@pytest.mark.parametrize(("extra", "found"), [(600, ["load-imbalance"]), (150, [])])
def test_a_late_rank_is_the_one_that_waits_least(extra, found):
    early = looped(lambda job: job.launch(1000).launch(extra + 10, NCCL))
    late = looped(lambda job: job.launch(1000 + extra).launch(10, NCCL), process=2, device=1)
    report = judged(early.events(ranks={1: 0}), late.events(ranks={2: 1}))
    assert [each.code for each in report.findings if "rank 0 must wait for rank 1" in each.summary] == found
    assert [each.code for each in report.findings] == found


@pytest.mark.parametrize(("times", "named"), [(10, False), (11, True)])
def test_few_pauses_name_no_late_rank(times, named):
    found, _ = in_step((5000, 50_000), times=times)
    assert ("load-imbalance" in [each.code for each in found]) == named


@pytest.mark.parametrize(("own_us", "found"), [(4000, []), (9900, []), (16_000, ["load-imbalance"])])
def test_cpu_work_makes_a_rank_late_only_if_its_kernels_do_not_hide_it(own_us, found):
    assert [each.code for each in in_python([own_us, 0], [10_000] * 2)[0]][:1] == found


def test_a_rank_that_sleeps_beside_its_busy_gpu_is_not_late():
    ranks = [looped(lambda job: job.launch(1000), process=1 + rank, device=rank) for rank in range(2)]
    assert not together(ranks, awake={1: 0.6, 2: 1.0})


def test_a_wait_for_the_gpu_on_a_line_with_mpi_is_no_wait_for_a_rank():
    (first, *_), before = in_python([0, 0], [3000, 10_000])
    assert "rank 0 must wait for rank 1" in first.summary
    assert first.gain <= before / in_python([0, 0], [6500] * 2)[1] - 1 <= first.gain_limit
