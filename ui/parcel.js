// Opens what scene.py packs, and fetches the parts that a scene names.

const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array,
};
const KEPT_PARTS = 48;

export async function unpack(packed) {
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const start = bytes.indexOf(0) + 1;
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, start - 1)), (_, value) => {
    if (!value?.$array) return value;
    const Type = ARRAYS[value.$array];
    const planes = bytes.subarray(start + value.from, start + value.to);
    const size = Type.BYTES_PER_ELEMENT;
    const [length, joined] = [planes.length / size, planes.slice()];
    for (let plane = 0; size > 1 && plane < size; plane++) {
      for (let at = 0; at < length; at++) joined[at * size + plane] = planes[plane * length + at];
    }
    return new Type(joined.buffer);
  });
}

const fetched = new Map(); // the most recently used come last

/** One of a scene's parts. It is undefined if the server has since moved on to a scene without it. */
export async function part({ parts, shelf }, name) {
  if (!name) return null;
  if (parts) return parts[name];
  const coming = fetched.get(name) ?? fetch(`${shelf}/${encodeURIComponent(name)}`)
    .then(async (response) => (response.ok ? unpack(await response.blob()) : undefined))
    .catch(() => undefined);
  fetched.delete(name);
  fetched.set(name, coming);
  if (fetched.size > KEPT_PARTS) fetched.delete(fetched.keys().next().value);
  const value = await coming;
  if (value === undefined) fetched.delete(name);
  return value;
}
