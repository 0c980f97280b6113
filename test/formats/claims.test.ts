import avro from 'avsc';
import { pino } from 'pino';
import pLimit from 'p-limit';
import { describe, expect, test } from 'vitest';
import { avroSchemaOf } from '../../src/codec/avro/schema.js';
import { CrashWatch } from '../../src/engine/driver/crash-watch.js';
import { StoredState } from '../../src/engine/state/restore.js';
import { releasedSchemas } from '../../src/kafka/admin/topic-plan.js';
import { inspect } from '../../src/kafka/processor/losses.js';
import { DECISION_TOPICS, EVENT_TOPICS, schemaOf, TOPIC } from '../../src/messages/topics.js';
import { deadLetters } from '../../src/operations/dead-letters.js';
import { explain } from '../../src/operations/explain.js';
import { policyHistory, publishedPolicy } from '../../src/operations/policy/history.js';
import { listReviews } from '../../src/operations/reviews/list.js';
import { shadowReport } from '../../src/operations/shadow-report.js';
import { FigureReader } from '../../src/operations/tools/figure-reader.js';
import { failure, healed, success, write } from '../support/events.js';
import type { Loose } from '../support/scenario.js';
import { folderRecords, restored, SCHEMAS, STORED_AT, topicRecords } from './claims-fixture.js';

const SOURCES = { 'the topics': topicRecords(), 'a data folder': await folderRecords() };

let sent = 0;
const about = (type: string, key: string, fields: object = {}) => ({
  type,
  event_id: `later-${++sent}`,
  occurred_at: STORED_AT + 1000,
  workflow_id: key,
  step_id: 'step',
  tool: `tool-${key}`,
  ...fields,
});
const claim = (key: string, fields: object = {}) =>
  about('tool-requested', key, { idempotency: 'non_idempotent', caller_id: 'replay', has_guard: true, ...fields });

/** The last decision for a key that the fixture itself holds. */
const storedDecision = (records: Loose[], key: string) =>
  records
    .filter(({ topic }) => topic === 'arbiter.decisions.retry')
    .map(({ value }) => JSON.parse(value))
    .findLast((decision) => decision.key === key);

test.each([...SCHEMAS])("%s and today's schema can each read what the other wrote", (topic, released) => {
  const [old, today] = [avro.Type.forSchema(released), avro.Type.forSchema(avroSchemaOf(schemaOf(topic)) as Loose)];
  expect(() => [today.createResolver(old), old.createResolver(today)]).not.toThrow();
  if (!EVENT_TOPICS.has(topic)) return;
  const withoutDocs = (text: string) => JSON.parse(text, (key, value) => (key === 'doc' ? undefined : value));
  expect(releasedSchemas(topic).map(withoutDocs)).toContainEqual(released);
});

describe.each(Object.entries(SOURCES))('%s', (_, records) => {
  /** Restores the fixture, and gives what each event then decides. */
  async function open() {
    const task = await restored(records);
    function send(...events: Loose[]) {
      const before = task.decisions.length;
      task.put(...events).commit();
      return task.decisions.slice(before);
    }
    async function answer(key: string, action: string, choice: object = {}) {
      const { kind, decision_id } = (await listReviews(task.log)).find((review) => review.key === key)!;
      task.command({ action, review: { kind, key, decision_id, ...choice } }).commit();
      return task.decisions.findLast((decision) => decision.key === key);
    }
    return { task, send, answer };
  }
  const orders = (action_type: string, fields: object = {}) => [{ actions: [{ action_type }], ...fields }];

  test('every record but an event or a decision, which go by their schemas, names its format', () => {
    const own = records.filter(({ topic }) => !EVENT_TOPICS.has(topic) && !DECISION_TOPICS.includes(topic));
    const unnamed = own.filter(
      ({ value, headers }) => !/"(arbiter\.)?format(_version)?\\?":"?1\b/.test(`${value} ${JSON.stringify(headers)}`),
    );
    expect(unnamed.map(({ topic }) => topic)).toEqual([]);
    expect(new Set(own.map(({ topic }) => topic)).size).toBe(12);
  });

  test('a restore takes the unread hand-off and command, and decides nothing again', async () => {
    const { task, send } = await open();
    expect(send(failure('answered'))).toEqual([]);
    expect(task.audit.at(-1)).toMatchObject({ input: 'duplicate' });
    expect(task.decisions).toMatchObject([{ key: 'handed-off', next_state: 'FIRST_RETRY' }]);
    expect(task.notices).toMatchObject([{ key: 'mended', type: 'command_applied' }]);
    expect(task.deadLetters).toEqual([]);
  });

  test('a claim in each phase goes on', async () => {
    const { task, send } = await open();
    const doubt = { outcome_uncertain: true, guard_conditions: [{ type: 'not_already_applied' }] };
    expect(send(claim('leased'))).toMatchObject(orders('wait', { aside: true }));
    expect(send(success('landed', 'leased'))).toMatchObject([{ next_state: 'SUCCEEDED' }]);
    expect(send(claim('untaken'))).toMatchObject(orders('wait', { aside: true, outcome_uncertain: false }));
    const start = { stage: 'start', caller_id: 'first', in_reply_to: storedDecision(records, 'untaken').decision_id };
    expect(send(claim('untaken', start))).toMatchObject(orders('call'));
    expect(send(claim('lapsed'))).toMatchObject(orders('wait', doubt));
    expect(send(claim('joined', { step_id: 'again' }))).toMatchObject([{ joined_step_id: 'step' }]);
    task.wait(30_000).commit();
    for (const key of ['settling', 'lapsed', 'joined'])
      expect(task.decisions.filter((each) => each.key === key).slice(-1)).toMatchObject(orders('retry', doubt));
  });

  test('successes and repeated failures are remembered', async () => {
    const { send } = await open();
    expect(send(claim('succeeded'))).toMatchObject([{ next_state: 'SUCCEEDED', result: { value: { receipt: 7 } } }]);
    const repeat = claim('once', { step_id: 'again', effect_id: 'effect', once: 'workflow' });
    expect(send(repeat)).toMatchObject([{ joined_step_id: 'step' }]);
    expect(send(failure('late', { workflow_id: 'remembered', tool: 'tool-remembered' }))).toMatchObject([
      { next_state: 'SUCCEEDED' },
    ]);
    const same = {
      idempotency: 'idempotent',
      hand_back: true,
      arguments: { id: 1 },
      error: { message: 'Not Found', http_status: 404 },
    };
    // The fixture holds the first two of the eight that make a loop.
    const looping = 'cdefgh'
      .split('')
      .flatMap((step_id) => send(about('tool-failed', 'looping', { ...same, step_id })));
    expect(looping.map(({ next_state }) => next_state)).toEqual([...Array(5).fill('HANDED_BACK'), 'ESCALATE_TO_HUMAN']);
  });

  test('cancelled work stays cancelled', async () => {
    const { send } = await open();
    expect(send(claim('cancelled'))).toMatchObject(orders('abort', { aside: true }));
    const replica = { datastore: 'postgres.replica', write: { tool: 'put', token: '0/20' }, occurred_at: STORED_AT };
    expect(send(write('cancelled-read', replica))).toMatchObject([{ decision: 'abort' }]);
  });

  test("an operator's breaker holds, and a success ends an incident", async () => {
    const { task, send } = await open();
    expect(send(failure('mailer', { tool: 'mail' }))).toMatchObject([{ next_state: 'CIRCUIT_OPEN' }]);
    send(success('back', 'logged-in', { tool: 'crm' }));
    expect(task.reviews).toMatchObject([{ key: 'service:crm', status: 'withdrawn' }]);
  });

  test('a gate and a merge that was half sent are finished', async () => {
    const { send } = await open();
    expect(send({ ...about('read-observed', ''), write_id: 'gated', token: '0/30' })).toMatchObject([
      { decision: 'proceed' },
    ]);
    const request = { ...healed('half-sent'), baseline: null, snapshots: [], piece_count: 1 };
    expect(send(request)).toMatchObject([
      {
        outcome: 'accepted',
        reconciled_patch: [
          { path: '/a', value: 2 },
          { path: '/b', value: 3 },
        ],
      },
    ]);
  });

  test('each open review can be answered', async () => {
    const { task, send, answer } = await open();
    const reviews = Object.fromEntries((await listReviews(task.log, { all: true })).map((each) => [each.key, each]));
    expect(reviews).toMatchObject({
      escalated: { step: { in_doubt: true, waits: true, claims: true, arguments: '{"amount":5}' } },
      answered: { status: 'resolved', choice: expect.stringContaining('2') },
      planned: { notes: [expect.any(String)] },
    });
    expect(await answer('escalated', 'resolve', { resolution: 'mark_succeeded' })).toMatchObject({
      next_state: 'SUCCEEDED',
    });
    expect(await answer('planned', 'approve')).toMatchObject({ outcome: 'accepted' });
    expect(await answer('patched', 'approve', { settlements: [{ field_path: '/owner', take: 'left' }] })).toMatchObject(
      {
        reconciled_patch: [{ path: '/owner', value: 'ops' }],
      },
    );
    await answer('corrupt', 'resolve', { resolution: 'confirm_recovery' });
    expect(send(failure('again', { workflow_id: 'corrupt' }))).toMatchObject(orders('retry'));
    expect((await listReviews(task.log)).map(({ key }) => key)).toEqual(['service:crm']);
  });

  test('dead letters keep their statuses, and a replay from an outdated one is refused', async () => {
    const { task } = await open();
    const letters: Loose = {};
    for await (const { letter } of deadLetters(task.log, { status: 'all' })) letters[letter.key!] = letter;
    expect(letters).toMatchObject({
      open: { status: 'open', replays: 0 },
      'failed-again': { status: 'open', replays: 1, edit: 'set /risk to "vast"' },
      discarded: { status: 'discarded' },
    });
    for (const [key, replays] of Object.entries({ open: 0, 'failed-again': 1, discarded: 0 })) {
      const { id } = letters[key];
      const value_base64 = Buffer.from(JSON.stringify(failure(key))).toString('base64');
      task
        .command({ action: 'replay', dead_letter: { id, replays, source: 'tool-failed', key, value_base64 } })
        .commit();
    }
    expect(task.decisions.map(({ key }) => key)).toEqual(['handed-off', 'open', 'failed-again']);
  });

  test('the audit, the published policies and the calls made in shadow are read', async () => {
    const { log, setup } = (await open()).task;
    expect((await explain(log, 'answered')).entries.at(-1)).toMatchObject({
      operator_verified: true,
      choice: expect.any(String),
    });
    const edited = (await explain(log, 'mended')).entries.findLast(({ choice }) => choice?.startsWith('replay, with'));
    expect(edited?.event).toMatchObject({ risk: 'low' });
    expect(await policyHistory(log)).toMatchObject([{ revision: 1 }, { revision: 2 }, { revision: 3, restores: 1 }]);
    expect((await publishedPolicy(log))?.retry.max_retries).toBe(7);
    expect(await shadowReport(log, setup.policy, 0)).toMatchObject([
      { tool: 'tool-shadow', calls: 2, unsafe_repeats: 1 },
    ]);
  });

  test("the minute's figures are counted on from", async () => {
    const { task, send } = await open();
    const crm = async () =>
      (await new FigureReader(task.log, 60_000).read(task.engine.now)).minutes[0]?.tools.find(
        ({ tool }) => tool === 'crm',
      );
    expect(await crm()).toMatchObject({ failures: { auth: 10 } });
    send(failure('one-more', { tool: 'crm', error: { message: 'Unauthorized', http_status: 401 } }));
    task.wait(2000).commit();
    expect(await crm()).toMatchObject({ failures: { auth: 11 } });
  });
});

describe("the drivers' own records", () => {
  const stored = new StoredState();
  for (const { topic, key, value } of SOURCES['the topics'])
    if (topic === TOPIC.state)
      stored.take({ key: Buffer.from(key), value: Buffer.from(value), offset: 0, timestamp: 0, headers: {} });

  test('two short-lived owners have the next one watch its records', async () => {
    const [watch, task]: [CrashWatch, Loose] = [new CrashWatch(0, pLimit(1), pino({ level: 'silent' })), {}];
    watch.load(stored);
    await watch.begin(task, async () => undefined);
    expect(task.holdsBack).toBeTypeOf('function');
  });

  async function lossesOn(changes: object) {
    const cluster = {
      id: 'cluster',
      nameOf: (topic: string) => topic,
      topicIdOf: (topic: string) => `id of ${topic}`,
      leaderEpochOf: () => 5,
      endOfEpoch: async () => Infinity,
      ...changes,
    };
    const kafka: Loose = { cluster, codec: { ownIds: {} } };
    const damaged: Loose = [{ offset: 12 }];
    return (await inspect(kafka, 0, { stored, damaged }, { groupOffsets: {}, hasAudit: true })).losses;
  }

  test('the stored ids and epochs show what a cluster has lost', async () => {
    expect(await lossesOn({})).toEqual([]);
    expect(await lossesOn({ id: 'another' })).toEqual([expect.stringContaining('written on the cluster cluster')]);
    const endOfEpoch = async (_place: unknown, _leader: number, epoch: number) => (epoch === 4 ? 3 : Infinity);
    expect(await lossesOn({ endOfEpoch })).toEqual([expect.stringContaining('tool-failed partition 0 was truncated')]);
  });
});
