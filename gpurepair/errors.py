"""The exit codes, and the exceptions that the library raises."""

from __future__ import annotations

from enum import IntEnum


class ExitCode(IntEnum):
    """GPUVerify's and GPURepair's codes, under the names that their testers use."""

    SUCCESS = 0
    COMMAND_LINE_ERROR = 1
    CLANG_ERROR = 2
    OPT_ERROR = 3
    BUGLE_ERROR = 4
    GPUVERIFYVCGEN_ERROR = 5
    NOT_ALL_VERIFIED = 6
    TIMEOUT = 7
    CTRL_C = 8
    CONFIGURATION_ERROR = 9
    JSON_ERROR = 10
    BOOGIE_INTERNAL_ERROR = 11
    BOOGIE_OTHER_ERROR = 12
    INSTRUMENTATION_ERROR = 200
    ASSERTION_ERROR = 201
    REPAIR_ERROR = 202
    NONBARRIER_ERROR = 203
    SUMMARY_ERROR = 204


class GpurepairError(Exception):
    """Base of all that the library raises. The message is for the user, and starts with file and line where known."""

    exit_code = ExitCode.BOOGIE_INTERNAL_ERROR


class UsageError(GpurepairError):
    """A bad argument, a missing file or one with no kernel, or conditions that contradict each other."""

    exit_code = ExitCode.COMMAND_LINE_ERROR


class NoKernelError(UsageError):
    """The file holds nothing to check."""


class CompileError(GpurepairError):
    """The file does not compile."""

    exit_code = ExitCode.CLANG_ERROR


class UnsupportedError(GpurepairError):
    """A construct that cannot be modelled."""

    exit_code = ExitCode.BUGLE_ERROR


class AnnotationError(GpurepairError):
    """A misplaced annotation, or options that do not suit the kernel."""

    exit_code = ExitCode.GPUVERIFYVCGEN_ERROR


class TimeLimitError(GpurepairError):
    """The time allowed ran out."""

    exit_code = ExitCode.TIMEOUT
