/** What a transaction waits for each busy partition, so that they share from about 660 down to 110 transactions a second. */
const [LEAST_SHARE_MS, MOST_SHARE_MS] = [1.5, 9];
const SHARE_STEP = 1.25;
/** Above this share of the time at work, a transaction delays more events than it hastens. */
const STRAINED_FROM = 0.75;
const LONGEST_GAP_MS = 50;
const ROUND_MS = 2 * LONGEST_GAP_MS;

/**
 * Says when a partition's next transaction pays. One costs three requests and a marker on each topic, however little it
 * holds, so an instance's partitions share a rate, which falls while it is strained. One with a backlog fills a large one.
 */
export class CommitPace {
  /** When each busy partition last started a transaction, earliest first. */
  private readonly started = new Map<number, number>();
  private shareMs = LEAST_SHARE_MS;
  private round = { at: -Infinity, workedMs: 0 };

  /** `workedMs` gives how long the event loop has been at work so far. */
  constructor(private readonly workedMs: () => number = () => performance.eventLoopUtilization().active) {}

  noteStart(partition: number, now: number): void {
    if (now - this.round.at >= ROUND_MS) this.endRound(now);
    this.started.delete(partition);
    this.started.set(partition, now);
    for (const [each, at] of this.started) {
      if (at >= now - ROUND_MS) return;
      this.started.delete(each);
    }
  }

  nextAt(partition: number, hasBacklog: boolean): number {
    const gapMs = hasBacklog ? LONGEST_GAP_MS : Math.min(LONGEST_GAP_MS, this.shareMs * this.started.size);
    return (this.started.get(partition) ?? -Infinity) + gapMs;
  }

  private endRound(now: number): void {
    const { round, shareMs } = this;
    this.round = { at: now, workedMs: this.workedMs() };
    const isStrained = this.round.workedMs - round.workedMs > STRAINED_FROM * (now - round.at);
    this.shareMs = isStrained
      ? Math.min(MOST_SHARE_MS, shareMs * SHARE_STEP)
      : Math.max(LEAST_SHARE_MS, shareMs / SHARE_STEP);
  }
}
