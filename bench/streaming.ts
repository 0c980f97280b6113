import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf, type AgentEvent } from '../src/messages/events/catalog.js';
import { modelServer, TRANSIENT } from '../test/support/model-server.js';
import { nthEvent, nthQuestion, POLICY } from './load.js';
import { bytesWritten, Rig, type Contender, type Env } from './rig.js';

const PARTITIONS = 4;
const SENT_EACH_TICK = 10;
const WARM_UP_TOOL = 'warm-up';
const MODEL_POLICY = {
  ...POLICY,
  tools: { [WARM_UP_TOOL]: { settle_ms: 5000 } },
  model: { concurrency: 200, deadline_ms: 10_000 },
};

/** A process's first timer makes V8 compile the engine again, so some of the burst's doubts settle during the warm-up. */
function nthOfBurst(n: number): AgentEvent {
  const event = nthEvent(n, Infinity);
  return event.type === 'tool-failed' && n % 7 === 0 ? { ...event, tool: WARM_UP_TOOL } : event;
}

/** Events a second through a backlog, counted on the `counted` topics, and the bytes that the contender sent for each. */
export function throughput(
  servers: Env,
  contender: Contender,
  events: number,
  nth: (n: number) => AgentEvent = nthEvent,
  counted?: readonly string[],
): Promise<{ rate: number; bytes: number }> {
  return Rig.use(servers, PARTITIONS, async (rig) => {
    await rig.send(0, events, nth);
    const child = await rig.start(contender);
    return { rate: await rig.rateUntil(events, counted), bytes: bytesWritten(child) / events };
  });
}

/**
 * The 99th percentile in ms from sending an event to reading its decision, at 1,000 a second, after a burst and a warm-up as
 * long. `bytes` is what the contender sent for each event at that rate.
 */
export async function latency(
  servers: Env,
  contender: Contender,
  seconds: number,
  hasSlowModel: boolean = false,
): Promise<{ p99: number; bytes: number }> {
  const model = await modelServer(() => sleep(2000, TRANSIENT));
  const total = 2 * seconds * 1000;
  const isQuestion = (n: number): boolean => hasSlowModel && n % 20 === 10;
  const run = async (rig: Rig): ReturnType<typeof latency> => {
    const child = await rig.start(contender, MODEL_POLICY, hasSlowModel ? model.env : {});
    // Both runtimes compile their hot code only after tens of thousands of events.
    await rig.send(total, 2.5 * total, (n) => (isQuestion(n) ? nthQuestion(n) : nthOfBurst(n)));
    await rig.rateUntil(1.5 * total);
    const bytesBefore = bytesWritten(child);
    const sentAt = new Map<string, number>();
    const delays: number[] = [];
    let isSent = false;
    const send = async (): Promise<void> => {
      const started = performance.now();
      const sends: Promise<void>[] = [];
      for (let first = 0; first < total; first += SENT_EACH_TICK) {
        // Counted from when it was due, so that a stalled sender cannot hide a stall.
        const dueAt = started + first;
        if (dueAt > performance.now()) await sleep(dueAt - performance.now());
        const events = Array.from({ length: SENT_EACH_TICK }, (_, at) => {
          const n = first + at;
          if (isQuestion(n)) return nthQuestion(n);
          const event = nthEvent(n, total);
          if (n >= total / 2) sentAt.set(keyOf(event), dueAt);
          return event;
        });
        isSent = first + SENT_EACH_TICK >= total;
        sends.push(rig.sendAtOnce(events));
      }
      await Promise.all(sends);
    };
    const read = async (): Promise<void> => {
      for await (const keys of rig.outputKeys()) {
        const now = performance.now();
        for (const key of keys.map(String)) {
          const at = sentAt.get(key);
          if (at !== undefined && sentAt.delete(key)) delays.push(now - at);
        }
        if (isSent && sentAt.size === 0) return;
      }
    };
    await Promise.all([send(), read()]);
    const p99 = delays.sort((a, b) => a - b)[Math.floor(delays.length * 0.99)] ?? Number.NaN;
    return { p99, bytes: (bytesWritten(child) - bytesBefore) / total };
  };
  return Rig.use(servers, PARTITIONS, run).finally(() => model.close());
}

/** Distinct questions a second on one partition, for a model that takes 500 ms and 200 calls at once. */
export async function questionRate(servers: Env, questions: number): Promise<number> {
  const model = await modelServer(() => sleep(500, TRANSIENT));
  const run = async (rig: Rig): Promise<number> => {
    await rig.send(0, questions, nthQuestion);
    // They all wait at once, and those past the limit would get the safe decision with no call.
    await rig.start('arbiter', { ...MODEL_POLICY, engine: { max_parked_events: questions } }, model.env);
    const rate = await rig.rateUntil(questions);
    if (model.requests.length !== questions)
      throw new Error(`${questions} questions made ${model.requests.length} calls`);
    return rate;
  };
  return Rig.use(servers, 1, run).finally(() => model.close());
}
