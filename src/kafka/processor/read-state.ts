import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { BARRIER_KEY, StoredState } from '../../engine/state/restore.js';
import type { Page } from '../../log/log.js';
import type { LogRecord } from '../../log/record.js';
import { TOPIC } from '../../messages/topics.js';
import type { Cluster } from '../client/cluster.js';
import { readPages } from '../client/read-pages.js';
import { PendingProduce, type TransactionalProducer } from '../client/transactions.js';
import { MEMORY_REMEDY, type HeapWatch } from '../../engine/driver/heap-watch.js';
import type { StateReading } from './losses.js';
import { stateOutput } from './provenance.js';

/** Each attempt to restore what does not fit takes memory from the partitions that are working. */
const RETRY_UNFIT_MS = 30_000;

/**
 * Reads a partition's state up to a barrier record that the new producer commits. The end offset is not enough: just
 * after a fence or a change of leader, it can be before the last owner's final transaction.
 */
export async function readState(
  cluster: Cluster,
  producer: TransactionalProducer,
  partition: number,
  signal: AbortSignal,
  { heap, log }: { readonly heap: HeapWatch; readonly log: Logger },
): Promise<StateReading> {
  const written = await producer.commit(new PendingProduce().add([stateOutput(BARRIER_KEY, {})]));
  const barrier = written.get(TOPIC.state) ?? -1;
  if (barrier < 0) throw new Error('The broker did not say where the barrier was written');
  const onDiverged = (): never => {
    throw new Error('The state topic was recreated or truncated while it was being read');
  };
  const pages = readPages(cluster, [{ topic: TOPIC.state, partition }], { follow: true, signal, onDiverged });
  const reading = await readUpTo(barrier, pages, heap, log);
  signal.throwIfAborted();
  if (reading) return reading;
  heap.collect();
  log.error(`the partition's unfinished work does not fit in memory, so it is not being decided. ${MEMORY_REMEDY}`);
  await sleep(RETRY_UNFIT_MS, undefined, { signal });
  throw new Error('its state did not fit in memory');
}

/** Undefined if the state does not fit, or the pages end. */
async function readUpTo(
  barrier: number,
  pages: AsyncIterable<Page>,
  heap: HeapWatch,
  log: Logger,
): Promise<StateReading | undefined> {
  const [stored, damaged] = [new StoredState(), [] as LogRecord[]];
  for await (const { records } of pages) {
    for (const record of records) {
      if (record.damage) damaged.push(record);
      if (record.offset >= barrier) return { stored, damaged };
      if (!record.damage) stored.take(record);
    }
    if (heap.hasRoomToRestore()) continue;
    const successes = stored.shed();
    if (successes > 0) log.warn({ successes }, 'memory is short, so old successes were left out of the restore');
    heap.collect();
    if (!heap.hasRoomToRestore()) break;
  }
  return undefined;
}
