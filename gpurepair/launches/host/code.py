"""The host's modules, linked by symbol, and what their text alone shows of each function."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from gpurepair.frontend.llvm.debug import DebugInfo
from gpurepair.frontend.llvm.module import Function, Module, source_name
from gpurepair.frontend.llvm.syntax import NAME, plain_name
from gpurepair.ir.graphs import reachable
from gpurepair.ir.nodes import NOWHERE, Position
from gpurepair.launches.host.names import STUB, qualified

MENTION = re.compile(rf"@{NAME}")
INDIRECT_CALL = re.compile(rf"\b(?:call|invoke) [^@\n]*?%{NAME}\(")
CUT = "__gpurepair::cut"
"""Stands where code was left out. Its argument is a text that ends with the words of that code."""

_ENTRY = re.compile(rf"__tgt_offload_entry \{{.*? ptr (@{NAME}), ptr (@{NAME}),")
_OPERAND = re.compile(rf"(@{NAME})(?![-\w.$(])")
_LOADED = re.compile(rf"= load [^@\n]*(@{NAME})")
_BOOKKEEPING = ("@.offloading.", '@".offloading.', "@llvm.")
_NEVER_THROWS = re.compile(
    r"llvm\.|_*cuda|__gxx_personality|__cxa_begin_catch|_ZSt9terminatev|_Zd[la]|.*__device_stub__"
)
_IMPURE = re.compile(rf"{INDIRECT_CALL.pattern}|\b(inttoptr|ptrtoint|asm|invoke) ")
_PURE_INTRINSICS = tuple(f"llvm.{name}." for name in ("memcpy", "memset", "abs", "smin", "smax", "umin", "umax"))
_LAUNCHES = re.compile(r"cu(da)?(Launch|Graph\w*Node)\w*|__cudaPushCallConfiguration")


class Unit:
    """One file's module."""

    def __init__(self, path: str, text: str, left_out: Sequence[tuple[Position, frozenset[str]]] = ()) -> None:
        self.path, self.module = path, Module(text)
        self.debug = DebugInfo(self.module)
        self.left_out = left_out
        """The declarations that did not compile, each with the words in it."""
        self.entities: dict[str, Entity] = {}

    @cached_property
    def device_names(self) -> dict[str, str]:
        """For each stub, and each shadow of a device variable, its symbol in the device's code."""
        return {host: self.module.string(text) or "" for host, text in _ENTRY.findall(self.module.text)}


class Entity:
    """A function or a global variable."""

    def __init__(self, unit: Unit, name: str, function: Function | None) -> None:
        self.unit, self.name, self.function = unit, name, function
        self.symbol = plain_name(name)
        header = function.header if function else unit.module.global_lines[name]
        self.words = frozenset(re.split(r"[@%\[{]", header, maxsplit=1)[0].split())
        self.is_defined = function.body is not None if function else self.words.isdisjoint(("external", "extern_weak"))
        self.is_private = not self.words.isdisjoint(("internal", "private"))
        self.is_constant = function is not None or "constant" in self.words or name.startswith("@_ZT")
        """The tables of a class's virtual functions and of its type are, also where they are only declared."""
        self.text = (function.body or "") if function else header
        self.leads_to_user = False
        """Whether it is a function of the user's, or names one at first or second hand."""

    def __repr__(self) -> str:
        return self.symbol

    @property
    def is_exported(self) -> bool:
        """Another file that uses an inline function, or a template that it can see, compiles its own copy."""
        return self.is_defined and not self.is_private and "linkonce_odr" not in self.words

    @property
    def is_stub(self) -> bool:
        return STUB in self.symbol

    @cached_property
    def label(self) -> str:
        """Its name in the source."""
        name = self.unit.debug.text(self.described).partition("<")[0] or source_name(self.symbol)
        return name.removeprefix(STUB)

    @cached_property
    def described(self) -> dict[str, str]:
        debug = self.unit.debug
        if self.function:
            return debug.node(self.function.attachment("dbg"))
        found = re.search(r"!dbg (!\d+)", self.text)
        return debug.node(debug.node(found[1]).get("var")) if found else {}

    @cached_property
    def position(self) -> Position | None:
        """None for a library's."""
        return self.unit.debug.declared_at(self.described)


class Reach(NamedTuple):
    """What a function, and all that it names, may do."""

    entities: frozenset[Entity]
    calls_pointers: bool
    calls_foreign: bool
    """Whether it calls a function of which nothing is known."""
    gives_pointers: bool
    """Whether it passes one to such a function."""
    launches: bool
    """Any kernel, also one that it is given."""
    stores_pointers: bool
    may_throw: bool


class Code:
    def __init__(self, units: Sequence[Unit], is_known: Callable[[Entity], bool]) -> None:
        """The first unit has the kernels. `is_known` tells the functions whose effect is known without their code."""
        self.units = units
        linked: dict[str, Entity] = {}
        for unit in units:
            module = unit.module
            names = (name for name in module.global_lines if not name.startswith(_BOOKKEEPING))
            unit.entities = {
                name: Entity(unit, name, module.functions.get(name)) for name in (*module.functions, *names)
            }
            for name, entity in unit.entities.items():
                if not entity.is_private and (name not in linked or entity.is_defined > linked[name].is_defined):
                    linked[name] = entity
        for unit in units:
            # Each program of a project has its own `main`.
            unit.entities = {
                name: entity if entity.is_private or name == "@main" else linked[name]
                for name, entity in unit.entities.items()
            }
        for unit in units:
            for name, entity in unit.entities.items():
                if "alias" in entity.words:
                    unit.entities[name] = entity.unit.entities[MENTION.findall(entity.text)[0]]
        self.entities = list(dict.fromkeys(entity for unit in units for entity in unit.entities.values()))
        self._reaches: dict[Entity, Reach] = {}
        self._purity: dict[Entity, bool] = {}
        own = (
            each for each in self.entities if each.function and each.is_defined and not each.is_stub and each.position
        )
        for entity in self.leading_to(own):
            entity.leads_to_user = True
        self._known = {entity for entity in self.entities if entity.function and is_known(entity)}

    def named(self, words: Iterable[str]) -> list[Entity]:
        """The user's functions and variables that code with these words may mean. A class means its methods too."""
        return [entity for word in sorted(words) for entity in self._by_word.get(word, ())]

    @cached_property
    def _by_word(self) -> dict[str, list[Entity]]:
        found = defaultdict(list)
        for entity in self.entities:
            if entity.position or entity.name in entity.unit.device_names:
                scope = entity.unit.debug.node(entity.described.get("scope"))
                is_special = entity.label.startswith(("~", "operator")) and scope.get("") == "!DICompositeType"
                found[entity.unit.debug.text(scope).partition("<")[0] if is_special else entity.label].append(entity)
        return found

    @staticmethod
    def words_cut(unit: Unit, name: str) -> list[str]:
        """For the name of a string, the words of the code that it stands for, if it does."""
        found = re.search(
            r'code that does not compile, number \d+:([\w ]*)\\00"', unit.module.global_lines.get(name, "")
        )
        return found[1].split() if found else []

    def cut_naming(self, word: str) -> Position | None:
        """Where code was cut that has the word."""
        for unit in self.units:
            for position, words in unit.left_out:
                if word in words:
                    return position
        return next((position_of(user) for cut in self._cuts.get(word, ()) for user in self.users[cut]), None)

    @cached_property
    def _cuts(self) -> dict[str, list[Entity]]:
        found = defaultdict(list)
        for entity in self.entities:
            for word in self.words_cut(entity.unit, entity.name) if entity.name.startswith("@.str") else ():
                found[word].append(entity)
        return found

    @cached_property
    def mentions(self) -> dict[Entity, list[Entity]]:
        found: dict[Entity, list[Entity]] = {}
        for entity in self.entities:
            known = entity.unit.entities
            found[entity] = [known[name] for name in dict.fromkeys(MENTION.findall(entity.text)) if name in known]
            if entity.name.startswith("@.str"):
                found[entity] += self.named(self.words_cut(entity.unit, entity.name))
        return found

    @cached_property
    def users(self) -> dict[Entity, list[Entity]]:
        found: dict[Entity, list[Entity]] = {entity: [] for entity in self.entities}
        for user, used in self.mentions.items():
            for entity in used:
                found[entity] += [user] if entity is not user else []
        return found

    @cached_property
    def address_taken(self) -> set[Entity]:
        """A stub takes its own address, which does not count."""
        return {
            found
            for entity in self.entities
            for name in _OPERAND.findall(entity.text)
            if (found := entity.unit.entities.get(name)) and not (found is entity and entity.is_stub)
        }

    def leading_to(self, entities: Iterable[Entity]) -> set[Entity]:
        return reachable(entities, self.users.__getitem__)

    def first_of_the_user(self, entity: Entity) -> list[Entity]:
        """The user's functions that a library's function leads to."""
        found = reachable(
            [entity], lambda each: self.mentions[each] if each.leads_to_user and not each.position else ()
        )
        return sorted((each for each in found if each.position and each.function), key=repr)

    def reach(self, entity: Entity) -> Reach:
        if entity not in self._reaches:
            found = frozenset(reachable([entity], lambda each: () if each in self._known else self.mentions[each]))
            self._reaches[entity] = Reach(found, *(not found.isdisjoint(each) for each in self._traits))
        return self._reaches[entity]

    def is_pure(self, entity: Entity) -> bool:
        """Whether it is a function with a loop, that takes numbers and gives the same for the same ones, or aborts."""
        if entity not in self._purity:
            function = entity.function
            self._purity[entity] = (
                function is not None
                and "!llvm.loop" in entity.text
                and all(each.type.kind in ("int", "float") for each in function.parameters)
                and "ptr" not in function.result.text
                and all(map(self._has_no_effect, reachable([entity], self._named_before_returning)))
            )
        return self._purity[entity]

    def _named_before_returning(self, entity: Entity) -> list[Entity]:
        return [] if entity.function and entity.function.never_returns else self.mentions[entity]

    def _has_no_effect(self, entity: Entity) -> bool:
        if entity.function is None:
            return entity.is_constant
        if entity.function.never_returns:
            return not self.reach(entity).launches
        if entity.is_defined:
            return entity not in self._known and not _IMPURE.search(entity.text)
        return entity.symbol.startswith(_PURE_INTRINSICS)

    @cached_property
    def _traits(self) -> tuple[set[Entity], ...]:
        """The functions that have each of the traits of a `Reach` by themselves."""
        functions = [entity for entity in self.entities if entity.function]
        unknown = [entity for entity in functions if entity not in self._known]
        stores = re.compile(rf"store ptr [^,]*, ptr (?!%{NAME}\.addr|%retval)|@llvm\.mem(cpy|move)|store i64 %\d")
        foreign = {
            each: each.function
            for each in functions
            if each.function
            and (
                qualified(each.symbol) == CUT
                or not (each.is_defined or each in self._known or each.function.never_returns)
            )
        }
        return (
            {entity for entity in unknown if INDIRECT_CALL.search(entity.text)},
            set(foreign),
            {entity for entity, function in foreign.items() if re.search(r"\(.*(\bptr|i64|\.\.\.)", function.header)},
            {entity for entity in functions if _LAUNCHES.fullmatch(entity.symbol)},
            {entity for entity in unknown if stores.search(entity.text)},
            {
                each
                for each in functions
                if (each in self._known or not each.is_defined) and not _NEVER_THROWS.match(each.symbol)
            },
        )

    @cached_property
    def only_loaded(self) -> set[Entity]:
        """The variables that no code here can write, as each mention of them is the address of a load."""
        others: Counter[Entity] = Counter()
        for entity in self.entities:
            known = entity.unit.entities
            others.update(known[name] for name in MENTION.findall(entity.text) if name in known)
            others.subtract(known[name] for name in _LOADED.findall(entity.text) if name in known)
            others.update(self.mentions[entity] if entity.name.startswith("@.str") else ())
        others.update(entity for unit in self.units for _, words in unit.left_out for entity in self.named(words))
        return {entity for entity in self.entities if not entity.function and not others[entity]}

    def initialisers(self, unit: Unit) -> list[Entity]:
        """The functions that run before `main`, in their order."""
        rows = re.findall(rf"i32 (\d+), ptr (@{NAME})", unit.module.global_lines.get("@llvm.global_ctors", ""))
        return [unit.entities[name] for _, name in sorted(rows, key=lambda row: int(row[0]))]

    def kept_by_the_linker(self, unit: Unit) -> list[Entity]:
        """The functions that run after `main`, and those that are marked as used."""
        tables = (
            unit.module.global_lines.get(f"@llvm.{name}", "") for name in ("global_dtors", "used", "compiler.used")
        )
        found = (unit.entities.get(name) for table in tables for name in MENTION.findall(table))
        return [entity for entity in found if entity and entity.function and not entity.is_stub]


def position_of(entity: Entity) -> Position:
    return entity.position or NOWHERE._replace(file=entity.unit.path)
