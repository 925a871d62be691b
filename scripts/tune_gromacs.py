"""Holds `tune` against its targets on a GPU node with a CUDA build of GROMACS.

    python scripts/tune_gromacs.py speed dhfr.tpr        97% of the best known launch, in 60 s
    python scripts/tune_gromacs.py same other.tpr        the answer of a search that is given 3 minutes
    python scripts/tune_gromacs.py throughput dhfr.tpr   twice the defaults, with MPS

The best known launch is that of DHFR on an H100 with 16 cores; give another with --best.
The comparisons here run mdrun directly, apart from the tuner. With --out, results are kept there,
so a run that was stopped can go on.
"""

import argparse
import math
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gromacs_runs import measured, tuned

from gpudyno.tuning.search.final import gain_of

LINE = "gmx mdrun -s topol.tpr"
BEST = (
    "GMX_CUDA_GRAPH=1 gmx mdrun -s topol.tpr -notunepme -ntmpi 1 -ntomp 16 -pin on -bonded gpu -nstlist 200"
)


def ns_per_day(log):
    return float(re.search(r"Performance: +(\S+)", log.read_text())[1])


def share_of(other, tuning, folder, options):
    """The speed of what tune says to run, over that of another line."""
    lines, leads = {"answer": answer(tuning), "other": other}, []
    print("\n".join(f"{name}: {line}" for name, line in lines.items()), flush=True)
    if other == answer(tuning):
        return 1.0
    if options.notunepme:
        lines = {name: f"{line.replace(' -notunepme', '')} -notunepme" for name, line in lines.items()}
    for pair in range(options.pairs):
        rates = {}
        for name in list(lines)[:: -1 if pair % 2 else 1]:
            if not (run := measured(lines[name], folder / f"{name}_{pair}", options.seconds)):
                sys.exit(f"The {name} line gave no speed.")
            rates[name] = run.rate.value
            print(f"pair {pair + 1}, {name}: {rates[name]:.1f} ns/day", flush=True)
        leads.append(math.log(rates["answer"] / rates["other"]))
    gain = gain_of(leads)
    print(f"The answer differs by {gain.value:+.1%}" + (f" ({gain.interval})." if leads[1:] else "."))
    return 1 + gain.value


def answer(tuning):
    return tuning.launch.splitlines()[0] if tuning.gain and tuning.gain.proven else tuning.command


def speed(tuning, folder, options):
    share = share_of(options.best, tuning, folder, options)
    print(f"The answer reaches {share:.1%} of the best known launch.")
    return share >= 0.97


def same(tuning, folder, options):
    thorough, _ = tuned(LINE, folder, "thorough", options.thorough)
    # Its leader counts even if unproven, or two searches that cannot tell would always agree.
    best = (thorough.tuning.launch or thorough.tuning.command).splitlines()[0]
    share = share_of(best, tuning, folder, options)
    print(f"The answer reaches {share:.1%} of that of the long search.")
    return share >= 0.97


def throughput(tuning, folder, options):
    """Runs the script that tune wrote, and stops it as a time limit would."""
    copies = [folder / str(copy) for copy in range(int(re.match(r"\d+", tuning.leader)[0]))]
    for copy in copies:
        copy.mkdir(exist_ok=True)
        shutil.copy(folder / "topol.tpr", copy)
    with subprocess.Popen([Path(tuning.logs, "launch.sh"), *copies]) as script:
        time.sleep(10)
        script.terminate()
    total = sum(ns_per_day(copy / "md.log") for copy in copies)
    yours = statistics.geometric_mean(tuning.final_rates[0])
    print(f"tune measured {1 + tuning.gain.value:.2f}x; its script {total:.0f} ns/day, {total / yours:.2f}x.")
    return tuning.gain.value >= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=("speed", "same", "throughput"))
    parser.add_argument("tpr", type=Path)
    parser.add_argument("--budget")
    parser.add_argument("--best", default=BEST)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of each run of a pair")
    parser.add_argument("--notunepme", action="store_true", help="in the pairs, which saves 10 s a run")
    parser.add_argument("--thorough", default="3m", help="the budget of the long search of `same`")
    parser.add_argument("--out", type=Path, help="a folder that keeps the reports and the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(options.out or name, f"{options.check}-{options.tpr.stem}").resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "topol.tpr").exists():  # a new copy would make tune start afresh
            shutil.copy(options.tpr, folder / "topol.tpr")
        mps = options.check == "throughput"
        report, seconds = tuned(
            LINE, folder, "tune", options.budget, goal="throughput" if mps else "speed", mps=mps
        )
        if mps:
            return report.has("slow-launch") and throughput(report.tuning, folder, options)
        if options.check == "same":
            return same(report.tuning, folder, options)
        return speed(report.tuning, folder, options) and (bool(options.budget) or seconds <= 60)


if __name__ == "__main__":
    sys.exit(0 if main() else "The target was missed.")
