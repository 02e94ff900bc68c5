/// <reference types="node" preserve="true" />
/** The whole public library, beside `graphfeed/client`. Whatever is exported here is kept in every later release. */
export { type ErrorCode, GraphfeedError } from "../feed/errors.js";
export type { Change, Graph, Image, PropertyValue, Table } from "./client/typed-graph.js";
export { initGraph, openGraph, openTable } from "./api/library.js";
