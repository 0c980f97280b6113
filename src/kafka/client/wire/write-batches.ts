import { promisify } from 'node:util';
import { constants, gzip, gzipSync } from 'node:zlib';
import crc32c from 'crc-32/crc32c.js';
import { ByteSink } from '../../../codec/byte-sink.js';
import type { NewRecord, RecordHeaders } from '../../../log/record.js';
import { WireWriter } from './bytes.js';
import { BATCH, TRANSACTIONAL } from './read-batches.js';

/** Under the default `max.message.bytes`. A record that is larger goes in a batch of its own. */
const FULL_BATCH_BYTES = 900_000;
const LEAST_BUFFER_BYTES = 2048;
/** Bytes reserved for a record's varint length. Two fit a record of 64 bytes to 8 kB. */
const USUAL_LENGTH_BYTES = 2;
/** The one codec that every Kafka client reads with nothing added, and the one that Node runs off the main thread. */
const GZIP = 1;
/** Starting the compressor costs more than a smaller batch would save. */
const LEAST_COMPRESSED_BYTES = 4096;
/** Waking another thread costs more than compressing a smaller batch on this one. */
const LEAST_BYTES_OFF_THREAD = 64 * 1024;

const gzipped = promisify(gzip);

interface Closed {
  /** With room for the head. */
  readonly batch: Buffer;
  readonly count: number;
  readonly codec: number;
}

export interface ProducerStamp {
  readonly id: number;
  readonly epoch: number;
  readonly firstSequence: number;
}

/** Writes one topic-partition's records as batches, each as it comes, so that only its bytes are kept. */
export class BatchWriter {
  /** Since the last `clear`. */
  records = 0;
  private out = new ByteSink(LEAST_BUFFER_BYTES);
  private closed: Closed[] = [];
  private closedBytes = 0;
  private inOpenBatch = 0;

  add(record: NewRecord): void {
    const { out } = this;
    if (this.inOpenBatch === 0) out.skip(BATCH.records);
    const start = out.length;
    out.skip(USUAL_LENGTH_BYTES);
    // The attributes and the timestamp delta are both zero.
    out.byte(0);
    out.byte(0);
    out.long(this.inOpenBatch);
    writeField(out, record.key);
    writeField(out, record.value);
    writeHeaders(out, record.headers);
    out.putLength(start, USUAL_LENGTH_BYTES);
    if (this.inOpenBatch > 0 && out.length > FULL_BATCH_BYTES) {
      out.truncate(start);
      this.closeBatch();
      return this.add(record);
    }
    this.inOpenBatch++;
    this.records++;
  }

  /** Optional, between the last `add` and `finish`. */
  async compress(): Promise<void> {
    if (this.inOpenBatch > 0) this.closeBatch();
    this.closed = await Promise.all(this.closed.map(compressed));
  }

  /** With a stamp the batches are transactional, and numbered in sequence. */
  finish(timestamp: number, stamp?: ProducerStamp): Buffer[] {
    if (this.inOpenBatch > 0) this.closeBatch();
    let sequence = stamp?.firstSequence ?? 0;
    return this.closed.map((each) => {
      writeHead(each, timestamp, stamp && { ...stamp, firstSequence: sequence });
      sequence = (sequence + each.count) % 2 ** 31;
      return each.batch;
    });
  }

  /** Starts again, overwriting the finished batches. The buffer is resized to suit the amount just written. */
  clear(): void {
    const used = this.closedBytes + LEAST_BUFFER_BYTES;
    const { capacity } = this.out;
    if (capacity < used || capacity > 16 * used) this.out = new ByteSink(2 * used);
    this.out.rewind();
    [this.closed, this.closedBytes, this.records] = [[], 0, 0];
  }

  private closeBatch(): void {
    this.closedBytes += this.out.length;
    this.closed.push({ batch: this.out.take(), count: this.inOpenBatch, codec: 0 });
    this.inOpenBatch = 0;
  }
}

export function writeBatches(records: readonly NewRecord[], timestamp: number, stamp?: ProducerStamp): Buffer[] {
  const writer = new BatchWriter();
  for (const record of records) writer.add(record);
  return writer.finish(timestamp, stamp);
}

async function compressed(plain: Closed): Promise<Closed> {
  const { batch, count } = plain;
  if (batch.length < LEAST_COMPRESSED_BYTES) return plain;
  const records = batch.subarray(BATCH.records);
  // Each chunk waits for a turn of the event loop, so one should hold the whole.
  const options = { level: constants.Z_BEST_SPEED, chunkSize: Math.ceil(records.length / 2) };
  const packed = records.length < LEAST_BYTES_OFF_THREAD ? gzipSync(records, options) : await gzipped(records, options);
  if (packed.length >= records.length) return plain;
  return { batch: Buffer.concat([batch.subarray(0, BATCH.records), packed]), count, codec: GZIP };
}

function writeField(out: ByteSink, data: Buffer | string | null): void {
  if (data === null) out.long(-1);
  else if (typeof data === 'string') out.text(data);
  else out.blob(data);
}

function writeHeaders(out: ByteSink, headers: RecordHeaders | undefined): void {
  if (headers === undefined) return out.byte(0);
  out.long(Object.keys(headers).length);
  for (const name in headers) {
    out.text(name);
    out.text(headers[name] ?? '');
  }
}

function writeHead({ batch, count, codec }: Closed, timestamp: number, stamp: ProducerStamp | undefined): void {
  const head = new WireWriter(batch);
  head.int64(0).int32(batch.length - BATCH.length - 4);
  head.int32(-1).int8(2).int32(0);
  head.int16(codec | (stamp ? TRANSACTIONAL : 0)).int32(count - 1);
  head.int64(timestamp).int64(timestamp);
  head.int64(stamp?.id ?? -1).int16(stamp?.epoch ?? -1);
  head.int32(stamp?.firstSequence ?? -1).int32(count);
  batch.writeInt32BE(crc32c.buf(batch.subarray(BATCH.attributes)), BATCH.crc);
}
