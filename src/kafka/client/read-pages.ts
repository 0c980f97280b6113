import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../base/errors.js';
import type { Page, ReadOptions, ReadRange } from '../../log/log.js';
import type { Cluster } from './cluster.js';
import { RETRY_FOR_MS } from './errors.js';
import { Fetcher, type Subscription } from './fetcher.js';
import { ReadMark } from './read-mark.js';
import { Wakeup } from '../../base/wakeup.js';

/** As stored. What Arbiter writes expands to about six times that. */
const PAGE_BYTES = 512 * 1024;

export interface PageOptions extends ReadOptions {
  /** Called once, when every range has been read to where it ended at the start. */
  readonly onCaughtUp?: () => void;
  readonly minIntervalMs?: number;
  /** Called when a topic was recreated or truncated. Unless it throws, reading goes on where the logs part. */
  readonly onDiverged?: () => void;
}

/** Reads ranges a page at a time, no faster than the caller takes them. With `follow` it waits out an outage. */
export async function* readPages(
  cluster: Cluster,
  ranges: readonly ReadRange[],
  options: PageOptions = {},
): AsyncGenerator<Page> {
  const { follow, signal } = options;
  const wakeup = new Wakeup();
  const pages: { page: Page; taken(): void }[] = [];
  let behind = ranges.length;
  let failure: unknown;
  let troubledSince: number | undefined;
  let { onCaughtUp } = options;

  const fetcher = new Fetcher(cluster, {
    partitionMaxBytes: PAGE_BYTES,
    shortPollMs: 10,
    minIntervalMs: options.minIntervalMs,
    onTrouble(error) {
      troubledSince = error === undefined ? undefined : (troubledSince ?? performance.now());
      if (!follow && performance.now() - (troubledSince ?? Infinity) > RETRY_FOR_MS)
        failure = new Error(`Cannot read from Kafka: ${messageOf(error)}`);
    },
  });
  const subscribe = ({ topic, partition, from }: ReadRange): Subscription => {
    let end: number | undefined;
    const subscription = {
      topic,
      partition,
      readFrom: from,
      wantsMore: true as boolean,
      deliver({ records, nextOffset }, stableOffset) {
        subscription.readFrom = nextOffset;
        if (nextOffset >= (end ??= stableOffset)) {
          [end, behind] = [Infinity, behind - 1];
          if (!follow) fetcher.remove([subscription]);
          wakeup.notify();
        }
        if (records.length === 0) return;
        subscription.wantsMore = false;
        pages.push({ page: { topic, partition, records }, taken: () => (subscription.wantsMore = true) });
        wakeup.notify();
      },
      outOfRange: (earliest) => void (subscription.readFrom = earliest),
      mark: new ReadMark(),
      diverged({ offset }) {
        options.onDiverged?.();
        subscription.readFrom = offset;
        // The new log may never reach the end that was noted in the old one.
        if (end !== Infinity) end = undefined;
      },
      fail: (error) => void (failure = error),
    } satisfies Subscription;
    return subscription;
  };

  signal?.addEventListener('abort', wakeup.notify);
  try {
    fetcher.add(ranges.map(subscribe));
    while (!signal?.aborted) {
      if (failure) throw failure;
      const next = pages.shift();
      if (next) {
        next.taken();
        fetcher.poll();
        // The next request leaves first, so that the broker works on it while the caller works on this page.
        await nextTurn();
        if (!signal?.aborted) yield next.page;
        continue;
      }
      if (behind === 0) {
        onCaughtUp?.();
        onCaughtUp = undefined;
        if (!follow) return;
      }
      await wakeup.wait(250);
    }
  } finally {
    signal?.removeEventListener('abort', wakeup.notify);
    fetcher.close();
  }
}
