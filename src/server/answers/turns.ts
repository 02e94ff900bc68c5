/** Bounds the answers that are being made at once. A turn never waits for a reader, so the queue always moves. */

export const TURNS = 24;
/** A crowd that never ends must not stop all work, so one turn starts after this many connections in a row. */
const CONNECTIONS_FIRST = 256;

interface Lane {
  running: number;
  readonly waiting: (() => void)[];
}

export class Turns {
  private free = TURNS;
  /** The lane that was served last comes last. */
  private readonly lanes = new Map<string, Lane>();
  private scheduled = false;
  private accepting = false;
  private connections = 0;

  /**
   * Node accepts one connection each time round its event loop. If a page were made each time too, a probe that
   * connects behind a crowd would wait for all of their pages. So no turn starts while connections keep coming.
   */
  noteConnection(): void {
    this.accepting = ++this.connections % CONNECTIONS_FIRST !== 0;
    this.schedule();
  }

  /** Returns the way to end the turn, which may be called more than once. Turns of one lane come in order. */
  async take(name: string): Promise<() => void> {
    const lane = this.lanes.get(name) ?? { running: 0, waiting: [] };
    this.lanes.set(name, lane);
    if (!this.scheduled && lane.waiting.length === 0 && this.hasRoom(lane)) this.start(lane);
    else await new Promise<void>((resolve) => lane.waiting.push(resolve));
    let ended = false;
    return () => {
      if (ended) return;
      ended = true;
      this.free++;
      if (--lane.running === 0 && lane.waiting.length === 0) this.lanes.delete(name);
      if (this.lanes.size > 0) this.schedule();
    };
  }

  /** A lane gets at most two thirds of what the others leave, so that slow work in one cannot hold up the rest. */
  private hasRoom(lane: Lane): boolean {
    return lane.running < 2 * this.free;
  }

  private start(lane: Lane): void {
    this.free--;
    lane.running++;
  }

  /** One at a time, with other requests let in between. Pages that are made from memory would never yield to a probe. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      const again = this.accepting || this.startNext();
      this.accepting = this.scheduled = false;
      if (again) this.schedule();
    });
  }

  private startNext(): boolean {
    for (const [name, lane] of this.lanes) {
      if (lane.waiting.length === 0 || !this.hasRoom(lane)) continue;
      this.lanes.delete(name);
      this.lanes.set(name, lane);
      this.start(lane);
      lane.waiting.shift()?.();
      return true;
    }
    return false;
  }
}
