/** What a transaction waits for each busy partition, so that up to 16 share about 330 transactions a second. */
const GAP_FOR_EACH_MS = 3;
const LONGEST_GAP_MS = 50;
const COUNTS_AS_BUSY_MS = 2 * LONGEST_GAP_MS;

/**
 * Says when a partition's next transaction pays. One costs three requests and a marker on each topic, however little it
 * holds, so an instance's partitions share a rate, and a partition with a backlog fills a large one.
 */
export class CommitPace {
  /** When each busy partition last started a transaction, earliest first. */
  private readonly started = new Map<number, number>();

  noteStart(partition: number, now: number): void {
    this.started.delete(partition);
    this.started.set(partition, now);
    for (const [each, at] of this.started) {
      if (at >= now - COUNTS_AS_BUSY_MS) return;
      this.started.delete(each);
    }
  }

  nextAt(partition: number, hasBacklog: boolean): number {
    const gapMs = hasBacklog ? LONGEST_GAP_MS : Math.min(LONGEST_GAP_MS, GAP_FOR_EACH_MS * this.started.size);
    return (this.started.get(partition) ?? -Infinity) + gapMs;
  }
}
