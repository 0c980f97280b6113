import type { Json, JsonObject } from '../src/base/json/value.js';
import { EVENTS, type AgentEvent, type EventType } from '../src/messages/events/catalog.js';
import { checkEvent } from '../src/operations/events.js';

/**
 * The load is nothing but failures, so the fleet's limits would soon park every step, and the run would time probes and
 * not decisions. Those two limits are lifted. State, validators and audit stay on.
 */
export const POLICY = {
  retry: { fleet: { breaker: false, retries_per_second: 1_000_000 } },
  gate: { timeout_ms: 600_000 },
};

const ERRORS: readonly JsonObject[] = [
  { message: 'Service Unavailable', http_status: 503 },
  { message: 'read ETIMEDOUT', code: 'ETIMEDOUT' },
  { message: 'could not serialize access due to concurrent update', code: '40001' },
  { message: 'This key is over its rate limit, so do try again in 10m0s.', http_status: 429 },
  { message: 'connect ECONNREFUSED 192.0.2.10:443', code: 'ECONNREFUSED' },
];

const STORES: readonly JsonObject[] = [
  { datastore: 's3.object', write: { tool: 'put-object' } },
  { datastore: 'dynamodb.table', write: { tool: 'put-item' } },
  { datastore: 'postgres.replica', write: { tool: 'insert', token: '0/16B3748' } },
];

/** About 650 bytes, and an event holds three. */
function agentState(n: number, done: number, pages: number): Json {
  const tasks = Array.from({ length: 6 }, (_, at) => ({
    id: `t${at}`,
    title: `Summarise source ${n + at} for the report`,
    status: at === done ? 'done' : 'open',
  }));
  return {
    goal: `Write the market report for region ${n}`,
    pages,
    notes: { style: 'brief', audience: 'finance', language: 'en' },
    tasks,
  };
}

function fieldsOf(n: number, workflow: string): [EventType, JsonObject] {
  const place = n % 20;
  if (place === 0) {
    const snapshots = [1, 2].map((side) => ({ agent_id: `agent-${side}`, state: agentState(n, side, 7 + side) }));
    const rules: Json = [
      { path: '/pages', strategy: 'counter' },
      { path: '/tasks', strategy: 'keyed', key: 'id' },
    ];
    return ['partition-healed', { partition_id: `partition-${n}`, baseline: agentState(n, -1, 7), snapshots, rules }];
  }
  if (place % 4 === 1) {
    return [
      'write-completed',
      {
        write_id: `write-${n}`,
        resource: `orders/${n}`,
        ...STORES[n % STORES.length],
        read: { tool: 'get-order', arguments: { id: n } },
      },
    ];
  }
  const call = {
    tool: `tool-${n % 17}`,
    arguments: { query: `market size of region ${n}`, limit: 10 },
    idempotency: n % 3 === 0 ? 'non_idempotent' : 'idempotent',
  };
  return [
    'tool-failed',
    { workflow_id: workflow, step_id: `step-${n}`, ...call, error: ERRORS[n % ERRORS.length] ?? null },
  ];
}

/** The nth event: 70% retry, 25% gate, 5% merges of 2 kB. Each gets one decision. Failures are spread over `workflows`. */
export function nthEvent(n: number, workflows: number = 20_011): AgentEvent {
  const [type, fields] = fieldsOf(n, `workflow-${n % workflows}`);
  return checkEvent(type, { event_id: `event-${n}`, occurred_at: Date.now(), agent_id: `agent-${n % 50}`, ...fields });
}

/** The same event with a request id in its error, so that what was made of an earlier error cannot serve again. */
export function nthWithOwnError(n: number): AgentEvent {
  const event = nthEvent(n);
  if (event.type !== 'tool-failed') return event;
  return { ...event, error: { ...event.error, message: `${event.error.message} (request req_${n})` } };
}

/**
 * What a healthy fleet sends. One call in three is unsafe, and is claimed first. One in ten fails, with an error of its own.
 * A workflow makes twelve calls. Each event gets one audit record.
 */
export function nthOfFleet(n: number): AgentEvent {
  const isClaim = n % 4 === 0;
  const call = 3 * Math.floor(n / 4) + Math.max(0, (n % 4) - 1);
  const isUnsafe = call % 3 === 0;
  const common = {
    event_id: `event-${n}`,
    occurred_at: Date.now(),
    agent_id: `agent-${call % 50}`,
    workflow_id: `workflow-${Math.floor(call / 12)}`,
    step_id: `step-${call}`,
    tool: `tool-${call % 17}`,
  };
  const own: JsonObject = isUnsafe
    ? { idempotency: 'non_idempotent', caller_id: `caller-${call}`, effect_id: `effect-${call}` }
    : { idempotency: 'idempotent' };
  if (isClaim) return checkEvent('tool-requested', { ...common, ...own, lease_ms: 600_000 });
  if (call % 10 !== 7) return checkEvent('tool-succeeded', { ...common, claimable: isUnsafe });
  const error = ERRORS[Math.floor(call / 10) % ERRORS.length] as { message: string };
  return checkEvent('tool-failed', {
    ...common,
    ...own,
    arguments: { query: `market size of region ${call}`, limit: 10 },
    error: { ...error, message: `${error.message} (request req_${call})` },
  });
}

/** A failure that only the model can classify, and that no other answer is cached for. */
export function nthQuestion(n: number): AgentEvent {
  const call = { workflow_id: `question-${n}`, step_id: 'step', tool: `ledger-${n}`, idempotency: 'idempotent' };
  return checkEvent('tool-failed', {
    event_id: `event-${n}`,
    occurred_at: Date.now(),
    ...call,
    error: { message: 'the ledger is sideways' },
  });
}

/** Keys that finish: a failure, its success, and a write to a store that guarantees freshness. */
export function nthFinishing(n: number, at: number = Date.now()): AgentEvent {
  const type = (['tool-failed', 'tool-succeeded', 'write-completed'] as const)[n % 3] ?? 'tool-failed';
  const own = {
    step_id: 'step',
    tool: 'search',
    error: ERRORS[0],
    resource: 'orders/1',
    ...STORES[0],
    read: { tool: 'get' },
  };
  return checkEvent(type, {
    event_id: `event-${n}`,
    occurred_at: at,
    [EVENTS[type].keyField]: `key-${Math.floor(n / 3)}`,
    ...own,
  } as JsonObject);
}
