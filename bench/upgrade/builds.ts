import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cached } from '../../scripts/stack/cache.js';
import { runProgram } from '../../scripts/stack/programs.js';
import { packageFile } from '../../src/base/package-file.js';
import { start, type Env, type Running } from '../../test/support/arbiter.js';
import type { Loose } from '../../test/support/scenario.js';

/** One version of Arbiter, as its users have it: the command and the two exports. */
export interface Build {
  readonly name: string;
  readonly client: Loose;
  readonly state: Loose;
  start(args: string[], env: Env): Running;
  /** Runs a command to its end, and throws unless it exits 0. */
  run(args: string[], env: Env): Promise<void>;
}

export async function buildIn(root: string, name: string): Promise<Build> {
  const load = (folder: string): Promise<Loose> => import(pathToFileURL(join(root, 'dist', folder, 'index.js')).href);
  const launcher = [packageFile('bench/upgrade/launch.mjs'), join(root, 'dist/cli/main.js')];
  return {
    name,
    client: await load('client'),
    state: await load('state'),
    start: (args, env) => start(args, env, launcher),
    async run(args, env) {
      const command = start(args, env, launcher);
      if ((await command.ended) !== 0)
        throw new Error(
          `${name}: arbiter ${args.join(' ')} exited ${command.status}\n${command.stdout}${command.stderr}`,
        );
    },
  };
}

/** Builds a commit with its own lockfile, once. */
export async function buildOf(revision: string): Promise<Build> {
  const git = (...args: string[]): Promise<string> => runProgram('git', args, { cwd: packageFile('.') });
  const commit = (await git('rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`)).trim();
  const root = await cached(`build-${commit}`, async (cwd) => {
    await git('archive', '--output', join(cwd, 'source.tar'), commit);
    await runProgram('tar', ['-xf', 'source.tar'], { cwd });
    await runProgram('npm', ['ci', '--no-audit', '--no-fund'], { cwd });
  });
  return buildIn(root, revision);
}
