"""Puts each proof of a protocol to the simulator, for several lengths and under several schedules."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpurepair import loading
from gpurepair.deadline import Deadline
from gpurepair.diagnose.contract import read_requirement
from gpurepair.errors import TimeLimitError
from gpurepair.ir.launch import Condition, Formula, Launch
from gpurepair.options import CheckOptions, CompileOptions, Source
from gpurepair.results import Witness
from gpurepair.simulator import Limits, simulate
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.prover import Prover

PRELUDE = Path(__file__).with_name("prelude.cu").read_text()
OPTIONS = CheckOptions(tolerate_same_value=False, memory_checks=False)
TRIALS = ((5, 0), (5, 1), (9, 2), (2, 3), (1, 4), (0, 5), (3, 6), (6, 7))
"""Each is a value of `n`, and a schedule."""

_SIZES = Condition(Formula("&&", (Formula(">=", ("n", 0)), Formula("<=", ("n", 1 << 20)))), "0 <= n <= 2^20")


def compiled(protocols):
    text = PRELUDE + "".join(each.text(f"kernel{number}") for number, each in enumerate(protocols))
    program = loading.load(
        Source("generated.cu", text.encode(), "cuda"), CompileOptions(architectures=("sm_90a",)), Deadline()
    )
    kernels = {kernel.name: kernel for kernel in program.kernels}
    return [(each, kernels[f"kernel{number}"]) for number, each in enumerate(protocols)]


def is_proved(protocol, kernel, seconds=20):
    launch = Launch((protocol.threads, 1, 1), (protocol.blocks, 1, 1), conditions=(_SIZES,))
    with suppress(TimeLimitError):
        prover = Prover(kernel, OPTIONS, Solver(Deadline(seconds)))
        launch = launch.given(read_requirement(kernel, text) for text in prover.premises(launch))
        return prover.prove(launch, lambda attempt: False) is not None
    return False


def first_defect(protocol, kernel, trials=TRIALS):
    launch = Witness((protocol.threads, 1, 1), (protocol.blocks, 1, 1), {}, zeroed=("flags",))
    for n, seed in trials:
        run = simulate(
            kernel, replace(launch, arguments={"n": n}, seed=seed), None, OPTIONS, limits=Limits(steps=20_000)
        )
        if found := (*run.defects, *run.interruptions):  # such as a spin that never ends
            return found[0]
    return None


def judge(cases, seconds=20):
    """Returns counts by family, and a text for each fault."""
    counts, faults = Counter(), []
    for protocol, kernel in cases:
        proved = is_proved(protocol, kernel, seconds)
        defect = first_defect(protocol, kernel, TRIALS if proved else TRIALS[:3])
        counts[protocol.family, "proved" if proved else "seen to fail" if defect else "neither"] += 1
        counts[protocol.family, "correct, and not proved"] += not (proved or protocol.is_changed)
        if defect and (proved or not protocol.is_changed):
            kind = "false proof" if proved else "false alarm"
            faults.append(f"// {kind}: {defect.message}; {protocol[2:5]}\n{protocol.text('kernel')}")
    return counts, faults
