import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/rig/longest-first.js";

export default defineConfig({
  // The build's bundle loads in a tenth of the time.
  resolve: {
    alias: [{ find: /^\..*\/typebox\.js$/, replacement: `${import.meta.dirname}/dist/connectors/typebox/typebox.js` }],
  },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/rig/global-setup.ts",
    sequence: { sequencer: LongestFirst },
    server: { deps: { external: [/\/dist\/connectors\/typebox\/typebox\.js$/] } },
    testTimeout: 300_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000 } },
    // One more than CI has cores, since many suites wait for a server.
    maxWorkers: 3,
    env: {
      // Node 20 parses these certificates at every start, and only the tests that install the package leave loopback.
      NODE_EXTRA_CA_CERTS: "",
      REGISTRY_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "",
      // An S3 client without a region or credentials would otherwise ask the cloud's metadata service for them.
      AWS_EC2_METADATA_DISABLED: "true",
    },
  },
});
