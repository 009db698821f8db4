"""Random kernels whose costs are hard to bound: every width and stride, under every kind of loop and branch."""

PRELUDE = "struct Triple { float a, b, c; };\n"
_TYPES = ("char", "short", "float", "float", "double", "float4", "Triple")
_BLOCKS = ((32, 1, 1), (96, 1, 1), (45, 1, 1), (8, 8, 1), (16, 3, 1), (5, 4, 3), (64, 1, 1))
_INDICES = (
    "t", "g", "{c} * t", "{c} * g + {u}", "t * n + {u}", "threadIdx.y * n + threadIdx.x", "t / {c}", "t % {c} * 32",
    "(t + {u}) % 32", "(t ^ {u}) & 63", "D[t] & 255", "(D[t / 8] & 15) + t", "{u}", "{u} * t", "g / (n + 1)",
    "threadIdx.x * 33 + threadIdx.y", "x", "x + {u}", "200 - t", "t << ({u} & 3)", "min(t, n)", "(t & ~1) * {c}",
    "t < {u} ? t : 2 * t", "g % (m + 1) * {c}", "(unsigned char)(t * 37 + {u})",
)  # fmt: skip
_TESTS = (
    "t < {u}", "g < n", "t % {c} == 0", "(t + {u}) % 2", "n > m", "n < 6",
    "D[t] & 1", "D[0] & 1", "threadIdx.y == 1", "t & 16",
    "x > {u}", "(unsigned)(t - 3) < n", "t < 7 || t > {u}", "g == {u}", "blockIdx.x == 1", "t % 16 == 0 && t < n",
)  # fmt: skip
_LOOPS = (
    "int {i} = 0; {i} < n; {i}++", "int {i} = 0; {i} <= 5; {i} += 2", "int {i} = t; {i} < 9 * n; {i} += blockDim.x",
    "int {i} = g; {i} < 20 * m; {i} += blockDim.x * gridDim.x", "int {i} = 1; {i} < n; {i} *= 2",
    "unsigned {i} = 1; {i} < blockDim.x; {i} <<= 2", "int {i} = blockDim.x / 2; {i} > 0; {i} >>= 1",
    "int {i} = n; {i} > 2; {i} /= 3", "int {i} = m; {i} > 0; {i} -= 3", "unsigned {i} = n; {i} > 0; {i}--",
    "int {i} = 0; {i} < t % 5; {i}++", "int {i} = 0; {i} < ({u}) % 7; {i}++", "int {i} = 0; {i} != m; {i}++",
    "int {i} = 0; {i} < (D[t] & 3); {i}++", "int {i} = t; {i} < min(t + 3, n); {i}++", "int {i} = t; {i}; {i} /= 2",
    "size_t {i} = t; {i} < n; {i} += 7", "unsigned char {i} = 253; {i} != 2; {i}++",
    "int {i} = t + 1; {i} < 50; {i} *= 3",
)  # fmt: skip


class _Writer:
    def __init__(self, random):
        self._random, self._counters = random, []

    def _filled(self, choices, **more):
        uniform = self._random.choice(("n", "m", "3", "8", *(f"(int){name}" for name in self._counters * 3)))
        return self._random.choice(choices).format(c=self._random.choice((2, 3, 4, 8, 32)), u=uniform, **more)

    def statements(self, depth):
        return "\n".join(self._statement(depth) for _ in range(self._random.randint(1, 3)))

    def _statement(self, depth):
        kind = self._random.choice(
            ("copy", "copy", "copy", "step", "jump", *("if", "else", "for", "for") * (depth < 3))
        )
        if kind == "copy":
            arrays = self._random.choices(("G", "S", "S", "(t & 4 ? G : S)"), (4, 2, 2, 1), k=2)
            return f"{arrays[0]}[{self._filled(_INDICES)}] = {arrays[1]}[{self._filled(_INDICES)}];"
        if kind == "step":
            return self._filled(("x += {u};", "x = (x * 3 + 1) & 127;", "x = {u};", "x /= 2;", "x += t;"))
        if kind == "jump":
            ways = ("break", "continue", "return") if self._counters else ("return",)
            return f"if ({self._filled(_TESTS)}) {self._random.choice(ways)};"
        if kind != "for":
            other = f" else {{\n{self.statements(depth + 1)}\n}}" if kind == "else" else ""
            return f"if ({self._filled(_TESTS)}) {{\n{self.statements(depth + 1)}\n}}{other}"
        head = self._filled(_LOOPS, i=f"i{depth}")
        self._counters.append(f"i{depth}")
        body = self.statements(depth + 1)
        self._counters.pop()
        return f"for ({head}) {{\n{body}\n}}"


def random_kernel(random, name):
    """Its text, and a block size for it."""
    type_ = random.choice(_TYPES)
    text = f"""__global__ void {name}({type_} *G, const int *D, int n, int m) {{
extern __shared__ __align__(16) char memory[];
{type_} *S = ({type_} *)memory;
int t = threadIdx.x + blockDim.x * threadIdx.y, g = blockIdx.x * blockDim.x + threadIdx.x, x = {random.choice("t0n")};
{_Writer(random).statements(1)}
{_Writer(random).statements(1)}
}}
"""
    return text, random.choice(_BLOCKS)
