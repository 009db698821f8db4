"""`cost --diff` and `--in-place`: the edits that are made, and those that must not be."""

import json

import numpy as np
import pytest

import gpurepair
from gpurepair.analyses.cost import rewriting
from gpurepair.cli import main

TRANSPOSE = """\
__global__ void transpose(const float *in, float *out) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[y * 32 + x];
  __syncthreads();
  out[y * 32 + x] = tile[x][y];
}
"""
VECTORS = """\
#define FLOAT4(v) (reinterpret_cast<float4 *>(&(v))[0])
#define K 8
__global__ void rows(float *in, float *out) {
  __shared__ __align__(16) float s[128][K];  // two vectors a row
  int t = threadIdx.x;
  FLOAT4(s[t / 2][t % 2 * 4]) = FLOAT4(in[4 * t]);
  __syncthreads();
  FLOAT4(out[4 * t]) = FLOAT4(s[t % 128][t / 128 * 4]);
}
"""
FLAT = TRANSPOSE.replace("[32][32]", "[32 * 32]").replace("[y][x]", "[y * 32 + x]").replace("[x][y]", "[x * 32 + y]")
OPENCL = """\
kernel void transpose(global const float *in, global float *out) {
  local float tile[32][32];
  int x = get_local_id(0), y = get_local_id(1);
  tile[y][x] = in[y * 32 + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[y * 32 + x] = tile[x][y];
}
"""
SQUARE = {"block_dim": (32, 32), "grid_dim": 1}


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        (FLAT, SQUARE, ["tile[32 * 32 + ((32 * 32) >> 5)]", "tile[(x * 32 + y) + ((x * 32 + y) >> 5)]"]),
        (OPENCL, {**SQUARE, "language": "opencl"}, ["tile[32][33]"]),
        (VECTORS, {"block_dim": 256, "grid_dim": 1}, ["^ ((((t / 2) >> 2) & 1) << 2)", "static_assert(K % 8 == 0"]),
    ],
    ids=["flat", "opencl", "swizzle"],
)
def test_an_edit_removes_the_conflicts_and_keeps_the_results(source, given, words):
    patch = gpurepair.cost(source=source, patch=True, **given).patch
    assert [edit.after for edit in patch.edits] == [0], patch.refusals
    (edited,) = (file.after.decode() for file in patch.edited_files)
    assert all(word in edited for word in words), edited
    before, after = (gpurepair.run(source=text, **given)["out"] for text in (source, edited))
    assert np.array_equal(before, after)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("tile[y][x] =", "((float *)tile)[y * 32 + x] =", "other than by index"),
        ("tile[y][x] =", "(&tile[0][0])[y * 32 + x] =", "stay in its row"),
        ("tile[y][x] =", "tile[0][y * 32 + x] =", "stay in its row"),
        ("tile[x][y];", "tile[x][y] + (size_t)&tile[y][0] % 256;", "uses its address"),
        ("tile[x][y];", "tile[x][y];\n#ifdef DEBUG\n  out[0] = tile[0][x + 32];\n#endif", "under an #if"),
        ("tile[x][y];", "tile[x][y] + BYTES;", None),
    ],
)
def test_an_edit_that_could_change_the_results_is_not_made(old, new, reason):
    source = "#define BYTES sizeof(tile)\n" + TRANSPOSE.replace(old, new)
    patch = gpurepair.cost(source=source, patch=True, **SQUARE).patch
    if reason is None:  # Padding would change the size, and a swizzle does not.
        assert [" ^ " in edit.change for edit in patch.edits] == [True]
    else:
        assert (patch.edits, patch.diff) == ((), "")
        assert reason in patch.refusals[0].reason


def test_the_proof_catches_a_wrong_edit(monkeypatch):
    def only_the_store(indices, layout):
        return list(right(indices, layout)) if indices[-1].start_point.row == 3 else []

    right = rewriting._subscript_edits
    monkeypatch.setattr(rewriting, "_subscript_edits", only_the_store)
    assert gpurepair.cost(source=FLAT, patch=True, **SQUARE).patch.edits == ()


def test_a_kernel_that_is_not_chosen_must_suit_the_edit_too():
    declaration = "  __shared__ float tile[32][32];\n"
    other = "__global__ void clear(float *out) { tile[0][threadIdx.y * 32] = 1; out[0] = tile[1][0]; }"
    source = declaration + TRANSPOSE.replace(declaration, "") + other
    patch = gpurepair.cost(source=source, patch=True, kernel="transpose", **SQUARE).patch
    assert (patch.edits, len(patch.refusals)) == ((), 1)


def test_the_command_prints_or_applies_the_patch_and_keeps_other_bytes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path, content = tmp_path / "my kernel.cu", b"\xef\xbb\xbf// \xe9\r\n" + TRANSPOSE.replace("\n", "\r\n").encode()
    path.write_bytes(content.replace(b"\xe9", b"e"))
    flags = ["cost", path.name, "--blockDim=32,32", "--gridDim=1"]
    assert main([*flags, "--diff"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("--- a/my kernel.cu")
    assert "Conflicts go from 31 to 0" in err
    path.write_bytes(content)
    assert main([*flags, "--eval", "--in-place", "--json"]) == 0
    assert [(edit["before"], edit["after"]) for edit in json.loads(capsys.readouterr().out)["edits"]] == [(992, 0)]
    assert path.read_bytes() == content.replace(b"[32][32]", b"[32][33]")
