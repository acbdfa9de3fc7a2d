async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (source instanceof ArrayBuffer || ArrayBuffer.isView(source)) return WebAssembly.compile(source);
  if (source instanceof Response) {
    if (!source.ok) throw new Error(`cannot fetch ${source.url}: ${source.status} ${source.statusText}`);
    return compile(await source.arrayBuffer());
  }
  const scheme = /^[a-z]{2,}:/.exec(source)?.[0];
  if (!globalThis.process?.versions?.node || (scheme && scheme !== "file:")) return compile(await fetch(source));
  // Node fetches no files. Bundlers must not look for its module.
  const files = "node:fs/promises";
  const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
  return compile(await readFile(scheme ? new URL(source) : source));
}

const alignUp = (address, unit) => Math.ceil(address / unit) * unit;

// Blocks are few and last long, so a list in order of address is enough.
class Heap {
  constructor(memory, start) {
    this.memory = memory;
    this.blocks = [{ start: 0, end: alignUp(start, 64) }];
  }

  // Takes the first gap that is large enough. Gives 0 if there is no memory.
  allocate(bytes) {
    const size = alignUp(bytes || 1, 64);
    const before = this.blocks.findIndex(({ end }, i, all) => end + size <= (all[i + 1]?.start ?? Infinity));
    const start = this.blocks[before].end;
    const lacking = start + size - this.memory.buffer.byteLength;
    try {
      if (lacking > 0) this.memory.grow(Math.ceil(lacking / 65536));
    } catch {
      return 0;
    }
    this.blocks.splice(before + 1, 0, { start, end: start + size });
    return start;
  }

  release(address) {
    if (address !== 0) this.blocks = this.blocks.filter(({ start }) => start !== address);
  }

  // Gives a function that views all of the memory. Growth empties the old views.
  viewer(Kind) {
    let view = new Kind();
    return () => (view.length > 0 ? view : (view = new Kind(this.memory.buffer)));
  }

  // An AudioWorklet has no TextDecoder.
  textAt(address) {
    const rest = new Uint8Array(this.memory.buffer, address);
    const bytes = rest.subarray(0, rest.indexOf(0));
    return globalThis.TextDecoder ? new TextDecoder().decode(bytes) : String.fromCharCode(...bytes);
  }
}

// Makes a C struct of inputs or outputs. Each member has some words, the first of which points to its elements, and
// then a shape of 64-bit numbers. Positions count words.
function makeStruct(heap, ports, leadingWords) {
  const address = heap.allocate(ports.reduce((bytes, port) => bytes + 24 + 8 * port.dims.length, 0));
  let at = address / 4;
  const members = ports.map((port) => {
    const [Kind, unit] = [globalThis[port.array], port.dims.length > 0 ? 2 : 1];
    const pointer = alignUp(at, unit);
    const shape = alignUp(pointer + leadingWords, unit);
    at = shape + 2 * port.dims.length;
    return { port, pointer, shape, view: heap.viewer(Kind), width: Kind.BYTES_PER_ELEMENT, block: 0, room: 0 };
  });
  return { address, members };
}

const product = (dims) => dims.reduce((all, size) => all * size, 1);
const lengthOf = (port, dims) => Math.ceil((product(dims) * Math.min(port.bits, 8)) / 8);

function refuse(port, fault) {
  throw new Error(`the input '${port.name}' ${fault}`);
}

function checkedData(port, data) {
  if (!data) refuse(port, "was not given, as {data, dims}");
  const kind = data[Symbol.toStringTag] ?? data.constructor?.name;
  if (port.type === "string") {
    const isText = Array.isArray(data) && data.every((item) => typeof item === "string");
    return isText ? data : refuse(port, "must be an array of strings");
  }
  if (kind === port.array || (kind === "Uint8ClampedArray" && port.type === "uint8")) return data;
  if (kind === "Float16Array" && port.type === "float16")
    return new Uint16Array(data.buffer, data.byteOffset, data.length);
  if (!Array.isArray(data) || port.asBits)
    refuse(port, `must be ${port.asBits ? `the bits of ${port.type} ` : ""}in a ${port.array}, but is of type ${kind}`);
  return port.array.startsWith("Big") ? data.map(BigInt) : data;
}

function checkedDims(port, dims, length) {
  if (!dims) {
    const fixed = port.dims.filter((size) => size >= 0);
    if (port.dims.length > fixed.length + (port.bits < 8 ? 0 : 1)) refuse(port, "needs its dims");
    dims = port.dims.map((size) => (size >= 0 ? size : Math.floor(length / (product(fixed) || 1))));
  }
  const fits = (size, axis) =>
    port.dims[axis] < 0 ? Number.isSafeInteger(size) && size >= 0 : port.dims[axis] === size;
  if (dims.length !== port.dims.length || !dims.every(fits))
    refuse(port, `must have the shape [${port.dims.map((size) => (size < 0 ? "?" : size))}], but has [${dims}]`);
  if (length !== lengthOf(port, dims))
    refuse(port, `has ${length} elements, but the shape [${dims}] needs ${lengthOf(port, dims)}`);
  return dims;
}

// The code sees a string as its position in the model's list. One that is not there gets a negative number.
class Strings {
  numbers = new Map(model.strings.map((text, position) => [text, BigInt(position)]));
  strangers = [];

  numberOf(text) {
    if (!this.numbers.has(text)) this.numbers.set(text, BigInt(-this.strangers.push(text)));
    return this.numbers.get(text);
  }

  textOf(number) {
    return number < 0 ? this.strangers[-1n - number] : model.strings[number];
  }

  forgetStrangers() {
    while (this.strangers.length > 0) this.numbers.delete(this.strangers.pop());
  }
}

async function instantiate(module) {
  const system = {
    aligned_alloc: (alignment, bytes) => heap.allocate(bytes >>> 0),
    free: (address) => heap.release(address >>> 0),
    getentropy(address, bytes) {
      new Uint8Array(heap.memory.buffer, address >>> 0, bytes).forEach((_, i, all) => (all[i] = Math.random() * 256));
      return 0;
    },
  };
  if (!WebAssembly.Module.exports(module).some(({ name }) => name === `${model.name}_run`))
    throw new Error(`this is not ${model.name}.wasm`);
  const { exports } = await WebAssembly.instantiate(module, { env: { ...maths, ...system } });
  const [start, run, reset, error] = ["new", "run", "reset", "error"].map((name) => exports[`${model.name}_${name}`]);
  const heap = new Heap(exports.memory, exports.__heap_base.value);
  const [context, inputs, outputs] = [start(0), makeStruct(heap, model.inputs, 1), makeStruct(heap, model.outputs, 3)];
  if (!context || !inputs.address || !outputs.address) throw new Error("there is not enough memory for the model");
  const [viewWords, strings] = [heap.viewer(Uint32Array), new Strings()];
  const inputNames = new Set(model.inputs.map(({ name }) => name));
  // In a copy of this, even `__proto__` is an ordinary key.
  const blankResults = Object.fromEntries(model.outputs.map(({ name }) => [name, null]));

  function write(member, tensor) {
    const { port } = member;
    const data = checkedData(port, tensor?.data);
    const dims = checkedDims(port, tensor.dims, data.length);
    if (data.length > member.room) {
      heap.release(member.block);
      member.block = heap.allocate(data.length * member.width);
      member.room = member.block ? data.length : 0;
      if (!member.block) refuse(port, "does not fit in memory");
    }
    const numbers = port.type === "string" ? data.map((text) => strings.numberOf(text)) : data;
    member.view().set(numbers, member.block / member.width);
    const words = viewWords();
    words[member.pointer] = member.block;
    for (let axis = 0, at = member.shape; axis < dims.length; ++axis) {
      words[at++] = dims[axis];
      words[at++] = dims[axis] / 2 ** 32;
    }
  }

  function read({ port, pointer, shape, view, width }) {
    const words = viewWords();
    const dims = port.dims.map((_, axis) => words[shape + 2 * axis] + words[shape + 2 * axis + 1] * 2 ** 32);
    const first = words[pointer] / width;
    const numbers = view().slice(first, first + lengthOf(port, dims));
    const data = port.type === "string" ? Array.from(numbers, (number) => strings.textOf(number)) : numbers;
    return port.classes ? { data, dims, type: port.type, classes: [...port.classes] } : { data, dims, type: port.type };
  }

  function runSync(feeds) {
    for (const name of Object.keys(feeds ?? {})) {
      if (!inputNames.has(name)) throw new Error(`the model has no input '${name}'`);
    }
    strings.forgetStrangers();
    for (const member of inputs.members) write(member, feeds?.[member.port.name]);
    if (run(context, inputs.address, outputs.address) !== 0) throw new Error(heap.textAt(error(context) >>> 0));
    const results = { ...blankResults };
    for (const member of outputs.members) results[member.port.name] = read(member);
    return results;
  }

  return { runSync, reset: () => void reset?.(context) };
}

export default async function create(source = usualSource()) {
  // Nothing else refers to the memory, so it can be collected after `release`.
  let instance = await instantiate(await compile(source));
  function live() {
    if (!instance) throw new Error("the session has been released");
    return instance;
  }
  return {
    inputNames: model.inputs.map(({ name }) => name),
    outputNames: model.outputs.map(({ name }) => name),
    run: async (feeds) => live().runSync(feeds),
    runSync: (feeds) => live().runSync(feeds),
    reset: () => live().reset(),
    release: async () => void (instance = undefined),
  };
}
