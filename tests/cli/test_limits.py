"""The limits that docs/limits.md states."""

import pytest

LAUNCH = ("--blockDim=32", "--gridDim=1")
PLAIN = "__global__ void plain(int* A, int n) { A[threadIdx.x] = n; }\n"


def calls(depth, each):
    functions = [f"__device__ void f{i + 1}(int* A) {{ {f'f{i}(A);' * each} }}\n" for i in range(depth)]
    first = "__device__ void f0(int* A) { A[threadIdx.x]++; }\n"
    return "".join([first, *functions, f"__global__ void k(int* A) {{ f{depth}(A); }}\n"])


def loops(depth):
    heads = "".join(f"for (int i{i} = 0; i{i} < n; i{i}++)\n" for i in range(depth))
    return f"__global__ void k(int* A, int n) {{ {heads} A[threadIdx.x]++; }}\n"


@pytest.mark.parametrize(
    ("text", "limit"),
    [(calls(40, each=2), "1,000,000"), (calls(250, each=1), "200"), (loops(65), "64")],
    ids=["inlining", "calls", "loops"],
)
def test_a_kernel_past_a_limit_is_refused_and_its_neighbour_checked(shift, command, text, limit):
    shift.write_text(text + PLAIN)
    run = command("verify", shift, *LAUNCH, "--json")
    refused, plain = run.json["kernels"]
    assert (run.code, refused["verdict"], plain["verdict"]) == (4, "unknown", "verified")
    assert limit in refused["reason"]


def test_a_file_past_a_limit_is_refused(shift, command):
    shift.write_text(PLAIN + " " * (32 << 20))
    run = command("verify", shift)
    assert (run.code, "32 MiB" in run.err) == (1, True)
    shift.write_text("__global__ void k()" + "{\n" * 2100 + "}" * 2100)
    run = command("verify", shift)
    assert (run.code, "2048" in run.err) == (2, True)


@pytest.mark.parametrize("condition", ["n" + " + 1" * 3000, "(" * 500 + "n" + ")" * 500], ids=["long", "deep"])
def test_a_condition_past_a_limit_is_refused(shift, command, condition):
    shift.write_text(PLAIN)
    assert command("verify", shift, *LAUNCH, f"--requires={condition}").code == 1


def test_deep_code_and_large_launches_within_the_limits_are_checked(shift, command):
    branches = "".join(f"if (n > {i})\n" for i in range(200))
    shift.write_text(f"__global__ void k(int* A, int n) {{ {branches} A[threadIdx.x{' + n' * 2000}]++; }}")
    assert command("verify", shift, *LAUNCH).code == 0
    shift.write_text("__global__ void k(int* A) { A[(size_t)blockIdx.x * blockDim.x + threadIdx.x]++; }")
    assert command("verify", shift, "--blockDim=1024", "--gridDim=2147483647").code == 0
