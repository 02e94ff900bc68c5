/** Replaces the compiled typebox.js with a bundle, for the reason that typebox.ts gives. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;
const licence = readFileSync(join(here, "../../node_modules/typebox/license"), "utf8");

await build({
  absWorkingDir: here,
  entryPoints: ["typebox.ts"],
  outdir: "../../dist/connectors/typebox",
  banner: { js: `/*! This file includes TypeBox.\n\n${licence}*/` },
  bundle: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});
