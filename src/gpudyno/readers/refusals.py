"""What to paste in place of a text that no reader knows."""

from gpudyno.model.app import APPS, spec
from gpudyno.readers.log import Log

# What the text seems to be, by a pattern, and what would be read.
_NEAR_MISSES = {
    r"\A\s*#!.*sh\b|\n#PBS ": "it is a script, and it starts no program whose log gpudyno reads",
    r"\A\s*#(?:BSUB|\$) -": "it is a batch script with no #! line; add one, such as #!/bin/bash",
    r"\nGPU0 .*(?:GPU1|CPU Affinity)|<topology": "it is a node's topology; use gpudyno topo FILE",
    r"JobID\b.*(?:Elapsed|State)": "it is Slurm's accounting; use gpudyno audit FILE",
    r"inband message|[Ff]abric [Mm]anager": "it is the fabric manager's log; give the output of sudo dmesg",
    r" controller(?: \[\w+\])?: NVIDIA": "it shows no PCIe link; give the output of sudo lspci -vv",
    r"AMD-?SMI": "amd-smi's output is not read; give that of rocm-smi -a, or run gpudyno check",
    r"\d MiB, |\d %, |\[MiB\]": "it is not a whole CSV with a health column; use nvidia-smi -q",
    r"\nGPU \d+: .*\(UUID": "it only lists the GPUs; give the output of nvidia-smi -q",
    r"\"DCGM (?:GPU )?Diagnostic\"": "it is dcgmi's JSON; give the table that dcgmi diag prints without -j",
    r"(?:\n\d+(?: [\d.]+){1,8}(?=\n)){2}": "its rows have no header, so their unit is unknown; paste it too",
    r"\nLoop time of \d|\nPerformance: [\d.]+ (?:ns|tau)/day, |DBCSR STATISTICS|HPL MxP Result": (
        "it is a piece of a log, and holds no whole result; give the whole file that the program wrote"
    ),
    r"(?:\n.{0,20}:\d\d:\d\d\S* \S+ kernel: .*){2}": (
        "it is a kernel log with no line from a GPU's driver; give the output of nvidia-smi -q"
    ),
    r"(?i)\bepoch\b|\bit/s\b": "it shows no error and no GPU timings; run gpudyno profile -- COMMAND",
}


def near_miss(log: Log) -> str | None:
    start = log.between(0, log.text.rfind("\n", 0, 50_000))
    hints = dict(filter(None, (spec(app).input_hint for app in APPS))) | _NEAR_MISSES
    return next((hint for pattern, hint in hints.items() if start.find(pattern)), None)


def what_is_read() -> tuple[str, str]:
    """Why a text is refused, and what to give instead."""
    return (
        f"it is not the output of {', '.join(spec(app).title for app in APPS)}, SHOC or a network test",
        "For a sick GPU, give the output of nvidia-smi -q or sudo dmesg; for a failed job, its last lines; "
        "for any other slow program, run gpudyno profile -- COMMAND",
    )
