"""What the threads that feed the GPU did, in one process."""

from collections.abc import Sequence

import numpy as np

from gpudyno.model.trace import SHORTEST_PAUSE_S
from gpudyno.traces import names
from gpudyno.traces.events import Activity, CopyKind, Events, Table
from gpudyno.traces.spans import Spans

SMALL_COPY = 16 << 10  # bytes; up to here a copy is all latency, and carries a few numbers and not data
_SOON = 0.15  # of a pause
_STEADIER = 0.5
_ENOUGH_PAUSES = 10  # the jitter of fewer can look steady by chance


class Host:
    def __init__(self, events: Events, process: int) -> None:
        calls = events.calls[events.calls["process"] == process]
        launches, copies = (names.matching(events.names, kind, calls) for kind in (names.LAUNCH, names.COPY))
        # Other threads, such as a watchdog, may wait for the GPU without holding anything up.
        threads = np.unique(calls["thread"][launches | copies])
        feeds = np.isin(calls["thread"], threads)
        moved = events.copies[events.copies["process"] == process]
        large = moved["bytes"] > SMALL_COPY
        reads_back = np.isin(
            calls["correlation"], moved["correlation"][~large & (moved["kind"] == CopyKind.TO_HOST)]
        )
        stages = np.isin(calls["correlation"], moved["correlation"][large & (moved["pageable"] == 1)])
        syncs = feeds & names.matching(events.names, names.SYNC, calls)
        allocations = names.matching(events.names, names.ALLOCATION, calls)

        self.calls = calls[launches | copies | syncs | allocations]
        self.launches = Spans.of(calls[launches | copies])
        self.syncs = Spans.of(calls[syncs | (copies & reads_back)])
        self.allocations = Spans.of(calls[allocations])
        self.staging = Spans.of(calls[copies & stages])
        self.graphs = calls["correlation"][names.matching(events.names, names.GRAPH, calls)]
        between = Spans.of(self.calls).gaps()
        self.pauses = between.where(between.lengths >= SHORTEST_PAUSE_S * 1e9)
        self.overhead = Spans.of(events.overhead[np.isin(events.overhead["process"], (process, -1))])
        ranges = events.ranges[events.ranges["process"] == process]
        self.loading = Spans.of(ranges[names.matching(events.names, names.LOADS_DATA, ranges)])
        self.samples = _of_one_thread(events.samples[events.samples["process"] == process], calls[launches])
        # One line can wait for the GPU and then for the ranks, as `comm.allreduce(float(x.sum()))` does.
        activity = self.samples["activity"]
        activity[(activity == Activity.RANKS) & self.syncs.holds(self.samples["time"])] = Activity.OTHER
        self.awake = events.awake.get(process)
        self.fetched_large = int((large & (moved["kind"] == CopyKind.TO_HOST)).sum())

    def issued(self, work: Table) -> Table:
        """When the call that asked for each piece of work returned; the end of time if it is not known."""
        calls = self.calls[np.argsort(self.calls["correlation"], kind="stable")]
        at = np.searchsorted(calls["correlation"], work["correlation"]).clip(max=len(calls) - 1)
        known = (calls["correlation"][at] == work["correlation"]) & (work["correlation"] > 0)
        return np.where(known, calls["end"][at], np.iinfo(np.int64).max)

    def pauses_ended_by(self, others: Sequence["Host"]) -> Spans:
        """Waits for a late rank: pauses that regularly end soon after another rank's GPU work is done."""
        pauses = self.pauses
        done = np.sort(np.concatenate([[0], *(other.pauses.starts for other in others)]))
        last = done[(np.searchsorted(done, pauses.ends, "right") - 1).clip(0)]
        delays = pauses.ends - last
        soon = delays <= _SOON * pauses.lengths
        ended = Spans(pauses.starts, last).where(soon)
        regular = len(ended.ends) >= _ENOUGH_PAUSES and 3 * ended.total >= 2 * pauses.total
        # Own work may end just then by chance. But the delay then varies as much as that work does.
        regular = regular and _jitter(delays[soon]) <= _STEADIER * _jitter(pauses.lengths[soon])
        return ended.where(np.full(len(ended.ends), regular))

    def share_of(self, activity: Activity, during: Spans | None = None) -> float | None:
        """Of the Python samples; None without enough of them."""
        samples = self.samples if during is None else self.samples[during.holds(self.samples["time"])]
        return float(np.mean(samples["activity"] == activity)) if len(samples) >= 5 else None


def _jitter(times: Table) -> float:
    """From one step to the next, so that a host's drift does not count."""
    return float(np.median(np.abs(np.diff(times))))


def _of_one_thread(samples: Table, launches: Table) -> Table:
    """The Python thread that launches most. Where only a library's threads launch, the main thread."""
    threads, counts = np.unique(
        launches["thread"][np.isin(launches["thread"], samples["thread"])], return_counts=True
    )
    chosen: Table = samples[
        samples["thread"] == (threads[counts.argmax()] if len(threads) else samples["process"])
    ]
    return chosen
