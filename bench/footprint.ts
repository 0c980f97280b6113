import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { runProgram } from '../scripts/stack/programs.js';
import type { AgentEvent } from '../src/messages/events/catalog.js';
import { EVENT_TOPICS } from '../src/messages/topics.js';
import { MAIN, tempFile, until } from '../test/support/arbiter.js';
import { cpuMs, LoneTask } from './in-process.js';
import { nthEvent, nthFinishing, nthQuestion, POLICY } from './load.js';
import { referenceLoop, residentMegabytes, Rig, type Env } from './rig.js';

const SAMPLES = 5;

interface Takeover {
  readonly restoreMs: number;
  readonly bareReadMs: number;
}

/** Resident memory with `keys` active, and the time for a new owner to restore them beside a bare read of the topic. */
export function activeKeys(
  servers: Env,
  keys: number,
  times: number,
): Promise<{ megabytes: number; takeovers: Takeover[] }> {
  return Rig.use(servers, 1, async (rig) => {
    await rig.send(0, keys, (n) => nthEvent(n, keys));
    const child = await rig.start('arbiter');
    await rig.rateUntil(keys);
    const megabytes = residentMegabytes(child);
    const takeovers: Takeover[] = [];
    while (takeovers.length < times) takeovers.push(await takeOver(rig));
    return { megabytes, takeovers };
  });
}

/** What resident memory grows by for each key, from `keys` to four times as many. It leaves out what any process holds. */
export function bytesForAKey(servers: Env, keys: number): Promise<number> {
  return Rig.use(servers, 1, async (rig) => {
    const child = await rig.start('arbiter');
    const residentWith = async (from: number, to: number): Promise<number> => {
      await rig.send(from, to, (n) => nthEvent(n, Infinity));
      await rig.rateUntil(to);
      return residentMegabytes(child) * 2 ** 20;
    };
    const before = await residentWith(0, keys);
    return ((await residentWith(keys, 4 * keys)) - before) / (3 * keys);
  });
}

async function takeOver(rig: Rig): Promise<Takeover> {
  await rig.stop('SIGTERM');
  const bareReadMs = Number(await runProgram(process.execPath, referenceLoop('read-state'), { env: rig.env }));
  await rig.start('arbiter');
  const [, ms] = await until(() => /"ms":(\d+),"msg":"partition restored"/.exec(rig.stderr));
  return { restoreMs: Number(ms), bareReadMs };
}

/** Resident memory after each fifth of a stream whose keys finish, and are remembered for two seconds. */
export function finishingKeys(servers: Env, events: number): Promise<number[]> {
  const policy = { retry: { ...POLICY.retry, idle_ms: 2000 }, gate: { remember_ms: 2000 } };
  return memoryThrough(servers, events, nthFinishing, policy);
}

/** The same for successes alone, each of a new workflow. A small heap keeps garbage from hiding what is kept. */
export function successes(servers: Env, events: number): Promise<number[]> {
  const nthSuccess = (n: number): AgentEvent => ({
    type: 'tool-succeeded',
    event_id: `success-${n}`,
    occurred_at: Date.now(),
    workflow_id: `workflow-${n}`,
    step_id: 'step',
    tool: 'search',
  });
  return memoryThrough(servers, events, nthSuccess, {}, { NODE_OPTIONS: '--max-old-space-size=512' });
}

function memoryThrough(
  servers: Env,
  events: number,
  nth: (n: number) => AgentEvent,
  policy: object,
  env: Env = {},
): Promise<number[]> {
  return Rig.use(servers, 4, async (rig) => {
    const child = await rig.start('arbiter', policy, env);
    const decided = async (): Promise<number> => {
      const offsets = await rig.log.processedOffsets();
      return [...EVENT_TOPICS.keys()]
        .flatMap((topic) => offsets.get(topic) ?? [])
        .reduce((sum, offset) => sum + Math.max(0, offset), 0);
    };
    const samples: number[] = [];
    const step = Math.min(10_000, events / SAMPLES);
    for (let sent = step; sent <= events; sent += step) {
      await rig.send(sent - step, sent, nth);
      await until(async () => (await decided()) >= sent - step);
      if (sent % (events / SAMPLES) === 0) samples.push(residentMegabytes(child));
    }
    return samples;
  });
}

const SCALED: Readonly<Record<string, (size: number) => number>> = {
  events(size) {
    const task = new LoneTask().deliver(size, (n) => nthEvent(n, 1009));
    return cpuMs(() => task.work());
  },
  keys(size) {
    const task = new LoneTask().deliver(size, (n) => nthEvent(n, size));
    return cpuMs(() => task.work());
  },
  timers(size) {
    const task = new LoneTask().deliver(size, (n) => nthEvent(20 * n + 2, Infinity)).work();
    return cpuMs(() => task.wait(6 * 60_000).work());
  },
  'parked questions'(size) {
    const task = new LoneTask().deliver(size, nthQuestion);
    return cpuMs(() => task.work().answerAll().work());
  },
};

/** How many times the CPU time that ten times `size` takes, for each thing that can grow. */
export function scaling(size: number): [string, number][] {
  return Object.entries(SCALED).map(([name, time]) => {
    time(size);
    // The small size runs on both sides of the large one, since the machine's speed drifts.
    const [before, large, after] = [time(size), time(10 * size), time(size)];
    return [name, (2 * large) / (before + after)];
  });
}

/** Milliseconds for `arbiter decide` on one event, and for Node alone. */
export function startUp(): { decide: number; node: number } {
  const file = tempFile(JSON.stringify(nthEvent(2)));
  const time = (args: string[]): number => {
    const started = performance.now();
    if (spawnSync(process.execPath, args, { env: {} }).status !== 0) throw new Error(`node ${args.join(' ')} failed`);
    return performance.now() - started;
  };
  return { decide: time([MAIN, 'decide', file]), node: time(['-e', '0']) };
}

/** Resident memory of `arbiter decide`, under the default policy, after each fifth of a stream of one event a second. */
export async function decideMemory(events: number): Promise<number[]> {
  const child = spawn(process.execPath, [MAIN, 'decide'], { env: {}, stdio: ['pipe', 'ignore', 'inherit'] });
  const samples: number[] = [];
  for (let n = 1; n <= events; n++) {
    if (!child.stdin.write(`${JSON.stringify(nthFinishing(n - 1, 1_772_619_000_000 + n * 1000))}\n`))
      await once(child.stdin, 'drain');
    if (n % (events / SAMPLES) === 0) samples.push(residentMegabytes(child));
  }
  child.stdin.end();
  if ((await once(child, 'exit'))[0] !== 0) throw new Error('arbiter decide failed');
  return samples;
}
