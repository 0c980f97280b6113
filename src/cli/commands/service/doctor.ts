import { messageOf, UsageError } from '../../../base/errors.js';
import { redactText } from '../../../base/redact/redact.js';
import { applyTopics, type ResourceStatus } from '../../../kafka/admin/apply-topics.js';
import { readTopicPlan } from '../../../kafka/admin/topic-plan.js';
import { Cluster } from '../../../kafka/client/cluster.js';
import { kafkaSettings, type KafkaSettings } from '../../../kafka/client/settings.js';
import { KafkaLog } from '../../../kafka/kafka-log.js';
import { findLosses } from '../../../kafka/processor/check-deployment.js';
import { Registry } from '../../../kafka/registry/registry.js';
import { ALL_TOPICS } from '../../../messages/topics.js';
import { policiesInUse } from '../../../operations/policy/history.js';
import { loadPolicy } from '../../../policy/load.js';
import { defaultPolicy, policyVersion } from '../../../policy/policy.js';
import { EXIT, type JsonOption } from '../../conventions.js';
import { printJson, styled, writeLines } from '../../output/print.js';
import { checkModel } from './doctor-model.js';

export async function doctor(options: JsonOption & { policy?: string; file?: string; omit?: string }): Promise<void> {
  const check = async (name: string, run: () => Promise<string>): Promise<boolean> => {
    const { ok, detail } = await run().then(
      (said) => ({ ok: true, detail: said }),
      (error: unknown) => ({ ok: false, detail: redactText(messageOf(error)) }),
    );
    if (!ok) process.exitCode = EXIT.found;
    await (options.json
      ? printJson({ check: name, ok, detail })
      : writeLines([
          `${ok ? styled('green', 'ok  ') : styled('red', 'FAIL')}  ${name.padEnd(9)} ${styled('reset', detail)}`,
        ]));
    return ok;
  };
  let policy = defaultPolicy();
  await check(
    'policy',
    async () => `version ${policyVersion((policy = await loadPolicy(options.policy ?? process.env.ARBITER_POLICY)))}`,
  );
  if (process.env.ARBITER_DATA) await check('Kafka', async () => 'not checked, since ARBITER_DATA is set');
  else if (await check('settings', async () => `topic prefix "${kafkaSettings(process.env).prefix}"`)) {
    const settings = kafkaSettings(process.env);
    const hasBroker = await check('broker', async () => ((await Cluster.connect(settings)).close(), 'reachable'));
    const hasRegistry = await check(
      'registry',
      async () => (await new Registry(settings.registry).check(), 'reachable'),
    );
    if (hasBroker && hasRegistry) {
      await check('topics', () => checkTopics(settings, options.file, options.omit));
      await check('data', () => checkOnLog(settings, checkData));
      await check('in use', () => checkOnLog(settings, checkPolicyInUse));
    }
  }
  await check('model', () => checkModel(policy));
}

async function checkTopics(settings: KafkaSettings, file?: string, omit?: string): Promise<string> {
  const cluster = await Cluster.connect(settings);
  cluster.close();
  const partitions = cluster.requireTopics(ALL_TOPICS);
  const findings = await applyTopics(settings, { ...readTopicPlan(file, omit), partitions }, true);
  const first = (status: ResourceStatus['status']): ResourceStatus | undefined =>
    findings.find((finding) => finding.status === status);
  const [missing, drifted] = [first('missing'), first('drift')];
  if (missing) throw new Error(`${missing.name} is missing. Run arbiter topics apply`);
  if (drifted)
    throw new Error(
      `${drifted.name}: ${drifted.detail}. Change it back, or pass your own topics file. arbiter topics apply lists all drift`,
    );
  return `${ALL_TOPICS.length} topics of ${partitions} partitions, with their schemas`;
}

async function checkData(kafka: KafkaLog): Promise<string> {
  const [first, ...others] = await findLosses(kafka);
  if (first) throw new Error(others.length > 0 ? `${first} There are ${others.length} more losses.` : first);
  return 'the stored state fits the topics and the registry';
}

async function checkPolicyInUse(kafka: KafkaLog): Promise<string> {
  const versions = [...new Set((await policiesInUse(kafka)).flatMap((each) => each?.version ?? []))];
  if (versions.length > 1)
    throw new Error(`instances decide by different policies: ${versions.join(', ')}. See arbiter policy history`);
  return versions.length === 0 ? 'no instance has said which policy it has' : `instances decide by ${versions[0]}`;
}

async function checkOnLog(settings: KafkaSettings, run: (kafka: KafkaLog) => Promise<string>): Promise<string> {
  let kafka: KafkaLog | undefined;
  try {
    return await run((kafka = await KafkaLog.open(settings)));
  } catch (error) {
    // A missing topic or schema has failed the check before this one, and a user need not be allowed to read the state.
    if (error instanceof UsageError) return `not checked: ${error.message}`;
    throw error;
  } finally {
    await kafka?.close();
  }
}
