import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs from 'kafkajs';
import { partitionForKey } from '../../src/log/partitioner.js';
import { eventTopic } from '../../src/messages/topics.js';
import { tempFile, until, type Running } from '../../test/support/arbiter.js';
import { deploy, type Deployment } from '../../test/support/deployment.js';
import { modelServer, TRANSIENT } from '../../test/support/model-server.js';
import { exactlyOnce, neverUnsafe, orderedPerKey } from '../../test/support/promises.js';
import type { Loose } from '../../test/support/scenario.js';
import type { Build } from './builds.js';
import { claimedFlows, earlierFlows, keepFlowing } from './traffic.js';
import { WORK } from './work.js';
import { openReviews, PARTITIONS, storyOf, type After, type Before } from './world.js';

export interface Rehearsal {
  readonly earlier: Build;
  readonly today: Build;
  /** Which of the three instances is replaced, and by what, in order. */
  readonly moves: readonly (readonly [slot: number, build: Build])[];
  readonly hasClaims: boolean;
  readonly holdMs: number;
  readonly servers: { KAFKA_BROKERS: string; SCHEMA_REGISTRY_URL: string };
  readonly say: (line: string) => void;
}

/** A new owner gets this long to do some work before the next replacement. */
const DWELL_MS = 1500;

/** Runs a deployment of its own through the moves, and gives what went wrong. */
export async function rehearse(rehearsal: Rehearsal): Promise<string[]> {
  const { earlier, today, moves, hasClaims, holdMs, servers, say } = rehearsal;
  let onReplaced = (): void => undefined;
  const replaced = new Promise<void>((resolve) => (onReplaced = resolve));
  const model = await modelServer(() => replaced.then(() => TRANSIENT));
  const policy = {
    retry: { fleet: { open_ms: holdMs, wave_ms: 200 } },
    model: { mode: 'never', handlers: { retry: { mode: 'when_unsure', deadline_ms: 600_000 } } },
  };
  const prefix = `upgrade-${Date.now()}.`;
  const env = {
    ...servers,
    ...model.env,
    ARBITER_TOPIC_PREFIX: prefix,
    ARBITER_POLICY: tempFile(JSON.stringify(policy)),
  };
  const faults: string[] = [];
  const traffic = new AbortController();
  const instances: Running[] = [];
  const closers: (() => unknown)[] = [() => model.close()];

  let onExit: (error: Error) => void;
  const exited = new Promise<never>((_, reject) => (onExit = reject));
  async function startInstance(slot: number, build: Build): Promise<void> {
    const instance = (instances[slot] = build.start(['run'], env));
    void instance.ended.then((status) => {
      if (status !== 0 || !instance.child.killed)
        onExit(
          new Error(`an instance of ${build.name} exited ${status}: ${instance.stderr.trim().split('\n').at(-1)}`),
        );
    });
    await instance.ready();
  }

  async function connect({ client }: Build): Promise<Loose> {
    const connected = await client.connect({
      env,
      onError: (error: Error) => faults.push(`a client: ${error.message}`),
    });
    closers.push(() => connected.close());
    return connected;
  }

  async function perform(): Promise<void> {
    await earlier.run(['topics', 'apply', '--partitions', String(PARTITIONS)], env);
    await Promise.all([0, 1, 2].map((slot) => startInstance(slot, earlier)));
    const kafka = new kafkajs.Kafka({ brokers: servers.KAFKA_BROKERS.split(','), logLevel: kafkajs.logLevel.NOTHING });
    const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await producer.connect();
    closers.push(() => producer.disconnect());
    const sendRaw = (event: Loose, shift: number): Promise<unknown> => {
      const partition = (partitionForKey(event.workflow_id, PARTITIONS) + shift) % PARTITIONS;
      return producer.send({
        topic: prefix + eventTopic(event.type),
        messages: [{ partition, value: JSON.stringify(event) }],
      });
    };
    const before: Before = { earlier, env, agent: await connect(earlier), holdMs, replaced, sendRaw };
    const flowing = [keepFlowing(earlierFlows(before), traffic.signal, faults)];
    const begun = await Promise.all(
      Object.entries(WORK).map(async ([key, work]) => [key, await work.begin(before, key)] as const),
    );

    await today.run(['topics', 'apply', '--partitions', String(PARTITIONS)], env);
    const topics = await deploy(env, PARTITIONS);
    closers.push(() => topics.close());
    const unopened = (): string[] => notOpen(topics, model.requests.length);
    await settled(unopened, 'before the upgrade');
    say(`${begun.length} kinds of work are unfinished under ${earlier.name}`);
    const goesBack = moves.some(([, build]) => build === earlier);
    if (hasClaims) flowing.push(keepFlowing(claimedFlows(await connect(today), goesBack), traffic.signal, faults));

    let build = earlier;
    for (const [slot, next] of moves) {
      await instances[slot]?.stop();
      await startInstance(slot, (build = next));
      say(`instance ${slot} runs ${build.name}`);
      await sleep(DWELL_MS);
    }
    await settled(unopened, 'after the replacements (on a slow machine, raise --hold)');
    onReplaced();

    const after: After = {
      build,
      client: await connect(build),
      topics,
      answer(command, key, ...args) {
        const { decision_id } = openReviews(topics).find((review) => review.key === key);
        return build.run([...command.split(' '), decision_id, ...args, '--why', 'rehearsal'], env);
      },
    };
    const tooLate = sleep(holdMs + 15_000, undefined, { ref: false }).then(() =>
      Promise.reject(new Error('it never ended')),
    );
    const fail = (key: string) => (error: Error) =>
      faults.push(`${key}, after "${storyOf(topics, key)}": ${error.message}`);
    await Promise.all(begun.map(([key, finish]) => Promise.race([finish(after), tooLate]).catch(fail(key))));
    traffic.abort();
    const endings = Object.entries(WORK).map(([key, { ended }]) => [key, ended] as const);
    const expected = [...endings, ...(await Promise.all(flowing)).flat()];
    await settled(() => notEnded(topics, expected), 'at the end');
    // The scripted model could not answer the doctor. Meanwhile, anything that is decided twice gets time to show.
    await build.run(['doctor'], { ...env, ARBITER_MODEL: undefined });
    faults.push(...notEnded(topics, expected));
    say(
      `${expected.length} keys got ${topics.decisions.length} decisions, and ${openReviews(topics).length} are left to a person`,
    );
  }

  const overdue = sleep(holdMs + 240_000, undefined, { ref: false }).then(() => faults.push('some work never ended'));
  await Promise.race([perform(), exited, overdue]).catch((error: Error) => faults.push(error.message));
  const found = [...faults];
  traffic.abort();
  await Promise.all(instances.map((instance) => instance.stop()));
  await Promise.all(closers.map(async (close) => close()));
  return found;
}

async function settled(faults: () => string[], when: string): Promise<void> {
  await until(() => faults().length === 0, when, 30_000).catch(() => {
    throw new Error(`${faults().length} faults ${when}:\n${faults().slice(0, 20).join('\n')}`);
  });
}

function mismatch(topics: Deployment, key: string, pattern: string): string[] {
  const story = storyOf(topics, key);
  return new RegExp(`^(${pattern})$`).test(story) ? [] : [`${key} has "${story}", and should have "${pattern}"`];
}

function notOpen(topics: Deployment, modelCalls: number): string[] {
  const reviewed = openReviews(topics).map(({ key }) => key);
  return Object.entries(WORK)
    .flatMap(([key, { open, hasReview = false }]) => [
      ...mismatch(topics, key, open),
      ...(reviewed.includes(key) === hasReview ? [] : [`${key} has ${hasReview ? 'no' : 'an'} open review`]),
    ])
    .concat(modelCalls > 0 ? [] : ['the model has not been asked'], strayLetters(topics));
}

function notEnded(topics: Deployment, expected: readonly (readonly [string, string])[]): string[] {
  // Whether a key may end in an escalation is for its expected decisions to say.
  const escalated = expected.map(([key]) => key).filter((key) => storyOf(topics, key).endsWith('ESCALATE_TO_HUMAN'));
  return [
    ...expected.flatMap(([key, ended]) => mismatch(topics, key, ended)),
    ...openReviews(topics)
      .filter(({ key }) => !escalated.includes(key))
      .map(({ key, summary }) => `${key} has an open review: ${summary}`),
    ...strayLetters(topics),
    ...[exactlyOnce, orderedPerKey, neverUnsafe].flatMap((check) => check({ ...topics, events: [] })),
  ];
}

function strayLetters({ deadLetters }: Deployment): string[] {
  const keys = deadLetters.map(({ key }) => key).join();
  return keys === 'dead-letter' ? [] : [`the dead letters are [${keys}], and only one was planted`];
}
