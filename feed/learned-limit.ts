/** Trying a larger size costs a refused request, so it is done only after this many that passed. */
const PASSES_BEFORE_GROWTH = 32;

/** How large a request may be, for a receiver that shows its limit only by failing on larger ones. */
export class LearnedLimit {
  private current: number;
  private passes = 0;

  constructor(private readonly most: number) {
    this.current = most;
  }

  get bytes(): number {
    return this.current;
  }

  refused(bytes: number): void {
    this.current = Math.min(this.current, Math.ceil(bytes / 2));
    this.passes = 0;
  }

  passed(bytes: number): void {
    if (2 * bytes <= this.current || ++this.passes < PASSES_BEFORE_GROWTH) return;
    this.current = Math.min(this.most, 2 * this.current);
    this.passes = 0;
  }
}
