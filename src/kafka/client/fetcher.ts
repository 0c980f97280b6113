import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivery } from '../../log/record.js';
import { byLeader, Connections, EARLIEST, type Cluster } from './cluster.js';
import { backoffMs, fatalErrorOf, isRetriable } from './errors.js';
import type { Divergence, ReadMark } from './read-mark.js';
import type { Address } from './settings.js';
import { createErrorFromCode } from './wire/kafkajs.js';
import { NO_EPOCH } from './wire/metadata.js';
import { newestTimestamp, readBatches } from './wire/read-batches.js';
import { fetchRequest, type Fetched, type PartitionsResponse, type TopicPartition } from './wire/requests.js';

/** It bounds how late a timer fires on idle topics, since a timer waits to hear that they were read to their end. */
const LONG_POLL_MS = 100;
const OFFSET_OUT_OF_RANGE = 1;

export interface Subscription extends TopicPartition {
  /** Undefined starts at the earliest record. */
  readonly readFrom: number | undefined;
  readonly wantsMore: boolean;
  /** `stableOffset` is the partition's last stable offset at the time of the fetch. */
  deliver(delivery: Delivery, stableOffset: number): void;
  /** `readFrom` is not in the log, which starts at `earliest`. Throw, or deliver a later `nextOffset`. */
  outOfRange(earliest: number): void;
  readonly mark: ReadMark;
  /** The log is no longer the one that `readFrom` counts in. Throw, or move `readFrom` back. */
  diverged(divergence: Divergence): void;
  /** The subscription has ended. */
  fail(error: unknown): void;
}

export interface FetcherOptions {
  readonly partitionMaxBytes: number;
  /** Replaces the long poll while a subscription is full, so that it need not wait long once it has room. */
  readonly shortPollMs?: number;
  /** A reader that keeps up asks no more often than this, and so gets many records for the cost of one request. */
  readonly minIntervalMs?: number;
  /** Told of each failed attempt, and with `undefined` of each success. */
  readonly onTrouble?: (error: unknown) => void;
}

/** Reads committed records for any number of topic-partitions, with one request at a time to each leader. */
export class Fetcher {
  private readonly connections: Connections;
  /** In the order in which they are asked for. One that got records goes to the back, so none starves. */
  private readonly subscriptions = new Set<Subscription>();
  /** A set that is filled and emptied for every fetch would leave its dead tables in the old space, and hasten full collections. */
  private readonly inFlight = new WeakMap<Subscription, boolean>();
  private readonly busyLeaders = new Set<string>();
  private readonly failures = new Map<string, number>();

  constructor(
    private readonly cluster: Cluster,
    private readonly options: FetcherOptions,
  ) {
    this.connections = new Connections(cluster.settings);
  }

  add(subscriptions: Iterable<Subscription>): void {
    for (const subscription of subscriptions) this.subscriptions.add(subscription);
    this.poll();
  }

  remove(subscriptions: Iterable<Subscription>): void {
    for (const subscription of subscriptions) this.subscriptions.delete(subscription);
  }

  close(): void {
    this.subscriptions.clear();
    this.connections.close();
  }

  /** Starts a fetch from each leader that has none. Call it when a reader has made room. */
  poll(): void {
    if ([...this.subscriptions].every((each) => this.inFlight.get(each))) return;
    const { shortPollMs = LONG_POLL_MS } = this.options;
    for (const [leader, all] of byLeader(this.cluster, this.subscriptions)) {
      const id = leader ? `${leader.host}:${leader.port}` : '';
      if (this.busyLeaders.has(id)) continue;
      const wanted = all.filter((each) => each.wantsMore && !this.inFlight.get(each));
      if (wanted.length > 0)
        void this.round(id, leader, wanted, wanted.length < all.length ? shortPollMs : LONG_POLL_MS);
    }
  }

  private async round(
    id: string,
    leader: Address | undefined,
    wanted: Subscription[],
    maxWaitMs: number,
  ): Promise<void> {
    this.busyLeaders.add(id);
    for (const each of wanted) this.inFlight.set(each, true);
    try {
      const nextAt = performance.now() + (this.options.minIntervalMs ?? 0);
      const isAtEnd = await this.fetch(
        leader ?? this.cluster.requireLeader(wanted[0] as Subscription),
        wanted,
        maxWaitMs,
      );
      if (isAtEnd && nextAt > performance.now()) await sleep(nextAt - performance.now());
      this.failures.delete(id);
      if (this.failures.size === 0) this.options.onTrouble?.(undefined);
    } catch (error) {
      if (isRetriable(error)) await this.recover(id, error);
      else for (const each of wanted) this.end(each, error);
    }
    for (const each of wanted) this.inFlight.set(each, false);
    this.busyLeaders.delete(id);
    this.poll();
    // Forget the failures of a broker that no longer leads any subscribed partition.
    if (!this.busyLeaders.has(id)) this.failures.delete(id);
  }

  private async recover(id: string, error: unknown): Promise<void> {
    if (this.subscriptions.size === 0) return;
    const failures = (this.failures.get(id) ?? 0) + 1;
    this.failures.set(id, failures);
    this.options.onTrouble?.(error);
    await sleep(backoffMs(failures + 5));
    if (this.subscriptions.size > 0) await this.cluster.refreshQuietly();
  }

  /** Whether every subscription has been read to its end. */
  private async fetch(leader: Address, wanted: Subscription[], maxWaitMs: number): Promise<boolean> {
    const asked = new Map<
      string,
      { subscription: Subscription; topic: string; partition: number; offset: number; leaderEpoch: number }
    >();
    for (const subscription of wanted) {
      const { partition, mark } = subscription;
      const divergence = await mark.check(this.cluster, subscription, subscription.readFrom);
      if (divergence) this.guard(subscription, () => subscription.diverged(divergence));
      const topic = this.cluster.nameOf(subscription.topic);
      const offset = subscription.readFrom ?? (await this.cluster.offsetAt(subscription, EARLIEST));
      asked.set(`${partition} ${topic}`, { subscription, topic, partition, offset, leaderEpoch: mark.leaderEpoch });
    }
    const sentAt = performance.now();
    const request = fetchRequest([...asked.values()], maxWaitMs, this.options.partitionMaxBytes);
    const { results } = await this.connections.send<PartitionsResponse<Fetched>>(leader, request);
    const [tookMs, receivedAt] = [performance.now() - sentAt, Date.now()];
    // A long poll that times out empty shows that there was nothing new up to the time when it ended.
    const ranOut =
      tookMs >= maxWaitMs && results.every(({ errorCode, batches }) => errorCode === 0 && batches.length === 0);
    // A broker reads all of the partitions as it answers, which is after it took the newest record in the answer.
    const newest = results.reduce((most, { batches }) => Math.max(most, newestTimestamp(batches)), 0);
    const lookedAt = Math.min(receivedAt, Math.max(newest, Math.floor(receivedAt - tookMs) + (ranOut ? maxWaitMs : 0)));
    let retriable: unknown;
    let isAtEnd = true;
    for (const result of results) {
      const { subscription, offset = 0 } = asked.get(`${result.partition} ${result.topic}`) ?? {};
      if (subscription === undefined || !this.subscriptions.has(subscription)) continue;
      if (result.errorCode === OFFSET_OUT_OF_RANGE) {
        const earliest = await this.cluster.offsetAt(subscription, EARLIEST);
        subscription.mark.epoch = NO_EPOCH;
        if (subscription.readFrom !== undefined) this.guard(subscription, () => subscription.outOfRange(earliest));
      } else if (result.errorCode !== 0) {
        const error = createErrorFromCode(result.errorCode);
        if (fatalErrorOf(error)) this.end(subscription, error);
        else retriable = new Error(`${result.topic}/${result.partition}: ${error.message}`);
      } else this.guard(subscription, () => this.deliver(subscription, offset, result, lookedAt));
      isAtEnd &&= (subscription.readFrom ?? 0) >= result.stableOffset;
    }
    if (retriable) throw retriable;
    return isAtEnd;
  }

  private deliver(
    subscription: Subscription,
    offset: number,
    { batches, aborted, highWatermark, stableOffset }: Fetched,
    lookedAt: number,
  ): void {
    const { records, nextOffset, epoch } = readBatches(batches, offset, aborted);
    subscription.mark.epoch = epoch ?? subscription.mark.epoch;
    if (nextOffset > offset && this.subscriptions.delete(subscription)) this.subscriptions.add(subscription);
    subscription.deliver(
      { records, nextOffset, watermarks: { at: lookedAt, high: highWatermark, stable: stableOffset } },
      stableOffset,
    );
  }

  private guard(subscription: Subscription, action: () => void): void {
    try {
      action();
    } catch (error) {
      this.end(subscription, error);
    }
  }

  private end(subscription: Subscription, error: unknown): void {
    if (this.subscriptions.delete(subscription)) subscription.fail(fatalErrorOf(error) ?? error);
  }
}
