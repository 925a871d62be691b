"""Timed runs of mdrun and of `tune`, for next_gromacs.py and tune_gromacs.py.

Each result is kept in a file and is not measured again, so a script that was stopped can go on.
"""

import re
import shlex
import subprocess
import sys
import time
import zlib

import gpudyno
from gpudyno.tuning.hardware import require_still_idle, usable_hardware

_TIMING = r" -(g|maxh|nsteps|resetstep) \S+| -resethway| -noconfout"
# mdrun waits before it tunes PME, then times each grid over a few pair searches.
_PME_TUNING_S, _PME_TUNING_SEARCHES = 9, 60
_HUNG_S = 120


def measured(line, name, seconds):
    """The run as `explain` reads it, or None if it failed. Its log's path begins with `name`."""
    line = re.sub(_TIMING, "", line.splitlines()[0])
    log = name.with_name(f"{name.name}_{zlib.crc32(line.encode()):08x}.log")
    for stretch in (1, 3, 9):
        if run := _timed(log):
            return run
        if not (timing := _timing(line, log.parent, seconds, stretch)):
            return None
        command = f"{line} -noconfout {timing} -g {log.name}"
        if (error := _failure(command, log.parent)) and "PME tuning was still active" not in error:
            print(f"failed: {command}\n{error[-600:]}", flush=True)
            return None
    return _timed(log) or print(f"too slow to be timed: {line}", flush=True)


def tuned(line, folder, name, budget=None, **options):
    """The report of `tune`, which is kept in NAME.json, and the seconds that it took."""
    saved = folder / f"{name}.json"
    if saved.exists():
        print(f"This search is from an earlier run: {saved}")
        report = gpudyno.load(saved)
        seconds = report.tuning.seconds
    else:
        require_still_idle(usable_hardware({}, launched=False))  # the driver may still list the last run
        begun = time.monotonic()
        report = gpudyno.tune(line, budget=budget, folder=folder, **options)
        seconds = max(time.monotonic() - begun, report.tuning.seconds)  # that counts resumed trials too
        gpudyno.save(report, folder / f"{name}-stopped.json" if report.interrupted else saved)
    print(f"{gpudyno.draw(report, verbose=False)}Tuning took {seconds:.1f} s.\n", flush=True)
    if report.interrupted:
        sys.exit("Tuning was stopped. The same command goes on from its last trial.")
    return report, seconds


def _timing(line, folder, seconds, stretch):
    """mdrun dies if its counters restart while it tunes PME, so that takes a warm-up of its own."""
    if "-notunepme" in line:
        return f"-nsteps -1 -resethway -maxh {stretch * seconds / 3600:.6f}"
    if not (short := measured(f"{line} -notunepme", folder / "pace", seconds)):
        return None
    pace, nstlist = short.steps / short.wall_s, short.details.nstlist
    warm_up = round(stretch**0.5 * (_PME_TUNING_S * pace + _PME_TUNING_SEARCHES * nstlist))
    return f"-resetstep {warm_up} -nsteps {warm_up + max(round(seconds * pace), 2 * nstlist)}"


def _failure(command, folder):
    words = ["env", "-u", "OMP_NUM_THREADS", "GMX_MAXBACKUP=-1", *shlex.split(command)]
    try:
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=_HUNG_S)
    except subprocess.TimeoutExpired:
        return f"It did not end within {_HUNG_S} s."
    return done.stderr or f"Its exit status was {done.returncode}." if done.returncode else None


def _timed(log):
    """A run that a signal stopped prints a speed too, and so does one that ended in its warm-up."""
    text = log.read_text() if log.exists() else ""
    if "Performance:" not in text or "resetting all time" not in text or "Received the" in text:
        return None
    run = gpudyno.explain(log).runs[0]
    return run if run.rate and (run.steps or 0) >= run.details.nstlist else None
