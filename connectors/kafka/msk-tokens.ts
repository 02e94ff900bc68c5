/** Tokens for Amazon MSK's IAM login, signed with the credentials that AWS's default chain finds. */

import { messageOf } from "../../feed/errors.js";
import { NO_TOKEN, RequestFailure } from "./failures.js";
import type { Token, TokenSource } from "./token-cache.js";

export class MskTokens implements TokenSource {
  readonly name = "AWS's signer";
  readonly advice = "Check that region is the cluster's, and that the AWS identity is allowed kafka-cluster:Connect";

  constructor(private readonly region: string) {}

  async issue(): Promise<Token> {
    const { generateAuthToken } = await import("aws-msk-iam-sasl-signer-js");
    try {
      const { token, expiryTime } = await generateAuthToken({ region: this.region });
      return { value: token, expiresAt: expiryTime };
    } catch (error) {
      // The chain does not tell missing credentials from a service that is down, so both are retried.
      throw new RequestFailure(NO_TOKEN, `${this.name} gave no token: ${messageOf(error)}`);
    }
  }
}
