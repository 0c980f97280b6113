import type { JsonObject } from '../../base/json/value.js';
import type { BodyOf } from '../../messages/decisions/common.js';
import type { RetryDecision } from '../../messages/decisions/retry.js';
import type { AgentEvent } from '../../messages/events/catalog.js';
import type { Policy } from '../../policy/policy.js';
import { ESCALATED, HANDED_BACK, isEnd, OUTAGE_WAIT, SETTLING, type StateAction } from '../../policy/retry/states.js';
import {
  ROOT_PART,
  type Change,
  type Measurement,
  type Outcome,
  type Proposal,
  type Situation,
  type ToolCount,
} from '../handler.js';
import { lotOf } from './digest.js';
import { FleetView, type RetrySummary } from './fleet-view.js';
import { IncidentView } from './incidents/incident-view.js';
import { serviceOf } from './limits.js';
import { copyOf, NEW_STEP, NEW_WORKFLOW, toolOf, type RetryPart, type Step, type Workflow } from './step.js';

export type RetryEvent = AgentEvent<
  'tool-requested' | 'tool-failed' | 'tool-succeeded' | 'tool-observed' | 'action-skipped'
>;
export type RetryBody = BodyOf<RetryDecision>;
export type RetrySituation = Situation<RetryEvent, RetryPart, RetrySummary>;
export type RetryOutcome = Outcome<RetryPart, RetryBody, RetrySummary>;

/** The label under which a step is counted, as JSON. */
export type Level = readonly [tool: string, service: string, isParked: boolean, isInDoubt: boolean];

const OWN_STATES = new Map<string, StateAction>([
  [SETTLING, 'wait'],
  [OUTAGE_WAIT, 'wait'],
  [HANDED_BACK, 'abort'],
]);

export function storedStep({ state }: RetrySituation, stepId: string): Readonly<Step> | undefined {
  return state.get(stepId) as Step | undefined;
}

export function storedWorkflow({ state }: RetrySituation): Workflow {
  return (state.get(ROOT_PART) as Workflow | undefined) ?? NEW_WORKFLOW;
}

/** Undefined for a state that has left the policy since a step entered it. */
export function actionOf(policy: Policy, state: string): StateAction | undefined {
  return policy.retry.states[state]?.action ?? OWN_STATES.get(state);
}

export function hasEnded(policy: Policy, state: string): boolean {
  return isEnd(actionOf(policy, state) ?? 'start');
}

/** The state whose transitions apply. A replayed dead letter takes up the step where its safe decision left it. */
export function startingState(step: Readonly<Step>, { input }: RetrySituation): string {
  const isReplay = input.type === 'event' && input.replay > 0 && input.event.event_id === step.resume?.eventId;
  return isReplay && step.state === ESCALATED ? (step.resume?.state ?? step.state) : step.state;
}

/** The work that one input does on one step. It changes its own copies, and `finish` turns them into an outcome. */
export class Turn {
  readonly before: Readonly<Step>;
  readonly step: Step;
  readonly policy: Policy;
  readonly now: number;
  /** Waits count from here. */
  readonly startedAt: number;
  readonly fleet: FleetView;
  readonly incidents: IncidentView;
  readonly facts: JsonObject;
  /** Changes to parts other than the step and its workflow. */
  readonly otherChanges: Change<RetryPart, RetryBody>[] = [];
  workflow: Workflow;
  private readonly measurements: Measurement[] = [];
  private readonly counts: ToolCount[] = [];
  private drawnLot: number | undefined;

  constructor(
    readonly situation: RetrySituation,
    readonly stepId: string,
  ) {
    const { context, input } = situation;
    this.before = storedStep(situation, stepId) ?? NEW_STEP;
    this.step = copyOf(this.before);
    this.workflow = storedWorkflow(situation);
    this.policy = context.policy;
    this.now = context.now;
    this.startedAt = input.type === 'event' ? input.arrivedAt : context.now;
    this.fleet = new FleetView(context);
    this.incidents = new IncidentView(context);
    this.facts = { step_id: stepId, present_state: this.before.state, proposed_state: this.before.state };
  }

  /** Differs for every decision of every step, and is the same when the input is read again. */
  get seed(): string {
    const { context, input, state } = this.situation;
    const cause = input.type === 'event' ? input.event.event_id : context.lastDecisionId(this.stepId);
    return JSON.stringify([state.key, this.stepId, cause]);
  }

  get lot(): number {
    return (this.drawnLot ??= lotOf(this.seed));
  }

  /** Counts retries against the step and its workflow, or with a negative number gives them back. */
  charge(retries: number): void {
    if (retries === 0) return;
    this.step.retries += retries;
    this.workflow = Object.assign({}, this.workflow, { retries: this.workflow.retries + retries, chargedAt: this.now });
  }

  /** Takes retries off the count that the policy's budget sees. An event's own `retry_budget` still sees them. */
  refund(retries: number): void {
    const { workflow } = this;
    if (retries > 0 && this.policy.retry.refund_recovered)
      this.workflow = { ...workflow, refunded: (workflow.refunded ?? 0) + retries };
  }

  measure(name: string, labels: Measurement['labels'], value = 1): void {
    this.measurements.push({ name, value, labels });
  }

  count(count: ToolCount): void {
    this.counts.push(count);
  }

  finish(summary: string, decision?: Proposal<RetryBody>): RetryOutcome {
    const changes = [this.stepChange(decision)];
    if (this.workflow !== storedWorkflow(this.situation)) changes.push(this.workflowChange());
    this.facts.proposed_state = decision?.body.next_state ?? this.step.state;
    return this.outcome(summary, changes);
  }

  /**
   * Gives a decision that leaves the step's last decision, timer and review as they are, by putting it on the workflow's
   * part. The step is stored only if `storesStep` says so.
   */
  finishAside(summary: string, decision: Proposal<RetryBody>, storesStep: boolean): RetryOutcome {
    return this.outcome(summary, [this.workflowChange(decision), ...(storesStep ? [this.stepChange()] : [])]);
  }

  private stepChange(decision?: Proposal<RetryBody>): Change<RetryPart, RetryBody> {
    const { step, now } = this;
    const { idle_ms, effect_memory_ms } = this.policy.retry;
    const isOpenDoubt = step.doubts.length > 0 && step.history.at(-1)?.cause !== 'operator';
    const mayBeAskedAgain =
      step.joined !== undefined || step.once || step.untold || (isOpenDoubt && step.caller?.claims);
    const keepUntil = now + (mayBeAskedAgain ? Math.max(idle_ms, effect_memory_ms) : idle_ms);
    return { part: this.stepId, value: step, wakeAt: step.wakeAt, keepUntil, decision, counted: this.level() };
  }

  /** How the step counts among its tool's parked steps and open doubts. */
  private level(): string | undefined {
    const { step, policy } = this;
    const action = actionOf(policy, step.state);
    const isParked = step.wakeAt !== undefined && (action === 'circuit_break' || step.state === OUTAGE_WAIT);
    const isInDoubt = step.doubts.length > 0 && (step.wakeAt !== undefined || action === 'escalate');
    if (!isParked && !isInDoubt) return undefined;
    return JSON.stringify([toolOf(step), serviceOf(policy, step), isParked, isInDoubt] satisfies Level);
  }

  private workflowChange(decision?: Proposal<RetryBody>): Change<RetryPart, RetryBody> {
    return { part: ROOT_PART, value: this.workflow, keepUntil: this.now + this.policy.retry.idle_ms, decision };
  }

  private outcome(summary: string, changes: Change<RetryPart, RetryBody>[]): RetryOutcome {
    return {
      changes: [...changes, ...this.otherChanges],
      summary: `Step ${this.stepId}: ${summary}`,
      facts: this.facts,
      shared: [...this.fleet.shared(), ...this.incidents.shared()],
      measurements: [...this.measurements, ...this.fleet.measurements],
      counts: this.counts,
    };
  }
}
