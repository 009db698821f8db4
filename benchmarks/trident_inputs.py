"""GPU-Trident's kernels, each with one launch like those of its program, at a reduced size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Keywords = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    kernel: str
    published: tuple[float, float, float]
    """GPU-Trident's injected SDC and crashes, and its predicted SDC, in per cent."""
    keywords: Callable[[], Keywords]


def _random() -> np.random.Generator:
    return np.random.default_rng(1)


def _search(second: bool) -> Keywords:
    """The middle step of a breadth-first search of a random graph."""
    random, nodes = _random(), 4096
    degrees = random.integers(2, 11, nodes)
    edges, owners = random.integers(0, nodes, degrees.sum()), np.arange(nodes).repeat(degrees)
    cost = np.where(np.arange(nodes) == 0, 0, -1)
    while (reached := edges[cost[owners] == cost.max()]).size and (cost[reached] < 0).any():
        cost[reached[cost[reached] < 0]] = cost.max() + 1
    level = cost.max() // 2
    visited = (cost >= 0) & (cost <= level)
    args = {
        "g_graph_mask": (cost == level) & (not second),
        "g_updating_graph_mask": (cost == level + 1) & second,
        "g_graph_visited": visited,
        "no_of_nodes": nodes,
    }
    if second:
        args["g_over"] = np.zeros(1, bool)
    else:
        args["g_graph_nodes"] = np.stack([degrees.cumsum() - degrees, degrees], axis=1).astype(np.int32)
        args |= {"g_graph_edges": edges, "g_cost": np.where(visited, cost, -1)}
    return {"block_dim": 512, "grid_dim": nodes // 512, "args": args}


def _circuit() -> Keywords:
    """Its program launches blocks of 12 x 12, which overrun the shared tile; the kernel is written for 10 x 10."""
    previous, current = np.zeros((2, 102, 102))
    for _ in range(500):
        previous, current = current, previous
        around = previous[:-2, 1:-1] + previous[2:, 1:-1] + previous[1:-1, :-2] + previous[1:-1, 2:]
        current[1:-1, 1:-1] = -around / 4
        current[1, 1] = (1 - around[0, 0]) / 3
    args = {"data": current[1:41, 1:-1], "odata": previous[1:41, 1:-1]}
    return {"block_dim": (10, 10), "grid_dim": (10, 4), "args": args}


def _gaussian() -> Keywords:
    matrices = _random().uniform(-1, 1, (3, 16, 16))
    args = {"m_cuda": matrices[0], "a_cuda": matrices[1], "b_cuda": matrices[2, 0], "Size": 16, "j1": 9, "t": 7}
    return {"block_dim": (4, 4), "grid_dim": (4, 4), "args": args}


def _hotspot() -> Keywords:
    """A corner of the 512 x 512 chip, with that chip's physical constants."""
    random, size, cell = _random(), 48, 0.016 / 512
    args = {
        "iteration": 2,
        "power": random.uniform(3e-5, 3e-3, (size, size)),
        "temp_src": 323.8 + random.uniform(0, 0.002, (size, size)).cumsum(axis=0).cumsum(axis=1),
        "temp_dst": np.zeros((size, size)),
        **dict.fromkeys(("grid_cols", "grid_rows"), size),
        **dict.fromkeys(("border_cols", "border_rows"), 2),
        **dict.fromkeys(("Rx", "Ry"), 10.0),
        "Rz": 0.0005 / (100 * cell**2),
        "Cap": 437.5 * cell**2,
        "step": 0.001 * 437.5 / 3e6,
    }
    return {"block_dim": (16, 16), "grid_dim": (4, 4), "args": args}


def _lulesh() -> Keywords:
    """Early in the blast, when only the nodes near the origin move."""
    points = np.indices((5, 5, 5)).reshape(3, -1) * 1.125 / 4
    speeds = points * 1e3 * (points.sum(axis=0) < 1.2)
    args = dict(zip(("x", "y", "z", "xd", "yd", "zd"), (*points, *speeds), strict=True))
    return {
        "block_dim": 256,
        "grid_dim": 1,
        "args": {**args, "numNode": 125, "dt": 1e-5},
        "clang_options": "-UCUDA_SYNC_ALL",
    }


def _particles() -> Keywords:
    random, count = _random(), 256
    weights = np.exp(random.normal(0, 2, count))
    args = {
        "arrayX": random.normal(64, 5, count),
        "arrayY": random.normal(64, 2, count),
        "CDF": weights.cumsum() / weights.sum(),
        "u": (random.random() + np.arange(count)) / count,
        "xj": np.zeros(count),
        "yj": np.zeros(count),
        "Nparticles": count,
    }
    return {"block_dim": 128, "grid_dim": count // 128, "args": args}


def _sum() -> Keywords:
    a = np.arange(4096)
    return {"block_dim": 256, "grid_dim": 16, "args": {"a": a, "b": 1 + 500 * a, "n": len(a)}}


def _blur() -> Keywords:
    """The top left of the image, whose size is fixed in the source."""
    images = np.clip(128 + _random().integers(-3, 4, (3, 33, 428)).cumsum(axis=2), 0, 255)
    args = {f"d_{colour}": image for colour, image in zip("RGB", images, strict=True)}
    args |= {f"{name}new": np.zeros((33, 428)) for name in args}
    return {"block_dim": (16, 32), "grid_dim": (8, 1), "args": args}


def _decomposition(block: int | tuple[int, int], grid: int | tuple[int, int]) -> Keywords:
    """The first step on a 64 x 64 matrix whose diagonal dominates."""
    matrix = _random().random((64, 64)) + 16 * np.eye(64)
    return {"block_dim": block, "grid_dim": grid, "args": {"m": matrix, "matrix_dim": 64, "offset": 0}}


def _alignment(diagonal: int) -> Keywords:
    """Sequences of 32, with the scores filled in up to the diagonal of tiles that the launch computes."""
    random, size, penalty = _random(), 33, 10
    letters = random.integers(-4, 2, (10, 10)) + np.eye(10, dtype=int) * 8
    reference = letters[np.arange(size) % 10][:, -np.arange(size) % 10]
    scores = -penalty * np.indices((size, size)).sum(axis=0)
    for i, j in np.ndindex(size - 1, size - 1):
        best = max(scores[i, j] + reference[i + 1, j + 1], max(scores[i, j + 1], scores[i + 1, j]) - penalty)
        scores[i + 1, j + 1] = best * (i // 16 + j // 16 < diagonal)
    tiles = 2 if diagonal == 1 else 1
    args = {"referrence": reference, "matrix_cuda": scores, "cols": size, "penalty": penalty, "block_width": 2}
    return {"block_dim": 16, "grid_dim": tiles, "args": {**args, "i": tiles}}


def _paths() -> Keywords:
    """The first 20 rows, of a wall that holds the column's last digit."""
    height, blocks = 20, 8
    columns = (256 - 2 * height) * blocks - 8
    wall = np.tile(np.arange(columns) % 10, (height + 1, 1))
    arrays = {"gpuWall": wall[1:], "gpuSrc": wall[0], "gpuResults": np.zeros(columns)}
    scalars = {"iteration": height, "cols": columns, "rows": height + 1, "startStep": 0, "border": height}
    return {"block_dim": 256, "grid_dim": blocks, "args": arrays | scalars}


def _diffusion(second: bool) -> Keywords:
    """The inner blocks of a 96 x 96 image: those at its edge read outside it, which a GPU happens to allow."""
    size = 96
    image = np.exp(_random().random((size, size)))
    args: Keywords = {"J_cuda": image, "cols": size, "rows": size, "q0sqr": image.var() / image.mean() ** 2}
    for name, shift, axis in (("N_C", 1, 0), ("S_C", -1, 0), ("W_C", 1, 1), ("E_C", -1, 1)):
        args[name] = (np.roll(image, shift, axis) - image) * second
    args["C_cuda"] = np.minimum(_random().uniform(0.3, 1.3, image.shape), 1) * second
    if second:
        args["lambda"] = 0.5
    blocks = [(x, y) for y in range(1, 5) for x in range(1, 5)]
    return {"block_dim": (16, 16), "grid_dim": (6, 6), "blocks": blocks, "args": args}


CASES = (
    Case("BFS K1", "bfs.cu", "Kernel", (16.12, 13.06, 30.80), lambda: _search(second=False)),
    Case("BFS K2", "bfs.cu", "Kernel2", (29.19, 11.55, 31.19), lambda: _search(second=True)),
    Case("Circuit", "circuit.cu", "cudaSolve", (40.60, 34.04, 40.83), _circuit),
    Case("Gaussian", "gaussian.cu", "Fan2", (2.18, 7.44, 7.30), _gaussian),
    Case("Hotspot", "hotspot.cu", "calculate_temp", (32.60, 11.22, 29.65), _hotspot),
    Case("Lulesh", "lulesh.cu", "CalcPositionForNodes_kernel", (21.82, 9.96, 46.06), _lulesh),
    Case("Particlefilter", "particlefilter_naive.cu", "kernel", (39.18, 23.24, 34.24), _particles),
    Case("Perf_BM", "CudaBenchmarkingCode.cu", "multiplyInt", (76.55, 19.06, 75.00), _sum),
    Case("HPCCUDA", "blur.cu", "ProcessBlurKernel", (56.60, 19.94, 51.60), _blur),
    Case("LUD K1", "lud_kernel.cu", "lud_diagonal", (43.52, 30.18, 40.14), lambda: _decomposition(16, 1)),
    Case("LUD K2", "lud_kernel.cu", "lud_perimeter", (50.32, 23.52, 47.25), lambda: _decomposition(32, 3)),
    Case("LUD K3", "lud_kernel.cu", "lud_internal", (41.84, 30.38, 41.46), lambda: _decomposition((16, 16), (3, 3))),
    Case("NW K1", "needle_kernel.cu", "needle_cuda_shared_1", (30.80, 33.62, 27.64), lambda: _alignment(1)),
    Case("NW K2", "needle_kernel.cu", "needle_cuda_shared_2", (31.52, 32.46, 27.81), lambda: _alignment(2)),
    Case("Pathfinder", "pathfinder.cu", "dynproc_kernel", (9.88, 14.76, 25.42), _paths),
    Case("SRAD K1", "srad_kernel.cu", "srad_cuda_1", (22.06, 23.34, 18.08), lambda: _diffusion(second=False)),
    Case("SRAD K2", "srad_kernel.cu", "srad_cuda_2", (28.70, 30.30, 32.16), lambda: _diffusion(second=True)),
)
