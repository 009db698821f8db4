"""Real kernels and wrappers, caught in this process. These need Triton and PyTorch."""

import math
import re

import pytest

import gpurepair

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@triton.jit
def copy(source, target, n, BLOCK: tl.constexpr, EVEN: tl.constexpr = False, SLACK: tl.constexpr = 0):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(target + i, tl.load(source + i))
    else:
        tl.store(target + i, tl.load(source + i, mask=i < n), mask=i < n + SLACK)


@triton.jit
def rows(source, target, row_stride, column_stride, width, BLOCK: tl.constexpr):
    row, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(source + row * row_stride + i * column_stride, mask=i < width, other=0.0)
    tl.store(target + row * width + i, values / tl.sum(values), mask=i < width)


def flat(x, kernel=copy, **constants):
    assert x.is_contiguous()
    y = torch.empty_like(x)
    kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, x.numel(), **constants)
    return y


def normalise(x):
    assert x.shape[1] <= 8
    y = x.new_empty(x.shape)
    rows[(x.shape[0],)](x, y, *x.stride(), x.size(1), BLOCK=triton.next_power_of_2(x.shape[1]))


def check(wrapper, *shapes, **keywords):
    tensors = (torch.randn(shape, device="cuda") for shape in shapes)
    (kernel,) = gpurepair.verify_launches(lambda: wrapper(*tensors, **keywords)).kernels
    return kernel


def is_for_every_size(kernel):
    return (
        kernel.verdict == "verified"
        and "for every size" in kernel.assumptions[0]
        and " == 6" not in kernel.assumptions[0]
    )


def test_every_value_of_a_constant_is_checked():
    kernel = check(normalise, (5, 6))
    assert is_for_every_size(kernel) and "BLOCK is one of 1, 2, 4, 8" in kernel.assumptions


def test_every_autotuning_configuration_is_checked():
    def tuned(slack):
        configs = [triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128, "SLACK": slack})]
        return triton.autotune(configs, key=["n"])(copy)

    assert "BLOCK is one of 64, 128" in check(flat, 100, kernel=tuned(0)).assumptions
    assert check(flat, 100, kernel=tuned(1)).verdict == "defective"


def test_both_outcomes_of_a_heuristic_are_checked():
    even = triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})(copy)
    assert is_for_every_size(check(flat, 256, kernel=even, BLOCK=128))
    kernel = check(flat, 256, kernel=even, BLOCK=128, SLACK=1)
    assert kernel.verdict != "verified" and kernel.defects[0].witness.constants["EVEN"] == "False"


def test_what_a_wrapper_takes_for_granted_is_a_condition():
    def into(x, y):
        copy[(math.ceil(x.shape[0] / 32),)](x, y, x.shape[0], BLOCK=32)

    assert set(check(into, 50, 50).conditions) == {"x.is_contiguous()", "y.is_contiguous()", "y.shape == x.shape"}


def test_another_wrappers_assertions_do_not_count():
    def careless(x):
        copy[(triton.cdiv(x.shape[0], 32),)](x, torch.empty_like(x), x.shape[0], BLOCK=32)

    def both():
        flat(x := torch.randn(50, device="cuda"), BLOCK=32)
        careless(x)

    assert gpurepair.verify_launches(both).kernels[0].conditions == ("x.is_contiguous()",)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.view(-1, x.shape[-1]),
        lambda x: x.flatten(1),
        lambda x: x[0].t(),
        lambda x: x.permute(2, 0, 1)[-1, :, 1:],
        lambda x: x[:, 0, None].squeeze(1).chunk(2, dim=1)[1],
        lambda x: (x * 2).sum(1),
        lambda x: x[0, 0].unsqueeze(0).expand(x.shape[0], -1),
    ],
)
def test_sizes_are_followed_through_views(view):
    def wrapper(x):
        assert x.is_contiguous()
        y = view(x)
        rows[(y.shape[0],)](y, y.new_empty(y.shape), *y.stride(), y.shape[1], BLOCK=64)

    assert is_for_every_size(check(wrapper, (3, 5, 6)))


def test_an_operation_with_no_rule_fixes_the_sizes_and_says_so():
    kernel = check(lambda x: flat(torch.cat([x, x]), BLOCK=32), 6)
    assert kernel.verdict == "verified" and "x.shape[0] == 6" in kernel.assumptions[0]


def test_views_of_one_tensor_overlap():
    def shift(x):
        copy[(triton.cdiv(x.shape[0] - 1, 32),)](x[1:], x[:-1], x.shape[0] - 1, BLOCK=32)

    kernel = check(shift, 100)
    assert (kernel.verdict, kernel.defects[0].kind) == ("defective", "race")


def test_a_size_past_32_bits_is_checked_where_the_wrapper_admits_it():
    def limited(x, limit):
        assert x.numel() <= 2**limit
        flat(x, BLOCK=128)

    assert check(lambda x: limited(x, 30), 100).verdict == "verified"
    kernel = check(lambda x: limited(x, 33), 100)
    assert (kernel.verdict, kernel.defects[0].kind) == ("defective", "overflow")


def test_a_backward_pass_is_caught_with_its_expanded_gradient():
    class Copy(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            result = torch.empty(gradient.shape, device=gradient.device)
            copy[(1,)](gradient, result, gradient.numel(), BLOCK=32)
            return result

    kernel = check(lambda x: (Copy.apply(x.requires_grad_() / x.exp()).sum()).backward(), 20)
    assert (kernel.verdict, kernel.defects[0].kind) == ("defective", "bounds")


def test_small_tensors_of_integers_keep_their_values():
    def script():
        lengths = torch.tensor([3, 40]).cuda()
        assert lengths.is_cuda and torch.cuda.is_available()
        flat(torch.zeros(lengths.cumsum(0)[-1].item(), device=lengths.device), BLOCK=32, EVEN=True)

    assert gpurepair.verify_launches(script).defects[0].witness.array_bytes == {"source": 43 * 4}
    assert not torch.cuda.is_available() or torch.version.cuda


def test_pytorchs_own_code_sees_plain_sizes():
    def script(x):
        y = flat(x.requires_grad_(), BLOCK=32) / x.roll(x.shape[0] // 2).repeat(1, 1).view(x.shape)
        torch.autograd.backward(y, torch.ones(x.shape, device=x.device))

    assert is_for_every_size(check(script, 20))


def test_a_kernel_whose_grid_is_empty_for_lack_of_data_is_unknown():
    kernel = check(lambda x: copy[(int(x.sum()),)](x, x, 8, BLOCK=8), 8)
    assert kernel.verdict == "unknown" and "the grid is empty" in kernel.reason


@triton.jit
def count(x):
    tl.store(x + tl.arange(0, 128), 0)
    tl.atomic_add(x, 1)
    tl.store(x + 128 + tl.arange(0, 128), 0)


def test_triton_really_puts_barriers_around_an_atomic(tmp_path, monkeypatch):
    from gpurepair.triton.host.compiler import ATOMICS_WAIT, TARGET

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    ptx = triton.compile(triton.compiler.ASTSource(count, {"x": "*i32"}), target=TARGET).asm["ptx"]
    assert not ATOMICS_WAIT or re.findall(r"\b(st|bar|atom)\.", ptx) == ["st", "bar", "atom", "bar", "st"]


def test_a_kernel_that_does_not_compile_is_unknown():
    kernel = check(flat, 100, BLOCK=48)
    assert (kernel.verdict, kernel.exit_code) == ("unknown", 2) and "power of 2" in kernel.reason


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"requires": "widht > 2"}, "has no argument 'widht'.*width"),
        ({"requires": "z.shape[0] > 2"}, "has no argument 'z.shape"),
        ({"requires": "z.is_contiguous()"}, "no wrapper has a tensor 'z'"),
        ({"requires": "x.shape[0] == z.shape[1]"}, "no wrapper has a tensor 'z'"),
        ({"args": {"widht": 6}}, "has no argument 'widht'"),
    ],
)
def test_a_name_that_no_launch_has_is_refused(given, said):
    with pytest.raises(gpurepair.UsageError, match=said):
        gpurepair.verify_launches(lambda: normalise(torch.empty(5, 1, device="cuda")), **given)


def test_a_name_need_only_be_one_launchs():
    def both():
        normalise(torch.empty(5, 1, device="cuda"))
        flat(torch.empty(100, device="cuda"), BLOCK=64)

    requires = ["width > 0", "n > 1", "x.shape[0] > 1", "x.stride() == (1, x.shape[0]) or x.is_contiguous()"]
    assert gpurepair.verify_launches(both, requires=requires).verdict == "verified"


@triton.jit
def halve(source, target, WIDTH: tl.constexpr, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    row, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(source + row * WIDTH + i, mask=i < WIDTH) if MASKED else tl.load(source + row * WIDTH + i)
    tl.store(target + row * WIDTH + i, values / 2, mask=i < WIDTH)


def halved(x, masked=False, admits=lambda width: True):
    assert x.is_contiguous() and admits(x.shape[1])
    halve[(x.shape[0],)](x, torch.empty_like(x), x.shape[1], triton.next_power_of_2(x.shape[1]), masked)


@pytest.mark.parametrize(("admits", "width"), [(lambda _: True, "63"), (lambda width: width % 16 == 0, "48")])
def test_a_size_that_is_a_constant_is_tried_at_a_value_that_is_not_round(admits, width):
    kernel = check(halved, (5, 64), admits=admits)
    assert kernel.verdict == "conditional" and list(kernel.conditions) == ["x.shape[1] == 64"]
    (defect,) = kernel.defects
    assert defect.kind == "bounds" and defect.confirmed and defect.witness.constants["WIDTH"] == width


def test_that_value_is_no_condition_if_it_is_safe_refused_or_required():
    assert check(halved, (5, 64), masked=True).verdict == "verified"
    assert check(halved, (5, 64), admits=lambda width: width % 64 == 0).verdict == "verified"
    result = gpurepair.verify_launches(lambda: halved(torch.empty(5, 64, device="cuda")), requires="x.shape[1] == 64")
    assert result.verdict == "verified"


@pytest.mark.parametrize(("backward_slack", "verdict"), [(0, "verified"), (1, "defective")])
def test_a_custom_operator_is_entered_and_so_is_its_backward_pass(backward_slack, verdict):
    def run():
        @torch.library.custom_op("tiles::flat", mutates_args=())
        def operator(x: torch.Tensor, slack: int) -> torch.Tensor:
            return flat(x, BLOCK=64, SLACK=slack)

        operator.register_fake(lambda x, slack: torch.empty_like(x))
        operator.register_autograd(lambda _, gradient: (torch.ops.tiles.flat(gradient, backward_slack), None))
        x = torch.empty(100, device="cuda", requires_grad=True)
        operator(x, 0).backward(torch.empty(100, device="cuda"))

    assert gpurepair.verify_launches(run).verdict == verdict


@triton.jit
def route(source, table, target):
    """A row of the table has a count, and then that many places."""
    row = table + tl.program_id(0) * 4
    for k in range(tl.minimum(tl.load(row), 3)):
        tl.store(target + (tl.load(row + 1 + k) & 63) // 2, tl.load(source + tl.program_id(0)))


def test_a_defect_that_needs_other_indices_than_earlier_code_may_compute_is_not_confirmed():
    def routed(x):
        table = flat(x.to(torch.int32).repeat(4), BLOCK=64)
        route[(8,)](x, table, x.new_empty(32))

    (kernel,) = gpurepair.verify_launches(lambda: routed(torch.empty(8, device="cuda")), kernel="route").kernels
    assert kernel.verdict == "unknown" and "earlier code" in kernel.reason


def test_a_kernel_that_is_passed_over_still_overwrites_known_values():
    def run():
        source, lengths = torch.ones(64, dtype=torch.int32, device="cuda"), torch.full((64,), 7, device="cuda")
        copy[(1,)](source, lengths, 64, BLOCK=64)
        assert source.max().item() == 1 and lengths.max().item() != 7
        normalise(torch.empty(5, 1, device="cuda"))

    assert [each.name for each in gpurepair.verify_launches(run, kernel="rows").kernels] == ["rows"]
