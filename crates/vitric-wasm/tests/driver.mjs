// Runs random kernels, with the host that `vitric_kernel::random` has. A request is a line of JSON and then the memory.
// The reply is a line with the status and the host's count of calls, and then the memory.

const HEADER = [0, 97, 115, 109, 1, 0, 0, 0];
const [HOST, MEMORY, BLOCKS, BLOCK_BYTES] = [1n << 16n, 1 << 18, 1 << 19, 256];
const memory = new WebAssembly.Memory({ initial: 256, maximum: 1 << 16 });
const bytes = new Uint8Array(memory.buffer);

function run({ sections, places, numbers }, contents) {
  let [calls, next] = [0n, BLOCKS];
  const note = (weight) => (calls = BigInt.asIntN(64, calls * 3n + BigInt(weight) + 1n));
  function allocate(previous, size, purpose) {
    note(size + BigInt(purpose));
    next += BLOCK_BYTES;
    bytes.fill(0xff, next, next + BLOCK_BYTES);
    if (previous) bytes.copyWithin(next, previous, previous + BLOCK_BYTES);
    return next;
  }
  function free(block) {
    note(bytes[block + 8]);
    bytes.fill(0xff, block, block + BLOCK_BYTES);
  }
  const module = new WebAssembly.Module(new Uint8Array([...HEADER, ...sections]));
  const { exports } = new WebAssembly.Instance(module, { host: { memory, allocate, free, clock: () => note(0) } });
  bytes.set(contents, MEMORY);
  const status = exports.run(HOST, ...places.map((it) => BigInt(MEMORY + it)), ...numbers.map(BigInt));
  return Buffer.concat([Buffer.from(`${status >>> 0} ${calls}\n`), bytes.subarray(MEMORY, MEMORY + contents.length)]);
}

let pending = Buffer.alloc(0);
for await (const chunk of process.stdin) {
  pending = Buffer.concat([pending, chunk]);
  const start = pending.indexOf("\n") + 1;
  const request = start > 0 && JSON.parse(pending.subarray(0, start));
  if (request && pending.length === start + request.length) {
    process.stdout.write(run(request, pending.subarray(start)));
    pending = Buffer.alloc(0);
  }
}
