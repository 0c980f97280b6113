// A stock kafkajs exactly-once loop that decides nothing: it decodes, encodes and writes three outputs.
// Usage: kafkajs-loop.ts batch|event|read-state
import { readFileSync } from 'node:fs';
import avro from 'avsc';
import kafkajs, { type EachBatchPayload, type KafkaMessage, type Producer } from 'kafkajs';

const [mode] = process.argv.slice(2);
const { ARBITER_TOPIC_PREFIX: prefix = '', KAFKA_BROKERS: brokers = '' } = process.env;
const KINDS = {
  'tool-requested': 'retry',
  'tool-succeeded': 'retry',
  'tool-failed': 'retry',
  'write-completed': 'gate',
  'partition-healed': 'reconciliation',
};
/** The fastest of 64 kB, 256 kB and 1 MB here, since kafkajs's sends are quadratic in their size. */
const FETCH_BYTES = 256 * 1024;

const routes = new Map(
  Object.entries(KINDS).map(([type, kind]) => {
    const schema = JSON.parse(
      readFileSync(new URL(`../../schemas/agent.${type}.avsc`, import.meta.url), 'utf8'),
    ) as avro.Schema;
    const outputs = [`decisions.${kind}`, 'internal.state', 'audit'].map((name) => `${prefix}arbiter.${name}`);
    return [`${prefix}agent.${type}`, { type: avro.Type.forSchema(schema), outputs }];
  }),
);

const retry = { initialRetryTime: 2, maxRetryTime: 1000, retries: 50 };
const kafka = new kafkajs.Kafka({ brokers: brokers.split(','), logLevel: kafkajs.logLevel.NOTHING, retry });
// A group of its own, or it would wait for the last reader's session to end.
const groupId = `${prefix}reference-${process.pid}`;
const consumer = kafka.consumer({
  groupId,
  maxWaitTimeInMs: 100,
  maxBytesPerPartition: mode === 'read-state' ? 2 ** 20 : FETCH_BYTES,
});
const producers = new Map<string, Producer>();

async function producerFor(transactionalId: string): Promise<Producer> {
  let producer = producers.get(transactionalId);
  if (producer === undefined) {
    producer = kafka.producer({
      transactionalId,
      idempotent: true,
      maxInFlightRequests: 1,
      retry,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    });
    producers.set(transactionalId, producer);
    await producer.connect();
  }
  return producer;
}

async function copy(topic: string, partition: number, inputs: KafkaMessage[]): Promise<void> {
  const route = routes.get(topic);
  if (route === undefined) return;
  const messages = inputs.map(({ key, value }) => {
    const bytes = value as Buffer;
    return {
      key,
      partition,
      value: Buffer.concat([bytes.subarray(0, 5), route.type.toBuffer(route.type.fromBuffer(bytes.subarray(5)))]),
    };
  });
  const transaction = await (await producerFor(`${topic}-${partition}`)).transaction();
  await transaction.sendBatch({ topicMessages: route.outputs.map((output) => ({ topic: output, messages })) });
  const offset = String(Number(inputs.at(-1)?.offset) + 1);
  await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic, partitions: [{ partition, offset }] }] });
  await transaction.commit();
}

async function eachBatch(payload: EachBatchPayload): Promise<void> {
  const { topic, partition, messages } = payload.batch;
  if (mode === 'batch') return copy(topic, partition, messages);
  for (const message of messages) {
    await copy(topic, partition, [message]);
    await payload.heartbeat();
  }
}

// With its log off, kafkajs would end the process and give no cause.
consumer.on(consumer.events.CRASH, ({ payload }) => console.error(payload.error));
await consumer.connect();
if (mode === 'read-state') {
  let startedAt = 0;
  consumer.on(consumer.events.GROUP_JOIN, () => (startedAt = performance.now()));
  consumer.on(consumer.events.END_BATCH_PROCESS, ({ payload }) => {
    if (payload.offsetLag !== '0') return;
    console.log(Math.round(performance.now() - startedAt));
    process.exit();
  });
  await consumer.subscribe({ topic: `${prefix}arbiter.internal.state`, fromBeginning: true });
  await consumer.run({ autoCommit: false, eachBatch: async () => undefined });
} else {
  await consumer.subscribe({ topics: [...routes.keys()], fromBeginning: true });
  await consumer.run({ autoCommit: false, partitionsConsumedConcurrently: 4, eachBatch });
}
