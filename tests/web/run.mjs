// Makes calls of a compiled model, for node_caller.py. Each input and output is a file of raw elements.

import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { loader, options, calls } = JSON.parse(readFileSync(0));
const { load, inputs, outputs } = await import(pathToFileURL(loader));
const model = await load(options);

const read = ({ array }, { file }) => new globalThis[array](new Uint8Array(readFileSync(file)).buffer);

function run(call, number) {
  const feed = (port, at) => [port.name, { data: call[at].strings ?? read(port, call[at]), shape: call[at].shape }];
  try {
    const results = model.run(Object.fromEntries(inputs.map(feed)));
    return outputs.map(({ name }) => results[name]).map((data, at) => {
      if (Array.isArray(data)) return { strings: data, shape: data.shape };
      writeFileSync(`${loader}.output_${number}_${at}`, data);
      return { file: `${loader}.output_${number}_${at}`, shape: data.shape };
    });
  } catch (error) {
    if (error.status === undefined) throw error;
    return { status: error.status, message: error.message };
  }
}

console.log(JSON.stringify(calls.map(run)));
