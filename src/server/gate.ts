import type { FastifyRequest } from "fastify";
import { GraphfeedError, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import type { LocalWriter, SourceApi } from "../api/source-api.js";
import { writerOf } from "../client/api.js";
import { ACTOR_HEADER, API_HEADER, API_VERSION } from "../client/protocol.js";
import { type Action, type Caller, demand } from "../policy/caller.js";
import type { Access } from "./access.js";

export type Graphs = ReadonlyMap<string, SourceApi>;

type GraphRequest = Pick<FastifyRequest, "headers"> & { readonly params: { readonly graph_id: string } };

const WRITES: readonly Action[] = [
  "change",
  "branch_create",
  "branch_delete",
  "branch_merge",
  "schema_apply",
  "commit_publish",
  "commit_drop",
];

interface Admission {
  readonly graph: SourceApi;
  readonly mayAllow: (action: Action) => boolean;
}

/** The checks that a protected request passes, in this order, before its body is read. */
export class Gate {
  private readonly admitted = new WeakMap<object, Admission>();

  constructor(
    private readonly access: Access,
    private readonly graphs: Graphs,
    private readonly remotes: readonly string[] = [],
  ) {}

  identify({ headers }: Pick<FastifyRequest, "headers">): string | undefined {
    const actor = this.access.authenticate(headers.authorization);
    const version = headers[API_HEADER.toLowerCase()];
    if (version !== undefined && version !== API_VERSION) {
      throw new GraphfeedError(
        "api_contract_mismatch",
        `this server speaks ${API_HEADER}: ${API_VERSION}, not ${quote(String(version))}`,
      );
    }
    const asserted = headers[ACTOR_HEADER.toLowerCase()];
    // Node reads header bytes as Latin-1.
    if (asserted !== undefined && Buffer.from(String(asserted), "latin1").toString() !== actor) {
      const actual =
        actor === undefined ? "this server is open, so requests have no actor" : `the token is ${quote(actor)}'s`;
      throw new GraphfeedError("actor_mismatch", `the request names an actor, but ${actual}`);
    }
    return actor;
  }

  /** An `onRequest` hook. Each call checks its own permission; naming one here refuses early whoever has it on no branch. */
  admitting(action?: Action): (request: GraphRequest, reply: unknown, done: () => void) => void {
    return (request, _reply, done) => {
      const actor = this.identify(request);
      const graph = this.graphs.get(request.params.graph_id);
      if (this.remotes.includes(request.params.graph_id)) {
        const message = `the source ${request.params.graph_id} is behind another server, so read it there; this one serves only its /sinks`;
        throw new GraphfeedError("not_found", message);
      }
      if (graph === undefined) {
        throw new GraphfeedError(
          "not_found",
          `there is no graph ${quote(request.params.graph_id)}${didYouMean(request.params.graph_id, this.graphs.keys())}; this server has ${[...this.graphs.keys()].join(", ")}`,
        );
      }
      const caller = this.access.caller(actor, request.params.graph_id);
      if (action !== undefined && action !== "export") writerOf(graph);
      const mayAllow = (wanted: Action): boolean => this.access.mayAllow(actor, request.params.graph_id, wanted);
      if (action !== undefined && !mayAllow(action)) demand(caller, action);
      this.admitted.set(request, { graph: graph.for(caller), mayAllow });
      done();
    };
  }

  /** Like `admitting`, for the one route that a remote source has too. It returns who is asking. */
  callerOfSinks(request: GraphRequest): Caller {
    const { graph_id: id } = request.params;
    if (!this.remotes.includes(id)) this.admitting()(request, undefined, () => undefined);
    return this.access.caller(this.identify(request), id);
  }

  /** A route has no other way to a graph, so one that forgets its hook fails. */
  graph(request: object): SourceApi {
    return this.admission(request).graph;
  }

  /** It refuses the request if its source can only be read. */
  writer(request: object): LocalWriter {
    return writerOf(this.graph(request));
  }

  /** Whether its sender may write anything at all to its graph. */
  mayWrite(request: object): boolean {
    const { graph, mayAllow } = this.admission(request);
    return graph.writer !== undefined && WRITES.some(mayAllow);
  }

  demandOfServer(request: Pick<FastifyRequest, "headers">, action: Action): void {
    demand(this.access.caller(this.identify(request), ""), action);
  }

  private admission(request: object): Admission {
    const admission = this.admitted.get(request);
    if (admission === undefined) throw new Error("the route has no access check");
    return admission;
  }
}
