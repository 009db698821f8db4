"""Cooperative groups and CUB compute what they should, and each library's accesses race when they should."""

import numpy as np
import pytest

THREADS, ITEMS = 96, 2
DATA = np.random.default_rng(1).integers(0, 50, THREADS * ITEMS, dtype=np.int32)
OWN = DATA[:THREADS]


def by_tile(width, function):
    return np.concatenate([np.broadcast_to(function(tile), width) for tile in OWN.reshape(-1, width)])


def among_odd(function):
    tiles = OWN.reshape(-1, 32).copy()
    for tile in tiles:
        tile[tile % 2 == 1] = function(tile[tile % 2 == 1])
    return tiles.ravel()


# Each changes `value`, which starts as the thread's own element.
VALUES = {
    "value = cg::reduce(cg::tiled_partition<32>(block), value, cg::plus<int>());": by_tile(32, np.sum),
    "value = cg::reduce(cg::tiled_partition<8>(block), value, cg::greater<int>());": by_tile(8, np.max),
    "value = cg::reduce(cg::tiled_partition<4>(block), value, [](int a, int b) { return a * b; });": by_tile(
        4, np.prod
    ),
    "value = cg::inclusive_scan(cg::tiled_partition<16>(block), value);": by_tile(16, np.cumsum),
    "value = cg::tiled_partition<8>(block).shfl(int3{0, 0, value}, 3).z;": by_tile(8, lambda tile: tile[3]),
    "value = cg::tiled_partition<4>(block).ballot(value & 1);": by_tile(4, lambda tile: (tile & 1) @ [1, 2, 4, 8]),
    "value = cg::tiled_partition<16>(block).meta_group_rank();": np.arange(THREADS) // 16,
    "if (value & 1) value = cg::inclusive_scan(cg::coalesced_threads(), value);": among_odd(np.cumsum),
    "auto part = cg::binary_partition(cg::tiled_partition<32>(block), value & 1); int size = part.size();"
    "if (value & 1) value = size;": among_odd(len),
    "value = cub::BlockReduce<int, 96>().Sum(value); if (rank) value = 0;": np.eye(THREADS)[0] * OWN.sum(),
    "value = cub::BlockReduce<int, 96>().Reduce(value, cub::Max(), 40); if (rank) value = 0;": (
        np.eye(THREADS)[0] * OWN[:40].max()
    ),
    "cub::BlockScan<int, 96>().InclusiveSum(value, value);": OWN.cumsum(),
    "int total; cub::BlockScan<int, 96>().ExclusiveScan(value, value, 5, cub::Sum(), total); value += total;": (
        OWN.cumsum() - OWN + 5 + OWN.sum()
    ),
    "auto seven = [](int) { return 7; }; cub::BlockScan<int, 96>().ExclusiveSum(value, value, seven);": (
        OWN.cumsum() - OWN + 7
    ),
    "using Scan = cub::WarpScan<int, 16>; Scan::TempStorage room; Scan(room).ExclusiveSum(value, value);": (
        by_tile(16, np.cumsum) - OWN
    ),
    "int items[2]; cub::BlockLoad<int, 96, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>().Load(data, items);"
    "cub::BlockScan<int, 96>().InclusiveSum(items, items); value = items[0];": DATA.cumsum()[::2],
    "int items[2]; cub::BlockLoad<int, 96, 2, cub::BLOCK_LOAD_TRANSPOSE>().Load(data, items);"
    "cub::BlockRadixSort<int, 96, 2>().SortBlockedToStriped(items); value = items[1];": np.sort(DATA)[THREADS:],
}

# Each is free of races just when SYNC is there.
HAZARDS = [
    ("s[rank] = rank; SYNC out[rank] = s[rank ^ 1];", "cg::tiled_partition<2>(block).sync();"),
    ("s[rank] = rank; cg::tiled_partition<16>(block).sync(); SYNC out[rank] = s[rank ^ 16];", "__syncwarp();"),
    ("s[rank] = rank; __shfl_sync(~0u, rank, 0); SYNC out[rank] = s[rank ^ 1];", "cg::thread_group(block).sync();"),
    ("s[rank] = rank; SYNC out[rank] = s[rank ^ 1];", "cg::tiled_partition(block, 16).sync();"),
    (
        "using R = cub::BlockReduce<int, 96>; __shared__ R::TempStorage room;"
        "int a = R(room).Sum(rank); SYNC out[rank] = a + R(room).Sum(1);",
        "block.sync();",
    ),
    (
        "using S = cub::BlockScan<int, 96, cub::BLOCK_SCAN_WARP_SCANS>;"
        " __shared__ S::TempStorage room; int a = rank;"
        "S(room).InclusiveSum(a, a); SYNC S(room).InclusiveSum(a, out[rank]);",
        "__syncthreads();",
    ),
    (
        "auto tile = cg::tiled_partition<32>(block); cg::memcpy_async(tile, s + rank / 32 * 32, data, 128);"
        "SYNC out[rank] = s[rank ^ 1];",
        "cg::wait(tile);",
    ),
    ("cg::memcpy_async(block, s, data, 384); block.sync(); SYNC out[rank] = s[rank];", "cg::wait(block);"),
    (
        "__pipeline_memcpy_async(s + rank, data + rank, 4); __pipeline_commit(); SYNC out[rank] = s[rank];",
        "__pipeline_wait_prior(0);",
    ),
    (
        "auto pipe = cuda::make_pipeline(); cuda::memcpy_async(s + rank, data + rank, sizeof(int), pipe);"
        "pipe.producer_commit(); SYNC out[rank] = s[rank];",
        "pipe.consumer_wait();",
    ),
    (
        "wmma::fragment<wmma::accumulator, 16, 16, 16, int> c; int *tile = s + rank / 32 * 256;"
        "wmma::load_matrix_sync(c, tile, 16, wmma::mem_row_major);"
        "wmma::store_matrix_sync(tile, c, 16, wmma::mem_row_major);"
        "SYNC out[rank] = tile[rank % 32];",
        "__syncwarp();",
    ),
    ("surf2Dwrite(rank, surface, 4 * rank, 0); SYNC out[rank] = surf2Dread<int>(surface, 0, 0);", "__syncthreads();"),
    (
        "__shared__ curandState state; if (rank == 0) curand_init(1, 2, 3, &state);"
        "SYNC if (rank == 1) out[0] = curand_uniform(&state);",
        "__syncthreads();",
    ),
]


def kernel(name, body):
    return f"""__global__ void {name}(int *out, const int *data, cudaSurfaceObject_t surface) {{
      __shared__ int s[1024];
      cg::thread_block block = cg::this_thread_block();
      int rank = block.thread_rank(), value = data[rank];
      {body}
    }}
    """


SOURCE = """
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/cub.cuh>
#include <cuda/pipeline>
#include <curand_kernel.h>
#include <mma.h>
namespace cg = cooperative_groups;
using namespace nvcuda;
""" + "".join(
    [
        *(kernel(f"value{number}", f"{body} out[rank] = value;") for number, body in enumerate(VALUES)),
        kernel("one_warp", "s[rank] = 1; cub::BlockScan<int, 32>().InclusiveSum(value, out[rank]); s[rank ^ 1] = 2;"),
        *(kernel(f"racy{number}", body.replace("SYNC", "")) for number, (body, _) in enumerate(HAZARDS)),
        *(kernel(f"safe{number}", body.replace("SYNC", sync)) for number, (body, sync) in enumerate(HAZARDS)),
    ]
)


@pytest.fixture
def launch(kernels, run):
    return lambda name: run(kernels[name], THREADS, out=np.zeros(THREADS, np.int32), data=DATA)


@pytest.mark.parametrize("number", range(len(VALUES)))
def test_values(launch, number):
    result = launch(f"value{number}")
    assert result.arrays["out"].tolist() == list(VALUES.values())[number].tolist()
    assert result.defects == ()


@pytest.mark.parametrize("number", range(len(HAZARDS)))
def test_hazards(launch, number):
    assert {defect.kind for defect in launch(f"racy{number}").defects} == {"race"}
    assert launch(f"safe{number}").defects == ()


def test_a_scan_of_one_warp_lends_the_kernel_no_barrier(kernels, run):
    result = run(kernels["one_warp"], 32, out=np.zeros(32, np.int32), data=DATA)
    assert result.arrays["out"].tolist() == DATA[:32].cumsum().tolist()
    assert {defect.array for defect in result.defects} == {"s"}
