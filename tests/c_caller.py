"""Runs a compiled model from a C program that knows only its header."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SOURCE = Path(__file__).with_name("caller.c")


class Status(Exception):
    """The model returned this status, with this message."""


def cc(*arguments, cwd, compiler=None):
    command = [compiler or os.environ.get("CC", "cc"), *STRICT, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def members(header, struct):
    """Each tensor's member, and whether it has a shape."""
    body = re.search(rf"typedef struct model_{struct} {{(.*?)\n}} model_{struct};", header, re.DOTALL)[1]
    return [(name, bool(shape)) for shape, name in re.findall(r"\*data;( int64_t shape\[\d+\];)? } (\w+);", body)]


class Caller:
    """`launcher` goes before the program on its command line, as an emulator would."""

    def __init__(self, compiled, *flags, compiler=None, launcher=()):
        self.folder, self.launcher = compiled.parent, launcher
        header = compiled.with_suffix(".h")
        lists = []
        for struct in ("inputs", "outputs"):
            listed = members(header.read_text(), struct)
            calls = " ".join(f"{'TENSOR' if shaped else 'SCALAR'}({struct}.{name})" for name, shaped in listed)
            lists.append(f"-D{struct.upper()}={calls}")
        files = [SOURCE, "vitric_host.c", compiled.resolve()]
        arguments = ["-std=c99", "-pthread", "-I.", f'-DHEADER="{header.name}"', *lists, *files, *flags, "-o", "caller"]
        cc(*arguments, cwd=self.folder, compiler=compiler)

    def run(self, inputs, dtypes, threads=2, seconds=0):
        """With 0 threads there is no host. After a run for some `seconds`, `self.median_ms` is set."""
        for number, array in enumerate(map(np.asarray, inputs)):
            sizes = np.array([array.ndim, array.nbytes, *array.shape], np.int64)
            (self.folder / f"input_{number}.bin").write_bytes(sizes.tobytes() + array.tobytes())
        command = [*self.launcher, "./caller", str(threads), str(seconds)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        if done.returncode == 1 and not done.stderr:
            status, message = done.stdout.split(" ", 1)
            raise Status(int(status), message.strip())
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
        self.median_ms = float(done.stdout)
        return [self.read(number, dtype) for number, dtype in enumerate(dtypes)]

    def read(self, number, dtype):
        contents = (self.folder / f"output_{number}.bin").read_bytes()
        rank = int(np.frombuffer(contents, np.int64, 1)[0])
        shape = np.frombuffer(contents, np.int64, rank, 8)
        return np.frombuffer(contents[8 + 8 * rank :], dtype).reshape(shape)
