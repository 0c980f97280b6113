import { readFileSync } from 'node:fs';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, test, vi } from 'vitest';
import { packageFile } from '../../src/base/package-file.js';
import { wholeTopics } from '../../src/log/log.js';
import { partitionForKey } from '../../src/log/partitioner.js';
import { EVENT_TOPICS } from '../../src/messages/topics.js';
import { actOnReview } from '../../src/operations/reviews/act.js';
import { researcher } from '../state/support.js';
import { arbiter, jsonLines, until } from '../support/arbiter.js';
import { disputed, failure, healed, throttled, write } from '../support/events.js';
import type { Loose } from '../support/scenario.js';
import { gatewayOn, liveLog } from './support.js';

const TOKEN = 'an-agents-token-for-a-test';
const actionsOf = ({ decisions }: Loose) => decisions.map(({ actions }: Loose) => actions[0].action_type);

async function eventsIn(log: Loose) {
  const values: Loose[] = [];
  for await (const { records } of log.read(wholeTopics(log, [...EVENT_TOPICS.keys()])))
    values.push(...records.map((record: Loose) => ({ ...JSON.parse(record.value), headers: record.headers })));
  return values;
}

describe('POST /v1/events', () => {
  test('with wait_ms answers as decide prints', async () => {
    const { post } = await gatewayOn(liveLog({}));
    const unplaced = ({ decided_at: _at, expires_at: _by, sequence: _n, audit_log_entry: _line, ...rest }: Loose) =>
      rest;
    for (const event of [failure('f'), write('w'), healed('h')]) {
      const { status, body } = await post(event, 20_000);
      const { lines } = await arbiter(['decide'], {}, jsonLines([event]));
      expect([status, body.decisions.map(unplaced)]).toEqual([202, lines.map(unplaced)]);
      expect(body.decisions[0].decided_at).toMatch(/^20\d\d-.*Z$/);
    }
  });

  test.each([
    ['an array', (events: Loose[]) => JSON.stringify(events, null, 2)],
    ['lines that end in CRLF', (events: Loose[]) => jsonLines(events).replaceAll('\n', '\r\n')],
    ['UTF-16 with its mark', (events: Loose[]) => Buffer.from(`\ufeff${JSON.stringify(events)}`, 'utf16le')],
  ])('takes %s', async (_name, form) => {
    const { call } = await gatewayOn(liveLog());
    const { body } = await call('/v1/events?wait_ms=20000', {}, form([write('é'), write('b')]));
    expect([body.accepted, body.decisions.map(({ key }: Loose) => key)]).toEqual([2, ['é', 'b']]);
  });

  test('answers an event whose key was cut in the middle of a character', async () => {
    const { post } = await gatewayOn(liveLog());
    const { body } = await post(write('w', { write_id: 'note 😀'.slice(0, -1) }), 5000);
    expect(body.decisions).toMatchObject([{ event_id: 'w' }]);
  });

  test('keeps the digits of a number, passes the trace on, and takes credentials out of an error', async () => {
    const log = liveLog();
    const { call, post } = await gatewayOn(log);
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    const text = JSON.stringify(healed('h', { context: 'N' })).replace('"N"', '12345678901234567890123');
    expect((await call('/v1/events?wait_ms=20000', { traceparent }, text)).text).toContain(':12345678901234567890123');
    await post(failure('f', { error: { message: 'GET https://user:hunter2hunter2@db.example failed' } }));
    const sent = await eventsIn(log);
    expect(sent[0].headers).toEqual({ traceparent });
    expect(JSON.stringify(sent)).not.toContain('hunter2');
  });

  test.each([
    [
      [failure('a'), failure('b', { tool: undefined })],
      400,
      { error: 'Event 1: tool: required, but missing', index: 1 },
    ],
    [
      { action: 'approve', command_id: 'c', type: 'command' },
      400,
      { error: expect.stringMatching(/^type: must be one of/) },
    ],
    [[], 400, { error: 'The body holds no event.' }],
    // What Go writes for a time that was never set.
    [failure('a', { deadline: '0001-01-01T00:00:00Z' }), 400, { error: expect.stringContaining('0001-01-01') }],
    [
      healed('h', {
        snapshots: ['a', 'b'].map((agent_id) => ({ agent_id, state: {}, updated_at: '1970-01-01T00:00Z' })),
      }),
      400,
      { error: expect.stringContaining('1970-01-01') },
    ],
    [failure('a', { arguments: 'x'.repeat(1_100_000) }), 413, { index: 0 }],
    [failure('a', { arguments: JSON.parse('['.repeat(100) + ']'.repeat(100)) }), 400, { index: 0 }],
    [Array(1001).fill(failure('a')), 413, { error: 'A request holds at most 1000 events.' }],
    ['x'.repeat(17 * 1024 * 1024), 413, { error: expect.stringContaining('larger than') }],
  ])('refuses the whole of a bad request (%#)', async (events, status, body) => {
    const log = liveLog();
    expect(await (await gatewayOn(log)).post(events)).toMatchObject({ status, body });
    expect(await eventsIn(log)).toEqual([]);
  });

  test('says 503, and not 202, when the log does not take the events', async () => {
    const log = liveLog();
    const { post } = await gatewayOn(log);
    vi.spyOn(log, 'append').mockRejectedValue(new Error('no leader'));
    expect(await post(failure('f'))).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  });

  test('gives an event that is sent again its first answer, also at a gateway that started later', async () => {
    const [log, event] = [liveLog(), write('w')];
    const first = await gatewayOn(log);
    const { decisions } = (await first.post(event, 20_000)).body;
    expect((await first.post(event, 20_000)).body.decisions).toEqual(decisions);
    expect((await (await gatewayOn(log)).post(event, 20_000)).body.decisions).toEqual(decisions);
  });

  test('merges states that are larger than an event, and gives the result whole', async () => {
    const { post } = await gatewayOn(liveLog());
    const notes = Array.from({ length: 1500 }, (_, index) => `${index} ${'note '.repeat(200)}`);
    const snapshots = ['a', 'b'].map((agent_id) => ({ agent_id, state: { notes, [agent_id]: 1 } }));
    const { body } = await post(healed('big', { baseline: { notes }, snapshots }), 40_000);
    expect(body.decisions[0].reconciled_state).toEqual({ notes, a: 1, b: 1 });
  });

  test("gives a large merge its own baseline, when another key's event has the same id", async () => {
    const { post } = await gatewayOn(liveLog());
    const notes = 'note '.repeat(80_000);
    const snapshots = ['a', 'b'].map((agent_id) => ({ agent_id, state: { notes, [agent_id]: 1 } }));
    const large = healed('1', { partition_id: 'large', baseline: { notes }, snapshots });
    const { status, body } = await post([healed('1'), large], 40_000);
    expect([status, body.error]).toEqual([202, undefined]);
    expect(body.decisions[1].reconciled_state).toEqual({ notes, a: 1, b: 1 });
  });
});

describe('GET /v1/decisions', () => {
  test('waits for what comes after a sequence or a cursor', async () => {
    const { post, news } = await gatewayOn(liveLog());
    const { decisions, cursor } = (await post(throttled('w', 0.4), 20_000)).body;
    const later = [{ after: decisions[0].sequence }, { cursor }].map((from) =>
      news('retry', 'w', { ...from, wait_ms: 20_000 }),
    );
    expect((await Promise.all(later)).map(actionsOf)).toEqual([['retry'], ['retry']]);
    expect(actionsOf(await news('retry', 'w'))).toEqual(['wait', 'retry']);
    expect(await news('retry', 'w', { cursor: 'end', wait_ms: 20 })).toMatchObject({ decisions: [], notices: [] });
    expect(await news('gate', 'w')).toMatchObject({ decisions: [], notices: [] });
  });

  test.each([
    ['before the gateway started', undefined],
    ['and since pushed out of its memory', 1],
  ])('finds what was decided %s', async (_when, recentBytes) => {
    const log = liveLog();
    const first = await gatewayOn(log, { recentBytes });
    const keys = Array.from({ length: 50 }, (_, index) => `w${index}`);
    await first.post(keys.map((key) => write(key)));
    await first.news('gate', 'w49', { wait_ms: 20_000 });
    const { news } = recentBytes ? first : await gatewayOn(log);
    const found = await Promise.all(keys.map((key) => news('gate', key, { wait_ms: 20_000 })));
    expect(found.map(({ decisions }) => decisions.map(({ key }: Loose) => key))).toEqual(keys.map((key) => [key]));
    expect((await news('gate', 'w0', { since: new Date(Date.now() + 60_000).toISOString() })).decisions).toHaveLength(
      0,
    );
  });

  test('passes over a record that cannot be decoded', async () => {
    const log = liveLog();
    await (await gatewayOn(log)).post([write('w')], 20_000);
    await log.append('arbiter.decisions.gate', partitionForKey('w', log.partitions), [{ key: 'w', value: '{' }]);
    const { call } = await gatewayOn(log);
    expect(await call('/v1/decisions?kind=gate&key=w')).toMatchObject({
      status: 200,
      body: { decisions: [{ key: 'w' }] },
    });
  });

  test("gives a proposal's notice once, and then the decision that an operator approves", async () => {
    const log = liveLog();
    const { post, news } = await gatewayOn(log);
    const { notices, cursor } = (await post(disputed('d'), 20_000)).body;
    expect(notices).toMatchObject([{ type: 'awaiting_approval' }]);
    expect((await news('reconciliation', 'd', { cursor })).notices).toEqual([]);
    const settlements = [{ field_path: '/owner', take: 'left' }];
    await actOnReview(log, notices[0].decision_id, { action: 'approve', settlements, operator: 'o', reason: 'r' });
    const { decisions } = await news('reconciliation', 'd', { cursor, wait_ms: 20_000 });
    expect(decisions).toMatchObject([{ reconciled_state: { owner: 'ops' } }]);
  });

  test('gives a long history in parts, with nothing left out', async () => {
    const { post, news } = await gatewayOn(liveLog());
    for (let round = 0; round < 25; round++) {
      const baseline = { a: 1, b: 1, text: 'x'.repeat(200_000) };
      const snapshots = [
        { agent_id: 'left', state: baseline },
        { agent_id: 'right', state: { ...baseline, b: round } },
      ];
      await post(healed(`e${round}`, { partition_id: 'long', baseline, snapshots }), 20_000);
    }
    const first = await news('reconciliation', 'long');
    const rest = await news('reconciliation', 'long', { cursor: first.cursor });
    expect(rest.decisions.length).toBeGreaterThan(0);
    expect([...first.decisions, ...rest.decisions].map(({ event_id }) => event_id)).toEqual(
      Array.from({ length: 25 }, (_, round) => `e${round}`),
    );
  });

  test.each([
    'kind=other&key=k',
    'kind=retry',
    'kind=retry&key=k&after=x',
    'kind=retry&key=k&cursor=1',
    'kind=retry&key=k&since=x',
  ])('names the field that is wrong in %s', async (query) => {
    const { status, body } = await (await gatewayOn(liveLog())).call(`/v1/decisions?${query}`);
    expect([status, body.error]).toEqual([400, expect.stringMatching(/^(kind|key|after|cursor|since): /)]);
  });
});

test('is ready again once its reader has recovered, though nothing has been decided since', async () => {
  const log = liveLog();
  const refuse = () => {
    throw new Error('not authorized');
  };
  vi.spyOn(log, 'read').mockImplementationOnce(refuse);
  const { gateway } = await gatewayOn(log);
  expect(await gateway.isReady()).toBe(false);
  await until(() => gateway.isReady(), 'readiness', 10_000);
});

describe('the guards', () => {
  test('want a token, the own host, the own site and JSON', async () => {
    const log = liveLog();
    const access = { host: '127.0.0.1', allowedHosts: [], tokens: ['another-token-of-the-fleet', TOKEN] };
    const { call } = await gatewayOn(log, { access });
    const authorization = `Bearer ${TOKEN}`;
    const statusWith = async (headers: object) =>
      (await call('/v1/events', headers, JSON.stringify(write('w')))).status;
    expect(await statusWith({})).toBe(401);
    expect(await statusWith({ authorization: `${authorization}x` })).toBe(401);
    expect(await statusWith({ authorization, host: 'other.example' })).toBe(403);
    expect(await statusWith({ authorization, origin: 'https://other.example' })).toBe(403);
    expect(await statusWith({ authorization, 'sec-fetch-site': 'cross-site' })).toBe(403);
    expect(await statusWith({ authorization, 'content-type': 'text/plain' })).toBe(415);
    expect((await call('/v1/decisions?kind=gate&key=w')).status).toBe(401);
    expect(await eventsIn(log)).toEqual([]);
    expect(await statusWith({ authorization })).toBe(202);
  });

  test('limit the rate', async () => {
    const { post } = await gatewayOn(liveLog(), { requestsPerSecond: 2 });
    const answers = await Promise.all(Array.from({ length: 30 }, (_, index) => post(write(`w${index}`))));
    expect(answers.find(({ status }) => status !== 202)).toMatchObject({
      status: 429,
      headers: { 'retry-after': '1' },
    });
  });

  test('limit the waiters, and free the place of one that leaves', async () => {
    const { call, url } = await gatewayOn(liveLog(), { mostWaiters: 1 });
    const [path, leave] = ['/v1/decisions?kind=retry&key=k&wait_ms=', new AbortController()];
    const hold = async (): Promise<unknown> =>
      (await fetch(`${url}${path}60000`, { signal: leave.signal })).status === 429 && hold();
    const waiting = hold().catch(() => 'left');
    await until(async () => (await call(`${path}1`)).status === 429);
    leave.abort();
    expect(await waiting).toBe('left');
    await until(async () => (await call(`${path}1`)).status === 200, 'a free place', 20_000);
  });

  test('count a waiter while its events are being appended', async () => {
    const log = liveLog();
    const append = vi.spyOn(log, 'append').mockReturnValueOnce(new Promise(() => undefined));
    const { post } = await gatewayOn(log, { mostWaiters: 1 });
    void post(failure('a'), 1000).catch(() => undefined);
    await until(() => append.mock.calls.length > 0);
    expect((await post(failure('b'), 1000)).status).toBe(429);
  });
});

test('the OpenAPI document is valid, and describes what the gateway takes and gives', async () => {
  const { call, post, news } = await gatewayOn(liveLog());
  const { body: document } = await call('/v1/openapi.json');
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
  const ajv = new Ajv2020({ strict: false });
  const faultsOf = (name: string, value: unknown) =>
    ajv.validate(document.components.schemas[name], value) ? [] : ajv.errors;
  const samples = readFileSync(packageFile('examples/events.jsonl'), 'utf8').trim().split('\n');
  const role = {
    type: 'role-defined',
    event_id: 'r',
    occurred_at: Date.now(),
    role: 'researcher',
    description: 'Reads.',
    contract: researcher(),
  };
  const events = [...samples.map((line) => JSON.parse(line)), role];
  expect(events.flatMap((event) => faultsOf('Event', event))).toEqual([]);
  const { body: accepted } = await post(events, 1000);
  await news('contract', 'researcher', { wait_ms: 20_000 });
  expect(accepted.decisions.length).toBeGreaterThan(3);
  expect(faultsOf('Accepted', accepted)).toEqual([]);
  expect(faultsOf('News', await news('retry', events.find(({ workflow_id }) => workflow_id).workflow_id))).toEqual([]);
  expect(faultsOf('Contract', (await call('/v1/contracts?role=researcher')).body)).toEqual([]);
  expect(faultsOf('Refusal', (await post({})).body)).toEqual([]);
  expect(faultsOf('News', accepted)).not.toEqual([]);
});
