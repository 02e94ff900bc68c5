import type { Connector } from "../../connector.js";
import { closed, Text } from "../../typebox/settings.js";
import { type Static, Type } from "../../typebox/typebox.js";

const shape = Type.Object({ path: Text }, closed);

export const lanceConnector: Connector<Static<typeof shape>> = {
  name: "lancedb",
  shape,
  keeps: "rows",

  locate(settings, { place }) {
    settings.path = place(settings.path);
  },

  check({ path }, { refuse, database }) {
    if (path === database) refuse(["path"], "a mirror cannot be in its source's own database");
  },

  open: ({ path }, { sink }) => ({
    destination: path,
    connect: async (log) => new (await import("./lance-sink.js")).LanceSink(sink, path, (text) => log("warn", text)),
  }),
};
