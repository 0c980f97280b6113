import type { Env } from '../../test/support/arbiter.js';
import type { Deployment } from '../../test/support/deployment.js';
import type { Loose } from '../../test/support/scenario.js';
import type { Build } from './builds.js';

export const PARTITIONS = 4;

/** The deployment under the earlier build. */
export interface Before {
  readonly earlier: Build;
  readonly env: Env;
  /** The earlier build's client, which stays connected throughout. */
  readonly agent: Loose;
  /** How long waits and breakers last. It must outlast the replacements. */
  readonly holdMs: number;
  /** Resolves when the last instance has been replaced. */
  readonly replaced: Promise<void>;
  /** Appends an event as JSON, unchecked, `shift` partitions away from the one that owns its workflow. */
  readonly sendRaw: (event: Loose, shift: number) => Promise<unknown>;
}

/** The deployment once the instances have been replaced. */
export interface After {
  /** What the instances now run, and a new client of that build. */
  readonly build: Build;
  readonly client: Loose;
  readonly topics: Deployment;
  /** Runs an operator's command, such as `approvals approve`, on the open review of a key. */
  readonly answer: (command: string, key: string, ...args: string[]) => Promise<void>;
}

/** All that was decided for a key, in order, as one word for each decision. */
export function storyOf({ decisions }: Deployment, key: string): string {
  const own = decisions.filter((decision) => decision.key === key);
  return own.map(({ next_state, decision, outcome }) => next_state ?? decision ?? outcome).join(' ');
}

export function openReviews({ reviews }: Deployment): Loose[] {
  const latest = new Map(reviews.map((review) => [review.decision_id, review]));
  return [...latest.values()].filter(({ status }) => status === 'open');
}

export const httpError = (status: number, headers?: object): Error =>
  Object.assign(new Error(`HTTP ${status}`), { status, headers });

/** A tool whose first call fails. It gives the number of calls so far. */
export function failingOnce(name: string, error: Error, idempotency = 'idempotent'): Loose {
  let calls = 0;
  return { name, idempotency, run: async () => (++calls === 1 ? Promise.reject(error) : calls) };
}

export const stepOf = (workflowId: string): object => ({ workflowId, stepId: 'step', timeoutMs: 600_000 });
