"""One HTML page on which to explore a trace: the source on one side, and the arrays as grids on the other."""

from __future__ import annotations

import os
from typing import Any

from gpurepair.analyses.accesses import FileAccesses, KernelAccesses, Trace
from gpurepair.analyses.hardware import WORD, Hardware
from gpurepair.ir.nodes import Position
from gpurepair.report import page
from gpurepair.report.accesses import subject_of
from gpurepair.report.sources import Sources

_BODY = """\
<h1>Memory accesses in <code>{name}</code></h1>
<p class="faint" id="launch"></p>
<noscript><p>This page needs JavaScript.</p></noscript>
<main>
<section id="source" aria-label="source">{listings}</section>
<section id="memory" aria-label="memory">
<div id="controls">
<label>Kernel <select id="kernel"></select></label>
<label>Warp <select id="warp"></select></label>
<label id="turns">Execution <input id="turn" type="range" min="0" value="0"> <output id="turn-name"></output></label>
</div>
<div id="requests" aria-live="polite"></div>
</section>
</main>"""


def render_page(found: FileAccesses) -> str:
    sources = Sources(found.source)
    traced = [(kernel, kernel.trace) for kernel in found.kernels if kernel.trace]
    used = (os.path.abspath(request.position.file) for _, trace in traced for request in trace.requests)
    files = list(dict.fromkeys((os.path.abspath(found.source.path), *used)))
    listings = "".join(
        (f"<h2>{page.escape(sources.name(file))}</h2>" if len(files) > 1 else "")
        + page.listing(page.highlighted_lines(sources.text(file), found.source.language))
        for file in files
    )
    hardware = Hardware()
    data = {
        "sector": hardware.sector,
        "banks": hardware.banks,
        "word": WORD,
        "kernels": [_kernel(kernel, trace, files, sources) for kernel, trace in traced],
    }
    style, script = page.asset("accesses.css"), page.asset("accesses.js")
    body = _BODY.format(name=page.escape(found.source.path), listings=listings)
    return page.page(
        f"gpurepair: accesses in {found.source.path}", body, style, f"const DATA = {page.embed_json(data)};\n{script}"
    )


def _kernel(kernel: KernelAccesses, trace: Trace, files: list[str], sources: Sources) -> dict[str, Any]:
    """Each request names its site by number, and each site its array."""
    arrays = list(dict.fromkeys(request.array for request in trace.requests))
    sites = {key: n for n, key in enumerate(dict.fromkeys(request[:3] for request in trace.requests))}
    listed = {(site.position, site.kind): site for site in kernel.sites}

    def site(position: Position, kind: Any, array: Any) -> dict[str, Any]:
        known = listed.get((position, kind))
        return {
            "file": files.index(os.path.abspath(position.file)),
            "line": position.line,
            "kind": kind,
            "array": arrays.index(array),
            "element": known.element if known else array.name,
            "data": bool(known and known.index_depends_on_data),
        }

    launch = f"{subject_of(trace)}, with blockDim {trace.block} and gridDim {trace.grid}"
    return {
        "name": kernel.name,
        "launch": "; ".join(map(sources.shorten, (f"Trace of {launch}", *trace.interruptions, *trace.notes))) + ".",
        "warpSize": trace.warp_size,
        "arrays": [array._asdict() for array in arrays],
        "sites": [site(*key) for key in sites],
        "requests": [
            [sites[r[:3]], r.warp, r.iterations, r.threads, r.offsets, r.width, r.cost, r.outside]
            for r in trace.requests
        ],
    }
