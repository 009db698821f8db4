"""Each page, in Chromium. With SCREENSHOTS=FOLDER, a picture of each is saved there."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from gpurepair.cli import main
from gpurepair.cli.magic import check_cell

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

KERNEL = """\
__global__ void transpose(const float *in, float *out, int n) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[y * n + x];  // </script><img src=x onerror="document.title='run'">
  __syncthreads();
  float v = tile[x][y];
  out[x * n + y] = v;
}
"""
RACY = KERNEL.replace("  __syncthreads();\n", "")
LAUNCH = ["--blockDim=32,32", "--gridDim=1", "--arg=n=32"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, request):
    """Afterwards: no script failed, nothing was fetched, the source stayed text, and nothing is wider than a phone."""
    page, troubles = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: troubles.append(error.message))
    page.on("request", lambda each: each.is_navigation_request() or troubles.append(each.url))
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    assert (troubles, page.locator("img").count()) == ([], 0)
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    page.close()


@pytest.fixture
def show(page, tmp_path, monkeypatch):
    def run(command, *flags, source=KERNEL):
        monkeypatch.chdir(tmp_path)
        Path("kernel.cu").write_text(source)
        assert main([command, "kernel.cu", *LAUNCH, *flags, "--html=page.html"]) == 0
        page.goto((tmp_path / "page.html").as_uri())

    return run


def test_the_cost_page_sorts_and_leads_to_the_pictures(page, show):
    show("cost", "--eval")
    lines = page.locator(".source tbody td:first-child")
    expect(lines).to_have_text([str(line) for line in range(1, 8)])
    page.get_by_role("button", name="Bank conflicts").click()
    expect(page.locator(".source tbody tr").first.locator("td")).to_contain_text(["6", "992", "32", "tile[x][y]"])
    page.get_by_role("button", name="Sectors").first.click()
    expect(page.locator(".source tbody tr").first.locator("td")).to_contain_text(["7", "1,024", "128"])
    page.locator(".source").get_by_role("button", name="Line").click()
    expect(lines.first).to_have_text("1")
    page.locator(".findings a").first.click()
    card = page.locator(".card:target")
    expect(card).to_be_in_viewport()
    expect(card).to_contain_text("declare it as tile[32][33]")
    expect(card.locator("rect.bad.word")).to_have_count(32)


def test_the_accesses_page_follows_the_chosen_line_and_warp(page, show):
    show("accesses")
    expect(page.locator("#requests")).to_contain_text("31 bank conflicts")
    page.locator('.line[data-line="4"]').click()
    page.locator("#warp").select_option("3")
    expect(page.locator("#requests")).to_contain_text("4 sectors")
    expect(page.locator(".cells td.touched").first).to_have_attribute("title", "in[96], sector 12: thread 96")


def test_the_resilience_page_has_a_heat_map_and_a_curve(page, show):
    page.emulate_media(color_scheme="dark")
    show("resilience", "--inject=100")
    colours = page.locator("tr.hot").evaluate_all("rows => rows.map(row => getComputedStyle(row).backgroundColor)")
    assert len(set(colours)) > 2
    expect(page.locator(".curve .injected")).to_be_visible()


def test_the_report_shows_the_race_and_its_repair(page, show):
    show("repair", "--diff", source=RACY)
    expect(page.locator(".timeline").first).to_be_visible()
    expect(page.locator(".line.good")).to_contain_text("__syncthreads()")


def test_each_result_fits_a_notebooks_screen(page):
    commands = ("run", "cost", "accesses --warp=1", "info", "resilience")
    cells = (check_cell(f"{command} {' '.join(LAUNCH)}", KERNEL)._repr_html_() for command in commands)
    page.set_content("<hr>".join(cells))
    heights = page.locator("div.gpurepair").evaluate_all("cells => cells.map(cell => cell.offsetHeight)")
    assert len(heights) == len(commands)
    assert all(60 < height < 800 for height in heights), heights
