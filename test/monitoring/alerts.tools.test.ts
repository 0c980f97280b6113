import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { runProgram } from '../../scripts/stack/programs.js';
import { packageFile } from '../../src/base/package-file.js';
import { SharedView } from '../../src/engine/state/shared-view.js';
import { Metrics } from '../../src/monitoring/metrics.js';
import { cleanUp, tempFile } from '../support/arbiter.js';
import type { Loose } from '../support/scenario.js';

afterAll(cleanUp);

const RULES = packageFile('monitoring/alerts.yml');
const rules: Loose[] = parse(readFileSync(RULES, 'utf8')).groups[0].rules;
const testRules = (tests: object[]) =>
  runProgram('promtool', ['test', 'rules', tempFile(JSON.stringify({ rule_files: [RULES], tests }))]);

/** For each alert: a series, its values when all is well and when it is not, and the labels that the alert then has. */
const CASES: Record<string, [string, string, string, object]> = {
  ArbiterNotReady: ['arbiter_ready', '1x20', '0x20', {}],
  ArbiterLag: ['arbiter_lag{partition="1"}', '50x20', '20000x20', { partition: '1' }],
  ArbiterTopicHeld: [
    'arbiter_held_seconds{cause="open_transaction"}',
    '0.1x20',
    '0+60x20',
    { cause: 'open_transaction' },
  ],
  ArbiterMemoryShort: ['arbiter_heap_used_ratio', '0.4x20', '0.7x20', {}],
  ArbiterParkingFull: ['arbiter_questions_given_up_total', '3x20', '0x15 9x5', {}],
  ArbiterDeadLetters: ['arbiter_dead_letters_total{reason="too_deep"}', '3x20', '0x15 1x5', { reason: 'too_deep' }],
  ArbiterOldApproval: ['arbiter_oldest_review_seconds{type="approval"}', '0+60x20', '1000+60x20', {}],
  ArbiterOldEscalation: ['arbiter_oldest_review_seconds{type="escalation"}', '1000+60x20', '3000+60x20', {}],
  ArbiterStaleReads: ['arbiter_gate_reads_total{datastore="d",result="stale"}', '1x20', '_x15 1x5', { datastore: 'd' }],
  ArbiterStateSize: ['arbiter_state_size_bytes{role="r"}', '900000x20', '7000000x20', { role: 'r' }],
  ArbiterManyKeys: ['arbiter_keys', '1000x20', '600000x20', {}],
  ArbiterPolicyMismatch: ['arbiter_policy_info{version="b"}', '1x12', '1x20', {}],
  ArbiterModelDown: ['arbiter_model_down', '0x20', '1x20', {}],
};

test('promtool takes the rules, and each fires when it should and not otherwise', async () => {
  const tests = rules.flatMap(({ alert, labels, annotations }) => {
    const [series, well, unwell, own] = CASES[alert]!;
    return [well, unwell].map((values) => ({
      interval: '1m',
      input_series: [
        { series, values },
        { series: 'arbiter_policy_info{version="a"}', values: '1x20' },
      ],
      alert_rule_test: [
        {
          eval_time: '20m',
          alertname: alert,
          exp_alerts: values === well ? [] : [{ exp_labels: { ...labels, ...own }, exp_annotations: annotations }],
        },
      ],
    }));
  });
  expect(await runProgram('promtool', ['check', 'rules', RULES])).toContain('SUCCESS');
  expect(await testRules(tests)).toContain('SUCCESS');
});

test('keys are counted for each thread, since each has its own heap', async () => {
  const input_series = [0, 1].map((thread) => ({ series: `arbiter_keys{thread="${thread}"}`, values: '300000x20' }));
  const alert_rule_test = [{ eval_time: '20m', alertname: 'ArbiterManyKeys', exp_alerts: [] }];
  expect(await testRules([{ interval: '1m', input_series, alert_rule_test }])).toContain('SUCCESS');
});

test('each alert has its section in the runbook, and names a metric that exists', async () => {
  const metrics = new Metrics(undefined);
  metrics.watch({
    runners: new Map(),
    view: new SharedView(),
    heap: { share: 0 },
    policy: { current: { version: 'a' } },
  } as Loose);
  const source = ['gate/on-observation', 'contract/reports']
    .map((file) => readFileSync(packageFile(`src/handlers/${file}.ts`), 'utf8'))
    .join();
  const exposed = await metrics.registry.metrics();
  for (const { alert, expr } of rules) {
    expect(readFileSync(packageFile('docs/guides/runbook.md'), 'utf8')).toContain(`\n## ${alert}\n`);
    for (const [, name] of expr.matchAll(/arbiter_(\w+)/g))
      expect(exposed.includes(`TYPE arbiter_${name} `) || source.includes(`name: '${name}'`), name).toBe(true);
  }
});
