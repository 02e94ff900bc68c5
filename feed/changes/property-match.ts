import type { Pin, Property, PropertyMatch, Source } from "../source.js";

export async function matchProperties(source: Source, from: Pin, to: Pin): Promise<PropertyMatch> {
  return source.match?.(from, to) ?? matchBy("id", from.type.properties, to.type.properties);
}

export function matchBy(
  trait: "id" | "name",
  from: readonly Property[],
  to: readonly Property[],
): Map<Property, Property> {
  const earlier = new Map(from.map((property) => [property[trait], property]));
  const match = new Map<Property, Property>();
  for (const property of to) {
    const partner = earlier.get(property[trait]);
    if (partner !== undefined) match.set(property, partner);
  }
  return match;
}
