"""Turns what the verifier could not rule out into witnesses, conditions and a verdict. It cannot make a proof."""

from gpurepair.diagnose.verdicts import launches_to_check, verify_kernel

__all__ = ["launches_to_check", "verify_kernel"]
