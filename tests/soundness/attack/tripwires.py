"""Kernels with a defect that shows only when one thread's variables end with exactly the values that they really do.

A random race is found even by a verifier that gets a loop slightly wrong. One of these is not.
"""

import math
import random
from dataclasses import replace

from soundness.attack.cpu import BELOW, CpuKernels
from soundness.attack.samples import USUAL
from soundness.attack.trials import trials_for

_VARIABLES = ("x", "y", "u", "P[1]")
_LOG = 4000  # in A, beyond all that the grammar touches


def with_tripwires(samples):
    """From samples of the grammar, those in which the chosen thread gets to the end."""
    samples = [sample for sample in samples if sample.repeatable]
    threads = [random.Random(each.body).randrange(math.prod(each.block) * each.blocks) for each in samples]
    logging = " ".join(f"A[{_LOG + place}] = {value};" for place, value in enumerate(("-1", *_VARIABLES)))
    cpu = CpuKernels(
        "".join(
            replace(sample, ending=f"if (g == {thread}) {{ {logging} }}").as_cuda(f"kernel{number}")
            for number, (sample, thread) in enumerate(zip(samples, threads, strict=True))
        )
    )
    wired = []
    for number, (sample, thread) in enumerate(zip(samples, threads, strict=True)):
        sample = replace(sample, origin="tripwire", open_launch="", options=USUAL)
        trial = random.Random(sample.body).choice(list(trials_for(sample)))
        run = cpu.run(f"kernel{number}", trial.launch, trial.data)
        arrived, *values = run.arrays["A"][BELOW + _LOG :][: 1 + len(_VARIABLES)]
        if run.complete and not run.conflict and not run.divergence and arrived == -1:
            wanted = {"g": thread, **trial.launch.arguments, **dict(zip(_VARIABLES, values, strict=True))}
            test = " && ".join(f"{name} == (int){value}" for name, value in wanted.items())
            wired.append(replace(sample, ending=f"  if ({test}) __syncthreads();\n"))
    return wired
