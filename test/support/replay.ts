/** A consumer that shares no code with the product. */
import { expect } from "vitest";

/** Numbers become "#<digits>", so that comparing them is exact. */
export function parseExact(text: string) {
  return JSON.parse(
    text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
      token.startsWith('"') ? token : `"#${token}"`,
    ),
  );
}

export async function textOf(pieces: AsyncIterable<string>) {
  let text = "";
  for await (const piece of pieces) text += piece;
  return text;
}

export function linesOf(text: string) {
  return text.split("\n").filter((line) => line !== "");
}

/** Entities by "<kind>/<type>/<id>", as export records describe them. */
export function stateOf(exported: string) {
  return new Map(
    linesOf(exported)
      .map(parseExact)
      .map(({ type, edge, id, from, to, data }) => [
        edge ? `edge/${edge}/${id}` : `node/${type}/${id}`,
        edge ? { from, to, data } : { data },
      ]),
  );
}

function entityOf(image) {
  return (
    image && {
      ...image.endpoints,
      data: Object.fromEntries(Object.entries(image.properties).filter(([, value]) => value !== null)),
    }
  );
}

/** Applies parsed changes, insisting that each is a real change from exactly what the state holds. */
export function replay(state: Map<string, unknown>, changes) {
  for (const { kind, type, id, op, before, after } of changes) {
    const key = `${kind}/${type.name}/${id}`;
    expect(op, key).toBe(before && after ? "update" : before ? "delete" : "insert");
    if (JSON.stringify(entityOf(before)) !== JSON.stringify(state.get(key)))
      expect(entityOf(before), key).toEqual(state.get(key));
    if (JSON.stringify(before) === JSON.stringify(after)) throw new Error(`${key} is reported, but did not change`);
    if (after) state.set(key, entityOf(after));
    else state.delete(key);
  }
  return state;
}

/** Polls until caught up, and joins split blocks. Changes stay JSON text. */
export async function readFeed(poll, request = {}) {
  const { start, cursor, ...scope } = request;
  const blocks = [];
  let position = { start, cursor };
  for (let pages = 1; ; pages++) {
    const page = await poll({ ...scope, ...position });
    page.blocks.forEach(({ cause, schema, changes }, index) => {
      if (index > 0 || !position.page_token) blocks.push({ cause, ...(schema && { schema }), changes: [] });
      else expect(schema).toBeUndefined();
      expect(cause).toEqual(blocks.at(-1).cause);
      blocks.at(-1).changes.push(...changes);
    });
    if (page.caught_up)
      return { blocks, cursor: page.cursor, pages, changes: blocks.flatMap((block) => block.changes) };
    position = { cursor: page.cursor, page_token: page.next_page_token };
  }
}
