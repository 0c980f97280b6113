import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../base/errors.js';
import { Wakeup } from '../../base/wakeup.js';
import { jsonCodec, readDecoded } from '../../codec/codec.js';
import { CrashWatch, type CommitRecord } from '../../engine/driver/crash-watch.js';
import { HeapWatch, MEMORY_REMEDY } from '../../engine/driver/heap-watch.js';
import type { CommitWatcher, Instance, PartitionStatus } from '../../engine/driver/instance.js';
import { LivePolicy } from '../../engine/driver/live-policy.js';
import { FIGURES_EVERY_MS, withPolicy } from '../../engine/setup.js';
import { StoredState } from '../../engine/state/restore.js';
import { SharedView } from '../../engine/state/shared-view.js';
import { Task } from '../../engine/task.js';
import { wholeTopics } from '../../log/log.js';
import type { LogRecord } from '../../log/record.js';
import { contractRecord } from '../../messages/contract-record.js';
import { TOPIC } from '../../messages/topics.js';
import type { Model } from '../../model/model.js';
import type { Policy } from '../../policy/policy.js';
import { POLICIES } from '../../policy/revisions.js';
import { embeddedSetup } from '../setup.js';
import { mayPass } from './database.js';
import type { TopicRecord } from './record-table.js';
import type { SqliteLog } from './sqlite-log.js';

/** The gateway shares this process, and gets a turn after the input that passes this. */
const LONGEST_SLICE_MS = 10;
const IDLE_MS = 250;
const RETRY_WRITE_MS = 500;
const TRIM_EVERY_MS = 60_000;
const SHARED_TOPICS: readonly string[] = [TOPIC.fleet, TOPIC.contracts];

export interface SqliteEngineOptions {
  readonly policy: Policy;
  readonly model: Model | undefined;
  readonly logger: Logger;
  /** How long decided events, decisions and audit records are kept. */
  readonly keepMs: number;
  readonly watchCommit?: () => CommitWatcher;
}

/** The engine's one task on a folder. Its caller holds the folder's lock. */
export class SqliteEngine implements Instance {
  readonly view = new SharedView();
  readonly runners = new Map<number, PartitionStatus>();
  readonly heap: HeapWatch;
  readonly policy: LivePolicy;
  private readonly wakeup = new Wakeup();
  private isStuck = false;
  private trimAt = 0;
  private policiesRead = 0;

  constructor(
    private readonly log: SqliteLog,
    private readonly options: SqliteEngineOptions,
  ) {
    this.heap = new HeapWatch(options.logger);
    this.policy = new LivePolicy(options.policy, options.model, options.logger);
  }

  get isReady(): boolean {
    return this.runners.size > 0 && !this.isStuck;
  }

  /** Decides until `stop` aborts. Rejects if it cannot go on. */
  async run(stop: AbortSignal): Promise<void> {
    const { log, wakeup } = this;
    const crashWatch = new CrashWatch(0, pLimit(1), this.options.logger);
    const commitRecord: CommitRecord = (record) => this.write([record], {}, stop);
    this.heap.watch(stop);
    const task = await this.restore(crashWatch);
    log.on('change', wakeup.notify);
    stop.addEventListener('abort', wakeup.notify);
    try {
      await crashWatch.begin(task, commitRecord);
      while (!stop.aborted) {
        if (this.policiesRead < log.end(TOPIC.policies)) await this.readPolicies();
        task.usePolicy(this.policy.current);
        if (task.held) await crashWatch.decideHeld(task, commitRecord, () => this.commit(task, stop));
        const [now, sliceEnd] = [Date.now(), performance.now() + LONGEST_SLICE_MS];
        this.feed(task, now);
        const done = task.work(now, Infinity, () => performance.now() >= sliceEnd);
        await this.commit(task, stop);
        if (crashWatch.hasCaughtUp(task)) await crashWatch.end(task, commitRecord);
        // A timer that was due and did not fire is waiting for memory, which no quick look will bring.
        const dueAt = task.nextDueAt() ?? Infinity;
        const untilDue = dueAt <= now ? IDLE_MS : dueAt - Date.now();
        if (this.trim() || done > 0) await nextTurn();
        else await wakeup.wait(Math.min(IDLE_MS, Math.max(Math.ceil(untilDue), 1)));
      }
      await crashWatch.end(task, commitRecord);
    } catch (error) {
      // What could not be written is decided again at the next start.
      if (!stop.aborted || !mayPass(error)) throw error;
    } finally {
      log.off('change', wakeup.notify);
      this.runners.clear();
    }
  }

  private async restore(crashWatch: CrashWatch): Promise<Task> {
    const { log, heap, view, options } = this;
    const stored = new StoredState();
    for await (const { topic, records } of log.read(wholeTopics(log, [TOPIC.state, ...SHARED_TOPICS]))) {
      for (const record of records) {
        if (topic === TOPIC.state) stored.take(record);
        else this.share(topic, record);
      }
      if (heap.hasRoomToRestore()) continue;
      stored.shed();
      heap.collect();
      if (!heap.hasRoomToRestore()) throw new Error(`The unfinished work does not fit in memory. ${MEMORY_REMEDY}`);
    }
    await this.readPolicies();
    const setup = { ...embeddedSetup(options), view, memory: heap, figuresEveryMs: FIGURES_EVERY_MS };
    const task = new Task(
      withPolicy(setup, this.policy.current),
      0,
      stored,
      Date.now(),
      Object.fromEntries(log.table.processed()),
    );
    crashWatch.load(stored);
    const subscriptions = [...task.inputs.queues.values()].map((queue) => ({
      topic: queue.topic,
      partition: 0,
      get lag(): number {
        return log.end(queue.topic) - (queue.position ?? 0);
      },
    }));
    this.runners.set(0, { task, subscriptions });
    return task;
  }

  private async readPolicies(): Promise<void> {
    for await (const { records } of this.log.read([{ ...POLICIES, from: this.policiesRead }])) {
      await this.policy.take(records);
      this.policiesRead = (records.at(-1)?.offset ?? 0) + 1;
    }
  }

  private share(topic: string, record: LogRecord): void {
    if (topic === TOPIC.fleet) this.view.takeSummary(0, record);
    else if (record.value) this.view.takeContract(readDecoded(contractRecord, jsonCodec.decode(record.value)));
  }

  private feed(task: Task, now: number): void {
    const { log } = this;
    log.poll();
    for (const queue of task.inputs.queues.values()) {
      if (!queue.wantsMore) continue;
      const [from, end] = [queue.readFrom ?? 0, log.end(queue.topic)];
      const records = from < end ? log.table.page(queue.topic, from, end) : [];
      const nextOffset = (records.at(-1)?.offset ?? end - 1) + 1;
      queue.deliver({ records, nextOffset, watermarks: { at: now, high: end, stable: end } });
    }
  }

  /** One batch's decisions, state and offsets are one transaction. With one partition there are no hand-offs. */
  private async commit(task: Task, stop: AbortSignal): Promise<void> {
    const transaction = task.takeTransaction(Date.now());
    if (transaction === undefined) return;
    const { model, watchCommit } = this.options;
    const [watcher, startedAt] = [watchCommit?.(), performance.now()];
    watcher?.see(transaction);
    await this.write(transaction.outputs, transaction.offsets, stop);
    watcher?.committed(0, (performance.now() - startedAt) / 1000);
    for (const { topic, key, value } of transaction.outputs) {
      if (!SHARED_TOPICS.includes(topic)) continue;
      const bytes = { key: Buffer.from(key ?? ''), value: value === null ? null : Buffer.from(value) };
      this.share(topic, { ...bytes, offset: 0, timestamp: 0, headers: {} });
    }
    for (const { ticket, request } of transaction.modelCalls) {
      void model?.ask(request, stop).then((reply) => {
        if (!stop.aborted) task.takeReply(ticket, reply);
        this.wakeup.notify();
      });
    }
  }

  /** On a full disk it tries the same transaction until there is room, and nothing else is decided meanwhile. */
  private async write(
    records: readonly TopicRecord[],
    offsets: Readonly<Record<string, number>>,
    stop: AbortSignal,
  ): Promise<void> {
    const { logger } = this.options;
    for (;;) {
      try {
        this.log.commit(records, offsets);
        break;
      } catch (error) {
        if (!mayPass(error) || stop.aborted) throw error;
        if (!this.isStuck)
          logger.error({ cause: messageOf(error) }, 'nothing is decided until the data folder can be written again');
        this.isStuck = true;
        await sleep(RETRY_WRITE_MS);
      }
    }
    if (this.isStuck) logger.info('the data folder can be written again');
    this.isStuck = false;
  }

  /** Says whether there is more to trim. */
  private trim(): boolean {
    if (performance.now() < this.trimAt) return false;
    const { keepMs } = this.options;
    try {
      if (this.log.table.trim(Date.now() - keepMs)) return true;
    } catch (error) {
      if (!mayPass(error)) throw error;
    }
    this.trimAt = performance.now() + Math.min(TRIM_EVERY_MS, keepMs);
    return false;
  }
}
