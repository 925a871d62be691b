"""The first warning on traces of scripts/profile_jobs, as `profile` recorded them on an H100."""

import lzma
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest

import gpudyno
from gpudyno.readers.traces import kineto
from tests.support.traces import judged

TRACES = Path(__file__).parents[1] / "data/traces"
# The planted cause, and the speed-up that its fix gave on the same GPU.
PLANTED = {
    "cuda.launch": ("launch-bound", 1.51),
    "cuda.managed": ("transfer-bound", 412),
    "cuda.occupancy": ("little-gpu-work", 12.3),
    "cuda.small_grid": ("little-gpu-work", 61.5),
    "cuda.sync": ("frequent-sync", 1.43),
    "cuda.unhidden": ("transfer-bound", 0.90),
    "cupy.allocation": ("frequent-allocation", 1.26),
    "cupy.fp64": ("double-precision", 0.35),
    "cupy.late_rank": ("load-imbalance", 0.16),
    "cupy.round_trip": ("transfer-bound", 211),
    "jax.launch": ("launch-bound", 11.2),
    "jax.slow_data": ("waiting-for-input", 128),
    "jax.sync": ("frequent-sync", 9.85),
    "openmm.reports": ("cpu-bound", 4.57),
    "torch.allocation": ("frequent-allocation", 0.90),
    "torch.cpu_work": ("cpu-bound", 3.79),
    "torch.fp32": ("tensor-cores-unused", 7.96),
    "torch.fp64": ("double-precision", 0.98),
    "torch.launch": ("launch-bound", 16.6),
    "torch.loader": ("waiting-for-input", 3.71),
    "torch.pageable": ("transfer-bound", 1.81),
    "torch.slow_disk": ("waiting-for-input", 4.77),
    "torch.sync": ("frequent-sync", 0.55),
}


def explained(name):
    report = gpudyno.explain(TRACES / f"{name}.json.xz")
    (trace,) = report.traces
    assert trace.busy + sum(each.share for each in trace.idle) == pytest.approx(1)
    return report, [found for found in report.findings if found.severity != "info"]


@pytest.mark.parametrize("name", PLANTED)
def test_the_first_warning_names_the_cause_and_bounds_the_gain(name):
    code, gain = PLANTED[name]
    first = explained(name)[1][0]
    assert first.code == code
    assert gain <= first.gain_limit
    assert (first.changes != "nothing") == (code in ("double-precision", "tensor-cores-unused"))


@pytest.mark.parametrize(
    "name", sorted(file.name.removesuffix(".json.xz") for file in TRACES.glob("*healthy*"))
)
def test_a_healthy_job_gets_no_warning(name):
    report, warnings = explained(name)
    assert report.traces[0].long_enough
    assert warnings == []


@pytest.mark.parametrize(
    ("name", "line", "fix"),
    [
        ("torch.loader", "torch_jobs.py, line 76, in __getitem__", "num_workers"),
        ("torch.sync", "torch_jobs.py, line 103, in step", ".item()"),
        ("torch.pageable", "torch_jobs.py, line 135", "pin_memory"),
        ("jax.slow_data", "jax_jobs.py, line 36, in make", "jax.device_put"),
        ("openmm.reports", "openmm_jobs.py", "getState"),
        ("cupy.late_rank", "cupy_jobs.py, line 53, in step", "every rank"),
    ],
)
def test_it_names_the_users_line_and_the_frameworks_fix(name, line, fix):
    first = explained(name)[1][0]
    assert any(line in each.text for each in first.evidence)
    assert fix in first.try_


def test_it_says_who_waits_for_whom():
    assert "rank 0 must wait for rank 1" in explained("cupy.late_rank")[1][0].summary


def test_ranks_on_one_gpu_are_promised_about_what_even_work_gained():
    assert explained("cupy.late_rank")[1][0].gain == pytest.approx(PLANTED["cupy.late_rank"][1], abs=0.05)


@pytest.mark.parametrize(("name", "late"), [("cupy.late_rank", True), ("cupy.healthy_ranks", False)])
def test_a_late_rank_shows_without_the_python_stacks(name, late):
    data = lzma.decompress((TRACES / f"{name}.json.xz").read_bytes())
    (file,) = kineto.read(BytesIO(data), name, data[:4096])
    windows = [replace(each, samples=each.samples[:0], awake={}) for each in file.windows]
    assert any("rank 0 must wait for rank 1" in each.summary for each in judged(*windows).findings) == late


def test_the_page_draws_the_split_and_a_timeline():
    page = gpudyno.draw(explained("torch.pageable")[0], "html")
    assert page.count("<svg") == 2
    assert "A few steps on GPU 0" in page
