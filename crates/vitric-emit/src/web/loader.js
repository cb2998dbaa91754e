// Written by vitric. It loads and runs the WebAssembly module of the same name; the .d.ts file documents it.

const MODEL = $model;

export const { inputs, outputs } = MODEL;

const PAGE = 1 << 16;
const MOST_PAGES = 1 << 16;
const ALIGNMENT = 64;
const PIECE = 1 << 23;
const USUAL_THREADS = 8;
const NO_MEMORY = 7;
const IS_NODE = typeof process === "object" && process.versions?.node !== undefined && process.type !== "renderer";

const fromNode = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
const quoted = JSON.stringify;

// A module that exports f, which gives lane 0 of relaxed_madd(2, 3, 5). Its drafts had other opcodes and another order.
const PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 125, 3, 2, 1, 0, 7, 5, 1, 1, 102, 0, 0, 10, 31, 1, 29, 0,
  67, 0, 0, 0, 64, 253, 19, 67, 0, 0, 64, 64, 253, 19, 67, 0, 0, 160, 64, 253, 19, 253, 133, 2, 253, 31, 0, 11,
];
// By an instruction's second byte: a product becomes three nops, and a sum a relaxed_madd.
const FUSED = { 0xe6: [1, 1, 1], 0xf2: [1, 1, 1], 0xe4: [253, 133, 2], 0xf0: [253, 135, 2] };

function hasRelaxedSimd() {
  const bytes = new Uint8Array(PROBE);
  return WebAssembly.validate(bytes) && new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.f() === 11;
}

// The list has the gaps between the instructions, seven bits to a byte.
function fuse(code) {
  let [place, shift] = [0, 0];
  for (const byte of code.subarray(MODEL.code.fusableAt)) {
    place += (byte & 127) << shift;
    shift = byte < 128 ? 0 : shift + 7;
    if (shift === 0) code.set(FUSED[code[place + 1]], place);
  }
}

// Most of a read's time goes into touching new pages, so Node's pool of threads shares out the pieces.
async function openFile(path) {
  const file = await (await fromNode("fs")).promises.open(path);
  let position = 0;
  async function read(view) {
    const piece = (_, at) => file.read(view.subarray(at * PIECE, (at + 1) * PIECE), { position: position + at * PIECE });
    const start = position;
    for (const { bytesRead } of await Promise.all(Array.from({ length: Math.ceil(view.length / PIECE) }, piece))) {
      position += bytesRead;
      if (bytesRead < PIECE) break;
    }
    return position - start;
  }
  return { read, close: () => file.close() };
}

// Gives `read`, which puts the next bytes at the start of a view and tells how many, and `close`.
async function open(source) {
  const isFile = source instanceof URL ? source.protocol === "file:" : typeof source === "string" && !/^\w{2,}:/.test(source);
  if (IS_NODE && (isFile || source.startsWith?.("file:"))) return openFile(isFile ? source : new URL(source));
  let [rest, reader] = [new Uint8Array(), undefined];
  if (source.byteLength !== undefined) {
    rest = new Uint8Array(source.buffer ?? source, source.byteOffset ?? 0, source.byteLength);
  } else {
    const response = source instanceof Response ? source : await fetch(source);
    if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
    reader = response.body.getReader();
  }
  async function read(view) {
    while (rest?.length === 0) rest = (await reader?.read())?.value;
    const piece = rest?.subarray(0, view.length) ?? [];
    view.set(piece);
    rest = rest?.subarray(piece.length);
    return piece.length;
  }
  // Nothing waits for this: a cloned response is cancelled only with its twin, and a broken one has told its error.
  return { read, close: () => void reader?.cancel().catch(() => {}) };
}

// Hands `use` a function that fills a view with the file's next bytes, and an error for the file.
async function reading(given, name, use) {
  const file = await open(given ?? new URL(encodeURIComponent(name), import.meta.url));
  const unfit = () => new Error(`${quoted(name)} is cut off, or comes from another compilation than its loader`);
  async function fill(view) {
    for (let filled = 0, count; filled < view.length; filled += count) {
      if ((count = await file.read(view.subarray(filled))) === 0) throw unfit();
    }
    return view;
  }
  try {
    return await use(fill, unfit);
  } finally {
    await file.close();
  }
}

// Reads the weights into the memory while the code compiles.
function compile(options, memory, isShared, relaxed) {
  const { code: facts, weights } = MODEL;
  async function readWeights(fill, unfit) {
    await fill(new Uint8Array(memory.buffer, weights.address, weights.bytes));
    if (new DataView(memory.buffer).getBigInt64(weights.address, true) !== BigInt(weights.fingerprint)) throw unfit();
  }
  return reading(options.wasm, MODEL.file, async (fill, unfit) => {
    const code = await fill(new Uint8Array(facts.bytes));
    if (new DataView(code.buffer).getUint32(facts.identityAt, true) !== facts.identity) throw unfit();
    if (isShared) code[facts.memoryFlagsAt] |= 2;
    if (relaxed) fuse(code);
    const inside = () => fill(new Uint8Array(weights.headingBytes)).then(() => readWeights(fill, unfit));
    const both = [WebAssembly.compile(code), weights.file ? reading(options.weights, weights.file, readWeights) : inside()];
    return (await Promise.all(both))[0];
  });
}

// An engine reserves addresses for the maximum, and on a phone it may lack so many.
function reserve(initial, maximum, shared) {
  try {
    return new WebAssembly.Memory({ initial, maximum, shared });
  } catch (error) {
    if (maximum / 2 < initial) throw error;
    return reserve(initial, maximum / 2, shared);
  }
}

// The memory above `start`. A run allocates from it, and the next run begins anew.
class Heap {
  constructor(memory, start) {
    Object.assign(this, { memory, start, buffer: memory.buffer, capacities: new Map(), spare: new Map() });
    this.clear();
  }

  clear() {
    this.top = this.start;
    if (this.capacities.size > 0) [this.capacities, this.spare] = [new Map(), new Map()];
  }

  // Gives 0 where there is no room.
  take(bytes) {
    const start = Math.ceil(this.top / ALIGNMENT) * ALIGNMENT;
    const lacking = Math.ceil((start + bytes + MODEL.slack - this.buffer.byteLength) / PAGE);
    try {
      if (lacking > 0) this.memory.grow(lacking);
    } catch {
      return 0;
    }
    if (lacking > 0) this.buffer = this.memory.buffer;
    this.top = start + bytes;
    return start;
  }

  // Capacities are powers of two, so that blocks are soon reused and growth takes linear time.
  allocate(previous, bytes) {
    const old = this.capacities.get(previous) ?? -1;
    if (bytes < 0) return 0;
    if (bytes <= old) return previous;
    const capacity = 2 ** Math.ceil(Math.log2(Math.max(bytes, ALIGNMENT)));
    const block = this.spare.get(capacity)?.pop() ?? this.take(capacity);
    if (block === 0) return 0;
    this.capacities.set(block, capacity);
    if (previous !== 0) new Uint8Array(this.buffer).copyWithin(block, previous, previous + old);
    this.free(previous);
    return block;
  }

  free(block) {
    const capacity = this.capacities.get(block);
    if (block !== 0 && !this.spare.get(capacity)?.push(block)) this.spare.set(capacity, [block]);
  }
}

const SERVE = `({ module, memory, worker, stack }) =>
  new WebAssembly.Instance(module, { host: { memory, allocate() {}, free() {}, clock() {} } }).exports.serve(worker, stack)`;

// Nothing waits for a worker: until it has started, or if it never does, the others take its tasks.
async function startWorker(job) {
  if (IS_NODE) {
    const source = `import("node:worker_threads").then(({ workerData }) => (${SERVE})(workerData))`;
    const worker = new (await fromNode("worker_threads")).Worker(source, { eval: true, workerData: job, execArgv: [] });
    worker.unref();
    return worker;
  }
  const url = URL.createObjectURL(new Blob([`onmessage = ({ data }) => (${SERVE})(data)`], { type: "text/javascript" }));
  const worker = new Worker(url);
  URL.revokeObjectURL(url);
  worker.postMessage(job);
  return worker;
}

async function countThreads(wanted) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 1 && wanted <= 4096)) {
    throw new RangeError(`threads must be a whole number from 1 to 4096, not ${wanted}`);
  }
  if (!MODEL.isParallel || !(IS_NODE || globalThis.crossOriginIsolated)) return 1;
  const cores = async () => (IS_NODE ? (await fromNode("os")).availableParallelism() : navigator.hardwareConcurrency);
  return wanted ?? Math.min(await cores(), USUAL_THREADS);
}

const volume = (shape) => shape.reduce((count, size) => count * size, 1);

function shapeOf({ name, shape: declared }, given, length) {
  const isFixed = (size) => typeof size === "number";
  let shape = given.shape ?? given.dims;
  if (shape === undefined) {
    const fixed = declared.filter(isFixed);
    if (fixed.length + 1 < declared.length) throw new TypeError(`input ${quoted(name)} needs a shape: give { data, shape }`);
    shape = declared.map((size) => (isFixed(size) ? size : length / volume(fixed)));
  }
  const isSize = (size) => Number.isSafeInteger(size) && size >= 0;
  if (shape.length === declared.length && shape.every(isSize) && volume(shape) === length) return shape;
  const own = given.shape ?? given.dims;
  const found = `${length} elements${own ? ` and the shape ${quoted(own)}` : ""}`;
  throw new TypeError(`input ${quoted(name)} must have the shape ${quoted(declared)}, but it has ${found}`);
}

// The numbers of one run's strings. Those that the model does not know follow its own.
class Strings {
  static known = new Map(MODEL.strings.map((string, number) => [string, number]));
  numbers = new Map();
  others = [];

  number(string) {
    const found = Strings.known.get(string) ?? this.numbers.get(string);
    return found ?? this.numbers.set(string, MODEL.strings.length + this.others.push(string) - 1).get(string);
  }

  string(number) {
    return MODEL.strings[number] ?? this.others[number - MODEL.strings.length];
  }
}

function elementsOf({ name, type, array }, given, strings) {
  const data = given?.data ?? given;
  const wrong = (what) => new TypeError(`input ${quoted(name)} ${given === undefined ? "is missing" : `must be ${what}`}`);
  if (type === "string") {
    if (!Array.isArray(data) || !data.every((it) => typeof it === "string")) throw wrong("an array of strings");
    return data.map((string) => strings.number(string));
  }
  const kind = data?.[Symbol.toStringTag];
  if (kind !== array && !(kind === "Uint8ClampedArray" && array === "Uint8Array")) throw wrong(`a ${array}`);
  if (type === "bool" && data.some((it) => it > 1)) throw wrong("all 0 or 1");
  return data;
}

const wordsOf = (ports) => ports.reduce((words, port) => words + 1 + port.shape.length, 0);

function failure(status) {
  return Object.assign(new Error(MODEL.messages[status]), { status });
}

class Model {
  #heap;
  #exports;
  #workers;
  #seed;
  #calls = 0n;

  constructor(heap, exports, workers, relaxed, seed) {
    [this.#heap, this.#exports, this.#workers, this.#seed] = [heap, exports, workers, seed];
    [this.threads, this.relaxed] = [workers.length + 1, relaxed];
  }

  // For each tensor, the module reads and writes eight-byte words: its address, and then its sizes.
  run(feeds) {
    if (!this.#heap) throw new Error("the model is closed");
    const unknown = Object.keys(feeds).find((name) => !inputs.some((port) => port.name === name));
    if (unknown !== undefined) throw new TypeError(`there is no input ${quoted(unknown)}`);
    const [heap, host, strings] = [this.#heap, BigInt(MODEL.host), MODEL.strings.length > 0 && new Strings()];
    heap.clear();
    const words = inputs.flatMap((port) => {
      const given = Object.hasOwn(feeds, port.name) ? feeds[port.name] : undefined;
      const [data, Type] = [elementsOf(port, given, strings), globalThis[port.array]];
      const [shape, address] = [shapeOf(port, given, data.length), this.#take(data.length * Type.BYTES_PER_ELEMENT)];
      new Type(heap.buffer, address, data.length).set(data);
      return [address, ...shape];
    });
    const [given, results] = [this.#take(8 * words.length), this.#take(8 * wordsOf(outputs) + 8)];
    new BigInt64Array(heap.buffer, given, words.length).set(words.map(BigInt));
    let status = this.#exports.workspace(BigInt(given), host, BigInt(results));
    if (status !== 0) throw failure(status);
    const [bytes] = new BigInt64Array(heap.buffer, results, 1);
    const common = [BigInt(given), BigInt(results), BigInt(this.#take(Number(bytes))), bytes, 0n, host];
    status = MODEL.draws ? this.#exports.run_seeded(...common, this.#seed, this.#calls++) : this.#exports.run(...common);
    if (status !== 0) throw failure(status);
    return this.#collect(Array.from(new BigInt64Array(heap.buffer, results, wordsOf(outputs)), Number), strings);
  }

  #take(bytes) {
    const address = this.#heap.take(bytes);
    if (address === 0) throw failure(NO_MEMORY);
    return address;
  }

  #collect(words, strings) {
    const output = ({ name, type, array, shape: declared }) => {
      const [address, ...shape] = words.splice(0, 1 + declared.length);
      const view = new globalThis[array](this.#heap.buffer, volume(shape) && address, volume(shape));
      const data = type === "string" ? Array.from(view, (number) => strings.string(number)) : view.slice();
      data.shape = shape;
      return [name, data];
    };
    return Object.fromEntries(outputs.map(output));
  }

  close() {
    this.#workers.forEach((worker) => worker.terminate());
    this.#heap = this.#exports = undefined;
  }
}

export async function load(options = {}) {
  const { weights, stackBytes } = MODEL;
  const [threads, relaxed] = [await countThreads(options.threads), (options.relaxed ?? true) && hasRelaxedSimd()];
  const stackOf = (worker) => weights.address + weights.bytes + (worker - 1) * stackBytes;
  const initial = Math.ceil((stackOf(threads) + MODEL.slack) / PAGE);
  const memory = reserve(initial, MOST_PAGES, threads > 1);
  const module = await compile(options, memory, threads > 1, relaxed);

  const heap = new Heap(memory, stackOf(threads));
  new BigInt64Array(memory.buffer, MODEL.host, (MODEL.workersAt - MODEL.host) / 8).fill(1n);
  new DataView(memory.buffer).setUint32(MODEL.workersAt, threads, true);
  const allocate = (previous, bytes) => heap.allocate(previous >>> 0, Number(bytes));
  // A run cannot be cancelled, so it has no use for the time.
  const host = { memory, allocate, free: (block) => heap.free(block >>> 0), clock: () => 0n };
  const { exports } = await WebAssembly.instantiate(module, { host });
  const start = (_, at) => startWorker({ module, memory, worker: BigInt(at + 1), stack: stackOf(at + 1) });
  const seed = BigInt(options.seed ?? MODEL.seed ?? Math.floor(Math.random() * 2 ** 53));
  return new Model(heap, exports, await Promise.all(Array.from({ length: threads - 1 }, start)), relaxed, seed);
}
