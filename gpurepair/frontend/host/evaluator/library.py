"""What the functions of C, C++, CUDA and PyTorch do to the values that launches depend on."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

from gpurepair.frontend.host.evaluator.declarations import Declarations
from gpurepair.frontend.host.evaluator.machine import Site
from gpurepair.frontend.host.evaluator.origins import ADDRESSES, At, Location, Origin, fresh, pointee
from gpurepair.frontend.host.evaluator.standard import DEVICE_PROPERTIES, LAUNCH_CONFIG, SYSTEM, standard_type
from gpurepair.frontend.host.evaluator.symbols import real_constant
from gpurepair.frontend.host.evaluator.tracing import (
    derived,
    element_of,
    location_of,
    may_hold_pointer,
    origin_of,
    with_origin,
)
from gpurepair.frontend.host.evaluator.values import (
    DIM3,
    GRAPH_NODE,
    INT,
    LONG,
    NUMBER,
    SIZE,
    TENSOR,
    UNKNOWN,
    Address,
    Either,
    FloatType,
    Function,
    Held,
    Int,
    IntType,
    Opaque,
    Operand,
    Pack,
    Place,
    PointerType,
    Real,
    Record,
    RecordType,
    Type,
    Value,
    type_at,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import contains, make
from gpurepair.frontend.syntax import Node

_EXITS = re.compile(r"exit|_Exit|quick_exit|abort|terminate|__builtin_(trap|unreachable)|AT_ERROR|__assert_fail")
_CHECKS = re.compile(r"TORCH_CHECK(_VALUE|_INDEX|_TYPE|_NOT_IMPLEMENTED)?|TORCH_INTERNAL_ASSERT|AT_ASSERTM?")
_COMPARING_CHECKS = {
    f"TORCH_CHECK_{k}": op
    for k, op in zip(["EQ", "NE", "LT", "LE", "GT", "GE"], ["==", "!=", "<", "<=", ">", ">="], strict=True)
}
_LAUNCHES = re.compile(r"(cuda|hip)Launch(Cooperative)?Kernel")
_TAKES_NODE = re.compile(r"cudaGraph(AddKernelNode|(Exec)?KernelNodeSetParams)")
_ASKS_ABOUT_KERNEL = re.compile(r"(cuda|hip)(Func[SG]et\w+|Occupancy\w+)")
_RUNTIME = re.compile(r"(cuda|hip)[A-Z]\w*|mem(cpy|set|move)|f?s?scanf|fread|sn?printf|gettimeofday|clock_gettime|time")
_KEEPS_POINTERS = re.compile(r"Async|Register|Callback|HostFunc|Graph|Launch")
_CHANGES_NOTHING = re.compile(
    r"f?printf|f?puts|fflush|[mc]alloc|free|s?rand|ato[ilf]|str(n?cmp|len)|memcmp|fwrite|clock|to_string|assert|getenv|set(w|precision)"
    r"|(f?abs|f?min|f?max|exp|log|log2|log10|sqrt|pow|sin|cos|tanh?|ceil|floor|round|fmod|isnan|isinf|isfinite)f?"
    r"|(cuda|hip)(Get(LastError|Error\w+)|PeekAtLastError|Free|EventRecord|SetDevice)|getCurrentCUDAStream"
    r"|device_of|(C10|AT)_CUDA_\w*CHECK"
)
_BY_VALUE = re.compile(
    r"(cu|cublas|cudnn|curand|cufft|cusparse|cusolver|nccl|nvtx|gl|glut)[A-Z]\w*|MPI_\w+|omp_\w+|make_(\w+\d|cuda\w+|hip\w+)"
)
_BY_VALUE_NAMESPACES = ("torch", "at", "c10")
_MAKES_TENSOR = re.compile(r"(zeros|ones|empty|full|rand|randn)(_like)?|contiguous|view|reshape|clone|to")
_VIEWS_TENSOR = re.compile(
    r"contiguous|to|cuda|detach|(view|reshape|expand)(_as)?|flatten|(un)?squeeze|t|transpose|permute|slice|narrow|select"
)
_APPENDS = ("push_back", "emplace_back", "push_front", "emplace_front")
_POINTER_ACCESSORS = ("data_ptr", "const_data_ptr", "mutable_data_ptr", "data", "get")
_SHAPE_ACCESSORS = ("size", "stride", "numel", "dim")
_BY_VALUE_METHODS = re.compile(r"resize|reserve|push_back|at|assign|def|dtype|device|view|reshape|to|size|stride|fill_")
_MATH: dict[str, Callable[..., float]] = {
    "ceil": math.ceil, "floor": math.floor, "sqrt": math.sqrt, "log2": math.log2, "pow": math.pow,
}  # fmt: skip


def keeps_no_pointer(name: str) -> bool:
    return bool(_RUNTIME.fullmatch(name)) and not _KEEPS_POINTERS.search(name)


OVERLOADED_BY_THE_SYSTEM = {
    "min", "max", "abs", "swap", *_MATH, "round", "trunc", "rint", "fabs", "fmin", "fmax", "fmod", "exp", "exp2", "log",
    "log10", "div", "clamp", "gcd", "lcm", "stoi",
}  # fmt: skip


class Library(Declarations):
    def launch(self, node: Node, kernel: Operand, sizes: Sequence[Value], arguments: Sequence[Value]) -> None:
        """A launch through a pointer that was not followed needs no record: its kernel has escaped."""
        kernel = self.follow(kernel)
        if isinstance(kernel, Either):
            before = self.state.copy()
            for test, side in ((kernel.test, kernel.then), (make("!", kernel.test), kernel.otherwise)):
                self.assume(test)
                self.launch(node, side, sizes, arguments)
                self.state = before.copy()
        elif isinstance(kernel, Function) and self.state.live:
            grid, block = sizes
            self.sites.append(Site(kernel, grid, block, tuple(arguments), self.state.facts, node, self.frame.is_main))
            self.epoch += 1  # A kernel can write managed memory.
            for argument in kernel.template_arguments:
                self.escape(argument)

    def sizes(self, operands: Sequence[Operand]) -> list[Value]:
        return [self.construct(DIM3, operand) for operand in operands]

    def call_unknown(self, arguments: Sequence[Operand]) -> Opaque:
        for argument in arguments:
            self.escape(argument)
        self.clobber()
        return Opaque()

    def call_library(
        self, node: Node, namespace: str, name: str, types: Sequence[Operand | Type], arguments: list[Operand]
    ) -> Operand:
        if self._launches(node, name, arguments) or self._guards(name, arguments):
            return Opaque()
        if namespace in ("", "std") and (result := self._computes(name, types, arguments)) is not None:
            return result
        if keeps_no_pointer(name) and not _CHANGES_NOTHING.fullmatch(name):
            return self._call_runtime(name, arguments)
        harmless = _CHANGES_NOTHING.fullmatch(name)
        if not (harmless or _RUNTIME.fullmatch(name) or _BY_VALUE.fullmatch(name) or namespace in _BY_VALUE_NAMESPACES):
            casts = name.endswith("pointer_cast")
            pointers = (each for each in arguments[:1] if casts or isinstance(type_of(each), PointerType))
            given = [Opaque(origin=self.origin(each)) for each in pointers if namespace in ("std", "thrust")]
            return derived(self.call_unknown(arguments), given)
        if _RUNTIME.fullmatch(name):
            self._trace_result(name, arguments)
        self._pass_by_value(arguments)
        if not (harmless or (namespace in _BY_VALUE_NAMESPACES and not self.lead_anywhere(arguments))):
            self.clobber()
        if namespace == "at" and name in ("ceil_div", "ATenCeilDiv") and len(arguments) == 2 and not types:
            count, step = map(self.load, arguments)
            rounded = self.symbols.binary("-", self.symbols.binary("+", count, step), Int(1, INT))
            return self.symbols.binary("/", rounded, step)
        if namespace in _BY_VALUE_NAMESPACES and _MAKES_TENSOR.fullmatch(name):
            return Opaque(type=TENSOR)
        return self.symbols.fresh(INT) if name in ("atoi", "rand") else Opaque()

    def _pass_by_value(self, arguments: Sequence[Operand]) -> None:
        for argument in arguments:
            if isinstance(argument, Pack):
                self._pass_by_value(argument.items)
            else:
                self.load(argument)

    def _call_runtime(self, name: str, arguments: list[Operand]) -> Operand:
        """It may store through the pointers that it is given, but keeps none."""
        self._trace_result(name, arguments)
        for position, argument in enumerate(map(self.follow, arguments)):
            if isinstance(argument, Address):
                if position == 0 or "emcpy" not in name:
                    self.overwrite(argument)
                else:
                    self.read(argument.place)
            elif not (isinstance(argument, Function | Either) and _ASKS_ABOUT_KERNEL.fullmatch(name)):
                self.load(argument)
        if "FuncSet" not in name:
            self.clobber()
        self._learn_results(name, [self.follow(argument) for argument in arguments])
        return Opaque()

    def _trace_result(self, name: str, arguments: list[Operand]) -> None:
        """The runtime fills in its own structs, and some of its functions store through their first argument."""
        for argument in arguments if not name.startswith("mem") else ():
            if isinstance(argument, Address) and type_at(argument.place) == SYSTEM:
                self.record(location_of(argument.place), fresh())
        match arguments:
            case [_, *_] if "alloc" in name.lower():
                origin = fresh()
            case [_, source, *_] if name.endswith("HostGetDevicePointer"):
                origin = self.origin(source)
            case [_, Place() as symbol] if name.endswith("GetSymbolAddress"):
                origin = origin_of(Address(symbol))
            case [target, source, _] if name in ("memcpy", "memmove") and isinstance(self.follow(target), Address):
                origin = self.now(self._object_at(source))
            case _:
                return
        location = self._object_at(arguments[0]) if name.startswith("mem") else self._cell_at(arguments[0])
        self.record(location, origin)

    def _cell_at(self, pointer: Operand) -> Location:
        pointer = self.follow(pointer)
        return element_of(self.read(pointer) if isinstance(pointer, Place) else pointer, Int(0, INT))

    def _object_at(self, pointer: Operand) -> Location:
        """Of an array, the whole."""
        address = self.follow(pointer)
        return location_of(address.place) if isinstance(address, Address) else self._cell_at(pointer)

    def _learn_results(self, name: str, arguments: list[Operand]) -> None:
        """What holds on every GPU, if the call succeeds."""
        limits: list[tuple[Value, Value | int, int]] = []
        match name, arguments:
            case "cudaGetDeviceProperties", [Address(place), _] if isinstance(found := self.read(place), Record):
                limits = [(found.parts.get(field, Opaque()), *pair) for field, pair in DEVICE_PROPERTIES.items()]
            case "cudaMallocPitch", [_, Address(place), width, _]:
                limits = [(self.read(place), self.load(width), INT.range[1])]
        for value, least, most in limits:
            for op, limit in ((">=", least), ("<=", most)):
                bound = Int(limit, INT) if isinstance(limit, int) else limit
                self.assume(self.symbols.test(self.symbols.binary(op, value, bound)))

    def _launches(self, node: Node, name: str, arguments: list[Operand]) -> bool:
        if _LAUNCHES.fullmatch(name) and len(arguments) >= 4:
            self.launch(node, arguments[0], self.sizes(arguments[1:3]), self._listed(arguments[3]))
        elif name == "hipLaunchKernelGGL" and len(arguments) >= 5:
            self.launch(node, arguments[0], self.sizes(arguments[1:3]), [self.load(item) for item in arguments[5:]])
        elif name == "cudaLaunchKernelEx" and len(arguments) >= 2:
            config = self._pointee(self.follow(arguments[0]))
            parts = config.parts if isinstance(config, Record) and config.type == LAUNCH_CONFIG else {}
            sizes = self.sizes([parts.get(field, Opaque()) for field in LAUNCH_CONFIG.fields])
            self.launch(node, arguments[1], sizes, [self.load(item) for item in arguments[2:]])
        elif _TAKES_NODE.fullmatch(name) and arguments and isinstance(address := self.follow(arguments[-1]), Address):
            if not self._launch_node(node, address.place):
                return False
            for argument in map(self.follow, arguments[:-1]):
                self.overwrite(argument) if isinstance(argument, Address) else self.load(argument)
        else:
            return False
        return True

    def _launch_node(self, node: Node, place: Place) -> bool:
        description = self.state.store.get(place.cell)
        if place.path or place.cell.type is not GRAPH_NODE or not isinstance(description, Record):
            return False
        parts = description.parts
        held = {
            n: p.identity.handle for n, p in parts.items() if isinstance(p, Opaque) and isinstance(p.identity, Held)
        }
        if "func" not in held:
            return False
        values = self._listed(held.get("kernelParams", Opaque()))
        self.launch(
            node, held["func"], self.sizes([parts.get(size, Opaque()) for size in LAUNCH_CONFIG.fields]), values
        )
        return True

    def _listed(self, addresses: Operand) -> list[Value]:
        """The arguments that an array of `void*` points to."""
        if isinstance(listed := self.follow(addresses), Pack):
            return [self._pointee(item) for item in listed.items]
        array = self.origin(addresses)
        items = (self.now(pointee(array, At(position))) for position in range(self.survey.most_parameters))
        return [Opaque(origin=self.now(pointee(item, At(0)))) for item in items]

    def _pointee(self, pointer: Operand) -> Value:
        return self.load(pointer.place) if isinstance(pointer, Address) else Opaque()

    def _guards(self, name: str, arguments: list[Operand]) -> bool:
        if _EXITS.fullmatch(name):
            self.leave()
        elif arguments and (_CHECKS.fullmatch(name) or (name == "assert" and self.survey.checks_asserts)):
            self.assume(self.symbols.test(self.load(arguments[0])))
        elif name in _COMPARING_CHECKS and len(arguments) >= 2:
            self.assume(self.symbols.test(self.symbols.binary(_COMPARING_CHECKS[name], *map(self.load, arguments[:2]))))
        else:
            return False
        return True

    def _computes(self, name: str, types: Sequence[Operand | Type], arguments: list[Operand]) -> Operand | None:
        match name, arguments:
            case "move" | "forward", [argument]:
                return argument
            case "swap", [Place() as first, Place() as second]:
                values = self.load(first), self.load(second)
                self.write(first, values[1])
                self.write(second, values[0])
                return Opaque()
            case "swap", [first, second]:
                locations, origins = [*map(self.location, arguments)], [self.origin(second), self.origin(first)]
                for location, origin in zip(locations, origins, strict=True):
                    self.record(location, origin)
            case "min" | "max", [first, second]:
                pair = [self.load(first), self.load(second)]
                if types:
                    pair = [self.construct(types[0], v) if isinstance(types[0], Type) else Opaque() for v in pair]
                return self.symbols.binary(name, *pair)
            case _ if name.removesuffix("f") in _MATH and arguments:
                result = self._math(name, [self.load(argument) for argument in arguments])
                return result if isinstance(result, Real) else Opaque(type=NUMBER)
            case _ if name.startswith("make_") and isinstance(vector := standard_type(name[5:]), RecordType):
                return self.construct(vector, Pack(tuple(arguments))) if len(arguments) == len(vector.fields) else None
        return None

    def _math(self, name: str, values: list[Value]) -> Value:
        single = name.endswith("f") or all(type_of(value) == FloatType(32) for value in values)
        type_ = FloatType(32 if single else 64)
        reals = [real for value in values if isinstance(real := self.symbols.convert(value, type_), Real)]
        if len(reals) != len(values):
            return Opaque()
        name = name.removesuffix("f")
        if all(isinstance(real.numerator, float) for real in reals):
            try:
                result = _MATH[name](*(real.numerator for real in reals))
            except (ValueError, OverflowError, TypeError):
                return Opaque()
            # Libraries differ in the last bit of a result that is not exact.
            return real_constant(result, type_) if name == "sqrt" or float(result).is_integer() else Opaque()
        return self._ceiling(reals[0]) if name == "ceil" else Opaque()

    def _ceiling(self, value: Real) -> Value:
        """The conversions and the division each round, which together move the dividend by under 4 parts in 2^24."""
        top, bottom = value.numerator, value.denominator
        assert not isinstance(top, float)
        least, most = self.symbols.bounds(top)
        if not contains((-(2**40), 2**40), (least, most)):
            return Opaque()
        result = self.symbols.fresh(LONG, "", (-(2**41), 2**41)).expression
        size = top if least >= 0 else make("max", top, make("-", 0, top))
        slack = 0 if self.symbols.is_exact(value) else make("/", size, 1 << 22)
        unless = make("<=", bottom, 0) if self.symbols.bounds(bottom)[0] <= 0 else 0
        self.assume(make("||", unless, make("<", make("*", make("-", result, 1), bottom), make("+", top, slack))))
        self.assume(make("||", unless, make(">=", make("*", result, bottom), make("-", top, slack))))
        return Real(result, 1, value.type, 64)

    def call_method(
        self, receiver: Operand, name: str, types: Sequence[Operand | Type], arguments: list[Operand]
    ) -> Operand:
        """A method that the user's code does not declare."""
        origin, location = self.origin(receiver), self.location(receiver)
        index = arguments[0] if name == "at" and arguments else None
        if location and name in _APPENDS and arguments and may_hold_pointer(type_of(arguments[0])):
            self.record((*location, At(None)), self.origin(arguments[0]))
        result = self._call_method(receiver, name, types, arguments)
        if name in ("data", "begin") and location and type_of(receiver) == SYSTEM:  # a copy has other storage
            return with_origin(result, Origin(ADDRESSES, (*location, At(0))))
        if name in _POINTER_ACCESSORS or _VIEWS_TENSOR.fullmatch(name):
            return with_origin(result, origin)
        if name in ("at", "front", "back"):
            return with_origin(result, origin.part(At(index.expression if isinstance(index, Int) else None)))
        return result

    def _call_method(
        self, receiver: Operand, name: str, types: Sequence[Operand | Type], arguments: list[Operand]
    ) -> Operand:
        if not _BY_VALUE_METHODS.fullmatch(name) and arguments:
            return self.call_unknown([receiver, *arguments])
        whole = self.load(receiver)
        is_tensor = type_of(whole) == TENSOR
        if isinstance(whole, Opaque) and is_tensor and name in _SHAPE_ACCESSORS:
            return self._shape(whole, name, [self.load(argument) for argument in arguments])
        if isinstance(whole, Opaque) and whole.type == SYSTEM and name == "size" and whole.offset == 0:
            most = (LONG if self.survey.huge_tensors else INT).range[1]
            return self.symbols.remembered((whole.identity, name, self.epoch), SIZE, (0, most))
        if is_tensor and name in ("sizes", "strides"):
            return Opaque(type=PointerType(LONG))
        if isinstance(whole, Opaque) and name in _POINTER_ACCESSORS:
            pointee = types[0] if types and isinstance(types[0], Type) else standard_type("void")
            return Opaque((whole.identity, "data", 0 if is_tensor else self.epoch), type=PointerType(pointee))
        self._pass_by_value(arguments)
        if not is_tensor and name not in _SHAPE_ACCESSORS:
            self.call_unknown([receiver] if isinstance(whole, Record) else [])
        if is_tensor and _MAKES_TENSOR.fullmatch(name):
            return Opaque(type=TENSOR)
        return Opaque(type=NUMBER if name in _SHAPE_ACCESSORS else UNKNOWN)

    def _shape(self, tensor: Opaque, name: str, arguments: list[Value]) -> Int:
        widest: IntType = LONG if self.survey.huge_tensors else INT
        stable = self.survey.tensors_keep_shape and all(isinstance(argument, Int) for argument in arguments)
        key = (tensor.identity, name, *arguments) if stable else object()
        return self.symbols.remembered(key, LONG, (0, widest.range[1]))
