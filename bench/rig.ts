import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { kafkaClasspath } from '../scripts/stack/jars.js';
import { packageFile } from '../src/base/package-file.js';
import { withAdmin } from '../src/kafka/admin/admin.js';
import { applyTopics } from '../src/kafka/admin/apply-topics.js';
import { readTopicPlan } from '../src/kafka/admin/topic-plan.js';
import { Connections } from '../src/kafka/client/cluster.js';
import { produce } from '../src/kafka/client/produce.js';
import { kafkaSettings } from '../src/kafka/client/settings.js';
import { writeBatches } from '../src/kafka/client/wire/write-batches.js';
import { KafkaLog } from '../src/kafka/kafka-log.js';
import { wholeTopics } from '../src/log/log.js';
import { partitionForKey } from '../src/log/partitioner.js';
import type { NewRecord } from '../src/log/record.js';
import { keyOf, type AgentEvent } from '../src/messages/events/catalog.js';
import { DECISION_TOPICS, eventTopic } from '../src/messages/topics.js';
import { MAIN, tempFile } from '../test/support/arbiter.js';
import { POLICY } from './load.js';

export type Env = Record<string, string>;
export type Contender =
  | 'arbiter'
  | 'arbiter, two threads'
  | 'kafkajs, a transaction a batch'
  | 'kafkajs, a transaction an event'
  | 'Kafka Streams';

const SENT_TOGETHER = 2000;
let rigs = 0;

export const residentMegabytes = ({ pid }: ChildProcess): number =>
  Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1024;

/** All that a process has written, to sockets and elsewhere. Only Linux tells. */
export function bytesWritten({ pid }: ChildProcess): number {
  if (process.platform !== 'linux') return Number.NaN;
  return Number(/wchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, 'utf8'))?.[1]);
}

export const referenceLoop = (mode: string): string[] => [
  '--import',
  import.meta.resolve('tsx'),
  packageFile('bench/references/kafkajs-loop.ts'),
  mode,
];

/** Fresh topics for one run, and the one contender that works on them. */
export class Rig {
  child: ChildProcess | undefined;
  stderr = '';

  private constructor(
    readonly env: Env,
    readonly log: KafkaLog,
    private readonly connections: Connections,
  ) {}

  static async use<Result>(servers: Env, partitions: number, run: (rig: Rig) => Promise<Result>): Promise<Result> {
    const env = { PATH: process.env.PATH ?? '', ...servers, ARBITER_TOPIC_PREFIX: `bench-${process.pid}-${++rigs}.` };
    const settings = kafkaSettings(env);
    await applyTopics(settings, { ...readTopicPlan(), partitions }, false);
    const rig = new Rig(env, await KafkaLog.open(settings), new Connections(settings));
    try {
      return await run(rig);
    } finally {
      await rig.stop('SIGKILL');
      rig.connections.close();
      await rig.log.close();
      await withAdmin(settings, async (admin) => {
        await admin.deleteTopics({
          topics: (await admin.listTopics()).filter((topic) => topic.startsWith(settings.prefix)),
          timeout: 14_000,
        });
      });
    }
  }

  async start(contender: Contender, policy: object = POLICY, env: Env = {}): Promise<ChildProcess> {
    const policyFile = tempFile(JSON.stringify(policy));
    const commands: Record<Contender, [string, string[]]> = {
      arbiter: [process.execPath, [MAIN, 'run', '--policy', policyFile]],
      'arbiter, two threads': [process.execPath, [MAIN, 'run', '--policy', policyFile]],
      'kafkajs, a transaction a batch': [process.execPath, referenceLoop('batch')],
      'kafkajs, a transaction an event': [process.execPath, referenceLoop('event')],
      'Kafka Streams': [
        'java',
        ['-cp', await kafkaClasspath(), packageFile('bench/references/Streams.java'), dirname(policyFile)],
      ],
    };
    const health = { ARBITER_HTTP_PORT: '0', ARBITER_HTTP_HOST: '127.0.0.1' };
    const threads = { ARBITER_THREADS: contender === 'arbiter, two threads' ? '2' : '1' };
    const child = spawn(...commands[contender], {
      env: { ...this.env, ...health, ...threads, ...env },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.stderr = '';
    child.stderr.on('data', (text: Buffer) => (this.stderr += text.toString()));
    return (this.child = child);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    const { child } = this;
    this.child = undefined;
    if (child?.kill(signal)) await once(child, 'exit');
  }

  async send(from: number, to: number, nth: (n: number) => AgentEvent): Promise<void> {
    for (let at = from; at < to; at += SENT_TOGETHER) {
      await this.sendAtOnce(Array.from({ length: Math.min(SENT_TOGETHER, to - at) }, (_, n) => nth(at + n)));
    }
  }

  /** One request for all of their partitions, as Java's and librdkafka's producers make. */
  async sendAtOnce(events: readonly AgentEvent[]): Promise<void> {
    const { log } = this;
    const places = new Map<string, { topic: string; partition: number; records: NewRecord[] }>();
    for (const event of events) {
      const [topic, key] = [eventTopic(event.type), keyOf(event)];
      const partition = partitionForKey(key, log.partitions);
      const place = places.get(`${partition} ${topic}`) ?? { topic, partition, records: [] };
      places.set(`${partition} ${topic}`, place);
      place.records.push({ key, value: await log.encode(topic, event) });
    }
    const partitions = [...places.values()].map((place) => ({
      ...place,
      batches: writeBatches(place.records, Date.now()),
    }));
    await produce(log.cluster, this.connections, null, partitions, {});
  }

  /** The keys of the outputs, as a `read_committed` reader gets them. It fails if the contender ends. */
  async *outputKeys(topics: readonly string[] = DECISION_TOPICS): AsyncGenerator<readonly (Buffer | null)[]> {
    const ended = new AbortController();
    this.child?.once('exit', () => ended.abort());
    if (typeof this.child?.exitCode === 'number') ended.abort();
    for await (const { records } of this.log.read(wholeTopics(this.log, topics), {
      follow: true,
      signal: ended.signal,
    })) {
      yield records.map(({ key }) => key);
    }
    throw new Error(`The contender ended early: ${this.stderr.slice(-1000)}`);
  }

  /** Outputs a second, from the first fifth of `total` on, so that start-up and compilation do not count. */
  async rateUntil(total: number, topics?: readonly string[]): Promise<number> {
    let seen = 0;
    let mark = { seen, at: performance.now() };
    for await (const keys of this.outputKeys(topics)) {
      if ((seen += keys.length) >= total) break;
      if (mark.seen < total / 5) mark = { seen, at: performance.now() };
    }
    return ((seen - mark.seen) * 1000) / (performance.now() - mark.at);
  }
}
