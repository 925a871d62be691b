"""A batch script, given beside the log of the job that it started."""

import re
from collections.abc import Iterator

from gpudyno.model.app import APPS, spec
from gpudyno.model.job import JobScript
from gpudyno.readers import health
from gpudyno.readers.log import Log

_SLURM = "\n#SBATCH "
SIGNATURES = (_SLURM, "\n#PBS ", "\n#!/", "\n#! /")
LANDMARKS = health.LANDMARKS  # a job's output may only quote a script


def read(log: Log) -> Iterator[JobScript]:
    for_slurm = _SLURM in log.text
    if log.text.lstrip().startswith("#") and (for_slurm or _starts_an_application(log)):
        written = log.original.removeprefix("\ufeff").replace("\r\n", "\n")  # sbatch refuses DOS line ends
        # A paste adds these spaces. The script that ran had none, or its lines would have broken there.
        written = re.sub(r"(?m)(?<=\\)[ \t]+$", "", written.replace("\xa0", " "))
        text = written if written.lstrip().startswith("#") else log.text[1:]
        yield JobScript(source=log.source, text=text, for_slurm=for_slurm)


def _starts_an_application(log: Log) -> bool:
    """A folder's other scripts are no batch scripts."""
    programs = "|".join(spec(app).program for app in APPS)
    is_shell = re.match(r"\s*#!.*sh\b", log.text) or "\n#PBS " in log.text
    return bool(is_shell and log.find(rf"^[^#\n]*(?<![\w.-])(?:{programs})(?![\w./-])"))
