"""The accesses and barriers that inline PTX becomes."""

import pytest

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Address, Scope, Unmodelled

MODELLED = {
    "ld.global.nc.L1::no_allocate.v2.u32 {%0, %1}, [%3+8];": [("Load", "g")],
    "st.volatile.shared.v2.b32 [%2-8], {%0, %1};": [("Store", "s")],
    "ld.acquire.gpu.u32 %0, [%3];": [("Atomic", "g")],
    "red.global.add.noftz.f16x2 [%3], %0;": [("Atomic", "g"), ("Atomic", "g")],
    "{ .reg .u64 t; .reg .u32 a; cvta.to.global.u64 t, %3; atom.cta.cas.b32 a, [t], 0, 1; }": [("Atomic", "g")],
    "bar.sync 0; bar.warp.sync 0xffff;": [("Barrier", None), ("Barrier", None)],
    "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];": [("Barrier", None), ("Touch", "s")],
    "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%2], {%0};": [("Barrier", None), ("Touch", "s")],
    "cp.async.cg.shared.global.L2::128B [%2], [%3], 16; cp.async.commit_group; cp.async.wait_group 1;": [
        ("Copy", "s"),
        ("Commit", None),
        ("Wait", None),
    ],
    "cp.async.ca.shared.global [%2], [%3], 8, %0;": [("Copy", "s"), ("Copy", "s")],
    "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%0, %1}, {%0}, {%0, %1};": [("Barrier", None)],
    "griddepcontrol.wait; // a comment; with a semicolon": [],
    "bar.sync 1, 64;": [("Barrier", None), ("Arrive", None), ("Await", None)],
    "mbarrier.init.shared.b64 [%2], 1;": [("Initialise", "s")],
    "{ .reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @p bra D; bra W; D: }": [("Await", None)],
    "cp.async.bulk.global.shared::cta.bulk_group [%3], [%2], 16; cp.async.bulk.commit_group;": [
        ("BulkCopy", "g"),
        ("Commit", None),
    ],
}
REFUSED = {
    "barrier.cluster.arrive;": "a cluster of unknown size",
    "mbarrier.arrive_drop.shared.b64 _, [%2];": "mbarrier.arrive_drop",
    "tcgen05.fence::before_thread_sync;": "tensor memory",
    "again: bra again;": "again: bra again",
    "frobnicate.b32 %0;": "'frobnicate.b32'",
    "add.u32 %0;": "'add.u32'",
    "st.u32 [nowhere], 1;": "'nowhere'",
}
TEXTS = [*MODELLED, *REFUSED]


@pytest.fixture(scope="module")
def kernels(lower):
    source = "".join(
        f"""__global__ void k{index}(unsigned* g, unsigned x, unsigned y) {{
          __shared__ unsigned s[256];
          unsigned address = __cvta_generic_to_shared(s + 4);
          for (int i = 0; i < x; i++) address += 16;
          asm volatile("{text}" : "+r"(x), "+r"(y) : "r"(address), "l"(g));
        }}\n"""
        for index, text in enumerate(TEXTS)
    )
    return dict(zip(TEXTS, lower(source).values(), strict=True))


def effects(kernel):
    statements = [statement for block in kernel.blocks for statement in block.statements]
    steps = {s.target: s.args[0] for s in statements if isinstance(s, nodes.Assign) and s.op == "offset"}
    for statement in statements:
        pointer = getattr(statement, "pointer", getattr(statement, "destination", None))
        while pointer in steps:
            pointer = steps[pointer]
        if not isinstance(statement, (nodes.Assign, nodes.Havoc)):
            yield statement, pointer.array if isinstance(pointer, Address) else None


@pytest.mark.parametrize("text", MODELLED)
def test_each_access_is_found_with_its_array(kernels, text):
    assert [(type(statement).__name__, array) for statement, array in effects(kernels[text])] == MODELLED[text]


def test_scopes_and_masks_are_kept(kernels):
    block, warp = (statement for statement, _ in effects(kernels["bar.sync 0; bar.warp.sync 0xffff;"]))
    assert (block.scope, warp.scope, warp.mask.bits) == (Scope.BLOCK, Scope.WARP, 0xFFFF)
    ((atomic, _),) = effects(next(kernel for text, kernel in kernels.items() if "atom.cta" in text))
    assert (atomic.op, atomic.scope) == ("cas", Scope.BLOCK)


@pytest.mark.parametrize("text", REFUSED)
def test_the_rest_is_refused_by_name(kernels, text):
    assert isinstance(kernels[text], Unmodelled)
    assert REFUSED[text] in str(kernels[text].error)


def test_the_distance_between_two_arrays_ties_a_pointer_to_neither(lower):
    source = "__global__ void k(char* a, char* b) { *(char*)((size_t)a + ((size_t)b - (size_t)a)) = 1; }"
    assert [array for _, array in effects(lower(source)["k"])] == [None]
