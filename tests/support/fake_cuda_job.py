"""A job on the made-up CUDA. It runs until it has been traced a number of times: job.py WINDOWS [TWIST]."""

import ctypes
import os
import signal
import sys
import time

windows, twist = int(sys.argv[1]), (*sys.argv[2:], "")[0]
cuda = ctypes.CDLL(os.environ["FAKE_CUDA"])
cuda.fake_start()
if twist == "own profiler":
    cuda.cuptiSubscribe()
deadline, seen, was_tracing = time.monotonic() + (4 if not windows else 120), 0, False
steps_traced = 0


def save(*_):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second signal costs the checkpoint
    time.sleep(2.5)  # longer than mpirun waits before it kills
    os.mkdir(f"checkpoint-{os.getpid()}")  # noqa: PTH102
    sys.exit()


if twist == "saves":
    signal.signal(signal.SIGTERM, save)


def next_batch():
    time.sleep(0.02)  # the line to blame


while time.monotonic() < deadline and not (windows and seen >= windows):
    cuda.fake_launch(b"_Z4stepPfi", ctypes.c_int64(2_000_000), os.getpid())
    next_batch()
    steps_traced += cuda.fake_is_tracing()
    if twist == "forks" and cuda.fake_is_tracing():
        if not os.fork():
            sys.exit()
        assert os.wait()[1] == 0
    if steps_traced == 25 and twist == "exits in a window":
        break
    if steps_traced == 25 and twist == "killed in a window":
        os.kill(os.getpid(), 9)
    seen += was_tracing and not cuda.fake_is_tracing()
    was_tracing = cuda.fake_is_tracing()
if twist == "killed":
    os.kill(os.getpid(), 9)
patience = time.monotonic() + 10  # the tracer's Python thread ends a moment after its window
while sys.getswitchinterval() < 0.001 and not cuda.fake_is_tracing() and time.monotonic() < patience:
    time.sleep(0.01)
print(f"traced {seen} times, switch interval {sys.getswitchinterval():.4f}")
sys.exit(3)
