import type { Logger } from 'pino';
import type { Health } from '../../../http/health.js';
import { integerSetting, kafkaSettings } from '../../../kafka/client/settings.js';
import { Processor } from '../../../kafka/processor/processor.js';
import { waitForServers } from '../../../kafka/wait-for-servers.js';
import type { JsonOption } from '../../conventions.js';
import { engineParts } from './engine-parts.js';

const DEFAULT_SESSION_TIMEOUT_MS = 10_000;

export type RunOptions = JsonOption & { policy?: string; skipLostOffsets?: boolean; waitForServers?: boolean };

/** What `arbiter run` runs: one instance, or several on threads of their own. */
export interface Runnable extends Health {
  /** Resolves once stopped, and rejects if it cannot go on. */
  run(stop: AbortSignal): Promise<void>;
}

export async function openInstance(options: RunOptions, log: Logger): Promise<Runnable> {
  const { env } = process;
  const settings = kafkaSettings(env);
  const sessionTimeoutMs = integerSetting(env, 'ARBITER_SESSION_TIMEOUT_MS', DEFAULT_SESSION_TIMEOUT_MS, 2000, 600_000);
  const { metrics, flush, ...parts } = await engineParts(options.policy, log);
  const skipsLostOffsets = options.skipLostOffsets === true;
  const processor = new Processor({ ...parts, settings, log, sessionTimeoutMs, skipsLostOffsets });
  metrics.watch(processor);
  return {
    isReady: () => processor.isReady,
    registry: () => metrics.registry,
    async run(stop) {
      if (options.waitForServers) await waitForServers(settings, { needsTopics: true, log, stop });
      if (!stop.aborted) await processor.run(stop);
      await flush(1000);
    },
  };
}
