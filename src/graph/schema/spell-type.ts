import type { PropertyDefinition } from "./definition.js";

/** A property's type as a schema writes it. Two types are equal exactly when their spellings are. */
export function spellType({ type, nullable }: Pick<PropertyDefinition, "type" | "nullable">): string {
  const mark = nullable ? "?" : "";
  switch (type.form) {
    case "scalar":
      return `${type.scalar}${mark}`;
    case "list":
      return `[${type.scalar}]${mark}`;
    case "enum":
      return `enum(${type.members.join(", ")})${mark}`;
    case "vector":
      return `Vector(${type.size})${mark}`;
  }
}
