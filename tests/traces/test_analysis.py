import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudyno.model.trace import short_name
from gpudyno.traces.names import kind_of, readable
from gpudyno.traces.spans import Spans
from gpudyno.traces.summary import summarise
from tests.support.traces import Job

intervals = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 12)), max_size=8)


def spans_and_points(pairs):
    starts, lengths = np.array(pairs, np.int64).reshape(-1, 2).T
    return Spans.union(starts, starts + lengths), {
        t for start, length in pairs for t in range(start, start + length)
    }


@given(intervals, intervals)
def test_spans_behave_as_sets(first, second):
    (one, points), (other, other_points) = spans_and_points(first), spans_and_points(second)
    assert set(np.flatnonzero(one.holds(np.arange(80)))) == points
    assert one.overlap(other).total == one.within(other).sum() == len(points & other_points)
    assert one.without(other).total == len(points - other_points)


@given(st.lists(st.tuples(st.sampled_from(["work", "launch", "copy", "wait", "free"]), st.integers(1, 3000))))
def test_every_nanosecond_of_any_job_is_counted_once(actions):
    job = Job().launch(10)
    for action, took in actions:
        waits = {"wait": "cudaDeviceSynchronize", "free": "cudaFree"}
        job.wait(waits[action], took) if action in waits else getattr(job, action)(took)
    (trace,) = summarise([job.events()])
    assert trace.busy + sum(each.share for each in trace.idle) == pytest.approx(1)
    assert all(each.share > 0 for each in trace.idle)
    assert trace.launches == len(job.kernels)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8_stage3_ffma_aligna4", "fp32-matrix"),
        ("void cutlass::Kernel2<cutlass_80_simt_sgemm_256x128_8x4_nn_align1>(Params)", "fp32-matrix"),
        ("sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x256x32", "matrix"),
        ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_nn_align4>(Params)", "matrix"),
        ("ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn", "matrix"),
        ("Cijk_Alik_Bljk_SB_Bias_MT64x16x32_MI16x16x1_SN", "matrix"),
        ("sm90_xmma_gemm_f64f64_f64f64_f64_nn_n_tilesize128x128x16", "fp64-matrix"),
        ("cupy_add__float64_float64_float64", "fp64"),
        ("void stencil<double>(double*, double const*)", "fp64"),
        ("advance(Particle*, double)", "other"),
        ("void multi_tensor_apply_kernel<FusedAdam<float>, double, double>(double, double)", "other"),
        ("ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "communication"),
        ("void (anonymous namespace)::ncclKernel_SendRecv(int)", "communication"),
        ("void trtllm::oneShotAllReduceKernel<__half, 8>(Params)", "communication"),
        ("void c10d::multimem_all_gather_kernel<16>(char*)", "communication"),
        ("block_all_reduce_sum_f32_kernel(float*)", "other"),
        ("WarpAllReduce(float*)", "other"),
        ("small_reduce(float*)", "other"),
        ("colourCCL(int*)", "other"),
        ("void scale<ncclFloat>(float*)", "other"),
        ("triton_poi_fused_all_reduce_add_3", "matrix"),
        ("gemm_reduce_scatter_bf16", "matrix"),
        ("__amd_rocclr_copyBuffer", "runtime"),
        ("void fbgemm_gpu::quantize_kernel<float>(float const*)", "other"),
        ("void csrgemm_kernel<float>(int)", "other"),
        ("void convolve<float>(float*)", "matrix"),
        ("void precomputed_convolve_sgemm<float, 128, 5>(int)", "fp32-matrix"),
        ("void cudnn::dgrad_engine<float, 512, 6>(int)", "fp32-matrix"),
        ("void flowgradient<float>(float*)", "other"),
        ("void grouped_gemm<Tile<8>, Epilogue<float>>(Params)", "matrix"),
        ("void gemm_kernel<float, __nv_fp8_e4m3>(Params)", "matrix"),
        ("Cijk_Ailk_Bljk_SB_MT128x64x16_SN", "fp32-matrix"),
        ("Cijk_Ailk_Bljk_HHS_BH_MT128x64x16_SN_1LDSB0_SB", "matrix"),
        ("Cijk_Ailk_Bljk_ZB_MT64x64x8_SN", "fp64-matrix"),
        ("void paddedgemm(Params)", "matrix"),
        ("fusion_3f64a9", "other"),
        ("void advance<4>(Particle*, double)", "other"),
        ("void advance<4>(View<double, 3>, int)", "fp64"),
    ],
)
def test_a_kernels_name_tells_its_kind(name, kind):
    assert kind_of(name) == kind


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("_Z5relaxPfi", "relax"),
        ("_Z not mangled", "_Z not mangled"),
        ("void at::native::elementwise<4, at::native::AddFunctor<float>>(int)", "elementwise<AddFunctor>"),
    ],
)
def test_names_are_made_readable(name, short):
    assert short_name(readable(name)) == short
