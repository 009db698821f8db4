"""Split barriers, bulk copies, clusters and flags, from the source to the verdict and the repair."""

from collections import Counter

import pytest
from soundness.protocols.judging import PRELUDE

import gpurepair

HEAD = "(const int *in, int *out, int *flag, int n) {\n  int t = threadIdx.x, b = blockIdx.x;\n"

RING = """\
  __shared__ int ring[3][32];
  __shared__ Bar full[3], empty[3];
  if (t == 0) for (int i = 0; i < 3; i++) init(&full[i], 1), init(&empty[i], 32);
  __syncthreads();
  for (int k = 0, s = 0, p = 0; k < n; k++) {
    if (t == 32) {
      wait(&empty[s], p ^ 1);
      expect(&full[s], 128);
      load(ring[s], in + 32 * k, 128, &full[s]);
    } else if (t < 32) {
      wait(&full[s], p);
      out[64 * b + t] += ring[s][31 - t];
      arrive(&empty[s]);
    }
    if (++s == 3) s = 0, p ^= 1;
  }
"""
STORE = """\
  __shared__ int tile[64];
  tile[t] = in[t];
  proxy_fence();
  __syncthreads();
  if (t == 0) {
    store(out + 64 * b, tile, 256);
    commit_stores();
    wait_stores<0>();
  }
"""
PRODUCT = """\
  __shared__ __align__(128) int tile[128];
  for (int k = 0; k < n; k++) {
    tile[t] = in[k] + t;
    proxy_fence();
    __syncthreads();
    multiply(tile);
    commit_products();
    wait_products<0>();
    __syncthreads();
  }
"""
PAIR = """\
  __shared__ int box[64];
  box[t] = in[t];
  cluster_sync();
  out[64 * b + t] = in_block(box, rank() ^ 1)[t];
  cluster_sync(); // stay
"""
FLAG = """\
  if (b == 0 && t == 0) {
    out[0] = in[0];
    __threadfence(); // release
    atomicExch(flag, 1);
  } else if (t == 0) {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    out[1] = out[0];
  }
"""
TENSOR = """\
  __shared__ __align__(128) int tile[64];
  __shared__ Bar full;
  if (t == 0) init(&full, 1);
  __syncthreads();
  if (t == 0) {
    expect(&full, 256);
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];"
                 ::"r"(at(tile)), "l"(in), "r"(b), "r"(at(&full)));
  }
  wait(&full, 0);
  out[64 * b + t] = tile[63 - t];
"""

CORRECT = {"ring": RING, "store": STORE, "product": PRODUCT, "pair": PAIR}
CONDITIONAL = {"flag": (FLAG, "each(flag) == 0"), "tensor": (TENSOR, "in.box_bytes == 256")}
DEADLOCKS = {
    "count": (RING.replace("[i], 32)", "[i], 33)"), "the count would have to be 32"),
    "parity": (RING.replace("p ^ 1)", "p)"), "parity"),
    "bytes": (RING.replace("[s], 128);", "[s], 256);"), "128"),
    "spin": ("if (t == 0) while (!atomicAdd(flag + b, 0)) {} __syncthreads(); atomicExch(flag + b, 1);", "barrier"),
}
MISSING = {
    "ring_barrier": (RING, "  __syncthreads();\n", "__syncthreads();"),
    "store_fence": (STORE, "  proxy_fence();\n", "fence.proxy.async"),
    "store_wait": (STORE, "    wait_stores<0>();\n", "cp.async.bulk.wait_group"),
    "product_wait": (PRODUCT, "    wait_products<0>();\n", "wgmma.wait_group"),
    "pair_exit": (PAIR, "  cluster_sync(); // stay\n", "barrier.cluster.wait"),
    "flag_fence": (FLAG, "    __threadfence(); // release\n", "__threadfence();"),
}
OUTSIDE = {
    "uneven": (
        "__shared__ Bar bar; if (t == 0) init(&bar, 32); __syncthreads(); arrive(&bar);",
        "64 arrivals at 'bar', whose count is 32",
    ),
    "peek": (
        """__shared__ Bar bar; int done; if (t == 0) init(&bar, 64); __syncthreads(); arrive(&bar);
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(at(&bar)));
        out[64 * b + t] = done;""",
        "a test of an mbarrier",
    ),
}


def kernel(name, body):
    return f"__global__ void {'__cluster_dims__(2, 1, 1) ' * ('cluster_' in body)}{name}_kernel{HEAD}{body}}}\n"


def settings(body):
    return {"block_dim": 128 if "multiply" in body else 64, "grid_dim": 2, "arch": "sm_90a", "memory_checks": False}


@pytest.fixture(scope="module")
def results():
    bodies = CORRECT | {name: body for name, (body, _) in (CONDITIONAL | DEADLOCKS | OUTSIDE).items()}
    found = {}
    for is_wide in (False, True):
        own = {name: body for name, body in bodies.items() if ("multiply" in body) == is_wide}
        source = PRELUDE + "".join(kernel(*each) for each in own.items())
        found |= {each.name: each for each in gpurepair.verify(source=source, **settings("multiply" * is_wide)).kernels}
    return {name: found[f"{name}_kernel"] for name in bodies}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_protocol_is_verified(results, name):
    assert results[name].verdict == "verified"


@pytest.mark.parametrize("name", CONDITIONAL)
def test_what_the_kernel_cannot_see_is_a_condition(results, name):
    assert (results[name].verdict, results[name].conditions) == ("conditional", (CONDITIONAL[name][1],))


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_is_confirmed_with_its_cause(results, name):
    defect = results[name].defects[0]
    assert (defect.kind, defect.confirmed) == ("deadlock", True)
    assert DEADLOCKS[name][1] in f"{defect.message} {defect.advice}"


@pytest.mark.parametrize("name", OUTSIDE)
def test_what_is_outside_the_model_is_named(results, name):
    assert results[name].verdict == "unknown"
    assert OUTSIDE[name][1] in results[name].reason


@pytest.mark.parametrize("name", MISSING)
def test_a_missing_statement_is_put_back(name):
    body, line, cure = MISSING[name]
    source = PRELUDE + kernel(name, body.replace(line, ""))
    report = gpurepair.repair(source=source, **settings(body))
    (result,) = report.kernels
    assert result.defects[0].confirmed
    assert result.verdict in ("repaired", "conditional")
    (added,) = Counter(report.fixed.content.decode().splitlines()) - Counter(source.splitlines())
    assert cure in added
