// Preloaded into a processor to take its transaction away: each topic is written by itself, and the state goes last.
import { existsSync, writeFileSync } from 'node:fs';
import { ship } from '../../dist/kafka/produce.js';
import { TransactionalWriter } from '../../dist/kafka/transactions.js';

const { commit } = /** @type {{ commit: Function }} */ (TransactionalWriter.prototype);
const crashed = `${process.env.ARBITER_POLICY}.crashed`;
const isState = ([topic]) => topic.endsWith('.state');

TransactionalWriter.prototype.commit = async function (cargo) {
  const { cluster, connections, partition, signal } = this;
  const loaded = [...cargo.topics].filter(([, { records }]) => records > 0);
  const others = loaded
    .filter((each) => !isState(each))
    .map(([topic, writer]) => ({ topic, partition, batches: writer.finish(Date.now()) }));
  await ship(cluster, connections, null, others, { signal });
  // The kills of a short run may all miss this gap, so one is placed in it.
  if (others.some(({ topic }) => topic.includes('.decisions.')) && !existsSync(crashed)) {
    writeFileSync(crashed, '');
    process.kill(process.pid, 'SIGKILL');
  }
  return commit.call(this, { topics: new Map(loaded.filter(isState)) });
};
