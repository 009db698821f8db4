"""The IL's text: what the printer writes, the parser reads, and the validator refuses."""

import random
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

from gpurepair.errors import CompileError
from gpurepair.ir import nodes
from gpurepair.ir.parser import parse_program
from gpurepair.ir.printer import print_program

EVERYTHING = r"""version 1;
note "a \"quoted\" caf\u00e9";
depends "dir with spaces/k.cu";

unmodelled "later" 4 "k.cu:9:1: cannot model an mbarrier" at "k.cu" 9:0;

kernel "k<int, 2>" {:symbol "_Z1k"} {:required_block 8, 4, 1} {:assumptions "one", "two"} at "k.cu" 3:0 in "k"
{
  array @a: global {:element_size 4} {:element "f32"};
  array @"s[0]": shared {:label "s"} {:size 32} {:signed false} {:shape 4, 8};
  array @table: constant {:size 2} {:initial "01ff"} {:immutable true};
  param "a" = @a;
  param "p.n" = %n: i32 {:signed false} {:index 1};
  name %i = "index";

^entry:
  %t: i32 := thread.x() at 4:1;
  havoc %u: ptr "an unset value" {:unset true} at "h.cuh" 2:5 in "helper" from 5:3;
  load %x: f32, %y: bf16 := [@a] {:align 8} {:ghost true};
  store [@"s[0]"] := %x, -1:i8, 0x3f800000:f32;
  copy (@"s[0]", @a, 16:i64) {:mode "group"} {:event 1:i32};
  commit;
  wait {:pending 2};
  fill (%u, 0:i8, 4:i64);
  touch write (@table, 1:i64);
  atomic block %old: i32 := cas(@a, 0:i32, %t);
  barrier warp {:spaces "shared"} {:mask 255:i32};
  barrier block {:spaces};
  fence grid;
  site 7;
  atomic cluster %seen: i32 := load(@a) {:ordering "acquire"};
  initialise (@"s[0]", 1:i32);
  %far: ptr := peer(@"s[0]", 1:i32);
  arrive mbarrier %token: i64 := (%far, 1:i32) {:bytes 16:i32} {:scope "cluster"};
  arrive named (1:i32, 64:i32);
  await mbarrier %over: i1 := (@"s[0]") {:phase %t} {:by_parity true};
  await cluster (0:i32);
  bulk (@"s[0]", @a, 16:i32, %t, 0:i32) {:barrier %far};
  matrix (@"s[0]", %token) {:rows 8} {:transposed true};
  proxy_fence {:spaces "shared"};
  commit {:queue "bulk"};
  wait {:queue "bulk"} {:reads_only true};
  collective warp %v: f32 := shuffle.xor(%x, 1:i32, 32:i32) {:mask %t};
  %r: f32 := "function.odd name"(%v, %t);
  goto ^head(0:i32);

^head(%i: i32):
  %more: i1 := ult(%i, %n);
  invariant %more {:message "bounded"} {:everywhere true};
  %next: i32 := add(%i, 1:i32);
  if %more goto ^head(%next) else ^done(%i);

^done(%last: i32):
  %none: i1 := eq(%last, 0:i32);
  if %none goto ^stop else ^end;

^stop:
  trap;

^end:
  return at 8:1;
}
"""


def test_the_text_survives_a_round_trip():
    assert print_program(parse_program(EVERYTHING, "k.cbpl")) == EVERYTHING


def test_the_sample_holds_every_kind_of_node():
    kernel = parse_program(EVERYTHING, "k.cbpl").kernels[1]
    found = {type(node) for block in kernel.blocks for node in (*block.statements, block.terminator)}
    assert found == {*get_args(nodes.Statement), *get_args(nodes.Terminator)}


def test_a_position_defaults_to_the_kernels_file_and_function():
    havoc = parse_program(EVERYTHING, "k.cbpl").kernels[1].blocks[0].statements[1]
    assert havoc.position == nodes.Position("h.cuh", 2, 5, "helper", nodes.Position("k.cu", 5, 3, "k"))


def test_any_text_may_be_a_name():
    program = parse_program(EVERYTHING, "k.cbpl")
    odd = 'a "b"\n\\ // \udce9'
    block = nodes.Block(odd, (), (nodes.Havoc(nodes.Var(odd, nodes.I8), odd),), nodes.Return())
    program = replace(program, kernels=(nodes.Kernel(odd, (), (), (block,), nodes.Position(odd, 1)),))
    assert parse_program(print_program(program), "k.cbpl") == program


def test_line_ends_and_comments_change_nothing():
    saved = "// first\r\n" + EVERYTHING.replace(";\n", "; // why\r\n").rstrip()
    assert print_program(parse_program(saved, "k.cbpl")) == EVERYTHING


def test_the_manuals_example_is_valid():
    manual = (Path(__file__).parents[2] / "docs" / "il.md").read_text()
    (kernel,) = parse_program(re.search(r"```\n(version.*?)```", manual, re.S)[1], "il.md").kernels
    assert len(kernel.blocks) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version 1", "version 2", "of version 2"),
        ("version 1", "procedure", "not gpurepair's IL"),
        ("site 7", "site seven", "unexpected"),
        ("add(%i, 1:i32)", "add(%j, 1:i32)", "%j is never defined"),
        ("add(%i, 1:i32)", "add(%i, 1:i64)", "'add' does not take (i32, i64) to i32"),
        ("add(%i, 1:i32)", "add(%i)", "'add' takes 2 arguments, not 1"),
        ("add(%i, 1:i32)", "plus(%i, %i)", "no operation 'plus'"),
        ("add(%i, 1:i32)", "add(%last, %i)", "%last is not defined on every path"),
        ("add(%i, 1:i32)", "add(%next, %i)", "%next is not defined on every path"),
        ("eq(%last,", "eq(%next,", "%next leaves its loop"),
        ("-1:i8", "256:i8", "256 does not fit in i8"),
        ("%y: bf16", "%y: i65", "no type 'i65'"),
        ("^head(0:i32)", "^head", "do not match the parameters of ^head"),
        ("^head(0:i32)", "^nowhere", "no block ^nowhere"),
        ("write (@table", "write (@gone", "@gone is never declared"),
        ("fence grid", "fence planet", "'planet'"),
        ("{:pending 2}", "{:align 2}", "'align' is no attribute here"),
        ("{:pending 2}", '{:pending "2"}', "wrong kind"),
        ("if %none", "if %last", "'branch' does not take (i32)"),
    ],
)
def test_a_mistake_is_reported_at_its_line(old, new, message):
    line = EVERYTHING[: EVERYTHING.index(old)].count("\n") + 1
    with pytest.raises(CompileError, match=rf"^k\.cbpl:{line}:.*{re.escape(message)}"):
        parse_program(EVERYTHING.replace(old, new), "k.cbpl")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%old: i32", "%t: i32", "%t is defined twice"),
        ('"01ff"', '"01"', "not of its size"),
        ("  trap;", "  goto ^entry;", "a jump leads to it"),
        ("  trap;\n\n^end:\n  return at 8:1", "  goto ^end;\n^end: goto ^stop", "into the middle of a loop"),
    ],
)
def test_a_mistake_of_the_whole_kernel_is_reported_at_its_head(old, new, message):
    with pytest.raises(CompileError, match=rf"^k\.cbpl:7:.*{re.escape(message)}"):
        parse_program(EVERYTHING.replace(old, new), "k.cbpl")


def test_damaged_text_is_read_or_refused_with_a_line():
    chance, tokens = random.Random(5), re.findall(r'"[^"\n]*"|[\w.]+|\s+|.', EVERYTHING)
    accepted = 0
    for _ in range(200):
        damaged, at = list(tokens), chance.randrange(len(tokens))
        damaged[at : at + chance.choice([0, 1, 1, 3, 999])] = chance.sample(tokens, chance.randrange(2))
        try:
            text = print_program(parse_program("".join(damaged), "k.cbpl"))
        except CompileError as error:
            assert re.match(r"k\.cbpl:\d+:", str(error))
        else:
            accepted += 1
            assert print_program(parse_program(text, "k.cbpl")) == text
    assert 20 < accepted < 180
