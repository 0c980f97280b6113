import { constants, PerformanceObserver, type NodeGCPerformanceDetail } from 'node:perf_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { isMainThread } from 'node:worker_threads';
import type { Logger } from 'pino';
import type { MemoryPressure } from '../scheduler.js';
import type { MemoryGauge } from '../setup.js';

// Shares of the heap's limit. None is over 80%, from where V8 ends a process whose collections free little.
const SHORT_FROM = 0.55;
const FULL_FROM = 0.65;
/** Above `FULL_FROM`, so that a partition which stopped there can be restored. */
const RESTORE_UP_TO = 0.75;
/** With garbage counted. Above `RESTORE_UP_TO`, or a restore just under that would collect after every page. */
const MEASURE_RESTORE_FROM = 0.8;

const TICK_MS = 100;
const TICKS_IN_ROUND = 10;
const WARN_EVERY_MS = 60_000;
const MB = 1024 * 1024;
const LEAST_GROWTH = 0.2;
/** A full collection delays decisions, so a small heap must not have one every few seconds. */
const LEAST_GROWTH_BYTES = 128 * MB;

export const MEMORY_REMEDY = 'Raise --max-old-space-size in NODE_OPTIONS, or add instances';

/** V8's own figure includes the young generation, which is much of a small heap and holds nothing for long. */
function heapLimitBytes(): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  const asked = [...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1];
  return Math.min(Number(asked) * MB || Infinity, getHeapStatistics().heap_size_limit);
}

function oldBytes(): number {
  const old = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'));
  return old.reduce((sum, space) => sum + space.space_used_size, 0);
}

/** Intake is paused for a part of each second, which grows from none at `SHORT_FROM` to all of it at `FULL_FROM`. */
export function pressureAt(share: number, tick: number): MemoryPressure {
  if (share < SHORT_FROM) return 'ample';
  const paused = (share - SHORT_FROM) / (FULL_FROM - SHORT_FROM);
  return ((tick % TICKS_IN_ROUND) + 1) / TICKS_IN_ROUND <= paused ? 'full' : 'short';
}

/** Tells an instance's tasks how near it is to its heap's limit. It goes by what survives a full collection. */
export class HeapWatch implements MemoryGauge {
  readonly limitBytes = heapLimitBytes();
  pressure: MemoryPressure = 'ample';
  share = 0;
  private ticks = 0;
  private collectAt = 0;
  private warnedAt: number | undefined;
  private collector: (() => void) | undefined;

  constructor(private readonly log: Logger) {}

  get isFull(): boolean {
    return this.share >= FULL_FROM;
  }

  /** A restore can fill the heap between two of V8's collections, so it may collect now. */
  hasRoomToRestore(): boolean {
    if (getHeapStatistics().used_heap_size >= MEASURE_RESTORE_FROM * this.limitBytes) this.collect();
    return this.share < RESTORE_UP_TO;
  }

  watch(until: AbortSignal): void {
    const observer = new PerformanceObserver((list) => {
      const details = list.getEntries().map((entry) => (entry as { detail?: NodeGCPerformanceDetail }).detail);
      if (details.some((detail) => detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR)) this.measure();
    });
    observer.observe({ entryTypes: ['gc'] });
    const timer = setInterval(() => this.tick(), TICK_MS).unref();
    until.addEventListener('abort', () => {
      observer.disconnect();
      clearInterval(timer);
    });
  }

  /** Measures now, at the cost of a full collection. */
  collect(): void {
    setFlagsFromString('--expose-gc');
    this.collector ??= runInNewContext('gc') as () => void;
    const started = performance.now();
    this.collector();
    // At most a twentieth of the time goes to this.
    this.collectAt = performance.now() + Math.max(1000, 20 * (performance.now() - started));
    this.measure();
  }

  private measure(): void {
    const alive = oldBytes();
    this.share = alive / this.limitBytes;
    // V8 would let a large heap grow to as much as four times what is alive before it collects again. The setting is the
    // whole process's, so a thread with a small heap must not go by its own.
    const size = isMainThread ? alive : process.memoryUsage.rss();
    const growth = Math.max(LEAST_GROWTH, Math.min(LEAST_GROWTH_BYTES, this.limitBytes / 10) / size);
    setFlagsFromString(`--heap-growing-percent=${Math.round(100 * growth)}`);
    this.pressure = pressureAt(this.share, this.ticks);
  }

  private tick(): void {
    // A paused instance makes too little garbage for V8 to collect, and would never learn that it has room again.
    if (this.pressure !== 'ample' && performance.now() >= this.collectAt) this.collect();
    this.pressure = pressureAt(this.share, ++this.ticks);
    if (performance.now() - (this.warnedAt ?? -Infinity) < WARN_EVERY_MS) return;
    const heap = { used_percent: Math.round(100 * this.share), limit_mb: Math.round(this.limitBytes / MB) };
    if (this.pressure !== 'ample')
      this.log.warn(heap, `memory is short, so old successes are forgotten and intake is slowed. ${MEMORY_REMEDY}`);
    else if (this.warnedAt !== undefined) this.log.info(heap, 'memory is no longer short');
    this.warnedAt = this.pressure === 'ample' ? undefined : performance.now();
  }
}
