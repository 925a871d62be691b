"""The watch section of a report: what each node's cards and the job's processes did."""

from collections.abc import Iterator
from typing import Literal

from gpudyno.model.health import card_name
from gpudyno.model.load import Load, LoadVerdict
from gpudyno.model.machine import Card
from gpudyno.model.record import Record
from gpudyno.model.units import counted

Target = Literal["command", "pid", "job", "node"]
Library = Literal[
    "openmm", "pytorch", "jax", "tensorflow", "cupy", "matrix"
]  # "matrix" is cuBLAS or its like

USUAL_START_UP_S = 30


class CardUser(Record, frozen=True, kw_only=True):
    pid: int  # as the driver numbers it
    name: str | None = None
    user: str | None = None
    in_job: bool | None = None  # None where a container hides which process it is
    memory_bytes: int | None = None  # the most it held
    utilisation: float | None = None  # the most, known only while the card was shared


class CardWatch(Record, frozen=True, kw_only=True):
    card: Card
    verdict: LoadVerdict
    given: bool = True  # the job used it, or was free to
    load: Load  # start-up left out
    energy_j: float | None = None  # this and what follows cover the whole watch
    peak_memory_bytes: int | None = None
    peak_temperature_c: float | None = None
    throttling: tuple[str, ...] = ()  # every reason seen, harmful or not
    slowest_link: str | None = None  # if below its best under load
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    xids: tuple[int, ...] | None = None
    lost: str | None = None
    users: tuple[CardUser, ...] | None = None
    timeline: tuple[Load, ...] = ()


class ProcessWatch(Record, frozen=True, kw_only=True):
    """Averages over the `seconds` for which it lived after start-up."""

    pid: int
    name: str
    seconds: float
    threads: int
    busy_threads: float  # those that ran or wanted to
    cores: float  # CPU seconds a second
    waiting_threads: float | None = None  # ready to run, but with no core free
    cpus: str | None = None  # where its busy threads may run, as a CPU list
    written_bytes: int | None = None  # to disk, over the whole watch
    local_rank: int | None = None  # as its launcher numbered it; children inherit the number
    libraries: tuple[Library, ...] | None = None  # known only for a process that has opened a GPU

    @property
    def use(self) -> str:
        return f"{self.cores:.1f} cores for {counted(round(self.busy_threads), 'busy thread')}"

    @property
    def waiting_share(self) -> float | None:
        """Of the time in which its threads wanted to run. Unknown for a process that hardly did."""
        if self.waiting_threads is None or self.cores + self.waiting_threads < 0.02:
            return None
        return self.waiting_threads / (self.cores + self.waiting_threads)


class CpuLoad(Record, frozen=True, kw_only=True):
    start_s: float
    seconds: float
    cores: float


class NodeWatch(Record, frozen=True, kw_only=True):
    host: str
    seconds: float
    start_up_s: float
    judged_s: float
    cpu_count: int | None = None
    cores: float | None = None  # that the whole job used, start-up left out
    allocated: bool = False  # Slurm gave the job its cards
    ranks: int | None = None  # that this sampler stands for, when each rank ran `watch`
    cards: tuple[CardWatch, ...] = ()
    processes: tuple[ProcessWatch, ...] = ()
    timeline: tuple[CpuLoad, ...] = ()
    open_files: tuple[str, ...] = ()  # that the job wrote to; dropped once its logs have been read


class Watch(Record, frozen=True, kw_only=True):
    target: Target
    command: str | None = None
    exit_status: int | None = None  # negative for the signal that ended it
    stopped: bool = False  # `profile --stop` ended it
    delegated: bool = False  # this is one rank of several, and rank 0 has the report
    nodes: tuple[NodeWatch, ...] = ()

    def cards(self) -> Iterator[tuple[NodeWatch, CardWatch]]:
        """Those that were the job's."""
        return ((node, card) for node in self.nodes for card in node.cards if card.given)

    def closer_look(self) -> str:
        """The command that tells what telemetry cannot. `profile` traces only NVIDIA's GPUs."""
        if {card.card.vendor for _, card in self.cards()} == {"AMD"}:
            return "gpudyno explain TRACE"
        return f"gpudyno profile -- {self.command or 'COMMAND'}"

    def name_of(self, node: NodeWatch, card: CardWatch) -> str:
        return (f"{node.host} " if len(self.nodes) > 1 else "") + card_name(card.card)
