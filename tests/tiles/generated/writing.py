"""Writes random Triton kernels, each with a wrapper. Most are a slip or two away from being right."""

import random

HEADER = "import torch\nimport triton\nimport triton.language as tl\n"
_USE = "tl.atomic_add(sink, tl.sum({}), sem='relaxed')"  # or else the compiler may drop the load
_WRAPPER = """
def call_{name}(x, table):
    assert x.is_contiguous() and table.is_contiguous() and table.shape[0] == x.shape[1]
    n, m = x.shape
    assert n <= 1000 and m <= {widest}
    y = {output}
    {name}[(triton.cdiv(n, {rows}), {second})](x, y, table, x.new_zeros(1), n, m, R={rows}, C={columns}, num_warps=1)
"""


class _Writer:
    def __init__(self, chance):
        self._chance, self._values = chance, ["(r[:, None] * 1000 + c[None, :])"]
        self._slips = chance.choice([0, 0.03, 0.1])

    def pick(self, usual, *slips):
        return self._chance.choice(slips if self._chance.random() < self._slips else usual)

    def place(self, is_store):
        """An offset and a mask, as tiles of R rows and C columns."""
        gather = "(tl.load(table + c, mask=c < m, other=0) & 255) % m"
        columns = ["c"] * 6 + ["m - 1 - c", "(c + 1) % m"] + ["c // 2", gather] * (not is_store)
        column = self.pick(
            columns, "c + 1", "c ^ 1", "c // 2", "m - c", gather, "tl.load(table + c, mask=c < m, other=0)"
        )
        row = self.pick(["r"] * 8 + ["n - 1 - r"], "r // 2", "r + 1", "r % 2", "r - pid")
        masks = ["((r[:, None] < n) & (c[None, :] < m))", "((r < n)[:, None] & (c < m)[None, :])"]
        mask = self.pick(
            masks, *(masks[0].replace(*each) for each in (("< n", "<= n"), ("< m", "<= m"), ("< m", "< 99")))
        )
        return f"(({row})[:, None] * {self.pick(['m'], 'n', '(m - 1)', 'C')} + ({column})[None, :])", mask

    def rearranged(self):
        """A way to move a tile's elements, and the way back."""
        return self._chance.choice(
            [("{}", "{}")] * 5
            + [
                ("tl.trans({})", "tl.trans({})"),
                ("tl.reshape({}, (R * C,))", "tl.reshape({}, (R, C))"),
                ("tl.reshape(tl.trans({}), (R, C))", "tl.trans(tl.reshape({}, (C, R)))"),
                (
                    "tl.permute(tl.reshape({}, (R, 2, C // 2)), (2, 0, 1))",
                    "tl.reshape(tl.permute({}, (1, 2, 0)), (R, C))",
                ),
            ]
        )

    def access(self):
        kind = self._chance.choice(["load"] * 4 + ["store"] * 3 + ["atomic", "pairs", "column", "scalar", "update"])
        (offset, mask), (there, back) = self.place(kind != "load"), self.rearranged()
        name, value = f"v{len(self._values)}", f"{self._chance.choice(self._values)} + {self._chance.randrange(1, 9)}"
        target = self.pick(["y"] * 5 + ["x"], "x")
        moved_mask = self.pick([there.format(mask)], f"tl.reshape({mask}, {there.format(mask)}.shape)")
        pointer = f"{there.format(offset)}"
        if kind in ("load", "update"):
            source = target if kind == "update" else self._chance.choice("xxy")
            self._values.append(name)
            load = f"tl.load({source} + {pointer}, mask={moved_mask}, other=0)"
            store = f"tl.store({target} + {offset}, {name} + 1, mask={mask})"
            return [f"{name} = {back.format(load)}", _USE.format(name), *[store] * (kind == "update")]
        if kind == "pairs":
            halves = [f"tl.split(tl.reshape({each}, (R, C // 2, 2)))" for each in (offset, mask)]
            joined = self.pick(["tl.join(a, b)"], "tl.join(a, a)", "tl.join(b, a)")
            store = f"tl.store({target} + {joined}, tl.reshape({value}, (R, C // 2, 2)), mask=tl.join(p, q))"
            return [f"a, b = {halves[0]}", f"p, q = {halves[1]}", store]
        if kind == "column":
            return [
                f"tl.store({target} + r * m + {self.pick(['0', 'm - 1'], 'm', '1')}, tl.sum({value}, 1), mask=r < n)"
            ]
        if kind == "scalar":
            self._values.append(name)
            return [
                f"{name} = {value} + tl.load({self._chance.choice('xxy')} + {self.pick(['pid * R * m'], 'pid', 'n')})",
                _USE.format(name),
            ]
        call, more = ("tl.atomic_add", ", sem='relaxed'") if kind == "atomic" else ("tl.store", "")
        return [f"{call}({target} + {pointer}, {there.format(value)}, mask={moved_mask}{more})"]

    def statements(self, count):
        lines = []
        for _ in range(count):
            if self._chance.random() < 0.15:
                known, test = list(self._values), self._chance.choice(["m > 5", "pid % 2 == 1", "n == 3"])
                lines += [f"if {test}:", *(f"    {line}" for line in self.access())]
                self._values = known
            else:
                lines += self.access()
            lines += ["tl.debug_barrier()"] * (self._chance.random() < 0.6)
        return lines

    def kernel(self, name):
        chance = self._chance
        rows, columns = chance.choice([1, 2, 4]), chance.choice([4, 8])
        form = chance.choice(["whole", "constant", "grid", "for", "carried", "while"])
        body, step = self.statements(chance.randint(1, 4)), self.pick(["C"], "C - 1", "C + 1")
        inner = [f"    {line}" for line in body]
        lines = {
            "grid": [f"c += tl.program_id(1) * ({step})", *body],
            "for": ["first = c", f"for start in range(0, m, {step}):", "    c = first + start", *inner],
            "carried": ["for _ in range(tl.cdiv(m, C)):", *inner, f"    c += {step}"],
            "while": ["left = m", "while left > 0:", *inner, f"    c += {step}", "    left -= C"],
        }.get(form, body)
        leave = chance.choice([[], [], [], ["if pid == 1:", "    return"]])
        start = ["pid = tl.program_id(0)", f"r = pid * {self.pick(['R'], '1', '(R + 1)')} + tl.arange(0, R)", *leave]
        text = "".join(f"    {line}\n" for line in (*start, "c = tl.arange(0, C)", *lines))
        wrapper = _WRAPPER.format(
            name=name,
            widest={"whole": columns, "constant": 16}.get(form, 1000),
            output=chance.choice(["torch.zeros_like(x)"] * 4 + ["x"]),
            rows=rows,
            second=f"triton.cdiv(m, {columns})" if form == "grid" else self.pick(["1"], "2"),
            columns="max(triton.next_power_of_2(m), 4)" if form == "constant" else columns,
        )
        return f"\n@triton.jit\ndef {name}(x, y, table, sink, n, m, R: tl.constexpr, C: tl.constexpr):\n{text}{wrapper}"


def generate(seed):
    return _Writer(random.Random(seed)).kernel(f"k{seed}")
