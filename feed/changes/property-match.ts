import type { Kinship, Pin, Property, Source } from "../source.js";

export async function matchProperties(source: Source, from: Pin, to: Pin): Promise<Kinship> {
  return source.match?.(from, to) ?? { match: matchBy("id", from.type.properties, to.type.properties) };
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
