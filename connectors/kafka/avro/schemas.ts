/** The schemas that a sink writes with, by subject, and those that it meets in its topics, by id. */
import { quote } from "../../../feed/errors.js";
import { ifJson } from "../../../feed/replay/record-format.js";
import { type Json, readJson, writeJson } from "../../../feed/values/json-reader.js";
import { compile, type CompiledType } from "./avro-codec.js";
import type { AvroSchema } from "./avro-types.js";
import type { SchemaRegistry } from "./schema-registry.js";

export interface Registered {
  readonly id: number;
  readonly type: CompiledType;
}

/** `find` gives a schema that is not registered an id that no record has. `check` also asks whether it could be. */
export type Access = "register" | "find" | "check";

const NAMED_CHANGES = 20;

export class Schemas {
  private readonly bySubject = new Map<string, Registered>();
  private readonly byId = new Map<number, CompiledType | undefined>();

  constructor(
    private readonly registry: SchemaRegistry,
    private readonly access: Access,
  ) {}

  async of(subject: string, schema: AvroSchema): Promise<Registered> {
    const text = JSON.stringify(schema);
    let registered = this.bySubject.get(`${subject} ${text}`);
    if (registered === undefined) {
      registered = { type: compile(schema), id: await this.idOf(subject, text) };
      this.bySubject.set(`${subject} ${text}`, registered);
      this.byId.set(registered.id, registered.type);
    }
    return registered;
  }

  /** Undefined for an id that has not been learned, or that is not of an Avro schema. */
  typeOf(id: number | undefined): CompiledType | undefined {
    return id === undefined ? undefined : this.byId.get(id);
  }

  async learn(ids: Iterable<number | undefined>): Promise<void> {
    for (const id of ids) {
      if (id === undefined || id < 0 || this.byId.has(id)) continue;
      this.byId.set(id, compiledOrNot(await this.registry.schema(id)));
    }
  }

  private async idOf(subject: string, text: string): Promise<number> {
    const { registry, access } = this;
    const changeFrom = (earlier: string): string => changeText(earlier, text);
    if (access === "register") return registry.register(subject, text, changeFrom);
    if (access === "check") await registry.requireCompatible(subject, text, changeFrom);
    return (await registry.find(subject, text)) ?? -1 - this.bySubject.size;
  }
}

function compiledOrNot(text: string | undefined): CompiledType | undefined {
  try {
    return compile(JSON.parse(text ?? "") as AvroSchema);
  } catch {
    return undefined;
  }
}

function changeText(earlier: string, later: string): string {
  const [before, after] = [columnsIn(earlier), columnsIn(later)];
  const changes = [...new Set([...after.keys(), ...before.keys()])].flatMap((name) => {
    const [was, is] = [before.get(name), after.get(name)];
    if (was === is) return [];
    return `${quote(name)} ${was === undefined ? "is added" : is === undefined ? "is dropped" : `changes from ${was} to ${is}`}`;
  });
  return changes.length === 0 ? "no column changes" : changes.slice(0, NAMED_CHANGES).join(", ");
}

/** The type of each of a record's fields, or for an envelope of its rows' fields. */
function columnsIn(schema: string): Map<string, string> {
  const fieldsOf = (record: Json | undefined): Map<string, Json> => {
    const fields = record instanceof Map ? record.get("fields") : undefined;
    const objects = Array.isArray(fields) ? fields.filter((field) => field instanceof Map) : [];
    return new Map(
      objects.map((field) => {
        const [name, type = null] = [field.get("name"), field.get("type")];
        return [typeof name === "string" ? name : "", Array.isArray(type) ? (type.at(-1) ?? null) : type];
      }),
    );
  };
  const fields = fieldsOf(ifJson(() => readJson(schema)));
  const row = fields.has("source") && fields.has("op") ? fieldsOf(fields.get("before")) : fields;
  return new Map(Array.from(row, ([name, type]) => [name, writeJson(type)]));
}
