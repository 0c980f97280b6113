import { z } from 'zod';
import { errorPattern } from './pattern.js';
import { errorClasses, stateName, toolNames } from './states.js';
import { retryTable } from './table.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

const retries = z.int().min(0).max(1000);
const duration = z
  .int()
  .min(1)
  .max(365 * 24 * HOUR);

const override = z
  .strictObject({
    tools: toolNames.optional(),
    error_classes: errorClasses.optional(),
    max_retries: retries.optional(),
    base_wait_ms: duration.optional(),
    max_backoff_ms: duration.optional(),
    max_wait_ms: duration.optional(),
    timeout_ms: duration.min(10).optional().describe('In place of the timeout of every state that orders a call.'),
    skip_states: z.array(stateName).optional().describe('Transitions to these states are not taken.'),
  })
  .refine(({ tools, error_classes }) => tools ?? error_classes, 'needs tools or error_classes to say where it applies');

const fleet = z.strictObject({
  breaker: z.boolean().default(true).describe('Whether failures across workflows open a breaker for their tool.'),
  error_classes: errorClasses.default(['transient', 'ambiguous_outcome']).describe('The failures that count.'),
  min_workflows: z.int().min(2).max(100).default(10).describe('Distinct workflows that must fail in one window.'),
  failure_ratio: z.number().gt(0).max(1).default(0.5).describe('The least share of reported calls that must fail.'),
  window_ms: duration.default(30 * SECOND),
  min_outage_ms: z.int().min(0).default(SECOND).describe('Failures must go on this long, so a blip opens nothing.'),
  open_ms: duration.default(10 * SECOND).describe('How long a breaker stays open before it sends probes.'),
  probes: z.int().min(1).default(3).describe('For each half-open period, shared out among the partitions.'),
  waves: z.int().min(1).max(16).default(4).describe('Parked steps go in this many waves, of doubling size.'),
  wave_ms: duration.default(2 * SECOND),
  retries_per_second: z.int().min(1).default(200).describe("Each service's retry budget, shared out likewise."),
});

const retryPolicy = z
  .strictObject({
    max_retries: retries.optional().describe('For each step. 5 by default.'),
    max_guessed_retries: retries
      .optional()
      .describe('For an error whose class is only a guess. 2 by default, unless `max_retries` is set.'),
    workflow_budget: z.int().min(0).optional().describe('Retries for all the steps of a workflow. 20 by default.'),
    refund_recovered: z
      .boolean()
      .optional()
      .describe('A step that succeeds gives its retries back to the workflow. On unless `workflow_budget` is set.'),
    ride_out_outages: z
      .boolean()
      .optional()
      .describe('While its service is down, a step retries until its deadline. On unless `max_retries` is set.'),
    settle_ms: z
      .int()
      .min(0)
      .optional()
      .describe('How long a call in doubt may still take to land. By default 30 s, or twice its expected duration.'),
    stale_after_ms: duration
      .default(15 * MINUTE)
      .describe('An unsafe call is not repeated on a failure or a timer that is read this late.'),
    loop_repeats: z.int().min(2).default(8).describe('The same failure under this many step ids in a row is a loop.'),
    effect_memory_ms: duration
      .default(7 * 24 * HOUR)
      .describe('How long a claimed step is remembered if it is in doubt, or its effect is `once`.'),
    base_wait_ms: duration.default(SECOND).describe('The backoff, which doubles with each retry.'),
    max_backoff_ms: duration.default(MINUTE),
    max_wait_ms: duration.default(HOUR).describe('A longer wait is not taken.'),
    max_transitions: z.int().min(2).max(200).default(30).describe('For each step.'),
    cycle_repeats: z.int().min(2).default(3).describe('The same move, with nothing changed, this often is a loop.'),
    approval_timeout_ms: duration.default(HOUR).describe('After this, a proposal is escalated.'),
    idle_ms: duration.default(HOUR).describe('How long a finished step, and an idle budget, is remembered.'),
    review_aborts: z
      .union([z.boolean(), toolNames])
      .default(false)
      .describe('List aborts as escalations, so that an operator can reopen them: all, or those of these tools.'),
    abort_when_unsure: z
      .array(z.enum(['low', 'medium']))
      .default([])
      .describe('The risks at which the safe decision is to abort, not to escalate.'),
    states: retryTable.prefault({}).describe('Laid over the default table by name. `null` removes a state.'),
    overrides: z.array(override).default([]).describe('For each setting, the first match that gives it wins.'),
    patterns: z.array(errorPattern).default([]).describe('Tried in order, before the built-in rules.'),
    fleet: fleet.prefault({}),
  })
  .superRefine(({ overrides, states, fleet: { min_outage_ms, window_ms } }, context) => {
    overrides.forEach(({ skip_states = [] }, index) =>
      skip_states.forEach((state, place) => {
        const path = ['overrides', index, 'skip_states', place];
        if (!(state in states)) context.addIssue({ code: 'custom', path, message: `there is no state ${state}` });
      }),
    );
    if (min_outage_ms >= window_ms) {
      const message = 'must be less than window_ms, or no breaker could open';
      context.addIssue({ code: 'custom', path: ['fleet', 'min_outage_ms'], message });
    }
  })
  // A limit that an operator wrote down holds as it is written.
  .transform(({ max_retries, workflow_budget, ...policy }) => ({
    ...policy,
    max_retries: max_retries ?? 5,
    max_guessed_retries: policy.max_guessed_retries ?? max_retries ?? 2,
    workflow_budget: workflow_budget ?? 20,
    refund_recovered: policy.refund_recovered ?? workflow_budget === undefined,
    ride_out_outages: policy.ride_out_outages ?? max_retries === undefined,
  }));

export const retryPolicyFields = { retry: retryPolicy.prefault({}) };

export type RetryPolicy = z.output<typeof retryPolicy>;
export type FleetPolicy = RetryPolicy['fleet'];
