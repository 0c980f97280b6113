import { afterEach, expect, onTestFinished, test } from 'vitest';
import { arbiter, cleanUp, start, startProcessor, tempFile, until } from '../support/arbiter.js';
import { deploy } from '../support/deployment.js';
import { failure } from '../support/events.js';
import { times } from '../support/heavy-events.js';
import { exactlyOnce } from '../support/promises.js';
import { kafkaEnv } from '../support/servers.js';

afterEach(cleanUp);

async function twoThreads() {
  const world = await deploy({ ...kafkaEnv(), ARBITER_THREADS: '2', ARBITER_SESSION_TIMEOUT_MS: '2000' }, 2);
  onTestFinished(() => world.close());
  return world;
}

test('threads share the partitions, answer as one process, and stop together', async () => {
  const world = await twoThreads();
  const processor = await startProcessor(world.env);
  const series = async (name: string) =>
    (await (await processor.get('/metrics')).text()).split('\n').filter((line) => line.startsWith(`${name}{`));
  const threadsIn = (lines: string[]) => new Set(lines.map((line) => /thread="(\d)"/.exec(line)?.[1]));
  await until(async () => threadsIn(await series('arbiter_keys')).size === 2, 'a partition on each thread');

  const events = times(40, (n) => failure(`flow-${n}`));
  await world.send(...events);
  await Promise.all(events.map(({ event_id }) => world.decisionFor(event_id)));
  await until(async () => threadsIn(await series('arbiter_decisions_total')).size === 2, 'decisions of each thread');
  for (const name of ['process_cpu_seconds_total', 'process_start_time_seconds'])
    expect(await series(name)).toHaveLength(1);
  expect(await series('arbiter_commit_seconds_bucket')).not.toEqual([]);
  expect((await processor.get('/healthz')).status).toBe(200);

  expect(await processor.stop()).toBe(0);
  expect(
    processor
      .logs()
      .filter(({ msg }) => msg === 'starting')
      .map(({ thread }) => thread)
      .sort((a, b) => a - b),
  ).toEqual([0, 1]);
  expect(exactlyOnce({ ...world, events })).toEqual([]);
});

test('a thread that runs out of heap ends the process, and one with a wrong setting says which', async () => {
  const world = await twoThreads();
  await world.send(failure('poison'));
  const preload = new URL('exhaust-on-record.mjs', import.meta.url).href;
  const processor = start(['run'], world.env, ['--max-old-space-size=128', '--import', preload]);
  const wrong = await arbiter(['run', '--policy', tempFile('retry: { no_such_key: 1 }')], world.env);

  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining('no_such_key') });
  expect([await processor.ended, processor.stderr]).toEqual([3, expect.stringContaining('out of memory')]);
});
