import { checkSetting, type Connector } from "../connector.js";
import { closed, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { postgresPlace } from "./address.js";

const shape = Type.Object({ url: Text, schema: Type.Optional(Text) }, closed);

export const postgresConnector: Connector<Static<typeof shape>> = {
  name: "postgres",
  shape,
  keeps: "rows",

  check({ url, schema = "" }, checks) {
    checkSetting(checks, ["url"], () => postgresPlace(url));
    if (Buffer.byteLength(schema) > 63 || schema.includes("\0"))
      checks.refuse(["schema"], "a schema's name has at most 63 bytes, and no NUL");
  },

  open: ({ url, schema }, { sink }) => ({
    destination: `${postgresPlace(url)}${schema === undefined ? "" : `, schema ${schema}`}`,
    connect: async () => new (await import("./postgres-sink.js")).PostgresSink(sink, url, schema),
  }),
};
