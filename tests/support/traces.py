"""Plays a made-up job on a clock of its own, to give the events that a tracer would record."""

import numpy as np

from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.report import Report
from gpudyno.traces.events import CALL, COPY, KERNEL, CopyKind, DeviceFacts, Events
from gpudyno.traces.summary import summarise

H100 = DeviceFacts("H100", None, "nvidia", (9, 0), 132, 2048, 65536, 233472)
NCCL = "ncclDevKernel_AllReduce_Sum_f32"


class Job:
    """One thread and one stream. Times are microseconds."""

    def __init__(self, process=1, device=0):
        self.process, self.device = process, device
        self.host = self.gpu = 1.0
        self.names, self.kernels, self.copies, self.calls = [], [], [], []

    def work(self, took):
        self.host += took
        return self

    def launch(self, took, name="step", *, call=5, blocks=4096, threads=256, registers=32, shared=0):
        self._call("cudaLaunchKernel", call)
        self.kernels.append((*self._on_gpu(took), self._name(name), blocks, threads, registers, shared))
        return self

    def copy(self, took, kind=CopyKind.TO_DEVICE, size=1 << 24, pageable=False):
        self._call("cudaMemcpyAsync", 5)
        self.copies.append((*self._on_gpu(took), kind, pageable, size))
        return self

    def wait(self, name="cudaDeviceSynchronize", took=1):
        self._call(name, max(self.gpu - self.host, 0) + took)
        return self

    def events(self, facts=H100, **more):
        tables = {"kernels": KERNEL, "copies": COPY, "calls": CALL}
        rows = {name: np.array(getattr(self, name), dtype) for name, dtype in tables.items()}
        return Events(
            source="job", recorder="test", names=self.names, devices={self.device: facts}, **rows | more
        )

    def _call(self, name, took):
        start, self.host = self.host, self.host + took
        self.calls.append(
            (start * 1e3, self.host * 1e3, self.process, 1, len(self.calls) + 1, self._name(name))
        )

    def _on_gpu(self, took):
        start = max(self.gpu, self.host)
        self.gpu = start + took
        return start * 1e3, self.gpu * 1e3, self.process, self.device, 7, len(self.calls)

    def _name(self, name):
        self.names += [name] * (name not in self.names)
        return self.names.index(name)


def looped(step, times=250, **options):
    job = Job(**options)
    for _ in range(times):
        step(job)
    return job


def judged(*windows):
    return diagnose(Report(command="explain", traces=tuple(summarise(windows))))


def warnings(*windows):
    return [found.code for found in judged(*windows).findings if found.severity != "info"]
