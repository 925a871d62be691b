"""What `profile` costs a launch-bound PyTorch job, beside torch.profiler, and whether their kernel times
agree.

python scripts/profile_cost.py [SECONDS] [--out FOLDER] [--only-cost]

A plain and a profiled copy of the job take turns on the GPU, so that a host that drifts slows both alike.
Each runs for SECONDS. Two processes differ in speed even with no profiler, so they first take turns while
gpudyno is suspended. That control is printed too.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).with_name("profile_jobs")))

TURN_S = 0.05
CONTROL_S = 8


class Turn(NamedTuple):
    steps: float
    seconds: float
    traced: float


def job():
    """Runs for a turn whenever a line comes in, and answers with a Turn."""
    print(os.getpid(), flush=True)
    import torch
    import torch_jobs

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-4:])
    step, usual = torch_jobs.launch(False), sys.getswitchinterval()
    for _ in range(20):
        step()
    print(flush=True)
    for _ in sys.stdin:
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < TURN_S:
            step()
            steps += 1
        torch.cuda.synchronize()
        traced = sys.getswitchinterval() < usual / 2  # the tracer shortens it in a window
        print(steps, time.perf_counter() - start, int(traced), flush=True)


def take_turns(copies, seconds):
    """Pairs of the plain and the profiled copy's turns."""
    pairs = []
    while sum(profiled.seconds for _, profiled in pairs) < seconds:
        pairs.append([])
        for copy in copies:
            print(file=copy.stdin)
            pairs[-1].append(Turn(*map(float, copy.stdout.readline().split())))
    return pairs


def added_time(pairs):
    """With its standard error, from the ten tenths of the run."""

    def ratio(some):
        plain, profiled = (
            sum(turn.steps for turn in own) / sum(turn.seconds for turn in own)
            for own in zip(*some, strict=True)
        )
        return plain / profiled

    tenths = (pairs[part * len(pairs) // 10 : (part + 1) * len(pairs) // 10] for part in range(10))
    error = statistics.stdev(map(ratio, tenths)) / 10**0.5
    return f"{ratio(pairs) - 1:+.1%} time (standard error {error:.1%})"


def slowdown(seconds, folder):
    plain = [sys.executable, __file__, "--job"]
    profiled = [sys.executable, "-m", "gpudyno", "profile", "-o", folder / "cost.json", "--", *plain]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    copies = [subprocess.Popen(command, **pipes) for command in (plain, profiled)]
    jobs = [int(copy.stdout.readline()) for copy in copies]
    time.sleep(1)  # for the sampler to start, while the job imports PyTorch
    profile = psutil.Process(copies[1].pid)
    ours = [each for each in (profile, *profile.children(recursive=True)) if each.pid not in jobs]
    for each in ours:
        each.suspend()
    try:
        for copy in copies:
            copy.stdout.readline()
        control = take_turns(copies, CONTROL_S)
    finally:
        for each in ours:
            each.resume()
    pairs = take_turns(copies, seconds)
    for copy in copies:
        copy.stdin.close()
        copy.wait()
    (folder / "turns.json").write_text(json.dumps({"control": control, "profiled": pairs}))
    windows = sum(traced for traced, _ in groupby(turn.traced for _, turn in pairs))
    print(f"control: {added_time(control)}")
    print(f"profile: {added_time(pairs)}, with {windows:.0f} windows")
    print(f"between the windows: {added_time([pair for pair in pairs if not pair[1].traced])}")


def beside_torch_profiler(folder):
    import torch
    import torch_jobs
    from harness import rate

    import gpudyno

    ended = folder / "ended"
    script = Path(torch_jobs.__file__)
    command = ["sh", "-c", f'"$@"; date +%s.%N > {ended}', "sh", sys.executable, script, "healthy", "4"]
    report = gpudyno.profile(command)
    gpudyno.draw(report)
    print(f"profile: the report came {time.time() - float(ended.read_text()):.2f} s after the job ended")
    ours = {kernel.name: kernel.seconds / kernel.calls for kernel in report.traces[0].kernels}
    for name, seconds in (("launch", 0.3), ("healthy", 1.0)):
        step = getattr(torch_jobs, name)(False)
        plain = [rate(step, torch.cuda.synchronize, seconds, time.perf_counter) for _ in range(2)][1]
        activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
        with torch.profiler.profile(activities=activities) as profiler:
            traced = rate(step, torch.cuda.synchronize, seconds, time.perf_counter)
        start, rows = time.perf_counter(), profiler.key_averages()
        took = time.perf_counter() - start
        print(
            f"torch.profiler on {name}: {plain / traced - 1:+.1%} time, {took:.1f} s to tabulate {seconds} s"
        )
    spent = Counter({row.key: row.device_time_total for row in rows if row.device_type.name == "CUDA"})
    calls = {row.key: row.count for row in rows}
    squeezed = {name.replace(" ", "")[:90]: seconds for name, seconds in reversed(ours.items())}
    for name, total_us in spent.most_common(8):
        own = squeezed.get(name.replace(" ", "")[:90])
        ratio = f"{1e6 * own * calls[name] / total_us:.3f}" if own else "  -  "
        print(f"{ratio} of torch.profiler's {total_us / calls[name]:7.1f} us  {name[:70]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", type=float, nargs="?", default=60)
    parser.add_argument("--out", type=Path, help="a folder that keeps the report and each turn")
    parser.add_argument("--only-cost", action="store_true", help="leave torch.profiler out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        slowdown(options.seconds, folder)
        if not options.only_cost:
            beside_torch_profiler(folder)


if __name__ == "__main__":
    job() if sys.argv[1:] == ["--job"] else main()
