"""A static profile of each function, with the remarks and properties of LLVM's kernel-info pass."""

from gpurepair.analyses.info.profile import profile_source
from gpurepair.analyses.info.records import FileInfo, FunctionInfo, Remark

__all__ = ["FileInfo", "FunctionInfo", "Remark", "profile_source"]
