import { LRUCache } from 'lru-cache';
import type { z } from 'zod';
import { Wakeup } from '../base/wakeup.js';
import { HttpError } from '../http/http-error.js';
import { partitionForKey } from '../log/partitioner.js';
import type { Decision } from '../messages/decisions/catalog.js';
import { EVENTS, keyOf, type AgentEvent } from '../messages/events/catalog.js';
import type { Kind } from '../messages/kind.js';
import type { Notice } from '../messages/notice.js';
import { decisionTopic, TOPIC } from '../messages/topics.js';
import { LONGEST_WAIT_MS, type decisionsQuery } from './api.js';
import { KeyNews, type Cursor, type NewsFilter, type NewsSource } from './key-news.js';

/** An event that has no answer by then may have been sent before, and answered before this gateway's memory begins. */
const USUAL_ANSWER_MS = 250;
/** How far an agent's clock may be ahead of Arbiter's. */
const CLOCK_SKEW_MS = 60_000;
const SEARCH_STEP_MS = 10_000;

export interface News {
  readonly decisions: Decision[];
  readonly notices: Notice[];
  readonly cursor?: string;
}

interface KeyEvents {
  readonly kind: Kind;
  readonly key: string;
  readonly events: AgentEvent[];
}

/** The requests that wait for decisions. It stores nothing, so a waiter can go on at any other gateway. */
export class WaitingRoom {
  private readonly waiters = new Set<Wakeup>();
  private admitted = 0;
  private isClosed = false;
  /** Many searches start from about the same time, and each lookup asks every partition's broker. */
  private readonly offsets = new LRUCache<string, number[], { topic: string; time: number }>({
    max: 1000,
    ttl: SEARCH_STEP_MS,
    ignoreFetchAbort: true,
    fetchMethod: (_id, _stale, { context }) => this.source.log.offsets(context.topic, context.time),
  });

  constructor(
    private readonly source: NewsSource,
    private readonly mostWaiters: number,
  ) {}

  get size(): number {
    return this.waiters.size;
  }

  /** Lets every waiter go at once, with a cursor to take to another gateway. */
  close(): void {
    this.isClosed = true;
    for (const wakeup of this.waiters) wakeup.notify();
  }

  /** Runs a request that may wait, unless it would be one too many. */
  async admit<Result>(waitMs: number, request: () => Promise<Result>): Promise<Result> {
    if (waitMs === 0) return request();
    if (this.admitted >= this.mostWaiters)
      throw new HttpError(
        429,
        `This gateway holds ${this.mostWaiters} waiting calls already. Ask another, or try again.`,
      );
    this.admitted++;
    return request().finally(() => this.admitted--);
  }

  newsOf(query: z.output<typeof decisionsQuery>, gone: AbortSignal): Promise<News> {
    const { kind, key, after, cursor, since } = query;
    return this.waiting(gone, async (open, waitUntil) => {
      const given = cursor === 'end' ? this.cursorAtEnd(kind, key) : cursor?.split('.').map(Number);
      const from =
        (given as Cursor | undefined) ?? (since === undefined ? [0, 0] : await this.cursorAt(kind, key, since));
      const news = open(kind, key, from, pastSequence(after));
      await news.readAll(gone);
      await waitUntil(query.wait_ms, [news], () => news.decisions.length + news.notices.length > 0);
      return { decisions: news.decisions, notices: news.notices, cursor: news.cursor };
    });
  }

  /** The answers to events that are in the log, whether they were sent just now or are being sent again. */
  answersTo(events: readonly AgentEvent[], waitMs: number, gone: AbortSignal): Promise<News> {
    const groups = byKey(events);
    const [startedAt, { coveredSince }] = [performance.now(), this.source.recent];
    return this.waiting(gone, async (open, waitUntil) => {
      const all = groups.map(({ kind, key, events: own }) => open(kind, key, [0, 0], fromAnswerTo(own)));
      const isAnswered = (group: KeyEvents, index: number): boolean => answersAll(all[index] as KeyNews, group.events);
      await waitUntil(Math.min(waitMs, USUAL_ANSWER_MS), all, () => groups.every(isAnswered));
      const lookBack = async ({ kind, key, events: own }: KeyEvents, index: number): Promise<void> => {
        const sentSince =
          own.reduce((first, { occurred_at }) => Math.min(first, occurred_at), Infinity) - CLOCK_SKEW_MS;
        if (sentSince > coveredSince || answersAll(all[index] as KeyNews, own)) return;
        const news = (all[index] = open(kind, key, await this.cursorAt(kind, key, sentSince), fromAnswerTo(own)));
        await news.readAll(gone);
      };
      await Promise.all(groups.map(lookBack));
      await waitUntil(waitMs - (performance.now() - startedAt), all, () => groups.every(isAnswered));
      return {
        decisions: all.flatMap((news) => news.decisions),
        notices: all.flatMap((news) => news.notices),
        cursor: all.length === 1 ? all[0]?.cursor : undefined,
      };
    });
  }

  private async waiting(
    gone: AbortSignal,
    work: (
      open: (kind: Kind, key: string, from: Cursor, filter: NewsFilter) => KeyNews,
      waitUntil: (mostMs: number, watched: readonly KeyNews[], isDone: () => boolean) => Promise<void>,
    ) => Promise<News>,
  ): Promise<News> {
    const [wakeup, opened] = [new Wakeup(), [] as KeyNews[]];
    this.waiters.add(wakeup);
    gone.addEventListener('abort', wakeup.notify);
    try {
      return await work(
        (kind, key, from, filter) => {
          const news = new KeyNews(this.source, kind, key, from, filter, wakeup.notify);
          opened.push(news);
          return news;
        },
        async (mostMs, watched, isDone) => {
          const until = performance.now() + Math.min(mostMs, LONGEST_WAIT_MS);
          for (;;) {
            for (const news of watched) await news.readMemory();
            if (isDone() || this.isClosed || gone.aborted || performance.now() >= until) return;
            await wakeup.wait(Math.ceil(until - performance.now()));
          }
        },
      );
    } finally {
      this.waiters.delete(wakeup);
      for (const news of opened) news.close();
    }
  }

  private cursorAtEnd(kind: Kind, key: string): Cursor {
    const { recent, log } = this.source;
    const partition = partitionForKey(key, log.partitions);
    return [recent.window(decisionTopic(kind), partition).next, recent.window(TOPIC.notices, partition).next];
  }

  /** Somewhat before the time. */
  private async cursorAt(kind: Kind, key: string, since: number): Promise<Cursor> {
    const time = since - (since % SEARCH_STEP_MS);
    const offsetIn = async (topic: string): Promise<number> => {
      const offsets = await this.offsets.fetch(`${topic} ${time}`, { context: { topic, time } });
      return offsets?.[partitionForKey(key, this.source.log.partitions)] ?? 0;
    };
    return Promise.all([offsetIn(decisionTopic(kind)), offsetIn(TOPIC.notices)]);
  }
}

function byKey(events: readonly AgentEvent[]): KeyEvents[] {
  const groups = new Map<string, KeyEvents>();
  for (const event of events) {
    const [{ kind }, key] = [EVENTS[event.type], keyOf(event)];
    const id = `${kind} ${key}`;
    if (!groups.get(id)?.events.push(event)) groups.set(id, { kind, key, events: [event] });
  }
  return [...groups.values()];
}

function answersAll({ decisions, notices }: KeyNews, events: readonly AgentEvent[]): boolean {
  // A dead letter that names a decision has the safe one beside it, which is the answer.
  const told = notices.filter(({ type, decision_id }) => type !== 'dead_lettered' || decision_id === undefined);
  const answered = new Set([...decisions, ...told].map(({ event_id }) => event_id));
  return events.every(({ event_id }) => answered.has(event_id));
}

/** A notice has no sequence, so it is placed by its time. */
function pastSequence(after: number): NewsFilter {
  let last: Decision | undefined;
  return {
    decision(decision) {
      if (decision.sequence <= after) last = decision;
      return decision.sequence > after;
    },
    notice: ({ at, event_id }) =>
      last === undefined || at > last.decided_at || (at === last.decided_at && event_id !== last.event_id),
  };
}

function fromAnswerTo(events: readonly AgentEvent[]): NewsFilter {
  const ids = new Set<string | undefined>(events.map(({ event_id }) => event_id));
  let hasBegun = false;
  return {
    decision: ({ event_id }) => (hasBegun ||= ids.has(event_id)),
    notice: ({ event_id }) => ids.has(event_id),
  };
}
