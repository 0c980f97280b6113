import { writeFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { startKafka } from '../scripts/stack/kafka.js';
import { startRegistry } from '../scripts/stack/registry.js';
import { TOPIC } from '../src/messages/topics.js';
import { activeKeys, bytesForAKey, decideMemory, finishingKeys, scaling, startUp, successes } from './footprint.js';
import { waitersOnFolder, waitersOnKafka } from './gateway.js';
import { nthOfFleet, nthWithOwnError } from './load.js';
import { mcpLatency } from './mcp.js';
import { plot, Results, table } from './report.js';
import { listingReviews } from './reviews.js';
import type { Env } from './rig.js';
import { latency, questionRate, throughput } from './streaming.js';

const [RATE, P99] = ['Events a second', 'p99 in ms at 1,000 events a second'];
const [FLEET_RATE, BYTES] = ["Events a second, of a fleet's load", 'Bytes sent for each event'];
const CONTENDERS = ['arbiter', 'arbiter, two threads', 'kafkajs, a transaction a batch', 'Kafka Streams'] as const;
const PARTS = [
  'throughput',
  'fleet',
  'latency',
  'questions',
  'keys',
  'growth',
  'scaling',
  'start',
  'million',
  'successes',
  'waiters',
  'mcp',
  'reviews',
] as const;

const options = new Command('npm run bench --')
  .description(
    'Runs Arbiter beside three references. It uses KAFKA_BROKERS and SCHEMA_REGISTRY_URL, or starts its own servers.',
  )
  .addOption(new Option('--only <parts...>', 'run only these').choices(PARTS))
  .option('--runs <n>', 'of each, in turn', Number, 3)
  .option('--tiny', 'a two-hundredth of the work, once: the figures mean nothing')
  .option('--json <file>', 'also write the results as JSON')
  .option('--plot <file>', 'also draw them as SVG')
  .parse()
  .opts<{ only?: (typeof PARTS)[number][]; runs: number; tiny?: true; json?: string; plot?: string }>();

const size = (full: number): number => (options.tiny ? full / 200 : full);
const results = new Results();

const MEASURES: Record<(typeof PARTS)[number], (servers: Env, run: number) => Promise<void> | void> = {
  async throughput(servers) {
    for (const contender of [...CONTENDERS, 'kafkajs, a transaction an event'] as const) {
      const { rate, bytes } = await throughput(servers, contender, size(contender.endsWith('event') ? 2000 : 150_000));
      results.add(RATE, contender, rate);
      if (contender === 'arbiter') results.add(BYTES, 'a backlog of failures', bytes);
    }
    const { rate } = await throughput(servers, 'arbiter', size(150_000), nthWithOwnError);
    results.add(RATE, 'arbiter, no error text repeated', rate);
  },
  async fleet(servers) {
    for (const contender of CONTENDERS) {
      // A success gets no decision.
      const { rate, bytes } = await throughput(servers, contender, size(150_000), nthOfFleet, [TOPIC.audit]);
      results.add(FLEET_RATE, contender, rate);
      if (contender === 'arbiter') results.add(BYTES, "a backlog of a fleet's events", bytes);
    }
  },
  async latency(servers, run) {
    const seconds = options.tiny ? 0.2 : 10;
    // A new broker spends over half a core on compiling its code for small transactions, for about a minute.
    if (run === 0 && !options.tiny) await latency(servers, 'arbiter', 3 * seconds);
    const { p99, bytes } = await latency(servers, 'arbiter', seconds);
    results.add(P99, 'arbiter', p99);
    results.add(BYTES, '1,000 events a second', bytes);
    results.add(P99, 'arbiter, 5% waiting on a 2 s model', (await latency(servers, 'arbiter', seconds, true)).p99);
    results.add(P99, 'Kafka Streams', (await latency(servers, 'Kafka Streams', seconds)).p99);
  },
  async questions(servers) {
    results.add('Questions a second, of 400 possible', 'arbiter', await questionRate(servers, size(8000)));
  },
  async keys(servers) {
    const { megabytes, takeovers } = await activeKeys(servers, size(100_000), options.tiny ? 1 : 3);
    results.add('Resident MB with 100,000 active keys', 'arbiter', megabytes);
    for (const { restoreMs, bareReadMs } of takeovers) {
      results.add('ms to take over 100,000 keys', 'arbiter', restoreMs);
      results.add('ms to take over 100,000 keys', 'kafkajs, reading the state topic', bareReadMs);
    }
  },
  async growth(servers) {
    results.add('Resident bytes for each further key', 'arbiter', await bytesForAKey(servers, size(100_000)));
  },
  scaling() {
    for (const [name, ratio] of scaling(size(5000)))
      results.add(`Times the CPU for ten times the ${name}`, 'arbiter', ratio);
  },
  start() {
    for (const { decide, node } of Array.from({ length: options.tiny ? 1 : 5 }, startUp)) {
      results.add('ms to decide one event', 'arbiter decide', decide);
      results.add('ms to decide one event', 'node -e 0', node);
    }
  },
  async waiters(servers) {
    const count = size(10_000);
    const measured = {
      'a gateway on Kafka': await waitersOnKafka(servers, count),
      'serve --data': await waitersOnFolder(count),
    };
    for (const [name, { idleMegabytes, holdingMegabytes, answerMs }] of Object.entries(measured)) {
      results.add('Resident MB with no waiter', name, idleMegabytes);
      results.add('Resident MB with 10,000 waiters', name, holdingMegabytes);
      results.add('ms to answer 10,000 waiters', name, answerMs);
    }
  },
  async mcp(servers) {
    const ways = Object.entries(await mcpLatency(servers, size(200)));
    for (const kind of ['read', 'write'] as const) {
      for (const percentile of [50, 95]) {
        for (const [way, { [kind]: times }] of ways) {
          const ms = times[Math.floor((percentile / 100) * times.length)] ?? NaN;
          results.add(`p${percentile} in ms of an MCP ${kind}`, way, ms);
        }
      }
    }
  },
  async reviews(servers) {
    for (const [way, seconds] of Object.entries(await listingReviews(servers, size(100_000))))
      results.add('Seconds to list 100,000 open escalations', way, seconds);
  },
  async million(servers, run) {
    if (run > 0) return;
    const note = (command: string, samples: number[]): void =>
      samples.forEach((megabytes, at) =>
        results.add(`Resident MB of ${command} over a million events`, `after ${at + 1} fifths`, megabytes),
      );
    note('run', await finishingKeys(servers, size(1_000_000)));
    note('decide', await decideMemory(size(1_000_000)));
  },
  async successes(servers, run) {
    if (run > 0) return;
    for (const [at, megabytes] of (await successes(servers, size(1_000_000))).entries())
      results.add('Resident MB of run over a million successes', `after ${at + 1} fifths`, megabytes);
  },
};

const { KAFKA_BROKERS, SCHEMA_REGISTRY_URL } = process.env;
const properties = { 'log.segment.delete.delay.ms': 1000, 'log.cleaner.backoff.ms': 15_000 };
const [kafka, registry] = await Promise.all([
  KAFKA_BROKERS ? undefined : startKafka({ jvmFlags: [], properties }),
  SCHEMA_REGISTRY_URL ? undefined : startRegistry(),
]);
try {
  const servers = {
    KAFKA_BROKERS: kafka?.brokers.join() ?? KAFKA_BROKERS ?? '',
    SCHEMA_REGISTRY_URL: registry?.url ?? SCHEMA_REGISTRY_URL ?? '',
  };
  // Whoever ran first would otherwise pay for the broker's own compilation.
  if (kafka && !options.tiny) await throughput(servers, 'kafkajs, a transaction a batch', 100_000);
  for (const part of options.only ?? PARTS) {
    for (let run = 0; run < (options.tiny ? 1 : options.runs); run++) await MEASURES[part](servers, run);
  }
} finally {
  await Promise.all([kafka?.stop(), registry?.stop()]);
}

const rows = results.rows();
console.log(table(rows));
if (options.json) writeFileSync(options.json, `${JSON.stringify(rows, null, 2)}\n`);
if (options.plot) writeFileSync(options.plot, plot(rows, [P99, RATE, FLEET_RATE]));
