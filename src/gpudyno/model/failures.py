"""What the errors that end GPU jobs mean, whichever program printed them."""

import re
import textwrap
from functools import lru_cache
from typing import NamedTuple

from gpudyno.model.finding import Shell


class Cause(NamedTuple):
    pattern: str  # in lower case
    summary: str
    advice: str

    def summary_of(self, error: str) -> str:
        """An error whose cause is not known must speak for itself."""
        if self.pattern:
            return self.summary
        words = textwrap.shorten(
            re.sub(r"(?i)^\s*(?:fatal )?error: ", "", error), _LONGEST_QUOTE, placeholder=" ..."
        )
        return f"{self.summary} {words}{'' if words.endswith(('.', '!', '?')) else '.'}"


_LONGEST_QUOTE = 200
UNEXPLAINED = Cause(
    "", "The run stopped with this error:", "mend what the error names, then run the same line again"
)
# Hosts are often called gpu012 or gpu-node, so that word counts only on its own.
_GPU = r"(?:cuda|cupy|cumem|\bhip|\bgpus?\b(?!-)|gpubuffer|cublas|cudnn|cufft|nccl)"
_KERNEL_LOG = Shell("sudo dmesg | gpudyno explain -  # on that node")
_REBUILD = "build it for this GPU, or install a build that includes it; gpudyno bench --list names the GPU"

BLOWN_UP = Cause(
    r"too many lincs warnings|error.{0,20}(?:lost atoms|atoms moving too fast|constraint failure in rattle|"
    r"out of range atoms)|simulation unstable|coordinate resetting \(shake\) cannot|etot = nan",
    "Most likely the system blew up, which is not a fault of the launch line.",
    "minimise and equilibrate it further, and check the time step",
)
TOO_MANY_DOMAINS = Cause(
    r"there is no domain decomposition for|contains a large prime factor",
    "The box cannot be divided among this many ranks.",
    "start fewer ranks, and give each more threads",
)
HOST_MEMORY = Cause(
    r"oom[-_]kill|exceeded (?:\w+ )?memory limit|tasks? [\d,-]+: out of memory|"
    r"out of memory: kill(?:ed)? process|defaultcpuallocator: (?:can't allocate|not enough) memory",
    "The job needed more of the host's memory than it was allowed. The GPU's memory is not the cause.",
    "ask for more with sbatch --mem",
)

# The first that matches counts.
CAUSES = (
    Cause(
        rf"{_GPU}.{{0,200}}out.?of.?memory|out of memory.{{0,60}}{_GPU}|cudaerrormemoryallocation|"
        r"(?:cuda|cudauvm|hip|sycl\w*) memory space failed to allocate|oom when allocating tensor|"
        r"resource_exhausted: (?:out of memory|failed to allocate (?!.*\bhost\b))|"
        r"cu(?:blas|dnn|fft|sparse)_\w*alloc_failed|"
        r"out of memory.{0,60}device memory|free memory on device.{0,60}is less than desired|"
        r"cl_mem_object_allocation_failure|insufficient memory on accelerator|cuda driver error 2\b|"
        r"kokkos failed to allocate memory.*(?:cuda|hip)|no available memory for the cache blocks",
        "The GPU's memory ran out.",
        "make the batch or the system smaller, or spread it over more GPUs; gpudyno check --leftovers shows "
        "if another process holds memory",
    ),
    Cause(
        r"driver version is insufficient|driver on your system is too old|(?:cudaerror|cuda_error_)"
        r"(?:insufficient_?driver|unsupported_?ptx_?version)|ptx was compiled with an unsupported toolchain|"
        r"unsatisfied condition: cuda>=|cuda driver error (?:35|222)\b",
        "The node's NVIDIA driver is too old for the CUDA release that the program was built with, or the "
        "node has no driver.",
        "use a build for the CUDA version that nvidia-smi shows on that node, or ask for a newer driver",
    ),
    Cause(
        r"driver/library version mismatch|unsupported display driver / cuda driver combination|"
        r"forward compatibility was attempted|system_?driver_?mismatch",
        "The driver's libraries and its kernel module have different versions.",
        "reboot the node after a driver update; in a container, take cuda/compat out of LD_LIBRARY_PATH",
    ),
    Cause(
        r"no kernel image is available|no_?(?:kernel_?image|binary_?)for_?(?:device|gpu)|"
        r"invalid device function|invaliddevicefunction|cuda capability sm_\d+ is not compatible|"
        r"kernels compiled for compute capability|likely mismatch of architecture|"
        r"unable to find code object for all current devices|cuda driver error 209\b|"
        r"gpu library not compiled for this accelerator|rebuild this file with -gpu=cc|"
        r"invalid value for --gpu-architecture|tensilelibrary.{0,80} for gpu arch",
        "The program was built for another GPU architecture than this node's.",
        _REBUILD,
    ),
    Cause(
        r"invalid device symbol",
        "A part of the program's GPU code is missing. Most often it was built for another GPU architecture.",
        _REBUILD,
    ),
    Cause(
        r"torch not compiled with cuda|without (?:gpu package|kokkos) installed",
        "This build of the program lacks the GPU support that the job asks for.",
        "install or load a GPU build of the program",
    ),
    Cause(
        r"no (?:cuda|rocm)-capable device|no (?:cuda|hip) gpus are available|found no nvidia driver|"
        r"(?:cudaerror|cuda_error_|hiperror)no_?device\b|cuda driver error 100\b|libcuda\.so\.1: cannot open|"
        r"because no gpu is detected|(?:unable to|find/)\s?initialize (?:a specified )?accelerator",
        "The program found no GPU.",
        "ask for one with sbatch --gpus=1, and start a container with --nv or --gpus all",
    ),
    Cause(
        r"invalid device ordinal|duplicate gpu detected",
        "The job has fewer GPUs than the program tried to use, or two ranks chose the same one.",
        "start one rank for each GPU, and number GPUs from 0 within the job",
    ),
    Cause(
        r"busy or unavailable",
        "Another process holds the GPU, which allows only one.",
        Shell("gpudyno check --leftovers  # on that node"),
    ),
    Cause(
        r"system not yet initialized|system_?not_?ready",
        "The NVLink fabric is not ready, so CUDA does not start.",
        Shell("sudo systemctl restart nvidia-fabricmanager"),
    ),
    Cause(
        r"uncorrectable (?:ecc|nvlink) error|ecc_?uncorrectable|nvlink_?uncorrectable",
        "The GPU had an error that it could not correct. The hardware is the suspect, not the program.",
        _KERNEL_LOG,
    ),
    BLOWN_UP,
    TOO_MANY_DOMAINS,
    Cause(
        r"periodic box dimensions have changed too much",
        "The box shrank or grew more than Amber's GPU code allows in one run.",
        "go on from the last restart file, in short runs until the density is steady",
    ),
    Cause(
        r"illegal memory access|illegal_?address|illegal address during kernel|"
        r"device-side assert triggered|memory access fault by gpu|"
        r"(?:cuda|hip).{0,80}(?:misaligned address|illegal instruction)|cuda driver error 700\b",
        "A GPU kernel used a bad address or failed a check. The program or its input is the first suspect.",
        "run it with CUDA_LAUNCH_BLOCKING=1 to find the call; if only one GPU fails, run gpudyno stress",
    ),
    Cause(
        r"unspecified launch failure|cuda_error_launch_failed|cuda driver error 719\b",
        "A GPU kernel failed. The program or the GPU may be the cause, and the kernel log tells which.",
        _KERNEL_LOG,
    ),
    Cause(
        r"watchdog caught collective operation timeout",
        "A rank did not reach a collective operation in time. It had died, was still busy, or took another "
        "path through the program.",
        "look for the first error of any rank; if there is none, run again with NCCL_DEBUG=INFO",
    ),
    Cause(
        r"(?:qos|assoc)(?:max|grp|min)\w+|job violates accounting/qos policy|requested time limit is invalid",
        "Slurm refused the job, as it asks for more than a limit of its account or partition allows.",
        Shell("sacctmgr show qos; scontrol show partition  # they list the limits"),
    ),
    Cause(
        r"requested node configuration is not available|invalid generic resource \(gres\) specification",
        "Slurm refused the job, as no node of its partition has the GPUs, cores or memory that it asks for.",
        Shell("sinfo -o '%P %G %c %m'  # lists what the nodes have"),
    ),
    HOST_MEMORY,
)


@lru_cache(maxsize=4096)  # the logs of a folder share most of their lines
def cause_of(text: str) -> Cause | None:
    text = text.lower()
    # Slurm's and the kernel's lines name a host or a program, and either may be called cuda.
    return next((cause for cause in (HOST_MEMORY, *CAUSES) if re.search(cause.pattern, text)), None)
