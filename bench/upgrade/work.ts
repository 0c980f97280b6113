import assert from 'node:assert/strict';
import { researcher, researcherV2 } from '../../test/state/support.js';
import { tempFile, until } from '../../test/support/arbiter.js';
import { disputed, failure, puzzle, success, throttled, write } from '../../test/support/events.js';
import type { Loose } from '../../test/support/scenario.js';
import { failingOnce, httpError, openReviews, stepOf, storyOf, type After, type Before } from './world.js';

/** One kind of unfinished work. Its name is also its key. */
export interface Work {
  /** The key's decisions while the instances are replaced, and at the end. Each must match whole. */
  readonly open: string;
  readonly ended: string;
  readonly hasReview?: boolean;
  /** Starts it under the earlier build, and gives what finishes it. */
  begin(before: Before, key: string): Promise<(after: After) => Promise<unknown>>;
}

/** A failure of work that is awaited later must not end the process before that. */
function later<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => undefined);
  return promise;
}

/** A payment that timed out, and whose guard is still looking while the instances are replaced. */
const inDoubt = (applied: boolean): Work => ({
  open: 'FIRST_RETRY',
  ended: 'FIRST_RETRY SUCCEEDED',
  async begin({ agent, replaced }, key) {
    const tool = failingOnce(key, new Error('read ETIMEDOUT'), 'non_idempotent');
    const alreadyApplied = (): Promise<object> => replaced.then(() => ({ applied, result: 1 }));
    const calls = later(agent.wrapTool({ ...tool, alreadyApplied })({}, stepOf(key)));
    return async () => assert.equal(await calls, applied ? 1 : 2);
  },
});

function plan(plan_id: string, risk: string): object {
  const call = (type: string): object => ({ call_id: type, tool_name: type, operation_type: type, resource: plan_id });
  return {
    plan_id,
    risk,
    timeout_ms: 600_000,
    tool_calls: ['write', 'read'].map((type) => ({ ...call(type), datastore: 's3.object' })),
  };
}

export const WORK: Record<string, Work> = {
  'waiting-retry': {
    open: 'BACKOFF_WAIT',
    ended: 'BACKOFF_WAIT RETRYING SUCCEEDED',
    async begin({ agent, holdMs }, key) {
      const dueAt = Date.now() + holdMs;
      const tool = failingOnce(key, httpError(429, { 'retry-after': String(holdMs / 1000) }));
      const ending = later(
        agent
          .wrapTool(tool)({}, stepOf(key))
          .then((calls: number) => [calls, Date.now() >= dueAt]),
      );
      return async () => assert.deepEqual(await ending, [2, true]);
    },
  },
  'doubt-that-landed': inDoubt(true),
  'doubt-that-did-not': inDoubt(false),
  'open-breaker': {
    open: '(\\w+ )*CIRCUIT_OPEN',
    ended: '(\\w+ )*CIRCUIT_OPEN( CIRCUIT_OPEN)* RETRYING SUCCEEDED',
    async begin({ agent }, key) {
      let isDown = true;
      const run = async (): Promise<unknown> => isDown && Promise.reject(httpError(503));
      const call = agent.wrapTool({ name: key, idempotency: 'idempotent', run });
      const calls = Array.from({ length: 16 }, (_, n) => later(call({}, stepOf(n === 0 ? key : `${key}-${n}`))));
      return async ({ topics }) => {
        calls.push(later(call({}, stepOf('behind-breaker'))));
        assert.equal(await until(() => storyOf(topics, 'behind-breaker')), 'CIRCUIT_OPEN');
        isDown = false;
        await Promise.all(calls);
      };
    },
  },
  'waiting-gate': {
    open: 'wait( wait)*',
    ended: '(wait )+proceed',
    async begin({ agent }, key) {
      const store = { datastore: 'postgres.replica', write: { tool: 'put', token: '0/20' }, timeout_ms: 600_000 };
      await agent.emit(write(key, store));
      return () => agent.emit({ type: 'read-observed', write_id: key, token: '0/30' });
    },
  },
  'running-plan': {
    open: 'accepted',
    ended: 'accepted',
    async begin({ agent, earlier, replaced }, key) {
      const tools = { write: () => replaced.then(() => ({ version: 1 })), read: () => ({ version: 1 }) };
      const run = later<Loose>(earlier.client.runPlan(await agent.requestPlan(plan(key, 'low')), { tools }));
      return async () => assert.equal((await run).status, 'completed');
    },
  },
  'proposed-plan': {
    open: '',
    ended: 'accepted',
    hasReview: true,
    async begin({ agent }, key) {
      const decision = later<Loose>(agent.requestPlan(plan(key, 'critical'), { timeoutMs: 600_000 }));
      return async (after) => {
        await after.answer('approvals approve', key);
        assert.equal((await decision).outcome, 'accepted');
      };
    },
  },
  'proposed-merge': {
    open: '',
    ended: 'accepted',
    hasReview: true,
    async begin({ agent }, key) {
      await agent.emit(disputed(key));
      return async (after) => {
        await after.answer('approvals approve', key, '--take', '/owner=left');
        assert.deepEqual({ ...(await after.topics.decisionFor(key)).reconciled_state }, { owner: 'ops' });
      };
    },
  },
  'question-for-the-model': {
    open: '',
    ended: 'FIRST_RETRY',
    async begin({ agent }, key) {
      await agent.emit(puzzle(key));
      return async ({ topics }) => assert.equal((await topics.decisionFor(key)).decided_by, 'model');
    },
  },
  escalation: {
    open: 'ESCALATE_TO_HUMAN',
    ended: 'ESCALATE_TO_HUMAN RETRYING SUCCEEDED',
    hasReview: true,
    async begin({ agent }, key) {
      const calls = later(
        agent.wrapTool(failingOnce(key, httpError(401)))({}, { ...stepOf(key), waitForOperator: true }),
      );
      return async (after) => {
        await after.answer('escalations resolve', key, 'retry');
        assert.equal(await calls, 2);
      };
    },
  },
  'dead-letter': {
    open: '',
    ended: 'FIRST_RETRY',
    async begin({ env, sendRaw }, key) {
      await sendRaw(failure(key, { risk: 'enormous' }), 0);
      return ({ build }) =>
        build.run(['dlq', 'replay', '--key', key, '--patch', '{"risk":"low"}', '--yes', '--why', 'mended'], env);
    },
  },
  'handed-off': {
    open: 'BACKOFF_WAIT',
    ended: 'BACKOFF_WAIT RETRYING SUCCEEDED',
    async begin({ holdMs, sendRaw }, key) {
      const event = throttled(key, holdMs / 1000);
      await sendRaw(event, 1);
      return async ({ topics }) => {
        await sendRaw(event, 2);
        await until(
          () => topics.audit.some((entry) => entry.key === key && entry.input === 'duplicate'),
          'the duplicate',
        );
        await until(() => storyOf(topics, key).endsWith('RETRYING'), 'the retry');
        await sendRaw(success(`${key}-ok`, key), 3);
      };
    },
  },
  'unconsumed-decision': {
    open: 'FIRST_RETRY FIRST_RETRY',
    ended: 'FIRST_RETRY FIRST_RETRY',
    async begin({ agent }, key) {
      /** An executor that stops once it has taken this key's order for `last`. */
      async function consume(client: Loose, last: string): Promise<string[]> {
        const steps: string[] = [];
        const options = { kinds: ['retry'], group: 'executor', signal: AbortSignal.timeout(60_000) };
        for await (const { decision } of await client.decisions(options)) {
          if (decision.key === key) steps.push(decision.step_id);
          if (steps.includes(last)) break;
        }
        return steps;
      }
      const fail = (step_id: string): Promise<string> => agent.emit(failure(step_id, { workflow_id: key, step_id }));
      await fail('first');
      assert.deepEqual(await consume(agent, 'first'), ['first']);
      await fail('second');
      return async ({ client }) => assert.deepEqual(await consume(client, 'second'), ['second']);
    },
  },
  'contract-and-state-file': {
    open: 'accepted',
    ended: 'accepted accepted',
    async begin({ agent, earlier }, role) {
      const folder = `${tempFile('')}-${role}`;
      const define = (client: Loose, contract: object): Promise<Loose> =>
        client.requestContract({
          role,
          description: 'Finds sources.',
          risk: 'low',
          contract: { ...contract, agent_role: role },
        });
      await define(agent, researcher());
      const first = await agent.openState({ role, agentId: 'a1', store: earlier.state.fileStore(folder) });
      await first.update({ topic: 'tides' });
      await first.terminate();
      return async ({ build, client, topics, answer }) => {
        assert.equal((await client.loadContract(role)).version, 1);
        const next = later(define(client, researcherV2()));
        await until(() => openReviews(topics).some(({ key }) => key === role), 'the proposal');
        await answer('approvals approve', role);
        assert.equal((await next).version, 2);
        const second = await client.openState({ role, agentId: 'a1', store: build.state.fileStore(folder) });
        assert.equal(second.state.subject, 'tides');
        await second.terminate();
      };
    },
  },
};
