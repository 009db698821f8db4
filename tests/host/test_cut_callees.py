"""Code that does not compile may call what clang compiles only when it is used."""

import pytest

# Each has a launch of 32 threads that is seen, and one of 64 that only the cut code makes.
SEEN = "void seen() { K<<<1, 32>>>(0, 0, 0); } "
WIDE = "K<<<1, 64>>>(0, 0, 0);"
HIDDEN = {
    "static_function": f"static void only() {{ {WIDE} }} void one() {{ missing(only); }}",
    "registered": f"static void bench(missing::State& s) {{ {WIDE} }} MISSING(bench)->Arg(1);",
    "inline_method": f"struct Op {{ void apply(int) {{ {WIDE} }} }}; void two() {{ Op o; o.apply(missing); }}",
    "template": f"template <class T> void inner(T) {{ {WIDE} }} template <class T> void outer(T t) {{ inner(t); }}"
    "void three() { outer(missing); }",
    "other_instance": "template <int B> void sized(int) { K<<<1, B>>>(0, 0, 0); }"
    "void four() { sized<32>(0); sized<64>(missing); }",
    "closure": f"void five() {{ auto go = [](int) {{ {WIDE} }}; go(missing); }}",
    "functor": f"struct Job {{ void operator()() {{ {WIDE} }} }}; void six() {{ Job job; missing(job); }}",
    "passed_on": f"template <class C> void timed(C c) {{ missing(c); }} void seven() {{ timed([] {{ {WIDE} }}); }}",
}
FIXED = "static void fixed(int n) { K<<<1, 32>>>(0, 0, n); } void eight() { fixed(missing); }"
QUOTED = 'static void told(int n) { K<<<1, n>>>(0, 0, 0); } void nine() { told(32); missing("told.cu"); }'


@pytest.fixture(scope="module")
def cases(launches_of_each):
    return launches_of_each({name: SEEN + code for name, code in HIDDEN.items()} | {"fixed": FIXED, "quoted": QUOTED})


@pytest.mark.parametrize("name", HIDDEN)
def test_the_launch_that_only_cut_code_makes_is_covered(cases, name):
    assert any(launch.block[0] in (64, None) for launch in cases[name])


def test_a_function_that_only_cut_code_calls_keeps_its_sizes(cases, describe):
    assert describe(cases["fixed"]) == "1 32 a == 0; b == 0"


def test_a_name_in_a_string_is_no_call(cases):
    assert [launch.block[0] for launch in cases["quoted"]] == [32]
