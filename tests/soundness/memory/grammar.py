"""Programs that take their sizes from the command line, and are now and then a little wrong about memory."""

import random
from typing import NamedTuple

MOST_N, MOST_W = 80, 6


class Program(NamedTuple):
    name: str
    shared: tuple[str, ...]
    """The shared arrays that it declares."""
    text: str


class _Writer:
    def __init__(self, name, dice):
        self.name, self.dice = name, dice
        self.block = dice.choice((8, 16, 32))
        self.declarations, self.shared, self.dynamic_bytes = "", (), "0"
        self.grid = self.slip("(n + B - 1) / B", "n / B + 1", "(n + B) / B", "(n + 2 * B - 1) / B")
        self.inputs = self.outputs = "n"

    def slip(self, right, *others):
        """Some of the others do no harm. The native run says which."""
        return self.dice.choice(others) if self.dice.random() < 0.22 else right

    def guard(self):
        return self.slip("i < n", "i <= n", "true", "t < n", "i + 1 < n", "i - 1 < n")

    def shared_array(self, size):
        self.shared = (f"{self.name}_tile",)
        self.declarations = f"__shared__ int {self.shared[0]}[{size}];\n"
        return self.shared[0]

    def elementwise(self):
        step = self.dice.choice((1, 1, 2, 3))
        self.inputs = self.slip(f"{step} * n", f"{step} * n - 1", "n", f"{step} * (n - 1) + 1")
        read = self.slip(f"{step} * i + {step - 1}", f"{step} * i + {step}", f"{step} * i - 1", "n - i", "n - 1 - i")
        return f"if ({self.guard()}) out[i] = in[{read}];"

    def neighbours(self):
        left = self.slip("i > 0 ? i - 1 : 0", "i - 1", "i >= 0 ? i - 1 : 0", "(i + n - 1) % n", "(i - 1) % n")
        right = self.slip("min(i + 1, n - 1)", "min(i + 1, n)", "(i + 1) % n", "(i + w) % (n + 1)", "i | 1")
        return f"if ({self.guard()}) out[i] = in[{left}] + in[{right}];"

    def rows(self):
        pitch = self.dice.choice(("w", "(w + 1)", "((w + 3) / 4 * 4)"))
        self.inputs = self.slip(f"n * {pitch}", "n * w", f"(n - 1) * {pitch} + w", f"n * {pitch} - 1")
        at = self.slip(f"i * {pitch} + c", "c * n + i", f"(i + 1) * {pitch} - c", f"c * {pitch} + i")
        test = self.slip("c < w", "c <= w", "c < 4")
        return f"if ({self.guard()}) {{ int s = 0; for (int c = 0; {test}; c++) s += in[{at}]; out[i] = s; }}"

    def grid_stride(self):
        self.grid, self.inputs, self.outputs = self.dice.choice(("1", "2", "w")), "n * w", self.slip("n * w", "n")
        test = self.slip("j < n * w", "j <= n * w", "j < n * w + t % 2", "j - t < n * w")
        read = self.slip("j", "j / w * w + w", "j % w * n + j / w", "j % n * n + j / n")
        return f"for (int j = i; {test}; j += gridDim.x * B) out[j] = in[{read}];"

    def vectors(self):
        lead = self.slip("4", "0", "2", "w", "4 * w", "2 * w")
        self.inputs = self.slip(f"n + {lead}", "n", f"(n + 3) / 4 * 4 + {lead}")
        test = self.slip("i < n / 4", "4 * i < n", "4 * i + 3 < n", "i <= n / 4")
        return f"if ({test}) {{ int4 v = ((const int4*)(in + {lead}))[i]; out[i] = v.x + v.w; }}"

    def halo(self):
        tile = self.shared_array(self.slip("B + 2", "B + 1", "B", "2 * B"))
        load = f"{tile}[t] = i < n ? in[i] : 0;"
        load = self.slip(load, f"if (i < n) {tile}[t] = in[i];", f"{tile}[t] = in[i];")
        edge = f"if ({self.slip('t < 2', 't < 1', 't <= 2')}) {tile}[B + t] = 1;"
        read = f"{tile}[t] + {tile}[t + {self.slip('2', '1', '3', 'w / 3', 'w')}]"
        return f"{load} {edge} __syncthreads(); if ({self.guard()}) out[i] = {read};"

    def reduction(self):
        if self.dice.random() < 0.5:
            tile, start = self.shared_array(self.slip("B", "B / 2", "B - 1")), ""
        else:
            lead = self.slip("8", "0", "2", "w", "4 * w")
            tile, start = "part", f"extern __shared__ char bytes[]; int* part = (int*)(bytes + {lead});"
            self.dynamic_bytes = self.slip(f"{lead} + B * sizeof(int)", f"{lead} + B", "B * sizeof(int)", "64 + 4 * B")
        load = self.slip(f"{tile}[t] = i < n ? in[i] : 0;", f"if (i < n) {tile}[t] = in[i];")
        first, test = self.slip("B / 2", "B / 4", "B"), self.slip("t < s", "t < s && i + s < n")
        self.outputs = self.slip(self.grid, "n / B", "n")
        step = f"if ({test}) {tile}[t] += {tile}[t + s]; __syncthreads();"
        end = f"if (t == 0) out[blockIdx.x] = {tile}[0];"
        return f"{start} {load} __syncthreads(); for (int s = {first}; s > 0; s /= 2) {{ {step} }} {end}"

    def counters(self):
        tile = self.shared_array(self.slip("8", "7", "B"))
        clear = self.slip(f"if (t < 8) {tile}[t] = 0;", "", f"if (t < 4) {tile}[t] = 0;", f"{tile}[t] = 0;")
        count = f"if ({self.guard()}) atomicAdd(&{tile}[{self.slip('i % 8', 'i & 7', 'i % (w + 3)', 't / 2')}], in[i]);"
        self.outputs = f"8 * ({self.grid})"
        return f"{clear} __syncthreads(); {count} __syncthreads(); if (t < 8) out[8 * blockIdx.x + t] = {tile}[t];"

    def own_array(self):
        size, test = self.slip(MOST_W, MOST_W - 1, 4), self.slip("c < w", "c <= w", "c < min(w, 4)")
        fill = f"int own[{size}] = {{}}; for (int c = 0; {test}; c++) own[c] = t + c;"
        return f"{fill} if ({self.guard()}) out[i] = own[{self.slip('t % w', 't & 3', 'w', 'w - 1', 'w - 2')}];"

    def narrow_index(self):
        self.inputs = "n * w"
        kind = self.slip("short", "signed char", "unsigned char", "unsigned")
        return f"if ({self.guard()}) {{ {kind} at = i * w; out[i] = in[at]; }}"


_SHAPES = (
    _Writer.elementwise, _Writer.neighbours, _Writer.rows, _Writer.grid_stride, _Writer.vectors, _Writer.halo,
    _Writer.reduction, _Writer.counters, _Writer.own_array, _Writer.narrow_index,
)  # fmt: skip


def draw_program(seed, number):
    """A kernel, and a function `run_NAME(n, w)` that launches it."""
    dice, name = random.Random(f"{seed} {number}"), f"kernel{number}"
    writer = _Writer(name, dice)
    body = dice.choice(_SHAPES)(writer).replace("; ", ";\n  ")
    text = f"""{writer.declarations}__global__ void {name}(int* out, const int* in, int n, int w) {{
  int t = threadIdx.x;
  int i = blockIdx.x * B + t;
  {body}
}}
static void run_{name}(int n, int w) {{
  int *out, *in;
  cudaMalloc(&in, ({writer.inputs}) * sizeof(int));
  cudaMalloc(&out, ({writer.outputs}) * sizeof(int));
  {name}<<<{writer.grid}, B, {writer.dynamic_bytes}>>>(out, in, n, w);
}}
"""
    return Program(name, writer.shared, text.replace("B", str(writer.block)))
