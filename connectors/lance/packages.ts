/** In the command's bundle, src/cli/bundle.js replaces this file with one that loads both packages from a single file. */
import { createRequire } from "node:module";

/** Lance requires Arrow's CommonJS build, so an `import` of Arrow would load a second copy with classes of its own. */
export const loadPackage: (name: "@lancedb/lancedb" | "apache-arrow") => unknown = createRequire(import.meta.url);
