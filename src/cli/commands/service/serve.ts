import { once } from 'node:events';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { UsageError } from '../../../base/errors.js';
import { secretSetting } from '../../../base/secret-setting.js';
import type { ConsoleAccess } from '../../../console/server.js';
import { publicHosts, signInSettings } from '../../../console/sign-in/settings.js';
import { openGateway } from '../../../gateway/gateway.js';
import { checkAccess, ownHostsOnly, type Access } from '../../../http/access.js';
import { newApp, type App } from '../../../http/app.js';
import { healthRoutes } from '../../../http/health.js';
import { listen } from '../../../http/listen.js';
import type { Log } from '../../../log/log.js';
import { DECISION_TOPICS, EVENT_TOPICS, TOPIC } from '../../../messages/topics.js';
import { createLogger } from '../../../monitoring/logger.js';
import { printJson, printText } from '../../output/print.js';
import { openLog, spanMs, untilInterrupted } from '../../session.js';
import { consoleAccess, signInNotes, type ServeOptions } from '../console/serve.js';

/** Long enough for an append that is under way. */
const GRACE_MS = 6000;

interface GatewayFlags extends ServeOptions {
  readonly keep: string;
  readonly rate: number;
  readonly maxWaiters: number;
}

/** What stands behind the gateway. */
interface Service {
  readonly log: Log;
  readonly registry: Registry;
  readonly console?: App;
  readonly notes: readonly string[];
  /** Settles after the stop, or rejects earlier if the service cannot go on. */
  readonly ended: Promise<unknown>;
  isReady(): boolean;
  close(): Promise<void>;
}

export async function serve(options: GatewayFlags): Promise<void> {
  const { env } = process;
  const [stop, logger, access] = [untilInterrupted(), createLogger(env, options.json), agentsAccess(options)];
  const service = await (env.ARBITER_DATA ? onFolder(env.ARBITER_DATA, options, logger, stop) : onKafka(stop));
  const { registry } = service;
  const limits = { requestsPerSecond: options.rate, mostWaiters: options.maxWaiters };
  const gateway = await openGateway(service.log, { access, logger, registry, ...limits });
  const health = healthRoutes({ isReady: () => service.isReady() && gateway.isReady(), registry: () => registry });
  const app = newApp().use(ownHostsOnly(access)).route('/', gateway.app).route('/', health);
  const server = await listen(service.console ? app.route('/', service.console) : app, options);
  await (options.json
    ? printJson({ url: server.url, port: server.port })
    : printText(`Arbiter is at ${server.url}`, ...service.notes, 'Ctrl-C stops it.'));
  await service.ended;
  gateway.close();
  await server.close(GRACE_MS);
  await service.close();
  // Model calls that are still out are asked again at the next start.
  process.stderr.write('', () => process.exit());
}

function agentsAccess({ host, allowHost = [] }: ServeOptions): Access {
  const listed = secretSetting(process.env, 'ARBITER_TOKEN');
  const operators = secretSetting(process.env, 'ARBITER_CONSOLE_TOKEN') ?? '';
  const tokens = listed ? listed.split(',').map((token) => token.trim()) : [];
  if (tokens.includes(operators) && operators !== '')
    throw new UsageError(
      "ARBITER_TOKEN and ARBITER_CONSOLE_TOKEN must differ, or agents could send operators' commands",
    );
  // What leads people to the console from elsewhere leads to the agents' routes too, so those need a token.
  const consoleHosts = process.env.ARBITER_DATA ? publicHosts(signInSettings(process.env)) : [];
  const access = { host, allowedHosts: [...allowHost, ...consoleHosts], tokens };
  checkAccess(access, 'ARBITER_TOKEN');
  return access;
}

async function onKafka(stop: AbortSignal): Promise<Service> {
  if (!process.env.KAFKA_BROKERS)
    throw new UsageError('Pass --data FOLDER to run with no broker, or set KAFKA_BROKERS for a gateway to Kafka');
  const log = await openLog([...EVENT_TOPICS.keys(), ...DECISION_TOPICS, TOPIC.notices, TOPIC.contracts]);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  return {
    log,
    registry,
    notes: ['This is a gateway to Kafka. arbiter run makes the decisions.'],
    ended: stop.aborted ? Promise.resolve() : once(stop, 'abort'),
    isReady: () => true,
    close: () => log.close(),
  };
}

async function onFolder(folder: string, options: GatewayFlags, logger: Logger, stop: AbortSignal): Promise<Service> {
  const keepMs = spanMs(options.keep);
  if (!keepMs) throw new UsageError('--keep takes a span such as 12h or 30d');
  const access = operatorsAccess(options);
  const [{ engineParts }, { openConsole }, { lockFolder }, { SqliteEngine }, { SqliteLog }] = await Promise.all([
    import('./engine-parts.js'),
    import('../../../console/server.js'),
    import('../../../embedded/sqlite/database.js'),
    import('../../../embedded/sqlite/sqlite-engine.js'),
    import('../../../embedded/sqlite/sqlite-log.js'),
  ]);
  const { metrics, flush, ...parts } = await engineParts(options.policy, logger);
  const log = new SqliteLog(folder, { mayCreate: true });
  const unlock = lockFolder(folder);
  if (unlock === undefined)
    throw new UsageError(`Another process is running Arbiter on ${folder}. Stop it, or choose another folder`);
  const engine = new SqliteEngine(log, { ...parts, logger, keepMs });
  metrics.watch(engine);
  const site = access && (await openConsole({ ...parts, log, place: folder, isDev: false }, access, logger));
  const ended = engine.run(stop);
  // `serve` awaits it once it is listening.
  ended.catch(() => undefined);
  return {
    log,
    registry: metrics.registry,
    console: site?.app,
    notes: [
      `Its data is in ${folder}.`,
      site
        ? 'The console is at the same address.'
        : 'The console is off until ARBITER_CONSOLE_TOKEN is set, or sign-in is set up.',
      ...(access ? signInNotes(access) : []),
    ],
    ended,
    isReady: () => engine.isReady,
    async close() {
      site?.close();
      await flush(1000);
      await log.close();
      unlock();
    },
  };
}

/** Where agents need a token, an open console would let them send commands with none. */
function operatorsAccess(options: ServeOptions): ConsoleAccess | undefined {
  const { env } = process;
  return secretSetting(env, 'ARBITER_TOKEN') && !secretSetting(env, 'ARBITER_CONSOLE_TOKEN') && !signInSettings(env)
    ? undefined
    : consoleAccess(options);
}
