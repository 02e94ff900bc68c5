import { DataFile } from "../../src/import/data-file.js";

/** A file's bytes as the command hands them to a load, in chunks of `size`. */
export function dataFile(bytes, schema: string, options = {}, size = 1 << 16) {
  const all = Buffer.from(bytes);
  async function* chunks() {
    for (let at = 0; at < all.length; at += size) yield all.subarray(at, at + size);
  }
  const warnings = [];
  const file = new DataFile(
    { name: "data", chunks: chunks() },
    { mode: "merge", ...options },
    () => Promise.resolve(schema),
    (text) => warnings.push(text),
  );
  return Object.assign(file, { warnings });
}

export async function textOf(chunks) {
  let text = "";
  for await (const chunk of chunks) text += chunk.toString();
  return text;
}

export async function loadFile(graph, bytes, options, size?) {
  const file = dataFile(bytes, (await graph.schema()).schema_source, options, size);
  return graph.load(file.jsonl(), { mode: options.mode }).catch((error) => Promise.reject(file.reworded(error)));
}

export async function exported(graph) {
  return textOf(await graph.export({}));
}
