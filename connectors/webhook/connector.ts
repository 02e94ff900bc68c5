import { validateHeaderName, validateHeaderValue } from "node:http";
import { checkSetting, type Connector } from "../connector.js";
import { closed, Count, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { BatchSize } from "./batch-size.js";
import { keyOf } from "./signature.js";
import { WebhookSink } from "./webhook-sink.js";

const shape = Type.Object(
  {
    url: Text,
    secret: Type.Unsafe<string | string[]>({ type: ["string", "array"], items: Text, minItems: 1 }),
    headers: Type.Optional(Type.Record(Type.String(), Type.String())),
    timeout_ms: Count(1),
    batch_events: Count(1),
    batch_bytes: Count(1),
  },
  closed,
);

export const webhookConnector: Connector<Static<typeof shape>> = {
  name: "webhook",
  shape,

  /** No message repeats a value, since any of them may be a secret. */
  check({ url, secret, headers = {} }, checks) {
    const { refuse } = checks;
    if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol))
      refuse(["url"], "a webhook's url must start with http:// or https://");
    if (/%(?![0-9a-f]{2})/i.test(new URL(url).username + new URL(url).password))
      refuse(["url"], "in a password, write % as %25");
    if ([secret].flat().some((one) => keyOf(one) === undefined))
      refuse(
        ["secret"],
        'a secret must be whsec_ followed by base64. Make one with: echo "whsec_$(openssl rand -base64 32)"',
      );
    for (const [name, value] of Object.entries(headers)) {
      if (/^(webhook-|content-|transfer-encoding$|connection$)/i.test(name))
        refuse(["headers", name], `graphfeed sets ${name} itself`);
      checkSetting(checks, ["headers", name], () => {
        validateHeaderName(name);
        validateHeaderValue(name, value);
      });
    }
  },

  open({ url, secret, headers, timeout_ms: timeoutMs, batch_events, batch_bytes }, { checkpoints, commitOf }) {
    const keys = [secret].flat().flatMap((one) => keyOf(one) ?? []);
    const options = { url: new URL(url), keys, headers, timeoutMs, commitOf };
    const batchSize = new BatchSize(batch_events, batch_bytes);
    return {
      // The rest of an address is often a secret.
      destination: options.url.origin,
      connect: () => Promise.resolve(new WebhookSink(options, checkpoints(), batchSize)),
      usesState: true,
    };
  },
};
