import { expect, test } from 'vitest';
import { PROGRESS_KEY, StoredState } from '../../src/engine/state/restore.js';
import { seal } from '../../src/engine/state/stored.js';
import { inspect } from '../../src/kafka/processor/losses.js';
import { MARKS_KEY } from '../../src/kafka/processor/provenance.js';
import type { Loose } from '../support/scenario.js';

const groupOffsets = { 'agent.tool-failed': 5, 'agent.tool-requested': 3 };

function inspectAt(offsets: object, inputs: object = {}) {
  const stored = new StoredState();
  stored.others.set(MARKS_KEY, seal(MARKS_KEY, { inputs }));
  stored.others.set(PROGRESS_KEY, seal(PROGRESS_KEY, { offsets }));
  const cluster = { nameOf: String, topicIdOf: () => undefined, leaderEpochOf: () => 0, endOfEpoch: async () => 9 };
  return inspect({ cluster } as Loose, 0, { stored, damaged: [] }, { groupOffsets, hasAudit: true });
}

test('a partition that a release from before claims has had meanwhile has lost nothing', async () => {
  expect(await inspectAt({ 'agent.tool-failed': 5 })).toMatchObject({ losses: [], offsets: groupOffsets });
});

test('a stored offset of claims that is behind the group is still a loss', async () => {
  const { losses } = await inspectAt({ ...groupOffsets, 'agent.tool-requested': 2 });
  expect(losses).toEqual([expect.stringContaining('behind the consumer group in agent.tool-requested')]);
});

test("claims go on from their last commit, though the group's offset is behind it or missing", async () => {
  const inputs = { 'agent.tool-requested': [7, 0], 'agent.tool-observed': [2, 0] };
  expect(await inspectAt({ 'agent.tool-failed': 5 }, inputs)).toMatchObject({
    losses: [],
    offsets: { 'agent.tool-requested': 7, 'agent.tool-observed': 2 },
  });
});
