"""The explain page, as headless Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import parse, save, vitric

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1400,900",
    "--dump-dom",
]
HOSTILE = [
    "</script><script>document.title='taken'</script>",
    "<img src=x onerror=\"document.title='taken'\">",
    "<!--{data}&lt;\n\u2028",
]
# Runs after the page's own script, and leaves its answer where --dump-dom shows it.
VISITOR = """<script>
const texts = (selector) => Array.from(document.querySelectorAll(selector), (it) => it.textContent);
const cells = (row) => Array.from(row.cells, (it) => it.textContent);
const rows = (id) => Array.from(document.querySelectorAll(`#${id} tbody tr`), cells);
const type = (value) => Object.assign(document.getElementById("search"), { value }).dispatchEvent(new Event("input"));
const answer = JSON.stringify({ errors, result: (() => { BODY })() });
document.documentElement.replaceChildren(Object.assign(document.createElement("output"), { textContent: answer }));
</script>"""
LISTENER = "<script>const errors = []; onerror = (message) => errors.push(message);</script>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH, and CHROMIUM does not name it")


def visit(model, folder, script, *flags):
    """What the script returns on the model's page."""
    page = folder / "page.html"
    vitric("explain", save(model, folder), "-o", page, *flags)
    page.write_text(page.read_text().replace("<body>", "<body>" + LISTENER) + VISITOR.replace("BODY", script))
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS, *sandbox, f"--user-data-dir={folder / 'browser'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    answer = json.loads(html.unescape(re.fullmatch(r".*?<html[^>]*><output>(.*)</output></html>\s*", shown, re.S)[1]))
    assert answer["errors"] == []
    return answer["result"]


def layer():
    graph = """(float[32, 64] x) => (float[32, 48] y, float[32, 64] z) {
        doubled = Add(b, b)
        product = MatMul(x, w)
        sum = Add(product, doubled)
        y = Relu(sum)
        unread = Sin(x)
        z = Tanh(x)
    }"""
    return parse(graph, w=np.ones((64, 48), np.float32), b=np.arange(48, dtype=np.float32))


def test_the_page_tells_each_nodes_fate_and_each_kernels_work(tmp_path):
    script = """
        const all = { nodes: rows("nodes"), circles: texts("#roofline circle").length, roof: texts("#roofline text") };
        type("PRODUCT");
        document.querySelector("#steps tbody tr").click();
        const chosen = { facts: texts(".facts > span"), listings: texts("#step pre") };
        return { ...all, ...chosen, found: rows("steps"), levels: texts("#levels h3") };
    """
    seen = visit(layer(), tmp_path, script)
    fates = {name: fate for name, _, fate in seen["nodes"]}
    assert fates["product"] == fates["sum"] == fates["y"]
    assert fates["product"].startswith("fused into product")
    assert fates["z"].startswith("runs alone in map")
    assert fates["doubled"].startswith("folded by ")
    assert fates["unread"].startswith("removed by import")
    assert (seen["circles"], len(seen["found"]), len(seen["levels"])) == (2, 1, 4)
    assert any(re.fullmatch(r"float32 peak [\d.,]+ GFLOP/s", text) for text in seen["roof"])
    # 32·48·(2·64 + 2) operations, on 4·(32·64 + 64·48 + 48 + 32·48) bytes.
    assert seen["facts"][1] == "Work 200 kFLOP on 26.2 KiB"
    formula, ir, assembly = seen["listings"]
    assert "= product " in formula
    assert "store" in ir
    assert "vfmadd" in assembly


def test_work_is_counted_for_every_row_of_a_merged_kernel(tmp_path):
    graph = """(float[100, 200] x) => (float[100, 200] y) {
        e = Exp(x)
        total = ReduceSum(e, last)
        y = Div(e, total)
    }"""
    vitric("explain", save(parse(graph, last=[1]), tmp_path), "-o", tmp_path / "page.html")
    [step] = json.loads(re.search('id="data">(.*?)</script>', (tmp_path / "page.html").read_text())[1])["data"]["steps"]
    assert (step["operations"], step["bytes"]) == (3 * 100 * 200, 2 * 4 * 100 * 200)


def test_hostile_names_stay_text(tmp_path):
    model = layer()
    for node, name in zip(model.graph.node[1:], HOSTILE, strict=False):
        node.name = name
    script = """
        type("<img");
        document.querySelector("#steps tbody tr").click();
        document.querySelector("#roofline .chosen").dispatchEvent(new Event("pointermove", { bubbles: true }));
        type("");
        const strays = texts("img, main script, #tip script").length;
        return [document.title, strays, rows("nodes").map((it) => it[0]), texts(".chips > span"), texts("#tip b")];
    """
    title, strays, names, chips, tip = visit(model, tmp_path, script)
    assert title == "model.onnx · vitric explain"
    assert (strays, names[1:4], tip) == (0, HOSTILE, HOSTILE[:1])
    assert [chip.split(" ", 1)[1] for chip in chips][-3:] == HOSTILE


def test_a_large_model_is_shown_a_page_at_a_time(tmp_path):
    chain = "\n".join(f"v{number + 1} = {'Identity' if number % 10 else 'Tanh'}(v{number})" for number in range(5000))
    model = parse(f"(float[8] v0) => (float[8] v5000) {{ {chain} }}")
    script = """
        const counts = [rows("nodes").length];
        document.querySelector("#nodes button").click();
        counts.push(rows("nodes").length);
        type("v4999");
        return [counts, rows("nodes").map((it) => it[0])];
    """
    assert visit(model, tmp_path, script, "-O0") == [[50, 100], ["v4999"]]


def test_a_page_needs_neither_machine_code_nor_steps(tmp_path):
    model = parse("(float[0] x) => (float[0] y) { y = Identity(x) }")
    assert visit(model, tmp_path, 'return rows("nodes").length', "--target=interpreter") == 1


def test_the_page_maps_the_workspace_with_its_recovered_types(tmp_path):
    graph = "(float[32, 64] x) => (float[32, 64] y) { [first] a = MatMul(x, w)  y = MatMul(a, w) }"
    script = "return [texts('#map rect title'), rows('buffers'), texts('#types')[0], texts('#verdicts')[0]]"
    model = parse(graph, w=np.ones((64, 64), np.float32))
    boxes, buffers, types, verdicts = visit(model, tmp_path, script, "--disable-pass=merge-blocks")
    assert [box.split(":")[0] for box in boxes] == ["first"] and buffers[0][::4] == ["first", "1–2"]
    assert "float first[" in types and "0 unproved; no two buffers overlap" in verdicts
