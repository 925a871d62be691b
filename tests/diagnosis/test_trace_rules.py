"""Each rule for traces on both sides of its threshold."""

import pytest
from msgspec.structs import replace

import gpudyno
from gpudyno.diagnosis.engine import diagnose
from gpudyno.model.load import Load
from gpudyno.model.machine import Card
from gpudyno.model.watch import CardWatch, NodeWatch, Watch
from gpudyno.traces.events import CALL, CopyKind, table
from tests.support.gromacs_logs import PME_ON_CPU
from tests.support.traces import H100, NCCL, Job, judged, looped, warnings

SGEMM = "ampere_sgemm_128x64_nn"
BACK = CopyKind.TO_HOST

# A step as a function of one figure, then a figure that warns and one that does not.
CASES = {
    "waiting-for-input": (lambda job, us: job.work(us).copy(10).launch(30_000).wait(), 6500, 5500),
    "cpu-bound": (lambda job, us: job.work(us).launch(30_000).wait(), 11_500, 10_000),
    "frequent-sync": (lambda job, us: job.launch(us).wait(took=20), 90, 140),
    "frequent-allocation": (lambda job, us: job.launch(1000).wait("cudaFree", us), 215, 180),
    "launch-bound": (lambda job, us: job.launch(us, call=22), 14, 15.5),
    "transfer-bound": (lambda job, us: job.copy(us).launch(1000), 215, 180),
    "communication-bound": (lambda job, us: job.launch(us, NCCL).launch(1000), 290, 255),
    "tensor-cores-unused": (lambda job, us: job.launch(us, SGEMM).launch(1000), 450, 410),
    "double-precision": (lambda job, us: job.launch(us, "solve(double*, int)").launch(1000), 450, 410),
    "little-gpu-work": (lambda job, blocks: job.launch(1000, blocks=blocks, threads=1024), 44, 45),
}


@pytest.mark.parametrize("code", CASES)
def test_a_warning_starts_at_its_threshold(code):
    step, costly, harmless = CASES[code]
    assert warnings(looped(lambda job: step(job, costly)).events()) == [code]
    assert warnings(looped(lambda job: step(job, harmless)).events()) == []


@pytest.mark.parametrize(
    ("name", "saved"),
    [("thrust::__uninitialized_fill::functor", True), ("FillFunctor<float>", True), ("finite_volume", False)],
)
def test_keeping_an_array_can_also_save_the_kernel_that_fills_it(name, saved):
    events = looped(lambda job: job.launch(500, name).launch(500).wait("cudaFree", 500)).events()
    assert (judged(events).findings[0].gain_limit >= 2) == saved


@pytest.mark.parametrize(
    ("kernel", "limit"),
    [
        ({"threads": 128, "shared": 200 << 10}, "shared memory"),
        ({"threads": 160, "shared": 200 << 10, "registers": 48}, None),
        ({"threads": 256, "shared": 200 << 10}, "shared memory"),
        ({"threads": 288, "shared": 200 << 10}, None),
        ({"threads": 128, "shared": 200 << 10, "name": "nvjet_tst_128x64"}, None),
        ({"threads": 128, "shared": 200 << 10, "registers": 95}, "shared memory"),
        ({"threads": 128, "shared": 200 << 10, "registers": 96}, None),
        ({"threads": 96, "shared": 200 << 10, "registers": 96}, "shared memory"),
        ({"threads": 16}, "small blocks"),
        ({"threads": 32, "blocks": 550_000}, "small blocks"),
        ({"threads": 32, "blocks": 450_000}, None),
        ({"threads": 64, "blocks": 550_000}, None),
        ({"threads": 32, "blocks": 132}, "grid"),
    ],
)
def test_few_threads_are_blamed_on_what_limits_them(kernel, limit):
    found = judged(looped(lambda job: job.launch(1000, **kernel)).events()).findings
    assert [each.summary.rpartition("their ")[2] for each in found] == ([f"{limit}."] if limit else [])


@pytest.mark.parametrize("blocks", [20, 64])
def test_small_grids_that_run_side_by_side_fill_the_gpu(blocks):
    events = looped(lambda job: job.launch(1000, blocks=blocks), 400).events()
    assert warnings(events) == ["little-gpu-work"]
    for column in ("start", "end"):
        events.kernels[column] = events.kernels[column][:100].repeat(4)
    events.kernels["end"] += 30_000
    assert warnings(events) == []


@pytest.mark.parametrize(("capability", "fix"), [((6, 0), None), ((7, 0), "FP16"), ((9, 0), "TF32")])
def test_tensor_cores_are_advised_only_as_the_gpu_has_them(capability, fix):
    events = looped(lambda job: job.launch(1000, SGEMM)).events(H100._replace(capability=capability))
    assert [fix in each.try_ for each in judged(events).findings] == ([True] if fix else [])


@pytest.mark.parametrize(
    ("model", "capability", "has_them"),
    [
        ("NVIDIA GeForce GTX 1660 Ti", (7, 5), False),
        ("NVIDIA T1000 8GB", (7, 5), False),
        ("Tesla T4", (7, 5), True),
        ("AMD Instinct MI25", None, False),
        ("AMD Instinct MI250X", None, True),
        ("AMD Radeon RX 6800 XT", None, False),
        ("AMD Radeon RX 7900 XTX", None, True),
    ],
)
def test_some_gpus_lack_the_tensor_cores_of_their_time(model, capability, has_them):
    events = looped(lambda job: job.launch(1000, SGEMM)).events(
        H100._replace(model=model, capability=capability)
    )
    assert warnings(events) == ["tensor-cores-unused"] * has_them


@pytest.mark.parametrize(("capability", "covered"), [((9, 0), False), ((10, 0), True)])
def test_the_bound_follows_the_peak_of_the_tensor_cores(capability, covered):
    events = looped(lambda job: job.launch(1000, SGEMM)).events(H100._replace(capability=capability))
    assert (judged(events).findings[0].gain_limit > 30) == covered


@pytest.mark.parametrize(
    ("model", "capability", "framework", "severity"),
    [
        ("NVIDIA H200", (9, 0), None, "info"),
        ("NVIDIA H200", (9, 0), "pytorch", "warning"),
        ("NVIDIA H20", (9, 0), None, "warning"),
        ("NVIDIA H800 PCIe", (9, 0), None, "warning"),
        ("NVIDIA L40S", (8, 9), None, "warning"),
        ("AMD Radeon Graphics", None, None, "info"),
        ("AMD Radeon Pro VII", None, None, "info"),
        ("AMD Radeon RX 7900 XTX", None, None, "warning"),
    ],
)
def test_a_solvers_fp64_products_warn_only_where_fp64_is_slow(model, capability, framework, severity):
    gpu = H100._replace(model=model, capability=capability)
    events = looped(lambda job: job.launch(1000, "dgemm")).events(gpu, framework=framework)
    assert [each.severity for each in judged(events).findings] == [severity]


@pytest.mark.parametrize(("name", "found"), [("__amd_rocclr_copyBuffer", []), ("copy", ["little-gpu-work"])])
def test_the_grid_of_the_runtimes_own_kernels_is_not_judged(name, found):
    assert warnings(looped(lambda job: job.launch(1000, name, blocks=16)).events()) == found


@pytest.mark.parametrize(
    ("framework", "active", "found"),
    [
        (None, 0.12, ["double-precision"]),
        (None, 0.08, []),
        ("jax", 0.01, ["double-precision"]),
        ("jax", 0.002, []),
    ],
)
def test_the_fp64_units_show_what_a_kernels_name_does_not(framework, active, found):
    report = judged(looped(lambda job: job.launch(1000)).events(framework=framework))
    report = diagnose(replace(report, traces=(replace(report.traces[0], fp64_active=active),)))
    assert [each.code for each in report.findings] == found


@pytest.mark.parametrize(
    ("step", "awake", "code"),
    [
        (lambda job: job.launch(1000).wait().work(5000), 1.0, "cpu-bound"),
        (lambda job: job.launch(1000).wait().work(5000), 0.2, "waiting-for-input"),
        (lambda job: job.launch(1000).copy(10, BACK).wait().work(5000), 0.2, "frequent-output"),
        (lambda job: job.copy(10).launch(1000).copy(10, BACK).wait().work(5000), 1.0, "cpu-bound"),
    ],
)
def test_pauses_are_told_apart_by_copies_and_sleep(step, awake, code):
    assert warnings(looped(step).events(awake={1: awake}))[0] == code


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("size", [64, 32_000])
def test_many_small_copies_to_the_gpu_are_to_be_joined(size, waits):
    def step(job):
        for _ in range(100):
            job.work(8).copy(1.5, size=size)
            if waits:
                job.wait("cudaStreamSynchronize", 6)
        job.launch(100)

    found = judged(looped(step).events()).findings
    assert [each.code for each in found if each.severity != "info"] == ["transfer-bound"]
    assert "one call" in found[0].try_


def test_many_small_reads_from_the_gpu_are_synchronisation():
    def step(job):
        for _ in range(100):
            job.work(3).copy(1.5, BACK, size=4).wait("cudaStreamSynchronize", 6)
        job.launch(100)

    assert warnings(looped(step).events()) == ["frequent-sync"]


def test_a_few_small_copies_in_a_busy_loop_are_harmless():
    assert warnings(looped(lambda job: job.copy(2, size=64).copy(2, size=64).launch(100)).events()) == []


def test_the_bound_allows_for_joined_kernels_and_is_shown():
    before, after = looped(lambda job: job.launch(3, call=10), 2000), looped(lambda job: job.launch(4), 100)
    report = judged(before.events())
    assert before.gpu / after.gpu - 1 < report.findings[0].gain_limit
    for form in ("text", "html"):
        assert "and at most" in " ".join(gpudyno.draw(report, form).split())


def test_a_gpu_that_is_nearly_always_idle_has_much_to_gain():
    (found,) = judged(looped(lambda job: job.launch(1000).wait().work(12_000)).events()).findings
    assert 3 < found.gain < 12 < found.gain_limit


def test_the_bound_allows_for_the_time_to_start_tiny_blocks():
    (found,) = judged(looped(lambda job: job.launch(40_000, blocks=1 << 26, threads=1)).events()).findings
    assert found.gain_limit > 256


def test_a_fix_that_keeps_the_precision_comes_first():
    assert warnings(looped(lambda job: job.copy(600).launch(1000, SGEMM)).events()) == ["transfer-bound"]
    assert (
        warnings(looped(lambda job: job.copy(300).launch(1000, SGEMM)).events())[0] == "tensor-cores-unused"
    )


@pytest.mark.parametrize(("capability", "needs_tf32"), [((9, 0), True), ((8, 9), False)])
def test_fp32_alone_is_not_advised_against_fp64_on_tensor_cores(capability, needs_tf32):
    events = looped(lambda job: job.launch(1000, "dgemm")).events(H100._replace(capability=capability))
    assert ["TF32" in each.try_ for each in judged(events).findings] == [needs_tf32]


@pytest.mark.parametrize(("copy_us", "found"), [(1550, ["transfer-bound"]), (1450, [])])
def test_copies_within_the_gpu_have_their_own_row_and_warn_if_they_dominate(copy_us, found):
    events = looped(lambda job: job.copy(copy_us, CopyKind.WITHIN_DEVICE).launch(1000)).events()
    assert warnings(events) == found
    report = judged(events)
    assert report.traces[0].within_gpu == pytest.approx(copy_us / (1000 + copy_us), abs=0.01)
    assert all(each.gain_limit >= copy_us / 1000 for each in report.findings)
    assert "The GPU copies or sets its own memory" in gpudyno.draw(report)


@pytest.mark.parametrize(("size", "found"), [(4096, ["transfer-bound"]), (4000, [])])
def test_copies_between_gpus_count_as_transfers(size, found):
    report = judged(looped(lambda job: job.copy(900, CopyKind.PEER, size).launch(1000)).events())
    assert [each.code for each in report.findings if "between the GPUs" in each.try_] == found


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (lambda job: job.launch(450, call=1000), "Cannot tell what to change"),
        (lambda job: job.launch(550, call=1000), "No change is sure"),
    ],
)
def test_a_mostly_idle_gpu_without_a_finding_is_not_called_as_fast_as_it_can_be(step, verdict):
    assert verdict in gpudyno.draw(judged(looped(step).events()), width=200).splitlines()[0]


def test_work_within_the_gpu_is_not_drawn_as_a_copy():
    report = judged(looped(lambda job: job.copy(50, CopyKind.WITHIN_DEVICE).launch(100)).events())
    assert {each.kind for each in report.traces[0].excerpt if each.lane != "CPU"} == {"kernel"}


@pytest.mark.parametrize(("load", "verdict"), [(0.7, "Cannot tell"), (0.8, "Healthy")])
def test_pauses_outside_the_windows_are_not_called_healthy(load, verdict):
    seen = Load(start_s=0, seconds=9, utilisation=load)
    card = CardWatch(card=Card(model="H100", index=0), load=seen, verdict="partly loaded", given=True)
    node = NodeWatch(host="n", seconds=9, start_up_s=0, judged_s=9, cards=(card,))
    report = judged(looped(lambda job: job.launch(1000)).events())
    watch = Watch(target="command", command="app", nodes=(node,))
    assert gpudyno.draw(replace(report, command="profile", watch=watch)).startswith(verdict)


def test_one_long_pause_is_no_warning():
    job = looped(lambda job: job.launch(1000)).wait().work(500_000)
    for _ in range(250):
        job.launch(1000)
    assert [(each.code, each.severity) for each in judged(job.events()).findings] == [("cpu-bound", "info")]
    assert "The notes below give the likely cause" in gpudyno.draw(judged(job.events()), width=200)


@pytest.mark.parametrize(("pause", "found"), [(245_000, ["frequent-sync"]), (255_000, [])])
def test_a_long_pause_is_not_blamed_on_the_waits_around_it(pause, found):
    job = looped(lambda job: job.launch(1000).wait()).work(pause)
    for _ in range(250):
        job.launch(1000).wait()
    assert warnings(job.events()) == found


def test_start_up_is_left_out():
    job = Job()
    for _ in range(5):
        job.launch(10, "initialise").wait("cudaMalloc", 200_000)
    for _ in range(250):
        job.launch(1000)
    report = judged(job.events())
    assert report.traces[0].idle[0].cause == "start-up"
    assert gpudyno.draw(report).startswith("Healthy. The GPU computes for 100%")


@pytest.mark.parametrize(("load", "found"), [(1.0, []), (0.6, ["launch-bound"])])
def test_the_tracers_own_cost_is_no_finding(load, found):
    assert warnings(looped(lambda job: job.launch(12, call=24)).events(untraced_busy={0: load})) == found


@pytest.mark.parametrize(("kernels", "verdict"), [(199, "Cannot tell"), (200, "Healthy")])
def test_a_short_trace_cannot_tell(kernels, verdict):
    assert gpudyno.draw(judged(looped(lambda job: job.launch(100), kernels).events())).startswith(verdict)


def test_without_calls_the_idle_time_has_no_known_cause():
    report = judged(looped(lambda job: job.launch(10, call=100)).events(calls=table(CALL)))
    assert ([each.cause for each in report.traces[0].idle], report.findings) == (["unknown"], ())
    assert "Cannot tell why" in gpudyno.draw(report, width=200)


def test_a_log_and_a_trace_give_one_answer(tmp_path):
    (tmp_path / "md.log").write_text(PME_ON_CPU if isinstance(PME_ON_CPU, str) else PME_ON_CPU.read_text())
    logged = gpudyno.explain(tmp_path / "md.log")
    traces = judged(looped(lambda job: job.launch(100).wait().work(5000)).events()).traces
    both = diagnose(replace(logged, traces=traces, watch=Watch(target="command", command="gmx mdrun")))
    assert [each.code for each in both.findings] == [each.code for each in logged.findings]


def test_kernel_names_stay_text():
    name = "=1+1 \x1b]0;x\x07 [a](b) $\\frac{$ &lt"
    report = judged(
        looped(lambda job: job.launch(1000, name, blocks=1)).events(H100._replace(model="<img src=x>"))
    )
    for form in ("text", "markdown", "csv", "html"):
        assert "\x1b" not in gpudyno.draw(report, form)
    assert "<img" not in gpudyno.draw(report, "html")
    assert ",=1+1" not in gpudyno.draw(report, "csv")


@pytest.mark.parametrize(("copies", "found"), [(250, ["transfer-bound"]), (240, [])])
def test_a_short_window_that_is_full_of_copies_is_judged(copies, found):
    def step(job):
        for _ in range(copies):
            job.copy(1, size=1024, pageable=True)
        job.launch(200)

    assert warnings(looped(step, 4).events()) == found
