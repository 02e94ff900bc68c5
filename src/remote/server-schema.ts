/** Types for a server that sends values without them. All that such a server tells is the text of its newest schema. */
import type { Masks } from "../../feed/blocks.js";
import { GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { requireTypes } from "../../feed/paging/baseline.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import type { EntityType, Property } from "../../feed/source.js";
import { Filter } from "../../feed/view/filter.js";
import { masksOf } from "../../feed/view/mask.js";
import { type Meaning, meaningAt } from "../../feed/view/meaning.js";
import { qualifiedName } from "../../feed/wire.js";
import { restated } from "../client/protocol.js";
import { graphType, identifyType } from "../graph/schema/catalog.js";
import type { TypeDefinition } from "../graph/schema/definition.js";
import { parseSchema } from "../graph/schema/parse-schema.js";
import { renamedFrom } from "../graph/schema/plan.js";
import type { JsonChange } from "./json-rows.js";

export interface ServerType extends EntityType {
  /** What the reader's names stand for in the newest schema. */
  readonly meaning: Meaning;
  readonly masks: Masks | undefined;
}

export class ServerSchema {
  /** By a type's identity and the names of its properties, so that a later schema is never applied to an earlier shape. */
  private readonly seen = new Map<string, ServerType>();

  constructor(private readonly read: (branch: string | undefined) => Promise<{ readonly schema_source: string }>) {}

  /** The types as they are now. Their ids are their qualified names, since a schema's text has no others. */
  async types(scope: FeedScope): Promise<ServerType[]> {
    const [{ schema_source }, filter] = [await this.read(scope.branch), new Filter(scope)];
    const namings: EntityType[] = [];
    const meanings = definitionsIn(schema_source).map((definition) => {
      const { kind, name, properties, keyNames, idParts, endpointTypes } = graphType(identifyType("", "", definition));
      const type = { id: qualifiedName(definition), kind, name, properties, keyNames, idParts, endpointTypes };
      const own = declaredNamings(type, definition);
      namings.push(...own);
      return meaningUnder(filter, type, own);
    });
    const types = meanings.map((meaning) => {
      const masks = filter.masked.isEmpty ? undefined : masksOf(undefined, meaning, meanings);
      return { ...meaning.type, meaning, masks };
    });
    // The server knows types and properties only by name. After a rename, a filter would take nothing or hide nothing.
    try {
      requireTypes(scope.type, types);
      filter.requireNamesIn([{ pins: namings.map((type) => ({ type })) }]);
    } catch (error) {
      if (!(error instanceof GraphfeedError)) throw error;
      throw restated(
        error,
        `${error.message}. If it was renamed or dropped, correct the filter and take a new snapshot`,
      );
    }
    return types;
  }

  /** The type of a change in a commit. Its image may lack properties that were added later. */
  async typeOf(
    { type, before, after }: JsonChange,
    commitId: string,
    scope: FeedScope,
    { binding }: Filter,
  ): Promise<ServerType> {
    const names = new Set((after ?? before)?.properties.keys());
    const key = JSON.stringify([type, [...names].sort(), binding]);
    const known = this.seen.get(key);
    if (known !== undefined) return known;
    const now = (await this.types(scope)).find(({ id }) => id === qualifiedName(type));
    const properties = now?.properties.filter(({ name }) => names.has(name)) ?? [];
    if (now === undefined || properties.length < names.size) {
      const gone = now && [...names].find((name) => !properties.some((property) => property.name === name));
      const subject = gone === undefined ? type.name : `${type.name}.${gone}`;
      const message = `commit ${commitId} has changes to ${quote(subject)}, which the server's schema no longer describes`;
      throw schemaGap(new GraphfeedError("conflict", message), commitId, type.name);
    }
    const typed = { ...now, id: type.id, properties };
    this.seen.set(key, typed);
    return typed;
  }

  /** After a schema change, a name may stand for a property of another type. */
  forget(): void {
    this.seen.clear();
  }
}

/** Only a baseline gets past a schema change on such a server, so a sink treats it as a gap. */
export function schemaGap(error: GraphfeedError, commitId: string, typeName?: string): GraphfeedError {
  return restated(error, `${error.message}. Take a new baseline to continue`, {
    entity_id: error.details.entity_id,
    reason: "schema_boundary",
    remedy: { action: "baseline" },
    change_diff_refusal: { reason: "schema_boundary", graph_commit_id: commitId, type_name: typeName },
    change_feed_gap: { first_unreadable_commit_id: commitId },
  });
}

/** A type under each combination of its names and those that its `@rename_from` annotations give. */
function declaredNamings(type: EntityType, definition: TypeDefinition): EntityType[] {
  const former = type.properties.map((property, index) => ({
    ...property,
    name: renamedFrom(item(definition.properties, index)) ?? property.name,
  }));
  return [type.name, renamedFrom(definition) ?? type.name].flatMap((name) =>
    [type.properties, former].map((properties) => ({ ...type, name, properties })),
  );
}

/** A name applies to a property if it does so under any of the type's namings. */
function meaningUnder(filter: Filter, type: EntityType, namings: readonly EntityType[]): Meaning {
  const all = namings.map((naming) => meaningAt(filter, naming));
  const own = (meaning: Meaning, property: Property): Property =>
    item(type.properties, meaning.type.properties.indexOf(property));
  const union = (list: (meaning: Meaning) => readonly (Property | undefined)[]): Property[] =>
    all.flatMap((meaning) => list(meaning).flatMap((property) => (property ? own(meaning, property) : [])));
  const condition = all.find(({ where }) => where !== undefined)?.where?.condition;
  const bound = (index: number): Property | undefined =>
    union(({ where }) => (where?.condition === condition ? [where?.properties[index]] : []))[0];
  return {
    type,
    otherNames: [],
    excluded: union(({ excluded }) => excluded),
    included: all.some(({ included }) => included !== undefined) ? union(({ included = [] }) => included) : undefined,
    masked: union(({ masked }) => masked),
    where: condition && { condition, properties: condition.names.map((_, index) => bound(index)) },
  };
}

function definitionsIn(source: string): readonly TypeDefinition[] {
  try {
    return parseSchema(source).types;
  } catch (error) {
    throw new GraphfeedError(
      "api_contract_mismatch",
      `the server's schema cannot be read (${messageOf(error)}). If it serves a LanceDB table, upgrade its graphfeed`,
    );
  }
}
