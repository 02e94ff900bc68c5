/** Reads graphfeed's own events back from a topic. */
import type { Content } from "../sink.js";
import { readJson } from "../values/json-reader.js";
import { eventEnding, qualifiedName } from "../wire.js";
import {
  columnTexts,
  type Correction,
  ifJson,
  type Image,
  type Occasion,
  rawMembers,
  type RecordFormat,
  REFERENCE,
  UNREADABLE,
  withoutMembers,
} from "./record-format.js";

/** An image's shape is its event's `type`. */
export class StoredEvents implements RecordFormat {
  readonly hasMarkers = true;

  /** With `routed`, all types share a topic, and a key is `<kind>/<Type>/<id>`. */
  constructor(private readonly routed: boolean) {}

  entityOf(key: Buffer): ReturnType<RecordFormat["entityOf"]> {
    if (!this.routed) return { id: String(key) };
    const [, kind, name = "", id = ""] = /^(node|edge)\/([^/]+)\/(.*)$/s.exec(String(key)) ?? [];
    return kind === "node" || kind === "edge" ? { id, type: { kind, name } } : undefined;
  }

  imageOf(value: string | Buffer): Image | undefined {
    const members = rawMembers(String(value));
    const [shape, text] = [members.get("type"), members.get("after")];
    if (members.get("op") === '"delete"') return undefined;
    if (members.has("truncated")) return REFERENCE;
    return shape === undefined || text === undefined ? UNREADABLE : { shape, text };
  }

  columnsOf({ text }: Image): Map<string, string> | undefined {
    const image = ifJson(() => readJson(text));
    if (!(image instanceof Map)) return undefined;
    const [properties, endpoints = []] = [columnTexts(image.get("properties")), columnTexts(image.get("endpoints"))];
    return properties && new Map([...endpoints, ...properties]);
  }

  without({ shape, text }: Image, columns: readonly string[]): Image {
    const members = rawMembers(text);
    const endpoints = members.has("endpoints") ? `,"endpoints":${members.get("endpoints") ?? ""}` : "";
    return { shape, text: `{"properties":${withoutMembers(members.get("properties") ?? "", columns)}${endpoints}}` };
  }

  correct(
    { type, id, op, before, after, changed, isLast }: Correction,
    { cause, types, listsChanged }: Occasion,
  ): Content {
    const present = types.find(({ kind, name }) => kind === type.kind && name === type.name);
    // A type that lives on under another name must not lose its rows at a consumer that goes by type ids.
    const stored = before && rawMembers(before.shape).get("id");
    const livesOn = types.some((other) => JSON.stringify(other.id) === stored);
    const typeId =
      stored === undefined || livesOn || present ? JSON.stringify(present?.id ?? qualifiedName(type)) : stored;
    const members = [
      `"kind":"${type.kind}","type":{"id":${typeId},"name":${JSON.stringify(type.name)}}`,
      `"id":${JSON.stringify(id)},"op":"${op}"`,
      op === "update" && listsChanged ? `"changed":${JSON.stringify(changed)}` : [],
      before === undefined ? [] : `"before":${before.text}`,
      after === undefined ? [] : `"after":${after.text}`,
      (before ?? after) ? [] : '"truncated":true',
    ];
    return { json: `{${members.flat().join(",")}${eventEnding(cause, isLast)}` };
  }
}
