import type { Span } from '@opentelemetry/api';
import type { ToolError } from '../../messages/tool-error.js';
import type { Conversation } from '../connection/conversation.js';
import { asArbiterError } from '../error.js';
import { asEvidence } from '../json.js';
import type { EventInput } from '../options.js';
import { inSpan, markFailed, typeOfError } from './spans.js';
import type { StepEvents, StepSetup } from './step-events.js';
import { hiddenRetriesIn, isFailure, maskedError, readError, tidied } from './tool-error.js';
import type { Call, Done, Tool } from './types.js';

/** Thrown by an adapter's `run` around a framework's own signal, such as a pause for a person. It is no failure. */
export class Interruption extends Error {}

export interface Failure<Args, Result> {
  readonly call: Call<Args, Result>;
  readonly error: unknown;
  /** Undefined while the error's body is being read. */
  readonly described?: ToolError;
  /** The same under the mask, for Arbiter. */
  readonly reported?: ToolError;
  readonly partial?: Result;
}

/** Makes a step's calls, and remembers how they went. */
export class StepCalls<Args, Result> {
  /** The calls that this process has made. */
  readonly made: Call<Args, Result>[] = [];
  failure: Failure<Args, Result> | undefined;
  /** Whether the last call is one on which Arbiter has not ruled. */
  isUnjudged = false;
  /** Settles once the step's success has reached the log, or cannot. */
  successSent: Promise<unknown> | undefined;

  constructor(
    private readonly setup: StepSetup<Args, Result>,
    private readonly events: StepEvents<Args, Result>,
    private readonly conversation: Conversation<'retry'>,
  ) {}

  /** Undefined after a failure. */
  attempt(call: Call<Args, Result>): Promise<Done<Result> | undefined> {
    const { name } = call.tool;
    const attributes = { 'gen_ai.tool.name': name, 'arbiter.attempt': this.made.length + 1 };
    return inSpan(`attempt ${name}`, { attributes }, (span) => this.attemptIn(span, call));
  }

  private async attemptIn(span: Span, call: Call<Args, Result>): Promise<Done<Result> | undefined> {
    const { deadline, options, masker } = this.setup;
    const { tool, args, key } = call;
    const run = async (): Promise<Done<Result>> => {
      const attempt = this.made.push(call);
      this.isUnjudged = true;
      const result = await tool.run(args, { idempotencyKey: key, attempt, signal: deadline.signal });
      if (isFailure(result)) throw result;
      // Also when the caller has given up, since the call took effect all the same.
      return this.succeed(call, result);
    };
    try {
      return await (options.patienceMs === undefined ? deadline.run(run) : deadline.offTheClock(run));
    } catch (error) {
      if (deadline.signal.aborted) markFailed(span, asArbiterError(deadline.signal.reason).code);
      deadline.signal.throwIfAborted();
      if (error instanceof Interruption) {
        this.isUnjudged = false;
        throw error;
      }
      const failure = (this.failure = { call, error, partial: this.partialIn(tool, error) });
      const whole = await deadline.run(() => readError(error, { keepsBody: false }));
      masker?.learnFrom(args, failure.partial, options.progress);
      const described = tidied(whole);
      const reported = masker ? maskedError(whole, masker) : described;
      this.failure = { ...failure, described, reported };
      markFailed(span, typeOfError(reported));
      return undefined;
    }
  }

  /** The report of the last failure. */
  failureEvent(): EventInput<'tool-failed'> {
    const { call, error, reported, partial } = this.failure as Required<Failure<Args, Result>>;
    const { options, masker } = this.setup;
    const progress = asEvidence(options.progress) === undefined ? undefined : options.progress;
    const evidence = (value: unknown): unknown => (masker ? masker.evidence(value) : asEvidence(value));
    return {
      ...this.events.failure(call),
      error: reported,
      arguments: masker ? masker.arguments(call.args) : asEvidence(call.args),
      // Even one that cannot be sent shows that the call had some effect.
      partial_result: partial === undefined ? undefined : (evidence(partial) ?? 'left out: too large, or not JSON'),
      attempts_made: hiddenRetriesIn(error),
      progress: progress && {
        completed: evidence(progress.completed),
        remaining: evidence(progress.remaining),
        dependencies: evidence(progress.dependencies),
      },
    };
  }

  succeed(call: Pick<Call<Args, Result>, 'tool' | 'orderId'>, result: Result): Done<Result> {
    this.successSent = this.tell(this.events.success(call, result));
    return { result };
  }

  /** Sends news that must not delay or fail the caller. */
  async tell(input: EventInput): Promise<void> {
    const { connection, options } = this.setup;
    try {
      await this.conversation.tell(connection.prepare(input, options));
    } catch (error) {
      connection.warn(error);
    }
  }

  private partialIn(tool: Tool<Args, Result>, error: unknown): Result | undefined {
    try {
      return tool.partialResult?.(error) ?? undefined;
    } catch (problem) {
      this.setup.connection.warn(problem);
      return undefined;
    }
  }
}
