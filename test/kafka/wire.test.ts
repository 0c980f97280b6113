import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { describe, expect, test, vi } from 'vitest';
import { assignPartitions } from '../../src/kafka/client/group.js';
import { produce } from '../../src/kafka/client/produce.js';
import { sendRaw, type RawRequest } from '../../src/kafka/client/wire/raw-request.js';
import { BATCH, readBatches } from '../../src/kafka/client/wire/read-batches.js';
import { fetchRequest, produceRequest } from '../../src/kafka/client/wire/requests.js';
import { BatchWriter, writeBatches } from '../../src/kafka/client/wire/write-batches.js';
import { partitionForKey } from '../../src/log/partitioner.js';
import type { Loose } from '../support/scenario.js';
import crc32c from 'crc-32/crc32c.js';
import fc from 'fast-check';
import kafkajs from 'kafkajs';

const internal = (path: string) => createRequire(import.meta.url)(`kafkajs/src/${path}`);
const { RecordBatch } = internal('protocol/recordBatch/v0');
const encodeRecord = internal('protocol/recordBatch/record/v0');

const TIME = 1_772_619_000_000;
const options = { seed: 1, numRuns: 200 };
const bytes = fc.uint8Array({ maxLength: 300, size: 'max' }).map((array) => Buffer.from(array));
const text = fc.oneof(fc.string(), fc.string({ unit: 'grapheme', maxLength: 100, size: 'max' }));
const field = fc.oneof(bytes, text, fc.constant(null));
const records = fc.array(fc.record({ key: field, value: field, headers: fc.dictionary(text, text, { maxKeys: 3 }) }), {
  minLength: 1,
  maxLength: 80,
});

async function kafkajsBatch(all: Loose[], fields: object): Promise<Buffer> {
  const encoded = all.map((record, offsetDelta) => encodeRecord({ ...record, offsetDelta }));
  return (
    await RecordBatch({
      records: encoded,
      firstTimestamp: TIME,
      maxTimestamp: TIME,
      lastOffsetDelta: all.length - 1,
      partitionLeaderEpoch: -1,
      ...fields,
    })
  ).buffer;
}

/** The bytes that a request puts on its socket. */
async function sent(request: RawRequest, correlationId: number): Promise<Buffer> {
  const written: Buffer[] = [];
  const connection: Loose = {
    clientId: 'arbiter',
    socket: { cork() {}, uncork() {}, write: (piece: Buffer) => written.push(piece) },
    requestQueue: { push: ({ entry, sendRequest }: Loose) => (sendRequest(), entry.reject(new Error('unanswered'))) },
    isAuthenticated: () => true,
    failIfNotConnected() {},
    nextCorrelationId: () => correlationId,
  };
  await expect(sendRaw(connection, request)).rejects.toThrow('unanswered');
  return Buffer.concat(written);
}

const framed = async (request: object, correlationId: number): Promise<Buffer> =>
  (await internal('protocol/request')({ correlationId, clientId: 'arbiter', request })).buffer;

describe("what replaces a part of kafkajs agrees with kafkajs's", () => {
  test('the partitioner', () => {
    const theirs = kafkajs.Partitioners.DefaultPartitioner();
    const agree = (key: string, count: number) => {
      const partitionMetadata = Array.from({ length: count }, (_, partitionId) => ({
        partitionId,
        leader: 1,
      })) as Loose;
      return partitionForKey(key, count) === theirs({ topic: 't', partitionMetadata, message: { key, value: null } });
    };
    fc.assert(fc.property(text, fc.integer({ min: 1, max: 97 }), agree), options);
  });

  test('a written batch, byte for byte', async () => {
    const same = async (all: Loose[], id: number, firstSequence: number) => {
      const theirs = await kafkajsBatch(all, { transactional: true, producerId: id, producerEpoch: 3, firstSequence });
      return Buffer.concat(writeBatches(all, TIME, { id, epoch: 3, firstSequence })).equals(theirs);
    };
    await fc.assert(fc.asyncProperty(records, fc.nat(), fc.nat(), same), options);
  });

  const topicName = fc.stringMatching(/^[\w.-]{1,249}$/);

  test('a fetch request, byte for byte', async () => {
    const places = fc.array(
      fc.record({ topic: topicName, partition: fc.nat(), offset: fc.maxSafeNat(), leaderEpoch: fc.nat() }),
    );
    const same = async (all: Loose[], maxWaitTime: number, maxBytes: number, id: number) => {
      const topics = all.map(({ topic, partition, offset, leaderEpoch }) => ({
        topic,
        partitions: [{ partition, currentLeaderEpoch: leaderEpoch, fetchOffset: String(offset), maxBytes }],
      }));
      const fields = { replicaId: -1, maxWaitTime, minBytes: 1, maxBytes: 2 ** 25, topics };
      const theirs = await framed(internal('protocol/requests/fetch/v11/request')(fields), id);
      return theirs.equals(await sent(fetchRequest(all, maxWaitTime, maxBytes), id));
    };
    await fc.assert(fc.asyncProperty(places, fc.nat(), fc.nat(), fc.nat(), same), options);
  });

  test('a produce request, byte for byte', async () => {
    const places = fc.array(fc.record({ topic: topicName, partition: fc.nat(), messages: records }), { maxLength: 3 });
    const same = async (all: Loose[], transactionalId: string, id: number) => {
      const topicData = all.map(({ topic, partition, messages }) => ({
        topic,
        partitions: [
          { partition, firstSequence: 5, messages: messages.map((each: Loose) => ({ ...each, timestamp: TIME })) },
        ],
      }));
      const fields = { acks: -1, timeout: 10_000, transactionalId, producerId: 7, producerEpoch: 3, topicData };
      const theirs = await framed(internal('protocol/requests/produce/v7/request')(fields), id);
      const loaded = all.map((place) => {
        const [batch] = writeBatches(place.messages, TIME, { id: 7, epoch: 3, firstSequence: 5 }) as [Buffer];
        // kafkajs claims leader epoch 0 where Java and Arbiter claim none. It is outside the checksum.
        batch.writeInt32BE(0, BATCH.length + 4);
        return { ...place, batch };
      });
      return theirs.equals(await sent(produceRequest(transactionalId, loaded), id));
    };
    await fc.assert(fc.asyncProperty(places, topicName, fc.nat(), same), { ...options, numRuns: 50 });
  });

  test('a read batch, plain or in gzip, from any offset and with half a batch after it', async () => {
    const asRead = (data: Buffer | string | null) => (data === null ? null : Buffer.from(data).toString('hex'));
    const reads = async (all: Loose[], compression: number, skipped: number) => {
      const batch = await kafkajsBatch(all, { firstOffset: 2 ** 33, compression });
      const read = readBatches(Buffer.concat([batch, batch.subarray(0, -1)]), 2 ** 33 + (skipped % all.length), []);
      const expected = all.map(({ key, value, headers }, at) => [
        2 ** 33 + at,
        asRead(key),
        asRead(value),
        Object.entries(headers),
      ]);
      expect(
        read.records.map(({ offset, key, value, headers }) => [
          offset,
          asRead(key),
          asRead(value),
          Object.entries(headers),
        ]),
      ).toEqual(expected.slice(skipped % all.length));
      expect(read.nextOffset).toBe(2 ** 33 + all.length);
    };
    await fc.assert(fc.asyncProperty(records, fc.nat(1), fc.nat(), reads), options);
  });
});

test('large sends are cut into batches whose sequences follow on, and wrap', () => {
  const batches = writeBatches(Array(5).fill({ key: null, value: Buffer.alloc(400_000) }), TIME, {
    id: 1,
    epoch: 0,
    firstSequence: 2 ** 31 - 3,
  });
  expect(batches.map((batch) => batch.readInt32BE(BATCH.count - 4))).toEqual([2 ** 31 - 3, 2 ** 31 - 1, 1]);
});

test('a writer that is used again writes what a new one would, for records of any size', () => {
  const sizes = fc.array(fc.constantFrom(0, 30, 60, 8180, 8200, 300_000, 1_100_000), { maxLength: 6 });
  const writer = new BatchWriter();
  const same = (all: number[]) => {
    const loaded = all.map((size, at) => ({ key: `k${at}`, value: Buffer.alloc(size, at + 1) }));
    writer.clear();
    for (const record of loaded) writer.add(record);
    const batches = writer.finish(TIME);
    const read = batches.flatMap((batch) => readBatches(batch, 0, []).records);
    expect(read.map(({ key, value }, at) => [String(key), value?.equals(loaded[at]!.value)])).toEqual(
      loaded.map(({ key }) => [key, true]),
    );
    expect(batches.filter((batch) => batch.length > 900_000 && batch.readInt32BE(BATCH.count) > 1)).toEqual([]);
    return Buffer.concat(batches).equals(Buffer.concat(writeBatches(loaded, TIME)));
  };
  fc.assert(fc.property(sizes, same), { ...options, numRuns: 60 });
});

test('what is compressed is what kafkajs reads, and noise is left as it is', async () => {
  const Decoder = internal('protocol/decoder');
  const decodeBatch = internal('protocol/recordBatch/v0/decoder');
  const writer = new BatchWriter();
  const written = async (all: Loose[]) => {
    writer.clear();
    for (const record of all) writer.add(record);
    await writer.compress();
    return Buffer.concat(writer.finish(TIME, { id: 7, epoch: 3, firstSequence: 5 }));
  };
  const asHex = (data: Loose) => (data === null ? null : Buffer.from(data).toString('hex'));
  const reads = async (some: Loose[]) => {
    const all = [...some, { key: null, value: 'filler '.repeat(700) }];
    const batch = await written(all);
    expect(batch.length).toBeLessThan(Buffer.concat(writeBatches(all, TIME)).length - 3000);
    const theirs = await decodeBatch(new Decoder(batch));
    expect(theirs).toMatchObject({ inTransaction: true, firstSequence: 5 });
    for (const read of [theirs.records, readBatches(batch, 0, []).records])
      expect(read.map(({ key, value }: Loose) => [asHex(key), asHex(value)])).toEqual(
        all.map(({ key, value }) => [asHex(key), asHex(value)]),
      );
  };
  await fc.assert(fc.asyncProperty(records, reads), { ...options, numRuns: 40 });

  const noise = [{ key: null, value: createHash('shake128', { outputLength: 50_000 }).digest() }];
  expect((await written(noise)).equals(writeBatches(noise, TIME, { id: 7, epoch: 3, firstSequence: 5 })[0]!)).toBe(
    true,
  );
});

test('a fetch that would expand to hundreds of times its size is opened a part at a time', async () => {
  const writer = new BatchWriter();
  for (let n = 0; n < 50; n++) writer.add({ key: null, value: Buffer.alloc(800_000) });
  await writer.compress();
  const batches = writer.finish(TIME);
  batches.forEach((batch, offset) => batch.writeBigInt64BE(BigInt(offset)));
  const { records: read, nextOffset } = readBatches(Buffer.concat(batches), 0, []);
  expect([read.length, nextOffset]).toEqual([6, 6]);
});

test('a batch that compaction has emptied still moves the reader on', async () => {
  expect(readBatches(await kafkajsBatch([], { firstOffset: 10, lastOffsetDelta: 4 }), 10, [])).toEqual({
    records: [],
    nextOffset: 15,
    epoch: -1,
  });
});

test.each([1, 2, 3, 4, 7])('a batch that codec %d cannot open is passed on as one record', (codec) => {
  const [batch] = writeBatches([{ key: 'k', value: 'v' }], TIME) as [Buffer];
  batch.writeInt16BE(codec, BATCH.attributes);
  batch.writeInt32BE(crc32c.buf(batch.subarray(BATCH.attributes)), BATCH.crc);
  const damage = { cause: expect.stringContaining('cannot be opened'), isCorrupt: false };
  expect(readBatches(batch, 0, [])).toMatchObject({ records: [{ offset: 0, value: batch, damage }], nextOffset: 1 });
});

test('any flipped bit under the checksum is found, and the batch after it is still reached', async () => {
  const all = ['a', 'b', 'c'].map((value) => ({ value }));
  const [first, second] = await Promise.all([0, 3].map((firstOffset) => kafkajsBatch(all, { firstOffset })));
  for (let bit = 8 * BATCH.crc; bit < 8 * first!.length; bit++) {
    const fetched = Buffer.concat([first!, second!]);
    fetched[bit >> 3]! ^= 1 << (bit & 7);
    expect(readBatches(fetched, 0, [])).toMatchObject({
      records: [{ offset: 2, damage: { isCorrupt: true } }],
      nextOffset: 3,
    });
  }
});

test('when one broker fails and its partition moves to one that had answered, just that batch is sent again', async () => {
  const brokers = { one: { host: 'one' }, two: { host: 'two' } };
  const leaders: Loose = { a: brokers.one, b: brokers.two };
  const leaderOf = ({ topic }: Loose) => leaders[topic];
  const cluster: Loose = {
    leaderOf,
    requireLeader: leaderOf,
    nameOf: (topic: string) => topic,
    refreshQuietly: async () => (leaders.b = brokers.one),
  };
  const stored: string[] = [];
  const send = async ({ host }: Loose, { pieces }: Loose) => {
    if (host === 'two') throw new Error('Closed connection');
    const topics = ['a', 'b'].filter((topic) => Buffer.concat(pieces).includes(`batch-${topic}`));
    stored.push(...topics);
    return { results: topics.map((topic) => ({ topic, partition: 0, errorCode: 0, baseOffset: 0 })) };
  };
  await produce(
    cluster,
    { send } as Loose,
    't',
    ['a', 'b'].map((topic) => ({ topic, partition: 0, batches: [Buffer.from(`batch-${topic}`)] })),
    {},
  );
  expect(stored).toEqual(['a', 'b']);
});

test('an idle connection sets no timer', () => {
  const RequestQueue = internal('network/requestQueue');
  const timers = vi.spyOn(globalThis, 'setTimeout');
  new RequestQueue({ logger: { debug() {} } }).checkPendingRequests();
  expect(timers).not.toHaveBeenCalled();
  timers.mockRestore();
});

test('every partition number has one owner, shares are even, and a newcomer takes only its share', () => {
  const holds = (partitions: number, size: number) => {
    const members = Array.from({ length: size }, (_, n) => ({ id: `m${n}`, owned: [] }));
    const before = assignPartitions(members, partitions);
    const after = assignPartitions(
      [...[...before].map(([id, owned]) => ({ id, owned })), { id: 'new', owned: [] }],
      partitions,
    );
    const sizes = [...after.values()].map((share) => share.length);
    expect([...after.values()].flat().sort((a, b) => a - b)).toEqual([...Array(partitions).keys()]);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    for (const [id, share] of before) expect(share).toEqual(expect.arrayContaining(after.get(id) ?? []));
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 9 }), holds), options);
  expect([
    ...assignPartitions(
      ['a', 'b'].map((id) => ({ id, owned: [0] })),
      2,
    ).values(),
  ]).toEqual([[0], [1]]);
});
