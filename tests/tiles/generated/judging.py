"""Compares the verdicts on generated kernels with what Triton's interpreter sees."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import torch
from tiles.generated.writing import HEADER, generate

import gpurepair


def judge(seeds, folder):
    """For each seed, the result, and what the interpreter saw go wrong or None."""
    path = Path(folder, f"generated_{seeds[0]}.py")
    path.write_text(HEADER + "".join(map(generate, seeds)))
    command = [sys.executable, "-P", str(Path(__file__).with_name("watching.py")), str(path)]
    seen = json.loads(subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "1"}))
    names = runpy.run_path(str(path))

    def launch():
        for seed in seeds:
            names[f"call_k{seed}"](*(torch.empty(each, dtype=torch.int32, device="cuda") for each in ((8, 4), 4)))

    results = {each.name: each for each in gpurepair.verify_launches(launch, timeout=20).kernels}
    return {seed: (results[f"k{seed}"], seen[f"k{seed}"]) for seed in seeds}
