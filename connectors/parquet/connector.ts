import type { Connector } from "../connector.js";
import { closed, Count, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";

const shape = Type.Object({ path: Text, max_file_bytes: Count(1, 1 << 30), max_file_seconds: Count(0) }, closed);

export const parquetConnector: Connector<Static<typeof shape>> = {
  name: "parquet",
  shape,
  keeps: "changes",

  locate(settings, { place }) {
    settings.path = place(settings.path);
  },

  check: () => undefined,

  open: ({ path, max_file_bytes: maxBytes = 128 << 20, max_file_seconds = 60 }, { sink }) => ({
    destination: path,
    connect: async () =>
      new (await import("./parquet-sink.js")).ParquetSink(sink, path, { maxBytes, maxMs: 1000 * max_file_seconds }),
  }),
};
