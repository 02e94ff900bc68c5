import { GraphfeedError } from "../../feed/errors.js";
import type { TablePin } from "./table-pin.js";

export function needsNewerLance({ state, type }: TablePin, features: readonly string[]): GraphfeedError {
  return new GraphfeedError(
    "conflict",
    `${state} of table ${type.name} cannot be read: it uses a feature of Lance that this graphfeed lacks ` +
      `(${features.join(", ")}). Upgrade graphfeed to continue`,
    { reason: "newer_format", remedy: { action: "upgrade" } },
  );
}
