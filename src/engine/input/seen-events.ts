import { hash } from 'node:crypto';
import { DEFAULT_DEDUPE_EVENTS, type EnginePolicy } from '../../policy/engine.js';
import type { StateWriter } from '../output/transaction-buffer.js';
import type { MemoryGauge } from '../setup.js';
import { seal } from '../state/stored.js';

/** An event's mark is this many characters of a hash. */
const MARK_LENGTH = 16;

/** A `Set` throws at 2^24 slots, and reuses those of deleted entries only while it is at most half full. */
const MOST_IN_A_SET = 8_000_000;
/** A mark takes 80 bytes in a large transaction and 220 alone, so one partition's marks get at most a fifth of the heap. */
const HEAP_BYTES_FOR_EACH_MARK = 1000;
/** Forgetting millions at once would hold up the partition. */
const MOST_FORGOTTEN_AT_ONCE = 50_000;

/** How many event ids a partition can remember, which may be fewer than its policy asks for. */
export function mostEventIds({ dedupe_max_events }: EnginePolicy, heapBytes: number = Infinity): number {
  return Math.min(dedupe_max_events, MOST_IN_A_SET, Math.floor(heapBytes / HEAP_BYTES_FOR_EACH_MARK));
}

interface Chunk {
  readonly at: number;
  readonly marks: string;
}

const recordKey = (number: number): string => `["seen",${number}]`;

function* marksIn({ marks }: Chunk): Iterable<string> {
  for (let at = 0; at < marks.length; at += MARK_LENGTH) yield marks.slice(at, at + MARK_LENGTH);
}

/** Hashes of a partition's recent events, for deduplication. Stored as one record for each transaction. */
export class SeenEvents {
  private readonly marks = new Set<string>();
  /** Oldest first. */
  private readonly chunks = new Map<number, Chunk>();
  private oldest: [number, Chunk] | undefined;
  private fresh = '';
  private nextNumber = 0;

  constructor(
    private readonly writer: StateWriter,
    private readonly policy: EnginePolicy,
    private readonly memory: MemoryGauge | undefined,
  ) {}

  /** Records the event, and returns whether it was new. */
  admit(type: string, key: string, eventId: string): boolean {
    // 96 bits, because a hash collision would drop an event as a duplicate.
    const mark = hash('sha256', `${type} ${key.length} ${key}${eventId}`, 'base64url').slice(0, MARK_LENGTH);
    if (this.marks.has(mark)) return false;
    this.marks.add(mark);
    this.fresh += mark;
    return true;
  }

  /** Takes in a stored chunk. Call it in order of `number`. */
  load(number: number, meta: unknown): void {
    const chunk = meta as Chunk;
    for (const mark of marksIn(chunk)) this.marks.add(mark);
    this.keep(number, chunk);
    this.forgetSurplus(-Infinity, Infinity);
  }

  /** Stores what was admitted since the last call, and forgets what has left the window. */
  flush(now: number): void {
    if (this.fresh === '' && !this.isMemoryShort) return;
    const [number, chunk] = [this.nextNumber, { at: now, marks: this.fresh }];
    if (this.fresh !== '') {
      this.fresh = '';
      this.keep(number, chunk);
      this.writer.writeState(recordKey(number), () => seal(recordKey(number), chunk));
    }
    this.forgetSurplus(now - this.policy.dedupe_window_ms, MOST_FORGOTTEN_AT_ONCE + chunk.marks.length / MARK_LENGTH);
  }

  /** How far back a re-sent event is recognised. */
  windowMs(now: number): number {
    return this.oldest === undefined ? 0 : now - this.oldest[1].at;
  }

  private keep(number: number, chunk: Chunk): void {
    this.chunks.set(number, chunk);
    this.oldest ??= [number, chunk];
    this.nextNumber = number + 1;
  }

  // A fresh iterator would walk every deleted slot of the map again.
  private firstAfter(number: number): [number, Chunk] | undefined {
    const next = this.chunks.get(number + 1);
    return next ? [number + 1, next] : this.chunks.entries().next().value;
  }

  private get isMemoryShort(): boolean {
    return (this.memory?.pressure ?? 'ample') !== 'ample';
  }

  /** The newest chunk always stays, since its number says what the next one's is. */
  private forgetSurplus(windowStart: number, mostAtOnce: number): void {
    const room = mostEventIds(this.policy, this.memory?.limitBytes);
    const most = this.isMemoryShort ? Math.min(room, DEFAULT_DEDUPE_EVENTS) : room;
    const stopAt = this.marks.size - mostAtOnce;
    while (this.oldest !== undefined && this.chunks.size > 1 && this.marks.size > stopAt) {
      const [number, chunk] = this.oldest;
      if (this.marks.size - chunk.marks.length / MARK_LENGTH < most && chunk.at >= windowStart) return;
      for (const mark of marksIn(chunk)) this.marks.delete(mark);
      this.chunks.delete(number);
      this.writer.writeState(recordKey(number), null);
      this.oldest = this.firstAfter(number);
    }
  }
}
