import type { StoredState } from '../../engine/state/restore.js';
import type { LogRecord } from '../../log/record.js';
import { LATER_EVENT_TYPES } from '../../messages/events/catalog.js';
import { eventTopic, INPUT_TOPICS, TOPIC } from '../../messages/topics.js';
import { LATEST, type Cluster } from '../client/cluster.js';
import { isRetriable, withRetries } from '../client/errors.js';
import { isOtherId, ReadMark, RECREATED, type Divergence } from '../client/read-mark.js';
import { NO_EPOCH } from '../client/wire/metadata.js';
import type { TopicPartition } from '../client/wire/requests.js';
import type { KafkaLog } from '../kafka-log.js';
import { MARKS_KEY, PROVENANCE_KEY, storedMeta, type Provenance, type StoredMarks } from './provenance.js';

/** Outputs that Arbiter and its operators read back, and that nothing writes again. */
const KEPT_OUTPUTS = [TOPIC.reviews, TOPIC.contracts, TOPIC.deadLetters, TOPIC.deadLetterStatus];

const ONCE = 'run once with --skip-lost-offsets';
export const FIND_A_REPLICA = 'If another replica is sound, make it the leader';

/** What shows, outside the state topic, how far a partition had got. */
export interface Traces {
  readonly groupOffsets: Readonly<Record<string, number>>;
  readonly hasAudit: boolean;
}

/** A partition's state as it was read. */
export interface StateReading {
  readonly stored: StoredState;
  readonly damaged: readonly LogRecord[];
}

export interface Inspection {
  /** Each says what was lost and what to do. */
  readonly losses: readonly string[];
  /** Where to resume, if the losses are accepted. */
  readonly offsets: Readonly<Record<string, number>>;
  readonly marks: ReadonlyMap<string, ReadMark>;
}

/** Read these before the state, which is committed first and so cannot then be behind them. */
export async function readTraces(cluster: Cluster, partition: number, signal?: AbortSignal): Promise<Traces> {
  const [group, auditEnd] = await Promise.all([
    withRetries(() => cluster.groupOffsets(INPUT_TOPICS), { signal }),
    withRetries(() => cluster.offsetAt({ topic: TOPIC.audit, partition }, LATEST), { signal }),
  ]);
  const own = [...group].map(([topic, each]) => [topic, each[partition] ?? -1] as const);
  return { groupOffsets: Object.fromEntries(own.filter(([, offset]) => offset > 0)), hasAudit: auditEnd > 0 };
}

/** Compares a partition's state with what Kafka and the registry hold now. It changes nothing. */
export async function inspect(
  { cluster, codec }: KafkaLog,
  partition: number,
  { stored, damaged }: StateReading,
  { groupOffsets, hasAudit }: Traces,
  signal?: AbortSignal,
): Promise<Inspection> {
  const provenance = storedMeta<Provenance>(stored, PROVENANCE_KEY);
  const isCopy = isOtherId(provenance?.clusterId, cluster.id);
  // A copy has ids and epochs of its own, so those that were stored say nothing of it.
  const topicIds = isCopy ? undefined : provenance?.topicIds;
  const storedMarks = isCopy ? undefined : storedMeta<StoredMarks>(stored, MARKS_KEY);
  const { progress } = stored;
  const offsets = { ...(progress === 'corrupt' ? groupOffsets : progress?.offsets) };
  // An owner of an earlier release drops the offsets of the topics that it does not know, and leaves their marks alone.
  for (const topic of LATER_EVENT_TYPES.map(eventTopic)) {
    const offset = Math.max(storedMarks?.inputs[topic]?.[0] ?? 0, groupOffsets[topic] ?? 0);
    if (offset > 0) offsets[topic] ??= offset;
  }
  const ahead = Object.entries(groupOffsets).filter(([topic, offset]) => offset > (offsets[topic] ?? 0));
  const state = `${cluster.nameOf(TOPIC.state)} partition ${partition}`;
  const forgetting = `To go on from the consumer group's offsets, and forget the calls, timers and reviews in what was lost, ${ONCE}.`;
  const losses: string[] = [];

  if (isCopy) {
    losses.push(
      `${state} was written on the cluster ${provenance?.clusterId}, and this is ${cluster.id}. ` +
        `If the copy kept every record's offset, ${ONCE}. If not, create new topics under another ARBITER_TOPIC_PREFIX.`,
    );
  }
  for (const { offset, damage } of damaged.filter((each) => !provenance?.skippedBatches.includes(each.offset))) {
    losses.push(
      `${state} cannot be read at offset ${offset}: ${damage?.cause}. ${FIND_A_REPLICA}. ` +
        `To go on with older values for the keys in it, which can repeat a call, ${ONCE}.`,
    );
  }
  const isEmptied = progress === undefined && provenance === undefined && (hasAudit || ahead.length > 0);
  if (isEmptied || isOtherId(storedMarks?.stateTopicId, cluster.topicIdOf(TOPIC.state))) {
    losses.push(`${state} was recreated or emptied, though this partition has run before. ${forgetting}`);
  } else if (ahead.length > 0) {
    losses.push(
      `${state} is behind the consumer group in ${cluster.nameOf(ahead[0]?.[0] ?? '')}, ` +
        `so it has lost its last records, or the group's offsets were moved. ${forgetting}`,
    );
  }
  Object.assign(offsets, Object.fromEntries(ahead));

  const marks = new Map<string, ReadMark>();
  for (const topic of INPUT_TOPICS) {
    const [place, offset] = [{ topic, partition }, offsets[topic]];
    const [markedAt, epoch] = storedMarks?.inputs[topic] ?? [];
    const isMarked = markedAt !== undefined && markedAt === offset;
    // With no stored epoch, the present one at least finds a log that ends too soon.
    const mark = new ReadMark(topicIds?.[topic], isMarked ? epoch : cluster.leaderEpochOf(place));
    marks.set(topic, mark);
    const divergence = await divergenceOf(cluster, place, mark, offset);
    if (divergence === undefined) continue;
    const where = `${cluster.nameOf(topic)} partition ${partition}`;
    losses.push(
      divergence.cause === 'recreated'
        ? `${where} was recreated after Arbiter had read it to offset ${offset}. To read the new topic from its start, ${ONCE}.`
        : `${where} was truncated to offset ${divergence.offset} after Arbiter had read it to ${offset}, so the broker has lost events. To read on from there, ${ONCE}.`,
    );
    offsets[topic] = divergence.offset;
  }

  for (const topic of KEPT_OUTPUTS.filter((each) => isOtherId(topicIds?.[each], cluster.topicIdOf(each)))) {
    losses.push(`${cluster.nameOf(topic)} was recreated, so what it held is gone. To go on without that, ${ONCE}.`);
  }
  for (const [topic, id] of Object.entries(provenance?.schemaIds ?? {})) {
    // An id differs after an upgrade too, but the old one then still names the older schema.
    if (
      (codec.ownIds[topic] ?? id) === id ||
      (await withRetries(() => codec.meaningOf(id, topic), { signal })) === 'same'
    )
      continue;
    losses.push(lostSchemaMessage(cluster.nameOf(topic), id));
    break;
  }
  return { losses, offsets, marks };
}

async function divergenceOf(
  cluster: Cluster,
  place: TopicPartition,
  mark: ReadMark,
  offset = 0,
): Promise<Divergence | undefined> {
  try {
    const found = await mark.check(cluster, place, offset);
    if (found || offset === 0 || mark.leaderEpoch !== NO_EPOCH) return found;
    return (await cluster.offsetAt(place, LATEST)) < offset ? RECREATED : undefined;
  } catch (error) {
    // An input with no leader must not hold up the others. Its mark is checked again before it is fetched.
    if (isRetriable(error)) return undefined;
    throw error;
  }
}

export function lostSchemaMessage(topicName: string, id: number): string {
  return (
    `The schema id ${id}, under which ${topicName} was written, no longer names its schema, so the registry was wiped or replaced. ` +
    `Restore it with its old ids, or check SCHEMA_REGISTRY_URL. To go on without the records written so far, ${ONCE}, and restart the agents.`
  );
}
