import { vi } from 'vitest';
import { clientOver } from '../../src/client/client.js';
import { ownLogBackend } from '../../src/client/connection/log-backend.js';
import type { Arbiter } from '../../src/client/index.js';
import type { ClientOptions } from '../../src/client/options.js';
import { MemoryEngine } from '../../src/embedded/memory-engine.js';
import { MemoryLog } from '../../src/embedded/memory-log.js';
import { decisionIn } from '../../src/embedded/play.js';
import { UsageError } from '../../src/base/errors.js';
import type { Log } from '../../src/log/log.js';
import { TOPIC } from '../../src/messages/topics.js';
import { policySchema } from '../../src/policy/policy.js';
import type { Loose } from '../support/scenario.js';

export const START = Date.UTC(2026, 2, 4, 10);
export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));
export const never = () => new Promise<never>(() => undefined);

class ClockedEngine extends MemoryEngine {
  override readonly log: MemoryLog = new MemoryLog(this.setup.partitions, () => Date.now());
}

export interface Process {
  arbiter: Arbiter;
  isAlive: boolean;
  /** Nothing leaves or reaches the process from now on, as after SIGKILL. */
  kill(): void;
  died: Promise<void>;
}

export interface WorldOptions {
  policy?: object;
  partitions?: number;
  /** How long the engine takes to come to new records. */
  latency?: () => number;
  handlers?: Loose;
  hasClaims?: boolean;
}

/** Real clients and the real engine on a simulated clock, so that an hour takes milliseconds. */
export function world({
  policy = {},
  partitions = 1,
  latency = () => 5,
  handlers,
  hasClaims = true,
}: WorldOptions = {}) {
  vi.useFakeTimers({ now: START, toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] });
  const seen = { decisions: [] as Loose[], reviews: [] as Loose[], audit: [] as Loose[], warnings: [] as Loose[] };
  const engine = new ClockedEngine({
    policy: policySchema.parse(policy),
    partitions,
    handlers,
    onCommit({ outputs }) {
      if (seen.audit.length > 20_000) throw new Error('The clients and the engine are in a loop');
      for (const output of outputs) {
        const decision = decisionIn(output);
        if (decision) seen.decisions.push(decision);
        if (output.message && output.topic === TOPIC.reviews) seen.reviews.push(output.message);
        if (output.message && output.topic === TOPIC.audit) seen.audit.push(output.message);
      }
    },
  });
  const { log } = engine;
  let [timer, timerAt, isPumping, downUntil] = [undefined as NodeJS.Timeout | undefined, Infinity, false, 0];
  const pumpAt = (time: number) => {
    if (time >= timerAt) return;
    clearTimeout(timer);
    timerAt = time;
    timer = setTimeout(pump, Math.min(Math.max(time, downUntil) - Date.now(), 2 ** 30));
  };
  function pump() {
    timerAt = Infinity;
    if (Date.now() < downUntil) return pumpAt(downUntil);
    [engine.now, isPumping] = [Date.now(), true];
    engine.pump();
    isPumping = false;
    if (engine.tasks.some(({ timers }) => timers > 0)) pumpAt(Math.max(Math.ceil(engine.nextDueAt()), Date.now() + 1));
  }
  log.on('append', () => isPumping || pumpAt(Date.now() + latency()));

  const latestReviews = () => [...new Map(seen.reviews.map((review) => [review.decision_id, review])).values()];
  let commands = 0;
  return {
    ...seen,
    engine,
    sent: (type: string): Loose[] =>
      engine.tasks
        .flatMap(({ partition }) => log.slice(`agent.${type}`, partition))
        .map(({ value }) => JSON.parse(String(value))),
    everyReview: latestReviews,
    openReviews: () => latestReviews().filter(({ status }) => status === 'open'),
    /** What the validators refused, or a handler threw. */
    faults: () =>
      seen.audit.filter(
        ({ complaints, summary }) => complaints.length > 0 || /^(handler_failed|invalid_\w+):/.test(summary),
      ),
    /** The processor stops, and is restored from its state topic. */
    restart(downMs = 0) {
      downUntil = Date.now() + downMs;
      for (const { partition } of engine.tasks) engine.restart(partition);
      pumpAt(downUntil);
    },
    answer({ kind, key, decision_id }: Loose, { action, ...choices }: Loose) {
      const signature = { command_id: `c${++commands}`, issued_at: Date.now(), operator: 'on-call', reason: 'a test' };
      const command = { ...signature, action, review: { kind, key, decision_id, ...choices } };
      engine.append(TOPIC.commands, key, JSON.stringify(command));
    },
    /** `beforeSend` may kill the process, or delay the event. */
    start(options: ClientOptions = {}, beforeSend?: (topic: string) => unknown): Process {
      const { promise: died, resolve } = resolvers();
      const cutOff: Log = Object.assign(Object.create(log), {
        async append(...given: Parameters<Log['append']>) {
          const delay = beforeSend?.(given[0]);
          if (delay instanceof Promise) await delay;
          return process.isAlive ? log.append(...given) : never();
        },
        async *read(...given: Parameters<Log['read']>) {
          for await (const page of log.read(...given)) yield process.isAlive ? page : await never();
        },
      });
      const backend = {
        ...ownLogBackend({ log: cutOff, close: () => undefined }),
        require(topics: readonly string[]) {
          if (!hasClaims && topics.includes('agent.tool-requested'))
            throw new UsageError('There is no topic for claims');
        },
      };
      const process: Process = {
        arbiter: clientOver(backend, { onError: (error) => process.isAlive && seen.warnings.push(error), ...options }),
        isAlive: true,
        died,
        kill() {
          process.isAlive = false;
          resolve();
          void process.arbiter.close();
        },
      };
      return process;
    },
    /** Moves the clock until the work is done. */
    async finish<Result>(work: Promise<Result>): Promise<Result> {
      let isDone = false;
      const watched = work.finally(() => (isDone = true));
      watched.catch(() => undefined);
      for (await vi.advanceTimersByTimeAsync(0); !isDone; await vi.advanceTimersToNextTimerAsync()) {
        if (vi.getTimerCount() === 0 || Date.now() > START + 12 * 3_600_000) throw new Error('The work never ends');
      }
      return watched;
    },
    pass: (ms: number) => vi.advanceTimersByTimeAsync(ms),
  };
}

function resolvers() {
  let resolve: () => void = () => undefined;
  const promise = new Promise<void>((given) => (resolve = given));
  return { promise, resolve };
}

export type World = ReturnType<typeof world>;
