/** How a request can fail, and what each failure means for the sink. */

import { type ErrorCode, type ErrorDetails, GraphfeedError } from "../../feed/errors.js";

/** The connection failed or timed out. The broker may have acted on the request, or may still do so. */
export const NO_ANSWER = "NO_ANSWER";
/** The answer was sound, but what was asked for is not there yet. */
export const NOT_READY = "NOT_READY";
/** No token could be had for a login. It does not count as passing, since quick repeats would flood the issuer. */
export const NO_TOKEN = "NO_TOKEN";
export const REFUSED_LOGIN = "SASL_AUTHENTICATION_FAILED";
/** One side does not accept the other's certificate. */
export const UNTRUSTED = "UNTRUSTED";
/** The cluster's policy forbids a new topic. The same code in answer to another request is not known to last. */
export const REFUSED_TOPIC = "REFUSED_TOPIC";

export interface FailureOptions extends ErrorOptions {
  /** What the user could look at. It ends the message. */
  readonly advice?: string | undefined;
  /** The connection was ready, so the request itself went unanswered. */
  readonly lost?: boolean;
  /** The right that the broker found missing, such as `Write on the topic "a"`. */
  readonly right?: string | undefined;
}

export class RequestFailure extends Error {
  override readonly name = "RequestFailure";

  /** `type` is one of those above, or a Kafka error as kafkajs spells it. */
  constructor(
    readonly type: string,
    message: string,
    readonly options: FailureOptions = {},
  ) {
    super(message, options);
  }
}

/** The failed request behind an error, if there is one. */
export function failureOf(error: unknown): RequestFailure | undefined {
  if (error instanceof RequestFailure) return error;
  return error instanceof Error ? failureOf(error.cause) : undefined;
}

/** Failures that usually pass within moments, and leave a transaction usable. */
const PASSING: ReadonlySet<string> = new Set([
  NO_ANSWER,
  NOT_READY,
  "BROKER_NOT_AVAILABLE",
  "CONCURRENT_TRANSACTIONS",
  "FENCED_LEADER_EPOCH",
  "GROUP_COORDINATOR_NOT_AVAILABLE",
  "GROUP_LOAD_IN_PROGRESS",
  "KAFKA_STORAGE_ERROR",
  "LEADER_NOT_AVAILABLE",
  "NETWORK_EXCEPTION",
  "NOT_CONTROLLER",
  "NOT_COORDINATOR_FOR_GROUP",
  "NOT_ENOUGH_REPLICAS",
  "NOT_ENOUGH_REPLICAS_AFTER_APPEND",
  "NOT_LEADER_FOR_PARTITION",
  "OFFSET_NOT_AVAILABLE",
  "REPLICA_NOT_AVAILABLE",
  "REQUEST_TIMED_OUT",
  "UNKNOWN_LEADER_EPOCH",
  "UNKNOWN_TOPIC_OR_PARTITION",
]);

/** Failures that are known to last until somebody changes a setting, with the code and reason of each. */
const LASTING: ReadonlyMap<string, readonly [ErrorCode, string]> = new Map([
  [REFUSED_LOGIN, ["unauthorized", "login_refused"]],
  [UNTRUSTED, ["unauthorized", "untrusted_certificate"]],
  ["ILLEGAL_SASL_STATE", ["unauthorized", "login_refused"]],
  ["UNSUPPORTED_SASL_MECHANISM", ["unauthorized", "login_refused"]],
  ["CLUSTER_AUTHORIZATION_FAILED", ["forbidden", "missing_right"]],
  ["TOPIC_AUTHORIZATION_FAILED", ["forbidden", "missing_right"]],
  ["TRANSACTIONAL_ID_AUTHORIZATION_FAILED", ["forbidden", "missing_right"]],
  ["INVALID_CONFIG", ["bad_request", "topic_refused"]],
  ["INVALID_PARTITIONS", ["bad_request", "topic_refused"]],
  ["INVALID_TOPIC_EXCEPTION", ["bad_request", "topic_refused"]],
  [REFUSED_TOPIC, ["bad_request", "topic_refused"]],
  ["INVALID_TRANSACTION_TIMEOUT", ["bad_request", "transaction_timeout_refused"]],
  ["UNSUPPORTED_FOR_MESSAGE_FORMAT", ["bad_request", "unsupported_broker"]],
  ["UNSUPPORTED_VERSION", ["bad_request", "unsupported_broker"]],
]);

export function isPassing(failure: RequestFailure): boolean {
  return PASSING.has(failure.type);
}

export function isLasting(failure: RequestFailure): boolean {
  return LASTING.has(failure.type);
}

/** A failure that is not known to last is worth a new start, which is always safe: it fences, then reads the checkpoint. */
export function errorOf(failure: RequestFailure, context: string): GraphfeedError {
  const [code, reason] = LASTING.get(failure.type) ?? ["service_unavailable", "kafka_unavailable"];
  const { advice } = failure.options;
  const message = `${context}${failure.message}${advice === undefined ? "" : `. ${advice}`}`;
  const details: ErrorDetails = isLasting(failure) ? { reason } : { reason, remedy: { action: "retry" } };
  return new GraphfeedError(code, message, details, { cause: failure });
}
