import html
import json
import re
import shutil
import subprocess

import pytest

import gpurepair
from gpurepair.cli import main

GATHER = """\
#define NOTE(text) __attribute__((annotate(text)))
__global__ NOTE("2,3:2,32") void gather(int *A NOTE("8,16"), const int *D, int n NOTE("2")) {
  __shared__ int tile[32][32];  // </script><img src=x onerror="document.title='hit'">
  int t = threadIdx.x;
  for (int i = 0; i < n; i++)
    if (t < 20)
      tile[t][i] = A[i * 16 + t];
  if (D[t] > 0)
    atomicAdd(&A[D[t] & 7], 1);
}
"""


@pytest.fixture
def gather(tmp_path):
    path = tmp_path / "a <b> gather.cu"
    path.write_text(GATHER)
    return path


def outline(body):
    return [(item["text"], outline(item["body"])) if "body" in item else item["element"] for item in body]


def test_accesses_stand_under_their_loops_and_branches(gather, capsys):
    assert main(["accesses", str(gather), "--json"]) == 0
    (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
    assert {a["name"]: (a["space"], a["shape"]) for a in kernel["arrays"]} == {
        "A": ("global", [8, 16]),
        "D": ("global", []),
        "tile": ("shared", [32, 32]),
    }
    assert outline(kernel["body"]) == [
        ("i = 0, 1, ... while i < n", [("threadIdx.x < 20", ["A[i][threadIdx.x]", "tile[threadIdx.x][i]"])]),
        "D[threadIdx.x]",
        ("D[threadIdx.x] > 0", ["D[threadIdx.x]", "A[0][D[threadIdx.x]%8]"]),
    ]


def test_dependence_on_data_is_followed_through_loops():
    text = """kernel void chase(global int *next, global int *out, int n) {
      int p = get_local_id(0), q = p;
      for (int i = 0; i < n; i++) { p = next[p]; q = 3 * q + 1; }
      out[q] = 0;
      if (p) out[0] = 1;
    }"""
    sites = gpurepair.accesses(source=text, language="opencl")["chase"].sites
    marks = [(site.index_depends_on_data, site.guard_depends_on_data) for site in sites]
    assert marks == [(True, False), (False, False), (False, True)]


def test_a_trace_takes_its_launch_from_the_attributes():
    trace = gpurepair.accesses(source=GATHER, block=(2, 1), thread=(5, 1), arrays={"D": 0})["gather"].trace
    assert (trace.block, trace.grid) == ((32, 2, 1), (3, 2, 1))
    assert [
        (r.position.line, r.iterations, r.threads, r.array.element(*r.offsets), r.cost) for r in trace.requests
    ] == [
        (7, (0,), (37,), "A[0][5]", 3),
        (7, (0,), (37,), "tile[5][0]", 19),
        (7, (1,), (37,), "A[1][5]", 3),
        (7, (1,), (37,), "tile[5][1]", 19),
        (8, (), (37,), "D[5]", 4),
    ]


def test_a_long_trace_is_sampled_and_keeps_every_line():
    trace = gpurepair.accesses(source=GATHER, warp=0, args={"n": 32}, max_records=400)["gather"].trace
    assert sum(len(request.threads) for request in trace.requests) <= 400
    assert {request.position.line for request in trace.requests} == {7, 8, 9}
    assert any(request.outside for request in trace.requests)
    assert f"sample: {len(trace.requests)} of {trace.made}" in trace.notes[0]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--warp=2", "no warp 2"),
        ("--thread=32", "outside a block"),
        ("--block=3", "outside the grid"),
        ("--max-records=10", "trace a warp or a thread"),
    ],
)
def test_what_cannot_be_traced_is_refused(gather, capsys, flag, words):
    assert main(["accesses", str(gather), "--trace", flag]) == 1
    assert words in capsys.readouterr().err


VISIT = """<script>
const seen = [], texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
const titles = (selector) => [...document.querySelectorAll(selector)].map((node) => node.title);
const look = () =>
  seen.push({badges: texts(".badge"), cells: titles(".cells .touched"), banks: titles(".banks .touched")});
const choose = (id, value, type) => { byId(id).value = value; byId(id).dispatchEvent(new Event(type)); };
look();
choose("warp", 1, "change"); choose("turn", 1, "input"); look();
document.querySelector('[data-line="9"]').click(); look();
document.body.replaceChildren(JSON.stringify({seen, images: document.images.length}));
</script>"""


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium")
def test_the_page_shows_what_a_line_and_a_warp_touch(gather, tmp_path):
    page = tmp_path / "page.html"
    assert main(["accesses", str(gather), "--array=D=3", f"--html={page}"]) == 0
    assert "http" not in page.read_text()
    page.write_text(page.read_text().replace("</body>", f"{VISIT}</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"]
    dump = subprocess.run(
        ["chromium", *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    )
    found = json.loads(html.unescape(re.search(r"<body[^>]*>(\{.*\})", dump.stdout)[1]))
    first, later, atomic = found["seen"]
    assert (first["badges"], first["banks"]) == (["3 sectors", "19 bank conflicts"], ["bank 0: 20 words"])
    assert (later["cells"][0], later["cells"][-1]) == ("A[1][0], sector 2: thread 32", "tile[19][1], bank 1: thread 51")
    assert atomic["badges"] == ["4 sectors", "1 sector", "index depends on data"]
    assert found["images"] == 0
