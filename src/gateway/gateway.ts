import { readFile } from 'node:fs/promises';
import type { Context, MiddlewareHandler } from 'hono';
import type { Logger } from 'pino';
import { Counter, Gauge, type Registry } from 'prom-client';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { messageOf } from '../base/errors.js';
import { stringifyJson } from '../base/json/stringify.js';
import { packageFile } from '../base/package-file.js';
import { withIsoTimes } from '../codec/display.js';
import { admittedOnly, jsonOnly, type Access } from '../http/access.js';
import { callerGone, checked, limitBody, newApp, type App, type OnNode } from '../http/app.js';
import { HttpError } from '../http/http-error.js';
import type { Log } from '../log/log.js';
import { unpackResult } from '../merge/packing/result.js';
import { contractRecord } from '../messages/contract-record.js';
import { DECISIONS, type Decision } from '../messages/decisions/catalog.js';
import { notice } from '../messages/notice.js';
import { TOPIC } from '../messages/topics.js';
import { latestContract } from '../operations/contracts.js';
import { appendEvent } from '../operations/events.js';
import { contractsQuery, decisionsQuery, eventsQuery, MOST_BODY_BYTES } from './api.js';
import { BackSearch } from './back-search.js';
import { readEvents, type Posted } from './read-events.js';
import { RecentRecords } from './recent-records.js';
import { WaitingRoom, type News } from './waiting-room.js';

/** A log that takes longer is down, and the caller does better to ask another gateway, or to go by its own rule. */
const LOG_PATIENCE_MS = 5000;
const PROBE_PATIENCE_MS = 2000;

export interface GatewayOptions {
  readonly access: Access;
  readonly logger: Logger;
  readonly registry: Registry;
  /** For each address that requests come from. */
  readonly requestsPerSecond: number;
  readonly mostWaiters: number;
  /** How much of the latest decisions is kept in memory. */
  readonly recentBytes?: number;
}

export interface Gateway {
  readonly app: App;
  isReady(): Promise<boolean>;
  /** Answers every waiting call now. */
  close(): void;
}

/** The agents' HTTP routes over a log. */
export async function openGateway(log: Log, options: GatewayOptions): Promise<Gateway> {
  const closing = new AbortController();
  const recent = await RecentRecords.follow(log, options.logger, closing.signal, options.recentBytes);
  const room = new WaitingRoom({ log, recent, search: new BackSearch(log) }, options.mostWaiters);
  const app = newApp()
    .use('/v1/*', counted(options.registry, room), admittedOnly(options.access), limitRate(options.requestsPerSecond))
    .post('/v1/events', jsonOnly, limitBody(MOST_BODY_BYTES), async (context) => {
      const { wait_ms: waitMs } = checked(eventsQuery, context.req.query());
      const gone = callerGone(context);
      return room.admit(waitMs, async () => {
        const posted = await append(log, context);
        if (waitMs === 0) return answer(context, { accepted: posted.length }, 202);
        const events = posted.map(({ event }) => event);
        const news = await room.answersTo(events, waitMs, gone);
        const decisions = news.decisions.map((decision) => whole(decision, posted));
        return answer(context, { accepted: posted.length, ...printed({ ...news, decisions }) }, 202);
      });
    })
    .get('/v1/decisions', async (context) => {
      const query = checked(decisionsQuery, context.req.query());
      return answer(context, printed(await room.admit(query.wait_ms, () => room.newsOf(query, callerGone(context)))));
    })
    .get('/v1/contracts', async (context) => {
      const { role } = checked(contractsQuery, context.req.query());
      const contract = await latestContract(log, role, callerGone(context));
      return answer(context, { contract: contract ? withIsoTimes(contractRecord, contract) : null });
    })
    .get('/v1/openapi.json', async (context) =>
      context.body(await readFile(packageFile('schemas/openapi.json')), 200, { 'content-type': 'application/json' }),
    );
  return {
    app,
    isReady: () =>
      within(PROBE_PATIENCE_MS, log.offsets(TOPIC.notices, 'end')).then(
        () => recent.isFollowing && !closing.signal.aborted,
        () => false,
      ),
    close() {
      closing.abort();
      room.close();
    },
  };
}

async function append(log: Log, { req }: Context<OnNode>): Promise<Posted[]> {
  const body = new Uint8Array(await req.arrayBuffer());
  const posted = await within(LOG_PATIENCE_MS, readEvents(log, body));
  // An agent whose `fetch` is instrumented adds a second header after the client's own.
  const [traceparent, tracestate] = [req.header('traceparent')?.split(',')[0], req.header('tracestate')];
  const headers = traceparent ? { traceparent, ...(tracestate && { tracestate }) } : undefined;
  const appends = posted.flatMap(({ records }) => records.map((record) => appendEvent(log, record, headers)));
  await within(LOG_PATIENCE_MS, Promise.all(appends)).catch((error: unknown) => {
    throw new HttpError(503, `${messageOf(error)}. Send the events again with the same ids: each counts once.`);
  });
  return posted;
}

async function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`The log did not answer in ${ms} ms`)), ms);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** A large merge's result is a patch on the baseline. Its sender gets the state itself. */
function whole(decision: Decision, posted: readonly Posted[]): Decision {
  if (decision.kind !== 'reconciliation') return decision;
  for (const { event } of posted) {
    // An id is unique only among the events of one type and key.
    if (
      event.type === 'partition-healed' &&
      event.partition_id === decision.key &&
      event.event_id === decision.event_id
    )
      return event.piece_count === undefined ? unpackResult(decision, event.baseline) : decision;
  }
  return decision;
}

function printed({ decisions, notices, cursor }: News): object {
  return {
    decisions: decisions.map((decision) => withIsoTimes(DECISIONS[decision.kind], decision)),
    notices: notices.map((each) => withIsoTimes(notice, each)),
    cursor,
  };
}

/** Numbers keep all their digits. */
function answer(context: Context<OnNode>, body: object, status: 200 | 202 = 200): Response {
  return context.body(stringifyJson(body), status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
}

function limitRate(requestsPerSecond: number): MiddlewareHandler<OnNode> {
  const limiter = new RateLimiterMemory({ points: requestsPerSecond, duration: 1 });
  return async (context, next) => {
    await limiter.consume(context.env.incoming.socket.remoteAddress ?? '').catch(() => {
      throw new HttpError(429, `More than ${requestsPerSecond} requests a second came from this address.`);
    });
    return next();
  };
}

function counted(registry: Registry, room: WaitingRoom): MiddlewareHandler<OnNode> {
  const registers = [registry];
  const help = "Requests to the gateway's routes.";
  const requests = new Counter({ name: 'arbiter_gateway_requests_total', help, labelNames: ['status'], registers });
  const waiters: Gauge = new Gauge({
    name: 'arbiter_gateway_waiters',
    help: 'Requests that wait for a decision.',
    registers,
    collect: () => waiters.set(room.size),
  });
  return async (context, next) => {
    await next();
    const { status } = context.res;
    requests.inc({ status });
    if (status === 429 || status === 503) context.header('retry-after', '1');
  };
}
