import { digest } from '../../engine/decide/cause.js';
import type { GuardCondition } from '../../messages/decisions/retry.js';
import { checksumOf } from '../json.js';
import { askedWaitMs, mayPass } from './local-rule.js';
import type { StepEvents, StepSetup } from './step-events.js';
import { toToolError } from './tool-error.js';
import type { Call, Tool } from './types.js';

export type GuardResult<Args, Result> =
  | { readonly found: 'all'; readonly tool: Tool<Args, Result>; readonly result: Result }
  /** `seed` is the same for the same rest of the same call, and makes its key. */
  | { readonly found: 'part'; readonly remaining: Args; readonly seed: string }
  | { readonly found: 'nothing' }
  /** `mayPass` if the guard failed as a service does when it is down. */
  | { readonly found: 'unknown'; readonly error?: unknown; readonly mayPass?: boolean };

/** Looks a step's earlier calls up in their tools' own records. */
export class Guards<Args, Result> {
  /** When the pause that a guard's service asked for is over. */
  restsUntil = 0;

  constructor(
    private readonly setup: StepSetup<Args, Result>,
    private readonly events: StepEvents<Args, Result>,
    private readonly made: readonly Call<Args, Result>[],
  ) {}

  toolNamed(name: string | null): Tool<Args, Result> | undefined {
    const { tool } = this.setup;
    return [tool, ...(tool.fallbacks ?? [])].find((each) => each.name === name);
  }

  canCheck(guards: readonly GuardCondition[]): boolean {
    return guards.every((guard) => this.callsFor(guard)?.every(({ tool }) => tool.alreadyApplied !== undefined));
  }

  check(guards: readonly GuardCondition[]): Promise<GuardResult<Args, Result>> {
    const { tool, args } = this.setup;
    // A step that began with the rest of a batch follows a call of which Arbiter may know nothing.
    const unreported = this.made[0]?.isRest ? [{ tool, args, key: this.events.firstKey }] : [];
    return this.lookUp([...unreported, ...guards.flatMap((guard) => this.callsFor(guard) ?? [undefined])]);
  }

  /** Every call of the step that this process knows of, the first included even if another made it. */
  checkAll(): Promise<GuardResult<Args, Result>> {
    const { tool, args } = this.setup;
    return this.lookUp(distinct([{ tool, args, key: this.events.firstKey }, ...this.made]));
  }

  /** Undefined for a guard that this caller has no way to check. */
  private callsFor({ type, tool: name, idempotency_key: key }: GuardCondition): Call<Args, Result>[] | undefined {
    const tool = this.toolNamed(name);
    if (tool === undefined || type !== 'not_already_applied') return undefined;
    // A guard with no key stands for every call of its tool. One that names no call of ours is an earlier process's.
    const own = this.made.filter((call) => call.tool === tool && call.key === (key ?? call.key));
    if (own.length > 0) return distinct(own);
    const earlierKey = key ?? (tool === this.setup.tool ? this.events.firstKey : undefined);
    return earlierKey === undefined ? undefined : [{ tool, args: this.setup.args, key: earlierKey }];
  }

  /**
   * Every call is tried, since one effect that is found settles the step whatever the others would say. Once a call is
   * found done in part, the later ones are asked about what it left, which is what they were made for.
   */
  private async lookUp(calls: readonly (Call<Args, Result> | undefined)[]): Promise<GuardResult<Args, Result>> {
    const { deadline } = this.setup;
    let rest: Extract<GuardResult<Args, Result>, { found: 'part' }> | undefined;
    let unknown: GuardResult<Args, Result> | undefined;
    for (const call of calls) {
      try {
        const context = { idempotencyKey: call?.key ?? '', signal: deadline.signal };
        const answer = await deadline.run(() =>
          call?.tool.alreadyApplied?.(rest ? rest.remaining : call.args, context),
        );
        if (call && answer?.applied === true) return { found: 'all', tool: call.tool, result: answer.result };
        if (answer?.applied === 'partly' && answer.remaining !== undefined) {
          rest = {
            found: 'part',
            remaining: answer.remaining,
            seed: digest(calls[0]?.key ?? '', checksumOf(answer.remaining)),
          };
        } else if (answer?.applied !== false) unknown = { found: 'unknown' };
      } catch (error) {
        deadline.signal.throwIfAborted();
        const described = await toToolError(error);
        this.restsUntil = Math.max(this.restsUntil, Date.now() + askedWaitMs(described));
        unknown ??= { found: 'unknown', error, mayPass: mayPass(described) };
      }
    }
    return unknown ?? rest ?? { found: 'nothing' };
  }
}

function distinct<Args, Result>(calls: readonly Call<Args, Result>[]): Call<Args, Result>[] {
  return [...new Map(calls.map((call) => [`${call.key} ${call.tool.name}`, call])).values()];
}
