import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../base/errors.js';
import type { CommitWatcher } from '../../engine/driver/instance.js';
import type { Transaction, TransactionRecords } from '../../engine/output/transaction-buffer.js';
import { withPolicy, type EngineSetup } from '../../engine/setup.js';
import { Task } from '../../engine/task.js';
import { TOPIC } from '../../messages/topics.js';
import type { Model } from '../../model/model.js';
import type { Cluster } from '../client/cluster.js';
import { backoffMs, errorTypeOf, fatalErrorOf, isBug, withRetries } from '../client/errors.js';
import type { Fetcher } from '../client/fetcher.js';
import type { GroupMember } from '../client/group.js';
import type { Appender } from '../client/produce.js';
import { ReadMark } from '../client/read-mark.js';
import { PendingProduce, TransactionalProducer } from '../client/transactions.js';
import { Wakeup } from '../../base/wakeup.js';
import type { KafkaLog } from '../kafka-log.js';
import type { AvroCodec } from '../registry/avro-codec.js';
import { CrashWatch, type CommitRecord } from '../../engine/driver/crash-watch.js';
import type { HeapWatch } from '../../engine/driver/heap-watch.js';
import type { LivePolicy } from '../../engine/driver/live-policy.js';
import type { CommitPace } from './commit-pace.js';
import { InputSubscription } from './input-subscription.js';
import type { Pacer } from './pacer.js';
import { marksOutput, renumbered } from './provenance.js';
import { restorePartition, type RestoredPartition } from './restore-partition.js';

/** Inputs decided before their records are encoded. */
const SLICE = 64;
/** A partition that keeps up stays below this, and so writes a key's state once in a transaction. */
const MIN_RECORDS_TO_ENCODE = 128;
/** The event loop gets a turn after the input that passes this, so that heartbeats and commits are never starved. */
const LONGEST_SLICE_MS = 10;
const IDLE_MS = 250;
const STUCK_COMMIT_MS = 5000;

/** What the runners of one instance share. */
export interface RunnerContext {
  readonly kafka: KafkaLog;
  readonly cluster: Cluster;
  readonly group: GroupMember;
  readonly fetcher: Fetcher;
  readonly appender: Appender;
  readonly codec: AvroCodec;
  readonly heap: HeapWatch;
  readonly policy: LivePolicy;
  readonly model: Model | undefined;
  readonly pacer: Pacer;
  readonly commitPace: CommitPace;
  readonly oneAtATime: LimitFunction;
  readonly log: Logger;
  readonly skipsLostOffsets: boolean;
  /** `isStale` after the broker has refused a record as too large, so that the limit is looked up again. */
  setup(isStale: boolean): Promise<EngineSetup>;
  watchCommit(): CommitWatcher;
}

/** Drives one partition's task: confirm ownership, fence, restore, work, and all of that again after any failure. */
export class PartitionRunner {
  task: Task | undefined;
  subscriptions: readonly InputSubscription[] = [];
  private readonly log: Logger;
  private readonly wakeup = new Wakeup();
  private readonly revoked = new AbortController();
  private readonly crashWatch: CrashWatch;
  private isFinishing = false;
  private commitStartedAt = Infinity;
  private restored: Pick<RestoredPartition, 'provenance' | 'marks'> | undefined;

  constructor(
    private readonly context: RunnerContext,
    readonly partition: number,
  ) {
    this.log = context.log.child({ partition });
    this.crashWatch = new CrashWatch(partition, context.oneAtATime, this.log);
  }

  /** A commit is being tried again and again, as when an output has no leader or too few replicas. */
  get isStuck(): boolean {
    return performance.now() - this.commitStartedAt > STUCK_COMMIT_MS;
  }

  /** Resolves once stopped. Rejects only with a fault that waiting cannot mend. */
  async run(): Promise<void> {
    const { signal } = this.revoked;
    const stopped = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve()));
    for (let failures = 0, lastError: unknown; !signal.aborted && !this.isFinishing;) {
      // A stalled former owner must not fence the rightful one.
      await Promise.race([this.context.group.confirmAssignment(), stopped]);
      const startedAt = Date.now();
      try {
        if (!signal.aborted) await this.own(errorTypeOf(lastError) === 'MESSAGE_TOO_LARGE');
      } catch (error) {
        const fault = fatalErrorOf(error);
        if (fault) throw fault;
        if (signal.aborted) return;
        lastError = error;
        failures = Date.now() - startedAt > 60_000 ? 1 : failures + 1;
        this.log.warn({ cause: messageOf(error) }, 'the partition stopped, and will be restored from its last commit');
        await sleep(backoffMs(failures + 8));
      }
    }
  }

  /** The partition has moved: nothing more is committed, and replies that come late are dropped. */
  revoke(): void {
    this.revoked.abort();
    this.wakeup.notify();
  }

  /** Commits what has been decided, and stops. */
  finish(): void {
    this.isFinishing = true;
    if (this.task === undefined) this.revoke();
    this.wakeup.notify();
  }

  private async own(isSetupStale: boolean): Promise<void> {
    const { context, partition } = this;
    const ended = new AbortController();
    const signal = AbortSignal.any([this.revoked.signal, ended.signal]);
    const producer = new TransactionalProducer(context.cluster, partition, signal);
    const closeProducer = (): void => producer.close();
    signal.addEventListener('abort', closeProducer);
    const fail = (error: unknown): void => {
      ended.abort(error);
      this.wakeup.notify();
    };
    try {
      const started = performance.now();
      const {
        stored,
        offsets: fallback,
        marks,
        provenance,
      } = await restorePartition(context, producer, partition, this.log, signal);
      [this.restored, this.commitStartedAt] = [{ marks, provenance }, Infinity];
      const setup = await context.setup(isSetupStale);
      signal.throwIfAborted();
      const task = (this.task = new Task(
        withPolicy(setup, context.policy.current),
        partition,
        stored,
        Date.now(),
        fallback,
      ));
      this.log.info({ records: stored.size, ms: Math.round(performance.now() - started) }, 'partition restored');
      this.crashWatch.load(stored);
      stored.others.clear();
      const hooks = { wake: this.wakeup.notify, fail, log: this.log, skipsLostOffsets: context.skipsLostOffsets };
      this.subscriptions = [...task.inputs.queues.values()].map(
        (queue) => new InputSubscription(queue, partition, hooks, marks.get(queue.topic) ?? new ReadMark()),
      );
      context.fetcher.add(this.subscriptions);
      await this.work(task, producer, signal, fail);
    } catch (error) {
      // A failure closes the producer, and the commit that this cuts off must not hide the cause.
      throw ended.signal.aborted ? ended.signal.reason : error;
    } finally {
      context.fetcher.remove(this.subscriptions);
      [this.task, this.subscriptions] = [undefined, []];
      ended.abort();
      signal.removeEventListener('abort', closeProducer);
    }
  }

  /** The next transaction is filled while the last one commits. */
  private async work(
    task: Task,
    producer: TransactionalProducer,
    signal: AbortSignal,
    fail: (error: unknown) => void,
  ): Promise<void> {
    let isCommitting = false;
    let isFetchingSchema = false;
    let [pending, spare] = [new PendingProduce(), new PendingProduce()];
    let watcher = this.context.watchCommit();
    const append = (records: TransactionRecords): void => {
      pending.add(records.outputs);
      watcher.see(records);
    };
    const inBackground = (job: Promise<void>, done: () => void): void =>
      void job.then(done, fail).then(this.wakeup.notify);
    const commitTask = (): Promise<void> | undefined => {
      const transaction = task.takeTransaction(Date.now());
      if (transaction === undefined) return undefined;
      this.context.commitPace.noteStart(this.partition, performance.now());
      append(transaction);
      // Passing the whole transaction would keep its records in memory until the commit ends.
      const { handOffs, modelCalls, offsets } = transaction;
      const committing = this.commit(task, pending, watcher, { handOffs, modelCalls, offsets }, producer, signal);
      spare.clear();
      [pending, spare, watcher] = [spare, pending, this.context.watchCommit()];
      return committing;
    };
    const commitRecord: CommitRecord = (record) => producer.commit(new PendingProduce().add([record]));
    const { crashWatch } = this;
    await crashWatch.begin(task, commitRecord);
    for (;;) {
      signal.throwIfAborted();
      task.usePolicy(this.context.policy.current);
      if (task.held && !isCommitting && !this.isFinishing) await crashWatch.decideHeld(task, commitRecord, commitTask);
      const untilSlice = this.context.pacer.nextSliceAt(this.partition) - performance.now();
      const hasMore = !this.isFinishing && untilSlice <= 0 && this.workSlice(task, append);
      if (task.neededSchema !== undefined && !isFetchingSchema) {
        isFetchingSchema = true;
        inBackground(
          this.fetchSchema(task.neededSchema, signal),
          () => ([task.neededSchema, isFetchingSchema] = [undefined, false]),
        );
      }
      const untilCommit = this.isFinishing
        ? 0
        : this.context.commitPace.nextAt(this.partition, hasMore) - performance.now();
      const committing = isCommitting || untilCommit > 0 ? undefined : commitTask();
      if (committing) {
        isCommitting = true;
        inBackground(committing, () => (isCommitting = false));
      }
      if (this.isFinishing && !isCommitting) return crashWatch.end(task, commitRecord);
      if (!hasMore && untilSlice <= 0 && !isCommitting && crashWatch.hasCaughtUp(task)) {
        isCommitting = true;
        inBackground(crashWatch.end(task, commitRecord), () => (isCommitting = false));
      }
      this.context.fetcher.poll();
      if (hasMore || committing || (task.held && !isCommitting)) {
        await nextTurn();
        continue;
      }
      const untilDue = (task.nextDueAt() ?? Infinity) - Date.now();
      // An overdue timer is waiting for a fetch, whose delivery wakes this loop.
      const timeoutMs = Math.min(...[untilDue, untilCommit, untilSlice, IDLE_MS].filter((ms) => ms > 0));
      await this.wakeup.wait(Math.ceil(timeoutMs));
    }
  }

  private workSlice(task: Task, append: (records: TransactionRecords) => void): boolean {
    const startedAt = performance.now();
    const isTimeUp = (): boolean => performance.now() - startedAt >= LONGEST_SLICE_MS;
    let done: number;
    do {
      done = task.work(Date.now(), SLICE, isTimeUp);
      const records = task.takeRecords(MIN_RECORDS_TO_ENCODE);
      if (records) append(records);
    } while (done === SLICE && !isTimeUp());
    this.context.pacer.noteSlice(this.partition, startedAt, performance.now());
    return done > 0 && isTimeUp();
  }

  private async commit(
    task: Task,
    pending: PendingProduce,
    watcher: CommitWatcher,
    { handOffs, modelCalls, offsets }: Omit<Transaction, keyof TransactionRecords>,
    producer: TransactionalProducer,
    signal: AbortSignal,
  ): Promise<void> {
    const { appender, group, model } = this.context;
    const { provenance, marks } = this.restored as RestoredPartition;
    const started = (this.commitStartedAt = performance.now());
    pending.add([marksOutput(provenance, marks, offsets)]);
    await Promise.all(
      handOffs.map((handOff) => appender.append(TOPIC.handOffs, handOff.partition, [renumbered(handOff, provenance)])),
    );
    await producer.commit(pending);
    this.commitStartedAt = Infinity;
    for (const input of this.subscriptions) input.committed = offsets[input.topic] ?? input.committed;
    group.noteOffsets(this.partition, offsets);
    watcher.committed(handOffs.length, (performance.now() - started) / 1000);
    for (const { ticket, request } of modelCalls) {
      void model?.ask(request, signal).then((reply) => {
        if (signal.aborted) return;
        task.takeReply(ticket, reply);
        this.wakeup.notify();
      });
    }
  }

  private fetchSchema(id: number, signal: AbortSignal): Promise<void> {
    let warnedAt = 0;
    const shouldRetry = (error: unknown): boolean => {
      if (isBug(error)) return false;
      if (Date.now() - warnedAt < 10_000) return true;
      warnedAt = Date.now();
      this.log.warn({ schema_id: id, cause: messageOf(error) }, 'the partition is waiting for the schema registry');
      return true;
    };
    return withRetries(() => this.context.codec.fetchSchema(id), { signal, shouldRetry, retryForMs: Infinity });
  }
}
