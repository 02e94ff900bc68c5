/** The keys under `sasl`. Each mechanism has its own. */

import type { SinkChecks } from "../connector.js";
import { closed, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";

const PASSWORD_MECHANISMS = ["plain", "scram-sha-256", "scram-sha-512"];

const inEitherCase = (names: string[]): Type.TEnum<string[]> =>
  Type.Enum([...names, ...names.map((name) => name.toUpperCase())]);

const Password = Type.Object({ mechanism: inEitherCase(PASSWORD_MECHANISMS), username: Text, password: Text }, closed);
const OAuth = Type.Object(
  {
    mechanism: inEitherCase(["oauthbearer"]),
    token_url: Text,
    client_id: Text,
    client_secret: Text,
    scope: Type.Optional(Text),
  },
  closed,
);
const AwsIam = Type.Object({ mechanism: inEitherCase(["aws-iam"]), region: Text }, closed);

export type OAuthSettings = Static<typeof OAuth>;
export type LoginSettings = Static<typeof Password> | OAuthSettings | Static<typeof AwsIam>;

export const Sasl = Type.Unsafe<LoginSettings>({
  ...Type.Object({ mechanism: inEitherCase([...PASSWORD_MECHANISMS, "oauthbearer", "aws-iam"]) }),
  // TypeBox says which key is wrong under `else`, but not under `then` or in a union.
  allOf: [Password, OAuth, AwsIam].map((shape) => ({
    if: { not: Type.Object({ mechanism: shape.properties.mechanism }) },
    else: shape,
  })),
});

/** No message repeats `token_url`, which may hold a secret. */
export function checkLogin(sasl: LoginSettings, usesTls: boolean, { refuse }: SinkChecks): void {
  if ("token_url" in sasl) {
    const url = URL.canParse(sasl.token_url) ? new URL(sasl.token_url) : undefined;
    if (url === undefined || !/^https?:$/.test(url.protocol))
      refuse(["sasl", "token_url"], "token_url must start with https:// or http://");
    else if (url.username !== "" || url.password !== "")
      refuse(["sasl", "token_url"], "token_url cannot hold a user or password; use client_id and client_secret");
  }
  if ("region" in sasl) {
    if (!/^[a-z]+(-[a-z]+)+-\d+$/.test(sasl.region))
      refuse(["sasl", "region"], "region must be the name of an AWS region, such as eu-west-1");
    if (!usesTls) refuse(["sasl", "mechanism"], "aws-iam needs TLS; set ssl: true beside sasl");
  }
}
