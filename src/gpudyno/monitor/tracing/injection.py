"""Builds the tracer's library, and has CUDA's driver load it into the job."""

import hashlib
import os
import platform
import shutil
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from gpudyno.external import run_program
from gpudyno.launch.launchers import find_launch
from gpudyno.machine.folders import NoHomeError, user_cache
from gpudyno.model.errors import GpudynoError
from gpudyno.monitor.watch.mpi_nodes import MpiNodes
from gpudyno.runners.open_mpi import is_open_mpi

INJECTION = "CUDA_INJECTION64_PATH"

_OPEN_MPI_LIST = "OMPI_MCA_mca_base_env_list"
_FLAGS = "-O2", "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", "-x", "c", "-", "-ldl"


def with_tracer(
    words: list[str], environment: dict[str, str], shared: Path | None
) -> tuple[list[str], dict[str, str]]:
    """The command and the environment to start it with. `shared` is a folder that all nodes see."""
    if environment.get(INJECTION):
        raise GpudynoError(f"another profiler is attached to the job, as {INJECTION} is set")
    folders = [shared, Path(tempfile.gettempdir(), f"gpudyno-{os.geteuid()}")]
    with suppress(NoHomeError):
        folders.insert(1, user_cache() / "gpudyno")
    environment = environment | {INJECTION: str(built(*(folder.absolute() for folder in folders if folder)))}
    launch = find_launch(words)
    # Open MPI passes no variables to other hosts unless it is told to, and refuses to be told in two ways.
    if launch and MpiNodes(words, environment).hosts and is_open_mpi(shutil.which(launch.head[-1])):
        if listed := environment.get(_OPEN_MPI_LIST):
            return words, environment | {_OPEN_MPI_LIST: f"{listed};{INJECTION}"}
        if "mca_base_env_list" not in words:
            return [*launch.head, "-x", INJECTION, *launch.options, *launch.rest], environment
    return words, environment


def built(*folders: Path) -> Path:
    """In the first of the folders that has it or can take it. All nodes of a job must see that folder."""
    text = files(__package__).joinpath("tracer.c").read_text()
    build = hashlib.sha256(f"{text}{platform.machine()}{platform.libc_ver()}".encode()).hexdigest()[:16]
    for folder in folders:
        library = folder / f"tracer-{build}.so"
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The job runs this code, so it must be the user's own.
            if library.is_file() and library.stat().st_uid == folder.stat().st_uid == os.geteuid():
                return library
            if folder.stat().st_uid == os.geteuid() and os.access(folder, os.W_OK):
                return _compile(text, library)
    raise GpudynoError(f"the tracer cannot be written to {folders[-1]}; set XDG_CACHE_HOME to another folder")


def _compile(text: str, library: Path) -> Path:
    choices = (os.environ.get("CC", "").split(), ["cc"], ["gcc"], ["clang"])
    if not (compilers := [words for words in choices if words and shutil.which(words[0])]):
        raise GpudynoError("no C compiler was found to build the tracer; load a gcc module, or set CC")
    # Ranks that start together all build it.
    draft = library.with_suffix(f".{platform.node()}.{os.getpid()}")
    try:
        for compiler in compilers:
            done = run_program([*compiler, *_FLAGS, "-o", draft], stdin=text, timeout_s=60)
            if not done.returncode:
                return draft.replace(library)
    finally:
        draft.unlink(missing_ok=True)
    said = next((line for line in done.stderr.splitlines() if "error" in line), done.stderr.strip())
    raise GpudynoError(f"{compiler[0]} could not build the tracer: {said}")
