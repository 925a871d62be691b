"""The sampler's pace, on a clock of the test's own."""

from itertools import chain, pairwise, repeat
from types import SimpleNamespace

import pytest

from gpudyno.monitor.watch import node_history, sampler
from gpudyno.monitor.watch.request import Request
from tests.support.fake_nvml import BUSY, H100

CHEAP_S, COSTLY_S = 0.001, 0.2


@pytest.fixture
def sampled(monkeypatch):
    """Watches for a minute, with the CPU time of each sample given. Tells when each was taken."""

    def watch(*, cards=(), job=(), interval_s=None):
        spent, times, history = [], SimpleNamespace(cards=[], job=[]), SimpleNamespace(seconds=0.0)

        def sampling(given, taken):
            costs = chain(given, repeat(CHEAP_S))
            return lambda: (spent.append(next(costs)), taken.append(history.seconds))

        def wait(*arguments):
            history.seconds += arguments[-1]
            return [[]]

        history.sample_cards, history.sample_job = sampling(cards, times.cards), sampling(job, times.job)
        monkeypatch.setattr(sampler, "NodeHistory", lambda request: history)
        monkeypatch.setattr(sampler, "select", SimpleNamespace(select=wait))
        monkeypatch.setattr(sampler, "time", SimpleNamespace(thread_time=lambda: sum(spent)))
        monkeypatch.setattr(sampler.signal, "signal", lambda *_: None)
        monkeypatch.setattr(sampler.Sampler, "_record", lambda *_, **__: None)
        request = Request(target="node", folder="", mark="", duration_s=60, interval_s=interval_s)
        sampler.Sampler(request).run()
        return times

    return watch


@pytest.mark.parametrize(("interval_s", "cards", "jobs"), [(None, 90, 8), (1.0, 60, 60)])
def test_thousands_of_threads_do_not_slow_the_sampling_of_the_cards(sampled, interval_s, cards, jobs):
    times = sampled(job=repeat(COSTLY_S), interval_s=interval_s)
    assert len(times.cards) == cards
    assert len(times.job) == pytest.approx(jobs, abs=1)


@pytest.mark.parametrize("part", ["cards", "job"])
@pytest.mark.parametrize(("before", "costly"), [(0, 3), (13, 1), (50, 1), (20, 7), (50, 7)])
def test_a_few_costly_samples_leave_no_gap(sampled, part, before, costly):
    times = getattr(sampled(**{part: [CHEAP_S] * before + [COSTLY_S] * costly}), part)
    assert len(times) == 90
    assert max(later - earlier for earlier, later in pairwise(times)) == 1


@pytest.mark.parametrize("part", ["cards", "job"])
def test_samples_that_stay_costly_are_taken_less_often(sampled, part):
    times = getattr(sampled(**{part: [CHEAP_S] * 50 + [COSTLY_S] * 8}), part)
    assert times[58] - times[57] == pytest.approx(COSTLY_S / 0.01, abs=1)
    assert times[59] - times[58] == 1  # that sample was cheap again


@pytest.mark.parametrize(
    ("load", "sampled_s", "ended_s", "verdict"),
    [
        (BUSY, 5, 9.9, "fully loaded"),
        (BUSY, 5, 10.1, "cannot tell"),
        ({}, 5, 6.9, "idle"),
        ({}, 5, 7.1, "cannot tell"),
        ({}, 100, 109, "idle"),
        ({}, 100, 111, "cannot tell"),
    ],
)
def test_a_long_unsampled_end_leaves_no_verdict(nvml, monkeypatch, load, sampled_s, ended_s, verdict):
    nvml.install(H100 | load)
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(node_history, "time", clock)
    history = node_history.NodeHistory(Request(target="node", folder="", mark=""))
    clock.monotonic = lambda: sampled_s
    history.sample_cards()
    clock.monotonic = lambda: ended_s
    assert [card.verdict for card in history.summary().cards] == [verdict]
