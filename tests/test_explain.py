"""The explain page, as someone at the keyboard finds it in Chromium."""

import re

import numpy as np
import pytest
from browser import WINDOW, explained, needs_chromium, opened, rows, texts
from harness import parse, save, vitric

HOSTILE = [
    "</script><script>document.title='taken'</script>",
    "<img src=x onerror=\"document.title='taken'\">",
    "<!--{data}&lt;\n\u2028",
]

pytestmark = needs_chromium


def weights(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def search(tab, text):
    tab.keyboard.press("/")
    tab.keyboard.type(text)


def focus(tab):
    return tab.evaluate("document.activeElement.id || document.activeElement.textContent")


def chips(tab):
    return [it.split(" ", 1)[1] for it in texts(tab, ".chips > span")]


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


def encoder(layers=3):
    def layer(at):
        path = f"/a/rather/long/way/down/to/the/encoder/layer.{at}/attention/self/query"
        return f'["{path}/MatMul"] p{at} = MatMul(h{at}, w{at})  ["{path}/Add"] h{at + 1} = Add(p{at}, mask)'

    body = " ".join(map(layer, range(layers)))
    graph = f"(float[96, 256] h0, float[256] mask) => (float[96, 256] h{layers}) {{ {body} }}"
    return parse(graph, **{f"w{at}": weights(256, 256) + at for at in range(layers)})


def test_the_large_product_gets_the_time_though_it_takes_over_the_small_ones_bias(tmp_path):
    graph = """(float[64, 16] x, float[64, 2048] h) => (float[64, 512] y) {
        a = Gemm(x, w1, b1)  c = Gemm(h, w2, b2)  y = Add(a, c)
    }"""
    model = parse(graph, w1=weights(16, 512), b1=weights(512), w2=weights(2048, 512), b2=weights(512) + 1)
    with opened(explained(model, tmp_path, "--threads=1")) as tab:
        (name, _, share, reached, _), *others = rows(tab, "steps")
        assert (name, [it[0] for it in others], chips(tab)[0]) == ("c", ["a"], "c")
        assert float(share.rstrip("%")) > 50 and 0 < int(reached.rstrip("%")) <= 100
        facts = texts(tab, ".facts > span")
        assert re.fullmatch(r"Speed \d+% of the arithmetic limit, on 1 thread", facts[1])
        assert facts[4] == "Threaded no: there is only one thread"


def test_a_shared_input_ties_no_layers_together_and_time_is_summed_by_path(tmp_path):
    with opened(explained(encoder(), tmp_path, "--disable-pass=merge-blocks")) as tab:
        shown = sorted(it[0] for it in rows(tab, "steps"))
        assert all(f"layer.{at}/" in name and "…" in name and name.endswith("/MatMul") for at, name in enumerate(shown))
        search(tab, "layer.1/")
        tab.keyboard.press("Enter")
        assert [it.split("/")[-5::4] for it in chips(tab)] == [["layer.1", "MatMul"], ["layer.1", "Add"]]

        search(tab, "encoder")
        tab.get_by_role("button", name="by operator").press("Enter")
        assert [(it[0], it[3]) for it in rows(tab, "steps")] == [("MatMul", "3"), ("Add", "3")]
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        paths = rows(tab, "steps")
        assert sorted(it[0][-8:] for it in paths) == ["layer.0/", "layer.1/", "layer.2/"]
        assert sum(float(it[2].rstrip("%")) for it in paths) == pytest.approx(100, abs=0.2)
        tab.locator("#steps tbody a").first.press("Enter")
        assert [it[0].split("/")[-1] for it in rows(tab, "steps")] == ["MatMul", "Add"]


def test_each_node_has_its_one_reason(tmp_path):
    graph = """(float[8, 64] x) => (float[64, 8] y, float[8, 128] z) {
        one = Constant <value = float {1}> ()
        sizes = Shape(x)
        unread = Sin(x)
        same = Identity(x)
        scaled = Mul(same, one)
        first = Exp(scaled)
        second = Exp(x)
        both = Add(first, second)
        only_measured = Cos(x)
        [measure] flipped = Shape <start = 1> (only_measured)
        shape = Concat <axis = 0> (flipped, eight)
        y = Reshape(both, shape)
        doubled = Add(w, w)
        left = MatMul(x, doubled)
        right = MatMul(x, w)
        z = If(yes) <then_branch = a () => (float[8, 128] joined) { joined = Concat <axis = 1> (left, right) },
                     else_branch = b () => (float[8, 128] other) { other = Tile(x, sizes) }>
    }"""
    reasons = {
        "one": "Folded: it is a constant.",
        "unread": "Removed: no output depends on it.",
        "same": "Removed: it only hands on values that exist already.",
        "scaled": "Removed: its result is a value that exists already.",
        "second": "Removed: it computes the same as first. That runs in step",
        "only_measured": "Removed: nothing that runs reads its values.",
        "measure": "Folded: it depends only on constants and sizes",
        "doubled": "Folded: it depends only on constants and sizes",
        "joined": "Removed: its inputs are written straight into its result",
        "other": "Removed: it lies in a branch, a loop or a function that these inputs never enter.",
        "z": "Removed: its condition is known when compiling",
        "both": "Fused into step",
        "left": "Runs alone in step",
    }
    with opened(explained(parse(graph, w=weights(64, 64), eight=[8], yes=True), tmp_path)) as tab:
        fates = {name: fate for name, _, fate in rows(tab, "nodes")}
        assert {name: fates[name][: len(reason)] for name, reason in reasons.items()} == reasons


def test_the_answer_appears_where_one_types_and_the_address_follows(tmp_path):
    model = layer()
    model.graph.node[0].name = "product_of_nothing"
    page = explained(model, tmp_path)
    with opened(page) as tab:
        tab.evaluate("scrollTo(0, 700)")
        search(tab, "product")
        assert (tab.evaluate("scrollY"), texts(tab, "#answers b")) == (700, ["product", "product_of_nothing"])
        assert "Folded: " in texts(tab, "#answers a")[1]
        tab.keyboard.press("ArrowDown")
        tab.keyboard.press("ArrowDown")
        tab.keyboard.press("Enter")
        assert (focus(tab), chips(tab)) == ("step", ["product", "sum", "y"])
        assert 0 < tab.locator("#step").bounding_box()["y"] < 100 and tab.locator("#answers").is_hidden()
        sent = tab.url
        tab.go_back()
        assert (focus(tab), tab.url.split("#")[1]) == ("search", "q=product")
        tab.go_back()
        assert (tab.input_value("#search"), len(rows(tab, "steps"))) == ("", 2)
    with opened(page, sent[sent.index("#") :]) as tab:
        assert (tab.input_value("#search"), focus(tab), chips(tab)[0]) == ("product", "step", "product")
        # 32·48·(2·64 + 2) operations, on 4·(32·64 + 64·48 + 48 + 32·48) bytes.
        assert texts(tab, ".facts > span")[2] == "Work 200 kFLOP on 26.2 KiB"
        formula, ir, assembly = texts(tab, "#step pre")
        assert "= product " in formula and "store" in ir and re.search("vfmadd|fmla", assembly)
        assert len(texts(tab, "#levels h3")) == 4


def test_a_notebooks_frame_stays_on_its_page(tmp_path):
    page = explained(layer(), tmp_path).read_text().replace("&", "&amp;").replace('"', "&quot;")
    (tmp_path / "notebook.html").write_text(
        f'<meta charset="utf-8"><iframe sandbox="allow-scripts" width=1300 height=600 srcdoc="{page}">'
    )
    with opened(tmp_path / "notebook.html") as tab:
        frame = tab.frame_locator("iframe")
        frame.locator("#search").press_sequentially("tanh")
        tab.keyboard.press("Enter")
        assert chips(frame) == ["z"]


def test_a_loop_and_a_branch_name_every_step(tmp_path):
    graph = """(float[64, 64] x) => (float[64, 64] y, float[64, 64] kept, float[64, 64] chosen) {
        [again] y = Loop(five, "", x) <body = trip (int64 i, bool go, float[64, 64] s) => (bool on, float[?, ?] next) {
            on = Identity(go)  next = MatMul(s, w)
        }>
        kept = Identity(x)
        total = ReduceSum <keepdims = 0> (x)
        c = Cast <to = 9> (total)
        [branch] chosen = If(c) <then_branch = a () => (float[64, 64] sine) { sine = Sin(x) },
                                 else_branch = b () => (float[64, 64] plain) { plain = Identity(x) }>
    }"""
    with opened(explained(parse(graph, five=np.int64(5), w=weights(64, 64) / 8), tmp_path)) as tab:
        times = {it[0]: it[1] for it in rows(tab, "steps")}
        assert times.keys() >= {"next", "again", "y", "kept", "total", "sine", "branch"}
        assert times["branch"] == "not run"
        assert "MatMul · 5 trips" in texts(tab, "#steps small")
        assert tab.locator("#roofline circle").count() == len(rows(tab, "steps")) - 1


def test_memory_goes_by_the_models_names_and_the_runs_sizes(tmp_path):
    graph = """(float[1, 64, H, 32] x) => (float[1, 8, H, 32] y) {
        [widen] wide = Conv(x, pointwise, bias)
        [squash] tame = Tanh(wide)
        [filter] filtered = Conv <pads = [1, 1, 1, 1]> (tame, filters, bias)
        [narrow] y = Conv(filtered, few)
    }"""
    given = {"pointwise": weights(64, 64, 1, 1), "filters": weights(64, 64, 3, 3), "few": weights(8, 64, 1, 1)}
    flags = ["--shape=x=1x64x48x32", "--symbolic", "--disable-pass=merge-blocks"]
    with opened(explained(parse(graph, bias=weights(64), **given), tmp_path, *flags)) as tab:
        assert ["filtered", "384 KiB"] in [it[:2] for it in rows(tab, "buffers")]
        assert rows(tab, "weights")[0] == ["filters", "576 KiB", "432 KiB"]
        assert texts(tab, "#growth p")[0].startswith("The weights gain 432 KiB because filters are kept as Winograd's")
        assert texts(tab, "#peak a") == ["filter"] and tab.locator("#map .peak, #timeline .peak").count() == 2
        assert "no two buffers overlap" in texts(tab, "#verdicts")[0] and "float" in texts(tab, "#types")[0]
        assert any("sizes are left open" in it for it in texts(tab, "#findings li"))

        tab.locator("#weights th button").first.press("Enter")
        assert ([it[0] for it in rows(tab, "weights")], focus(tab)) == (["bias", "few", "filters", "pointwise"], "Name")
        search(tab, "pointw")
        assert [it[0] for it in rows(tab, "weights")] == texts(tab, "#answers b") == ["pointwise"]
        tab.locator("#weights tbody a").press("Enter")
        assert chips(tab) == ["widen", "squash"]


def test_two_models_stand_side_by_side(tmp_path):
    paths = []
    for name, layers in [("short", 1), ("long", 3)]:
        (tmp_path / name / "a" / "onnx").mkdir(parents=True)
        paths.append(save(encoder(layers), tmp_path / name / "a" / "onnx"))
    printed = vitric("explain", *paths, "-o", tmp_path / "page.html", "--threads=1", "--versus=-O1").stdout
    assert printed.startswith("A is short/a/onnx/model.onnx.\nB is long/a/onnx/model.onnx -O1.\n")
    with opened(tmp_path / "page.html") as tab:
        assert tab.title() == "short/a/onnx/model.onnx against long/a/onnx/model.onnx -O1 · vitric explain"
        absent = {name.split("/")[-5]: a == "absent" for name, a, *_ in rows(tab, "changes")}
        assert absent == {"layer.0": False, "layer.1": True, "layer.2": True}
        tab.locator("#sides button").last.press("Enter")
        assert "1 thread" in texts(tab, "#setting")[0] and "-O1" in texts(tab, "#setting")[0]
        assert (len(rows(tab, "nodes")), focus(tab)[:2]) == (6, "B:")


def test_hostile_names_stay_text_and_a_tooltip_stays_in_the_window(tmp_path):
    model = layer()
    for node, name in zip(model.graph.node[1:], HOSTILE, strict=False):
        node.name = name
    with opened(explained(model, tmp_path)) as tab:
        search(tab, "<img")
        assert texts(tab, "#answers b") == HOSTILE[1:2]
        tab.keyboard.press("Enter")
        assert chips(tab) == HOSTILE
        tab.evaluate(
            "scrollTo(0, scrollY + document.getElementById('timeline').getBoundingClientRect().top + 20 - innerHeight)"
        )
        last = tab.locator("#timeline .mark").last.bounding_box()
        tab.wait_for_timeout(100)
        tab.mouse.move(last["x"] + last["width"] - 2, last["y"] + 10)
        tip = tab.locator("#tip").bounding_box()
        assert tip["x"] + tip["width"] <= WINDOW["width"] and tip["y"] + tip["height"] <= WINDOW["height"]
        assert tab.title().endswith("/model.onnx · vitric explain") and not texts(tab, "img, main script, #tip script")


def test_a_large_model_is_shown_a_page_at_a_time(tmp_path):
    chain = "\n".join(f"v{number + 1} = {'Identity' if number % 10 else 'Tanh'}(v{number})" for number in range(5000))
    with opened(explained(parse(f"(float[8] v0) => (float[8] v5000) {{ {chain} }}"), tmp_path, "-O0")) as tab:
        assert len(rows(tab, "nodes")) == 50
        tab.locator("#nodes > button").press("Enter")
        assert len(rows(tab, "nodes")) == 100
        search(tab, "v49")
        assert texts(tab, "#answers b")[0] == "v49" and texts(tab, "#answers a")[-1] == "All 111 nodes"
        tab.keyboard.press("Enter")
        assert chips(tab) == ["v51"]


def test_a_page_needs_neither_machine_code_nor_steps(tmp_path):
    model = parse("(float[0] x) => (float[0] y) { y = Identity(x) }")
    with opened(explained(model, tmp_path, "--target=interpreter")) as tab:
        assert len(rows(tab, "nodes")) == 1
