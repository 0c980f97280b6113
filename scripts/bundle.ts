// Joins the compiled command into one script, and stores V8's code for it after a run on the sample events.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';

/** What `decide` always loads. Every other dependency stays outside, and is loaded when needed. */
const INLINED = ['zod', 'commander', 'lru-cache', 'p-limit', 'yocto-queue'];
const [BUNDLE, CODE_CACHE] = ['dist/cli/bundle.cjs', 'dist/cli/bundle.cache'];

/** esbuild can leave out the unused parts of a namespace, such as zod's locales, only if it is imported as one. */
const zodAsNamespace: Plugin = {
  name: 'zod-as-namespace',
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]dist[\\/].*\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("import { z } from 'zod'", "import * as z from 'zod'"),
    }));
  },
};

function licenceOf(name: string): string {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`;
}

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8')) as { dependencies: object };
const { outputFiles } = await build({
  entryPoints: ['dist/cli/start.js'],
  bundle: true,
  write: false,
  platform: 'node',
  format: 'cjs',
  minifyWhitespace: true,
  external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  define: { 'import.meta.url': 'moduleUrl' },
  supported: { 'dynamic-import': false },
  plugins: [zodAsNamespace],
});

// V8 checks a cache only against its script's length, so an old one must never stand beside a new script.
rmSync(CODE_CACHE, { force: true });
writeFileSync(`${BUNDLE}.new`, outputFiles[0]?.text ?? '');
renameSync(`${BUNDLE}.new`, BUNDLE);
writeFileSync('dist/cli/bundle.licences.txt', INLINED.map(licenceOf).join('\n\n'));

const warmUp = `
  const { writeFileSync } = await import('node:fs');
  const bundle = (await import('./cli/bundle.js')).loadBundle();
  process.argv = ['node', 'arbiter', 'decide', 'examples/events.jsonl'];
  await bundle.start();
  writeFileSync('${CODE_CACHE}.new', bundle.compiledCode());`;
writeFileSync('dist/warm-up.js', warmUp);
execFileSync(process.execPath, ['dist/warm-up.js'], { env: {}, stdio: ['ignore', 'ignore', 'inherit'] });
rmSync('dist/warm-up.js');
renameSync(`${CODE_CACHE}.new`, CODE_CACHE);
