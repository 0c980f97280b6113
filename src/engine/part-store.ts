import TinyQueue from 'tinyqueue';
import { ROOT_PART } from '../handlers/handler.js';
import { quote } from '../messages/json/stringify.js';
import type { StateWriter } from './batch.js';
import { Part, type Content, type OpenReview, type Owner, type PartMeta } from './part.js';

interface Entry {
  readonly at: number;
  readonly order: number;
  readonly part: Part;
}

export const keyId = (owner: Owner, key: string): string => `${owner} ${key}`;

const partKey = (owner: Owner, key: string, name: string): string => `["part","${owner}",${quote(key)},${quote(name)}]`;

const byTime = (a: Entry, b: Entry): number => a.at - b.at || a.order - b.order;

/** One partition's keyed state, and the order in which its parts fall due. */
export class PartStore {
  size = 0;
  keyCount = 0;
  timers = 0;
  /** By owner, key and name. */
  private readonly owners = new Map<Owner, Map<string, Map<string, Part>>>();
  private readonly reviewed = new Set<Part>();
  private queue = new TinyQueue<Entry>([], byTime);
  private entriesMade = 0;

  constructor(private readonly writer: StateWriter) {}

  partsOf(owner: Owner, key: string): ReadonlyMap<string, Part> | undefined {
    return this.owners.get(owner)?.get(key);
  }

  *openReviews(): Iterable<OpenReview> {
    for (const { meta } of this.reviewed) if (meta.review) yield meta.review;
  }

  put(owner: Owner, key: string, name: string, meta: PartMeta, valueText: string): void {
    const part = this.load(owner, key, name, { meta, valueText });
    const recordKey = partKey(owner, key, name);
    this.writer.writeState(recordKey, () => part.seal(recordKey));
  }

  /** Takes in a part that is already stored. */
  load(owner: Owner, key: string, name: string, content: Content): Part {
    let keys = this.owners.get(owner);
    if (keys === undefined) this.owners.set(owner, (keys = new Map()));
    let parts = keys.get(key);
    if (parts === undefined) {
      keys.set(key, (parts = new Map()));
      this.keyCount++;
    }
    let part = parts.get(name);
    if (part === undefined) {
      parts.set(name, (part = new Part(owner, key, name)));
      this.size++;
    }
    if (part.hasTimer) this.timers--;
    if (part.hasReview) this.reviewed.delete(part);
    part.hold(content);
    if (part.hasTimer) this.timers++;
    if (part.hasReview) this.reviewed.add(part);
    this.schedule(part);
    return part;
  }

  /** Forgets a part that is due and has no timer. The root stays while any other part does. */
  expire(part: Part): void {
    const keys = this.owners.get(part.owner);
    const parts = keys?.get(part.key);
    if (parts === undefined || (part.name === ROOT_PART && parts.size > 1)) return;
    parts.delete(part.name);
    this.size--;
    this.writer.writeState(partKey(part.owner, part.key, part.name), null);
    if (parts.size === 0 && keys?.delete(part.key)) this.keyCount--;
    const root = parts.size === 1 ? parts.get(ROOT_PART) : undefined;
    if (root) this.schedule(root);
  }

  /** Queues again the parts that `takeDue` gave while their key could not be acted on. */
  reschedule(owner: Owner, key: string): void {
    for (const part of this.partsOf(owner, key)?.values() ?? []) this.schedule(part);
  }

  nextDueAt(): number | undefined {
    for (let entry = this.queue.peek(); entry !== undefined; entry = this.queue.peek()) {
      const isLive = entry.part.queuedAt === entry.at;
      if (isLive && entry.part.dueAt === entry.at) return entry.at;
      this.queue.pop();
      if (!isLive) continue;
      entry.part.queuedAt = undefined;
      this.schedule(entry.part);
    }
    return undefined;
  }

  /** The part that `nextDueAt` has just spoken of. It leaves the queue. */
  takeDue(): Part | undefined {
    const part = this.queue.pop()?.part;
    if (part) part.queuedAt = undefined;
    return part;
  }

  // A time that moves later keeps its early entry, so a busy part does not fill the queue.
  private schedule(part: Part): void {
    const at = part.dueAt;
    if (at === undefined || (part.queuedAt !== undefined && part.queuedAt <= at)) return;
    part.queuedAt = at;
    this.queue.push({ at, order: this.entriesMade++, part });
    if (this.queue.length > 2 * this.size + 1024) this.dropDeadEntries();
  }

  private dropDeadEntries(): void {
    const live = new Map<Part, Entry>();
    for (const entry of this.queue.data) if (entry.part.queuedAt === entry.at) live.set(entry.part, entry);
    this.queue = new TinyQueue([...live.values()], byTime);
  }
}
