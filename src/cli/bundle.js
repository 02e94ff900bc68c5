/**
 * Makes the command, dist/src/cli/main.js, from the compiled code. Loading hundreds of small modules would take longer
 * than most commands' own work. Whatever the program imports on demand stays in a chunk of its own.
 */
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { isAbsolute, join, relative } from "node:path";
import { build } from "esbuild";
import { fewerChunks } from "./fewer-chunks.js";

/** The packages that a small run needs. Any other is loaded from where it is installed. */
const BUNDLED = ["@uwdata/flechette", "commander", "fzstd", "lru-cache", "ulid"];
/** Nearly every run needs these modules with all that they import. */
const LOADED_WHOLE = ["program.js", "../api/source-api.js"];

const folder = join(import.meta.dirname, "../../dist/src/cli");
const common = { absWorkingDir: folder, bundle: true, platform: "node", metafile: true, logLevel: "warning" };

/** Replaces each import whose path matches, and for which `contentsOf` has some, with that code. */
function replacing(name, filter, contentsOf) {
  return {
    name,
    setup(builder) {
      builder.onResolve({ filter }, (asked) => {
        const contents = contentsOf(asked);
        return contents && { namespace: name, path: asked.path, pluginData: contents };
      });
      builder.onLoad({ filter: /./, namespace: name }, ({ pluginData }) => ({ contents: pluginData }));
    },
  };
}

const isOfPackage = (file) => relative(folder, file).includes("node_modules");
const otherPackages = {
  name: "other-packages",
  setup(builder) {
    builder.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      // What a bundled package imports need not be installed where the bundle would look for it.
      const isBundled = BUNDLED.includes(path) || isAbsolute(path) || isOfPackage(importer);
      return isBundled ? undefined : { external: true };
    });
  },
};

// The entry is read from its source, since the bundle replaces its compiled file.
const compiledProgram = {
  name: "compiled-program",
  setup: (builder) => builder.onResolve({ filter: /^\.\/program\.js$/ }, () => ({ path: join(folder, "program.js") })),
};

// An ES module has no `require`, with which commander asks for Node's own modules.
const requiredBuiltins = replacing("builtin", /^[^./]/, ({ kind, path }) =>
  kind === "require-call" && isBuiltin(path) ? `module.exports = process.getBuiltinModule("${path}");` : undefined,
);

const lanceFromOneFile = replacing("lance", /\/packages\.js$/, ({ resolveDir }) =>
  resolveDir === join(folder, "../../connectors/lance")
    ? `import { createRequire } from "node:module";
       export const loadPackage = (name) => createRequire(import.meta.url)("./lance.cjs")[name];`
    : undefined,
);

// Lance's loader of its native library finds that beside itself, so it must run from where it is installed.
const installedNativeLibrary = replacing(
  "native",
  /^\.\.?\/native(\.js)?$/,
  () => `module.exports = require(require.resolve("@lancedb/lancedb").replace(/index\\.js$/, "native.js"));`,
);

const command = {
  ...common,
  entryPoints: [join(import.meta.dirname, "main.ts")],
  outdir: ".",
  // The chunks lie as deep as src/server/routes/, which finds the console's files by a relative path.
  chunkNames: "chunks/[name]-[hash]",
  splitting: true,
  format: "esm",
  mainFields: ["module", "main"],
  plugins: [compiledProgram, requiredBuiltins, otherPackages, lanceFromOneFile],
};
const { metafile } = await build({ ...command, write: false });

rmSync(join(folder, "chunks"), { recursive: true, force: true });
const builds = await Promise.all([
  build({ ...command, plugins: [...command.plugins, fewerChunks(folder, metafile, LOADED_WHOLE)] }),
  build({
    ...common,
    stdin: {
      contents: `exports["@lancedb/lancedb"] = require("@lancedb/lancedb");
                 exports["apache-arrow"] = require("apache-arrow");`,
      resolveDir: folder,
    },
    outfile: "chunks/lance.cjs",
    format: "cjs",
    minifyWhitespace: true,
    lineLimit: 200,
    logOverride: { "require-resolve-not-external": "silent" },
    // Lance loads these only to compute embeddings.
    external: ["openai", "@huggingface/transformers"],
    plugins: [installedNativeLibrary],
  }),
]);
chmodSync(join(folder, "main.js"), 0o755);
writeFileSync(join(folder, "THIRD-PARTY-NOTICES.txt"), noticesOf(builds));

/** The licence and the notices of each package that has code in these bundles. */
function noticesOf(bundles) {
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...packages].sort().map((path) => {
    const read = (file) => readFileSync(join(folder, path, file), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const files = readdirSync(join(folder, path)).filter((file) => /^(licen[cs]e|notice|copyright)/i.test(file));
    if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be bundled`);
    return [`======== ${name} ${version} (${license})`, ...files.map(read)].join("\n\n");
  });
  return ["The files in chunks/ include code of these packages.", ...notices].join("\n\n");
}
