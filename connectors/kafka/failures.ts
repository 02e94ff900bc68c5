/** How a request can fail, and what each failure means for the sink. */

import type { ErrorCode } from "../../feed/errors.js";

/** The connection failed or timed out. The broker may have acted on the request, or may still do so. */
export const NO_ANSWER = "NO_ANSWER";
/** The answer was sound, but what was asked for is not there yet. */
export const NOT_READY = "NOT_READY";
export const REFUSED_LOGIN = "SASL_AUTHENTICATION_FAILED";
/** One side does not accept the other's certificate. */
export const UNTRUSTED = "UNTRUSTED";

export class RequestFailure extends Error {
  override readonly name = "RequestFailure";

  /** `type` is one of those above, or a Kafka error as kafkajs spells it. */
  constructor(
    readonly type: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The type of the failed request behind an error, if there is one. */
export function failureType(error: unknown): string | undefined {
  if (error instanceof RequestFailure) return error.type;
  return error instanceof Error ? failureType(error.cause) : undefined;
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

/** Failures that last until somebody changes a setting. */
const LASTING: ReadonlyMap<string, ErrorCode> = new Map([
  [REFUSED_LOGIN, "unauthorized"],
  [UNTRUSTED, "unauthorized"],
  ["ILLEGAL_SASL_STATE", "unauthorized"],
  ["UNSUPPORTED_SASL_MECHANISM", "unauthorized"],
  ["CLUSTER_AUTHORIZATION_FAILED", "forbidden"],
  ["TOPIC_AUTHORIZATION_FAILED", "forbidden"],
  ["TRANSACTIONAL_ID_AUTHORIZATION_FAILED", "forbidden"],
  ["INVALID_CONFIG", "bad_request"],
  ["INVALID_PARTITIONS", "bad_request"],
  ["INVALID_RECORD", "bad_request"],
  ["INVALID_REPLICATION_FACTOR", "bad_request"],
  ["INVALID_REQUEST", "bad_request"],
  ["INVALID_TIMESTAMP", "bad_request"],
  ["INVALID_TOPIC_EXCEPTION", "bad_request"],
  ["INVALID_TRANSACTION_TIMEOUT", "bad_request"],
  ["POLICY_VIOLATION", "bad_request"],
  ["UNSUPPORTED_FOR_MESSAGE_FORMAT", "bad_request"],
  ["UNSUPPORTED_VERSION", "bad_request"],
]);

export function isPassing(failure: RequestFailure): boolean {
  return PASSING.has(failure.type);
}

/** Any other failure is worth a new start, which is always safe: it fences, then reads the checkpoint again. */
export function codeOf(failure: RequestFailure): ErrorCode {
  return LASTING.get(failure.type) ?? "service_unavailable";
}
