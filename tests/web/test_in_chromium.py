"""The example page, and workers, in headless Chromium."""

import functools
import http.server
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from browser import needs_chromium, visiting
from harness import ROOT, parse, vitric
from node_caller import compiled
from playwright.sync_api import expect

pytestmark = needs_chromium

ISOLATION = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}
# The corners of each stroke, on a grid of ten.
STROKES = {
    "0": [[(5, 1), (3, 2), (2, 5), (3, 8), (5, 9), (7, 8), (8, 5), (7, 2), (5, 1)]],
    "1": [[(5, 1), (5, 9)]],
    "2": [[(3, 2), (4, 1), (6, 1), (6.5, 3), (5, 6), (3, 9), (8, 9)]],
    "3": [[(3, 2), (5, 1), (7, 2), (5, 4.5), (7, 6), (7, 8), (5, 9), (3, 8.5)]],
    "4": [[(5, 1), (2, 6), (8, 6)], [(6, 3), (5.5, 9)]],
    "6": [[(5, 1), (3.5, 3), (3, 7), (5, 9), (7, 8), (7, 6), (5, 5.5), (3, 6.5)]],
    "7": [[(2, 1), (7, 1), (4, 9)], [(3, 5), (8, 5)]],
}


@contextmanager
def served(folder, headers):
    """Gives the address."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            for header in headers.items():
                self.send_header(*header)
            super().end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def draw(tab, strokes):
    box = tab.locator("#paper").bounding_box()
    for stroke in strokes:
        first, *rest = np.array(stroke) * box["width"] / 10 + [box["x"], box["y"]]
        tab.mouse.move(*first)
        tab.mouse.down()
        for point in rest:
            tab.mouse.move(*point)
        tab.mouse.up()


def test_the_example_reads_what_is_drawn(tmp_path):
    page = shutil.copytree(ROOT / "examples/web", tmp_path / "web")
    vitric("compile", ROOT / "examples/digits/model.onnx", "-o", page / "digits.wasm")
    with served(page, {}) as address, visiting(address) as tab:
        read = ""
        for strokes in STROKES.values():
            expect(tab.locator("#detail")).to_have_text("Draw in the square.")
            draw(tab, strokes)
            read += tab.locator("#digit").text_content()
            tab.click("#clear")
    assert read == "".join(STROKES)


@pytest.mark.parametrize(("headers", "threads"), [(ISOLATION, 3), ({}, 1)])
def test_workers_serve_where_memory_can_be_shared(headers, threads, tmp_path):
    model = parse("(float[200,300] x) => (float[200,200] y) { y = MatMul(x, w) }", w=np.ones((300, 200), np.float32))
    compiled(model, tmp_path, "--weights", tmp_path / "weights")
    (tmp_path / "index.html").write_text("<!doctype html>")
    script = """async () => {
        const model = await (await import("./model.js")).load({ threads: 3 }), answers = new Set();
        for (let round = 0; round < 20; round++) {
            model.run({ x: new Float32Array(200 * 300).fill(2) }).y.forEach((it) => answers.add(it));
            await new Promise((resolve) => setTimeout(resolve, 10));
        }
        return [model.threads, model.relaxed, [...answers]];
    }"""
    with served(tmp_path, headers) as address, visiting(address) as tab:
        assert tab.evaluate(script) == [threads, True, [600]]
        assert len(tab.workers) == threads - 1
