import { createRequire } from "node:module";
import type * as Lance from "@lancedb/lancedb";
import type * as Arrow from "apache-arrow";

// Both load on first use: they take a third of a second, and a poll of small commits needs neither. Lance requires
// Arrow's CommonJS build, so an `import` of Arrow would load a second copy with classes of its own.
const require = createRequire(import.meta.url);

export function lance(): typeof Lance {
  return require("@lancedb/lancedb") as typeof Lance;
}

export function arrow(): typeof Arrow {
  return require("apache-arrow") as typeof Arrow;
}
