"""Two atomics race unless the scope of each holds both threads."""

import pytest

import gpurepair

COUNT = """version 1;

kernel "count" at "count.cu" 1:0 in "count"
{
  array @total: global {:element_size 4} {:element "i32"};
  param "total" = @total;

^entry:
  atomic SCOPE %old: i32 := add(@total, 1:i32) at 2:3;
  return;
}
"""


@pytest.mark.parametrize(
    ("scope", "threads", "blocks", "safe"),
    [("warp", 32, 1, True), ("warp", 64, 1, False), ("warp", 32, 2, False), ("block", 64, 1, True)],
)
def test_an_atomic_is_atomic_only_within_its_scope(tmp_path, scope, threads, blocks, safe):
    path = tmp_path / "count.cbpl"
    path.write_text(COUNT.replace("SCOPE", scope))
    (kernel,) = gpurepair.verify(path, block_dim=threads, grid_dim=blocks).kernels
    assert (kernel.verdict == "verified") == safe
    assert safe or [defect.confirmed for defect in kernel.defects] == [True]
