"""The subcommands. Each has a module here, which is imported only when it is used."""

from __future__ import annotations

COMMANDS = {
    "repair": ("check", "verify, and repair where needed; the default"),
    "verify": ("check", "verify only"),
    "run": ("run", "run a kernel in the simulator"),
    "cost": ("cost", "bound or count memory transactions, bank conflicts and divergence"),
    "accesses": ("accesses", "list or trace a kernel's memory accesses"),
    "info": ("info", "static properties of each kernel"),
    "resilience": ("resilience", "predict the effect of bit flips"),
    "test": ("tester", "run a folder of regression tests"),
}
"""By name, the module and a line of help."""
