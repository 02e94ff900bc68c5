import { basename } from "node:path";
import { declaredType } from "../../feed/changes/schema-steps.js";
import { badRequest, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { nameText } from "../../feed/values/value-type.js";
import { MAIN } from "../../feed/wire.js";
import type { Snapshot } from "../client/api.js";
import { FORMAT } from "../graph/store/frame.js";
import type { Caller } from "../policy/caller.js";
import { findTable } from "../table/find-table.js";
import { KeptCopy } from "../table/kept-copy.js";
import { KeyPolicy, type SkipListener } from "../table/key-policy.js";
import { PinRows } from "../table/pin-rows.js";
import type { TableOptions } from "../table/table-options.js";
import { TableSource } from "../table/table-source.js";
import { SourceApi } from "./source-api.js";

/** Where one reader of one branch keeps its copy. */
interface CopyUse {
  readonly folder: string;
  readonly branch: string | undefined;
  readonly reader: string;
  /** The folder is only checked, and the table is read without a copy. */
  readonly checkOnly?: boolean;
}

export interface TableUse {
  readonly copy?: CopyUse | undefined;
  /** By default, skipped rows are a warning of the process. */
  readonly onSkipped?: SkipListener | undefined;
}

/** A LanceDB table as a read-only graph with one node type. */
export class LocalTable extends SourceApi<TableSource> {
  static async open(
    database: string,
    table: string | undefined,
    options: TableOptions = {},
    use: TableUse = {},
  ): Promise<LocalTable> {
    const { key } = options;
    if (key?.length === 0) throw badRequest("a key must name at least one column");
    const repeated = key?.find((name, index) => key.indexOf(name) !== index);
    if (repeated !== undefined) throw badRequest(`the key names ${quote(repeated)} twice`);
    const policy = new KeyPolicy(options, use.onSkipped);
    const { root, name } = await findTable(database, table);
    const place = { root, name, key, copy: undefined };
    const source = new TableSource(place, policy);
    const plain = new LocalTable(source, root, { schema_changes: "emit" });
    if (use.copy === undefined) return plain;

    const { folder, branch = MAIN, reader, checkOnly } = use.copy;
    // A mistyped branch or key must not claim the folder.
    (await source.head(branch)).key?.();
    const owner = { table: name, branch, reader };
    if (checkOnly === true) return KeptCopy.check(folder, owner, root).then(() => plain);
    const copy = await KeptCopy.open(folder, owner, root);
    return new LocalTable(new TableSource({ ...place, copy }, policy), root, {
      schema_changes: "emit",
      on_gap: "coalesce",
    });
  }

  for(caller: Caller): LocalTable {
    return new LocalTable(this.source, this.uri, this.defaults, caller);
  }

  async branches(): Promise<{ branches: string[] }> {
    this.demand("read");
    return { branches: await this.source.branches() };
  }

  async snapshot(branch = MAIN): Promise<Snapshot> {
    this.demand("read", branch);
    const { commit } = await this.source.head(branch);
    const pin = item(commit.pins, 0);
    const dataset = {
      entity_kind: pin.type.kind,
      type_name: pin.type.name,
      dataset_path: basename(this.uri),
      published_dataset_version: commit.depth,
      native_dataset_branch: branch === MAIN ? null : branch,
      entity_count: await new PinRows(pin, []).count(),
    };
    return {
      graph_branch: branch,
      graph_manifest_version: commit.depth,
      internal_schema_version: FORMAT,
      datasets: [dataset],
    };
  }

  /** In the manner of a `.pg` schema. */
  async schema(branch?: string): Promise<{ schema_source: string }> {
    this.demand("read", branch);
    const { type } = item((await this.source.head(branch ?? MAIN)).commit.pins, 0);
    const lines = type.properties.map((property) => `  ${nameText(property.name)}: ${declaredType(property)}\n`);
    return {
      schema_source: `node ${nameText(type.name)} {\n${lines.join("")}  @key(${type.keyNames.map(nameText).join(", ")})\n}\n`,
    };
  }
}
