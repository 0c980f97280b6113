import { Conversation, outage } from '../connection/conversation.js';
import { ArbiterError, asArbiterError } from '../error.js';
import { LEASE_MS, type LocalDoubt } from './claims.js';
import { finalError } from './final-error.js';
import { Guards } from './guards.js';
import { mayHaveApplied, tryLocally } from './local-rule.js';
import { OrderFollower, restOf, type Next } from './order-follower.js';
import { Interruption, StepCalls } from './step-calls.js';
import { handling, isClaimable, StepEvents, type StepSetup } from './step-events.js';

/** After these Arbiter has ended the step, or a person has it, so there is nothing to cancel. */
const SETTLED = new Set(['aborted', 'escalated', 'succeeded_elsewhere']);
/** These leave a client that has a rule of its own to use it. */
const OUT_OF_REACH = new Set(['unavailable', 'misconfigured']);
const LOCAL_ANSWER_TIMEOUT_MS = 3000;
/** A claim is read before a success of the same millisecond. */
const NEXT_TICK_MS = 2;

/** One logical call of a wrapped tool, from its claim to its end. */
export class ToolStep<Args, Result> {
  private readonly events: StepEvents<Args, Result>;
  private readonly conversation: Conversation<'retry'>;
  private readonly calls: StepCalls<Args, Result>;
  private readonly guards: Guards<Args, Result>;
  private readonly orders: OrderFollower<Args, Result>;
  private readonly hasLocalRule: boolean;
  /** An earlier call with this effect, of which Arbiter may know nothing. This step goes on as that one. */
  private readonly earlierDoubt: LocalDoubt | undefined;

  constructor(private readonly setup: StepSetup<Args, Result>) {
    const { connection, deadline, options, claims } = setup;
    const events = (this.events = new StepEvents(setup));
    const failsFast = (this.hasLocalRule = handling(setup, 'whenUnavailable') === 'local');
    this.earlierDoubt = claims.doubts.size > 0 ? claims.doubts.get(events.effectKey) : undefined;
    events.stepId = this.earlierDoubt?.stepId ?? events.stepId;
    const waitsLess = failsFast && connection.options.answerTimeoutMs === undefined;
    const answerTimeoutMs = waitsLess ? LOCAL_ANSWER_TIMEOUT_MS : connection.answerTimeoutMs;
    const [key, part] = [String(events.workflowId), String(events.stepId)];
    const scope = { kind: 'retry', key, part, answerTimeoutMs, failsFast } as const;
    const conversation = (this.conversation = new Conversation(connection, deadline, scope, options));
    const calls = (this.calls = new StepCalls(setup, events, conversation));
    const guards = (this.guards = new Guards(setup, events, calls.made));
    this.orders = new OrderFollower(setup, { events, conversation, calls, guards }, this.earlierDoubt);
  }

  async run(): Promise<Result> {
    const { setup, orders, calls } = this;
    // Options that no event can carry must be refused before the tool has any effect.
    setup.connection.prepare(this.events.failure(orders.firstCall), setup.options);
    try {
      const result = await this.underArbiter().catch(async (error: unknown) => {
        if (!this.isOutOfReach(error)) throw error;
        orders.stopRenewing();
        const done = await tryLocally(setup, calls, this.guards);
        if (done === undefined) throw error;
        return done.result;
      });
      setup.claims.doubts.delete(this.events.effectKey);
      return result;
    } catch (error) {
      if (!(error instanceof Interruption)) throw this.giveUp(asArbiterError(error));
      if (orders.isClaimed || calls.made.length > 1) this.cancel(false);
      throw error;
    } finally {
      orders.stopRenewing();
      this.conversation.close();
    }
  }

  private isOutOfReach(error: unknown): boolean {
    return this.hasLocalRule && error instanceof ArbiterError && OUT_OF_REACH.has(error.code);
  }

  private async underArbiter(): Promise<Result> {
    const { orders, calls } = this;
    let next = await this.begin();
    while (!('result' in next)) {
      orders.renewLease(next);
      next = (await calls.attempt(next)) ?? (await orders.report());
    }
    await this.endDoubt();
    return next.result;
  }

  /** Until Arbiter has the success that ends a doubt, it takes the caller's next equal call for a repeat, and stops it. */
  private async endDoubt(): Promise<void> {
    const { deadline, claims } = this.setup;
    const { successSent } = this.calls;
    if (!successSent || !this.orders.isClaimed || !this.conversation.lastHeard?.outcome_uncertain) return;
    // The caller gets its result even if its time runs out here.
    await deadline
      .pause(Math.min(claims.answerMs, LEASE_MS), successSent)
      .then(() => deadline.pause(NEXT_TICK_MS))
      .catch(() => undefined);
  }

  /** Claims an unsafe call of a named workflow. With no answer, only the guard can tell a replay from a first call. */
  private async begin(): Promise<Next<Args, Result>> {
    const { setup, conversation, orders, earlierDoubt } = this;
    const { tool, claims } = setup;
    if (!isClaimable(setup)) return orders.firstCall;
    for (const event of earlierDoubt?.events ?? []) void conversation.tell(event);
    if (claims.hasTopic()) await orders.claimBriefly();
    if (orders.isClaimed && !conversation.isAwaitingAnswer) return orders.obey();
    if (earlierDoubt || handling(setup, 'whenUnavailable') === 'refuse') throw outage(claims.answerMs);
    const earlier = await this.guards.checkAll();
    if (earlier.found === 'all') return this.calls.succeed(earlier, earlier.result);
    if (orders.isClaimed && !conversation.isAwaitingAnswer) return orders.obey();
    conversation.stopWaiting();
    return earlier.found === 'part' ? restOf(tool, earlier) : orders.firstCall;
  }

  private giveUp(error: ArbiterError): ArbiterError {
    const { setup, conversation, calls, orders, earlierDoubt } = this;
    const { tool } = calls.made.at(-1) ?? setup;
    const [isLocal, described] = [this.isOutOfReach(error), calls.failure?.described];
    const mayHaveRun =
      calls.isUnjudged && !(isLocal && described && !mayHaveApplied(tool, described, setup.options.risk));
    const isInDoubt = mayHaveRun && tool.idempotency !== 'idempotent';
    const isSettled = SETTLED.has(error.code);
    const outcomeUncertain =
      isInDoubt || (conversation.lastHeard?.outcome_uncertain ?? false) || (earlierDoubt !== undefined && !isSettled);
    const explained = conversation.explain(error, { cause: calls.failure?.error, outcomeUncertain });
    const hasSpoken = orders.isClaimed || calls.made.length > 0;
    if (hasSpoken && !SETTLED.has(explained.code) && !conversation.latest?.aside) this.cancel(mayHaveRun);
    const { effectKey, stepId } = this.events;
    const isOnRecord = !isInDoubt || calls.made.at(-1)?.orderId !== undefined;
    if (isSettled) setup.claims.doubts.delete(effectKey);
    else if (this.hasLocalRule && outcomeUncertain && !earlierDoubt && isClaimable(setup))
      setup.claims.doubts.set(effectKey, { stepId, events: orders.sent, isOnRecord });
    return finalError(explained, setup.tool.name, calls.failure && (described?.message ?? ''));
  }

  private cancel(hasCallStarted: boolean): void {
    void this.calls.tell({ ...this.events.skip('cancelled'), call_started: hasCallStarted });
  }
}
