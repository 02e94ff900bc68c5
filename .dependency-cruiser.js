/** The folders of src/, lowest first. Each may import only from those before it. */
const LAYERS = "process client config policy push table graph import remote api app worker server cli".split(" ");

const oneWay = LAYERS.map((layer, index) => ({
  name: `${layer}-imports-only-from-below`,
  severity: "error",
  from: { path: `^src/${layer}/` },
  to: { path: "^src/", pathNot: `^src/(${LAYERS.slice(0, index + 1).join("|")})/` },
}));

/** Each outside system's packages, and the one folder of connectors/ that may import them. */
const confined = [
  ["lance", "(@lancedb|apache-arrow)", "lance"],
  ["kafkajs", "kafkajs", "kafka"],
  ["msk-signer", "aws-msk-iam-sasl-signer-js", "kafka"],
  ["ioredis", "ioredis", "redis"],
  ["avsc", "avsc", "kafka"],
  ["pg", "(pg|pg-copy-streams|@types/pg)", "postgres"],
  ["parquet", "parquet-wasm", "parquet"],
  ["aws", "@aws-sdk", "objects"],
].map(([name, packages, folder]) => ({
  name: `${name}-stays-in-its-connector`,
  severity: "error",
  from: { pathNot: `^connectors/${folder}/` },
  to: { path: `^node_modules/${packages}/` },
}));

export default {
  forbidden: [
    ...oneWay,
    {
      name: "src-has-no-loose-files",
      severity: "error",
      from: { path: "^src/[^/]+$", pathNot: "^src/index\\.ts$" },
      to: {},
    },
    {
      name: "feed-is-the-core",
      comment: "feed/ imports no other layer.",
      severity: "error",
      from: { path: "^feed/" },
      to: { path: "^(connectors|src)/" },
    },
    {
      name: "feed-does-no-io",
      comment: "feed/ uses only libraries and modules that do no I/O.",
      severity: "error",
      from: { path: "^feed/" },
      to: { pathNot: "^(feed/|node_modules/(@uwdata/flechette|fzstd|lru-cache)/|(node:)?(crypto|buffer)$)" },
    },
    {
      name: "connectors-know-no-application",
      severity: "error",
      from: { path: "^connectors/" },
      to: { path: "^src/" },
    },
    ...confined,
    {
      name: "typebox-comes-from-its-bundle",
      comment: "A direct import would load its 700 modules at every start.",
      severity: "error",
      from: { pathNot: "^connectors/typebox/" },
      to: { path: "node_modules/typebox/" },
    },
    {
      name: "client-has-no-native-dependency",
      severity: "error",
      from: { path: "^src/client/" },
      to: { path: "^(connectors|src/graph)/", reachable: true },
    },
    {
      name: "console-is-a-client",
      comment: "The console runs in a browser, and knows a server only by its public API.",
      severity: "error",
      from: { path: "^src/console/.*\\.tsx?$" },
      to: { pathNot: "^(src/(console|client)|feed)/|node_modules/(preact|diff)/" },
    },
    {
      name: "console-is-only-served",
      severity: "error",
      from: { pathNot: "^src/console/" },
      to: { path: "^src/console/" },
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true },
    },
    {
      name: "every-import-resolves",
      severity: "error",
      from: {},
      to: { couldNotResolve: true },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
    enhancedResolveOptions: {
      exportsFields: ["exports"],
      conditionNames: ["import", "require", "node", "default"],
    },
  },
};
