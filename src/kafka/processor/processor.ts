import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf, UsageError } from '../../base/errors.js';
import type { CommitWatcher, Instance } from '../../engine/driver/instance.js';
import { LivePolicy } from '../../engine/driver/live-policy.js';
import { FIGURES_EVERY_MS, type EngineSetup } from '../../engine/setup.js';
import { SharedView } from '../../engine/state/shared-view.js';
import { HANDLERS } from '../../handlers/handlers.js';
import { ALL_TOPICS, INPUT_TOPICS, TOPIC, TOPIC_SCHEMAS } from '../../messages/topics.js';
import type { Model } from '../../model/model.js';
import type { Policy } from '../../policy/policy.js';
import { topicConfigs, withAdmin } from '../admin/admin.js';
import { withRetries } from '../client/errors.js';
import { Fetcher } from '../client/fetcher.js';
import { GroupMember } from '../client/group.js';
import { Appender } from '../client/produce.js';
import type { KafkaSettings } from '../client/settings.js';
import { KafkaLog } from '../kafka-log.js';
import { CommitPace } from './commit-pace.js';
import { DeploymentWatch } from './deployment-watch.js';
import { followView } from './follow-view.js';
import { HeapWatch } from '../../engine/driver/heap-watch.js';
import { Pacer } from './pacer.js';
import { PartitionRunner, type RunnerContext } from './partition-runner.js';
import { watchPolicy } from './policy-watch.js';

const INPUT_FETCH_BYTES = 1024 * 1024;
const INPUT_FETCH_INTERVAL_MS = 5;
/** Within the ten seconds that container runtimes allow by default between SIGTERM and SIGKILL. */
const FINISH_WITHIN_MS = 6000;
const LEAVE_WITHIN_MS = 2000;
const LEAST_RECORD_BYTES = 1_000_000;

export interface ProcessorOptions {
  readonly settings: KafkaSettings;
  readonly policy: Policy;
  readonly model: Model | undefined;
  readonly log: Logger;
  readonly sessionTimeoutMs: number;
  readonly skipsLostOffsets: boolean;
  readonly watchCommit: () => CommitWatcher;
}

/** One instance of `arbiter run`: its share of the partitions, from start to shutdown. */
export class Processor implements Instance {
  readonly view = new SharedView();
  readonly runners = new Map<number, PartitionRunner>();
  readonly heap: HeapWatch;
  readonly policy: LivePolicy;
  private readonly running = new Set<Promise<void>>();
  private readonly closing = new AbortController();
  private group: GroupMember | undefined;
  private watch: DeploymentWatch | undefined;
  private isStopping = false;
  // By the monotonic clock, since the system's can be set back.
  private troubledAt = -Infinity;
  private warnedAt = -Infinity;

  constructor(private readonly options: ProcessorOptions) {
    this.heap = new HeapWatch(options.log);
    this.policy = new LivePolicy(options.policy, options.model, options.log);
  }

  /** In the group, in touch with the brokers, and with every assigned partition restored and able to commit. */
  get isReady(): boolean {
    if (this.watch?.isTopicMissing || [...this.runners.values()].some((runner) => runner.isStuck)) return false;
    const isRestored = [...this.runners.values()].every(
      (runner) => runner.task !== undefined && runner.task.neededSchema === undefined,
    );
    return (
      this.group?.isMember === true && !this.isStopping && isRestored && performance.now() - this.troubledAt > 3000
    );
  }

  /** Works until `stop` aborts, then commits what is finished and leaves the group. Rejects if it cannot go on. */
  async run(stop: AbortSignal): Promise<void> {
    const { settings, log, model, sessionTimeoutMs, skipsLostOffsets, watchCommit } = this.options;
    const { signal } = this.closing;
    setMaxListeners(0, signal);
    this.heap.watch(signal);
    const kafka = await KafkaLog.open(settings);
    const { cluster, codec, partitions } = kafka;
    const fetcher = new Fetcher(cluster, {
      partitionMaxBytes: INPUT_FETCH_BYTES,
      minIntervalMs: INPUT_FETCH_INTERVAL_MS,
      onTrouble: (error) => this.noteTrouble(error),
    });
    const appender = new Appender(cluster, { signal });
    let fail: (error: unknown) => void = () => undefined;
    const ended = new Promise<void>((resolve, reject) => {
      fail = reject;
      if (stop.aborted) resolve();
      stop.addEventListener('abort', () => resolve());
    });
    const group = (this.group = new GroupMember(cluster, {
      partitions,
      sessionTimeoutMs,
      onAssignment: (assigned) => this.assign(assigned, context, fail),
      onTrouble: (error) => this.noteTrouble(error),
    }));
    let setup: EngineSetup | undefined;
    const currentSetup = async (isStale: boolean): Promise<EngineSetup> =>
      (setup = isStale || !setup ? await this.buildSetup(kafka) : setup);
    const context: RunnerContext = {
      kafka,
      cluster,
      group,
      fetcher,
      appender,
      codec,
      heap: this.heap,
      policy: this.policy,
      model,
      pacer: new Pacer(),
      commitPace: new CommitPace(),
      oneAtATime: pLimit(1),
      log,
      skipsLostOffsets,
      watchCommit,
      setup: currentSetup,
    };
    try {
      await Promise.all([...TOPIC_SCHEMAS.keys()].map((topic) => withRetries(() => codec.prepare(topic))));
      const { policyVersion: policy_version } = await currentSetup(false);
      log.info({ partitions, policy_version, model: model?.name ?? 'none' }, 'starting');
      watchPolicy(this, log, signal);
      const join = (): void => void group.run(signal).catch(fail);
      followView(kafka, this, log, signal, join).catch((error) => signal.aborted || fail(error));
      this.watch = new DeploymentWatch(kafka, log, (error) => this.restoreAll(error));
      this.watch.run(signal).catch((error) => signal.aborted || fail(error));
      await ended;
    } finally {
      await this.shutDown(group);
      for (const each of [fetcher, appender, group]) each.close();
      await kafka.close();
    }
  }

  private assign(assigned: readonly number[], context: RunnerContext, fail: (error: unknown) => void): void {
    if (this.isStopping) return;
    this.options.log.info({ partitions: assigned }, 'assigned');
    for (const [partition, runner] of this.runners) {
      if (!assigned.includes(partition) && this.runners.delete(partition)) runner.revoke();
    }
    for (const partition of assigned.filter((each) => !this.runners.has(each))) {
      const runner = new PartitionRunner(context, partition);
      this.runners.set(partition, runner);
      const running: Promise<void> = runner
        .run()
        .catch(fail)
        .finally(() => this.running.delete(running));
      this.running.add(running);
    }
  }

  private async shutDown(group: GroupMember): Promise<void> {
    this.isStopping = true;
    const within = (ms: number, job: Promise<unknown>): Promise<unknown> =>
      Promise.race([job, sleep(ms, undefined, { ref: false })]);
    for (const runner of this.runners.values()) runner.finish();
    await within(FINISH_WITHIN_MS, Promise.all(this.running));
    for (const runner of this.runners.values()) runner.revoke();
    this.closing.abort();
    await within(LEAVE_WITHIN_MS, group.leave());
  }

  private async buildSetup({ cluster, codec, partitions }: KafkaLog): Promise<EngineSetup> {
    const { settings, model } = this.options;
    const written = ALL_TOPICS.filter((topic) => topic === TOPIC.handOffs || !INPUT_TOPICS.includes(topic));
    const configs = await withRetries(() =>
      withAdmin(settings, (admin) =>
        topicConfigs(
          admin,
          written.map((topic) => cluster.nameOf(topic)),
        ),
      ),
    );
    const stateTopic = cluster.nameOf(TOPIC.state);
    if (configs.get(stateTopic)?.get('cleanup.policy') !== 'compact') {
      throw new UsageError(
        `${stateTopic} must have cleanup.policy=compact alone, or retention would delete live state`,
      );
    }
    const maxRecordBytes = Math.min(...[...configs.values()].map((config) => Number(config.get('max.message.bytes'))));
    if (maxRecordBytes < LEAST_RECORD_BYTES) {
      throw new UsageError(
        `Arbiter's own topics need a max.message.bytes of at least ${LEAST_RECORD_BYTES}. Run arbiter topics apply to see which differs`,
      );
    }
    const common = {
      partitions,
      policy: this.policy.current.policy,
      policyVersion: this.policy.current.version,
      handlers: HANDLERS,
      codec,
      view: this.view,
      memory: this.heap,
      figuresEveryMs: FIGURES_EVERY_MS,
    };
    return { ...common, modelName: model?.name, cache: model?.cache, maxRecordBytes };
  }

  /** A restore rules on what was lost, and its new producer numbers its batches from the start. */
  private restoreAll(cause: Error): void {
    for (const { subscriptions } of this.runners.values()) subscriptions[0]?.fail(cause);
  }

  private noteTrouble(error: unknown): void {
    if (error === undefined || this.isStopping) return;
    // A new cluster's coordinators answer "not available" and "loading" at first, which is no trouble yet.
    const isLasting = performance.now() - this.troubledAt < 3000 && this.group?.isMember;
    if (this.group?.isMember) this.troubledAt = performance.now();
    if (!isLasting || performance.now() - this.warnedAt < 10_000) return;
    this.warnedAt = performance.now();
    this.options.log.warn({ cause: messageOf(error) }, 'waiting for Kafka');
  }
}
