import { UsageError } from '../base/errors.js';
import { stringifyJson } from '../base/json/stringify.js';
import type { Json } from '../base/json/value.js';
import { MAX_EVENT_BYTES } from '../base/limits.js';
import { checkSendable } from '../base/time.js';
import { readDecoded } from '../codec/codec.js';
import { mapTimes, withIsoTimes } from '../codec/display.js';
import { shapeOf } from '../codec/shape.js';
import { tooLarge } from '../codec/value-splitter.js';
import { topicsFrom, wholeTopics, type Log } from '../log/log.js';
import { partitionForKey } from '../log/partitioner.js';
import type { RecordHeaders } from '../log/record.js';
import { EVENTS, keyOf, type AgentEvent, type EventType } from '../messages/events/catalog.js';
import { EVENT_TOPICS, eventTopic } from '../messages/topics.js';
import { messageIn } from './messages.js';

const MOST_EXPORTED_BYTES = 512 * 1024 * 1024;

/** Throws `InputError`. */
export function checkEvent(type: EventType, fields: Json): AgentEvent {
  return { ...readDecoded(EVENTS[type].schema, { value: fields, encoding: 'json' }), type } as AgentEvent;
}

export interface EncodedEvent {
  readonly topic: string;
  readonly key: string;
  readonly value: Buffer;
}

/** Throws `InputError` for an event that is too large, or that would be refused when it is read. */
export async function encodeEvent(log: Pick<Log, 'encode'>, event: AgentEvent): Promise<EncodedEvent> {
  const topic = eventTopic(event.type);
  mapTimes(shapeOf(EVENTS[event.type].schema), event, checkSendable);
  const value = await log.encode(topic, event);
  if (value.length > MAX_EVENT_BYTES) throw tooLarge(value.length);
  return { topic, key: keyOf(event), value };
}

/** Appends an event to the partition that owns its key. */
export function appendEvent(log: Log, { topic, key, value }: EncodedEvent, headers?: RecordHeaders): Promise<void> {
  return log.append(topic, partitionForKey(key, log.partitions), [{ key, value, headers }]);
}

export async function sendEvent(log: Log, event: AgentEvent, headers?: RecordHeaders): Promise<void> {
  await appendEvent(log, await encodeEvent(log, event), headers);
}

export interface ExportFilter {
  readonly since?: number;
  readonly until?: number;
  readonly key?: string;
}

/** The valid events on the input topics as JSON lines, in the order in which they were appended. Nothing is redacted. */
export async function exportEvents(
  log: Log,
  { since, until = Infinity, key }: ExportFilter,
): Promise<{ lines: string[]; invalid: number }> {
  const topics = [...EVENT_TOPICS.keys()];
  const found: [number, string][] = [];
  let [bytes, invalid] = [0, 0];
  for await (const { topic, records } of log.read(
    since === undefined ? wholeTopics(log, topics) : await topicsFrom(log, topics, since),
  )) {
    const type = EVENT_TOPICS.get(topic) as EventType;
    for (const record of records.filter(({ timestamp }) => timestamp <= until)) {
      const fields = await messageIn(log, EVENTS[type].schema, record, topic);
      if (fields === undefined) invalid++;
      if (fields === undefined || (key !== undefined && keyOf({ ...fields, type } as AgentEvent) !== key)) continue;
      const line = stringifyJson({ type, ...withIsoTimes(EVENTS[type].schema, fields) });
      found.push([record.timestamp, line]);
      if ((bytes += line.length) > MOST_EXPORTED_BYTES)
        throw new UsageError('That is more than 512 MiB of events: narrow it with --since, --until or --key');
    }
  }
  return { lines: found.sort(([a], [b]) => a - b).map(([, line]) => line), invalid };
}
