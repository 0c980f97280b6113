import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { StoredState } from '../../src/engine/state/restore.js';
import { TOPIC } from '../../src/messages/topics.js';
import { failure, success, write } from '../support/events.js';
import type { Loose } from '../support/scenario.js';
import { bench } from './bench.js';

type Bench = ReturnType<typeof bench>;

const MINUTE = Date.UTC(2026, 11, 1, 10, 10);
const call = (n: number, tool: string) => success(`ok-${n}`, `flow-${n}`, { tool });
const published = ({ log }: Bench) => JSON.parse(String(log.slice(TOPIC.figures, 0).at(-1)?.value));

function benchAt(now: number) {
  const task = bench({}, { figuresEveryMs: 0 });
  task.engine.now = now;
  return task.crash();
}

test('a transaction stores the counts of the tools that it counted, and a new owner counts on from them', () => {
  const task = benchAt(MINUTE);
  task.put(call(1, 'search'), call(2, 'book'), call(3, 'pay')).commit();
  const before = task.stateRecords('figures').length;
  task.put(call(4, 'book')).commit();
  expect(
    task
      .stateRecords('figures')
      .slice(before)
      .map(({ key }) => String(key)),
  ).toEqual(['["figures",["book","book"]]']);

  task.crash().put(call(5, 'book'), call(6, 'pay')).commit();
  expect(published(task).tools.map(({ tool, counts }: Loose) => [tool, counts.succeeded])).toEqual([
    ['search', 1],
    ['book', 3],
    ['pay', 2],
  ]);
});

test('the counts of a minute that is over leave the state', () => {
  const task = benchAt(MINUTE);
  const kept = () => {
    const stored = new StoredState();
    for (const record of task.log.slice(TOPIC.state, 0)) stored.take(record);
    return [...stored.others.keys()].filter((key) => key.startsWith('["figures"'));
  };
  task.put(call(1, 'search'), call(2, 'book')).commit();
  task.wait(61_000).put(call(3, 'book')).commit();
  expect([kept(), published(task).tools]).toMatchObject([
    ['["figures",["book","book"]]'],
    [{ counts: { succeeded: 1 } }],
  ]);

  task.wait(61_000).put(write('order-1')).commit();
  expect(kept()).toEqual([]);
});

// The file is what a release stored. If this fails, mend the reader and never the file.
test("a tool's stored counts of format 1 are counted on from", () => {
  const task = benchAt(MINUTE + 1000);
  const { key, text } = JSON.parse(readFileSync(new URL('../formats/1-claims/figures.json', import.meta.url), 'utf8'));
  task.log.put(TOPIC.state, 0, { key, value: text });
  task
    .crash()
    .put(failure('again', { tool: 'crm', error: { message: 'Unauthorized', http_status: 401 } }))
    .commit();
  expect(published(task)).toMatchObject({
    at: MINUTE,
    tools: [
      { tool: 'crm', counts: { steps_failed: 2 }, failures: { auth: 2 }, errors: [{ text: 'Unauthorized', count: 2 }] },
    ],
  });
});
