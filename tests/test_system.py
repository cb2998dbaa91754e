"""What the system limits or forbids: CPUs, addresses and executable memory."""

import os
import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest
from c_caller import cc
from harness import BINARY, ROOT, parse, save, vitric

DIGITS = ROOT / "examples/digits/model.onnx"
V2 = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"


def v1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 1000}


@pytest.fixture(scope="module")
def host_threads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    vitric("compile", DIGITS, "-o", folder / "model.o")
    cc("-std=c99", "-pthread", "-I.", ROOT / "tests/linking/host_threads.c", cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "threads"),
    [
        ("", "", {}, 6),
        ("0::/a", V2, {"sys/fs/cgroup/a/cpu.max": "max 1000", "sys/fs/cgroup/b/cpu.max": "1000 1000"}, 6),
        ("0::/a", V2, {"sys/fs/cgroup/a/cpu.max": "9000 1000"}, 6),
        ("0::/", V2, {"sys/fs/cgroup/cpu.max": "500 1000"}, 1),
        ("0::/a/b:c", V2, {"sys/fs/cgroup/a/cpu.max": "3500 1000", "sys/fs/cgroup/a/b:c/cpu.max": "5000 1000"}, 3),
        (
            "5:cpuset:/b\n4:cpuacct,cpu:/a/job\n0::/b",
            "31 1 0:27 / /groups rw - cgroup cgroup rw,cpuacct,cpu",
            v1_quota("groups/a/job", -1) | v1_quota("groups/a", 4000) | v1_quota("groups/b", 1000),
            4,
        ),
        (
            "4:cpu:/pod/1/service",
            r"31 1 0:27 /pod/1 /the\040groups rw - cgroup cgroup rw,cpu",
            v1_quota("the groups/service", 2000),
            2,
        ),
        ("4:cpu:/pod/12", "31 1 0:27 /pod/1 /groups rw - cgroup cgroup rw,cpu", v1_quota("groups", 2000), 6),
    ],
)
def test_the_c_host_keeps_to_its_affinity_and_quota(tmp_path, host_threads, groups, mounts, files, threads):
    for name, contents in ({"proc/self/cgroup": groups, "proc/self/mountinfo": mounts} | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{contents}\n")
    assert int(subprocess.check_output([host_threads, "6"], cwd=tmp_path)) == threads


def test_a_session_keeps_to_its_affinity():
    one_cpu = [min(os.sched_getaffinity(0))]
    command = [BINARY, "bench", DIGITS, "--seconds=0", "--json"]
    assert b'"threads":1}' in subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))


def layers(folder, count, width):
    """Each layer moves the elements on by its own number of places. The weights are in a file of their own."""
    nodes = "  ".join(f"x{at + 1} = MatMul(x{at}, w{at})" for at in range(count))
    # Zeros and ones would be stored in 16 bits.
    weights = {f"w{at}": np.roll(np.eye(width, dtype=np.float32), at, 1) + np.float32(1e-30) for at in range(count)}
    model = parse(f"(float[n, {width}] x0) => (float[n, {width}] x{count}) {{ {nodes} }}", **weights)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.data")
    return folder / "model.onnx"


@pytest.mark.parametrize("flags", [["-oa.so"], ["-oa.o"], ["-oa.so", "--weights=w"], ["-oa.c", "--weights=w"]])
def test_compiling_holds_one_weight_at_a_time(tmp_path, flags):
    """The limit on data leaves out mapped files. The weights take 48 MiB."""
    command = [BINARY, "compile", layers(tmp_path, 48, 512), "--threads=1", "--max-memory=2M", *flags]
    limit = (40 << 20, 40 << 20)
    subprocess.run(
        command, cwd=tmp_path, check=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit)
    )
    assert 48 << 20 < max(path.stat().st_size for path in tmp_path.glob("[aw]*")) < 49 << 20
    if "-oa.so" in flags:
        x = np.arange(1, 513, dtype=np.float32)[None]
        np.save(tmp_path / "x.npy", x)
        vitric("run", "a.so", "--input=x0=x.npy", "--outputs=.", cwd=tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), np.roll(x, sum(range(48))))


def test_the_text_of_built_in_weights_is_never_whole_in_memory(tmp_path):
    table = np.random.default_rng(0).standard_normal((1024, 1024)).astype(np.float32)
    model = save(parse("(int64 at) => (float[1024] y) { y = Gather(table, at) }", table=table), tmp_path)
    command, limit = [BINARY, "compile", model, "--threads=1", "-oa.c"], (24 << 20, 24 << 20)
    subprocess.run(
        command, cwd=tmp_path, check=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit)
    )
    assert (tmp_path / "a.c").read_text().count("f,") >= 1024 * 1023


def test_a_full_disk_leaves_no_file(tmp_path):
    model = layers(tmp_path, 8, 512)
    # Python ignores the signal for a file that is too large, and so does its child unless that is restored.
    done = subprocess.run(
        [BINARY, "compile", model, "-o", tmp_path / "a.so"],
        capture_output=True,
        text=True,
        restore_signals=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6 << 20, 6 << 20)),
    )
    assert done.returncode == 1 and "cannot write" in done.stderr and "too large" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["model.data", "model.onnx"]


def without_executable_memory(*arguments):
    set_mdwe, refuse_exec_gain = 65, 1
    script = f"""import ctypes, os, sys
if ctypes.CDLL(None).prctl({set_mdwe}, *map(ctypes.c_ulong, [{refuse_exec_gain}, 0, 0, 0])): sys.exit(77)
os.execv(sys.argv[1], sys.argv[1:])"""
    done = subprocess.run([sys.executable, "-c", script, BINARY, *arguments], capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3, to forbid executable memory")
    return done


def test_where_executable_memory_is_forbidden_the_message_says_what_to_do(tmp_path):
    vitric("compile", DIGITS, "-o", tmp_path / "a.so")
    for command in [["run", DIGITS], ["run", tmp_path / "a.so"], ["compile", DIGITS, "-o", tmp_path / "b.so"]]:
        done = without_executable_memory(*command)
        assert done.returncode == 1
        for phrase in ["refuses executable memory", "MemoryDenyWriteExecute=no", 'the target "interpreter"']:
            assert phrase in done.stderr
    assert without_executable_memory("run", DIGITS, "--target=interpreter").stdout.startswith("digits: ")
