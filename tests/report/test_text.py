from dataclasses import replace

from sample_results import SHIFT, defective, kernel, race, repaired, result_of

from gpurepair import ExitCode, Verdict
from gpurepair.ir.nodes import Position
from gpurepair.report.table import render_table
from gpurepair.report.text import render
from gpurepair.results import Defect, Occurrence, Thread, Witness


def test_a_race_shows_both_accesses_and_their_threads():
    assert render(defective(race())).startswith(
        "kernel.cu: error: read-write race on A[1]:\n"
        "Read by thread 0 in thread block 0, at kernel.cu:5:14:\n"
        "    int next = A[i + 1];\n"
        "               ^\n"
        "Write by thread 1 in thread block 0, at kernel.cu:6:8:\n"
        "    A[i] = next;\n"
        "         ^\n"
        "With blockDim = 32, gridDim = 1.\n"
        "Confirmed: the simulator reproduced it.\n"
        "  gpurepair run kernel.cu "
    )


def test_a_possible_race_names_its_approximation_and_offers_no_replay():
    text = render(defective(race(confirmed=False, approximation="a texture fetch is taken as any value")))
    assert "may be a false alarm: a texture fetch is taken as any value" in text
    assert "gpurepair run" not in text


def test_calls_loops_arguments_and_opencl_words():
    position = Position("kernel.cl", 6, 8, "store", Position("kernel.cl", 9, 3))
    write = Occurrence(position, "write", Thread((1, 2, 0), (1, 0, 0)), ((Position("kernel.cl", 8, 3), 4),))
    defect = race(occurrences=(write, write), witness=Witness((4, 4, 1), (2, 1, 1), {"n": 7}))
    text = render(defective(defect, path="kernel.cl", language="opencl"))
    assert "Write by work item (5, 2) with local id (1, 2) in work group (1, 0)" in text
    assert "  in store, called at kernel.cl:9:3\n  in iteration 4 of the loop at kernel.cl:8:3\n" in text
    assert "With local_size = 4x4, num_groups = 2, n = 7." in text


def test_divergence_names_who_arrives_and_who_does_not():
    place = Position("kernel.cu", 6, 3)
    threads = [Thread((x, 0, 0), (0, 0, 0)) for x in (0, 9)]
    occurrences = (Occurrence(place, "barrier", threads[0]), Occurrence(place, "absent", threads[1]))
    text = render(defective(Defect("divergence", "barrier divergence", occurrences)))
    assert text.startswith("kernel.cu:6:3: error: barrier divergence\n    A[i] = next;\n    ^\n")
    assert "Reached by thread 0 in thread block 0.\nNot reached by thread 9 in thread block 0." in text


def test_the_caret_counts_cells_and_not_bytes():
    before = "\t/* \u00e9\u4e2d */\t".encode()
    read = Occurrence(Position("kernel.cu", 1, len(before) + 1), "read")
    text = render(defective(race(occurrences=(read, read)), content=before + b"A[0];\r\n"))
    assert "    /* \u00e9\u4e2d */ A[0];\n" + " " * 14 + "^\n" in text


def test_control_characters_never_reach_the_terminal():
    hostile = SHIFT.replace(b"next;", "next; // \x1b[2J\x07\u009b\u202e".encode() + b"\xff")
    text = render(repaired("a\x1b[31m.cu", hostile, hostile.replace(b"//", b"// and")))
    assert "\ufffd[2J" in text
    assert text.replace("\n", "").isprintable()


def test_a_very_long_line_is_cut_around_the_caret():
    read = Occurrence(Position("kernel.cu", 1, 5001), "read")
    text = render(defective(race(occurrences=(read, read)), content=b"x" * 5000 + b"A[0]" + b"y" * 5000))
    assert "xA[0]y" in text
    assert max(map(len, text.splitlines())) < 300


def test_a_proof_lists_its_assumptions_and_a_failure_its_way_out():
    proved = kernel(assumptions=("pointer arguments do not overlap",), warnings=("the body is empty",))
    stuck = kernel(Verdict.UNKNOWN, ExitCode.NOT_ALL_VERIFIED, reason="too hard")
    safe = kernel(Verdict.CONDITIONAL, ExitCode.NOT_ALL_VERIFIED, conditions=("m > 0", "n >= 32", "k >= 0"))
    text = render(result_of(proved, stuck, safe))
    assert "  warning: the body is empty\n  assuming: pointer arguments do not overlap\n" in text
    assert "safe under 3 conditions\n  condition: n >= 32\n  condition: m > 0, k >= 0\n" in text
    assert text.index("conditional:") < text.index("too hard") < text.index("verified:")
    assert text.endswith("3 kernels: 1 verified, 1 conditional, 1 unknown")


def test_a_repair_shows_its_count_summary_and_diff():
    text = render(repaired())
    assert "Number of changes required: 1.\nAdd a barrier at location kernel.cu 6.\n" in text
    assert "\n+  __syncthreads();\n" in text
    assert "\x1b" not in text
    assert "\x1b[32m+  __syncthreads();\x1b[0m" in render(repaired(), color=True)


def test_a_failed_repair_gives_no_count_of_changes():
    assert "Number of changes" not in render(replace(defective(race()), repairing=True))


def test_table_columns_line_up():
    assert render_table(["name", "n"], [["a", 100], ["long name", 2]], "<>").split("\n") == [
        "name         n",
        "a          100",
        "long name    2",
    ]
