"""Results built by hand, so that reports and files can be tested without running a proof."""

from dataclasses import replace

from gpurepair.api.result import Result
from gpurepair.errors import ExitCode
from gpurepair.ir.intervals import Interval
from gpurepair.ir.nodes import Position, Scope, Space
from gpurepair.options import Options, Source
from gpurepair.results import Change, Defect, KernelResult, Occurrence, Thread, Verdict, Witness

SHIFT = b"""\
#include <cuda.h>
__global__ void shift(int* A)
{
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  int next = A[i + 1];
  A[i] = next;
}
"""
FIXED_SHIFT = SHIFT.replace(b"  A[i] = next;", b"  __syncthreads();\n  A[i] = next;")


def race(path="kernel.cu", **fields):
    read = Occurrence(Position(path, 5, 14), "read", Thread((0, 0, 0), (0, 0, 0)))
    write = Occurrence(Position(path, 6, 8), "write", Thread((1, 0, 0), (0, 0, 0)))
    witness = Witness((32, 1, 1), (1, 1, 1), {})
    return replace(
        Defect("race", "read-write race on 'A'", (read, write), True, "A", Space.GLOBAL, "A[1]", witness), **fields
    )


def kernel(verdict=Verdict.VERIFIED, exit_code=ExitCode.SUCCESS, name="shift", **fields):
    return KernelResult(name, verdict, exit_code, **fields)


def result_of(*kernels, path="kernel.cu", content=SHIFT, language="cuda"):
    return Result(Source(path, content, language), Options(), kernels)


def defective(*defects, **source):
    return result_of(kernel(Verdict.DEFECTIVE, ExitCode.NOT_ALL_VERIFIED, defects=defects), **source)


def repaired(path="kernel.cu", before=SHIFT, after=FIXED_SHIFT):
    path = str(path)
    change = Change("insert", Scope.BLOCK, Position(path, 6), f"Add a barrier at location {path} 6.")
    defect = race(path)
    shift = kernel(Verdict.REPAIRED, position=Position(path, 2), defects=(defect,), changes=(change,))
    return replace(
        result_of(shift, path=path, content=before),
        repairing=True,
        changes=(change,),
        fixed=Source(path, after, "cuda"),
        fixed_il="the IL\n",
        intervals={defect.occurrences: Interval((None,), (None,))},
    )
