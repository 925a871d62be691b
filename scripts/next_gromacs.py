"""Holds the next command of `explain` against measurement, on a GPU node with a CUDA build of GROMACS.

    python scripts/next_gromacs.py --dhfr FOLDER --out logs --tune

For each slow launch it runs the launch, explains its log, and runs the next command. It prints the measured
speed-up beside the promised range, and the next command's speed beside that of the launch that `tune` finds
for the system. Without --tune, the best known launch takes its place.
FOLDER is as for gromacs_systems.py. Inputs and results that are in --out already are kept, so a run that
was stopped can go on.
"""

import argparse
import os
import signal
import statistics
import sys
from pathlib import Path

from gromacs_runs import measured, tuned
from gromacs_systems import build

import gpudyno

CORES = len(os.sched_getaffinity(0))
BEST = f"GMX_CUDA_GRAPH=1 {{}} -ntmpi 1 -ntomp {CORES} -pin on -nstlist 200"
LAUNCHES = {
    "dhfr": (
        "-nb cpu",
        "-ntmpi 1 -ntomp 2 -pme cpu -update cpu",
        "-ntmpi 4 -ntomp 4 -pme gpu -npme 1",
        "-ntmpi 1 -ntomp 4 -update cpu -nstlist 40",
    ),
    "water52k": (
        "-nb cpu",
        "-ntmpi 2 -ntomp 4 -pme cpu",
        "-ntmpi 1 -ntomp 1 -nstlist 20",
        "-update cpu",
    ),
    # No constant of the model was fitted to the last two systems.
    "dhfr98k": (
        "-nb cpu",
        "-ntmpi 1 -ntomp 8 -pme cpu",
        "-ntmpi 4 -ntomp 2 -pme gpu -npme 1 -update cpu",
        "-ntmpi 1 -ntomp 2",
        "-update cpu -nstlist 20",
    ),
    "charmm": (
        "-nb cpu",
        "-ntmpi 1 -ntomp 6 -pme cpu",
        "-ntmpi 2 -ntomp 4 -pme gpu -npme 1 -update cpu",
        "-ntmpi 1 -ntomp 3",
        "-update cpu -nstlist 25",
    ),
}


def best_rate(system, base, options):
    line = BEST.format(base) + ("" if system.startswith("water") else " -bonded gpu")
    if options.tune:
        try:
            tuning = tuned(base, options.out, f"{system}_tune", options.budget)[0].tuning
        except gpudyno.GpudynoError as error:
            print(f"{system}: tune failed: {error}", flush=True)
            return None
        line = tuning.launch or tuning.command  # also a leader that is not proven, which is the harder test
    if not (run := measured(line, options.out / f"{system}_best", options.seconds)):
        return None
    print(f"{system:9} the best runs at {run.rate.value:.1f} ns/day: {line.splitlines()[0]}", flush=True)
    return run.rate.value


def trials(system, options):
    """For each launch: whether next started, whether its range held, its width and its share of the best."""
    base = f"gmx mdrun -s {system}.tpr -notunepme"
    best = best_rate(system, base, options)
    for number, flags in enumerate(LAUNCHES[system]):
        slow = measured(f"{base} {flags}", options.out / f"{system}_{number}_slow", options.seconds)
        advice = slow and slow.next
        fast = advice and measured(advice.try_, options.out / f"{system}_{number}_next", options.seconds)
        if not fast:
            why = "its next command failed" if advice else "it has no next command" if slow else "it failed"
            print(f"{system:9} {flags:47} {why}", flush=True)
            yield False, False, float("inf"), 0.0
            continue
        gain, share = fast.rate.value / slow.rate.value, fast.rate.value / best if best else 0.0
        held = bool(advice.low) and advice.low <= gain <= advice.high
        promised = f"{advice.low:.2f}-{advice.high:.2f}" if advice.low else "any range"
        print(
            f"{system:9} {flags:47} {slow.rate.value:7.1f} -> {fast.rate.value:7.1f} ns/day, {gain:5.2f}x "
            f"{'in' if held else 'NOT IN'} {promised}" + (f", {share:.0%} of the best" if best else ""),
            flush=True,
        )
        yield True, held, advice.high / advice.low if advice.low else float("inf"), share


def summed_up(rows, options):
    started, held, widths, shares = zip(*rows, strict=True)
    count, width, near = len(rows), statistics.median(widths), sum(share >= 0.9 for share in shares)
    best = "what tune finds" if options.tune else "the best known launch"
    print(
        f"Of {count} slow launches, the next command started in {sum(started)}.\n"
        f"It reached 90% of {best} in {near}, with {min(shares):.0%} to {max(shares):.0%}.\n"
        f"Its range held in {sum(held)}. The median range is a factor of {width:.2f} wide.",
        flush=True,
    )
    return near == count and sum(held) >= 0.9 * count and width <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dhfr", type=lambda name: Path(name).resolve())
    parser.add_argument("--out", type=Path, required=True, help="for the inputs and the logs")
    parser.add_argument("--systems", nargs="+", choices=LAUNCHES, default=list(LAUNCHES))
    parser.add_argument("--seconds", type=float, default=1.5, help="of each run")
    parser.add_argument("--tune", action="store_true", help="compare with what `tune` finds")
    parser.add_argument("--budget", help="of each `tune`")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for system in options.systems:
        if not (options.out / f"{system}.tpr").exists():
            build(system, options.dhfr or parser.error(f"{system}.tpr is missing: give --dhfr"), options.out)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("It was stopped. The same command goes on from here."))
    rows = []
    try:
        for system in options.systems:
            rows.extend(trials(system, options))
    finally:
        met = rows and summed_up(rows, options)
    return met


if __name__ == "__main__":
    sys.exit(0 if main() else "A target was missed.")
