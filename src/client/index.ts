/// <reference types="node" preserve="true" />
/** `graphfeed/client`: it needs only `fetch`. Whatever is exported here is kept in every later release. */
import type { SinkStatus } from "./api.js";
import { checked } from "./check-request.js";
import { follow, type FollowedBlock, type FollowRequest } from "./follow.js";
import { RemoteGraph } from "./remote-graph.js";
import type { ServerAddress } from "./transport.js";
import { type Graph, typedGraph } from "./typed-graph.js";

export { type ErrorCode, GraphfeedError } from "../../feed/errors.js";
export type { Change, Image, PropertyValue } from "./typed-graph.js";
export type { FollowedBlock, FollowRequest, SinkStatus };

export interface Client extends Graph {
  /** Every block from a position on, each once and in order, across pages and broken connections. */
  follow(request?: FollowRequest): AsyncGenerator<FollowedBlock, void>;
  sinks(): Promise<{ readonly sinks: readonly SinkStatus[] }>;
}

/** It connects when it is first used, and needs no closing. */
export function createClient(address: ServerAddress): Client {
  const remote = new RemoteGraph(address);
  return {
    ...typedGraph(remote),
    follow: (request = {}) => follow(remote, checked(request)),
    sinks: () => remote.sinks(),
  };
}
