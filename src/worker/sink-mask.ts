/** Applies a sink's `mask` to all that leaves for its output or its log: blocks, errors, and the ids in checkpoints. */
import { createCipheriv, createDecipheriv } from "node:crypto";
import { GraphfeedError, quote } from "../../feed/errors.js";
import type { Feed } from "../../feed/feed.js";
import type { Sink } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import type { MaskRequest } from "../../feed/view/filter.js";
import { Masker } from "../../feed/view/mask.js";

const SEALED = "sealed1-";
const CIPHER = "aes-256-gcm";
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

export class SinkMask extends Masker {
  constructor(
    private readonly names: readonly string[],
    secret: string,
  ) {
    super(secret);
  }

  get request(): MaskRequest {
    return { mask_names: this.names, mask_fingerprint: this.derived("fingerprint").toString("hex", 0, 8) };
  }

  feed(plain: Feed): Feed {
    const failed = (error: unknown): never => {
      throw this.error(error);
    };
    return {
      head: (branch) => plain.head(branch),
      poll: async (request, signal) => {
        const page = await plain.poll(request, signal).catch(failed);
        return { ...page, blocks: page.blocks.map((block) => this.block(block)) };
      },
      snapshot: async (request) => {
        const page = await plain.snapshot(request).catch(failed);
        return { ...page, block: this.block(page.block), types: page.types.map(this.type) };
      },
      diff: async (request) => {
        const page = await plain.diff(request).catch(failed);
        return { ...page, block: this.block(page.block) };
      },
      hold: plain.hold?.bind(plain),
      release: plain.release?.bind(plain),
      close: plain.close?.bind(plain),
    };
  }

  /**
   * A checkpoint inside a commit or a snapshot has a page token, which holds the next id. The output gets that token
   * encrypted. A sink that takes blocks never stops inside either.
   */
  sink(plain: Sink): Sink {
    if (plain.blocks !== undefined) return plain;
    const opened = (stored: string | undefined): string | undefined =>
      stored && withToken(stored, (token) => this.unsealed(token));
    return {
      splitBytes: plain.splitBytes,
      replay: plain.replay,
      get resumedEvents() {
        return plain.resumedEvents;
      },
      get progressed() {
        return plain.progressed;
      },
      open: async (afresh) => opened(await plain.open(afresh)),
      peek: async () => opened(await plain.peek()),
      deliver: (messages, checkpoint) =>
        plain.deliver(
          messages,
          withToken(checkpoint, (token) => this.sealed(token)),
        ),
      verify: plain.verify?.bind(plain),
      probe: plain.probe?.bind(plain),
      close: () => plain.close(),
    };
  }

  /** The source does not say whether the key is among what is masked, so an id in its errors always is. */
  private error(error: unknown): unknown {
    if (!(error instanceof GraphfeedError)) return error;
    const { duplicate_key, entity_id = duplicate_key?.id, ...details } = error.details;
    if (entity_id === undefined) return error;
    const message = error.message.replaceAll(quote(entity_id), `${quote(this.text(entity_id))} (masked)`);
    return new GraphfeedError(error.code, message, details);
  }

  /** The same token always gives the same text, since some outputs compare a repeated delivery with the first. */
  private sealed(token: string): string {
    const nonce = this.derived(`nonce ${token}`).subarray(0, NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.derived("checkpoint key"), nonce);
    const body = Buffer.concat([cipher.update(token), cipher.final()]);
    return SEALED + Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64url");
  }

  /** A token of another secret stays as it is, and the feed then rejects it. */
  private unsealed(token: string): string {
    if (!token.startsWith(SEALED)) return token;
    const bytes = Buffer.from(token.slice(SEALED.length), "base64url");
    try {
      const cipher = createDecipheriv(CIPHER, this.derived("checkpoint key"), bytes.subarray(0, NONCE_BYTES));
      cipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), cipher.final()]).toString();
    } catch {
      return token;
    }
  }
}

function withToken(checkpoint: string, convert: (token: string) => string): string {
  const members = membersOf(checkpoint);
  const token = members.get("page_token");
  return typeof token === "string"
    ? JSON.stringify(Object.fromEntries(members.set("page_token", convert(token))))
    : checkpoint;
}
