import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Instance } from '../engine/driver/instance.js';
import type { TaskStats } from '../engine/task.js';
import { DEAD_LETTER_REASONS } from '../messages/dead-letter-reasons.js';
import type { Model } from '../model/model.js';
import { breakersIn } from '../operations/fleet.js';
import { BusiestTools } from './busiest-tools.js';
import type { Labels, MetricTally } from './tally.js';

const SECONDS_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
/** Some labels, such as a role, come from events. Past this many series, further ones are not reported. */
const MOST_SERIES = 500;

const HELP: Readonly<Record<string, string>> = {
  decisions_total: 'Decisions committed, proposals included.',
  inputs_total: 'Events, timers, commands and duplicates taken.',
  dead_letters_total: 'Records dead-lettered.',
  violations_total: 'Inputs for which the validators rejected a proposal.',
  hand_offs_total: 'Records passed to the partition that owns their key.',
  questions_given_up_total: 'Questions that got the safe decision because too much was waiting on the model.',
  commit_seconds: 'Time to commit a batch.',
  model_calls_total: 'Calls that reached the model server.',
  model_latency_seconds: 'Time for one model call.',
  model_tokens_total: 'Tokens that the model server reported.',
};

/** An instance's Prometheus metrics. Counts follow commits, so an aborted batch is not counted. */
export class Metrics {
  readonly registry = new Registry();
  private readonly tools = new BusiestTools(this.registry);
  private readonly recorders = new Map<string, (labels: Labels, value: number) => void>();

  constructor(model: Model | undefined) {
    collectDefaultMetrics({ register: this.registry });
    // A series that first appears at 1 shows no increase, and would raise no alert.
    for (const reason of Object.keys(DEAD_LETTER_REASONS)) this.record('dead_letters_total', { reason }, 0);
    this.record('questions_given_up_total', {}, 0);
    this.gauge('model_down', "1 while the model's breaker is open.", [], (set) => set({}, model?.isDown ? 1 : 0));
    if (model === undefined) return;
    for (const status of ['answered', 'unusable', 'unavailable']) this.record('model_calls_total', { status }, 0);
    model.onCall = (request, { status, latencyMs, inputTokens, outputTokens }) => {
      this.record('model_calls_total', { status }, 1);
      this.record('model_latency_seconds', { prompt: request.promptName }, latencyMs / 1000);
      this.record('model_tokens_total', { direction: 'input' }, inputTokens);
      this.record('model_tokens_total', { direction: 'output' }, outputTokens);
    };
  }

  countCommit({ series }: MetricTally, handOffs: number, seconds: number): void {
    for (const { name, labels, values } of series) {
      if (name === 'tool') this.tools.add(String(labels.tool), String(labels.outcome), values.length);
      else if (/_(seconds|bytes)$/.test(name)) for (const value of values) this.record(name, labels, value);
      else
        this.record(
          name.replace(/(_total)?$/, '_total'),
          labels,
          values.reduce((sum, value) => sum + value),
        );
    }
    this.record('hand_offs_total', {}, handOffs);
    this.record('commit_seconds', {}, seconds);
  }

  /** Adds the gauges that are read from the processor at each scrape. */
  watch(processor: Instance): void {
    const stats = (): [number, TaskStats][] =>
      [...processor.runners].flatMap(([partition, { task }]) =>
        task ? [[partition, task.stats(Date.now())] as [number, TaskStats]] : [],
      );
    const ofTask = (name: string, help: string, read: (each: TaskStats) => number): void =>
      this.gauge(name, help, ['partition'], (set) =>
        stats().forEach(([partition, each]) => set({ partition }, read(each))),
      );
    ofTask('keys', 'Keys with state.', (each) => each.keys);
    ofTask('timers', 'Timers that are set.', (each) => each.timers);
    ofTask('parked_events', 'Inputs that wait on the model.', (each) => each.parked);
    ofTask('parked_bytes', 'The size of the inputs that wait on the model.', (each) => each.parkedBytes);
    ofTask('paused', '1 while no event is taken, for lack of memory.', () => Number(processor.heap.isFull));
    ofTask('remembered_successes', 'Successes that are safe to forget early.', (each) => each.sheddable);
    this.gauge(
      'heap_used_ratio',
      "What survived the last full collection, as a share of the heap's limit.",
      [],
      (set) => set({}, processor.heap.share),
    );
    this.gauge(
      'held_seconds',
      'How long an input topic has made no progress.',
      ['topic', 'partition', 'cause'],
      (set) => {
        for (const [partition, { task }] of processor.runners) {
          for (const { topic, hold } of task?.inputs.queues.values() ?? [])
            if (hold) set({ topic, partition, cause: hold.cause }, Math.max(0, Date.now() - hold.since) / 1000);
        }
      },
    );
    ofTask(
      'dedupe_window_seconds',
      'How far back a re-sent event is recognised.',
      (each) => each.dedupeWindowMs / 1000,
    );
    const openedAt = (type: string): number[] =>
      stats().flatMap(([, { reviews }]) => reviews.filter((each) => each.type === type).map((each) => each.openedAt));
    const ofReviews = (name: string, help: string, read: (times: number[]) => number): void =>
      this.gauge(name, help, ['type'], (set) =>
        ['approval', 'escalation'].forEach((type) => set({ type }, read(openedAt(type)))),
      );
    ofReviews('open_reviews', 'Approvals and escalations that wait for a person.', (times) => times.length);
    ofReviews(
      'oldest_review_seconds',
      'The age of the oldest of them.',
      (times) => times.reduce((most, at) => Math.max(most, Date.now() - at), 0) / 1000,
    );
    this.gauge('ready', '1 when /readyz answers 200.', [], (set) => set({}, Number(processor.isReady)));
    this.gauge('policy_info', 'The policy that this instance decides by.', ['version'], (set) =>
      set({ version: processor.policy.current.version }, 1),
    );
    this.gauge('policy_behind', '1 while the newest published policy cannot be read.', [], (set) =>
      set({}, Number(processor.policy.isBehind)),
    );
    this.gauge('open_breakers', 'Services whose fleet breaker is open or half open.', [], (set) =>
      set({}, breakersIn(processor.view, Date.now()).length),
    );
    this.gauge('lag', 'Input records whose decisions are not yet committed.', ['topic', 'partition'], (set) => {
      for (const { subscriptions } of processor.runners.values())
        for (const { topic, partition, lag } of subscriptions) set({ topic, partition }, lag);
    });
  }

  /** The end of a name says the type: a histogram of seconds, a gauge of bytes, or else a counter. */
  private record(name: string, labels: Labels, value: number): void {
    let recorder = this.recorders.get(name);
    if (recorder === undefined) {
      const options = {
        name: `arbiter_${name}`,
        help: HELP[name] ?? 'See docs/reference/monitoring.md.',
        labelNames: Object.keys(labels),
        registers: [this.registry],
      };
      const metric = name.endsWith('_seconds')
        ? new Histogram({ ...options, buckets: SECONDS_BUCKETS })
        : name.endsWith('_bytes')
          ? new Gauge(options)
          : new Counter(options);
      const series = new Set<string>();
      recorder = (each, amount) => {
        const id = Object.values(each).join('\n');
        if (series.size >= MOST_SERIES && !series.has(id)) return;
        series.add(id);
        if (metric instanceof Histogram) metric.observe(each, amount);
        else if (metric instanceof Gauge) metric.set(each, amount);
        else metric.inc(each, amount);
      };
      this.recorders.set(name, recorder);
    }
    recorder(labels, value);
  }

  private gauge(
    name: string,
    help: string,
    labelNames: string[],
    read: (set: (labels: Labels, value: number) => void) => void,
  ): void {
    const gauge: Gauge = new Gauge({
      name: `arbiter_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        gauge.reset();
        read((labels, value) => gauge.set(labels, value));
      },
    });
  }
}
