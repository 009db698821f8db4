"""Which architectures a source tells apart."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from gpurepair.frontend.clang.expansion import directives, without_comments
from gpurepair.ir.architectures import Architecture
from gpurepair.ir.graphs import reachable

# Whether __CUDA_ARCH__ is defined only tells the device from the host.
_SIDE_TEST = re.compile(rb"(?:defined[\s(]*|#\s*ifn?def\s+)__CUDA_ARCH__")
_MENTION = re.compile(rb"__CUDA_ARCH(?!_LIST__)|__CUDA_MINIMUM_ARCH__|_PTX_ARCH\b")
_SPECIFIC = re.compile(rb"__CUDA_ARCH_(?:FEAT|SPECIFIC|FAMILY|HAS)|NV_HAS_FEATURE")
_TARGET_QUERY = re.compile(rb"\bNV_(PROVIDES|IS_EXACTLY|HAS_FEATURE)_SM_(\d+)")
_LIST_TEST = re.compile(rb"(?m)^\s*#\s*(?:el)?if\b.*(?<!defined[ (])__CUDA_ARCH_LIST__")
_PLAIN_ARGUMENTS = rb"\s*\([^(){};<[]*\)"
_CALL = re.compile(rb"\b(\w+)%b" % _PLAIN_ARGUMENTS)
_ONLY_COMPLAINS = rb"%b\s*\{(?:\s|# \d.*|(?:printf|__trap)%b\s*;|\(void\)\s*\(?\w+\)?\s*;)++\}" % (
    (_PLAIN_ARGUMENTS,) * 2
)


def is_mentioned(texts: Sequence[bytes]) -> bool:
    return any(b"_ARCH" in text and _MENTION.search(_SIDE_TEST.sub(b"", text)) for text in texts) or tests_list(texts)


def tests_list(texts: Iterable[bytes]) -> bool:
    """Whether an #if compares the list of a build's architectures, which holds one number in a build for one."""
    return any(b"_LIST__" in text and _LIST_TEST.search(text) for text in texts)


def tested_macros(texts: Iterable[bytes]) -> set[str]:
    """The names that a conditional tests, also through a macro of the user's, less those that we set ourselves."""
    lines = [line for text in texts if b"if" in text for _, line in directives(without_comments(text))]
    tested = {name for line in lines if re.match(rb"#\s*(el)?if", line) for name in re.findall(rb"\w+", line)[1:]}
    bodies: dict[bytes, list[bytes]] = defaultdict(list)
    for words in (re.findall(rb"\w+", line) for line in lines):
        if len(words) > 1 and words[0] == b"define":
            bodies[words[1]] += words[2:]
    tested = reachable(tested, bodies.__getitem__)
    return {name.decode() for name in tested if not name.startswith(b"__CUDA_ARCH")}


def queries_target(texts: Iterable[bytes]) -> bool:
    """Whether the source uses <nv/target>, whose macros keep the architecture that they were first read for."""
    return any(map(_TARGET_QUERY.search, texts))


def told_apart(
    candidates: Sequence[Architecture], texts: Sequence[bytes], preprocess: Callable[[Architecture], bytes]
) -> list[tuple[Architecture, ...]]:
    """The candidates, in groups for which the user's files, `texts`, are preprocessed to the same code."""
    if len(candidates) == 1:
        return [tuple(candidates)]
    specific = any(map(_SPECIFIC.search, texts))
    queries = sorted({(kind, int(number)) for text in texts for kind, number in _TARGET_QUERY.findall(text)})
    groups: dict[Hashable, list[Architecture]] = {}
    keys: dict[Architecture, Hashable] = {}
    for candidate in candidates:
        seen = candidate if specific else Architecture(candidate.number)
        if seen not in keys:
            answers = tuple(_answer(seen, *query) for query in queries)
            keys[seen] = (answers, _without_messages(preprocess(seen), seen))
        groups.setdefault(keys[seen], []).append(candidate)
    return [tuple(group) for group in groups.values()]


def _answer(architecture: Architecture, query: bytes, number: int) -> bool:
    if query == b"PROVIDES":
        return architecture.number >= number
    return architecture.number == number and (query == b"IS_EXACTLY" or bool(architecture.suffix))


def _without_messages(code: bytes, architecture: Architecture) -> bytes:
    """A number that is only printed, or passed to a function that only prints and traps, tells nothing apart."""
    number = b"%d0" % architecture.number
    argument = re.compile(_word(number) + rb"\s*[,)]")

    @functools.cache
    def only_complains(name: bytes) -> bool:
        # A second definition is an overload, which may do anything with the number.
        definitions = re.findall(_word(name) + rb"\s*\([^;{]*\{", code)
        return name == b"printf" or (len(definitions) == 1 and bool(re.search(_word(name) + _ONLY_COMPLAINS, code)))

    def without_number(call: re.Match[bytes]) -> bytes:
        if not (argument.search(call[0]) and only_complains(call[1])):
            return call[0]
        return re.sub(rb'("(?:\\.|[^"\\])*")|(?<=[(,])\s*%b\s*(?=[,)])' % number, rb"\1", call[0])

    return b";".join(_CALL.sub(without_number, each) if argument.search(each) else each for each in code.split(b";"))


def _word(word: bytes) -> bytes:
    """A pattern for it at the start of a word. One that begins with `\\b` is searched for ten times as slowly."""
    return rb"%b(?<!\w%b)" % (word, word)
