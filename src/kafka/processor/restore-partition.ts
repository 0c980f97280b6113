import type { Logger } from 'pino';
import { PROGRESS_KEY, type Progress, type StoredState } from '../../engine/state/restore.js';
import { FatalTaskError, seal } from '../../engine/state/stored.js';
import { ALL_TOPICS } from '../../messages/topics.js';
import { isOtherId } from '../client/read-mark.js';
import { PendingProduce, type TransactionalProducer } from '../client/transactions.js';
import type { KafkaLog } from '../kafka-log.js';
import type { HeapWatch } from '../../engine/driver/heap-watch.js';
import { inspect, readTraces, type Inspection } from './losses.js';
import { MARKS_KEY, marksOutput, PROVENANCE_KEY, stateOutput, storedMeta, type Provenance } from './provenance.js';
import { readState } from './read-state.js';

interface RestoreContext {
  readonly kafka: KafkaLog;
  readonly heap: HeapWatch;
  readonly skipsLostOffsets: boolean;
}

export interface RestoredPartition extends Pick<Inspection, 'offsets' | 'marks'> {
  readonly stored: StoredState;
  readonly provenance: Provenance;
}

/** Fences, and reads the state. If anything that it rests on was lost, this throws, unless losses are to be skipped. */
export async function restorePartition(
  { kafka, heap, skipsLostOffsets }: RestoreContext,
  producer: TransactionalProducer,
  partition: number,
  log: Logger,
  signal: AbortSignal,
): Promise<RestoredPartition> {
  const { cluster, codec, partitions } = kafka;
  const traces = await readTraces(cluster, partition, signal);
  await producer.fence();
  const reading = await readState(cluster, producer, partition, signal, { heap, log });
  await cluster.refresh();
  // Taken before the inspection, so that a topic which is recreated meanwhile is noticed by the next one.
  const topicIds = Object.fromEntries(ALL_TOPICS.map((topic) => [topic, cluster.topicIdOf(topic)]));
  const { losses, offsets, marks } = await inspect(kafka, partition, reading, traces, signal);
  if (losses.length > 0 && !skipsLostOffsets) throw new FatalTaskError(losses.join(' '));
  for (const cause of losses) log.error({ cause }, 'going on after a loss, as --skip-lost-offsets allows');

  const { stored, damaged } = reading;
  const before = storedMeta<Provenance>(stored, PROVENANCE_KEY);
  const recreated = ALL_TOPICS.filter((topic) => isOtherId(before?.topicIds[topic], topicIds[topic]));
  if (recreated.length > 0) log.error({ topics: recreated }, 'topics were recreated, and what they held is gone');
  // No partition takes a thousand records a millisecond, so this is above any number that was given out.
  const aboveAll = Date.now() * 1000;
  const provenance: Provenance = {
    clusterId: cluster.id,
    topicIds: Object.fromEntries(ALL_TOPICS.map((topic) => [topic, topicIds[topic] ?? before?.topicIds[topic]])),
    schemaIds: codec.ownIds,
    skippedBatches: damaged.map(({ offset }) => offset),
    handOffBase: losses.length > 0 ? aboveAll : (before?.handOffBase ?? 0),
  };
  const outputs = [stateOutput(PROVENANCE_KEY, provenance), marksOutput(provenance, marks, offsets)];
  const found = storedMeta<Progress>(stored, PROGRESS_KEY);
  if (losses.length > 0) {
    const kept = found ?? { partitions, handedIn: {}, hasHandedOff: false };
    const progress: Progress = { ...kept, offsets, sequence: aboveAll };
    stored.others.set(PROGRESS_KEY, seal(PROGRESS_KEY, progress));
    outputs.push(stateOutput(PROGRESS_KEY, progress));
  } else if (found) stored.others.set(PROGRESS_KEY, seal(PROGRESS_KEY, { ...found, offsets }));
  if (stored.progress === 'corrupt')
    log.error("the stored offsets are corrupt, so the partition resumes from the consumer group's");
  await producer.commit(new PendingProduce().add(outputs));
  // Both are written anew, and the task would delete one that had failed its checksum.
  for (const key of [PROVENANCE_KEY, MARKS_KEY]) stored.others.delete(key);
  return { stored, offsets, marks, provenance };
}
