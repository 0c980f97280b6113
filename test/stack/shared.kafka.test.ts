import kafkajs from 'kafkajs';
import { expect, onTestFinished, test } from 'vitest';
import { Registry } from '../../src/kafka/registry/registry.js';
import { kafkaBrokers, registryUrl, uniquePrefix } from '../support/servers.js';

test('the shared broker takes a topic', async () => {
  const admin = new kafkajs.Kafka({ brokers: kafkaBrokers(), logLevel: kafkajs.logLevel.NOTHING }).admin();
  onTestFinished(() => admin.disconnect());
  const topic = `${uniquePrefix()}topic`;
  await admin.connect();
  await admin.createTopics({ topics: [{ topic }], waitForLeaders: false });
  await expect.poll(() => admin.listTopics(), { timeout: 60_000 }).toContain(topic);
});

test('the shared registry lists its subjects', async () => {
  const response = await fetch(`${registryUrl()}/subjects`);
  expect(await response.json()).toBeInstanceOf(Array);
});

test('the shared registry takes registrations that overlap, as those of two test files do', async () => {
  const registry = new Registry({ url: registryUrl(), credentials: undefined });
  const prefix = uniquePrefix();
  const registerSome = async (sender: string) => {
    for (let count = 0; count < 20; count++) {
      // A subject's later versions take another path through the registry than its first.
      const subject = `${prefix}${sender}${count % 10}-value`;
      const schema = JSON.stringify({ type: 'record', name: 'Event', doc: `${prefix}${count}`, fields: [] });
      await registry.register(subject, schema);
      expect(await registry.latest(subject)).toMatchObject({ schema });
    }
  };
  await Promise.all(['a', 'b', 'c'].map(registerSome));
});
