import crc32c from 'crc-32/crc32c.js';
import { messageOf } from '../../../base/errors.js';
import { setKey } from '../../../base/json/value.js';
import { FRAME_HEADER, withFrame } from '../../../codec/schema-frame.js';
import type { Damage, LogRecord, RecordHeaders } from '../../../log/record.js';
import { int64At, WireReader } from './bytes.js';
import { decompress } from './decompress.js';

/** Where a record batch (magic 2) has its fields. */
export const BATCH = {
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastDelta: 23,
  firstTime: 27,
  maxTime: 35,
  producer: 43,
  count: 57,
  records: 61,
} as const;

const [CODEC_BITS, LOG_APPEND_TIME, CONTROL] = [0x07, 0x08, 0x20];
export const TRANSACTIONAL = 0x10;
const ABORT_MARKER = 0;
/** A fetch's size limit counts compressed bytes. What lies past this many expanded ones is left for the next fetch. */
const MOST_EXPANDED_BYTES = 4 * 1024 * 1024;
const NO_HEADERS: RecordHeaders = Object.freeze({});
const CORRUPT: Damage = { cause: 'the record batch fails its checksum', isCorrupt: true };

export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
}

/** The latest time of any batch in a fetch, or 0 if it has none. */
export function newestTimestamp(bytes: Buffer): number {
  let newest = 0;
  for (let start = 0; start + BATCH.records <= bytes.length;) {
    newest = Math.max(newest, int64At(bytes, start + BATCH.maxTime));
    start += Math.max(BATCH.records, BATCH.length + 4 + bytes.readInt32BE(start + BATCH.length));
  }
  return newest;
}

/**
 * The committed records at or after `from` in a fetch, where the next fetch starts, and the leader epoch of the last
 * batch. A batch that cannot be read is given as one record with its `damage`, which each reader rules on.
 */
export function readBatches(
  bytes: Buffer,
  from: number,
  aborted: readonly AbortedTransaction[],
): { records: LogRecord[]; nextOffset: number; epoch?: number } {
  // The broker lists aborted transactions in the order in which they ended, not began.
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<number>();
  const records: LogRecord[] = [];
  let nextOffset = from;
  let epoch: number | undefined;
  for (let start = 0, expanded = 0; start + BATCH.records <= bytes.length && expanded < MOST_EXPANDED_BYTES;) {
    const end = start + BATCH.length + 4 + bytes.readInt32BE(start + BATCH.length);
    // A fetch may end in the middle of a batch.
    if (end > bytes.length) break;
    const batch = bytes.subarray(start, (start = end));
    if (batch[BATCH.magic] !== 2) throw new Error('The topic holds records in a format older than Kafka 0.11');
    const attributes = batch.readInt16BE(BATCH.attributes);
    const producerId = int64At(batch, BATCH.producer);
    // Compaction keeps the last offset delta, so even an emptied batch moves the reader on.
    const lastOffset = int64At(batch, 0) + batch.readInt32BE(BATCH.lastDelta);
    epoch = batch.readInt32BE(BATCH.leaderEpoch);
    if (crc32c.buf(batch.subarray(BATCH.attributes)) !== batch.readInt32BE(BATCH.crc)) {
      // The checksum covers the last offset too, but not where the next batch starts.
      const offset = Math.max(nextOffset, end + BATCH.length <= bytes.length ? int64At(bytes, end) - 1 : lastOffset);
      // It may have been a marker, so the batches after it need a new list of aborted transactions.
      return { records: [...records, damagedRecord(batch, offset, CORRUPT)], nextOffset: offset + 1, epoch };
    }
    nextOffset = Math.max(nextOffset, lastOffset + 1);
    for (let next = upcoming.at(-1); next && next.firstOffset <= lastOffset; next = upcoming.at(-1)) {
      aborting.add(next.producerId);
      upcoming.pop();
    }
    if (attributes & CONTROL) {
      if (aborting.has(producerId) && isAbortMarker(batch)) aborting.delete(producerId);
    } else if (!(attributes & TRANSACTIONAL && aborting.has(producerId))) {
      const before = records.length;
      try {
        expanded += readRecords(batch, attributes, from, records);
      } catch (error) {
        records.length = before;
        const cause = `the record batch cannot be opened: ${messageOf(error)}`;
        records.push(damagedRecord(batch, lastOffset, { cause, isCorrupt: false }));
      }
    }
  }
  return { records, nextOffset, epoch };
}

function damagedRecord(batch: Buffer, offset: number, damage: Damage): LogRecord {
  return { offset, timestamp: int64At(batch, BATCH.maxTime), key: null, value: batch, headers: NO_HEADERS, damage };
}

function isAbortMarker(batch: Buffer): boolean {
  const markers: LogRecord[] = [];
  readRecords(batch, 0, 0, markers);
  return markers[0]?.key?.readInt16BE(2) === ABORT_MARKER;
}

/** Returns how many bytes the records took once they were expanded. */
function readRecords(batch: Buffer, attributes: number, from: number, into: LogRecord[]): number {
  const count = batch.readInt32BE(BATCH.count);
  if (count === 0) return 0;
  const reader = new WireReader(decompress(attributes & CODEC_BITS, batch.subarray(BATCH.records)));
  const [baseOffset, firstTime, maxTime] = [
    int64At(batch, 0),
    int64At(batch, BATCH.firstTime),
    int64At(batch, BATCH.maxTime),
  ];
  for (let left = count; left > 0; left--) {
    const end = reader.varint() + reader.at++;
    const timeDelta = reader.varint();
    const offset = baseOffset + reader.varint();
    if (offset >= from) {
      const timestamp = attributes & LOG_APPEND_TIME ? maxTime : firstTime + timeDelta;
      const [key, value] = [reader.take(reader.varint()), reader.take(reader.varint())];
      const record = { offset, timestamp, key, value, headers: NO_HEADERS };
      readHeaders(reader, record);
      into.push(record);
    }
    reader.at = end;
  }
  return reader.at;
}

function readHeaders(reader: WireReader, record: { value: Buffer | null; headers: RecordHeaders }): void {
  const count = reader.varint();
  if (count === 0) return;
  const headers: Record<string, string> = {};
  const text = (): string => {
    const length = Math.max(0, reader.varint());
    return reader.bytes.toString('utf8', reader.at, (reader.at += length));
  };
  let frame: Buffer | null = null;
  for (let left = count; left > 0; left--) {
    const name = text();
    if (name === FRAME_HEADER) frame = reader.take(reader.varint());
    else setKey(headers, name, text());
  }
  [record.value, record.headers] = [withFrame(record.value, frame), headers];
}
