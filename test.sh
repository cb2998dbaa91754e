#!/bin/sh
# Runs every test. Needs Rust, and Python 3.11 or later, whose packages it installs under target/.
set -eu
cd "$(dirname "$0")"
export ORT_DISABLE_TELEMETRY=1

python=target/python
if ! cmp -s tests/requirements.txt $python/installed.txt; then
    python3 -m venv --clear $python
    $python/bin/pip install --quiet --disable-pip-version-check --no-compile -r tests/requirements.txt
    cp tests/requirements.txt $python/installed.txt
fi

command -v "${CHROMIUM:-chromium}" >/dev/null || command -v chromium-browser >/dev/null ||
    echo "Chromium is not installed, so the explain page's tests will be skipped" >&2

command -v "${CLANG:-clang}" >/dev/null ||
    echo "clang is not installed, so the C output will be tested with cc alone" >&2

command -v "${NODE:-node}" >/dev/null ||
    echo "Node is not installed, so WebAssembly's tests will be skipped" >&2

for tool in qemu-aarch64 aarch64-linux-gnu-gcc aarch64-linux-gnu-objdump; do
    command -v $tool >/dev/null ||
        echo "$tool is not installed, so the AArch64 tests that need it will be skipped; see docs/internals/testing.md" >&2
done

# Debug builds, because they verify the IR after every pass.
cargo test --workspace --all-features --locked
cargo build --workspace --all-features --locked

# The Python package is linked into the environment, around the extension that has just been built.
package=$($python/bin/python -c 'import site; print(site.getsitepackages()[0])')/vitric
rm -rf "$package"
cp -Rs "$PWD/python/vitric" "$package"
ln -s "$(realpath "${CARGO_TARGET_DIR:-target}")/debug/libvitric_python.so" "$package/_native.abi3.so"

$python/bin/pytest --quiet --numprocesses auto tests --ignore tests/vulkan
tests/vulkan/run --numprocesses auto
