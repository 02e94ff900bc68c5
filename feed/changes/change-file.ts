import type { ImageField, ImageTypes } from "../encode/image-types.js";
import { ArrowFile } from "../values/arrow-file.js";
import { memberOf } from "../values/cell-reader.js";
import type { Json } from "../values/json-reader.js";
import { STRING, type StructField } from "../values/value-type.js";

/** One type's changes, in the columns `_op`, `_commit`, `_id`, `before` and `after`. */
export class ChangeFile extends ArrowFile {
  constructor(readonly types: ImageTypes) {
    const ends = (types.kind === "edge" ? ["from", "to"] : []).map((name) => ({ name, type: STRING }));
    const image = (name: string, fields: readonly ImageField[]): StructField => ({
      name,
      type: { kind: "struct", fields: [...ends, ...fields] },
    });
    const own = ["_op", "_commit", "_id"].map((name) => ({ name, type: STRING, required: true }));
    super([...own, image("before", types.before), image("after", types.after)], {
      "graphfeed.kind": types.kind,
      "graphfeed.type": types.name,
    });
  }

  addChange(commitId: string, change: Json): void {
    const [before = null, after = null] = ["before", "after"].map((side) => flattened(memberOf(change, side)));
    this.add([memberOf(change, "op"), commitId, memberOf(change, "id"), before, after]);
  }
}

/** No edge has a property with an endpoint's name. */
function flattened(image: Json): Json {
  const [properties, endpoints] = [memberOf(image, "properties"), memberOf(image, "endpoints")];
  return properties instanceof Map && endpoints instanceof Map ? new Map([...endpoints, ...properties]) : properties;
}
