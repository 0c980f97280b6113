import type { Decision } from '../../messages/decisions/catalog.js';
import type { Conversation } from '../connection/conversation.js';
import type { GuardResult, Guards } from './guards.js';

type RetryDecision = Decision<'retry'>;

const SHORTEST_GAP_MS = 100;
const LONGEST_GAP_MS = 5000;
/** A guard that is still failing this close to its order's expiry is given up on, so that the caller hears why. */
const GIVE_UP_BEFORE_MS = 1000;
/** An error that is about to be thrown waits this long for a last look. */
const LAST_LOOK_MS = 2000;

/** The longer an effect has not shown, the less often it is looked for. */
const gapAfter = (startedAt: number): number =>
  Math.min(Math.max(SHORTEST_GAP_MS, (Date.now() - startedAt) / 4), LONGEST_GAP_MS);

/** When and how often a step's guards are asked. */
export class GuardWatch<Args, Result> {
  constructor(
    private readonly guards: Guards<Args, Result>,
    private readonly conversation: Conversation<'retry'>,
  ) {}

  /**
   * Sits out a wait, and looks for the effect meanwhile. The wait ends with the step's next decision. That of a claim also
   * ends when its time is up, or with any news of the workflow if another step is what it waits for.
   */
  async during(decision: RetryDecision): Promise<GuardResult<Args, Result> | undefined> {
    const { conversation, guards } = this;
    const { aside, guard_conditions: conditions, actions } = decision;
    const startedAt = Date.now();
    const until = startedAt + 1000 * ((aside ? actions[0]?.wait_duration_seconds : undefined) ?? Infinity);
    const isWaiting = (): boolean =>
      conversation.latest === decision &&
      !conversation.isCutOff &&
      Date.now() < until &&
      !(aside && conversation.hasMovedSince(decision));
    const looks = conditions.length > 0 && guards.canCheck(conditions);
    while (isWaiting()) {
      const isDue = looks && Date.now() >= guards.restsUntil;
      const result = isDue ? await this.unlessOver(guards.check(conditions), isWaiting, until) : undefined;
      if (result?.found === 'all') return result;
      await conversation.pauseWhile(isWaiting, Math.min(looks ? gapAfter(startedAt) : Infinity, until - Date.now()));
    }
    return undefined;
  }

  /** Checks an order's guards. A guard that is down with its service is asked again for as long as the order stands. */
  async before(order: RetryDecision, giveUpAt: number): Promise<GuardResult<Args, Result>> {
    const { conversation, guards } = this;
    const startedAt = Date.now();
    const isStanding = (): boolean => conversation.latest === order;
    const lastAt = giveUpAt - GIVE_UP_BEFORE_MS;
    for (;;) {
      const restMs = Math.min(guards.restsUntil, lastAt) - Date.now();
      if (restMs > 0) await conversation.pauseWhile(isStanding, restMs);
      const result = await guards.check(order.guard_conditions);
      const gap = Math.min(gapAfter(startedAt), lastAt - Date.now());
      if (result.found !== 'unknown' || !result.mayPass || gap <= 0 || !isStanding()) return result;
      await conversation.pauseWhile(isStanding, gap);
    }
  }

  /** The effect may have landed since the last look, and then there is no error to throw. */
  lastLook({ guard_conditions: conditions }: RetryDecision): Promise<GuardResult<Args, Result> | undefined> {
    const look = conditions.length > 0 ? this.guards.check(conditions) : this.guards.checkAll();
    return this.unlessOver(look, () => true, Date.now() + LAST_LOOK_MS);
  }

  /** A guard that hangs must not keep the caller from hearing the next decision. */
  private async unlessOver<Found>(
    look: Promise<Found>,
    isWaiting: () => boolean,
    until: number,
  ): Promise<Found | undefined> {
    let answer: { readonly found: Found | undefined } | undefined;
    const settle = (found?: Found): void => {
      answer = { found };
      this.conversation.wake();
    };
    look.then(settle, () => settle());
    await this.conversation.pauseWhile(() => answer === undefined && isWaiting(), until - Date.now());
    return answer?.found;
  }
}
