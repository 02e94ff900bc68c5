/** Where each known annotation may stand and what it takes. Unknown ones pass through unchanged. */

import { quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import type { Annotation } from "./definition.js";
import { schemaError } from "../../../feed/gq/place.js";
import { spellType } from "./spell-type.js";
import type { AnnotationSyntax, PropertySyntax } from "./syntax.js";

type Site = "type" | "node property" | "edge property";

interface KnownAnnotation {
  readonly sites: readonly Site[];
  readonly usage: string;
  readonly options?: readonly string[];
}

const ANYWHERE: readonly Site[] = ["type", "node property", "edge property"];
const KNOWN = new Map<string, KnownAnnotation>([
  ["description", { sites: ANYWHERE, usage: '@description("text")' }],
  ["instruction", { sites: ["type"], usage: '@instruction("text")' }],
  ["rename_from", { sites: ANYWHERE, usage: '@rename_from("previous name")' }],
  [
    "embed",
    { sites: ["node property"], usage: '@embed("property") or @embed("property", model="name")', options: ["model"] },
  ],
]);

export function resolveAnnotations(annotations: readonly AnnotationSyntax[], site: Site): Annotation[] {
  const seen = new Set<string>();
  return annotations.map((annotation) => {
    const { name, at, value, options } = annotation;
    const known = KNOWN.get(name);
    if (known !== undefined) {
      if (seen.has(name)) throw schemaError(at, `@${name} is given twice`);
      seen.add(name);
      checkKnown(annotation, known, site);
    }
    return {
      name,
      ...(value === undefined ? {} : { value: value.text }),
      ...(options.length === 0 ? {} : { options: options.map(([key, option]) => [key.text, option.text] as const) }),
    };
  });
}

function checkKnown({ name, at, value, options }: AnnotationSyntax, known: KnownAnnotation, site: Site): void {
  if (!known.sites.includes(site)) throw schemaError(at, `@${name} is allowed only on a ${known.sites.join(" or ")}`);
  if (value === undefined || value.form === "number") throw schemaError(value?.at ?? at, `expected ${known.usage}`);
  for (const [key, option] of options) {
    if (!known.options?.includes(key.text)) {
      const hint = didYouMean(key.text, known.options ?? []);
      throw schemaError(key.at, `@${name} has no option ${quote(key.text)}${hint}; expected ${known.usage}`);
    }
    if (option.form !== "string") throw schemaError(option.at, `expected ${known.usage}`);
  }
}

/** Takes a node's properties with its interfaces copied in, because a vector and its source may come from either. */
export function checkEmbeddings(typeName: string, properties: ReadonlyMap<string, PropertySyntax>): void {
  for (const property of properties.values()) {
    const embed = property.annotations.find(({ name }) => name === "embed");
    if (embed?.value === undefined) continue;
    if (property.type.form !== "vector") {
      throw schemaError({ ...embed.at, typeName }, `@embed needs a Vector property, not ${spellType(property)}`);
    }
    const at = { ...embed.value.at, typeName };
    const source = properties.get(embed.value.text);
    if (source === undefined) {
      const hint = didYouMean(embed.value.text, properties.keys());
      throw schemaError(at, `@embed names ${quote(embed.value.text)}, which is not a property of this type${hint}`);
    }
    if (source.type.form !== "scalar" || source.type.scalar !== "String") {
      throw schemaError(at, `@embed needs a String source, but ${quote(source.name.text)} is ${spellType(source)}`);
    }
  }
}
