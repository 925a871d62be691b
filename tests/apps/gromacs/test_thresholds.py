"""Each rule on both sides of its thresholds, and the units of the figures."""

import pytest

from tests.support.small_logs.cases import (
    check,
    each_case,
    error,
    explained,
    finding_of,
    info,
    run_of,
    warning,
    when,
)
from tests.support.small_logs.gromacs import failed, log


def lost(percent, to="load"):
    return f"Part of the total run time spent waiting due to {to} imbalance: {percent} %."


def slower_steps(extra_cost, interval, target=100):
    """The share of the time that goes to steps with that extra cost, over having them `target` apart."""
    extra = extra_cost * (1 / interval - 1 / target)
    return extra / (1 + extra)


UNPINNED = "NOTE: Thread affinity was not set."
PINNED = "Pinning threads with an auto-selected logical core stride of 1"
PLUMED = "PLUMED: PLUMED is starting"
SSE = "Compiled SIMD: SSE2, but for this host/run AVX2_256 might be better"
GRAPHS = "CUDA Graphs will be used"
PERTURBED = {"free-energy": "yes"}
CPU_RUN = when(gpus=0, pme="cpu")
TWO_GPUS, FOUR_GPUS = when(ranks=2, gpus=2), when(ranks=4, gpus=4)
PME_RANKS = when(CPU_RUN, ranks=16, threads=1, pme_ranks=4)
MULTIDIR = when(says="This is simulation 0 out of 2\nPP:0,PP:0", cores=32)

CASES = {
    "bad-affinity": [
        (when(threads=128, cores=1, force=100), warning(0.95)),
        (when(says=UNPINNED, force=50, version="4.6.7", flags=None), info(0.045, not_advice="gmx")),
        (when(says=UNPINNED, force=50, version="5.0", flags=None), info(0.045, advice="gmx mdrun")),
        (when(TWO_GPUS, says=UNPINNED, force=50, mpi="MPI"), info(0.045, advice="mpirun -n 2")),
        (when(TWO_GPUS, says=UNPINNED, force=50), info(0.045, advice="GMX_ENABLE_DIRECT_GPU_COMM=1")),
        (when(threads=16, cores=8, force=50), warning(0.25, 0.5, "-ntomp 8")),
        (when(threads=16, cores=15, timed=False), warning()),
        (when(busy=0.7, force=50), None),
        (when(busy=0.69, force=50), warning(0.5 * 0.31, advice="-pin on")),
        (when(busy=0.7, force=50, says=PINNED), None),
        (when(busy=0.69, force=50, says=PINNED), warning(0.5 * 0.31, advice="-pinoffset", not_advice="gmx")),
        (when(busy=0.5, force=50, write=10, wait=10.1), None),
        (when(busy=0.5, force=0.5, wall=1), warning(0.25)),
        (when(busy=0.5, force=0.5, wall=0.99), None),
        # A step's update may take 1 us for each thread and 60 or 200 ns for each atom, times 1.5.
        (when(atoms=16_000, moves=1.13, force=48.87), None),
        (when(atoms=16_000, moves=1.15, force=48.85), warning(0.5 * (1 - 0.76 / 1.15))),
        (when(atoms=16_000, moves=50, says=PINNED), None),
        (when(atoms=159_999, moves=30), warning(0.3 * (1 - 6.16 / 30))),
        (when(atoms=160_000, moves=30), None),
        (when(atoms=160_000, moves=30.5), warning(0.305 * (1 - 20.16 / 30.5))),
        (when(says=UNPINNED, force=50), info(0.09 * 0.5, advice="-pin on")),
        (when(says=UNPINNED, force=50, threads=2), info(0.09 * 0.5)),
        (when(says=UNPINNED, force=50, threads=1), None),
        (when(script=("--cpus-per-task=16", "gmx mdrun")), None),
        (when(script=("--cpus-per-task=15", "gmx mdrun")), warning()),
        (when(script=("--nodes=1", "gmx mdrun"), says=PINNED), info()),
        (when(script=("--exclusive", "gmx mdrun")), None),
    ],
    "bonded-on-cpu": [
        (when(force=50), None),
        # For every rule, a gain of 3% is worth a note, and one of 10% a warning.
        (when(bonded="cpu", force=4), None),
        (when(bonded="cpu", force=4.2), info(0.7 * 0.042, 0.042, "-bonded gpu")),
        (when(bonded="cpu", force=12.9), info(0.7 * 0.129)),
        (when(bonded="cpu", force=13), warning(0.7 * 0.13)),
        # No rule weighs the timings of under 0.5 s or 20 steps.
        (when(bonded="cpu", force=0.25, wall=0.5, steps=20), warning(0.35)),
        (when(bonded="cpu", force=0.25, wall=0.49), info()),
        (when(bonded="cpu", force=50, steps=19), info()),
        (when(bonded="cpu", force=50, wait=5), warning(0.35, 0.525)),
        (when(bonded="cpu", force=50, wait=17.5), warning(0.35 / 2)),
        (when(bonded="cpu", force=50, wait=30, threads=8), warning(0.25 * 0.5)),
        (when(bonded="cpu", force=50, wait=30, threads=9), info(0.1 * 0.5)),
        (when(bonded="cpu", force=50, update="cpu"), warning(0.35 * 0.6, 0.5)),
        (when(bonded="cpu", force=50, mdp=PERTURBED), warning(0.35 * 0.3)),
        (when(bonded="cpu", force=28.4, wait=30, update="cpu"), None),
        (when(bonded="cpu", force=28.6, wait=30, update="cpu"), info(None, 0.286)),
        (when(bonded="cpu", force=50, wait=30, update="cpu", build="SYCL"), info(0.1 * 0.5)),
        (when(bonded="cpu", force=50, version="2018.8"), None),
        (when(bonded="cpu", force=50, mdp={"integrator": "steep"}), None),
        (when(bonded="cpu", timed=False, update="cpu"), None),
    ],
    "communication-bound": [
        (when(CPU_RUN, ranks=4, comm=20, version="4.5.5"), info(0.35 * 0.12, advice="-nt 2")),
        (when(CPU_RUN, ranks=4, comm=20, version="4.6"), info(0.35 * 0.12, advice="-ntmpi 2")),
        (when(ranks=3, gpus=3, pme_ranks=1, comm=20, flags="-npme 1"), info(0.35 * 0.12, advice="-npme 1")),
        (when(TWO_GPUS, pme_ranks=1, comm=20, flags="-npme 1"), info(0.35 * 0.12, advice="-ntmpi 1")),
        (when(FOUR_GPUS, comm=19.9), None),
        (when(FOUR_GPUS, comm=20), info(0.35 * 0.12, 0.2, "-ntmpi 2")),
        (when(TWO_GPUS, comm=40), warning(0.35 * 0.32, advice="-ntmpi 1")),
        (when(FOUR_GPUS, comm=40, says=lost(20.1)), None),
        (when(FOUR_GPUS, comm=40, mpi="MPI", atoms=200_000), None),
        (when(FOUR_GPUS, comm=40, mpi="MPI", atoms=199_999), warning(0.35 * 0.32)),
        (when(PME_RANKS, comm=40, flags="-npme 4"), warning(0.35 * 0.32, advice="-npme 2")),
        (when(ranks=4, gpus=1, comm=40), None),
    ],
    "frequent-coupling": [
        (when(mdp={"nsttcouple": 100}), None),
        (when(mdp={"nsttcouple": 10}), info(slower_steps(0.7, 10), 2 / 12, "nsttcouple = 100")),
        (when(mdp={"nsttcouple": 5, "nstcalcenergy": 50}), warning(slower_steps(0.7, 5, 50))),
        (when(mdp={"nsttcouple": 5, "nstcalcenergy": 5}), None),
        (when(mdp={"nsttcouple": 1}, update="cpu"), info(slower_steps(0.05, 1))),
        (when(mdp={"nstpcouple": 1, "pcoupl": "No"}), None),
        (
            when(mdp={"nstpcouple": 10, "pcoupl": "C-rescale", "tau-p": 1}),
            info(slower_steps(0.7, 10), advice="tau-p = 2"),
        ),
        (
            when(mdp={"nstpcouple": 10, "pcoupl": "Parrinello-Rahman", "tau-p": 2}),
            info(slower_steps(0.7, 10), advice="tau-p = 4"),
        ),
    ],
    "frequent-energies": [
        (when(sums=50, mdp={"nstcalcenergy": 100}), None),
        (when(sums=50, mdp={"nstcalcenergy": 50}), info(slower_steps(1, 50) + 0.3 * 0.25, 2 / 52 + 0.5)),
        (when(mdp={"nstlog": 5}), warning(slower_steps(1, 5), 2 / 7, "nstlog = 100")),
        (when(mdp={"nstlog": 5}, update="cpu"), info(slower_steps(0.3, 5))),
        (when(TWO_GPUS, mdp={"nstlog": 5}, update="cpu", version="2021.7"), warning(slower_steps(1, 5))),
        (when(TWO_GPUS, mdp={"nstlog": 5}, update="cpu", version="2022"), info(slower_steps(0.3, 5))),
        (when(mdp={"nstdhdl": 5}), None),
        (when(mdp={"nstdhdl": 5} | PERTURBED), warning(slower_steps(1, 5))),
        (when(mdp=None, sums=0, calls=2000), warning(slower_steps(0.7, 5), advice="nstpcouple")),
        (when(mdp=None, sums=0, calls=2000, update="cpu"), None),
        (when(mdp=None, bonded_wait=0, calls=2000), warning(slower_steps(1, 5), not_advice="nstpcouple")),
        (when(mdp={"nstlog": 5}, flags="-rerun a.xtc"), None),
    ],
    "frequent-output": [
        (when(write=20, calls=100), warning(0.2 * 0.98, 0.2, "nstxout-compressed = 5000")),
        (when(write=5, calls=5, mdp={"nstxout": 2000}), info(0.05 * 0.9, advice="nstxout = 20000")),
        (when(write=20, calls=4), None),
        (when(timed=False, mdp={"nstxout": 51}), None),
        (when(timed=False, mdp={"nstxout": 50}), warning()),
        (when(CPU_RUN, timed=False, mdp={"nstxout": 50}), info()),
    ],
    "frequent-search": [
        (when(search=30, mdp={"nstlist": 134}), None),
        (when(search=30, mdp={"nstlist": 133}), info(0.6 * 0.3 * 67 / 200, advice="-nstlist 200")),
        (when(search=30, mdp={"nstlist": 100}), info(0.6 * 0.15, 0.15)),
        (when(search=30, mdp={"nstlist": 99}), warning(0.3 * 0.505)),
        (when(search=30, mdp={"nstlist": 50}, wait=30), warning(0.75 * 0.3 * 0.75)),
        (when(search=30, mdp={"nstlist": 50}, update="cpu"), warning(0.15, advice="-nstlist 100")),
        (when(search=30, mdp={"nstlist": 100}, update="cpu"), info(0.09, advice="-nstlist 200")),
        (when(TWO_GPUS, search=15, dd=15, mdp={"nstlist": 100}), warning(0.12, advice="-nstlist 300")),
        (when(CPU_RUN, search=30, mdp={"nstlist": 20}), info(0.09, advice="-nstlist 40")),
        (when(search=30, mdp={"nstlist": 25}, version="2016.6"), warning(0.15, advice="-nstlist 50")),
        (when(search=30, mdp={"nstlist": 20}, version="2018"), warning(0.27, advice="-nstlist 200")),
        (when(search=30, mdp={"nstlist": 20, "tcoupl": "No"}), None),
        (when(timed=False, mdp={"nstlist": 21}), None),
        (when(timed=False, mdp={"nstlist": 20}), info()),
        (when(timed=False, mdp={"nstlist": 20}, flags="-nstlist 20"), warning()),
    ],
    "gpu-unused": [
        (when(CPU_RUN, detected=1, force=60, mesh=20, atoms=3000), warning(0.85 * 0.8, 0.8, "-nb gpu")),
        (when(CPU_RUN, detected=1, force=80, atoms=2999), info(None, 0.8)),
        (when(CPU_RUN, detected=2, ranks=8, timed=False), warning(advice="-ntmpi 2")),
        (when(CPU_RUN, force=80), info()),
        (when(CPU_RUN, force=80, build="disabled"), None),
        (when(CPU_RUN, force=80, build="disabled", script=("--gpus=1", "gmx mdrun")), warning(0.85 * 0.8)),
    ],
    "launch-bound": [
        (when(launch=24.9), None),
        (when(launch=25), info(0.35 * 0.25, 0.25, "GMX_CUDA_GRAPH=1")),
        (when(launch=40, update="cpu"), warning(0.35 * 0.4, advice="-update gpu")),
        (when(launch=40, wait=30), info(0.35 * 0.4 * 0.4)),
        (when(launch=40, says=GRAPHS), None),
        (when(launch=40, says=GRAPHS, bonded="cpu"), warning(0.35 * 0.4, advice="-bonded gpu")),
        (when(launch=40, ranks=2), None),
        (when(launch=40, version="2022.6"), info(None, 0.4, "gpudyno tune")),
        (when(launch=40, pme="cpu"), info()),
        (when(launch=40, mdp={"pull": "true"}), info()),
    ],
    "little-gpu-work": [
        (when(force=30, mdp=PERTURBED, version="2025.4"), warning(0.12, not_advice="-nbfe")),
        (when(pull=19.9), None),
        (when(pull=20), info(0.4 * 0.2, 0.2)),
        (when(pull=48, wait=30), warning(0.4 * 0.48 * 0.6)),
        (when(pull=65, wait=30), warning(0.4 * 0.65)),
        (when(pull=48, wait=30, update="cpu"), info()),
        (when(force=30, bonded="cpu"), None),
        (when(force=30, bonded="cpu", mdp=PERTURBED), warning(0.12, advice="gpudyno tune")),
        (when(force=30, mdp=PERTURBED, version="2026.0"), warning(0.12, advice="-nbfe gpu")),
        (when(force=15, rest=15, says=PLUMED), warning(0.12)),
        (when(TWO_GPUS, atoms=50_000), None),
        (when(TWO_GPUS, atoms=49_999), info(advice="-ntmpi 1")),
        (when(atoms=1000), None),
    ],
    "load-imbalance": [
        (when(FOUR_GPUS, says=lost(5), pme_ranks=1, flags="-pme gpu"), info(0.7 * 0.05, advice="-npme 1")),
        (when(FOUR_GPUS, says=lost(4)), None),
        (when(FOUR_GPUS, says=lost(5)), info(0.7 * 0.05, 0.05, "-ntmpi 2")),
        (when(FOUR_GPUS, says=lost(20), flags="-dlb no"), warning(0.7 * 0.2, advice="-dlb yes")),
        (when(PME_RANKS, says=lost(20), flags="-npme 4"), warning(0.7 * 0.2, advice="-npme 2")),
    ],
    "pme-imbalance": [
        (when(CPU_RUN, ranks=22, threads=1, pme_ranks=4, pme_idle=0, pme_wait=90), None),
        (when(PME_RANKS, pme_idle=5, pme_wait=5), None),
        (when(PME_RANKS, pme_idle=0, pme_wait=40), warning(0.6 * 0.4, 0.4, "-npme 6")),
        (when(PME_RANKS, pme_idle=60), info(0.6 * 0.6 / 4, 0.15, "-npme 2")),
        (when(PME_RANKS, pme_idle=60, says=lost(10, "PP/PME")), info(0.6 * 0.1, 0.1)),
        (when(PME_RANKS, pme_idle=0, pme_wait=90), warning(0.6 * 0.9, advice="-npme 8")),
        (when(TWO_GPUS, pme_ranks=1, pme_idle=5, pme_wait=29.9), warning(0.3 * 0.7 / 2, 0.5, "-ntmpi 4")),
        (when(TWO_GPUS, pme_ranks=1, pme_idle=99, pme_wait=29.9), warning(0.3 * 0.7 / 2, 0.5, "-ntmpi 4")),
        (when(TWO_GPUS, pme_ranks=1, pme_idle=99, pme_wait=30.1), None),
        (when(TWO_GPUS, pme_ranks=1, pme_idle=29.9, pme_wait=10, direct=False), None),
        (
            when(TWO_GPUS, pme_ranks=1, pme_idle=30.1, pme_wait=10, direct=False),
            info(0.3 * 0.301 / 2, 0.301 / 2, "-ntmpi 4"),
        ),
        (when(FOUR_GPUS, pme_ranks=1, pme_idle=80), None),
        (when(FOUR_GPUS, pme_ranks=1, pme_idle=80, direct=False), info(0.3 * 0.2)),
        (when(ranks=5, gpus=5, pme_ranks=1, pme_idle=80, direct=False), None),
        (when(FOUR_GPUS, pme_ranks=1, pme_idle=20, pme_wait=20), None),
        (when(FOUR_GPUS, pme_ranks=1, pme_idle=20, pme_wait=21), info(0.3 * 0.21, 0.21)),
        (when(FOUR_GPUS, pme_ranks=1, pme_idle=20, pme_wait=21, mpi="MPI"), None),
    ],
    "pme-on-cpu": [
        (when(pme="cpu", mesh=3), None),
        (when(pme="cpu", mesh=50), warning(0.8 * 0.5, 0.5, "-pme gpu")),
        (when(pme="cpu", mesh=50, wait=30, update="cpu"), info()),
        (when(pme="mixed", fft=20, wait=30), warning(0.8 * 0.2)),
        (when(FOUR_GPUS, pme="cpu", mesh=50), warning(0.4, advice="-npme 1")),
        (when(pme="cpu", mesh=50, ranks=8, gpus=8), warning(0.2)),
        (when(FOUR_GPUS, pme="cpu", timed=False), warning()),
        (when(pme="cpu", timed=False, ranks=5, gpus=5), info()),
        (when(pme="cpu", timed=False, mdp={"pme-order": 6}), info(advice="pme-order = 4")),
    ],
    "risky-release": [
        (when(ranks=3, gpus=3, version="2022.5"), info()),
        (when(ranks=3, gpus=3, version="2022.6"), None),
        (when(TWO_GPUS, version="2022.5"), None),
        (when(TWO_GPUS, version="2023.2", bonded="cpu"), info()),
        (when(TWO_GPUS, version="2023.3", bonded="cpu"), None),
        (when(TWO_GPUS, version="2023.2", bonded="cpu", direct=False), None),
        (when(says=PLUMED), info(advice="-update cpu")),
        (when(says=PLUMED, update="cpu"), None),
    ],
    "shared-gpu": [
        (when(MULTIDIR, detected=1, wait=60), None),
        (when(MULTIDIR, detected=2, wait=60), warning(0.7 * 0.6 / 2, 0.6)),
        (when(MULTIDIR, detected=2, timed=False), warning()),
        (when(says="This is simulation 0 out of 2\nPP:0,PP:1", detected=4, wait=60), None),
        (when(says="PP:0,PP:0", detected=2, wait=60), None),
    ],
    "slow-build": [
        (when(CPU_RUN, says=SSE, force=60, mesh=20), warning(0.3 * 0.8, 0.75 * 0.8)),
        (when(CPU_RUN, says=SSE.replace("SSE2", "None"), force=80), warning(0.65 * 0.8, 0.94 * 0.8)),
        (when(CPU_RUN, says=SSE.replace("SSE2", "AVX_256"), force=80), None),
        (when(says=SSE, force=20, wait=30), None),
    ],
    "staged-communication": [
        (when(TWO_GPUS, timed=False, direct=False, version="2025.0"), warning(advice="unset")),
        (when(TWO_GPUS, timed=False, direct=False, version="2024.6"), warning(not_advice="unset")),
        (when(TWO_GPUS, comm=20), None),
        (
            when(TWO_GPUS, comm=20, copy_wait=40, direct=False),
            warning(0.1 + 0.08, 0.4, "GMX_ENABLE_DIRECT_GPU_COMM=1"),
        ),
        (when(TWO_GPUS, comm=20, sums=20, direct=False, update="cpu"), info(0.05, 0.2)),
        (when(TWO_GPUS, timed=False, direct=False), warning()),
        (when(TWO_GPUS, timed=False, direct=False, update="cpu"), info()),
        (when(TWO_GPUS, comm=20, direct=False, build="OpenCL"), None),
        (when(TWO_GPUS, comm=20, pme_ranks=1, version="2025.0"), warning(0.18)),
        (when(TWO_GPUS, comm=20, pme_ranks=1, version="2025.1"), None),
        (when(ranks=2, gpus=1, comm=20, direct=False), None),
    ],
    "too-few-threads": [
        (when(threads=8, cores=11, force=60), None),
        (when(threads=8, cores=12, force=60), warning(0.7 * 0.6 / 3, 0.6 / 3, "-ntomp 12")),
        (when(threads=8, cores=64, force=60), warning(0.7 * 0.3, advice="-ntomp 16")),
        (when(threads=8, cores=64, force=40, search=20, wait=30), info(0.7 * 0.1)),
        (when(threads=8, cores=32, detected=4, force=60), None),
        (when(threads=8, cores=64, force=60, flags="-pinoffset 8"), None),
        (when(threads=4, force=60), None),
        (when(threads=3, cores=5, force=60), warning(0.7 * 0.6 * 5 / 8, advice="-ntomp 8")),
        (when(threads=3, cores=6, force=60), warning(0.7 * 0.3, advice="-ntomp 6")),
        (when(threads=3, force=60, version="2021.7"), None),
        (when(threads=3, timed=False, version="2022"), info()),
        (when(threads=3, timed=False, bonded="cpu"), warning()),
        (when(threads=4, cores=64, timed=False), None),
    ],
    "too-many-ranks": [
        (when(ranks=2, threads=8, comm=10, launch=20), warning(0.8 * 0.2, 0.3, "-ntomp 16")),
        (when(ranks=4, comm=20, wait=30), info(0.8 * 0.2 * 0.5, advice="-ntomp 32")),
        (when(ranks=4, comm=20, wait=30, update="cpu"), info(0.8 * 0.2 * 0.2)),
        (when(ranks=4, comm=20, pme="cpu", update="cpu"), warning(0.8 * 0.2 * 0.6)),
        (when(ranks=4, gpus=2, comm=40), None),
        (when(ranks=5, gpus=2, comm=40), warning(0.8 * 0.4 * 0.3, advice="-ntmpi 2")),
        (when(ranks=6, gpus=2, timed=False, update="cpu"), None),
        (when(ranks=7, gpus=2, timed=False, update="cpu"), info()),
        (when(ranks=8, gpus=2, timed=False, update="cpu"), warning()),
        (when(ranks=8, gpus=2, timed=False, update="cpu", pme="cpu"), info()),
    ],
    "update-on-cpu": [
        (when(update="cpu", moves=3), None),
        (when(update="cpu", moves=20, rest=10), warning(0.8 * 0.25, 0.3, "-update gpu")),
        (when(update="cpu", moves=20, rest=40), warning(0.8 * 0.3)),
        (when(update="cpu", moves=20, pme="cpu"), info(0.8 * 0.1)),
        (when(update="cpu", timed=False), warning()),
        (when(update="cpu", timed=False, pme="cpu"), info()),
        (when(update="cpu", timed=False, mdp={"tcoupl": "Nose-Hoover"}), info(advice="tcoupl = v-rescale")),
        (when(CPU_RUN, moves=20), None),
    ],
}
FAILURES = {
    "run-failed": [
        (when(flags="-ntmpi 4 -pme gpu"), error(advice="-npme 1")),
        (when(flags="-ntmpi 1 -pme gpu"), None),
        (when(flags="-ntmpi 4 -pme gpu -npme 1"), None),
        (when(flags="-nb gpu", build="disabled"), error()),
        (when(flags="-nb gpu"), None),
        (when(error="Out of memory"), error()),
    ]
}


@each_case(CASES)
def test_rule(code, arguments, expected):
    check(log, code, arguments, expected)


def test_a_healthy_run_has_no_finding():
    assert not explained(log(wait=80)).findings


@each_case(FAILURES)
def test_failure(code, arguments, expected):
    check(failed, code, arguments, expected)


@pytest.mark.parametrize(
    ("footer", "ns_a_day"),
    [
        ("(ns/day) (hour/ns)\nPerformance: 17.280 1.389", 17.28),
        ("(ns/day) (hour/ns)\nPerformance: 0.101 238.000", 0.101),
        ("(ns/day) (hour/ns)\nPerformance: 0.099 243.000", 24 / 243),
        ("(Mnbf/s) (GFlops) (ns/day) (hour/ns)\nPerformance: 900.100 50.200 17.280 1.389", 17.28),
        (
            # 10,000 steps of 2 fs in 100 s
            "Writing checkpoint, step 10000 at Mon Jan 6 23:59:00 2025\n"
            "Writing checkpoint, step 20000 at Tue Jan 7 00:00:40 2025",
            17.28,
        ),
    ],
    ids=["usual", "slow", "very slow", "flops first", "checkpoints"],
)
def test_speed_is_in_ns_a_day(footer, ns_a_day):
    rate = run_of(f"{log(timed=False)}{footer}\n").rate
    assert (rate.value, rate.unit) == (pytest.approx(ns_a_day, rel=1e-5), "ns/day")


def test_the_steps_of_a_run_with_graphs_come_from_its_speed():
    assert run_of(log(says=GRAPHS, steps=100)).steps == 10_000


def test_a_box_that_cannot_be_divided_gets_two_thirds_of_the_ranks():
    text = failed("There is no domain decomposition for 24 ranks that is compatible", "-ntmpi 24")
    assert any("-ntmpi 16" in finding.try_ for finding in explained(text).findings)


@pytest.mark.parametrize(("percent", "quoted"), [(0.99, False), (1, True)])
def test_a_row_is_evidence_from_one_percent(percent, quoted):
    finding = finding_of(log(search=30, dd=percent, mdp={"nstlist": 20}), "frequent-search")
    assert any("Domain decomp." in line.text for line in finding.evidence) == quoted
