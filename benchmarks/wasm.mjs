// node wasm.mjs SECONDS MODULE CALLS.json
// Prints the microseconds that `runSync` takes, as `clew bench` finds them: the median over batches of calls.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { decodeAll } from "../tests/targets/wire.mjs";

const [seconds, module, calls] = process.argv.slice(2);
const session = await (await import(pathToFileURL(module))).default();
const feeds = decodeAll(JSON.parse(readFileSync(calls))[0]);

function microseconds() {
  const samples = [];
  for (let spent = 0, count = 1; spent < 1e6 * seconds; ) {
    const start = performance.now();
    for (let i = 0; i < count; ++i) session.runSync(feeds);
    const batch = 1e3 * (performance.now() - start);
    if (batch < 50) {
      count *= 2;
    } else {
      samples.push(batch / count);
      spent += batch;
    }
  }
  return samples.sort((a, b) => a - b)[samples.length >> 1];
}

microseconds(); // Warms up.
console.log(microseconds());
