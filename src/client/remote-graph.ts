import { badRequest, GraphfeedError, noSuchCommit, quote } from "../../feed/errors.js";
import type { BaselineRequest, ExportRequest, Lines } from "../../feed/paging/baseline.js";
import type { CommitChangesRequest } from "../../feed/paging/commit-changes.js";
import type { BranchDiffRequest, BranchPair, DiffRequest, MergeBase } from "../../feed/paging/diff.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import { writeJson } from "../../feed/values/json-reader.js";
import type { Bytes } from "../../feed/values/text-lines.js";
import type { CommitChangesPage, CommitInfo, CommitsPage, DiffPage, FeedPage, Handshake } from "../../feed/wire.js";
import type {
  Baseline,
  BranchCreated,
  BranchDeleted,
  CommitsRequest,
  CreateBranchRequest,
  GraphApi,
  GraphWriter,
  Loaded,
  LoadRequest,
  Merged,
  MergeRequest,
  MutateRequest,
  Read,
  SchemaApplied,
  SchemaPlan,
  SchemaRequest,
  SinkPreview,
  SinkStatus,
  Snapshot,
  Written,
} from "./api.js";
import { readCommitChangesPage, readDiffPage, readFeedPage, readRows, readSinkPreview } from "./page-reader.js";
import { bodyTooLarge, COMMIT_HEADER, MAX_LOAD_BYTES, NDJSON, readParams } from "./protocol.js";
import { type Call, type ServerAddress, type SignalFor, Transport } from "./transport.js";

const HANDSHAKE_START = '{"baseline":';

/** A graph behind a server. */
export class RemoteGraph implements GraphApi, GraphWriter {
  readonly writer = this;
  readonly transport: Transport;

  constructor(address: ServerAddress, signalFor?: SignalFor) {
    this.transport = new Transport(address, signalFor);
  }

  async load(jsonl: Bytes, { mode, branch, from, max_deletes }: LoadRequest): Promise<Loaded> {
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let size = 0;
    for await (const chunk of jsonl) {
      size += chunk.length;
      if (size > MAX_LOAD_BYTES) throw bodyTooLarge(MAX_LOAD_BYTES, size);
      chunks.push(new Uint8Array(chunk));
    }
    const body = { type: NDJSON, content: new Blob(chunks) };
    return this.json({ path: "/load/ndjson", query: { mode, branch, from, max_deletes }, body, writes: true });
  }

  async export(request: ExportRequest): Promise<Lines> {
    return wholeLines(await this.transport.stream({ path: "/export", body: jsonBody(request) }));
  }

  snapshot(branch?: string): Promise<Snapshot> {
    return this.json({ path: "/snapshot", query: { branch } });
  }

  schema(branch?: string): Promise<{ schema_source: string }> {
    return this.json({ path: "/schema", query: { branch } });
  }

  planSchema(request: SchemaRequest): Promise<SchemaPlan> {
    return this.json({ path: "/schema/plan", body: jsonBody(request) });
  }

  applySchema(request: SchemaRequest): Promise<SchemaApplied> {
    return this.json({ path: "/schema/apply", body: jsonBody(request), writes: true });
  }

  commits(request: CommitsRequest, signal?: AbortSignal): Promise<CommitsPage> {
    return this.json({ path: "/commits", query: { ...request }, signal });
  }

  async commit(id: string): Promise<CommitInfo> {
    return this.json({ path: commitPath(id) });
  }

  async commitChanges(id: string, request: CommitChangesRequest, signal?: AbortSignal): Promise<CommitChangesPage> {
    return this.transport.parsed(
      { path: `${commitPath(id)}/changes`, query: { ...request }, signal },
      readCommitChangesPage,
    );
  }

  async diff(request: DiffRequest, signal?: AbortSignal): Promise<DiffPage> {
    return this.transport.parsed({ path: "/diff", query: { ...request }, signal }, readDiffPage);
  }

  async query(request: MutateRequest): Promise<Read> {
    return this.transport.parsed({ path: "/query", body: queryBody(request) }, readRows);
  }

  async mutate(request: MutateRequest): Promise<Written> {
    const { if_commit } = request;
    if (if_commit !== undefined && !/^\w+$/.test(if_commit)) throw badRequest(`${quote(if_commit)} is no commit id`);
    const route =
      if_commit === undefined
        ? { path: "/mutate" }
        : { path: "/mutate/if-graph-commit", headers: { [COMMIT_HEADER]: if_commit } };
    return this.json({ ...route, body: queryBody(request), writes: true });
  }

  async publishCommit(id: string): Promise<CommitInfo> {
    return this.json({ path: `${commitPath(id)}/publish`, method: "POST", writes: true });
  }

  async dropCommit(id: string): Promise<undefined> {
    await this.transport.text({ path: commitPath(id), method: "DELETE", writes: true });
  }

  branches(): Promise<{ branches: string[] }> {
    return this.json({ path: "/branches" });
  }

  createBranch(request: CreateBranchRequest): Promise<BranchCreated> {
    return this.json({ path: "/branches", body: jsonBody(request), writes: true });
  }

  async deleteBranch(name: string): Promise<BranchDeleted> {
    const segment = pathSegment(name);
    if (segment === undefined) throw badRequest(`${quote(name)} cannot be named in a URL`);
    return this.json({ path: `/branches/${segment}`, method: "DELETE", writes: true });
  }

  mergeBase(request: BranchPair): Promise<MergeBase> {
    return this.json({ path: "/branches/merge-base", query: { ...request } });
  }

  async branchDiff(request: BranchDiffRequest, signal?: AbortSignal): Promise<DiffPage> {
    return this.transport.parsed({ path: "/branches/diff", query: { ...request }, signal }, readDiffPage);
  }

  merge(request: MergeRequest, signal?: AbortSignal): Promise<Merged> {
    return this.json({ path: "/branches/merge", body: jsonBody(request), writes: request.dry_run !== true, signal });
  }

  async poll(request: PollRequest, signal?: AbortSignal): Promise<FeedPage> {
    return this.transport.parsed({ path: "/changes", query: { ...request }, signal }, readFeedPage);
  }

  sinks(request: { readonly lag_history?: boolean } = {}, signal?: AbortSignal): Promise<{ sinks: SinkStatus[] }> {
    return this.json({ path: "/sinks", query: request, signal });
  }

  sinkPreview(sink: string, merge: string, signal?: AbortSignal): Promise<SinkPreview> {
    return this.transport.parsed({ path: "/sinks/preview", query: { sink, merge }, signal }, readSinkPreview);
  }

  async baseline(request: BaselineRequest): Promise<Baseline> {
    const lines = wholeLines(await this.transport.stream({ path: "/changes/baseline", body: jsonBody(request) }));
    let handshake: Handshake | undefined;
    async function* records(): Lines {
      for await (const chunk of lines) {
        const lastLine = chunk.lastIndexOf("\n", chunk.length - 2) + 1;
        const ends = chunk.startsWith(HANDSHAKE_START, lastLine);
        if (ends) handshake = (JSON.parse(chunk.slice(lastLine)) as { baseline: Handshake }).baseline;
        yield ends ? chunk.slice(0, lastLine) : chunk;
      }
      if (handshake === undefined) throw cutOff();
    }
    return {
      records: records(),
      handshake: () => {
        if (handshake === undefined) throw cutOff();
        return handshake;
      },
    };
  }

  private json<T>(call: Call): Promise<T> {
    return this.transport.parsed(call, (text) => JSON.parse(text) as T);
  }
}

function jsonBody(request: object): Call["body"] {
  return { type: "application/json", content: JSON.stringify(request) };
}

function queryBody({ query, name, branch, params }: MutateRequest): Call["body"] {
  const rest = JSON.stringify({ query, name, branch });
  return {
    type: "application/json",
    content: params === undefined ? rest : `${rest.slice(0, -1)},"params":${writeJson(readParams(params))}}`,
  };
}

function commitPath(id: string): string {
  const segment = pathSegment(id);
  if (segment === undefined) throw noSuchCommit(id);
  return `/commits/${segment}`;
}

/** A URL drops some segments, escaped or not, and the request would reach another route. */
function pathSegment(text: string): string | undefined {
  return ["", ".", ".."].includes(text) ? undefined : encodeURIComponent(text.toWellFormed());
}

async function* wholeLines(bytes: AsyncIterable<Uint8Array>): Lines {
  const decoder = new TextDecoder();
  let held = "";
  for await (const chunk of bytes) {
    const text = decoder.decode(chunk, { stream: true });
    const cut = text.lastIndexOf("\n") + 1;
    if (cut > 0) yield held + text.slice(0, cut);
    held = cut > 0 ? text.slice(cut) : held + text;
  }
  if (held !== "") throw cutOff();
}

function cutOff(): GraphfeedError {
  return new GraphfeedError("service_unavailable", "the server's answer was cut off; its log says why");
}
