import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dataDirectory } from '../../scripts/stack/cleanup.js';
import { stringifyJson } from '../../src/base/json/stringify.js';
import { compileDecoder } from '../../src/codec/avro/decoder.js';
import { readMessage } from '../../src/codec/read-message.js';
import { SqliteLog } from '../../src/embedded/sqlite/sqlite-log.js';
import { wholeTopics } from '../../src/log/log.js';
import { ALL_TOPICS, schemaOf } from '../../src/messages/topics.js';
import { readSharedView } from '../../src/operations/fleet.js';
import { bench } from '../engine/bench.js';
import type { Loose } from '../support/scenario.js';

// These files are what a release stored. If a test of them fails, mend the reader and never the files.
const fixture = (name: string) => new URL(`1-claims/${name}`, import.meta.url);
const linesOf = (name: string): Loose[] =>
  readFileSync(fixture(name), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

export const STORED_AT = Date.UTC(2026, 11, 1, 10, 10, 20);
export const SCHEMAS = new Map<string, Loose>(linesOf('schemas.jsonl').map(({ topic, schema }) => [topic, schema]));

/** The records of every Kafka topic. Avro is read by the schema that it was written with, and given as JSON. */
export function topicRecords(): Loose[] {
  const decoders = new Map([...SCHEMAS].map(([topic, schema]) => [topic, compileDecoder(schema)]));
  const read = (topic: string, avro: string) =>
    stringifyJson(readMessage(schemaOf(topic), decoders.get(topic)!(Buffer.from(avro, 'base64'), 0), 'avro'));
  return linesOf('records.jsonl').map(({ topic, key, headers, at, text, avro }) => ({
    topic,
    key,
    headers,
    timestamp: at,
    value: text ?? read(topic, avro),
  }));
}

/** The same work, as a data folder holds it. */
export async function folderRecords(): Promise<Loose[]> {
  const folder = await dataDirectory('formats');
  cpSync(fixture('arbiter.db'), join(folder.path, 'arbiter.db'));
  const log = new SqliteLog(folder.path, { mayCreate: false });
  const all: Loose[] = [];
  for await (const { topic, records } of log.read(wholeTopics(log, ALL_TOPICS)))
    all.push(...records.map((record) => ({ ...record, topic })));
  await log.close();
  await folder.remove();
  return all;
}

/** A task that has restored the records, a second after they were stored. */
export async function restored(records: Loose[]) {
  const task = bench({}, { figuresEveryMs: 1000 });
  for (const record of records) {
    task.engine.now = record.timestamp;
    task.log.put(record.topic, 0, record);
  }
  task.engine.now = STORED_AT + 1000;
  await readSharedView(task.log, task.setup.view);
  task.crash().commit();
  return task;
}
