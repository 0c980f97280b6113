import { Command, Option } from 'commander';
import { startKafka } from '../../scripts/stack/kafka.js';
import { startRegistry } from '../../scripts/stack/registry.js';
import { packageFile } from '../../src/base/package-file.js';
import { buildIn, buildOf } from './builds.js';
import { rehearse } from './rehearse.js';

/** `+1` replaces instance 1 with today's build, and `-1` with the earlier one. */
const PATHS = {
  forward: '+0 +1 +2',
  'back-and-forth': '+0 +1 -0 -1 +0 +1 +2',
  rollback: '+0 +1 +2 -0 -1 -2',
};

const program = new Command('npm run upgrade-check --')
  .description("Replaces an earlier commit's instances with today's, under unfinished work. Exits 1 if any goes wrong.")
  .argument('<commit>', 'the release to start from')
  .addOption(
    new Option('--path <names...>', 'the orders of replacement')
      .choices(Object.keys(PATHS))
      .default(Object.keys(PATHS)),
  )
  .option('--no-claims', "run none of today's clients while the instances are replaced")
  .option('--hold <seconds>', 'how long waits and breakers last, which must outlast the replacements', Number, 60)
  .parse();
const { path, claims, hold } = program.opts<{ path: (keyof typeof PATHS)[]; claims: boolean; hold: number }>();

const say = (line: string): void => console.log(`[${Math.round(process.uptime())} s] ${line}`);
const earlier = await buildOf(program.processedArgs[0]).catch((error: Error) =>
  program.error(error.message, { exitCode: 2 }),
);
const today = await buildIn(packageFile('.'), "today's build");
say('starting a broker and a registry');
const [kafka, registry] = await Promise.all([startKafka(), startRegistry()]);
const servers = { KAFKA_BROKERS: kafka.brokers.join(','), SCHEMA_REGISTRY_URL: registry.url };
try {
  for (const name of path) {
    const moves = PATHS[name].split(' ').map(([sign, slot]) => [Number(slot), sign === '+' ? today : earlier] as const);
    const faults = await rehearse({ earlier, today, moves, servers, hasClaims: claims, holdMs: hold * 1000, say });
    say(
      faults.length === 0
        ? `${name}: all work ended as it should`
        : `${name}: BROKEN\n${faults.slice(0, 20).join('\n')}`,
    );
    if (faults.length > 0) process.exitCode = 1;
  }
} finally {
  await Promise.all([kafka.stop(), registry.stop()]);
}
// A broken rehearsal leaves calls that would wait for minutes.
process.exit();
