import type { ShownImage, ShownType } from "../blocks.js";
import type { ImageField, ImageTypes } from "../wire.js";

export function imageTypes(type: ShownType): ImageTypes {
  const fieldsIn = ({ properties }: ShownImage): ImageField[] =>
    properties.map(({ name, type: of, required }) => ({ name, type: of, ...(required === true && { required }) }));
  const { kind, id, name, before, after } = type;
  const key = visibleKey(type);
  return { kind, id, name, ...(key && { key }), before: fieldsIn(before), after: fieldsIn(after) };
}

/** The type's key, if it consists of whole properties that both images have. */
export function visibleKey({ key, before, after }: ShownType): readonly string[] | undefined {
  const has = (image: ShownImage, part: string): boolean => image.properties.some(({ name }) => name === part);
  return key?.every((part) => has(before, part) && has(after, part)) === true ? key : undefined;
}
