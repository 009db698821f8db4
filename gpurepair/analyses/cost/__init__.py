"""Memory transactions, bank conflicts and divergence: bounded from a kernel's outline, or counted in the simulator."""

from gpurepair.analyses.cost.bounding import bound_cost
from gpurepair.analyses.cost.counting import count_cost
from gpurepair.analyses.cost.results import METRICS, Amount, FileCosts, KernelCost, Metric, Setting

__all__ = ["METRICS", "Amount", "FileCosts", "KernelCost", "Metric", "Setting", "bound_cost", "count_cost"]
