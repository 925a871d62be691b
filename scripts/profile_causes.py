"""Profiles jobs with a planted cause or none, and holds the first warning and its bound against the truth.

python scripts/profile_causes.py FOLDER [--seconds 5] [--gains] [--gromacs dhfr.tpr] [NAME...]

It needs an NVIDIA GPU, nvcc, mpirun, PyTorch, JAX, CuPy and OpenMM. The reports and traces stay in FOLDER,
and each job adds its line to FOLDER/results.txt as it ends. The jobs 'user_*' were written without a look
at the rules.
"""

import argparse
import json
import re
import subprocess
import sys
from fnmatch import fnmatch
from math import nan
from pathlib import Path

import gpudyno
from gpudyno.model.finding import WARNING_GAIN

JOBS = Path(__file__).absolute().with_name("profile_jobs")
HEALTHY = None
PLANTED = {
    "cuda": {
        "healthy": HEALTHY,
        "small_grid": "little-gpu-work",
        "occupancy": "little-gpu-work",
        "small_blocks": "little-gpu-work",
        "small_copies": "transfer-bound",
        "allocation": "frequent-allocation",
        "managed": "transfer-bound",
        "launch": "launch-bound",
        "unhidden": "transfer-bound",
        "sync": "frequent-sync",
    },
    "torch": {
        "healthy": HEALTHY,
        "healthy_convolutions": HEALTHY,
        "healthy_graphs": HEALTHY,
        "loader": "waiting-for-input",
        "slow_disk": "waiting-for-input",
        "sync": "frequent-sync",
        "allocation": "frequent-allocation",
        "launch": "launch-bound",
        "pageable": "transfer-bound",
        "fp32": "tensor-cores-unused",
        "fp64": "double-precision",
        "cpu_work": "cpu-bound",
    },
    "jax": {
        "healthy": HEALTHY,
        "launch": "launch-bound",
        "slow_data": "waiting-for-input",
        "sync": "frequent-sync",
    },
    "cupy": {
        "healthy": HEALTHY,
        "fp64": "double-precision",
        "allocation": "frequent-allocation",
        "round_trip": "transfer-bound",
    },
    "mpi": {"healthy_ranks": HEALTHY, "late_rank": "load-imbalance"},
    "openmm": {"healthy": HEALTHY, "fp64": "double-precision", "reports": "cpu-bound"},
    "gromacs": {"healthy": HEALTHY, "pme_cpu": "pme-on-cpu"},
    "user_torch": {
        "healthy_transformer": HEALTHY,
        "healthy_inference": HEALTHY,
        "full_precision": "tensor-cores-unused",
        "augmentation": "waiting-for-input",
        "generation": "frequent-sync",
    },
    "user_jax": {"healthy_training": HEALTHY, "integration": "launch-bound"},
    "user_cupy": {"healthy_spectral": HEALTHY, "conjugate_gradients": "frequent-sync"},
    "user_cuda": {"temporary": "frequent-allocation", "snapshots": "transfer-bound"},
    "user_mpi": {"uneven_particles": "load-imbalance"},
}
MDRUN = "gmx -quiet mdrun -ntmpi 1 -ntomp 16 -pin on -notunepme -noconfout -nsteps -1 -resethway"
GROMACS = {"healthy": f"GMX_CUDA_GRAPH=1 {MDRUN} -bonded gpu -nstlist 200", "pme_cpu": f"{MDRUN} -pme cpu"}
GROMACS_FIXED = {"pme_cpu": f"{MDRUN} -pme gpu"}
LIMIT_S = 90


def program(family, folder):
    if family.endswith("cuda"):
        if not (built := folder / f"{family}_jobs").exists():
            source = JOBS / f"{family}_jobs.cu"
            subprocess.run(["nvcc", "-O2", "-arch=native", source, "-o", built], check=True)
        return [str(built)]
    if family.endswith("mpi"):
        return ["mpirun", "--oversubscribe", "-n", "2", *program(family.replace("mpi", "cupy"), folder)]
    return [sys.executable, str(JOBS / f"{family}_jobs.py")]


def mdrun(line, stem, options):
    limit = (options.seconds + 1) / 3600
    return [*line.split(), "-s", str(options.gromacs), "-deffnm", stem, "-maxh", f"{limit:.5f}"]


def run(command, folder):
    # On SIGTERM, mpirun and profile end their children, which would otherwise load the GPU for the next job.
    limited = ["timeout", "--kill-after=5", str(LIMIT_S), *command]
    return subprocess.run(limited, cwd=folder, capture_output=True, text=True, check=True).stdout


def ending(error):
    return f"ended with {error.returncode}: {(error.stderr or '')[-1200:]}"


def profiled(family, name, options):
    if family == "gromacs":
        job = mdrun(GROMACS[name], name, options)
    else:
        job = [*program(family, options.folder), name, str(options.seconds)]
    saved, trace = (options.folder / f"{family}.{name}.{end}" for end in ("json", "trace.json"))
    command = [sys.executable, "-m", "gpudyno", "profile", "-o", saved, "--trace", trace, "--", *job]
    run(command, options.folder)
    return gpudyno.load(saved)


def gromacs_rate(line, stem, options):
    run(["env", *mdrun(line, stem, options)], options.folder)
    return gpudyno.explain(options.folder / f"{stem}.log").runs[0].rate.value


def chosen(family, options):
    if family == "gromacs" and not options.gromacs:
        return []
    return [
        name for name in PLANTED[family] if any(fnmatch(f"{family}.{name}", each) for each in options.names)
    ]


def gains(family, options):
    """Each fix's gain. One process measures all of a family's, as a framework is slow to start."""
    if not (names := [name for name in chosen(family, options) if PLANTED[family][name] and options.gains]):
        return {}
    try:
        if family == "gromacs":
            return {
                name: gromacs_rate(GROMACS_FIXED[name], f"{name}_after", options)
                / gromacs_rate(GROMACS[name], f"{name}_before", options)
                - 1
                for name in names
            }
        printed = run([*program(family, options.folder), "--gains", *names], options.folder)
    except subprocess.CalledProcessError as error:
        print(f"The gains of {family} {ending(error)}", flush=True)
        printed = error.stdout or ""
    return {each["job"]: each["gain"] for each in map(json.loads, re.findall(r"\{.*?\}", printed))}


def judged(family, name, measured, options):
    """Whether the first warning is right, and its figures."""
    report, planted = profiled(family, name, options), PLANTED[family][name]
    first = next((found for found in report.findings if found.severity != "info"), None)
    right = bool(report.traces) and (first and first.code) == planted
    line, limit = f"{first.code if first else 'no warning':20}", first and first.gain_limit
    line += f" likely {first.gain or 0:6.2f}, at most {limit:8.2f}" if limit else " no bound"
    if planted and options.gains:
        line += f", measured {measured:7.2f}"
        too_small = bool(report.traces) and not first and measured < WARNING_GAIN  # to be worth a warning
        right = too_small or (right and 0 < measured <= (limit or 0))
    return right, " ".join([line, *(each.reason for each in report.skipped)])


def noted(family, name, measured, options):
    try:
        right, line = judged(family, name, measured, options)
    except subprocess.CalledProcessError as error:
        right, line = False, ending(error)
    line = f"{'ok   ' if right else 'WRONG'} {family + '.' + name:32} {line}"
    print(line, flush=True)
    with (options.folder / "results.txt").open("a") as results:
        print(line, file=results)
    return right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("names", nargs="*", default=["*"], help="such as torch.sync or 'user_*'")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--gains", action="store_true", help="also measure each fix")
    parser.add_argument("--gromacs", type=lambda name: Path(name).absolute(), help="a .tpr file")
    options = parser.parse_intermixed_args()
    options.folder.mkdir(exist_ok=True)
    wrong = 0
    for family in PLANTED:
        measured = gains(family, options)
        wrong += sum(
            not noted(family, name, measured.get(name, nan), options) for name in chosen(family, options)
        )
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
