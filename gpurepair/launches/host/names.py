"""What a function's name says about it: the libraries whose effects are known without their code."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache

STUB = "__device_stub__"
"""In the name of the host function that stands for a kernel."""

SETS_ATTRIBUTE = "cudaFuncSetAttribute"

_COMPONENT = re.compile(r"L?(\d+)|(St)|([CD])\d|([a-z][a-zA-Z])")
_INLINE_NAMESPACE = re.compile(r"__1|(THRUST|CUB)_\w+_NS|_V_\w+|__\d+")


@lru_cache(maxsize=1 << 14)
def qualified(symbol: str) -> str:
    """A mangled name as far as its first template arguments: `at::TensorBase::size`, `std::vector`.

    A constructor's own name is `C`, a destructor's is `D`, and an operator's is its two letters.
    """
    start = re.match(r"_Z(N[KVRO]*)?", symbol)
    if not start:
        return symbol
    names, at = [], start.end()
    while match := _COMPONENT.match(symbol, at):
        at = match.end() + int(match[1] or 0)
        names.append(symbol[match.end() : at] if match[1] else "std" if match[2] else match[3] or match[4])
        if tag := re.compile(r"B(\d+)").match(symbol, at):
            at = tag.end() + int(tag[1])
        if not start[1] and not match[2]:
            break
    return "::".join(name for name in names if not _INLINE_NAMESPACE.fullmatch(name))


class Effect(Enum):
    """What a library's function does to the caller's memory. None of them keeps a pointer, or calls back."""

    NONE = auto()
    FIRST = auto()
    """It writes what its first argument points to."""
    HANDLE = auto()
    """It writes one scalar there."""
    ANY = auto()
    """It may write what any argument points to."""


_EFFECTS = {
    Effect.NONE: r"""
        v?f?printf | f?puts | f?putc | putchar | perror | fflush | fopen | fclose | fwrite | fseek | ftell
        | feof | rewind | f?getc | getchar | getenv | ato(i|l|ll|f) | str(n?(case)?cmp|len|r?chr|str|error)
        | _?exit | abort | __assert_fail | mem(cmp|chr) | bcmp | l*roundf?
        | s?rand(om)? | [dls]rand48 | clock | u?sleep | to(lower|upper) | is(digit|alpha|alnum|space) | free | dl | da
        | (a?(sin|cos|tan)h?|atan2|exp2?|log(2|10|1p)?|pow|r?sqrt|cbrt|erfc?|fabs|fmod|fmin|fmax|hypot|l*rint)f?
        | __cxa_(guard_\w+|free_exception|(begin|end)_catch|rethrow|get_exception_ptr|pure_virtual)
        | __gxx_personality_v0 | __errno_location | __dynamic_cast
        | cuda(Free\w*|Get(LastError|ErrorString|ErrorName)|PeekAtLastError|SetDevice\w*|DeviceReset|DeviceSet\w+
            |FuncSet\w+|Event(Record\w*|Destroy)|Stream(Destroy|WaitEvent|BeginCapture)|Profiler\w+
            |Mem(Prefetch|Advise)\w*|Graph(Launch|Destroy|ExecDestroy)|Destroy\w+) | nvtx\w+
        | std::(__next_prime|chrono::\w+::now|__shared_weak_count::__release_weak|uncaught_exceptions?
            |endl|flush|setw|setprecision|ios_base.*|basic_ios|locale.*|basic_o(f|string)?stream|ls
            |\w+_error::.*|exception::.*|bad_\w+::.*|terminate)
        | c10::(cuda::(CUDAStream::.*|\w*Guard::.*|get\w+Stream|c10_cuda_check\w*|(current|set)_device))
        | c10::(warn.*|Warning.*) | at::cuda::(getCurrent\w+Handle|warp_size)
    """,
    Effect.FIRST: r"""
        v?sn?printf | str(n?cpy|n?cat) | fread | fgets | time | gettimeofday | cudaMemset\w* | cudaFuncGetAttributes
        | std::(to_string|random_device.*|mersenne_twister_engine)
        | c10::(str|detail::_str.*|toString)
    """,
    Effect.HANDLE: r"""
        cu(da|blas|blasLt|sparse|solverDn|dnn|rand|fft)\w*Create\w* | cudaGraphInstantiate\w*
    """,
    Effect.ANY: r"""
        (__isoc\d+_)?([fs]?scanf|strto\w+) | clock_gettime | getline | (frexp|modf|sincos)f? | l?stat
        | cu(da|blas|sparse|solver|dnn|rand|fft)[A-Z]\w+ | nccl[A-Z]\w+
        | std::(sto\w+|basic_i(f|string)?stream|basic_(f|string|io)stream|basic_\w+buf|basic_string|rs|getline
            |\w+_distribution|__sort)
        | cub::Device\w+::.*
    """,
}
_PATTERNS = {effect: re.compile(pattern, re.VERBOSE) for effect, pattern in _EFFECTS.items()}


READS_INPUT = re.compile(r"ato(i|l|ll)|(__isoc\d+_)?([fs]?scanf|strtou?ll?)|std::(sto[iul]+|basic_istream)")


def effect_of(name: str) -> Effect | None:
    return next((effect for effect, pattern in _PATTERNS.items() if pattern.fullmatch(name)), None)


def takes_only_an_address(symbol: str) -> bool:
    """Whether its one parameter is a `const void*`. Such a function can look a kernel up, but has no launch for it."""
    return re.fullmatch(r"_Z(L?\d+\w+|N\w+E)PKv", symbol) is not None and not re.search(r"PF|PKv.", symbol)
