"""Which of mdrun's knobs a version, build and input allow.

Each function gives the obstacle to a knob, or None if the log shows none.
"""

from typing import Literal, NamedTuple

from gpudyno.model.details.gromacs import Feature, GromacsDetails, Release


class Obstacle(NamedTuple):
    kind: Literal["release", "wrong-forces", "build", "input"]
    reason: str
    setting: str | None = None  # of the .mdp file, that would remove it

    def __str__(self) -> str:
        return self.reason


Condition = tuple[object, Obstacle | str]  # a bare reason lies in the input

MOST_THREADS = 32  # of one rank; OpenMP gains nothing beyond
_MOST_RANKS = 10**6
_DYNAMICAL = ("md", "md-vv", "md-vv-avek", "sd", "bd")
_GPU_BAROSTATS = ("no", "parrinello-rahman", "berendsen", "c-rescale")
_OPENCL = Obstacle("build", "an OpenCL build cannot do it")
_LEAP_FROG = "integrator = md and tcoupl = v-rescale, if the method allows"
_H_BONDS = "constraints = h-bonds, if the force field was made for that"
_FOURTH_ORDER = "pme-order = 4, with a finer fourierspacing for the same accuracy"
_THERMOSTAT = Obstacle("input", "the input uses the Nose-Hoover thermostat", "tcoupl = v-rescale")
_BAROSTAT = Obstacle("input", "the GPU cannot run this barostat", "pcoupl = C-rescale")
_SHAKE = Obstacle("input", "the input uses SHAKE", "constraint-algorithm = lincs")
_NO_GROUPS = Obstacle("input", "with several ranks it needs constraints = h-bonds", _H_BONDS)
_MANY_GPUS = Obstacle("wrong-forces", "on three or more GPUs it could give wrong forces in this release")
_CPU_BONDED = "with bonded work on the CPU it could give wrong forces before GROMACS 2023.3"
# By the words in mdrun's own refusals.
_REFUSED = {"Nose-Hoover": _THERMOSTAT, "SHAKE": _SHAKE, "constraints": _NO_GROUPS, "OpenCL": _OPENCL}
_AGAINST_UPDATE: dict[Feature, Obstacle | str] = {
    "virtual-sites": "the system has virtual sites",
    "frozen-atoms": "the system has frozen atoms",
    "deformation": "the box is deformed or atoms are accelerated",
    "constraint-pulling": "the run pulls with a constraint",
    "essential-dynamics": "the run uses essential dynamics",
    "coupled-constraints": Obstacle("input", "the constraints are coupled, as with all-bonds", _H_BONDS),
    "rerun": "this is a rerun",
    "plumed": "PLUMED with GPU update has given wrong dynamics without any error",
}


def is_dynamical(details: GromacsDetails) -> bool:
    return details.inputs.get("integrator", "md") in _DYNAMICAL


def against_nonbonded(details: GromacsDetails) -> Obstacle | None:
    """-nb gpu"""
    inputs = details.inputs
    return _first(
        (details.gpu_support == "disabled", Obstacle("build", "this build has no GPU support")),
        (details.newest < (4, 6), _newer("it needs GROMACS 4.6 or later")),
        (inputs.get("cutoff-scheme") == "group", "it needs cutoff-scheme = Verlet"),
        ("energy-groups" in details.features, "the input has several energy groups"),
        (inputs.get("integrator", "").startswith("tpi"), "test-particle insertion runs only on the CPU"),
    )


def against_pme(details: GromacsDetails) -> Obstacle | None:
    """-pme gpu. With several ranks it needs -npme 1 as well."""
    inputs = details.inputs
    perturbed_early = details.is_perturbed and details.oldest < (2021, 0)
    return against_nonbonded(details) or _first(
        _since(details, (2018, 0)),
        (inputs.get("coulombtype", "pme") != "pme", "the electrostatics are not plain PME"),
        (inputs.get("pme-order", "4") != "4", Obstacle("input", "it needs pme-order = 4", _FOURTH_ORDER)),
        (inputs.get("vdw-type") == "pme", "LJ-PME runs only on the CPU"),
        (not is_dynamical(details), "it needs a dynamical integrator"),
        (perturbed_early, _newer("free-energy runs need GROMACS 2021 or later for it")),
        _since_with("OpenCL", details, 2019),
        _since_with("SYCL", details, 2022),
        _hip_is_partial(details),
    )


def against_bonded(details: GromacsDetails) -> Obstacle | None:
    """-bonded gpu"""
    return against_nonbonded(details) or _first(
        _since(details, (2019, 0)),
        (details.bonded is None and details.inputs, "the system has no bonded forces that a GPU can take"),
        (details.gpu_support == "OpenCL", _OPENCL),
        _since_with("SYCL", details, 2023),
        (not is_dynamical(details), "it needs a dynamical integrator"),
        ("rerun" in details.features, "this is a rerun"),
        (details.inputs.get("mts") == "true", "the input uses multiple time stepping"),
        _hip_is_partial(details),
    )


def against_update(details: GromacsDetails, *, pp_ranks: int = 1, pme_ranks: int = 0) -> Obstacle | None:
    """-update gpu, with that many ranks of each kind. Separate PME ranks must then be on a GPU."""
    inputs, features = details.inputs, details.features
    decomposed = pp_ranks + pme_ranks > 1
    refusals = [
        refusal
        for refusal in details.update_refusals
        if (decomposed or "Domain decomposition" not in refusal) and "must run on the GPU" not in refusal
    ]
    integrator = inputs.get("integrator", "md")
    not_md = Obstacle("input", f"it needs integrator = md, and this input has {integrator}", _LEAP_FROG)
    return against_nonbonded(details) or _first(
        _since(details, (2020, 0)),
        (details.gpu_support == "OpenCL", _OPENCL),
        _since_with("SYCL", details, 2022),
        _hip_is_partial(details),
        (integrator != "md", not_md),
        (inputs.get("tcoupl") == "nose-hoover", _THERMOSTAT),
        (inputs.get("pcoupl", "no") not in _GPU_BAROSTATS, _BAROSTAT),
        *((feature in features, reason) for feature, reason in _AGAINST_UPDATE.items()),
        (decomposed and "no-update-groups" in features, _NO_GROUPS),
        (inputs.get("constraint-algorithm") == "shake", _SHAKE),
        (inputs.get("mts") == "true", "the input uses multiple time stepping"),
        (inputs.get("swapcoords", "no") != "no", "the run swaps ions"),
        (inputs.get("orire-fc", "0") != "0", "the input has orientation restraints"),
        (inputs.get("epsilon-surface", "0") != "0", "the input has an Ewald surface correction"),
        (
            details.oldest < (2022, 0) and "replica-exchange" in features,
            _newer("replica exchange needs GROMACS 2022 or later for it"),
        ),
        (
            details.oldest < (2021, 0) and details.is_perturbed,
            _newer("free-energy runs need GROMACS 2021 or later for it"),
        ),
        (
            details.newest < (2021, 0) and decomposed and not details.direct_communication,
            _newer("with several ranks GROMACS 2020 allows it only with direct GPU communication"),
        ),
        (pme_ranks and against_pme(details), "separate PME ranks would have to run on a GPU"),
        (refusals, _refused(" ".join(refusals).rstrip("."))),
    )


def against_nstlist(details: GromacsDetails) -> Obstacle | None:
    """-nstlist, which keeps the accuracy only where mdrun may grow the buffer."""
    inputs = details.inputs
    thermostat = inputs.get("tcoupl") != "no" or inputs.get("integrator") in ("sd", "bd")
    return _first(
        _since(details, (5, 0)),
        (inputs.get("cutoff-scheme") == "group", "it needs cutoff-scheme = Verlet"),
        (not is_dynamical(details) or "rerun" in details.features, "every step needs a search here"),
        (inputs.get("verlet-buffer-tolerance", "").startswith("-"), "the input fixes its own buffer"),
        (not thermostat, "without a thermostat mdrun cannot size the buffer"),
    )


def against_graphs(details: GromacsDetails, *, ranks: int = 1) -> Obstacle | None:
    """GMX_CUDA_GRAPH=1. It acts only on steps with update and every force on the GPU."""
    return _first(
        _since(details, (2023, 0)),
        (details.gpu_support not in ("CUDA", None), Obstacle("build", "it needs a CUDA build")),
        (ranks > 1 and not details.thread_mpi, Obstacle("build", "with several ranks it needs thread-MPI")),
    ) or against_update(details, pp_ranks=ranks)


def against_direct_communication(details: GromacsDetails, *, gpus: int) -> Obstacle | None:
    """The variables of `direct_communication`, on that many GPUs."""
    oldest, sycl = details.oldest, details.gpu_support == "SYCL"
    mended = oldest >= (2023, 1) or (not sycl and oldest >= (2022, 6))
    return _first(
        _since(details, (2020, 0) if details.thread_mpi else (2022, 0)),
        (details.gpu_support == "OpenCL", _OPENCL),
        (
            sycl and (details.thread_mpi or oldest < (2023, 0)),
            _newer("SYCL needs GROMACS 2023 and library MPI for it"),
        ),
        _hip_is_partial(details),
        (gpus >= 3 and not mended, _MANY_GPUS),
        (oldest < (2023, 3) and details.bonded == "cpu", Obstacle("wrong-forces", _CPU_BONDED)),
        (details.inputs.get("mts") == "true", "the input uses multiple time stepping"),
        (details.inputs.get("swapcoords", "no") != "no", "the run swaps ions"),
        ("replica-exchange" in details.features, "the run uses replica exchange"),
        (not is_dynamical(details), "it needs a dynamical integrator"),
    )


def direct_communication(details: GromacsDetails) -> dict[str, str]:
    """The variables that switch it on. It is the default from 2025."""
    if details.oldest >= (2025, 0):
        return {}
    if details.oldest >= (2022, 0):
        return {"GMX_ENABLE_DIRECT_GPU_COMM": "1"}
    return {"GMX_GPU_DD_COMMS": "1", "GMX_GPU_PME_PP_COMMS": "1"}


def against_pme_decomposition(details: GromacsDetails, *, fft_on_gpu: bool) -> Obstacle | None:
    """GMX_GPU_PME_DECOMPOSITION=1, for several PME ranks on GPUs. It needs direct communication as well."""
    return against_pme(details) or _first(
        _since(details, (2023, 0) if fft_on_gpu else (2022, 0)),
        (details.thread_mpi or not details.gpu_aware_mpi, Obstacle("build", "it needs a GPU-aware MPI")),
        (fft_on_gpu and not details.multi_gpu_fft, Obstacle("build", "it needs cuFFTMp or HeFFTe")),
    )


def accepts_pp_ranks(pp_ranks: int) -> bool:
    """From 13 PP ranks on, mdrun refuses a count with a prime factor above its 2/3 power."""
    rest, largest = pp_ranks, 2
    while largest < rest:
        rest, largest = (rest, largest + 1) if rest % largest else (rest // largest, largest)
    return pp_ranks < 13 or largest**3 <= pp_ranks**2


def decomposes_well(pp_ranks: int) -> bool:
    """A large prime factor leaves only slabs, which are soon thinner than the cut-off."""
    for factor in (2, 3, 5, 7):
        while pp_ranks > 1 and pp_ranks % factor == 0:
            pp_ranks //= factor
    return pp_ranks == 1


def well_decomposed(at_most: int) -> int:
    """The largest such count of PP ranks."""
    return next((ranks for ranks in range(min(at_most, _MOST_RANKS), 1, -1) if decomposes_well(ranks)), 1)


def _since(details: GromacsDetails, release: Release) -> Condition:
    """A bare table may come from several releases. It is an obstacle only if it is one in them all."""
    name = release[0] if release[0] > 2000 else f"{release[0]}.{release[1]}"
    return details.newest < release, _newer(f"it needs GROMACS {name} or later")


def _since_with(api: str, details: GromacsDetails, year: int) -> Condition:
    too_old = details.gpu_support == api and details.oldest[0] < year
    return too_old, _newer(f"{api} needs GROMACS {year} for it")


def _hip_is_partial(details: GromacsDetails) -> Condition:
    return details.gpu_support == "HIP" and details.oldest[0] == 2025, _newer("HIP needs GROMACS 2026 for it")


def _newer(reason: str) -> Obstacle:
    return Obstacle("release", reason)


def _refused(said: str) -> Obstacle:
    like = next((known for words, known in _REFUSED.items() if words in said), Obstacle("input", ""))
    return like._replace(reason=f"mdrun says: {said}")


def _first(*conditions: Condition) -> Obstacle | None:
    found = next((obstacle for holds, obstacle in conditions if holds), None)
    return Obstacle("input", found) if isinstance(found, str) else found
