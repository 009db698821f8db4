"""Random kernels that keep to a discipline which rules races out, but for a slip now and then.

Between two barriers an array is only read, only updated atomically, or shared out among the threads.
"""

import math
import re
from contextlib import contextmanager

from hypothesis import strategies as st
from soundness.attack.samples import Dice, Sample, draw_language, draw_setting

ONE_TO_ONE = (
    "t", "t + 1", "N - 1 - t", "t ^ 1", "t ^ 5", "(t + 3) % N", "(t * 5) & 63", "(unsigned char)(t + 240) & 63",
    "(t & 3) * 16 + (t >> 2)", "t % 8 * 8 + t / 8", "(t + u) & 63", "(unsigned)(t - 1) % 64u", "(short)t",
    "(int)((long long)t * 3 % 64)", "t ^ (t >> 1)", "t ^ (u & 31)", "(signed char)(t - 2) + 2",
)  # fmt: skip
NEARLY_ONE_TO_ONE = (
    "t / 2", "t & ~4", "t | 1", "t % 7", "(t * 6) & 15", "(unsigned char)(t * 64) / 4", "(t - 1) / 2 + 1",
    "(t + x) & 63", "D[t] & 63", "t * (u & 1)", "min(t, N - 2)", "t ^ (t & 2)", "abs(t - 1)", "(t << 30) >> 30 & 63",
    "threadIdx.x", "(t - 2) % 3 + 2", "t > n ? t : 0",
)  # fmt: skip
CASTS = ("signed char", "unsigned char", "short", "unsigned short", "unsigned", "long long", "bool")
UNARY = (
    "({} >> 1)", "({} << 3)", "({} / 3)", "({} % 5)", "({} / -2)", "({} & 7)", "({} * 3)", "(~{})", "(0 - {})",
    "(int)((unsigned){} >> 28)", "(int)((unsigned){} % 6u)", "({} * 0x10000001)", "abs({})", "__popc({})", "__clz({})",
    "(int)(((long long){} << 31) >> 32)", "__ffs({})", "(int)(__brev({}) >> 27)",
)  # fmt: skip
BINARY = (
    "({} + {})", "({} - {})", "({} * {})", "({} & {})", "({} | {})", "({} ^ {})", "min({}, {})", "max({}, {})",
    "({} / (({} & 7) + 1))", "({} % (({} & 7) + 1))", "({} << ({} & 3))", "({} >> ({} & 3))",
)  # fmt: skip
# Each stays within the range of an int, and has no product that a compiler may fuse with a sum.
THROUGH_FLOATS = (
    "(int)(({} & 255) * 0.5f)", "(int)(float)({} >> 2)", "(int)((float){} < (float){})", "(int)({} % 1000 / 3.0f)",
    "(int)((double){} * -0.25)", "(int)sqrtf((float)({} & 4095))", "(int)floorf((float)({} % 100) / 7.0f)",
    "(int)fminf((float)({} & 63), 20.5f)", "(int)rintf(({} & 15) * 0.5f)", "(__float_as_int((float){}) >> 23)",
    "(int)((float)(unsigned){} / 4.0f)", "(int)((float)({} & 7) + 16777216.0f - 16777216.0f)",
)  # fmt: skip
# A use, and what it needs declared.
THROUGH_TYPES = (
    ("scaled<3>({})", "template <int K, class V> __device__ V scaled(V v) { return v * K + sizeof(V); }"),
    ("(int)narrowed<signed char>({})", "template <class V> __device__ V narrowed(V v) { v += 100; return v >> 1; }"),
    (
        "unpack(pack({}, {}))",
        "struct Bits { int low : 5; unsigned high : 11; short rest; };\n"
        "__device__ Bits pack(int a, int b) { Bits p = {}; p.low = a; p.high = b; p.rest = a ^ b; return p; }\n"
        "__device__ int unpack(Bits p) { return p.low + p.high - p.rest; }",
    ),
    (
        "part_of({}, {})",
        "__device__ int part_of(int v, int i) { union { int all; short parts[2]; } c = {v}; return c.parts[i & 1]; }",
    ),
)
TESTS = ("{} < {}", "{} == {}", "{} != {}", "{} >= {}", "(unsigned){} < (unsigned){}", "(({} + {}) & 1)")
LOOP_HEADS = (
    "int {i} = 0; {i} < {end}; {i}++", "int {i} = {end}; {i} > 0; {i}--", "int {i} = 1; {i} < {end}; {i} *= 2",
    "int {i} = {end}; {i} > 0; {i} >>= 1", "unsigned {i} = 0; (int){i} <= {end}; {i} += 2",
    "short {i} = -1; {i} < ({end} & 7); ++{i}", "long long {i} = 0; {i} < {end}; {i} += 3",
    "unsigned char {i} = 254; {i} != ({end} & 3); {i}++", "int {i} = 0; {i} < {end}; {i} += 1 + (D[{i} & 63] & 1)",
)  # fmt: skip
STEPS = (
    "{v} += {k};", "{v} -= {k};", "{v} *= 2;", "{v} >>= 1;", "{v} /= 2;", "{v} = 1 - {v};", "{v} ^= {k};",
    "{v} = ({v} + {k}) & 7;", "{v} = ({v} + {k}) % 5;", "{v} = (unsigned)({v} + {k}) % 6u;", "{v} = {k};",
    "{v} = (signed char)({v} + 100);", "{v} += 0x30000000;", "{v} = min({v} + 2, 9);", "{v} = {v} == 2 ? 0 : {v} + 1;",
    "if ({k} & 1) {v} += 3;", "{v} = (unsigned){v} >> 3;", "{v} = 0 - {v};", "{v} = ({v} << 1) | 1;", "{v} += {v} / 4;",
    "{v} = !{v};",
)  # fmt: skip
CALL = "A, B, D, n, m, t, N, b, g, x, y, u"
HELPER = "(int *A, int *B, const int *D, int n, int m, int t, int N, int b, int g, int &x, int &y, int &u)"


class Writer:
    """`x`, `y` and `P` differ from thread to thread; `u` is the same for a whole block."""

    def __init__(self, dice, with_memory):
        self._dice, self._pick, self._with_memory = dice, dice.pick, with_memory
        self._slip_rate = dice.pick(0, 0, 0, 8, 8, 8, 5, 5, 3, 3) if with_memory else 0
        self._lines, self.declarations, self.helpers = [], {}, []
        self._depth, self._loops, self._names = 1, 0, 0
        self._counters = []  # each with whether it is uniform
        self._converged = True  # whether the whole block is here together
        self._jumps = "none"  # who may leave the innermost loop or function early: "none", "all" or "any"
        self._has_table = True
        self._uses = {"B": self._pick("atomic", "read", "g", "2 * g + (x & 1)")}
        self._share_out()
        self.repeatable = True

    def kernel(self):
        x, y, u = ("D[t]", "D[t + 1]", "D[0]") if self._with_memory else ("t - n", "m", "-7")
        self._say(f"int x = {self._pick('t', '0', x)}, y = {self._pick('1', 'g', y)};")
        self._say(f"int u = {self._pick('n', '0', 'b', u)}, P[4] = {{t, 1, n, 3}};")
        if self._with_memory and self._dice.one_in(12):
            self._say(f"int z;\nif ({self._test(False)}) z = t;\n{'u' if self._slips() else 'x'} = z & 63;")
            self.repeatable = False
        self._statements(self._pick(2, 3, 4, 5))
        if self._uses["B"] not in ("atomic", "read"):
            self._say(f"B[{self._uses['B']}] += x + 3 * y + 5 * u + P[x & 3];")
        return "\n".join(self._lines)

    def _slips(self):
        return self._slip_rate and self._dice.one_in(self._slip_rate)

    def _say(self, text):
        self._lines += ["  " * self._depth + line for line in text.splitlines()]

    def _name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def _value(self, uniform, depth=2):
        usual = ("leaf", "leaf", "unary", "binary", "binary", "cast", "read", "choice")
        kind = self._pick(*usual * 4, "float", "float", "type") if depth else "leaf"
        operands = (self._value(uniform, depth - 1) for _ in range(2))
        if kind == "unary":
            return self._pick(*UNARY).format(next(operands))
        if kind == "binary":
            return self._pick(*BINARY).format(*operands)
        if kind == "float":
            return self._pick(*THROUGH_FLOATS).format(*operands)
        if kind == "type":
            use, declaration = self._pick(*THROUGH_TYPES)
            self.declarations[declaration] = None
            return use.format(*operands)
        if kind == "cast":
            return f"(int)({self._pick(*CASTS)}){next(operands)}"
        if kind == "choice":
            return "({} ? {} : {})".format(self._test(uniform, 0), *operands)
        if kind == "read" and self._with_memory:
            return self._read(uniform, depth - 1)
        counters = [f"(int){name}" for name, same in self._counters if same or not uniform]
        own = () if uniform else ("t", "t", "x", "y", "g", "P[y & 3]" if self._has_table else "x")
        return self._pick(*own, *counters, *counters, "1", "2", "5", "n", "m", "u", "b")

    def _test(self, uniform, depth=1):
        uniform = uniform and not self._slips()
        test = self._pick(*TESTS).format(self._value(uniform, depth), self._value(uniform, 0))
        return f"{test} {self._pick('&&', '||')} {self._test(uniform, 0)}" if depth and self._dice.one_in(5) else test

    def _read(self, uniform, depth):
        array = self._pick("S", "A", "T", "B", "D")
        use = self._uses.get(array, "read")
        if use == "read" or self._slips():
            return self._cell(array, f"{self._value(uniform, depth)} & 63")
        return f"D[{self._value(uniform, depth)} & 63]" if uniform or use == "atomic" else self._own_cell(array)

    def _cell(self, array, index):
        return f"A[b * {8 if self._slips() else 512} + ({index})]" if array == "A" else f"{array}[{index}]"

    def _own_cell(self, array):
        index = self._pick(*NEARLY_ONE_TO_ONE, *ONE_TO_ONE[:6]) if self._slips() else self._uses[array]
        if array != "B" and self._dice.one_in(3):
            index = f"({index}) + {self._pick(1, 4) if self._slips() else 128} * ({self._value(False, 0)} & 3)"
        return self._cell(array, index)

    def _share_out(self):
        for array in "STA":
            self._uses[array] = self._pick("own", "own", "own", "read", "read", "atomic")
            if self._uses[array] == "own":
                self._uses[array] = self._pick("t", "t", "t", *ONE_TO_ONE)

    def _statements(self, count):
        for _ in range(count):
            simple = (self._update, self._update, self._update, self._assign, self._barrier, self._barrier, self._jump)
            simple = (*simple, self._step) if self._with_memory else (*[self._step] * 4, self._assign, self._jump)
            compound = (self._branch, self._branch, self._loop, self._loop, self._call, self._switch)
            compound = (*compound * 2, self._lambda)
            compound += () if self._with_memory else (self._loop,) * 6
            self._pick(*simple, *simple, *(compound if self._has_room() else ()))()

    def _has_room(self):
        depth, lines = (4, 22) if self._with_memory else (3, 12)
        return self._depth < depth and len(self._lines) < lines

    def _update(self):
        array = self._pick("S", "A", "T", "B")
        use, value = self._uses[array], self._value(False)
        if use == "read":
            self._say(f"{self._pick('x', 'y')} += {self._cell(array, f'{value} & 63')};")
        elif use == "atomic":
            cell = self._cell(array, f"{self._value(False, 1)} & 7")
            if self._slips():
                self._say(self._pick(f"{cell} += 1;", f"{cell} = 0;", f"y = {cell};"))
            else:
                self._say(f"atomicAdd(&{cell}, {value});")
        else:
            self._say(f"{self._own_cell(array)} {self._pick('=', '=', '+=', '^=')} {value};")

    def _assign(self):
        steers = any(re.search(r"\bu\b", use) for use in self._uses.values())
        if (self._converged and not steers and self._dice.one_in(3)) or self._slips():
            self._say(f"u = {self._value(True)};")
        else:
            target = self._pick("x", "y", "P[x & 3]" if self._has_table else "x")
            self._say(f"{target} {self._pick('=', '+=')} {self._value(False)};")

    def _step(self):
        """The recurrences that have closed forms, and their relatives."""
        if self._dice.one_in(10):
            self._say(self._pick("{ int old = x; x = y; y = old; }", "y = x;", "x += y;"))
        else:
            self._say(self._pick(*STEPS).format(v=self._pick("x", "y"), k=self._value(False, 0)))

    def _barrier(self):
        if self._converged or self._slips():
            self._meet()
            self._share_out()
        else:
            self._update()

    def _meet(self):
        if not self._slips():
            self._say("__syncthreads();")
        elif self._dice.one_in(2):
            self._say(self._pick("__syncwarp();", f"if ({self._test(True)}) __syncthreads();"))

    def _jump(self):
        ways = ("break", "continue", "continue", "break", "return") if self._loops else ("return",)
        way = self._pick(*ways)
        if (self._jumps == "any" and way != "return") or self._slips():
            self._say(f"if ({self._test(False)}) {way};")
        elif self._converged:
            self._say(f"if ({self._test(True)}) {way};")

    @contextmanager
    def _nested(self, opening, closing="}", converged=True):
        """A body that passes a barrier ends with one, and leaves the arrays shared out as it found them."""
        self._say(opening)
        before = dict(self._uses), self._converged, self._jumps
        self._depth, self._converged = self._depth + 1, self._converged and converged
        yield
        if self._uses != before[0]:
            self._meet()
        self._uses, self._converged, self._jumps = before
        self._depth -= 1
        self._say(closing)

    def _branch(self):
        uniform = self._dice.one_in(2)
        two_sided = self._dice.one_in(3)
        with self._nested(f"if ({self._test(uniform)}) {{", "" if two_sided else "}", uniform):
            self._statements(self._pick(1, 2, 3))
        if two_sided:
            with self._nested("} else {", converged=uniform):
                self._statements(self._pick(1, 2))

    def _switch(self):
        uniform, loops, self._loops = self._dice.one_in(2), self._loops, 0
        self._say(f"switch ({self._value(uniform, 1)} & 3) {{")
        for label in ("case 0", "case 2", "default"):
            with self._nested(f"{label}: {{", self._pick("} break;", "}"), uniform):
                self._statements(1)
        self._say("}")
        self._loops = loops

    def _loop(self):
        uniform, name = not self._dice.one_in(3), self._name("i")
        known = uniform and not self._slips()
        end = self._pick("n", "m", "2", "3", "(n & 3)", "20") if known else self._pick("(t & 3)", "(D[t] & 3)", "t")
        end = self._pick("(m & 3)", "2") if self._loops > 1 and known else end
        if self._converged and uniform or not self._dice.one_in(3):  # noqa: RUF021
            opening, closing = f"for ({self._pick(*LOOP_HEADS[:1] * 4, *LOOP_HEADS).format(i=name, end=end)}) {{", "}"
        else:
            self._say(f"int {name} = 0;")
            opening, closing = self._pick(
                ("do {", f"}} while (++{name} < {end});"), (f"while ({name}++ < {end}) {{", "}")
            )
        with self._nested(opening, closing, uniform):
            self._jumps = "all" if self._converged else "any"
            self._loops += 1
            self._counters.append((name, uniform))
            self._statements(self._pick(2, 3, 4, 1))
            self._counters.pop()
            self._loops -= 1

    def _call(self):
        name = self._name("helper")
        outer = self._lines, self._depth, self._loops, self._counters, self._has_table
        self._lines, self._depth, self._loops, self._counters, self._has_table = [], 2, 0, [], False
        with self._nested(f"__device__ void {name}{HELPER} {{"):
            self._jumps = "none"
            self._statements(self._pick(2, 3))
        self.helpers.append("\n".join(line[4:] for line in self._lines))
        self._lines, self._depth, self._loops, self._counters, self._has_table = outer
        self._say(f"{name}({CALL});\n" * self._pick(1, 1, 2))

    def _lambda(self):
        name, loops, self._loops = self._name("part"), self._loops, 0
        with self._nested(f"auto {name} = [&] {{", "};"):
            self._jumps = "none"
            self._statements(self._pick(1, 2, 3))
        self._loops = loops
        self._say(f"{name}();\n" * self._pick(1, 1, 2))


@st.composite
def random_kernels(draw, with_memory=True):
    dice = Dice(draw)
    block = dice.pick((8, 1, 1), (32, 1, 1), (64, 1, 1), (4, 2, 1), (40, 1, 1), (16, 4, 1))
    writer = Writer(dice, with_memory)
    body = writer.kernel()
    setting = draw_setting(dice, block)
    assert math.prod(block) <= 64, "the indices are one-to-one up to this size"
    helpers = "\n".join((*writer.declarations, *writer.helpers))
    sample = Sample("grammar", body, helpers, block, dice.pick(1, 2, 3), repeatable=writer.repeatable, **setting)
    return draw_language(dice, sample)
