// Times one engine on one model, for web.py. The argument is a job, as JSON; the outputs go beside its inputs.

import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { engine, model, folder, packages, inputs, threads, seconds } = JSON.parse(process.argv[2]);
const read = ({ array, file }) => new globalThis[array](new Uint8Array(readFileSync(file)).buffer);
const feeds = inputs.map((input) => ({ ...input, data: read(input) }));

// Each gives a function that runs the model once.
const engines = {
  async vitric() {
    const loaded = await (await import(pathToFileURL(`${folder}/model.js`))).load({ threads });
    const given = Object.fromEntries(feeds.map(({ name, data, shape }) => [name, { data, shape }]));
    return () => loaded.run(given);
  },
  async onnxruntime() {
    const ort = createRequire(`${packages}/`)("onnxruntime-web");
    Object.assign(ort.env.wasm, { numThreads: threads });
    const externalData = model.weights.map(({ path, file }) => ({ path, data: readFileSync(file) }));
    const session = await ort.InferenceSession.create(readFileSync(model.file), { externalData, logSeverityLevel: 3 });
    const given = Object.fromEntries(feeds.map(({ name, type, data, shape }) => [name, new ort.Tensor(type, data, shape)]));
    return () => session.run(given);
  },
};

const start = performance.now();
const run = await engines[engine]();
const outputs = await run();
const firstResult = performance.now() - start;

// The engine optimises hot functions in the background, so the first half of the calls only warm up.
const times = [];
for (const end = performance.now() + 2000 * seconds; times.length < 8 || performance.now() < end; ) {
  const before = performance.now();
  await run();
  times.push(performance.now() - before);
}
const later = times.slice(times.length >> 1).sort((a, b) => a - b);
Object.values(outputs).forEach((it, at) => writeFileSync(`${folder}/${engine}_${at}`, it.data ?? it));
console.log(JSON.stringify({ first_result_ms: firstResult, median_ms: later[later.length >> 1] }));
process.exit();
