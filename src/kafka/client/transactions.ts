import type { Output } from '../../engine/output/transaction-buffer.js';
import { Connections, type Cluster } from './cluster.js';
import { errorTypeOf, isRetriable, withRetries } from './errors.js';
import { produce, type PartitionBatches } from './produce.js';
import type { Address } from './settings.js';
import {
  createErrorFromCode,
  keepingErrorCodes,
  protocolRequest,
  type Api,
  type ProtocolRequest,
} from './wire/kafkajs.js';
import { BatchWriter } from './wire/write-batches.js';

/** How long a crashed owner's open transaction can hold back readers, if no new owner ends it sooner. */
const TRANSACTION_TIMEOUT_MS = 20_000;
/** Reported for a partition when another in the same request failed. */
const OPERATION_NOT_ATTEMPTED = 55;

interface ProducerIdentity {
  readonly producerId: string;
  readonly producerEpoch: number;
}

/**
 * The one transactional producer of a partition number, in every topic. After any failure it must be discarded: the
 * outcome of its last commit may be unknown, and only the restored state can tell.
 */
export class TransactionalProducer {
  private readonly connections: Connections;
  private readonly transactionalId: string;
  private readonly sequences = new Map<string, number>();
  private coordinator: Address | undefined;
  private identity: ProducerIdentity | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly partition: number,
    private readonly signal: AbortSignal,
  ) {
    this.connections = new Connections(cluster.settings);
    this.transactionalId = `${cluster.groupId}-${partition}`;
  }

  /** Ends any transaction that an earlier producer left open, and stops that producer from committing again. */
  async fence(): Promise<void> {
    const { producerId, producerEpoch } = await this.sendToCoordinator<ProducerIdentity>('InitProducerId', {
      transactionTimeout: TRANSACTION_TIMEOUT_MS,
    });
    this.identity = { producerId, producerEpoch };
  }

  /** Appends all of the records or none. Returns, for each topic, the offset of the last batch written. */
  async commit(pending: PendingProduce): Promise<ReadonlyMap<string, number | undefined>> {
    const { identity, partition, cluster } = this;
    if (identity === undefined) throw new Error('A writer must fence before it commits');
    const nonEmpty = [...pending.topics].filter(([, { records }]) => records > 0);
    await Promise.all([
      this.addPartitions(nonEmpty.map(([topic]) => ({ topic: cluster.nameOf(topic), partitions: [partition] }))),
      ...nonEmpty.map(([, writer]) => writer.compress()),
    ]);
    const now = Date.now();
    const partitions = nonEmpty.map(([topic, writer]): PartitionBatches => {
      const firstSequence = this.sequences.get(topic) ?? 0;
      this.sequences.set(topic, (firstSequence + writer.records) % 2 ** 31);
      const stamp = { id: Number(identity.producerId), epoch: identity.producerEpoch, firstSequence };
      return { topic, partition, batches: writer.finish(now, stamp) };
    });
    await produce(cluster, this.connections, this.transactionalId, partitions, {
      signal: this.signal,
      retryForMs: TRANSACTION_TIMEOUT_MS,
    });
    // A commit that got no answer is not sent again: the first could still arrive, and end the next transaction halfway.
    await this.sendToCoordinator(
      'EndTxn',
      { transactionResult: true },
      (error) => errorTypeOf(error) !== undefined && isRetriable(error),
    );
    return new Map(partitions.map(({ topic, baseOffset }) => [topic, baseOffset]));
  }

  close(): void {
    this.connections.close();
  }

  private addPartitions(topics: readonly object[]): Promise<unknown> {
    // kafkajs reports the first partition's error, which may only say that another's stopped the request.
    const judge = (request: ProtocolRequest): ProtocolRequest => ({
      ...request,
      response: {
        ...keepingErrorCodes(request).response,
        parse(decoded) {
          const { errors } = decoded as { errors: { partitionErrors: { errorCode: number }[] }[] };
          const codes = errors.flatMap(({ partitionErrors }) => partitionErrors.map(({ errorCode }) => errorCode));
          const code = codes.find((each) => each !== 0 && each !== OPERATION_NOT_ATTEMPTED) ?? codes.find(Boolean);
          if (code) throw createErrorFromCode(code);
        },
      },
    });
    return this.sendToCoordinator('AddPartitionsToTxn', { topics }, isRetriable, judge);
  }

  private sendToCoordinator<Response>(
    api: Api,
    fields: object,
    shouldRetry: (error: unknown) => boolean = isRetriable,
    adapt: (request: ProtocolRequest) => ProtocolRequest = (request) => request,
  ): Promise<Response> {
    const { transactionalId, signal } = this;
    const request = adapt(protocolRequest(api, { transactionalId, ...this.identity, ...fields }));
    const attempt = async (): Promise<Response> => {
      try {
        this.coordinator ??= await this.cluster.findCoordinator(transactionalId, 'transaction');
        return await this.connections.send<Response>(this.coordinator, request);
      } catch (error) {
        if (errorTypeOf(error) !== 'CONCURRENT_TRANSACTIONS') this.coordinator = undefined;
        throw error;
      }
    };
    return withRetries(attempt, { signal, shouldRetry, retryForMs: TRANSACTION_TIMEOUT_MS });
  }
}

/** The records of one transaction, as bytes. */
export class PendingProduce {
  readonly topics = new Map<string, BatchWriter>();

  add(outputs: readonly Output[]): this {
    for (const output of outputs) {
      let writer = this.topics.get(output.topic);
      if (writer === undefined) this.topics.set(output.topic, (writer = new BatchWriter()));
      writer.add(output);
    }
    return this;
  }

  /** Call after the commit, to reuse the buffers. Allocating new ones would cause more full garbage collections. */
  clear(): void {
    for (const writer of this.topics.values()) writer.clear();
  }
}
