"""Threads agree on a shuffle or a vote only where they meet in one call."""

import pytest

import gpurepair
from gpurepair.options import CheckOptions, Options

KERNEL = """
__global__ void k(int* out, const int* in, int n) {
  int t = threadIdx.x, lane = t % 32, warp = t / 32;
  BODY
}
"""

APART = {
    "vote_of_two_sides": "if (lane >= 16) __all_sync(~0u, 0); else if (!__all_sync(~0u, 1)) out[0] = t;",
    "shuffle_of_two_sides": """
        int half;
        if (lane < 16) half = __shfl_sync(~0u, 0, 0); else half = __shfl_sync(~0u, 16, 0);
        out[32 * warp + half + lane % 16] = t;""",
    "one_call_behind": """
        if (lane < 16) __ballot_sync(~0u, 0);
        out[warp] = __ballot_sync(~0u, lane & 1);
        if (lane >= 16) __ballot_sync(~0u, 1);""",
    "one_iteration_behind": """
        for (int i = 0; i <= n; i++)
          if (lane < 16 ? i < n : i > 0) out[2L * i + warp] = __ballot_sync(~0u, i & 1);""",
    "one_lane_leaves_the_loop_first": """
        for (int i = 0; i < n + (lane > 0); i++) __ballot_sync(~0u, 0);
        out[warp] = __ballot_sync(~0u, 1);
        if (lane == 0) __ballot_sync(~0u, 0);""",
    "lanes_of_another_ballot": """
        unsigned picked = __ballot_sync(~0u, 1);
        if (in[t]) __ballot_sync(picked, 0);
        out[warp] = __ballot_sync(picked, 1);
        if (!in[t]) __ballot_sync(picked, 0);""",
    "active_lanes_that_part": """
        unsigned active = __activemask();
        if (lane >= 16) __all_sync(active, 0); else if (!__all_sync(active, 1)) out[0] = t;""",
    "vote_of_the_active_lanes": "out[warp] = __ballot_sync(__activemask(), in[t]);",
    "any_of_the_active_lanes": "out[warp] = __any_sync(__activemask(), in[t]);",
    "sum_of_the_active_lanes": "out[warp] = __reduce_add_sync(__activemask(), in[t]);",
    "first_active_lane": "if (lane == __ffs(__activemask()) - 1) out[warp] = t;",
    "mask_made_from_the_active_lanes": "out[warp] = __shfl_sync(__ballot_sync(__activemask(), 1), t, 0);",
    "source_is_not_active": "if (lane) out[warp] = __shfl_sync(__activemask(), t, 0);",
    "source_has_exited": "if (lane < 31) out[warp] = __shfl_sync(~0u, t, 31);",
    "source_is_not_named": "out[warp] = __shfl_sync(lane < 16 ? 0xffffu : 0xffff0000u, t, 0);",
}

TOGETHER = {
    "whole_warps_take_two_sides": """
        if (warp) out[1] = __ballot_sync(~0u, in[t]); else out[0] = __ballot_sync(~0u, in[t] > 3);""",
    "the_last_lanes_have_exited": """
        if (t >= n) return;
        out[warp] = __shfl_sync(~0u, in[t], 0) + __shfl_sync(~0u, in[t + 64], 0);""",
    "halves_with_their_own_masks": """
        if (lane < 16) out[2 * warp] = __ballot_sync(0xffffu, in[t]);
        else out[2 * warp + 1] = __ballot_sync(0xffff0000u, in[t]);""",
    "calls_of_another_kind": """
        if (in[t]) __any_sync(__activemask(), lane);
        out[warp] = __ballot_sync(~0u, in[t]);""",
    "calls_of_the_active_lanes": """
        if (in[t]) __ballot_sync(__activemask(), lane);
        out[warp] = __ballot_sync(~0u, in[t]);""",
    "lanes_that_a_ballot_picked": """
        unsigned picked = __ballot_sync(~0u, in[t]);
        if (in[t]) out[2 + t] = __ballot_sync(picked, in[t] > 4);
        out[warp] = __ballot_sync(~0u, in[t] > 1);""",
    "source_that_a_ballot_picked": """
        unsigned picked = __ballot_sync(~0u, t < n);
        if (t < n) out[warp] = __shfl_sync(picked, in[t], 0);""",
    "active_lanes_after_a_branch": """
        if (in[t]) {
          unsigned active = __activemask();
          if (lane == n) out[2 + t] = 1;
          __ballot_sync(active, 1);
        }
        out[warp] = __ballot_sync(~0u, in[t] > 1);""",
    "loop_on_a_vote": "for (int i = 0; __any_sync(~0u, i < in[t]); i++) __syncwarp();",
}


def checked(body, block_dim=64, **options):
    source = KERNEL.replace("BODY", body)
    (kernel,) = gpurepair.verify(source=source, block_dim=block_dim, grid_dim=1, **options).kernels
    return kernel


def verdict(body, block_dim=64, **options):
    return checked(body, block_dim, **options).verdict


@pytest.mark.parametrize("name", APART)
def test_lanes_that_may_not_meet_do_not_agree(name):
    assert verdict(APART[name]) != "verified"


@pytest.mark.parametrize("name", TOGETHER)
def test_lanes_that_meet_agree(name):
    assert verdict(TOGETHER[name]) == "verified"


@pytest.mark.parametrize(("threads", "expected"), [(64, "verified"), (48, "defective")])
def test_the_source_lane_must_exist(threads, expected):
    assert verdict("out[warp] = __shfl_sync(~0u, t, 31);", threads) == expected


def test_barriers_matched_by_count_share_one_vote():
    body = "if (warp) __syncthreads_and(0); else if (!__syncthreads_and(1)) out[0] = t;"
    options = Options(check=CheckOptions(match_barriers_by_count=True))
    assert verdict(body, options=options) != "verified"


@pytest.mark.parametrize(
    ("shuffle", "is_listed"),
    [
        ("__shfl_sync(__activemask(), in[t], 0)", True),
        ("__shfl(in[t], 0)", True),
        ("__shfl_sync(__activemask() & ~0u, t, 0)", True),
        ("__shfl_sync(__activemask(), warp, 0)", True),
        ("__shfl_sync(~0u, in[t], 0)", False),
    ],
)
def test_trust_in_the_active_mask_is_listed(shuffle, is_listed):
    kernel = checked(f"out[warp] = {shuffle};")
    assert kernel.verdict == "verified"
    assert any("__activemask()" in each for each in kernel.assumptions) == is_listed


@pytest.mark.parametrize(("guard", "verdict"), [("", "unknown"), ("if (threadIdx.x < 16)", "verified")])
def test_a_lane_that_calls_a_shuffle_must_be_in_its_mask(guard, verdict):
    source = f"__global__ void k(int* a) {{ {guard} a[threadIdx.x] = __shfl_down_sync(0xffffu, 1, 1, 16); }}"
    assert gpurepair.verify(source=source, block_dim=32, grid_dim=1).verdict == verdict
