import { LRUCache } from 'lru-cache';
import type { ToolCount } from '../../handlers/handler.js';
import {
  errorKind,
  MINUTE_MS,
  OTHER_TOOLS,
  withoutAddresses,
  type MinuteFigures,
  type ToolFigures,
} from '../../messages/figures.js';
import { TOPIC } from '../../messages/topics.js';
import type { PartStore } from '../state/part-store.js';
import type { StoredState } from '../state/restore.js';
import type { TaskView } from '../state/shared-view.js';
import { metaIn, seal } from '../state/stored.js';
import type { TransactionBuffer } from './transaction-buffer.js';

/** Minutes take their keys in turn, so that compaction keeps a day of them and no more. */
const MINUTES_KEPT = 24 * 60;
/** Half of the room is kept for tools that fail. */
const MOST_TOOLS = 200;
const MOST_ERRORS_OF_A_TOOL = 5;
const MOST_ERRORS = 40;
const MOST_LEVELS = 1000;
const NEVER = Number.MAX_SAFE_INTEGER;

/** Every failure is compared with the errors that its tool has had. */
const kinds = new LRUCache<string, string>({ max: 1024, memoMethod: (text) => errorKind(text) });

export const LEVELS = { kind: 'figures', name: 'levels' } as const;

const KEY_START = '["figures",';
const recordKey = ({ tool, service }: ToolFigures): string => `${KEY_START}${JSON.stringify([tool, service])}]`;

/** One tool's share of the open minute. Stored as it is, so a field's name and meaning are fixed. */
interface StoredFigures {
  readonly at: number;
  readonly figures: ToolFigures;
}

/**
 * A partition's counts for each tool. They are stored in the transaction that counts them, so that each input is counted
 * exactly once, and with a record for each tool, so that a small transaction writes little. They are published for
 * operators at most once in `everyMs`.
 */
export class FigureBook {
  private at = 0;
  /** By tool, then by service. */
  private tools = new Map<string, ToolFigures[]>();
  private all: ToolFigures[] = [];
  private readonly unstored = new Set<ToolFigures>();
  private errors = 0;
  private isUnpublished = false;
  private publishedAt = -Infinity;

  constructor(
    private readonly buffer: TransactionBuffer,
    private readonly everyMs: number,
    { others, progress }: StoredState,
  ) {
    const inProgress = progress === 'corrupt' ? undefined : progress?.figures;
    for (const figures of inProgress?.tools ?? []) this.unstored.add(this.load({ at: inProgress?.at ?? 0, figures }));
    for (const [key, text] of others)
      if (key.startsWith(KEY_START) && typeof text === 'string') this.load(metaIn(text) as StoredFigures);
  }

  add(count: ToolCount, now: number): void {
    if (now >= this.at + MINUTE_MS || now < this.at - MINUTE_MS) {
      this.publish(now);
      this.startMinute(now);
    }
    this.isUnpublished = true;
    const figures = this.figuresOf(count);
    this.unstored.add(figures);
    const { counts, failures, errors } = figures;
    const outcome = count.name === 'failed' ? count.errorClass : count.name;
    this.buffer.measurements.push({ name: 'tool', value: 1, labels: { tool: count.tool, outcome } });
    if (count.name !== 'failed') return void (counts[outcome] = (counts[outcome] ?? 0) + 1);
    failures[outcome] = (failures[outcome] ?? 0) + 1;
    let known = errors.find(({ text }) => text === count.error);
    const kind = known || errors.length === 0 ? '' : kinds.memo(count.error);
    known ??= errors.find(({ text }) => kinds.memo(text) === kind);
    if (known) known.count++;
    else if (errors.length < MOST_ERRORS_OF_A_TOOL && this.errors++ < MOST_ERRORS)
      errors.push({ text: withoutAddresses(count.error), count: 1 });
  }

  flush(store: PartStore, view: TaskView, now: number): void {
    for (const figures of this.unstored) {
      const key = recordKey(figures);
      this.buffer.writeState(key, () => seal(key, { at: this.at, figures } satisfies StoredFigures));
    }
    this.unstored.clear();
    // A minute that is over goes with the next transaction, and causes none.
    if (!this.isUnpublished && now >= this.at + MINUTE_MS && !this.buffer.isEmpty) this.startMinute(now);
    if (Math.abs(now - this.publishedAt) < this.everyMs) return;
    this.publish(now);
    if (!store.hasNewLevels) return;
    store.hasNewLevels = false;
    const levels = [...store.levels].sort(([, a], [, b]) => b - a).slice(0, MOST_LEVELS);
    if (JSON.stringify(levels) === JSON.stringify(view.fleet(LEVELS.kind, now).own(LEVELS.name) ?? [])) return;
    view.share(LEVELS.kind, LEVELS.name, levels, NEVER);
    this.publishedAt = now;
  }

  private load({ at, figures }: StoredFigures): ToolFigures {
    [this.at, this.isUnpublished] = [at, true];
    return this.keep(figures);
  }

  private startMinute(now: number): void {
    for (const figures of this.all) this.buffer.writeState(recordKey(figures), null);
    this.unstored.clear();
    [this.at, this.tools, this.all, this.errors] = [now - (now % MINUTE_MS), new Map(), [], 0];
  }

  private publish(now: number): void {
    if (!this.isUnpublished) return;
    const key = String((this.at / MINUTE_MS) % MINUTES_KEPT);
    const minute: MinuteFigures = { format_version: 1, at: this.at, tools: this.all };
    this.buffer.add({ topic: TOPIC.figures, key, value: JSON.stringify(minute) });
    [this.isUnpublished, this.publishedAt] = [false, now];
  }

  private figuresOf({ tool, service, name }: ToolCount): ToolFigures {
    const known = this.tools.get(tool)?.find((each) => each.service === service);
    if (known) return known;
    const isNamed = this.all.length < (name === 'succeeded' ? MOST_TOOLS / 2 : MOST_TOOLS);
    const names = isNamed ? { tool, service } : { tool: OTHER_TOOLS, service: OTHER_TOOLS };
    return (
      (isNamed ? undefined : this.tools.get(OTHER_TOOLS)?.[0]) ??
      this.keep({ ...names, counts: {}, failures: {}, errors: [] })
    );
  }

  private keep(figures: ToolFigures): ToolFigures {
    this.tools.set(figures.tool, [...(this.tools.get(figures.tool) ?? []), figures]);
    this.all.push(figures);
    this.errors += figures.errors.length;
    return figures;
  }
}
