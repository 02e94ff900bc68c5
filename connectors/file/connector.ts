import { join } from "node:path";
import type { Connector } from "../connector.js";
import { closed, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { FileSink } from "./file-sink.js";

const shape = Type.Object({ path: Text }, closed);

export const fileConnector: Connector<Static<typeof shape>> = {
  name: "file",
  shape,

  locate(settings, { file }) {
    settings.path = file(settings.path);
  },

  forTable: ({ path }, suffix) => ({ path: join(path, `${suffix}.ndjson`) }),

  check: ({ path }, { claim }) => claim(["path"], path, "writes there"),

  open: ({ path }, { checkpoints }) => ({
    destination: path,
    connect: () => Promise.resolve(new FileSink(path, checkpoints())),
    usesState: true,
    locksItself: true,
  }),
};
