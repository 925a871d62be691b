"""A Slurm batch script: what it asks for, and edits that leave the rest as it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from gpudyno.launch.options import option
from gpudyno.model.accounting import hosts_in
from gpudyno.model.finding import Evidence
from gpudyno.model.job import BatchJob

NODES, TASKS, TASKS_A_NODE = ("--nodes", "-N"), ("--ntasks", "-n"), ("--ntasks-per-node", "--tasks-per-node")
CPUS_A_TASK, CPUS_A_GPU, GPUS_A_TASK = ("--cpus-per-task", "-c"), ("--cpus-per-gpu",), ("--gpus-per-task",)
GPUS, GPUS_A_NODE, GRES = ("--gpus", "-G"), ("--gpus-per-node",), ("--gres",)

_HOSTS = ("--nodelist", "-w")
# Only the last part is a count, as a model may be named 2080ti, 1g.5gb or 8000.
_MODEL_AND_COUNT = r"(?::(?![0-9]+$)([^:]+))??(?::([0-9]{1,4}))?"
_DIRECTIVE = "#SBATCH"
_SWITCHES = (
    r"-[hHkOQsvVW]|--(parsable|wait|hold|exclusive|(no-)?requeue|overcommit|oversubscribe|quiet|verbose"
    r"|contiguous|spread-job|no-kill|test-only|use-min-nodes|reboot)"
)
_RESOURCES = r"node|task|cpu|gpu|gres|exclusive| -[NncG]"


@dataclass(frozen=True)
class Script:
    lines: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(tuple(text.rstrip("\n").split("\n")))

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def value(self, names: Sequence[str]) -> str | None:
        """The last directive wins."""
        values = [value for at in self.directives() if (value := option(self._words(at), *names))]
        return values[-1].strip("\"'") if values else None

    def request(self, names: Sequence[str]) -> int | None:
        """The count in an option such as --nodes=2-4 or --gpus=a100:2."""
        match = re.search(r"(?:^|:)([0-9]{1,9})(?:-\d+)?$", self.value(names) or "")
        return int(match[1]) if match else None

    @property
    def nodes(self) -> int | None:
        """As asked for, or as other options imply. None where Slurm is left to decide."""
        tasks, tasks_a_node = self.request(TASKS), self.request(TASKS_A_NODE)
        filled = -(-tasks // tasks_a_node) if tasks and tasks_a_node else 0
        return self.request(NODES) or max(filled, len(hosts_in(self.value(_HOSTS) or ""))) or None

    def gpu_model(self) -> str | None:
        """As in --gres=gpu:a100:2 or --gpus=a100:2."""
        values = (self.value(names) for names in (GPUS, GPUS_A_NODE, GPUS_A_TASK, ("--gpus-per-socket",)))
        asked = [self._gres(), *(re.fullmatch(_MODEL_AND_COUNT, f":{value}") for value in values if value)]
        return next((each[1] for each in asked if each and each[1]), None)

    def variables(self, name: str) -> dict[str, str]:
        """Those that a job of this header gets. An array is taken at its first task."""
        job = self.job("", "")
        nodes = job.nodes or 1
        tasks = job.tasks or (self.request(("--ntasks-per-gpu",)) or 0) * (job.gpus or 0)
        first_task = re.match(r"\d+", self.value(("--array", "-a")) or "")
        tasks_a_node = -(-(tasks or nodes) // nodes)
        cpus, times = tasks_a_node * (job.cpus_per_task or 1), f"(x{nodes})" if nodes > 1 else ""
        values = {
            **dict.fromkeys(("JOB_ID", "JOBID"), "0"),
            **dict.fromkeys(("JOB_NUM_NODES", "NNODES"), nodes),
            **dict.fromkeys(("NTASKS", "NPROCS"), tasks),
            "JOB_NAME": self.value(("--job-name", "-J")) or name.rpartition("/")[2],
            "ARRAY_TASK_ID": first_task[0] if first_task else None,
            "NTASKS_PER_NODE": self.request(TASKS_A_NODE),
            "CPUS_PER_TASK": self.request(CPUS_A_TASK),
            "CPUS_PER_GPU": self.request(CPUS_A_GPU),
            "CPUS_ON_NODE": cpus,
            "JOB_CPUS_PER_NODE": f"{cpus}{times}",
            "TASKS_PER_NODE": f"{tasks_a_node}{times}",
            "GPUS": self.value(GPUS),
            "GPUS_PER_NODE": self.value(GPUS_A_NODE),
            "GPUS_ON_NODE": (job.gpus or 0) // nodes,
        }
        exported = re.findall(r"(?:^|,)([A-Za-z_]\w*)=([^,]*)", self.value(("--export",)) or "")
        return {f"SLURM_{key}": str(value) for key, value in values.items() if value} | dict(exported)

    def job(self, source: str, command: str) -> BatchJob:
        nodes, tasks_a_node = self.nodes, self.request(TASKS_A_NODE)
        tasks = self.request(TASKS) or (tasks_a_node and tasks_a_node * (nodes or 1))
        gpus_a_node = self.request(GPUS_A_NODE) or (int(gres[2] or 1) if (gres := self._gres()) else 0)
        gpus = self.request(GPUS) or gpus_a_node * (nodes or 1)
        gpus = gpus or (self.request(GPUS_A_TASK) or 0) * (tasks or 1)
        cpus = self.request(CPUS_A_TASK) or (self.request(CPUS_A_GPU) or 0) * gpus // (tasks or nodes or 1)
        return BatchJob(
            source=source,
            command=command,
            nodes=nodes,
            tasks=tasks,
            cpus_per_task=cpus or None,
            gpus=gpus or None,
            exclusive="--exclusive" in self._requests(),
            evidence=tuple(
                Evidence(text=f"{source}, line {at + 1}: {self.lines[at]}")
                for at in self.directives()
                if re.search(_RESOURCES, self.lines[at])
            ),
        )

    def with_request(self, names: Sequence[str], value: int | str | None) -> Self:
        """Set an option where it stands, or after the last directive. None removes it."""
        if value and self.value(names) == str(value):
            return self
        pattern = rf"\s(?:{'|'.join(names)})(?:[=\s]+|(?=\d))\S+"
        lines: list[str | None] = list(self.lines)
        places = [at for at in self.directives() if option(self._words(at), *names)]
        for at in places:
            line = re.sub(pattern, f" {names[0]}={value}" if value else "", self.lines[at], count=1)
            lines[at] = line if re.match(rf"{_DIRECTIVE}\s+-", line) else None
        if value and not places:
            lines.insert(max(self.directives(), default=0) + 1, f"{_DIRECTIVE} {names[0]}={value}")
        return type(self)(tuple(line for line in lines if line is not None))

    def with_nodes(self, nodes: int) -> Self:
        """Slurm refuses a list of nodes that was written for another count."""
        hosts, script = hosts_in(self.value(_HOSTS) or ""), self
        if hosts and nodes != self.nodes:
            script = self.with_request(_HOSTS, ",".join(hosts[:nodes]) if nodes <= len(hosts) else None)
        return script.with_request(NODES, nodes)

    def with_gpus(self, per_node: int, model: str | None) -> Self:
        """In --gres, beside whatever else that asks for."""
        others = [each for each in (self.value(GRES) or "").split(",") if not re.match(r"$|gpu(:|$)", each)]
        script = self if per_node else self.with_request(("--mem-per-gpu",), None)  # or Slurm refuses the job
        gpus = [":".join(filter(None, ("gpu", model, str(per_node))))] if per_node else []
        return script.with_request(GRES, ",".join([*gpus, *others]) or None)

    def with_options(self, options: Sequence[str]) -> Self:
        """Each as one more directive, after those that it is to outrank."""
        at = max(self.directives(), default=0 if self.lines[0].startswith("#!") else -1) + 1
        return type(self)((*self.lines[:at], *(f"{_DIRECTIVE} {each}" for each in options), *self.lines[at:]))

    def directives(self) -> Iterator[int]:
        """Their places among the lines. Slurm reads none after the first command."""
        for at, line in enumerate(self.lines):
            if line.startswith(_DIRECTIVE):
                yield at
            elif line.strip() and not line.lstrip().startswith("#"):
                return

    def _gres(self) -> re.Match[str] | None:
        asked = (self.value(GRES) or "").split(",")
        return next(
            filter(None, (re.fullmatch(rf"(?:gres[:/])?gpu{_MODEL_AND_COUNT}", each) for each in asked)), None
        )

    def _words(self, at: int) -> list[str]:
        return self.lines[at].removeprefix(_DIRECTIVE).partition("#")[0].split()

    def _requests(self) -> str:
        return " ".join(word for at in self.directives() for word in self._words(at))


def split_options(words: Sequence[str]) -> tuple[list[Sequence[str]], Sequence[str]]:
    """The options of sbatch, each with its value, and the script with its arguments."""
    options: list[Sequence[str]] = []
    while words and words[0].startswith("-"):
        if words[0].startswith("--wrap"):
            return options, ()
        size = 2 if re.fullmatch(r"-\w|--[\w-]+", words[0]) and not re.fullmatch(_SWITCHES, words[0]) else 1
        options.append(words[:size])
        words = words[size:]
    return options, words
