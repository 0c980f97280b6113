import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../../scripts/stack/programs.js';
import { packageFile } from '../../src/base/package-file.js';
import { cleanUp, tempFile } from '../support/arbiter.js';
import { kafkaEnv } from '../support/servers.js';

afterAll(cleanUp);

test('every part of the benchmark runs, with every reference', { timeout: 420_000 }, async () => {
  const [json, plot] = [tempFile(''), tempFile('')];
  const args = ['--import', 'tsx', 'bench/main.ts', '--tiny', '--json', json, '--plot', plot];
  await runProgram(process.execPath, args, { cwd: packageFile(''), env: { ...process.env, ...kafkaEnv() } });
  const rows: { measure: string; median: number | null }[] = JSON.parse(readFileSync(json, 'utf8'));
  expect(new Set(rows.map(({ measure }) => measure)).size).toBe(24);
  expect(rows.filter(({ median }) => median === null)).toEqual([]);
  expect(readFileSync(plot, 'utf8')).toContain('Kafka Streams');
});
