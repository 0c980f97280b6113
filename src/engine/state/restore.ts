import type { LogRecord } from '../../log/record.js';
import type { MinuteFigures } from '../../messages/figures.js';
import { KINDS, type Kind } from '../../messages/kind.js';
import type { Threads } from '../../model/consultation.js';
import type { KeyDispatcher } from '../decide/key-dispatcher.js';
import type { SeenEvents } from '../input/seen-events.js';
import type { TaskContext } from '../setup.js';
import { PartIndex } from './part-index.js';
import type { PartOwner } from './part.js';
import { FatalTaskError, metaIn, valueTextIn, verifiedText } from './stored.js';

export const PROGRESS_KEY = '["progress"]';
/** A new owner writes this, and has restored everything once it reads it back. */
export const BARRIER_KEY = '["barrier"]';

/** A task's offsets and counters. Stored in every transaction, so a field's name and meaning are fixed. */
export interface Progress {
  readonly partitions: number;
  readonly offsets: Readonly<Record<string, number>>;
  readonly sequence: number;
  readonly handedIn: Readonly<Record<string, number>>;
  readonly hasHandedOff: boolean;
  /** Read, and not written: `FigureBook` has records of its own. */
  readonly figures?: MinuteFigures;
}

const PLAIN_PART_KEY = /^\["part","(\w+)","([^"\\]*)","([^"\\]*)"\]$/;
/** Interns the owners' names, so that parts share one string. */
const OWNERS = new Map<unknown, PartOwner>(
  [...KINDS, 'replay', 'closed_review'].map((owner) => [owner, owner as PartOwner]),
);

/** The latest record for each key of a state partition, as it is read. It serves one task. */
export class StoredState {
  readonly parts = new PartIndex();
  /** Records that are not parts, as text. A corrupt record of any sort is here as its offset. */
  readonly others = new Map<string, string | number>();
  private hasCorruptParts = false;

  get size(): number {
    return this.parts.size + this.others.size;
  }

  take({ key, value, offset }: LogRecord): void {
    const id = key?.toString() ?? '';
    const text = value === null || id === BARRIER_KEY ? null : verifiedText(id, value);
    const [, named, partOf, name] = PLAIN_PART_KEY.exec(id) ?? (id.startsWith('["part",') ? nameOf(id) : []);
    const owner = OWNERS.get(named);
    if (owner !== undefined && typeof partOf === 'string' && typeof name === 'string') {
      if (typeof text === 'string') this.parts.obtain(owner, partOf, name).hold(text);
      else this.parts.delete(owner, partOf, name);
      this.hasCorruptParts ||= text === undefined;
      if (text === undefined) this.others.set(id, offset);
      else if (this.hasCorruptParts) this.others.delete(id);
    } else if (text === null) this.others.delete(id);
    else this.others.set(id, text ?? offset);
  }

  /**
   * Lets go of the parts that are safe to forget, and returns how many there were. Their records stay on the topic, for a
   * later restore with more room to delete: a tombstone written now could land after a newer value that is still unread.
   */
  shed(): number {
    const before = this.parts.size;
    this.parts.forEach(({ isSheddable, owner, key, name }) => isSheddable && this.parts.delete(owner, key, name));
    return before - this.parts.size;
  }

  /** Undefined on a first start, and `corrupt` if the record fails its checksum. */
  get progress(): Progress | 'corrupt' | undefined {
    const found = this.others.get(PROGRESS_KEY);
    if (found === undefined) return undefined;
    return typeof found === 'number' ? 'corrupt' : (metaIn(found) as Progress);
  }
}

export function checkPartitionCount(stored: number, actual: number): void {
  if (stored === actual) return;
  throw new FatalTaskError(
    `The topics have ${actual} partitions, but the stored state was written with ${stored}, so keys would meet the wrong state. ` +
      'Kafka cannot take partitions away: create new topics under another ARBITER_TOPIC_PREFIX and move the agents to them.',
  );
}

function nameOf(id: string): unknown[] {
  try {
    const name: unknown = JSON.parse(id);
    return Array.isArray(name) ? name : [];
  } catch {
    return [];
  }
}

/** Fills a new task's other stores. A corrupt record holds back its own key and no other. */
export function restore(
  stored: StoredState,
  context: TaskContext,
  dispatcher: KeyDispatcher,
  seen: SeenEvents,
  now: number,
): void {
  const inOrder: [number, () => void][] = [];
  const last: (() => void)[] = [];
  for (const [id, record] of stored.others) {
    const [what, kind, key, detail] = nameOf(id) as [string, Kind, string, string | number];
    if (typeof detail === 'number') dispatcher.parking.reserve(detail);
    if (typeof record === 'number') {
      last.push(() =>
        KINDS.includes(kind) && typeof key === 'string'
          ? dispatcher.quarantine.hold(kind, key, id, record, now)
          : drop(context, id, record, now),
      );
    } else if (what === 'seen') {
      inOrder.push([Number(kind), () => seen.load(Number(kind), metaIn(record))]);
    } else if (what === 'parked') {
      inOrder.push([
        Number(detail),
        () => dispatcher.parking.wake(dispatcher.parking.load(kind, key, Number(detail), valueTextIn(record))[0], now),
      ]);
    } else if (what === 'replies') {
      last.push(() => {
        const [, item] = dispatcher.parking.find(Number(detail)) ?? [];
        if (item) item.threads = JSON.parse(valueTextIn(record)) as Threads;
        else context.publisher.buffer.writeState(id, null);
      });
    } else if (what === 'quarantine') {
      dispatcher.quarantine.load(kind, key, metaIn(record));
    }
  }
  for (const [, load] of inOrder.sort(([a], [b]) => a - b)) load();
  for (const finish of last) finish();
}

function drop({ publisher }: TaskContext, id: string, offset: number, now: number): void {
  const summary = `The state record ${id.slice(0, 100)} at offset ${offset} failed its checksum. It belongs to no key, and was dropped.`;
  publisher.audit({}, { input: 'state', summary }, now);
  if (id !== '') publisher.buffer.writeState(id, null);
}
