/**
 * esbuild makes a chunk for each set of on-demand imports that share some code. That gives a small run ninety files,
 * and Node takes half a millisecond to load each. So this plugin lets an on-demand import that needs any module of a
 * group import the whole group, which then becomes one chunk.
 */
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** A group is what one of `roots` imports, less the earlier groups. `metafile` is from a build in `folder` without this plugin. */
export function fewerChunks(folder, { inputs }, roots) {
  const importsOf = (path, kind) => inputs[path].imports.filter((one) => one.kind === kind && !one.external);
  const reachedFrom = (root) => {
    const reached = new Set([root]);
    for (const path of reached) for (const one of importsOf(path, "import-statement")) reached.add(one.path);
    return reached;
  };
  const onDemand = new Set(
    Object.keys(inputs).flatMap((path) => importsOf(path, "dynamic-import").map((one) => one.path)),
  );

  const grouped = new Set();
  const groups = roots.map((root) => {
    // A root that is imported on demand may run the command, so no other import may bring it along.
    const group = [...reachedFrom(root)].filter((path) => !grouped.has(path) && !(path === root && onDemand.has(root)));
    for (const path of group) grouped.add(path);
    return group.filter((path) => !path.includes("node_modules") && !path.includes(":"));
  });

  return {
    name: "fewer-chunks",
    setup(builder) {
      builder.onLoad({ filter: /\.js$/, namespace: "file" }, ({ path: file }) => {
        const path = relative(folder, file).replaceAll("\\", "/");
        // A member that imported its own group would make a cycle.
        if (!onDemand.has(path) || grouped.has(path)) return undefined;
        const reached = reachedFrom(path);
        const last = groups.findLastIndex((group) => group.some((member) => reached.has(member)));
        const members = groups.slice(0, last + 1).flat();
        const imports = members.map((member) => `import ${JSON.stringify(join(folder, member))};`);
        return { contents: [readFileSync(file, "utf8"), ...imports].join("\n") };
      });
    },
  };
}
