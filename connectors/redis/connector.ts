import { checkSetting, type Connector } from "../connector.js";
import { closed, Count, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { redisOrigin } from "./address.js";
import { RedisSink } from "./redis-sink.js";

const shape = Type.Object({ url: Text, stream: Type.Optional(Text), max_length: Count(1) }, closed);

export const redisConnector: Connector<Static<typeof shape>> = {
  name: "redis",
  shape,

  forTable: ({ stream, ...settings }, suffix) => ({ ...settings, stream: stream && `${stream}.${suffix}` }),

  check({ url, stream }, checks) {
    const origin = checkSetting(checks, ["url"], () => redisOrigin(url));
    const database = Number(new URL(url).pathname.slice(1));
    checks.claim(["stream"], JSON.stringify([origin, database, stream ?? checks.sink]), "writes to this stream");
  },

  open: ({ url, stream, max_length: maxLength }, { sink }) => ({
    destination: `${redisOrigin(url)}${new URL(url).pathname}, stream ${stream ?? sink}`,
    connect: () => Promise.resolve(new RedisSink(sink, { url, stream: stream ?? sink, maxLength })),
    volatilePlace: JSON.stringify([redisOrigin(url), new URL(url).pathname, stream]),
  }),
};
