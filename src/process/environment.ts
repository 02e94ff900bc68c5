/** A setting from the environment. `GRAPHFEED_<name>` wins over `OMNIGRAPH_<name>`, and an empty value is none. */
export function setting(name: string): string | undefined {
  return [process.env[`GRAPHFEED_${name}`], process.env[`OMNIGRAPH_${name}`]].find(
    (value) => value !== undefined && value !== "",
  );
}
