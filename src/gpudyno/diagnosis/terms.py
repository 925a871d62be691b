"""The glossary: the words of the field that reports and the manual use. Other names follow a bar."""

TERMS = {
    "ACS": "Access Control Services, a PCIe setting. When it is on, traffic between two devices goes through "
    "the CPU, which slows or blocks GPUDirect.",
    "Affinity|binding|CPU mask": "The set of CPU cores on which a process or thread may run.",
    "Amber|pmemd": "A molecular dynamics package. Its GPU program is `pmemd.cuda`, and `gpudyno explain` "
    "reads its `mdout` file.",
    "Baseline": "The result that others are measured against. For `gpudyno compare` it is the first result, "
    "and for `gpudyno tune` it is your own launch line.",
    "Ceiling": "The highest figure that the hardware could reach, worked out from its clocks, units and "
    "links.",
    "CP2K": "A program for quantum chemistry and materials. `gpudyno explain` reads its output, and `gpudyno "
    "tune` finds its launch line.",
    "cuBLAS|cuBLASLt": "NVIDIA's library for matrix products and other linear algebra on its GPUs.",
    "CUDA": "NVIDIA's interface for running programs on its GPUs.",
    "CUDA graph|CUDA graphs": "A recorded series of kernels that the CPU launches with one call. It helps "
    "when kernels are so short that launching them takes most of the time.",
    "CUPTI": "The CUDA Profiling Tools Interface, an NVIDIA library that reports when each kernel and copy "
    "ran. `gpudyno profile` records its traces with it.",
    "DBCSR": "The library with which CP2K multiplies sparse matrices.",
    "DCGM|dcgmi": "NVIDIA's Data Center GPU Manager, a service that monitors and tests GPUs. gpudyno does "
    "not need it, but `gpudyno explain` reads the output of `dcgmi diag`.",
    "Domain decomposition": "Cutting the simulated space into parts, so that each rank computes one part.",
    "ECC": "Error-correcting code, which lets memory repair one flipped bit and notice two. A corrected "
    "error does no harm. An uncorrected error means that data was lost.",
    "FFT": "The fast Fourier transform.",
    "FP64|FP32|FP16|FP8|BF16|TF32": "Formats of floating-point numbers. FP64 is double precision and FP32 is "
    "single precision. TF32, BF16, FP16 and FP8 keep fewer digits, and run much faster on tensor cores.",
    "GEMM": "General matrix multiplication: the product of two dense matrices.",
    "GFLOP|TFLOP|flop": "A flop is one floating-point operation. 1 GFLOP/s is 10^9 of them each second, and "
    "1 TFLOP/s is 10^12.",
    "GPM": "GPU Performance Monitoring, a part of NVML on Hopper and later data-centre GPUs. It tells how "
    "much of the multiprocessors, tensor cores and memory bandwidth is in use.",
    "GPU-aware MPI|CUDA-aware MPI": "An MPI library that takes buffers in GPU memory, so that the program "
    "need not copy them to the host first.",
    "GPU-hour|GPU-hours": "One GPU held for one hour, whether it is used or not.",
    "GPUDirect|GPUDirect RDMA|GDR": "NVIDIA's name for transfers that do not pass through host memory. With "
    "GPUDirect peer-to-peer, one GPU copies straight to another. With GPUDirect RDMA, a network card reads "
    "and writes GPU memory. `gpudyno topo` says whether each can work on a node.",
    "GRES|generic resource": "A generic resource, which is how Slurm counts GPUs. `sbatch --gres=gpu:2` "
    "asks for two GPUs on each node.",
    "GROMACS|mdrun|gmx": "A molecular dynamics package. `gmx mdrun` runs a simulation. `gpudyno explain` "
    "reads its `md.log`, and `gpudyno tune` finds its launch line.",
    "Host": "The CPUs and main memory of a node, as opposed to its GPUs.",
    "HPL|Linpack": "High-Performance Linpack, the benchmark that ranks the TOP500 list. It solves a large "
    "dense system of equations in FP64. `gpudyno bench hpl` runs such a solve, and `gpudyno explain` reads "
    "HPL's output.",
    "HPL-MxP|HPL-AI": "HPL in mixed precision. It solves the system in formats with fewer digits, and then "
    "refines the answer until it is as accurate as FP64.",
    "InfiniBand|RoCE": "A fast network between nodes that supports RDMA. RoCE gives RDMA over Ethernet.",
    "IOMMU": "The unit that translates the memory addresses that devices use. Its translation can slow or "
    "block GPUDirect.",
    "Kernel": "A function that runs on the GPU. The CPU launches it and need not wait for it. The kernel log "
    "is something else.",
    "Kernel log|dmesg": "The messages of Linux and its drivers, which `dmesg` prints. GPU errors appear "
    "there as Xids, and `sudo dmesg | gpudyno explain -` explains them.",
    "Kokkos": "A C++ library through which LAMMPS runs on GPUs.",
    "LAMMPS": "A molecular dynamics program for materials. `gpudyno explain` reads its log, and `gpudyno "
    "tune` finds its launch line.",
    "Landlock": "A feature of Linux with which a process gives up access to files, without root. `gpudyno "
    "tune` and `gpudyno scale` use it to keep trials from writing to your files.",
    "MD|molecular dynamics": "Molecular dynamics, which simulates the motion of atoms in small steps of "
    "time. GROMACS, NAMD, LAMMPS and Amber are MD programs.",
    "MIG": "Multi-Instance GPU, which divides one NVIDIA GPU into as many as seven separate parts. Each part "
    "has its own memory and multiprocessors.",
    "MPI|mpirun": "The Message Passing Interface, with which the processes of a parallel job exchange data. "
    "`mpirun` or `srun` starts those processes.",
    "MPS": "NVIDIA's Multi-Process Service. It lets kernels of several processes run on one GPU at the same "
    "time. Without it, the processes take turns.",
    "NAMD": "A molecular dynamics program for large biological systems. `gpudyno explain` reads its output, "
    "and `gpudyno tune` finds its launch line.",
    "NCCL|RCCL": "The NVIDIA Collective Communications Library, with which GPUs exchange and sum data, as in "
    "training on several GPUs. RCCL is AMD's version.",
    "NIC|network card": "A network interface card, which connects a node to the network.",
    "Node": "One computer of a cluster.",
    "ns/day": "Nanoseconds of simulated time for each day of running. It is the speed of a molecular "
    "dynamics run, and more is faster.",
    "NUMA|NUMA node": "Non-uniform memory access. A NUMA node is a group of CPU cores with the memory "
    "nearest to them. Each GPU is attached to one, and copies from the others are often slower.",
    "NVLink|NVSwitch": "NVIDIA's direct link between GPUs, which is faster than PCIe. An NVSwitch connects "
    "the NVLinks of many GPUs.",
    "NVML": "The NVIDIA Management Library, which comes with the driver. gpudyno and `nvidia-smi` read a "
    "GPU's sensors through it.",
    "Occupancy": "The share of a GPU's slots for threads that are filled.",
    "OpenCL": "An open interface for running programs on the GPUs and CPUs of any vendor.",
    "OpenMP": "The usual way in which one rank runs several threads. `OMP_NUM_THREADS` sets their number.",
    "PCIe": "PCI Express, the link between the CPU and a GPU or network card. Its generation and its width, "
    "such as 5 and x16, set its speed.",
    "PE|processing element": "A processing element. In NAMD it is one worker thread. In Open MPI, `--map-by "
    "slot:PE=4` gives each rank four cores.",
    "Peer-to-peer|P2P": "A copy from one GPU straight to another, over NVLink or PCIe.",
    "Pinned memory|pinned|pageable": "Host memory that is locked in place, so that a GPU can copy it "
    "directly while it computes. Ordinary memory is called pageable, and its copies are slower.",
    "PME": "Particle-mesh Ewald, the method with which molecular dynamics programs compute long-range "
    "electric forces. It can run on the CPU, on a GPU, or on ranks of its own.",
    "PoCL": "The Portable Computing Language, an open implementation of OpenCL that runs kernels on a CPU.",
    "PP": "Particle-particle: the short-range forces in GROMACS. A PP rank computes those, and a PME rank "
    "computes the long-range forces.",
    "Rank|ranks": "One process of a parallel job. Ranks are numbered from 0, and each can run several "
    "threads.",
    "RDMA": "Remote direct memory access. A network card writes into another node's memory without that "
    "node's CPU.",
    "ROCm|HIP": "AMD's software for its GPUs. HIP is its counterpart of CUDA.",
    "Roofline": "A picture of speed against arithmetic for each byte moved. It shows whether memory or "
    "arithmetic limits a kernel.",
    "Row remapping|remapped rows": "How a GPU replaces a faulty row of its memory with a spare row. A "
    "pending remapping takes effect when the GPU is reset.",
    "SHOC": "The Scalable Heterogeneous Computing benchmark suite from Oak Ridge National Laboratory. "
    "`gpudyno bench` runs benchmarks of the same kinds, and `gpudyno explain` reads SHOC's results.",
    "SIMD": "Single instruction, multiple data: the CPU's vector instructions, such as AVX2.",
    "Slurm|sbatch|sacct": "The scheduler that gives a cluster's nodes to jobs. `sbatch` submits a batch "
    "script, and `sacct` prints the records of past jobs.",
    "SM|SMs|multiprocessor": "A streaming multiprocessor, one of the units of a GPU that run kernels. An "
    "H100 SXM has 132 of them.",
    "SMT|hyper-threading": "Simultaneous multithreading, which lets one CPU core run two or more threads. "
    "They share the core's arithmetic units.",
    "Spread": "How much the repeats of one measurement differ, as a share of their median. `gpudyno bench` "
    "takes the range of the middle half of its samples, and `gpudyno scale` takes the whole range.",
    "Tensor core|tensor cores": "A unit of a GPU that multiplies small matrices. It is many times faster "
    "than the ordinary units, mainly in formats with fewer digits than FP32.",
    "Throttling": "A GPU lowers its clock because it is too hot or draws too much power.",
    "Trace": "A record of when each kernel, copy and call of a program ran.",
    "Trial": "One run of your job, usually a short one, with which `gpudyno tune` or `gpudyno scale` "
    "measures a launch line.",
    "Utilisation|utilization|util": "The share of the time in which any kernel ran on a GPU. It can be 100% "
    "while most of the GPU is idle.",
    "VBIOS": "The firmware of a GPU.",
    "Xid": "The number with which NVIDIA's driver reports a GPU error in the kernel log. Some Xids point to "
    "the program, and others to the hardware. `gpudyno rules xid 79` explains one. An SXid is an error of an "
    "NVSwitch.",
}
