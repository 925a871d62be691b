"""Traces the job's processes on one node, from a thread of the node's sampler."""

import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from gpudyno.model.errors import GpudynoError
from gpudyno.model.finding import Skipped
from gpudyno.model.load import IDLE
from gpudyno.model.machine import Card
from gpudyno.model.trace import Trace
from gpudyno.model.watch import NodeWatch
from gpudyno.monitor.tracing.connection import Connection
from gpudyno.monitor.tracing.phases import Phase, Phases
from gpudyno.monitor.tracing.recording import SLOT, Recording, events_of
from gpudyno.monitor.tracing.schedule import Schedule
from gpudyno.monitor.watch.request import NO_CUDA, NO_GPU
from gpudyno.traces.chrome import to_chrome_trace
from gpudyno.traces.events import Events
from gpudyno.traces.summary import summarise

# A window ends at the first of these. Its cost to the job follows the records, and not the time.
_ENOUGH_RECORDS = 20_000
_MOST_RECORDS = 400_000  # over all processes
_ENOUGH_S = 1.2  # from the first kernel to the last
_SHORTEST_S, _LONGEST_S = 0.25, 20.0
_HANDING_OVER_S = 5.0
_TICK_S = 0.05
_UNTRACED_ANSWER_S = 30.0  # of load, after which the telemetry has to do
_MOST_WINDOWS_TO_ANSWER = 6


class NodeTracer:
    def __init__(self, mark: str, host: str, cards: Sequence[Card]) -> None:
        self._host, self._cards = host, cards
        self._connections: list[Connection] = []
        self._schedule, self._phases = Schedule(), Phases()
        self._lock = threading.Lock()  # of those two
        self._cuda_started: float | None = None
        self._windows = self._windows_told = 0
        self._refusal: str | None = None
        self._summed: tuple[list[Events], list[Trace]] = ([], [])
        self._closing = False
        self._loaded_s = 0.0
        self._server = socket.socket(socket.AF_UNIX)
        self._thread = threading.Thread(target=self._serve, args=(f"\0gpudyno-{mark[:90]}",), daemon=True)
        self._thread.start()

    def add_load(self, load: float | None, seconds: float) -> None:
        self._loaded_s += seconds * (load is None or load >= IDLE)
        if self._cuda_started is not None:
            with self._lock:
                self._schedule.add(time.monotonic() - self._cuda_started, load)

    def close(self) -> None:
        self._closing = True
        self._thread.join(_HANDING_OVER_S + 1)

    @property
    def pids(self) -> set[int]:
        """One outside our PID namespace has none."""
        return {each.pid for each in self._connections if each.pid and not each.is_gone}

    @property
    def has_answer(self) -> bool:
        """Two windows agree, or more tracing will not help."""
        if found := self._longest():
            return found[0].is_confirmed or self._windows >= _MOST_WINDOWS_TO_ANSWER
        return self._loaded_s >= _UNTRACED_ANSWER_S

    @property
    def is_searching(self) -> bool:
        """For the job's steady load, which needs frequent samples."""
        return bool(self._connections) and not self._windows and not self._refusal

    @property
    def has_news(self) -> bool:
        return self._windows > self._windows_told

    def chrome_trace(self) -> bytes | None:
        found = self._longest()
        return found and to_chrome_trace(found[0].windows)

    def traces(self, node: NodeWatch) -> tuple[Trace, ...]:
        """Of the phase in which the job spent most time."""
        self._windows_told = self._windows
        if not (found := self._longest()):
            return ()
        windows, covers = found[0].windows, round(found[1], 2)
        if self._summed[0] is not windows:
            self._summed = windows, summarise(windows)
        fp64 = {each.card.index: each.load.fp64_active for each in node.cards}
        return tuple(
            replace(each, covers=covers, fp64_active=fp64.get(each.device)) for each in self._summed[1]
        )

    def skipped(self) -> tuple[Skipped, ...]:
        if self._refusal:
            return (Skipped(name="further tracing" if self._windows else "tracing", reason=self._refusal),)
        if self._windows:
            return ()
        if self._cuda_started is not None:
            reason = "no kernel ran in a traced window; the job needs about five seconds of steady GPU load"
        elif not self._cards:
            reason = NO_GPU
        elif all(card.vendor == "AMD" for card in self._cards):
            reason = "only CUDA can be traced; for AMD, give the files of `rocprofv3 --sys-trace` to explain"
        else:
            reason = NO_CUDA
        return (Skipped(name="tracing", reason=reason),)

    def _longest(self) -> tuple[Phase, float] | None:
        with self._lock:
            return self._phases.longest(self._schedule.loaded_s)

    def _serve(self, address: str) -> None:
        """Closing a line ends that process's tracing, whatever went wrong here."""
        try:
            self._server.bind(address)
            self._server.listen(socket.SOMAXCONN)
            while not self._closing:
                self._listen()
                with self._lock:
                    due = self._schedule.is_due and any(not each.refusal for each in self._connections)
                if due and not self._closing:
                    self._trace()
        except Exception as error:
            self._refusal = f"the tracer failed: {error!r}"
        finally:
            for line in (self._server, *(each.line for each in self._connections)):
                line.close()

    def _listen(self) -> None:
        lines = {each.line: each for each in self._connections}
        for line in select.select([self._server, *lines], [], [], _TICK_S)[0]:
            if line is self._server:
                self._accept()
                continue
            lines[line].receive()
            if lines[line].is_gone:
                self._connections.remove(lines[line])
                line.close()

    def _accept(self) -> None:
        with suppress(OSError):
            line, _ = self._server.accept()
            pid, user, _ = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user != os.geteuid():
                line.close()
                return
            line.settimeout(_HANDING_OVER_S)
            self._connections.append(Connection(line, pid))
            self._cuda_started = self._cuda_started or time.monotonic()

    def _trace(self) -> None:
        traced = [each for each in self._connections if not each.refusal]
        with self._lock:
            load, stretch = self._schedule.begin()
        for each in traced:
            try:
                each.begin()
            except GpudynoError as error:
                each.refusal = str(error)
        self._listen_until(traced, _LONGEST_S, lambda: self._closing or _has_enough(traced, stretch))
        for each in traced:
            each.end()
        self._listen_until(traced, _HANDING_OVER_S, lambda: False)
        for each in traced:
            if each.is_tracing:
                each.is_tracing, each.refusal = False, "a process of the job stopped answering the tracer"
        self._refusal = next((each.refusal for each in traced if each.refusal), self._refusal)
        self._keep([each.recording for each in traced if each.recording.began and not each.refusal], load)

    def _listen_until(self, traced: Sequence[Connection], seconds: float, done: Callable[[], bool]) -> None:
        deadline = (asked := time.monotonic()) + seconds
        while any(each.is_tracing for each in traced) and (now := time.monotonic()) < deadline:
            self._listen()
            if now - asked >= _TICK_S:
                asked = now
                for each in traced:
                    each.count_cpu_time()
                if done():
                    return

    def _keep(self, recordings: Sequence[Recording], load: float | None) -> None:
        for recording in recordings:  # of a process that was killed in the window
            recording.ended = recording.ended or time.time_ns()
        indices = {card.uuid: card.index for card in self._cards}
        events = events_of(recordings, self._host, indices) if recordings else None
        found = events is not None and len(events.kernels) > 1
        if events and load and len(devices := set(events.kernels["device"].tolist())) == 1:
            events.untraced_busy = dict.fromkeys(devices, load)
        for each in self._connections:
            if events and not each.refusal:
                each.detach(events, load)
        with self._lock:
            as_before = bool(found and events and self._phases.add(events, self._schedule.loaded_s))
            now = time.monotonic() - (self._cuda_started or 0)
            self._schedule.end(now, found_kernels=found, as_before=as_before)
        self._windows += found


def _has_enough(traced: Sequence[Connection], stretch: int) -> bool:
    records = [len(each.recording.records) // SLOT for each in traced]
    seconds = max(each.kernel_seconds for each in traced)
    if max(records) >= _ENOUGH_RECORDS * stretch and seconds >= _SHORTEST_S:
        return True
    return seconds >= _ENOUGH_S * stretch or sum(records) >= _MOST_RECORDS
