import type { Connector } from "../connector.js";
import { closed, Text } from "../typebox/settings.js";
import { type Static, Type } from "../typebox/typebox.js";
import { FileSink } from "./file-sink.js";

const shape = Type.Object({ path: Text }, closed);

export const fileConnector: Connector<Static<typeof shape>> = {
  name: "file",
  shape,

  locate(settings, absolutePath) {
    settings.path = absolutePath(settings.path);
  },

  check: ({ path }, { claim }) => claim(["path"], path, "writes there"),

  open: ({ path }, { checkpoints }) => ({
    connect: () => Promise.resolve(new FileSink(path, checkpoints())),
    usesState: true,
    locksItself: true,
  }),
};
