import { afterEach, expect, test, vi } from 'vitest';
import { ERRORS, workflow } from '../handlers/retry/events.js';
import type { Loose } from '../support/scenario.js';
import { bank, error, IS_LOST, LANDS_LATE, outcomeOf, refuses } from './bank.js';
import { never, sleep, world, type World } from './world.js';

afterEach(() => void vi.useRealTimers());

const ORDER = { order: 7 };
const turn = (stepId: string, more: object = {}) => ({ workflowId: 'w', stepId, handBack: true, ...more });

/** A process that calls one tool, each time to the end. */
function caller(run: World, tool: Loose, options: object = {}) {
  const wrapped = run.start(options).arbiter.wrapTool(tool);
  return (step: object, args: object = ORDER) => run.finish(outcomeOf(wrapped(args, step)));
}

async function resolve(run: World, resolution: string) {
  run.answer(run.openReviews()[0], { action: 'resolve', resolution });
  await run.pass(100);
}

test('a doubt that an operator aborted does not hide a later one from a reworded call', async () => {
  const [run, { unguarded, requests }] = [world(), bank(IS_LOST, LANDS_LATE)];
  const charge = caller(run, unguarded);
  await charge(turn('1', { risk: 'high' }), { order: 6 });
  await resolve(run, 'abort');
  await charge(turn('2', { risk: 'high' }));
  const reworded = await charge(turn('3', { risk: 'high' }), { ...ORDER, note: 'again' });
  expect([reworded.code, requests.length]).toEqual(['escalated', 2]);
});

test('an effect that happens once is not repeated if its success passed its claim', async () => {
  const run = workflow();
  const once = { tool: 'charge', effect_id: 'order 7', once: 'workflow' };
  await run.succeed({ tool: 'charge', claimable: true });
  await run.claim(once);
  expect((await run.claim({ ...once, step_id: 'again' })).joined_step_id).toBe('s');
});

test('an unsafe fallback whose caller died is in doubt, though the call before it was idempotent', async () => {
  const [run, post] = [world(), bank({ booksAfterMs: 10 })];
  const missing = () => Promise.reject(error('Not found', { status: 404 }));
  const put = vi.fn().mockImplementationOnce(missing).mockResolvedValue('put');
  const fallbacks = [{ name: 'put', idempotency: 'idempotent', run: put }, post.guarded];
  const tool: Loose = { name: 'send', idempotency: 'non_idempotent', run: missing, fallbacks };
  const replica = run.start();
  void outcomeOf(replica.arbiter.wrapTool(tool)(ORDER, turn('1')));
  await run.pass(1000);
  replica.kill();
  await run.pass(20_000);
  expect([await caller(run, tool)(turn('1')), post.books.length, put.mock.calls.length]).toEqual(['found', 1, 1]);
});

test('an idempotent fallback is not let through once another caller has taken its step', async () => {
  const run = workflow();
  const by = (caller_id: string) => ({ tool: 'charge', idempotency: 'non_idempotent', caller_id, lease_ms: 10_000 });
  await run.claim(by('first'));
  const order = await run.fail(ERRORS.missing, { ...by('first'), lease_ms: undefined, fallback_chain: ['put'] });
  await run.advance(11_000);
  await run.claim(by('second'));
  const start = { stage: 'start', in_reply_to: order.decision_id, tool: 'put', idempotency: 'idempotent' };
  expect((await run.claim({ ...by('first'), ...start })).actions).toMatchObject([{ action_type: 'wait' }]);
});

test('a replay is granted if its tool is no longer said to be idempotent', async () => {
  const [run, { unguarded }] = [world(), bank(refuses(error('Not found', { status: 404 })))];
  await caller(run, { ...unguarded, idempotency: 'idempotent' })(turn('1'));
  expect([await caller(run, { ...unguarded, idempotency: undefined })(turn('1')), run.faults()]).toEqual([
    'receipt',
    [],
  ]);
});

test("a caller whose failure came during another's first call hears of that call's success", async () => {
  const run = workflow();
  await run.claim({ tool: 'charge', caller_id: 'first', lease_ms: 10_000 });
  await run.fail(ERRORS.throttled, { tool: 'charge', idempotency: 'unknown', caller_id: 'second' });
  expect((await run.succeed({ tool: 'charge' }))?.next_state).toBe('SUCCEEDED');
});

const LOCAL = { whenUnavailable: 'local' };

test('a call that ran out of time while it was held is made once the doubt is settled', async () => {
  const [run, { unguarded }] = [world(), bank(IS_LOST)];
  const charge = caller(run, unguarded, LOCAL);
  await charge(turn('1', { risk: 'high' }), { order: 6 });
  expect((await charge(turn('2', { risk: 'high' }))).code).toBe('escalated');
  await resolve(run, 'abort');
  expect(await charge(turn('3', { risk: 'high' }))).toBe('receipt');
});

test("a doubt from an outage does not outlast an operator's word", async () => {
  const [run, { unguarded, books }] = [world(), bank(IS_LOST)];
  const charge = caller(run, unguarded, LOCAL);
  run.restart(20_000);
  await charge(turn('1'));
  await run.pass(60_000);
  await resolve(run, 'retry');
  // The client cannot tell this grant from one that passed its failure, so it has Arbiter ask again.
  expect((await charge(turn('2'))).code).toBe('unavailable');
  await run.pass(100);
  await resolve(run, 'retry');
  expect([await charge(turn('3')), books.length]).toEqual(['receipt', 1]);
});

test('once the guard has found a call in an outage, the next one is meant', async () => {
  const [run, { guarded, books }] = [world(), bank({ ...LANDS_LATE, booksAfterMs: 10_000 })];
  const charge = caller(run, guarded, LOCAL);
  run.restart(600_000);
  expect((await charge(turn('1'))).outcomeUncertain).toBe(true);
  await run.pass(10_000);
  expect([await charge(turn('2')), await charge(turn('3')), books.length]).toEqual(['found', 'receipt', 2]);
});

test('the rest of a batch that was found with no answer to the claim is retried as the rest', async () => {
  const [run, sent] = [world(), ['a']];
  const send = vi.fn(({ to }: Loose) => sent.push(...to)).mockRejectedValueOnce(error('Slow down', { status: 429 }));
  const alreadyApplied = ({ to }: Loose) => ({
    applied: 'partly',
    remaining: { to: to.filter((each: string) => !sent.includes(each)) },
  });
  run.restart(2000);
  await caller(run, { name: 'mail', run: send, alreadyApplied })(turn('1'), { to: ['a', 'b'] });
  expect(sent).toEqual(['a', 'b']);
});

test('a slow call keeps its lease, however little patience its caller has left', async () => {
  const [run, { guarded, requests }] = [world(), bank({ booksAfterMs: 100_000, answersAfterMs: 100_000 })];
  void run.start().arbiter.wrapTool(guarded)(ORDER, turn('1', { patienceMs: 2000 }));
  await run.pass(100);
  expect([await caller(run, guarded)(turn('1')), requests.length]).toEqual(['found', 1]);
});

test('a replay that fails after its step went on with a partial result ends at once', async () => {
  const run = world({ policy: { tools: { search: { partial_result_fields: ['hits'] } } } });
  const search = caller(run, {
    name: 'search',
    idempotency: 'idempotent',
    run: () => Promise.reject(error('No such shard', { status: 404 })),
    partialResult: () => ({ hits: [1] }),
  });
  expect([await search(turn('1')), (await search(turn('1'))).code]).toEqual([{ hits: [1] }, 'aborted']);
});

test.each([
  ['its guard found it', LANDS_LATE, {}],
  ['it was retried behind its guard', IS_LOST, {}],
  ['it was retried under its key', IS_LOST, { dedupesByKey: true }],
])('a call is meant after an equal one whose success travels slowly, when %s', async (_, fate, traits) => {
  const [run, { guarded, books }] = [world(), bank(fate)];
  const { arbiter } = run.start({}, (topic) => topic === 'agent.tool-succeeded' && sleep(200));
  const charge = arbiter.wrapTool({ ...guarded, ...traits });
  await run.finish(charge(ORDER, turn('1')));
  expect([await run.finish(charge(ORDER, turn('2'))), books.length]).toEqual(['receipt', 2]);
});

test('a success that cannot be delivered still reaches its caller, even past the deadline', async () => {
  const [run, { guarded }] = [world(), bank(IS_LOST)];
  const { arbiter } = run.start({ claimTimeoutMs: 60_000 }, (topic) => topic === 'agent.tool-succeeded' && never());
  const charge = arbiter.wrapTool({ ...guarded, dedupesByKey: true });
  expect(await run.finish(charge(ORDER, turn('1', { timeoutMs: 20_000 })))).toBe('receipt');
});

test('in an outage, an unknown error of a call at high risk leaves it in doubt', async () => {
  const [run, { unguarded, requests }] = [world(), bank(refuses(error('The flange is blue')))];
  const charge = caller(run, { ...unguarded, idempotency: undefined }, LOCAL);
  run.restart(600_000);
  expect((await charge(turn('1', { risk: 'high' }))).outcomeUncertain).toBe(true);
  await charge(turn('2', { risk: 'high' }));
  expect(requests).toHaveLength(1);
});

test('a guard that is throttled is left alone for as long as its service asks', async () => {
  const [run, { guarded, books }, askedAt] = [world(), bank(IS_LOST), [] as number[]];
  const alreadyApplied = () => {
    if (askedAt.push(Date.now()) > 2) return { applied: false };
    throw error('Slow down', { status: 429, headers: { 'Retry-After': '20' } });
  };
  expect([await caller(run, { ...guarded, alreadyApplied })(turn('1')), books.length]).toEqual(['receipt', 1]);
  const [first = 0, second = 0, third = 0] = askedAt;
  expect(Math.min(second - first, third - second)).toBeGreaterThanOrEqual(20_000);
});
