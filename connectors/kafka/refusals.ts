/** Words a broker's error code. Kafka has one code for every missing right, so only the request tells which it is. */

import protocolErrors from "kafkajs/src/protocol/error.js";
import { quote } from "../../feed/errors.js";
import { REFUSED_TOPIC, RequestFailure } from "./failures.js";

/** What a request needs under ACLs: `operation` on the topic, and Write on the transactional id. */
export interface Need {
  readonly topic?: string;
  readonly operation?: string;
  readonly transactionalId?: string;
}

/** `place` starts the message. */
export function refusalOf(code: number, need: Need, place = ""): RequestFailure {
  const { type, message } = protocolErrors.createErrorFromCode(code);
  const right = missingRight(type, need);
  if (right !== undefined)
    return new RequestFailure(type, `the login lacks the permission ${right} (${type})`, { right });
  const advice =
    type === "INVALID_TRANSACTION_TIMEOUT" ? "Lower transaction_timeout_ms, or raise the broker's limit" : undefined;
  return new RequestFailure(type, `${place}${message} (${type})`, { advice });
}

/** Why a topic was not created. Only the broker's own message says what its policy wants. */
export function topicRefusalOf(code: number, topic: string, brokerMessage: string | null): RequestFailure {
  const { type, message, options } = refusalOf(code, { topic, operation: "Create" });
  const said = options.right === undefined && brokerMessage ? `${brokerMessage} (${type})` : message;
  return new RequestFailure(type === "POLICY_VIOLATION" ? REFUSED_TOPIC : type, said, options);
}

function missingRight(type: string, { topic, operation, transactionalId }: Need): string | undefined {
  if (type === "TOPIC_AUTHORIZATION_FAILED" && topic !== undefined && operation !== undefined)
    return `${operation} on the topic ${quote(topic)}`;
  if (type === "TRANSACTIONAL_ID_AUTHORIZATION_FAILED" && transactionalId !== undefined)
    return `Write on the transactional id ${quote(transactionalId)}`;
  return undefined;
}
