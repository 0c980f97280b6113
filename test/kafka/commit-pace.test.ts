import { expect, test } from 'vitest';
import { CommitPace } from '../../src/kafka/processor/commit-pace.js';

function gapWith(partitions: number, hasBacklog = false) {
  const pace = new CommitPace();
  for (let partition = 0; partition < partitions; partition++) pace.noteStart(partition, 1000);
  return pace.nextAt(0, hasBacklog) - 1000;
}

test('busy partitions share a rate of transactions, down to twenty a second each', () => {
  expect([1, 4, 16, 100].map((partitions) => gapWith(partitions))).toEqual([3, 12, 48, 50]);
});

test('a partition with a backlog fills a large transaction', () => {
  expect(gapWith(1, true)).toBe(50);
});

test('a partition that has gone quiet commits at once, and holds no other back', () => {
  const pace = new CommitPace();
  for (const partition of [0, 1, 2]) pace.noteStart(partition, 1000);
  pace.noteStart(0, 2000);
  expect([pace.nextAt(0, false), pace.nextAt(1, true)]).toEqual([2003, -Infinity]);
});
