/** Reads pages so that each change stays the text that the server wrote, with every digit. */
import { JsonReader } from "../../feed/values/json-reader.js";
import type { CommitChangesPage, DiffPage, FeedPage } from "../../feed/wire.js";
import type { Read, SinkPreview } from "./api.js";

export function readFeedPage(text: string): FeedPage {
  const reader = new JsonReader(text);
  return readWithList(reader, "blocks", () => readBlock(reader)) as FeedPage;
}

export function readCommitChangesPage(text: string): CommitChangesPage {
  return readBlock(new JsonReader(text)) as CommitChangesPage;
}

export function readDiffPage(text: string): DiffPage {
  const page = readBlock(new JsonReader(text)) as Omit<DiffPage, "changes"> & Partial<DiffPage>;
  return { ...page, changes: page.changes ?? [] };
}

export function readSinkPreview(text: string): SinkPreview {
  return readBlock(new JsonReader(text)) as SinkPreview;
}

export function readRows(text: string): Read {
  const reader = new JsonReader(text);
  return readWithList(reader, "rows", () => reader.raw()) as Read;
}

function readBlock(reader: JsonReader): object {
  return readWithList(reader, "changes", () => reader.raw());
}

/** An object with one list whose elements `element` reads. Its other members hold no large integer. */
function readWithList(reader: JsonReader, listKey: string, element: () => unknown): object {
  const members = new Map<string, unknown>();
  reader.members((key) => {
    if (key === listKey) {
      const list: unknown[] = [];
      reader.elements(() => list.push(element()));
      members.set(key, list);
    } else {
      members.set(key, JSON.parse(reader.raw()));
    }
  });
  return Object.fromEntries(members);
}
