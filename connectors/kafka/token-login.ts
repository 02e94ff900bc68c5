/**
 * The OAUTHBEARER exchange (RFC 7628). A broker refuses a token by answering with a challenge. kafkajs's own login
 * does not read the answer, so there a refusal would only show as ILLEGAL_SASL_STATE on the next request.
 */

import kafkajs, { type AuthenticationProviderArgs, type Mechanism } from "kafkajs";
import tokenRequest from "kafkajs/src/protocol/sasl/oauthBearer/request.js";
import { NO_ANSWER, REFUSED_LOGIN, RequestFailure } from "./failures.js";
import type { Token, TokenCache } from "./token-cache.js";

type Send = AuthenticationProviderArgs["saslAuthenticate"];

/** The challenge comes after its length. */
const LENGTH_BYTES = 4;

/** For one connection. `close` ends it, since a broker takes no more requests after half a login. */
export function tokenLogin(tokens: TokenCache, broker: string, close: () => void): Mechanism {
  let isRenewal = false;
  const logIn = async (send: Send): Promise<void> => {
    const token = await tokens.current();
    const refusal = await offer(token, send);
    if (refusal === undefined) {
      token.accepted = isRenewal = true;
      return;
    }
    tokens.discard(token);
    const { name, advice } = tokens.source;
    const message = `${broker} refuses the token from ${name}: ${refusal.replaceAll(token.value, "<token>")}`;
    // A token can be revoked, and a renewal cannot change the principal. Only a new token on a new connection decides.
    throw new RequestFailure(isRenewal || token.accepted === true ? NO_ANSWER : REFUSED_LOGIN, message, { advice });
  };
  return {
    mechanism: "oauthbearer",
    authenticationProvider: ({ saslAuthenticate }) => ({
      authenticate: () =>
        logIn(saslAuthenticate).catch((error: unknown) => {
          close();
          throw error;
        }),
    }),
  };
}

/** Returns the broker's reason, if it refuses the token. */
async function offer({ value }: Token, send: Send): Promise<string | undefined> {
  try {
    const challenge = await send({
      request: await tokenRequest({}, { value }),
      response: { decode: (bytes) => bytes, parse: (bytes) => bytes.toString("utf8", LENGTH_BYTES) },
    });
    return typeof challenge === "string" && challenge !== "" ? challenge : undefined;
  } catch (error) {
    if (error instanceof kafkajs.KafkaJSProtocolError && error.type === REFUSED_LOGIN) return error.message;
    throw error;
  }
}
