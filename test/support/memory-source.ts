/** The plainest possible Source: every commit holds a full copy of every type. */
import { GraphfeedError } from "../../feed/errors.js";
import { Unretained } from "../../feed/source.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { byUtf8 } from "./random.js";

let made = 0;

export class MemorySource {
  identity = `source-${++made}`;
  life = "0";
  commits = [];
  /** States whose rows are gone. */
  removed = new Set<string>();
  rowReads = 0;
  private states = new Map();

  constructor(types) {
    this.add(types.map((type) => [type, {}]));
  }

  /** `tables` pairs each type with its rows, as `{ id: values }` or a Map. Equal rows keep their state. */
  add(tables) {
    const parent = this.commits.at(-1);
    const id = `${this.identity}-c${this.commits.length}`;
    const pins = tables.map(([type, given]) => {
      const rows = [...(given instanceof Map ? given : Object.entries(given))].sort(([a], [b]) => byUtf8(a, b));
      const state = JSON.stringify([type.id, rows], (_, value) => (typeof value === "bigint" ? `${value}n` : value));
      this.states.set(state, rows);
      return { type, state };
    });
    this.commits.push({
      id,
      parent: parent?.id,
      branch: "main",
      time: this.commits.length,
      depth: this.commits.length,
      pins,
    });
    return id;
  }

  async head(branch) {
    if (branch !== "main") throw new GraphfeedError("not_found", "no such branch");
    return { source: this.identity, branch, life: this.life, commit: this.commits.at(-1) };
  }

  async commit(id) {
    return this.commits.find((commit) => commit.id === id);
  }

  async ancestor(_commit, depth) {
    return this.commits[depth];
  }

  async *rows({ type, state }, floor) {
    this.rowReads++;
    if (this.removed.has(state)) throw new Unretained("removed");
    for (const [id, values] of this.states.get(state)) {
      const columns = type.properties.map((property, index) => {
        const builder = new ColumnBuilder(property.type);
        builder.append(values[index] ?? null);
        return builder.finish();
      });
      yield byUtf8(id, floor) < 0 ? [] : [{ id, columns, at: 0 }];
    }
  }

  async changes() {
    return undefined;
  }
}

export const TEXT = { kind: "string" };

export function nodeType(id: string, name: string, properties = { text: TEXT }) {
  return {
    id,
    kind: "node",
    name,
    properties: Object.entries(properties).map(([key, type]) => ({ id: key, name: key, type })),
  };
}
