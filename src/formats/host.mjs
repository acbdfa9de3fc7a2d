async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (source instanceof ArrayBuffer || ArrayBuffer.isView(source)) return WebAssembly.compile(source);
  const files = "node:fs/promises";
  const isFile = source.protocol === "file:" || (typeof source === "string" && !/^[a-z]{2,}:/.test(source));
  if (isFile && globalThis.process?.versions?.node) {
    const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
    return WebAssembly.compile(await readFile(source));
  }
  const response = source instanceof Response ? source : await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch ${response.url}: ${response.status} ${response.statusText}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

// Blocks are few and last long, so one that is freed just waits for a request that it can hold.
class Heap {
  sizes = new Map();
  free = [];

  constructor(memory, start) {
    this.memory = memory;
    this.end = start;
  }

  // Gives 0 if there is no memory.
  allocate(bytes) {
    const reused = this.free.findIndex((block) => this.sizes.get(block) >= bytes);
    if (reused >= 0) return this.free.splice(reused, 1)[0];
    const block = Math.ceil(this.end / 64) * 64;
    const lacking = block + bytes - this.memory.buffer.byteLength;
    try {
      if (lacking > 0) this.memory.grow(Math.ceil(lacking / 65536));
    } catch {
      return 0;
    }
    this.sizes.set(block, bytes);
    this.end = block + bytes;
    return block;
  }

  release(block) {
    this.free.push(block);
    this.free.sort((a, b) => b - a);
    // Neighbours join, and the last gives its room back.
    for (let i = 0; i < this.free.length; ++i) {
      const [next, own] = [this.free[i - 1], this.free[i]];
      const end = own + this.sizes.get(own);
      if (i === 0 && end === this.end) {
        this.end = this.free.splice(i--, 1)[0];
      } else if (next - end < 64) {
        this.sizes.set(own, next + this.sizes.get(next) - own);
        this.free.splice(--i, 1);
      }
    }
  }
}

// Where each member of a C struct of inputs or outputs has its pointers and its shape.
function layOut(ports, pointerBytes, at) {
  return ports.map((port) => {
    const aligned = (address) => (port.dims.length > 0 ? Math.ceil(address / 8) * 8 : address);
    const start = aligned(at);
    const shape = aligned(start + pointerBytes);
    at = shape + 8 * port.dims.length;
    return { ...port, Kind: globalThis[port.array], start, shape, block: 0, room: 0 };
  });
}

const product = (dims) => dims.reduce((all, size) => all * size, 1);
const lengthOf = (port, dims) => Math.ceil((product(dims) * Math.min(port.bits, 8)) / 8);

function checkedDims(port, tensor) {
  const refuse = (fault) => {
    throw new Error(`the input '${port.name}' ${fault}`);
  };
  if (!tensor?.data) refuse("was not given, as {data, dims}");
  const { data } = tensor;
  const isAlike = data[Symbol.toStringTag] === port.array || (data instanceof Uint8ClampedArray && port.type === "uint8");
  if (!Array.isArray(data) && !isAlike) refuse(`must be a ${port.array}, but is a ${data.constructor.name}`);
  const known = product(port.dims.filter((size) => size >= 0));
  const dims = tensor.dims ?? port.dims.map((size) => (size >= 0 ? size : data.length / known));
  const fits = (size, axis) => Number.isInteger(size) && size >= 0 && (port.dims[axis] < 0 || port.dims[axis] === size);
  if (dims.length !== port.dims.length || !dims.every(fits))
    refuse(`must have the shape [${port.dims.map((size) => (size < 0 ? "?" : size))}], but has [${dims}]`);
  if (data.length !== lengthOf(port, dims)) refuse(`has the shape [${dims}], but ${data.length} elements`);
  return dims;
}

export default async function create(source = usualSource()) {
  let heap;
  const system = {
    aligned_alloc: (alignment, bytes) => heap.allocate(bytes >>> 0),
    free: (block) => heap.release(block >>> 0),
    getentropy(address, bytes) {
      new Uint8Array(heap.memory.buffer, address >>> 0, bytes).forEach((_, i, all) => (all[i] = Math.random() * 256));
      return 0;
    },
  };
  let { exports } = await WebAssembly.instantiate(await compile(source), { env: { ...maths, ...system } });
  const [start, run, reset, error] = ["new", "run", "reset", "error"].map((name) => exports[`${model.name}_${name}`]);
  if (!start) throw new Error(`this is not ${model.name}.wasm`);
  heap = new Heap(exports.memory, exports.__heap_base.value);
  const context = start(0);
  const structOf = (ports) => heap.allocate(ports.reduce((bytes, port) => bytes + 24 + 8 * port.dims.length, 8));
  const [inputStruct, outputStruct] = [structOf(model.inputs), structOf(model.outputs)];
  if (!context || !inputStruct || !outputStruct) throw new Error("there is not enough memory for the model");
  const inputs = layOut(model.inputs, 4, inputStruct);
  const outputs = layOut(model.outputs, 12, outputStruct);
  const positions = new Map(model.strings.map((text, position) => [text, BigInt(position)]));

  // Memory that grows gets a new buffer.
  let words = new Uint32Array(0);
  const memory = () => (words.length > 0 ? words : (words = new Uint32Array(exports.memory.buffer)));

  function write(port, tensor, strangers) {
    const dims = checkedDims(port, tensor);
    let { data } = tensor;
    // A string that the model does not know gets a negative number.
    const numberOf = (text) => positions.get(text) ?? BigInt(-(strangers.indexOf(text) + 1 || strangers.push(text)));
    if (port.type === "string") data = data.map(numberOf);
    else if (Array.isArray(data) && port.array.startsWith("Big")) data = data.map(BigInt);
    const bytes = data.length * port.Kind.BYTES_PER_ELEMENT;
    if (bytes > port.room) {
      if (port.block) heap.release(port.block);
      port.block = heap.allocate(bytes);
      port.room = port.block ? bytes : 0;
      if (!port.block) throw new Error(`there is not enough memory for the input '${port.name}'`);
    }
    const all = memory();
    new port.Kind(all.buffer, port.block, data.length).set(data);
    all[port.start / 4] = port.block;
    dims.forEach((size, axis) => all.set([size, size / 2 ** 32], port.shape / 4 + 2 * axis));
  }

  function read(port, strangers) {
    const all = memory();
    const dims = port.dims.map((_, axis) => all[port.shape / 4 + 2 * axis]);
    const length = lengthOf(port, dims);
    let data = length > 0 ? new port.Kind(all.buffer, all[port.start / 4], length).slice() : new port.Kind();
    if (port.type === "string") data = Array.from(data, (i) => (i < 0 ? strangers[-1n - i] : model.strings[i]));
    return port.classes ? { data, dims, type: port.type, classes: port.classes } : { data, dims, type: port.type };
  }

  function runSync(feeds) {
    if (!exports) throw new Error("the session has been released");
    const unknown = Object.keys(feeds).find((name) => !inputs.some((port) => port.name === name));
    if (unknown !== undefined) throw new Error(`the model has no input '${unknown}'`);
    const strangers = [];
    for (const port of inputs) write(port, feeds[port.name], strangers);
    if (run(context, inputStruct, outputStruct) !== 0) {
      const text = new Uint8Array(exports.memory.buffer, error(context) >>> 0);
      throw new Error(String.fromCharCode(...text.subarray(0, text.indexOf(0))));
    }
    return Object.fromEntries(outputs.map((port) => [port.name, read(port, strangers)]));
  }

  return {
    inputNames: inputs.map((port) => port.name),
    outputNames: outputs.map((port) => port.name),
    run: async (feeds) => runSync(feeds),
    runSync,
    reset: () => reset(context),
    release: async () => void (exports = undefined),
  };
}
