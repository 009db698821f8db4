"""The statements that move a run of bytes: copies, asynchronous ones too, fills and touches."""

from __future__ import annotations

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Operand, Statement
from gpurepair.simulator.barriers import report_divergence
from gpurepair.simulator.fills import key_of, mix
from gpurepair.simulator.history import Role
from gpurepair.simulator.memory import READ, WRITE, Memory, Recorder, Request
from gpurepair.simulator.state import State
from gpurepair.simulator.storage import OutOfRoomError
from gpurepair.simulator.values import Vector

_LONGEST_WHOLE = 64
_LONGEST = 1 << 20
_MOST_PIECES = 1 << 23


class Pieces:
    """The bytes that the active lanes move, as accesses of one width."""

    def __init__(self, state: State, statement: Statement, lengths: Vector) -> None:
        self._state = state
        if (wild := lengths > _LONGEST).any():
            state.findings.interrupt(statement.position, f"a thread moves {lengths.max():,} bytes at once")
            state.fail(state.lanes[wild])
            lengths = lengths * ~wild
        longest = int(lengths.max())
        if longest <= _LONGEST_WHOLE and ((lengths == longest) | (lengths == 0)).all():
            self.width = max(longest, 1)
        else:
            spoiled = int(np.bitwise_or.reduce(lengths)) | 16
            self.width = spoiled & -spoiled
        if lengths.sum(dtype=np.float64) > _MOST_PIECES * self.width:
            raise OutOfRoomError
        counts = lengths.astype(np.int64) // self.width
        self.owners = np.arange(len(counts)).repeat(counts)
        """For each piece, the index of its lane among the active ones."""
        self._offsets = (np.arange(len(self.owners)) - (counts.cumsum() - counts)[self.owners]) * self.width

    def request(self, statement: Statement, role: Role, pointer: Operand, recorder: Recorder | None = None) -> Request:
        addresses = self._state.read(pointer)[self.owners] + self._offsets.view(np.uint64)
        return Request(statement, role, pointer, addresses, self._state.lanes[self.owners], self.width, recorder)


class Transfers:
    """An asynchronous copy moves its bytes at once; for the race check it lasts until it is waited for."""

    def __init__(self, state: State, memory: Memory) -> None:
        self._state = state
        self._memory = memory
        self._committed = np.zeros(state.wave.size, np.int64)

    def copy(self, statement: nodes.Copy, recorder: Recorder | None = None) -> None:
        state = self._state
        lengths = state.read(statement.length)
        if statement.mode == "group":
            lengths = lengths * self._leaders(statement)
        pieces = Pieces(state, statement, lengths)
        if len(pieces.owners):
            recorder = recorder or self._recorder(statement)
            rows = self._memory.read(pieces.request(statement, READ, statement.source, recorder))
            self._memory.write(pieces.request(statement, WRITE, statement.destination, recorder), rows)

    def fill(self, statement: nodes.Fill) -> None:
        pieces = Pieces(self._state, statement, self._state.read(statement.length))
        if len(pieces.owners):
            rows = self._state.read(statement.byte).astype(np.uint8)[pieces.owners, None].repeat(pieces.width, axis=1)
            self._memory.write(pieces.request(statement, WRITE, statement.destination), rows)

    def touch(self, statement: nodes.Touch) -> None:
        pieces = Pieces(self._state, statement, self._state.read(statement.length))
        if not len(pieces.owners):
            return
        request = pieces.request(statement, WRITE if statement.writes else READ, statement.pointer)
        if statement.writes:
            self._state.findings.guess(statement, "bytes written by an operation that is not modelled")
            addresses = request.addresses[:, None] + np.arange(pieces.width, dtype=np.uint64)
            rows = mix(addresses + key_of("", self._state.launch.seed)).astype(np.uint8) & 0x3F
            self._memory.write(request, rows, comparable=False)
        else:
            self._memory.read(request)

    def commit(self, _: nodes.Commit) -> None:
        self._committed[self._state.lanes] += 1

    def wait(self, statement: nodes.Wait) -> None:
        state, stride = self._state, self._state.wave.stride
        if state.races is None:
            return
        waiting, awaited = np.zeros(state.wave.size, bool), np.zeros(state.wave.size, np.int64)
        if statement.event is None:
            waiting[state.lanes] = True
            awaited = self._committed - statement.pending
            state.races.finish_transfers(False, lambda lanes, tags: waiting[lanes] & (tags < awaited[lanes]))
        else:
            self._leaders(statement)
            waiting[state.lanes // stride] = True
            awaited[state.lanes // stride] = state.read(statement.event)
            state.races.finish_transfers(
                True, lambda lanes, tags: waiting[lanes // stride] & (tags == awaited[lanes // stride])
            )

    def _recorder(self, statement: nodes.Copy) -> Recorder | None:
        races = self._state.races
        if races is None or statement.mode == "now":
            return None
        by_group, tags = statement.mode == "group", self._committed
        if by_group:
            tags = np.zeros_like(tags)
            if statement.event is not None:
                tags[self._state.lanes] = self._state.read(statement.event)
        return lambda storage, batch, before: races.start_transfer(storage, batch, tags, by_group, before)

    def _leaders(self, statement: nodes.Copy | nodes.Wait) -> Vector:
        """Marks the first active lane of each block. All its threads must be here, with the same arguments."""
        state, wave = self._state, self._state.wave
        blocks = state.lanes // wave.stride
        is_first: Vector = np.diff(blocks, prepend=-1) != 0
        absent = wave.exists & ~wave.halted & ~(wave.leaving & state.options.allow_early_exit)
        absent[state.lanes] = False
        rows = absent.reshape(-1, wave.stride)
        if (incomplete := wave.any_in(absent, wave.stride)[blocks]).any():
            present = state.lanes[incomplete.argmax()]
            block = present // wave.stride
            report_divergence(state, statement, state.iterations, present, block * wave.stride + rows[block].argmax())
        if isinstance(statement, nodes.Copy):
            for operand in (statement.destination, statement.source, statement.length):
                values = state.read(operand)
                if (differs := values != values[is_first][is_first.cumsum() - 1]).any():
                    message = "the threads of a block pass different arguments to a group copy"
                    state.report("assertion", message, statement, state.lanes[differs.argmax()])
        return is_first
