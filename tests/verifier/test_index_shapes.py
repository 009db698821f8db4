"""Ways in which libraries write an index or end a loop. Each is proved, and its faulty twin is not."""

import pytest

import gpurepair

FLAT = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
DIVISOR = """struct Divisor { unsigned m, s, d; };
__device__ unsigned over(unsigned n, Divisor by) { return (__umulhi(n, by.m) + n) >> by.s; }
"""


def check(parameters, body, before="", host="", **keywords):
    source = f"{before}__global__ void k(float* out, {parameters}) {{ {body} }}\n{host}"
    (kernel,) = gpurepair.verify(source=source, **({} if host else {"block_dim": 64}) | keywords).kernels
    return kernel


TWINS = {
    "digits put together again": (
        f"{FLAT} if (i < n) out[(i / w / h * h + i / w % h) * w + i % w / {{}}] += 1;", "1", "2",
    ),
    "a pointer that walks to the end": (
        f"{FLAT} float own[8]; for (float* p = own; p != own + {{}}; p++) *p = n; out[i] = own[i % 8];", "8", "9",
    ),
    "a counter that lands on its limit": (
        f"{FLAT} for (int j = 0; j != {{}}; j += 2) {{{{ out[8 * i + j] += 1; if (j > 20) break; }}}}", "8", "7",
    ),
    "a count that is capped as a float": (
        "__shared__ float s[64]; s[threadIdx.x] = 1; __syncthreads(); if (n < 0) return;"
        f"{FLAT} int most = fminf(n, {{}}); for (int j = 0; j < most; j++) out[i] += s[j];", "64", "65",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TWINS)
def test_it_is_proved_and_its_twin_is_not(name):
    body, right, wrong = TWINS[name]
    assert check("int n, int w, int h", body.format(right)).verdict == "verified"
    assert check("int n, int w, int h", body.format(wrong)).verdict in ("defective", "conditional")


def test_a_walk_backwards_from_the_start_is_not_bounded():
    body = "float own[8] = {}; for (int j = 4; j != 2; j++) { own[j] = n; if (j > 9) break; } out[i] = own[n & 7];"
    assert check("int n", FLAT + body).verdict == "defective"


def test_a_limit_that_may_be_negative_is_never_landed_on():
    body = f"{FLAT} if (n > 2) return; for (int j = 0; j != n; j++) {{ out[2 * i + j] += 1; if (j > 3) break; }}"
    assert check("int n", body).verdict != "verified"
    assert check("int n", body, requires="n >= 0").verdict == "verified"


def test_such_a_limit_gets_its_sign_as_a_condition():
    assert check("int n", f"{FLAT} for (int j = 0; j != n; j++) out[i * n + j] += 1;").verdict == "conditional"


def test_rows_of_pairs_may_be_dense():
    body = "int c = 2 * threadIdx.x, at = blockIdx.x * pitch + c; if (c < n) { out[at] += 1; out[at + 1] += 1; }"
    assert {"n <= pitch", "n % 2 == 0"} <= {*check("int n, int pitch", body).conditions}


ROWS = f"{FLAT} if (i < n) {{ unsigned row = over(i, by); out[row * pitch + (i - row * by.d)] += 1; }}"


def test_a_multiplier_and_a_shift_divide_under_a_condition():
    arguments = "int n, int pitch, Divisor by", ROWS, DIVISOR
    kernel = check(*arguments)
    assert kernel.verdict == "conditional"
    assert {"divides(by.m, by.s, by.d)", "by.d <= pitch"} <= {*kernel.conditions}
    assert check(*arguments, requires=kernel.conditions).verdict == "verified"
    assert check(*arguments, requires="by.d <= pitch", timeout=3).verdict != "verified"


def test_a_race_beside_such_a_division_is_replayed_with_its_true_numbers():
    kernel = check("int n, Divisor by", f"{FLAT} if (i < n && by.d > 2) out[over(i, by)] += 1;", DIVISOR)
    (race, *_) = kernel.defects
    multiplier, shift, divisor = (race.witness.arguments[f"by.{name}"] for name in "msd")
    assert race.confirmed and all((n * multiplier >> 32) + n >> shift == n // divisor for n in range(1000))


def test_numbers_that_the_host_gets_wrong_are_not_taken_to_divide():
    host = "void run(float* out, int n, int pitch) { k<<<2, 64>>>(out, n, pitch, Divisor{0, 9, 3}); }"
    kernel = check("int n, int pitch, Divisor by", f"{FLAT} if (i % 3 == 0) out[over(i, by)] += 1;", DIVISOR, host)
    assert kernel.verdict == "defective"


def test_divides_takes_three_integer_arguments():
    with pytest.raises(gpurepair.UsageError, match="three arguments"):
        check("int n", "out[0] = n;", requires="divides(n, out)")


KEPT = "the data keeps the indices of local arrays in range"
HULL = f"""{FLAT} float kept[8] = {{}}; int count = 0;
for (int j = 0; j < n; j++) if (in[j] * in[j] < -1) kept[count++] = in[j];
out[i] = kept[i % 8];"""


def test_a_local_index_that_floats_decide_is_a_condition():
    assert KEPT in check("const float* in, int n", HULL).conditions
    stated = check("const float* in, int n", HULL, requires=KEPT)
    assert stated.verdict == "verified"
    assert any("'kept'" in each for each in stated.assumptions)


@pytest.mark.parametrize("more", ["out[i] += kept[i % 9];", "for (int j = 0; j < 40; j++) kept[j] += in[j];"])
def test_that_condition_excuses_no_other_index(more):
    assert (
        check("const float* in, int n", f"{HULL} {more} out[i] += kept[n & 7];", requires=KEPT).verdict == "defective"
    )


WARP_WIDE = "__shared__ float s[32]; s[threadIdx.x % 32] = out[threadIdx.x]; __syncwarp(); out[threadIdx.x] = s[0];"


def test_one_warp_is_a_condition_only_where_the_program_picks_the_size_unseen():
    host = "int lanes(); void run(float* out) { k<<<1, lanes()>>>(out, 0); }"
    assert check("int n", WARP_WIDE, host=host).conditions == ("blockDim.x == 32",)
    assert check("int n", WARP_WIDE, block_dim=None).verdict == "defective"


def test_a_launch_size_that_is_rounded_again_and_again_is_read():
    host = """int low(unsigned n) {
      n |= n >> 1; n |= n >> 2; n |= n >> 4; n |= n >> 8; n |= n >> 16; return n - (n >> 1);
    }
    void run(float* out, int n, int m) {
      int x = min(low(n), 32), y = min(low(1 + (m - 1) / 16), 512 / x);
      if (x * y != 512) x = min(low(n), 512 / y);
      k<<<dim3(low(1 + (n - 1) / x), low(1 + (m - 1) / (y * 16))), dim3(x, y)>>>(out, n);
    }"""
    assert check("int n", "atomicAdd(out, n);", host=host, timeout=60).launch == "read"


GROUPED = """int across = n / 256, tiles = m / 128 * across;
for (int tile = blockIdx.x; tile < tiles; tile += 128) {{
  int group = tile / 128, row = 16 * (group / (across / 8)) + tile % 128 / 8;
  int number = row * across + 8 * (group % (across / 8)) + tile % 8;
  float* corner = out + number % across * 256 * m + number / across * 128 + threadIdx.x % 32;
  int column = threadIdx.x / 32 * {};
  corner[column * m] += 1; corner[(column + 1) * m] += 1; corner[(column + 1) * m + 32] += 1;
}}"""


@pytest.mark.parametrize(("step", "verdict"), [(2, "verified"), (1, "defective")])
def test_tiles_that_are_taken_in_groups(step, verdict):
    sizes = "m > 0 && n > 0 && m % 2048 == 0 && n % 2048 == 0"
    assert check("int m, int n", GROUPED.format(step), grid_dim=128, requires=sizes).verdict == verdict
