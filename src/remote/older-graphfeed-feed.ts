import {
  endpointsOf,
  numbered,
  type ShownImage,
  type ShownType,
  type TypedBlock,
  type TypedPage,
} from "../../feed/blocks.js";
import type { SchemaStep } from "../../feed/changes/schema-steps.js";
import type { FeedRequest } from "../../feed/feed.js";
import { item } from "../../feed/item.js";
import type { BaselineRequest } from "../../feed/paging/baseline.js";
import { Filter } from "../../feed/view/filter.js";
import type { ValueStyle } from "../../feed/view/value-style.js";
import type { Block, ImageField, ImageTypes } from "../../feed/wire.js";
import type { Baseline } from "../client/api.js";
import { JsonFeed } from "./json-feed.js";
import { byType, readChange, typedChanges } from "./json-rows.js";

/** A graphfeed from before typed pages. It applies the whole view itself, and states its blocks' types in JSON. */
export class OlderGraphfeedFeed extends JsonFeed {
  async head(branch?: string): Promise<string> {
    return item((await this.history.newest(branch, 1)).commits, 0).graph_commit_id;
  }

  async poll(request: FeedRequest, signal?: AbortSignal): Promise<TypedPage> {
    const asked: FeedRequest = { ...request, versions: undefined };
    const { blocks, ...end } = await this.graph.poll({ ...asked, types: true }, signal);
    const typed: TypedBlock[] = [];
    for (const [index, block] of blocks.entries()) {
      const continues = index === 0 && request.page_token !== undefined;
      const steps = continues && block.cursor !== undefined ? await this.stepsOf(block, request) : block.schema;
      typed.push(typedBlock(block, continues, steps ?? []));
    }
    return this.history.withVersions({ ...end, blocks: typed }, request);
  }

  schemaText(branch: string | undefined): Promise<{ readonly schema_source: string }> {
    return this.graph.schema(branch);
  }

  protected async download(request: BaselineRequest): Promise<{ baseline: Baseline; style: ValueStyle }> {
    return { baseline: await this.graph.baseline({ ...request, cursor: undefined }), style: new Filter(request).style };
  }

  /** JSON has a block's steps only on its first page, and a sink needs them on its last. */
  private async stepsOf({ cause }: Block, request: FeedRequest): Promise<Block["schema"]> {
    const { graph_commit_id: to, parent_commit_id: parent, coalesced_from: from = parent } = cause;
    if (from === undefined) return undefined;
    const { kind, type, exclude, schema_changes } = request;
    return (await this.graph.diff({ from, to, kind, type, exclude, schema_changes, limit: 1 })).schema;
  }
}

function typedBlock(
  { cause, cursor, types = [], changes }: Block,
  continues: boolean,
  steps: readonly SchemaStep[],
): TypedBlock {
  const shown = types.map(shownType);
  const runs = byType(changes.map(readChange)).map((run, index) => {
    const type = item(shown, index);
    return { type, changes: typedChanges(type, run) };
  });
  const schema: { type: ShownType; steps: SchemaStep[] }[] = [];
  for (const step of steps) {
    const name = "type_name" in step ? step.type_name : "name" in step ? step.name : step.to;
    const last = schema.at(-1);
    if (last?.type.kind === step.type_kind && last.type.name === name && step.kind !== "add_type") {
      last.steps.push(step);
      continue;
    }
    // The columns of a type are stated only where it has changes.
    const stated = shown.findLast((type) => type.kind === step.type_kind && type.name === name);
    schema.push({
      type: stated ?? shownType({ kind: step.type_kind, id: name, name, before: [], after: [] }),
      steps: [step],
    });
  }
  return { cause, version: undefined, continues, schema, runs, cursor };
}

function shownType({ kind, id, name, key, before, after }: ImageTypes): ShownType {
  const imageOf = (properties: readonly ImageField[]): ShownImage =>
    numbered({ endpoints: endpointsOf(kind), properties });
  return { kind, id, name, key, before: imageOf(before), after: imageOf(after) };
}
