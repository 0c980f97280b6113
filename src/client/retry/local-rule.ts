import { highestRisk, isHighRisk, type Risk } from '../../messages/risk.js';
import type { ToolError } from '../../messages/tool-error.js';
import type { Guards } from './guards.js';
import type { StepCalls } from './step-calls.js';
import type { StepSetup } from './step-events.js';
import type { Done, Tool } from './types.js';

// What a client does by itself while Arbiter cannot be reached. python/agent_arbiter/_local.py is the same rule.

const RETRIES = 2;
const FIRST_WAIT_MS = 250;
/** A service that asks for a longer pause is left alone. */
const LONGEST_WAIT_MS = 10_000;

const NOT_SENT = /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const CUT_OFF = /^(?:ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|UND_ERR_\w+|TimeoutError)$/;
export const WORDS_OF_DOUBT = /timed? ?out|connection (?:reset|closed|lost|error)|socket hang up/i;

/** A plain 429, 5xx or failed connection. */
export function mayPass({ http_status: status = 0, code = '' }: ToolError): boolean {
  return status === 429 || status >= 500 || NOT_SENT.test(code) || CUT_OFF.test(code);
}

/** As Arbiter judges doubt, with only the plainest signs. */
export function mayHaveApplied(
  { idempotency }: Pick<Tool<never, unknown>, 'idempotency'>,
  error: ToolError,
  risk?: Risk,
): boolean {
  const { http_status: status = 0, code = '', message, answered } = error;
  if (idempotency === 'idempotent' || NOT_SENT.test(code)) return false;
  if (status >= 500 || status === 408 || CUT_OFF.test(code) || WORDS_OF_DOUBT.test(message)) return true;
  return (idempotency === 'non_idempotent' || isHighRisk(highestRisk(risk))) && !answered && status < 400;
}

export const askedWaitMs = (error: ToolError | undefined): number =>
  1000 * (Number(error?.headers?.['retry-after']) || 0);

/** The step's result, if two retries of an idempotent call or the guard of an unsafe one give it. */
export async function tryLocally<Args, Result>(
  { deadline, claims }: StepSetup<Args, Result>,
  calls: StepCalls<Args, Result>,
  guards: Guards<Args, Result>,
): Promise<Done<Result> | undefined> {
  const call = calls.made.at(-1);
  if (call === undefined || (call.tool.idempotency !== 'idempotent' && !claims.isNeedless)) {
    const earlier = await guards.checkAll();
    return earlier.found === 'all' ? calls.succeed(earlier, earlier.result) : undefined;
  }
  for (let retry = calls.made.length - 1; retry < RETRIES; retry++) {
    const error = calls.failure?.described;
    const waitMs = Math.max(askedWaitMs(error), FIRST_WAIT_MS * 2 ** retry * (1 + Math.random()));
    if (error === undefined || !mayPass(error) || waitMs > LONGEST_WAIT_MS) break;
    await deadline.pause(waitMs);
    const done = await calls.attempt(call);
    if (done) return done;
  }
  return undefined;
}
