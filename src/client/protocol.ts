/** What the client and the server both hold to. */
import { badRequest, type ErrorCode, type ErrorDetails, GraphfeedError, overLimit } from "../../feed/errors.js";
import { type JsonObject, JsonSyntaxError, readJson } from "../../feed/values/json-reader.js";

export const API_HEADER = "Omnigraph-Http-Api";
export const API_VERSION = "0.14";
export const ACTOR_HEADER = "Omnigraph-If-Actor";
export const COMMIT_HEADER = "Omnigraph-If-Graph-Commit";
export const NDJSON = "application/x-ndjson";
export const ARROW_STREAM = "application/vnd.apache.arrow.stream";
/** An Arrow stream for each type, one after another. */
export const ARROW_STREAMS = "application/vnd.graphfeed.arrow-streams";
/** Typed pages of any number of types, which one graphfeed reads from another. */
export const TYPED_PAGE = "application/vnd.graphfeed.page";
export const GRAPH_ID = /^[\w-]{1,64}$/;

/** A table of a whole database has the id `<source>.<table>`. For any other id, there is no table. */
export function splitId(id: string): [source: string, table: string | undefined] {
  const dot = id.indexOf(".");
  return dot < 0 ? [id, undefined] : [id.slice(0, dot), id.slice(dot + 1)];
}
export const BEARER_TOKEN = /^[\x21-\x7e]+$/;
export const MAX_BODY_BYTES = 1 << 20;
export const MAX_LOAD_BYTES = 32 << 20;

type Action = "fix" | "refresh" | "retry" | "reconcile";

const OUTCOMES: Record<ErrorCode, readonly [status: number, action: Action]> = {
  bad_request: [400, "fix"],
  api_contract_mismatch: [400, "fix"],
  unauthorized: [401, "fix"],
  forbidden: [403, "refresh"],
  not_found: [404, "fix"],
  method_not_allowed: [405, "fix"],
  conflict: [409, "refresh"],
  branch_start_refusal: [409, "fix"],
  unattached_cannot_publish: [409, "fix"],
  precondition_failed: [412, "refresh"],
  change_feed_gap: [410, "refresh"],
  actor_mismatch: [412, "fix"],
  payload_too_large: [413, "fix"],
  unsupported_media_type: [415, "fix"],
  internal: [500, "refresh"],
  outcome_unknown: [500, "reconcile"],
  service_unavailable: [503, "retry"],
};

export interface ErrorBody extends ErrorDetails {
  readonly error: string;
  readonly code: ErrorCode;
  readonly disposition: { readonly effects: "none" | "unknown"; readonly action: Action };
}

export function isErrorCode(code: unknown): code is ErrorCode {
  return typeof code === "string" && Object.hasOwn(OUTCOMES, code);
}

export function statusOf(code: ErrorCode): number {
  return OUTCOMES[code][0];
}

export function errorBody({ message, code, details }: GraphfeedError): ErrorBody {
  const effects = code === "outcome_unknown" ? "unknown" : "none";
  return { error: message, code, disposition: { effects, action: OUTCOMES[code][1] }, ...details };
}

export function readParams(text = "{}"): JsonObject {
  try {
    const json = readJson(text);
    if (json instanceof Map) return json;
  } catch (error) {
    throw error instanceof JsonSyntaxError ? badRequest(`params is not valid JSON: ${error.message}`) : error;
  }
  throw badRequest("params must be a JSON object");
}

/** Its rows are JSON text already. */
export function readJsonText({ rows, ...rest }: { readonly rows: readonly string[] }): string {
  return `${JSON.stringify(rest).slice(0, -1)},"rows":[${rows.join(",")}]}`;
}

/** An error that a server answered. */
export class RemoteError extends GraphfeedError {
  constructor(
    readonly status: number,
    code: ErrorCode,
    message: string,
    details?: ErrorDetails,
  ) {
    super(code, message, details);
  }
}

/** The same error in words that know more of its setting, such as the name of the file that was being read. */
export function restated(error: GraphfeedError, message: string, details = error.details): GraphfeedError {
  const { code, cause } = error;
  return error instanceof RemoteError
    ? new RemoteError(error.status, code, message, details)
    : new GraphfeedError(code, message, details, { cause });
}

export function bodyTooLarge(limit: number, actual: number): GraphfeedError {
  const advice = limit === MAX_LOAD_BYTES ? "; split the file, or load it with --store, which has no such limit" : "";
  return overLimit(`a request body is at most ${limit >> 20} MiB here${advice}`, "request_body_bytes", limit, actual);
}
