"""Runs a model's WebAssembly under Node."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from c_caller import Status
from harness import save, vitric

NODE = os.environ.get("NODE", "node")
needs_node = pytest.mark.skipif(
    not shutil.which(NODE) and "VITRIC_REQUIRE_CROSS" not in os.environ, reason="node is not installed"
)


def compiled(model, folder, *flags):
    """Gives the loader."""
    (folder / "package.json").write_text('{"type": "module"}')
    vitric("compile", model if isinstance(model, Path) else save(model, folder), "-o", folder / "model.wasm", *flags)
    return folder / "model.js"


def node(*arguments, **keywords):
    """With relaxed SIMD, which has a flag before Node 21."""
    is_old = subprocess.check_output([NODE, "--version"], text=True).split(".")[0] <= "v20"
    command = [NODE, *["--experimental-wasm-relaxed-simd"] * is_old, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **keywords)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def script(loader, text):
    """The text sees the module as `api`, and returns what is given back."""
    fails = "const fails = async (act) => { try { await act() } catch (it) { return `${it.name}: ${it.message}` } };"
    body = f"console.log(JSON.stringify(await (async () => {{ {text} }})()))"
    source = f'import * as api from "./{loader.name}"; import fs from "node:fs"; {fails} {body}'
    return node("--input-type=module", "--eval", source, cwd=loader.parent)


def run(loader, calls, dtypes, **options):
    """Gives each call's outputs, or its `Status`."""

    def given(array, file):
        if array.dtype == object:
            return {"strings": array.ravel().tolist(), "shape": array.shape}
        file.write_bytes(array.tobytes())
        return {"file": str(file), "shape": array.shape}

    def taken(output, dtype):
        elements = np.array(output["strings"], object) if "strings" in output else np.fromfile(output["file"], dtype)
        return elements.reshape(output["shape"])

    files = [
        [given(np.asarray(it), loader.with_name(f"input_{number}_{at}")) for at, it in enumerate(call)]
        for number, call in enumerate(calls)
    ]
    job = json.dumps({"loader": str(loader), "options": options, "calls": files})
    return [
        Status(it["status"], it["message"]) if isinstance(it, dict) else list(map(taken, it, dtypes))
        for it in node(Path(__file__).with_name("run.mjs"), input=job)
    ]
