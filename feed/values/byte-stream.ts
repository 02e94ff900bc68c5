/** Chunks that can be looked at before they are read, and read by count. */
export class ByteStream implements AsyncIterable<Buffer> {
  private held: Buffer = Buffer.alloc(0);
  private readonly chunks: AsyncIterator<Buffer>;

  constructor(chunks: AsyncIterable<Buffer>) {
    this.chunks = chunks[Symbol.asyncIterator]();
  }

  /** Fewer bytes only at the end. */
  async peek(count: number): Promise<Buffer> {
    const parts = [this.held];
    for (let size = this.held.length; size < count;) {
      const next = await this.chunks.next();
      if (next.done === true) break;
      parts.push(next.value);
      size += next.value.length;
    }
    if (parts.length > 1) this.held = Buffer.concat(parts);
    return this.held.subarray(0, count);
  }

  async take(count: number): Promise<Buffer> {
    const bytes = await this.peek(count);
    this.held = this.held.subarray(bytes.length);
    return bytes;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    yield await this.take(this.held.length);
    yield* { [Symbol.asyncIterator]: () => this.chunks };
  }
}
