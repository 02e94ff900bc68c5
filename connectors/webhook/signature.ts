/** Standard Webhooks' symmetric signatures. */
import { createHmac } from "node:crypto";

/** Undefined unless it is base64, with or without `whsec_`. Node's decoder would skip what is not, and receivers do not. */
export function keyOf(secret: string): Buffer | undefined {
  const text = secret.trim().replace(/^whsec_/, "");
  const key = Buffer.from(text, "base64");
  return key.length > 0 && key.toString("base64").replace(/=+$/, "") === text.replace(/=+$/, "") ? key : undefined;
}

/** One signature for each key, so that a receiver can change over at its own pace. */
export function signedHeaders(keys: readonly Buffer[], id: string, body: Buffer): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const sign = (key: Buffer): string =>
    `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": keys.map(sign).join(" ") };
}
