// Tensors as JSON, in the form that wasm_modules.py reads and writes.

// Each has its own buffer: those of small Buffers are shared, and may be misaligned.
const decode = ({ array, data, dims }) => ({
  data: array === "Array" ? data : new globalThis[array](new Uint8Array(Buffer.from(data, "base64")).buffer),
  dims,
});

const encode = ({ data, ...rest }) => ({
  ...rest,
  array: data.constructor.name,
  data: Array.isArray(data) ? data : Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64"),
});

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

export const decodeAll = (tensors) => mapValues(tensors, decode);
export const encodeAll = (tensors) => mapValues(tensors, encode);
