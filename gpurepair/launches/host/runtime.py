"""Models of the CUDA runtime, of allocation, and of the compiler's intrinsics."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

from gpurepair.ir.launch import Origin
from gpurepair.launches.host import effects
from gpurepair.launches.host.body import NotFollowed
from gpurepair.launches.host.code import Entity
from gpurepair.launches.host.contents import ZEROS, Contents, Piece, Slice, Span, Value, as_contents, number, span
from gpurepair.launches.host.machine import Call, Model, Site
from gpurepair.launches.host.names import SETS_ATTRIBUTE, Effect
from gpurepair.launches.host.regions import ANYWHERE, POINTER_BYTES, Kind, Region
from gpurepair.launches.host.samples import SAMPLED_BYTES, sample_of_cells
from gpurepair.launches.host.values import Unknown, convert
from gpurepair.symbolic.logic import (
    FALSE,
    TRUE,
    absolute,
    all_of,
    any_of,
    as_number,
    eq,
    ge,
    maximum,
    minimum,
    ne,
    negate,
)
from gpurepair.symbolic.terms import ZERO, Term, by_order, const

_LONGEST_COPY = 4096
_DIM3 = 12
_CALLING_OR_COPYING_NODES, _NODE_BYTES = (1, 2, 3), 232
_NODE_SIZE_OFFSET = 104
_ATTRIBUTE_BYTES, _MOST_ATTRIBUTES, _COOPERATIVE = 72, 8, 2
_MOST_DYNAMIC_SHARED = 8  # cudaFuncAttributeMaxDynamicSharedMemorySize
_MOST_ARGUMENT_BYTES = 32764  # CUDA's limit
_DEVICE_ATTRIBUTES = {1: "maxThreadsPerBlock", 10: "warpSize", 16: "multiProcessorCount"}


def _size(value: Term) -> Term:
    return convert(value, 64, signed=False)


def _axes(dim3: Span) -> tuple[Term, ...]:
    return tuple(number(as_contents(dim3).read(offset, 4)) for offset in (0, 4, 8))


def _passed_dim3(call: Call, index: int) -> Span:
    """The calling convention passes it as an `i64` and an `i32`."""
    return (*span(call.arguments[index], 8), Piece(8, 4, call[index + 1]))


def _push_configuration(call: Call) -> Value:
    assert call.configuration is not None
    for offset, value in ((0, _passed_dim3(call, 0)), (_DIM3, _passed_dim3(call, 2)), (2 * _DIM3, call.arguments[4])):
        call.store(call.configuration.term + offset, value)
    return ZERO


def _pop_configuration(call: Call) -> Value:
    assert call.configuration is not None
    memory = call.machine.memory
    for index, size in enumerate((_DIM3, _DIM3, 8)):
        call.store(call[index], memory.load(call.state, call.configuration.term + index * _DIM3, size))
    # A launch among the arguments of another must not leave its sizes for that one.
    call.state.objects[call.configuration] = memory.blank(call.configuration)
    return ZERO


def _launch(
    call: Call, kernel: Term, grid: Span, block: Span, shared: Term, arguments: Term, cooperative: bool | None
) -> Value | None:
    machine, memory, state = call.machine, call.machine.memory, call.state
    for condition, base, _ in memory.live_targets(state, kernel):
        assert base is not None
        machine.note_use(base.regions)
        for stub in sorted((r.entity for r in base.regions if r.entity and r.entity.is_stub), key=repr):
            listed = [
                (call.load(arguments + POINTER_BYTES * at), size) for at, size in enumerate(_argument_sizes(stub))
            ]
            values = [memory.load(state, address, size or _rest_of_object(call, address)) for address, size in listed]
            pointees = [region for value in values for region in memory.regions_in(value)]
            machine.regions.lend_to_device(pointees)
            samples = _take_samples(call, values)
            if stub in machine.kernels:
                machine.note_use(pointees)
                (own := state.copy()).assume(condition)
                guard = (*own.guard, *sorted(map(negate, own.not_null), key=by_order))
                site = Site(
                    stub, guard, _axes(grid), _axes(block), _size(shared), cooperative,
                    tuple(map(as_contents, values)), call.where(), call.root, call.configuration is None, samples,
                    state.freed,
                )  # fmt: skip
                machine.sites.append(site)
    return call.any_result()


def _take_samples(call: Call, arguments: Iterable[Span]) -> dict[Unknown, bytes]:
    """What the buffers hold. It is forgotten, since the kernel may write them."""
    stored = (piece.value for argument in arguments for piece in argument if isinstance(piece.value, Term))
    bases = [base for value in stored for base in call.machine.unknowns.carried(value)]
    samples = {base: base.sample for base in bases if base.sample}
    for base in samples:
        base.sample = None
    return samples


def _object_at(call: Call, address: Term) -> Unknown | None:
    """The one that starts there."""
    targets = [target for target in call.machine.unknowns.targets(address) if target.base]
    return targets[0].base if len(targets) == 1 and targets[0].offset is ZERO else None


def _rest_of_object(call: Call, address: Term) -> int:
    targets = call.machine.memory.live_targets(call.state, address)
    rests = [(base.size - offset).hi if base and base.size else _MOST_ARGUMENT_BYTES for _, base, offset in targets]
    return min(max([*rests, 1]), _MOST_ARGUMENT_BYTES)


def _argument_sizes(stub: Entity) -> list[int | None]:
    """The stub puts the address of each argument in a list, and each is a variable or parameter of its own.

    An object with a copy constructor or a destructor comes as a bare address, which tells no size.
    """
    assert stub.function is not None
    module = stub.unit.module
    sizes = {each.text: each.byval.size for each in stub.function.parameters if each.byval}
    for line in re.findall(r"(?m)^  \S+ = alloca .*", stub.text):
        made = module.instruction(line)[0]
        sizes[made.result] = made.type.size
    listed = re.findall(r"getelementptr ptr, ptr %kernel_args, .*\n  store ptr (%[^,]+),", stub.text)
    return [sizes.get(name) for name in listed]


def _launch_kernel(call: Call, cooperative: bool) -> Value | None:
    # The second `dim3` still fits in the registers.
    return _launch(call, call[0], _passed_dim3(call, 1), _passed_dim3(call, 3), call[6], call[5], cooperative)


def _launch_with_attributes(call: Call) -> Value | None:
    """A `cudaLaunchConfig_t` holds the grid, the block, the shared bytes, a stream, the attributes and their number."""
    load = partial(call.machine.memory.load, call.state)
    attributes, count = call.load(call[0] + 40), call.load(call[0] + 48, 4)
    listed = (attributes + _ATTRIBUTE_BYTES * index for index in range(min(count.hi, _MOST_ATTRIBUTES)))
    tests = [all_of((eq(call.load(each, 4), _COOPERATIVE), ne(call.load(each + 8, 4), 0))) for each in listed]
    cooperative = (
        True
        if TRUE in tests[: max(count.lo, 0)]
        else False
        if count.hi <= len(tests) and any_of(tests) is FALSE
        else None
    )
    sizes = load(call[0], _DIM3), load(call[0] + _DIM3, _DIM3)
    return _launch(call, call[1], *sizes, call.load(call[0] + 24), call[2], cooperative)


def _any_node(call: Call) -> Value | None:
    """A `cudaGraphNodeParams` holds the kind of node, which is 0 for a kernel's, and then that kind's parameters."""
    kind = call.load(call[-1], 4)
    if kind is ZERO:
        return _kernel_node(call, start=16)
    if not kind.is_const or kind.value in _CALLING_OR_COPYING_NODES:
        return effects.foreign_call(call)
    call.store(call[0], call.machine.memory.outside_bytes(POINTER_BYTES, call.site))
    call.store(call[-1] + 16, call.machine.memory.outside_bytes(_NODE_BYTES, call.site))
    return call.any_result()


def _kernel_node(call: Call, start: int = 0) -> Value | None:
    """A `cudaKernelNodeParams` holds the kernel, the grid, the block, the shared bytes and the arguments."""
    node, load = call[-1] + start, partial(call.machine.memory.load, call.state)
    if len(call.arguments) > 3:
        call.store(call[0], call.machine.memory.outside_bytes(POINTER_BYTES, call.site))
    sizes = load(node + 8, _DIM3), load(node + 8 + _DIM3, _DIM3)
    return _launch(call, call.load(node), *sizes, call.load(node + 32, 4), call.load(node + 40), None)


def _allocation_node(call: Call) -> Value | None:
    """A `cudaMemAllocNodeParams` ends with the size, and the address that the node is given."""
    size = _size(call.load(call[-1] + _NODE_SIZE_OFFSET))
    call.store(call[0], call.machine.memory.outside_bytes(POINTER_BYTES, call.site))
    call.store(call[-1] + (_NODE_SIZE_OFFSET + 8), call.allocate(Kind.DEVICE, size).term)
    return call.any_result()


def _read_node(call: Call) -> Value | None:
    """It may be a node of any kernel, which the program can then change."""
    machine = call.machine
    machine.expose(machine.kernels, call.where(), "a graph's node is read back, and may be changed")
    return effects.library_call(call, Effect.ANY)


def _foreign_stub(call: Call) -> Value | None:
    """Of a kernel that is not being checked."""
    _take_samples(call, (span(value, POINTER_BYTES) for value in call.arguments))
    call.machine.regions.lend_to_device(r for value in call.arguments for r in call.machine.memory.regions_in(value))
    return None


def _device_allocation(call: Call) -> Value | None:
    call.store(call[0], call.allocate(Kind.DEVICE, _size(call[1])).term)
    return call.any_result()


def _device_free(call: Call) -> Value | None:
    if (base := _object_at(call, call[0])) and base.is_exact and call[0] is base.term:
        call.state.freed |= {base}
    return call.any_result()


def _set_attribute(call: Call) -> Value | None:
    if call[1].lo <= _MOST_DYNAMIC_SHARED <= call[1].hi:
        for region in call.machine.unknowns.regions_of(call[0]):
            call.machine.raise_shared_limit(region.entity, call[2].hi)
    return call.any_result()


def _pitched_allocation(call: Call) -> Value | None:
    pitch = call.machine.unknowns.new(0, 2**31 - 1, "pitch").term
    call.state.assume(ge(pitch, _size(call[2])))
    call.store(call[0], call.allocate(Kind.DEVICE, pitch * _size(call[3])).term)
    call.store(call[1], pitch)
    return call.any_result()


def _same_address(call: Call) -> Value | None:
    call.store(call[0], call[1])
    return call.any_result()


def _heap_allocation(size_of: Callable[[Call], Term], zeroed: bool = False) -> Model:
    def allocate(call: Call) -> Value:
        base = call.allocate(Kind.HEAP, size_of(call))
        call.state.objects[base] = Contents({}, ZEROS) if zeroed else call.machine.memory.blank(base)
        return base.term

    return allocate


def _reallocation(call: Call) -> Value:
    base = call.allocate(Kind.HEAP, _size(call[1]))
    _copy(call, base.term, call[0], None)
    return base.term


def _copy(call: Call, to: Term, source: Term, size: Term | None) -> None:
    machine, memory = call.machine, call.machine.memory
    if size is not None and size.is_const and 0 <= size.value <= _LONGEST_COPY:
        if size.value:
            call.store(to, memory.load(call.state, source, size.value))
        return
    sources = machine.unknowns.regions_of(source)
    memory.overwrite(call.state, to, machine.regions.pointees(sources, ANYWHERE))


def _memory_copy(call: Call) -> Value | None:
    _copy(call, call[0], call[1], call[2])
    return call[0] if call.result.kind == "ptr" else call.any_result()


def _device_copy(call: Call, source: int = 1, exact: bool = True) -> Value | None:
    """Device memory keeps no cells, so all that matters there is which pointers it may hold."""
    machine, regions = call.machine, call.machine.unknowns.regions_of(call[0])
    if call.callee and "Async" in call.callee.symbol:
        machine.regions.lend_to_device(regions)
    if all(region.is_volatile for region in regions) or not exact:
        sources = machine.unknowns.regions_of(call[source])
        machine.memory.overwrite(call.state, call[0], machine.regions.pointees(sources, ANYWHERE, size=1))
    else:
        _copy(call, call[0], call[source], call[2])
    if exact and (to := _object_at(call, call[0])) and (base := _object_at(call, call[source])):
        sample = base.sample or sample_of_cells(machine.memory.contents(call.state, base))
        to.sample = sample[: max(call[2].hi, 0)] if sample else None
    return call.any_result()


def _device_fill(call: Call) -> Value | None:
    result = effects.library_call(call, Effect.FIRST)
    if call[1].is_const and (base := _object_at(call, call[0])):
        base.sample = bytes([call[1].value % 256]) * max(min(call[2].hi, SAMPLED_BYTES), 0)
    return result


def _fill(call: Call) -> Value | None:
    if call[1] is ZERO and call[2].is_const and call[2].value > 0:
        call.store(call[0], (Piece(0, call[2].value, Slice(ZEROS, 0)),))
    elif call[2] is not ZERO:
        call.machine.memory.overwrite(call.state, call[0])
    return call[0] if call.result.kind == "ptr" else None


def _thrust_allocation(call: Call) -> Value:
    assert call.callee is not None
    debug = call.callee.unit.debug
    element = debug.items(debug.node(call.callee.described.get("scope")).get("templateParams"))[:1]
    sizes = [size for each in element if (size := debug.size(debug.node(each.get("type"))))]
    return call.allocate(Kind.DEVICE, _size(call[1]) * sizes[0] if sizes else None).term


def _thrust_algorithm(call: Call) -> Value | None:
    """It may write any range that it is given, with what any of them holds."""
    memory, regions = call.machine.memory, call.machine.regions
    passed = set[Region]().union(*map(memory.regions_in, call.arguments))
    ranges = {region for region in regions.reachable(passed) if not region.is_constant}
    regions.loosen(ranges, 1)
    regions.mix(call.site, ranges, regions.pointees(ranges, ANYWHERE, size=1))
    if call.returns_in_memory:
        regions.hold(call.machine.unknowns.regions_of(call[0]), ANYWHERE, ranges)
    memory.forget(call.state, ranges)
    return call.any_result(ranges)


def _property(call: Call, name: str) -> Term | None:
    if name == "multiProcessorCount":
        count = call.machine.unknowns.new(1, 4096, name)
        count.origin = Origin.INPUT
        return count.term
    return {"warpSize": const(call.machine.warp_size), "maxThreadsPerBlock": const(1024)}.get(name)


def _fill_properties(call: Call, address: Term) -> None:
    unit = call.root.unit if call.callee is None else call.callee.unit
    found = re.search(r'(!\d+) = distinct !DICompositeType\([^\n]*name: "cudaDeviceProp"', unit.module.text)
    for field in unit.debug.items(unit.debug.node(found[1]).get("elements")) if found else ():
        if (value := _property(call, unit.debug.text(field))) is not None:
            call.store(address + int(field.get("offset", 0)) // 8, value, 4)


def _device_properties(call: Call) -> Value | None:
    call.machine.memory.overwrite(call.state, call[0])
    _fill_properties(call, call[0])
    return call.any_result()


def _current_properties(call: Call) -> Value:
    _fill_properties(call, address := call.allocate(Kind.HEAP, None).term)
    return address


def _device_attribute(call: Call) -> Value | None:
    known = _property(call, _DEVICE_ATTRIBUTES.get(call[1].value, "")) if call[1].is_const else None
    call.store(call[0], known or call.machine.unknowns.number(32), 4)
    return call.any_result()


def _one_integer(call: Call) -> Value | None:
    call.store(call[0], call.machine.unknowns.number(32), 4)
    return call.any_result()


def _at_exit(call: Call) -> Value | None:
    """The function runs when nothing else does, so nothing escapes."""
    machine = call.machine
    reached = machine.regions.reachable(r for value in call.arguments[:2] for r in machine.memory.regions_in(value))
    functions = [region.entity for region in machine.memory.regions_in(call.arguments[0]) if region.entity]
    machine.expose(functions, call.where(), "it runs when the program exits", reached)
    return call.any_result()


def _throw(call: Call) -> Value | None:
    call.machine.regions.give(call.machine.memory.regions_in(call.arguments[0]))
    return None


def _synchronise(call: Call) -> Value | None:
    """A function that the program has queued on a stream may have run."""
    if any(region.given_at for base in call.state.objects for region in base.regions if region.sharing):
        call.machine.memory.unsettle_shared(call.state)
    return call.any_result()


def _lock(call: Call) -> Value | None:
    """What other threads have written is seen from here on."""
    call.machine.memory.unsettle_shared(call.state)
    return call.any_result()


def _extreme(choose: Callable[[Term, Term], Term], signed: bool) -> Model:
    def model(call: Call) -> Value:
        bits = call.result.bits
        left, right = (call[at] if signed else convert(call[at], bits, signed=False) for at in (0, 1))
        return choose(left, right) if signed else convert(choose(left, right), bits)

    return model


def _intrinsic(call: Call) -> Value | None:
    assert call.callee is not None
    name, bits, arithmetic = call.callee.symbol.split(".")[1], call.result.bits, call.machine.arithmetic
    if ".with.overflow" in call.callee.symbol:
        size, flag = call.types[0].size, call.result.offsets[1]
        value, overflowed = arithmetic.with_overflow(name, call[0], call[1], 8 * size)
        return Piece(0, size, value), Piece(flag, call.result.size - flag, as_number(overflowed))
    if call.result.kind == "float":
        return arithmetic.floating(name, call.types[0].bits, bits, *map(number, call.arguments))
    if name in ("expect", "threadlocal", "launder", "strip", "ptr", "annotation"):
        return call.arguments[0]
    if name == "is":
        return FALSE
    if name == "abs":
        return convert(absolute(call[0]), bits)
    if name in ("va_start", "va_copy"):
        raise NotFollowed("a variable number of arguments")
    return call.any_result(set().union(*map(call.machine.memory.regions_in, call.arguments)))


MODELS: dict[str, Model] = {
    "__cudaPushCallConfiguration": _push_configuration,
    "__cudaPopCallConfiguration": _pop_configuration,
    r"cudaLaunchKernel(_ptsz)?": partial(_launch_kernel, cooperative=False),
    r"cudaLaunchCooperativeKernel(_ptsz)?": partial(_launch_kernel, cooperative=True),
    r"cudaLaunchKernelExC(_ptsz)?": _launch_with_attributes,
    r"cudaGraph(AddKernelNode|(Exec)?KernelNodeSetParams)": _kernel_node,
    r"cudaGraphAddNode(_v2)?": _any_node,
    "cudaGraphAddMemAllocNode": _allocation_node,
    r"cu(da)?GraphKernelNodeGetParams\w*": _read_node,
    r"cuda(Malloc(Managed|Host|Async|FromPoolAsync)?|HostAlloc)(_ptsz)?": _device_allocation,
    r"cudaFree(Host|Async)?(_ptsz)?": _device_free,
    SETS_ATTRIBUTE: _set_attribute,
    "cudaMallocPitch": _pitched_allocation,
    r"cudaHostGetDevicePointer|cudaGetSymbolAddress": _same_address,
    r"cudaMemcpy(Async|ToSymbol(Async)?|FromSymbol(Async)?)?(_pt[sd][sz])?": _device_copy,
    r"cudaMemcpy(2D|Peer)(Async)?(_pt[sd][sz])?": partial(_device_copy, source=2, exact=False),
    r"cudaMemset(Async)?(_pt[sd][sz])?": _device_fill,
    r"cudaGetDeviceProperties(_v2)?": _device_properties,
    r"at::cuda::get(Current)?DeviceProperties": _current_properties,
    "cudaDeviceGetAttribute": _device_attribute,
    r"cudaGetDevice(Count)?|cudaEventElapsedTime": _one_integer,
    r"cuda(Driver|Runtime)GetVersion|cudaOccupancyMaxActiveBlocks\w+": _one_integer,
    r"cuda(Device|Stream|Event|Thread)(Synchronize|Query)(_ptsz)?": _synchronise,
    "thrust::mr::allocator::allocate": _thrust_allocation,
    "thrust::mr::allocator::deallocate": lambda call: None,
    r"thrust::(uninitialized_)?(fill|copy|generate|for_each|sequence|transform|reduce|(stable_)?sort|count|unique|gather"
    r"|scatter|remove|(in|ex)clusive_scan|(min|max|minmax)_element"
    r"|(lower|upper)_bound|equal|inner_product)\w*": _thrust_algorithm,
    r"std::(recursive_)?mutex::(lock|unlock|try_lock|D)|pthread_mutex_\w+": _lock,
    r"malloc|nw|na": _heap_allocation(lambda call: _size(call[0])),
    "aligned_alloc": _heap_allocation(lambda call: _size(call[1])),
    "__cxa_allocate_exception": _heap_allocation(lambda call: call[0]),
    "calloc": _heap_allocation(lambda call: _size(call[0]) * _size(call[1]), zeroed=True),
    "realloc": _reallocation,
    r"(llvm\.)?mem(cpy|move)(\..*)?": _memory_copy,
    r"(llvm\.)?memset(\..*)?": _fill,
    r"(__cxa_(thread_)?)?atexit": _at_exit,
    "__cxa_throw": _throw,
    r"llvm\.smin\.i\d+": _extreme(minimum, signed=True),
    r"llvm\.smax\.i\d+": _extreme(maximum, signed=True),
    r"llvm\.umin\.i\d+": _extreme(minimum, signed=False),
    r"llvm\.umax\.i\d+": _extreme(maximum, signed=False),
    r"l*abs": lambda call: convert(absolute(call[0]), call.result.bits),
    r"llvm\..*": _intrinsic,
    r"(.*::)?__device_stub__\w+": _foreign_stub,
}
"""By a pattern for the function's qualified name."""
