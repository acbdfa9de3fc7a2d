// node calls.mjs MODULE CALLS.json
// Makes the calls on one session, and prints the results or the error of each. A call that is null is a reset.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { decodeAll, encodeAll } from "./wire.mjs";

const [module, calls] = process.argv.slice(2);
const session = await (await import(pathToFileURL(module))).default();
const outcomes = [];
for (const feeds of JSON.parse(readFileSync(calls))) {
  if (feeds) outcomes.push(await session.run(decodeAll(feeds)).catch(String));
  else session.reset();
}
// Only now, so that a call which overwrites earlier results is seen.
console.log(JSON.stringify(outcomes.map((outcome) => (typeof outcome === "string" ? outcome : encodeAll(outcome)))));
