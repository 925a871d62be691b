"""What to change, in the words of the framework that the job uses."""

from gpudyno.model.finding import Shell
from gpudyno.model.report import Report
from gpudyno.model.trace import Trace

_FIXES: dict[str, dict[str | None, str]] = {
    "input": {
        None: "Read and prepare the next data in other threads or processes, while the GPU works on this"
        " data.",
        "pytorch": "Load with DataLoader(..., num_workers=8, pin_memory=True, persistent_workers=True),"
        " and ask"
        " for that many cores. If you already do, raise num_workers or move the files to a local disk.",
        "jax": "Prepare the next batches in other threads or processes, and send each ahead with"
        " jax.device_put.",
        "tensorflow": "Add num_parallel_calls=tf.data.AUTOTUNE to map(), and end with"
        " .prefetch(tf.data.AUTOTUNE).",
        "cupy": "Make the data on the GPU with CuPy, or prepare the next array in another thread or process.",
    },
    "output": {
        None: "Write less often, or write in another thread while the GPU goes on.",
        "pytorch": "Save less often, or save with torch.distributed.checkpoint.async_save.",
        "openmm": "Give the reporters a longer interval.",
    },
    "cpu-work": {
        None: "Move that work to the GPU, do it less often, or do it while the GPU computes.",
        "pytorch": "Do that work on GPU tensors, do it less often, or move it into the DataLoader's workers.",
        "jax": "Do that work with jax.numpy inside the jitted step. Keep shapes fixed, so that JAX"
        " compiles once.",
        "cupy": "Do that work with CuPy instead of NumPy or Python loops, or do it less often.",
        "openmm": "Call step() with more steps at a time, and run reporters and getState() less often.",
    },
    "sync": {
        None: "Remove cudaDeviceSynchronize and small cudaMemcpy calls from the loop. Keep such values on"
        " the GPU,"
        " and read them once in many steps.",
        "pytorch": "Remove .item(), .cpu(), print(tensor), `if tensor` and synchronize() from the loop."
        " Add values"
        " up in a GPU tensor, and read it once in 100 steps.",
        "jax": "Remove float(), print() and block_until_ready() from the loop, or call them once in 100"
        " steps.",
        "cupy": "Remove float(), .get(), `if array` and synchronize() from the loop, or call them once in"
        " 100 steps.",
        "openmm": "Call step() with more steps at a time, and call getState() less often.",
    },
    "allocation": {
        None: "Allocate once before the loop, or use cudaMallocAsync and cudaFreeAsync, which keep a pool.",
        "pytorch": "Remove torch.cuda.empty_cache() from the loop, and leave"
        " PYTORCH_NO_CUDA_MEMORY_CACHING unset."
        " If memory is nearly full, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        "jax": "Leave XLA_PYTHON_CLIENT_ALLOCATOR unset, so that JAX keeps its memory pool.",
        "cupy": "Keep CuPy's memory pool: remove set_allocator(None) and free_all_blocks().",
    },
    "launch": {
        None: "Record one step as a CUDA graph and launch that, or join the small kernels into fewer.",
        "pytorch": 'Use torch.compile(model, mode="reduce-overhead") or torch.cuda.graph, which launch a'
        " whole step"
        " at once.",
        "jax": "Put the whole step under jax.jit, and loop over steps with jax.lax.scan.",
        "tensorflow": "Put the whole step under tf.function(jit_compile=True).",
        "cupy": "Record the step with Stream.begin_capture() and launch the graph, or join operations"
        " with cupy.fuse.",
        "openmm": "The system is too small for this GPU. Run several simulations on it at once, under MPS.",
    },
    "pageable": {
        None: "Keep the data on the GPU between steps. Copy what must move from pinned memory"
        " (cudaMallocHost), with"
        " cudaMemcpyAsync on a second stream.",
        "pytorch": "Keep tensors on the GPU between steps. For the rest use pin_memory=True and"
        " .to(device, non_blocking=True).",
        "jax": "Keep arrays on the GPU: call jax.device_put once, and do not pass NumPy arrays to the step.",
        "cupy": "Keep arrays on the GPU between steps. For the rest use cupyx.empty_pinned and a second"
        " stream.",
    },
    "unhidden": {
        None: "Keep the data on the GPU between steps, or copy the next data on a second stream while"
        " this computes.",
        "pytorch": "Keep tensors on the GPU, or copy the next batch under a second torch.cuda.Stream with"
        " non_blocking=True.",
    },
    "between GPUs": {
        None: "Copy less between the GPUs, or copy on a second stream while they compute. Check their"
        " link with gpudyno bench p2p.",
    },
    "within the GPU": {
        None: "Swap the pointers to two arrays instead of copying one to the other. Do not clear an array"
        " that a kernel then overwrites.",
        "pytorch": "Remove clone() and copy_() of large tensors from the loop, and change tensors in place.",
        "jax": "Pass donate_argnums to jax.jit, so that the step can change its arrays in place.",
        "cupy": "Write results in place with out=, or swap two arrays instead of copying one to the other.",
    },
    "small copies": {
        None: "Gather the pieces in one pinned buffer, and copy that with one call.",
        "pytorch": "Join the pieces on the CPU with torch.stack or torch.cat, and call .to(device) once.",
        "jax": "Join the pieces with numpy.stack, and call jax.device_put once.",
        "cupy": "Join the pieces with numpy.stack, and call cupy.asarray once.",
    },
    "migration": {
        None: "Do not touch managed memory on the CPU inside the loop. If you must, move it in one piece with"
        " cudaMemPrefetchAsync, or use cudaMalloc and copies.",
        "cupy": "Use CuPy's default allocator instead of malloc_managed, or do not touch the array on the"
        " CPU.",
    },
    "grid": {
        None: "Launch more blocks: at least one for each multiprocessor, and better eight. If the problem"
        " is too"
        " small for that, run several problems at once.",
        "pytorch": "Use a larger batch, or run several jobs on this GPU under MPS.",
        "jax": "Use a larger batch, or solve several problems at once with jax.vmap.",
        "openmm": "Run several simulations on this GPU at once, under MPS.",
    },
    "block": {None: "Launch 128 to 256 threads in each block."},
    "shared memory": {
        None: "Use less shared memory in each block, or more threads, so that more threads fit."
    },
    "registers": {None: "Use fewer registers (__launch_bounds__), so that more threads fit."},
    "fp64": {
        None: "Use float instead of double where the result allows it.",
        "pytorch": "Use torch.float32. Tensors made from NumPy arrays are float64 unless you call .float().",
        "jax": "Turn jax_enable_x64 off, or make the arrays float32.",
        "cupy": "Make the arrays with dtype=cupy.float32; the default is float64.",
        "openmm": 'Set the platform property Precision to "mixed".',
    },
    "fp64 products": {
        None: "Use BF16 matrices, or FP32 with TF32 on. Plain FP32 products are no faster than FP64 on this"
        " GPU.",
        "pytorch": 'Use torch.float32, and call torch.set_float32_matmul_precision("high"). Without that,'
        " the products are no faster on this GPU.",
        "jax": "Turn jax_enable_x64 off, or make the arrays float32.",
        "cupy": "Make the arrays with dtype=cupy.float32, and set CUPY_TF32=1. Without that, the products are"
        " no faster on this GPU.",
    },
    "tensor": {
        None: "Call cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH), or use BF16 or FP16 matrices.",
        "pytorch": 'Run the model under torch.autocast("cuda", dtype=torch.bfloat16), or call'
        ' torch.set_float32_matmul_precision("high") and leave torch.backends.cudnn.allow_tf32 on.',
        "jax": "Leave jax_default_matmul_precision unset, or use bfloat16.",
        "tensorflow": 'Set the Keras policy "mixed_bfloat16".',
        "cupy": "Set CUPY_TF32=1, or use float16 matrices.",
    },
    "fp16": {
        None: "Use FP16 matrices.",
        "pytorch": 'Run the model under torch.autocast("cuda", dtype=torch.float16).',
    },
    "communication": {
        None: "Communicate on a second stream while the GPU computes, or give each GPU more work.",
        "pytorch": "Give each GPU a larger batch, or add gradients up over several steps under"
        " model.no_sync().",
    },
    "late rank": {
        None: "Give every rank the same amount of work. If they have that, check the late rank's GPU."
    },
    "late rank on a shared GPU": {
        None: "Shorten the work that only the late rank does, or do it less often."
    },
}
_HIP_NAMES = {"cudaM": "hipM", "cudaF": "hipF", "cudaD": "hipD", "CUDA graph": "HIP graph"}


def advice(fix: str, framework: str | None) -> str:
    return _FIXES[fix].get(framework, _FIXES[fix][None])


def fix_for(fix: str, trace: Trace, report: Report) -> str:
    if report.watch and report.watch.command and report.runs:
        return Shell(f"gpudyno tune -- {report.watch.command}")
    text = advice(fix, trace.framework)
    for cuda, hip in _HIP_NAMES.items() if trace.vendor == "amd" else ():
        text = text.replace(cuda, hip)
    return text
