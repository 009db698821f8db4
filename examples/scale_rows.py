"""Scales each row of a matrix. `gpurepair examples/scale_rows.py --execute --diff` finds and mends its overflow."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, out_ptr, factor, width, BLOCK: tl.constexpr):
    start = tl.program_id(0) * width
    columns = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + start + columns, mask=columns < width)
    tl.store(out_ptr + start + columns, x * factor, mask=columns < width)


def scale(x, factor):
    rows, width = x.shape
    assert x.is_contiguous() and rows <= 2**20 and width <= 8192
    out = torch.empty_like(x)
    scale_kernel[(rows,)](x, out, factor, width, BLOCK=triton.next_power_of_2(width))
    return out


if __name__ == "__main__":
    scale(torch.randn(4, 100, device="cuda"), 2.0)
