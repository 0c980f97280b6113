import { expect, test } from 'vitest';
import { CommitPace } from '../../src/kafka/processor/commit-pace.js';

function gapWith(partitions: number, hasBacklog = false) {
  const pace = new CommitPace(() => 0);
  for (let partition = 0; partition < partitions; partition++) pace.noteStart(partition, 1000);
  return pace.nextAt(0, hasBacklog) - 1000;
}

test('busy partitions share a rate of transactions, down to twenty a second each', () => {
  expect([1, 4, 16, 100].map((partitions) => gapWith(partitions))).toEqual([1.5, 6, 24, 50]);
});

test('a partition with a backlog fills a large transaction', () => {
  expect(gapWith(1, true)).toBe(50);
});

test('a partition that has gone quiet commits at once, and holds no other back', () => {
  const pace = new CommitPace(() => 0);
  for (const partition of [0, 1, 2]) pace.noteStart(partition, 1000);
  pace.noteStart(0, 2000);
  expect([pace.nextAt(0, false), pace.nextAt(1, true)]).toEqual([2001.5, -Infinity]);
});

test('a strained instance commits less often, and hurries again once it has time to spare', () => {
  let [now, workedMs] = [0, 0];
  const pace = new CommitPace(() => workedMs);
  const gapAfterTwoSeconds = (busyShare: number) => {
    for (const until = now + 2000; now < until; pace.noteStart(0, (now += 10))) workedMs += 10 * busyShare;
    return pace.nextAt(0, false) - now;
  };
  expect([0.7, 0.9, 0.7].map(gapAfterTwoSeconds)).toEqual([1.5, 9, 1.5]);
});
