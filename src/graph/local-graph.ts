import { LocalStore } from "../../connectors/objects/local-store.js";
import type { ObjectStore } from "../../connectors/objects/object-store.js";
import { compareIds } from "../../feed/changes/order.js";
import { badRequest } from "../../feed/errors.js";
import type { Bytes } from "../../feed/values/text-lines.js";
import { commitInfo, MAIN } from "../../feed/wire.js";
import type {
  BranchCreated,
  BranchDeleted,
  CreateBranchRequest,
  Loaded,
  LoadRequest,
  Merged,
  MergeRequest,
  Snapshot,
} from "../client/api.js";
import { folderAt } from "../config/user-files.js";
import { SourceApi } from "../source-api.js";
import { createBranch, deleteBranch, listBranches } from "./branches.js";
import { GraphSource } from "./graph-source.js";
import { merge } from "./merge/merge.js";
import { parseSchema } from "./schema/parse-schema.js";
import { createGraph, openGraphStore } from "./store/create-graph.js";
import { FORMAT } from "./store/frame.js";
import type { GraphStore } from "./store/graph-store.js";
import { lineRecords, spreadRecords } from "./write/json-records.js";
import { load } from "./write/load.js";

export function objectsAt(uri: string): ObjectStore {
  return new LocalStore(folderAt(uri, "a graph"));
}

export class LocalGraph extends SourceApi<GraphSource> {
  static async init(
    objects: ObjectStore,
    source: string,
    options: { actor?: string; force?: boolean } = {},
  ): Promise<void> {
    requireActor(options.actor);
    await createGraph(objects, { ...options, source, definition: parseSchema(source) });
  }

  static async open(objects: ObjectStore): Promise<LocalGraph> {
    return new LocalGraph(objects.locate(""), await openGraphStore(objects), undefined);
  }

  private constructor(
    readonly uri: string,
    private readonly store: GraphStore,
    private readonly actor: string | undefined,
  ) {
    super(new GraphSource(store));
  }

  /** The same graph, with writes recorded under an actor's name. */
  as(actor: string | undefined): LocalGraph {
    requireActor(actor);
    return new LocalGraph(this.uri, this.store, actor);
  }

  load(jsonl: Bytes, request: LoadRequest): Promise<Loaded> {
    return load(this.store, request, { records: lineRecords(jsonl), lenient: false, actor: this.actor });
  }

  /** Records may spread over lines and have extra keys. */
  loadLenient(text: string, request: LoadRequest): Promise<Loaded> {
    return load(this.store, request, { records: spreadRecords(text), lenient: true, actor: this.actor });
  }

  async branches(): Promise<{ branches: string[] }> {
    return { branches: await listBranches(this.store) };
  }

  async createBranch(request: CreateBranchRequest): Promise<BranchCreated> {
    const { name, from, from_commit } = request;
    const { commit } = await createBranch(this.store, request);
    return {
      uri: this.uri,
      name,
      from: from_commit ?? from ?? MAIN,
      from_commit_id: commit,
      actor_id: this.actor ?? null,
    };
  }

  async deleteBranch(name: string): Promise<BranchDeleted> {
    await deleteBranch(this.store, await this.store.branches.head(name));
    return { uri: this.uri, name, actor_id: this.actor ?? null };
  }

  merge(request: MergeRequest): Promise<Merged> {
    return merge(this.store, request, this.actor);
  }

  async snapshot(branch = MAIN): Promise<Snapshot> {
    const { commit } = await this.source.head(branch);
    const datasets = commit.pins.map(({ type, version, rows }) => ({
      entity_kind: type.kind,
      type_name: type.name,
      dataset_path: `tables/${type.kind}.${type.name}.lance`,
      published_dataset_version: version,
      native_dataset_branch: null,
      entity_count: rows,
    }));
    return {
      graph_branch: branch,
      graph_manifest_version: commitInfo(commit).graph_manifest_version,
      internal_schema_version: FORMAT,
      datasets: datasets.sort((a, b) => compareIds(a.dataset_path, b.dataset_path)),
    };
  }

  async schema(): Promise<{ schema_source: string }> {
    return { schema_source: (await this.source.head(MAIN)).commit.catalog.source };
  }
}

function requireActor(actor: string | undefined): void {
  if (actor?.trim() === "") throw badRequest("the actor is blank; give a name, or leave it out");
}
