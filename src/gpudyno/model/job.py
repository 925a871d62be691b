"""The batch script that started a run."""

from gpudyno.model.finding import Evidence
from gpudyno.model.record import Record

NOT_CORRECTED = "The batch script was not corrected, as "  # starts a note on a run or on its next command


class BatchJob(Record, frozen=True, kw_only=True):
    """What the script asked Slurm for."""

    source: str
    command: str  # the line that started the run, as written
    nodes: int | None = None
    tasks: int | None = None
    cpus_per_task: int | None = None
    gpus: int | None = None  # over all nodes
    exclusive: bool = False
    shared: bool = False  # whether other runs of the script go on at the same time
    evidence: tuple[Evidence, ...] = ()  # its requests for tasks, CPUs and GPUs


class JobScript(Record, frozen=True, kw_only=True):
    """Not part of a report, as a script may hold anything."""

    source: str
    text: str
    for_slurm: bool = True  # another script does not tell us what the job was given
