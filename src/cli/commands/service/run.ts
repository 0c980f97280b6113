import { healthRoutes } from '../../../http/health.js';
import { listen } from '../../../http/listen.js';
import { integerSetting } from '../../../kafka/client/settings.js';
import { createLogger } from '../../../monitoring/logger.js';
import { untilInterrupted } from '../../session.js';
import type { RunOptions } from './instance.js';

const DEFAULT_HTTP_PORT = 9464;
const MOST_THREADS = 64;

export async function run(options: RunOptions): Promise<void> {
  const { env } = process;
  const stop = untilInterrupted();
  const log = createLogger(env, options.json);
  const port = integerSetting(env, 'ARBITER_HTTP_PORT', DEFAULT_HTTP_PORT, 0, 65_535);
  const threads = integerSetting(env, 'ARBITER_THREADS', 1, 1, MOST_THREADS);
  const runnable =
    threads === 1
      ? await (await import('./instance.js')).openInstance(options, log)
      : (await import('./threads.js')).openThreads(threads, options);
  const remedy = 'Change ARBITER_HTTP_PORT (0 picks a free one) or ARBITER_HTTP_HOST';
  const server = await listen(healthRoutes(runnable), { host: env.ARBITER_HTTP_HOST || undefined, port, remedy });
  log.info({ port: server.port }, 'serving /healthz, /readyz and /metrics');
  await runnable.run(stop);
  log.info('stopped');
  // Model calls that are still out would be asked again by the next owner anyway.
  process.stderr.write('', () => process.exit());
}
