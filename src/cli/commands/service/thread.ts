// The entry of each thread that threads.ts starts.
import { parentPort, workerData } from 'node:worker_threads';
import { createLogger } from '../../../monitoring/logger.js';
import { openInstance } from './instance.js';
import type { ThreadData, ThreadMessage } from './threads.js';

const { thread, options } = workerData as ThreadData;
const stop = new AbortController();
const instance = await openInstance(options, createLogger(process.env, options.json).child({ thread }));
const registry = await instance.registry();
registry.setDefaultLabels({ thread });

/** Every thread would give the same figures for the process, and a sum would count them over and over. */
async function ownMetrics(): Promise<object[]> {
  const metrics = await registry.getMetricsAsJSON();
  const own = metrics.filter(({ name }) => thread === 0 || !name.startsWith('process_'));
  // The label keeps the threads' series apart, and some would otherwise be left out as having no sum.
  return own.map((metric) => ({ ...metric, aggregator: 'first' }));
}

parentPort?.on('message', (message: ThreadMessage) => {
  if (message === 'stop') return stop.abort();
  const answer = message.question === 'ready' ? instance.isReady() : ownMetrics();
  void Promise.resolve(answer).then((value) => message.port.postMessage(value));
});

try {
  await instance.run(stop.signal);
} finally {
  // The log's lines go through the main thread, and those still on their way would be lost.
  await new Promise((resolve) => process.stderr.write('', resolve));
}
process.exit();
