import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { failure, healed, write } from '../../test/support/events.js';
import type { Loose } from '../../test/support/scenario.js';
import { failingOnce, httpError, stepOf, type Before } from './world.js';

/** A short piece of work, and the decisions that its key must end with. */
export type Flow = readonly [name: string, ended: string, run: (key: string) => Promise<unknown>];

export const earlierFlows = ({ agent, sendRaw }: Before): Flow[] => [
  [
    'retry',
    'FIRST_RETRY SUCCEEDED',
    async (key) => assert.equal(await agent.wrapTool(failingOnce(key, httpError(503)))({}, stepOf(key)), 2),
  ],
  ['gate', 'proceed', (key) => agent.emit(write(key))],
  ['merge', 'accepted', (key) => agent.emit(healed(key))],
  ['stray', 'FIRST_RETRY', (key) => sendRaw(failure(key), 1)],
];

/** Unsafe calls by today's client, which claims them. The first call of each meets the fate that it is named for. */
export function claimedFlows(client: Loose, goesBack: boolean): Flow[] {
  const pay = ({ error, lands = false, takesMs = 0 }: { error?: Error; lands?: boolean; takesMs?: number }) =>
    async function (key: string): Promise<void> {
      let [calls, booked] = [0, 0];
      async function run(): Promise<void> {
        const fails = ++calls === 1 && error;
        await sleep(takesMs);
        if (!fails || lands) booked++;
        if (fails) throw error;
      }
      const alreadyApplied = (): object => ({ applied: booked > 0 });
      const call = client.wrapTool({ name: key, idempotency: 'non_idempotent', run, alreadyApplied });
      const isEscalated = await call({}, stepOf(key)).then(
        () => false,
        (fault: Loose) => fault.code === 'escalated' || Promise.reject(fault),
      );
      assert.equal(booked, isEscalated ? 0 : 1);
    };
  // Their decisions depend on who owns the partition. An owner from before claims escalates a doubt that is settling.
  const orEscalated = goesBack ? '|.*SETTLING ESCALATE_TO_HUMAN' : '';
  const neverEscalated = '(?!.*ESCALATE).*';
  return [
    ['paid', neverEscalated, pay({})],
    ['slow', neverEscalated, pay({ takesMs: 15_000 })],
    ['refused', '.*SUCCEEDED.*', pay({ error: httpError(429, { 'retry-after': '2' }) })],
    ['landed', '.*SUCCEEDED.*', pay({ error: new Error('read ETIMEDOUT'), lands: true })],
    ['lost', `.*SUCCEEDED.*${orEscalated}`, pay({ error: new Error('read ETIMEDOUT') })],
  ];
}

/** Starts each flow twice a second until `signal` aborts. Gives each key's expected decisions. */
export async function keepFlowing(flows: Flow[], signal: AbortSignal, faults: string[]): Promise<[string, string][]> {
  const running: Promise<[string, string]>[] = [];
  for (let round = 0; !signal.aborted; round++, await sleep(500)) {
    for (const [name, ended, run] of flows) {
      const key = `${name}-${round}`;
      const ending = run(key).catch((error: Error) => faults.push(`${key}: ${error.message.replace(/\s+/g, ' ')}`));
      running.push(ending.then(() => [key, ended]));
    }
  }
  return Promise.all(running);
}
