import { once } from 'node:events';
import { statSync } from 'node:fs';
import { MessageChannel, Worker, type MessagePort } from 'node:worker_threads';
import { AggregatorRegistry } from 'prom-client';
import { UsageError } from '../../../base/errors.js';
import type { Runnable, RunOptions } from './instance.js';

export interface ThreadData {
  readonly thread: number;
  readonly options: RunOptions;
}

interface Answers {
  readonly ready: boolean;
  readonly metrics: object[];
}

export type ThreadMessage = 'stop' | { readonly question: keyof Answers; readonly port: MessagePort };

/**
 * Runs an instance on each of several threads, behind one port. They share nothing, and meet only in the consumer group.
 * The main thread decides nothing, so that it outlives a thread that a record kills, and can stop the others cleanly.
 */
export function openThreads(count: number, options: RunOptions): Runnable {
  const policyFile = options.policy ?? process.env.ARBITER_POLICY;
  if (policyFile && statSync(policyFile, { throwIfNoEntry: false })?.isFIFO())
    throw new UsageError(`Each thread reads the policy, so ${policyFile} cannot be a pipe`);
  const workers: Worker[] = [];
  const askAll = <Question extends keyof Answers>(question: Question): Promise<Answers[Question][]> =>
    Promise.all(workers.map((worker) => ask(worker, question)));
  return {
    ping: () => askAll('ready'),
    isReady: async () => workers.length === count && (await askAll('ready')).every(Boolean),
    registry: async () => AggregatorRegistry.aggregate(await askAll('metrics')),
    async run(stop) {
      let fault: Error | undefined;
      const stopAll = (): void => workers.splice(0).forEach((each) => each.postMessage('stop' satisfies ThreadMessage));
      const exits = Array.from({ length: count }, (_, thread) => {
        const workerData: ThreadData = { thread, options };
        const worker = new Worker(new URL('thread.js', import.meta.url), { workerData });
        workers.push(worker.on('error', (error: Error) => (fault ??= error)));
        return new Promise((resolve) => worker.once('exit', stopAll).once('exit', resolve));
      });
      if (stop.aborted) stopAll();
      stop.addEventListener('abort', stopAll);
      await Promise.all(exits);
      // An error loses its class between threads, and keeps its name.
      if (fault) throw fault.name === 'UsageError' ? new UsageError(fault.message) : fault;
    },
  };
}

async function ask<Question extends keyof Answers>(worker: Worker, question: Question): Promise<Answers[Question]> {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage({ question, port: port2 } satisfies ThreadMessage, [port2]);
  const [answer] = (await once(port1, 'message')) as [Answers[Question]];
  port1.close();
  return answer;
}
