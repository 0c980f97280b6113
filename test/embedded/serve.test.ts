import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/base/package-file.js';
import { SqliteLog } from '../../src/embedded/sqlite/sqlite-log.js';
import { eventTopic, TOPIC } from '../../src/messages/topics.js';
import { readLag } from '../../src/operations/lag.js';
import { newFolder, served, startServe } from '../gateway/support.js';
import { arbiter, jsonLines, tempFile, until } from '../support/arbiter.js';
import { disputed, failure, throttled, write } from '../support/events.js';
import { modelServer } from '../support/model-server.js';
import { brokenPromises } from '../support/promises.js';
import type { Loose } from '../support/scenario.js';
import { blindAnswer, BRISK_POLICY, seeded, workload } from '../support/workload.js';
import { transcriptOf } from './transcript.js';

const [AGENTS, OPERATORS] = ['an-agents-token-for-a-test', 'an-operators-token-for-a-test'];

test("keeps the Kafka driver's promises through SIGKILL", { timeout: 180_000 }, async () => {
  const [folder, random] = [newFolder(), seeded(18)];
  const model = await modelServer(async (request) => {
    await sleep(random() * 200);
    return { answer: blindAnswer(random, request.response_format.json_schema.schema) };
  });
  onTestFinished(() => model.close());
  const env = { ...model.env, ARBITER_DATA: folder, ARBITER_POLICY: tempFile(JSON.stringify(BRISK_POLICY)) };
  let server = await startServe([], env);
  onTestFinished(async () => {
    await server.running.stop('SIGKILL');
  });
  const events: Loose[] = [];
  const source = workload(seeded(19), Infinity, 1, 0.02, 50);
  let kills = 0;
  const kill = async () => {
    for (; kills < 6; kills++) {
      const before = events.length;
      await until(() => events.length > before + 200);
      await sleep(random() * 100);
      await server.running.stop('SIGKILL');
      server = await startServe([], env);
    }
  };
  const send = async () => {
    while (kills < 6) {
      const batch = Array.from({ length: 25 }, () => source.next().value).filter(({ isInvalid }) => !isInvalid);
      const startedAt = performance.now();
      const post = () => server.post(batch.map(({ event }) => event)).catch(() => undefined);
      await until(async () => (await post())?.status === 202, 'a 202');
      for (const { event: _event, ...rest } of batch)
        events.push({ ...rest, sentAt: rest.type === 'tool-succeeded' ? performance.now() : startedAt });
    }
  };
  await Promise.all([kill(), send()]);
  const log = new SqliteLog(folder, { mayCreate: false });
  onTestFinished(() => log.close());
  const isAtRest = async () => {
    const { answered, everyWaitEnds } = brokenPromises(await transcriptOf(log, events));
    return (await readLag(log)).total === 0 && !answered && !everyWaitEnds;
  };
  await until(isAtRest, 'the last answers', 60_000).catch(() => undefined);
  const transcript = await transcriptOf(log, events);
  expect(brokenPromises(transcript)).toEqual({});
  expect(transcript.decisions.length).toBeGreaterThan(1000);
  expect(transcript.deadLetters.filter(({ reason }) => reason !== 'model_rejected')).toEqual([]);
});

test('refuses a second process on its folder, and a timer outlives the first', async () => {
  const folder = newFolder();
  const first = await served(['--data', folder]);
  const { cursor } = (await first.post(throttled('w', 3), 20_000)).body;
  expect(await arbiter(['serve', '--port', '0', '--data', folder])).toMatchObject({
    status: 2,
    stderr: `arbiter: Another process is running Arbiter on ${folder}. Stop it, or choose another folder\n`,
  });
  const waiter = first.news('retry', 'other', { wait_ms: 60_000 });
  await until(async () => (await first.call('/metrics')).text.includes('arbiter_gateway_waiters 1'));
  expect([await first.running.stop(), (await waiter).decisions]).toEqual([0, []]);
  const { decisions } = await (await served(['--data', folder])).news('retry', 'w', { cursor, wait_ms: 20_000 });
  expect(decisions).toMatchObject([{ actions: [{ action_type: 'retry' }] }]);
});

test("operators' commands work on the folder while it is served", async () => {
  const data = ['--data', newFolder()];
  expect(await arbiter(['dlq', 'list', ...data])).toMatchObject({ status: 2, stderr: /holds no data/ });
  const { post, news, call } = await served(data);
  const [{ decision_id }] = (await post(disputed('d'), 20_000)).body.notices;
  const approval = await arbiter([
    'approvals',
    'approve',
    decision_id,
    '--take',
    '/owner=right',
    '--why',
    'w',
    ...data,
  ]);
  expect(approval.status, approval.stderr).toBe(0);
  expect((await news('reconciliation', 'd')).decisions).toMatchObject([{ reconciled_state: { owner: 'sales' } }]);

  await arbiter(['emit', ...data], {}, jsonLines([failure('f', { tool: undefined })]));
  await until(async () => (await call('/api/waiting')).body.dead_letters === 1, 'the console to count it');
  await arbiter(['dlq', 'replay', '--all', '--yes', '--patch', '{"tool":"search"}', ...data]);
  expect((await news('retry', 'f', { wait_ms: 20_000 })).decisions[0]).toMatchObject({ tool: 'search' });
  expect((await arbiter(['explain', 'd', ...data])).stdout).toContain('Approved by');
  expect((await call('/metrics')).text).toMatch(/^arbiter_decisions_total.* [1-9]/m);
});

test('doctor asks for no Kafka where a folder is in use, and still checks the policy', async () => {
  const env = { ARBITER_DATA: newFolder() };
  expect(await arbiter(['doctor'], env)).toMatchObject({ status: 0, stdout: expect.stringContaining('not checked') });
  expect(await arbiter(['doctor', '--policy', tempFile('retry: { no_such_key: 1 }')], env)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('no_such_key'),
  });
});

test('trims old records, but no dead letter, state or undecided event', async () => {
  const folder = newFolder();
  const { post, news, running } = await served(['--data', folder, '--keep', '1s']);
  await arbiter(['emit', '--data', folder], {}, jsonLines([failure('bad', { tool: undefined })]));
  const event = write('w');
  await post([event, disputed('d')], 20_000);
  const log = new SqliteLog(folder, { mayCreate: false });
  onTestFinished(() => log.close());
  const kept = (topic: string) => log.table.page(topic, 0, Number.MAX_SAFE_INTEGER).length;
  const trimmed = ['arbiter.decisions.gate', eventTopic('write-completed'), TOPIC.audit];
  await until(() => trimmed.every((topic) => kept(topic) === 0), 'the trim');
  expect([kept(TOPIC.deadLetters), kept(TOPIC.reviews)]).toEqual([1, 1]);
  await post(write('later'), 20_000);
  expect((await news('gate', 'later')).cursor).toMatch(/^2\./);
  await running.stop();
  await log.append(eventTopic('write-completed'), 0, [{ key: 'u', value: JSON.stringify(write('u')) }]);
  log.table.trim(Date.now() + 1000);
  expect(kept(eventTopic('write-completed'))).toBe(1);
});

test('opens a folder of format 1 whole, and refuses one of a later format', async () => {
  const folder = newFolder();
  cpSync(packageFile('test/formats/folder-1'), folder, { recursive: true });
  const data = ['--data', folder, '--json'];
  expect((await arbiter(['approvals', 'list', ...data])).lines).toMatchObject([{ key: 'disputed' }]);
  expect((await arbiter(['dlq', 'list', ...data])).lines).toMatchObject([{ reason: 'invalid_event' }]);
  const { news, running } = await served(['--data', folder, '--keep', '99999d']);
  // The folder was left with a wait that its timer had not ended.
  const { decisions } = await news('retry', 'waiting', {
    after: (await news('retry', 'waiting')).decisions[0].sequence,
    wait_ms: 20_000,
  });
  expect(decisions[0].previous_state).toBe('BACKOFF_WAIT');
  await running.stop();
  new Database(join(folder, 'arbiter.db')).exec('PRAGMA user_version = 2');
  expect((await arbiter(['serve', ...data])).stderr).toContain('a newer release wrote it, in format 2');
});

test("an agent's token opens no console, and nothing listens beyond loopback with no token", async () => {
  const [asAgent, asOperator] = [AGENTS, OPERATORS].map((token) => ({ authorization: `Bearer ${token}` }));
  const both = await served(['--data', newFolder()], { ARBITER_TOKEN: AGENTS, ARBITER_CONSOLE_TOKEN: OPERATORS });
  expect((await both.call('/api/review', asAgent, '{}')).status).toBe(401);
  expect((await both.call('/api/session', asOperator)).status).toBe(200);
  expect([(await both.call('/healthz')).status, (await both.call('/readyz')).status]).toEqual([200, 200]);
  const agentsOnly = await served(['--data', newFolder()], { ARBITER_TOKEN: AGENTS });
  expect((await agentsOnly.call('/api/session')).status).toBe(404);
  const refusals = await Promise.all([
    arbiter(['serve', '--data', newFolder(), '--host', '0.0.0.0']),
    arbiter(['serve', '--data', newFolder()], { ARBITER_TOKEN: AGENTS, ARBITER_CONSOLE_TOKEN: AGENTS }),
    arbiter(['serve']),
  ]);
  expect(refusals.map(({ status, stderr }) => [status, stderr])).toEqual([
    [2, expect.stringContaining('set ARBITER_TOKEN')],
    [2, expect.stringContaining('must differ')],
    [2, expect.stringContaining('Pass --data')],
  ]);
});
