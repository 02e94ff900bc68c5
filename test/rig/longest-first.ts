import { relative } from "node:path";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Those with the shared broker stand together, so that it starts once. */
const FIRST = [
  "test/sinks/soak.test.ts",
  "test/install/package.test.ts",
  "test/sinks/conformance.test.ts",
  "test/kafka/",
  "test/guides",
  "test/manual",
  "test/console/sinks.test.ts",
  "test/sinks/mirror-conformance.test.ts",
  "test/python.test.ts",
  "test/mirrors/",
  "test/deploy/",
  "test/fuzz/openapi.test.ts",
  "test/console/",
  "test/s3/",
  "test/faults/",
  "test/remote/",
  "test/cli/",
];

/** Vitest takes a file's size for its duration until it has run it, and would leave the soak to run alone at the end. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => {
      const at = FIRST.findIndex((start) => relative(this.ctx.config.root, moduleId).startsWith(start));
      return at === -1 ? FIRST.length : at;
    };
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
