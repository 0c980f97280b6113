import { SchemaNeeded } from '../codec/codec.js';
import { POLICY_IN_USE, type PolicyInUse } from '../messages/policy-revision.js';
import type { ModelReply } from '../model/request.js';
import type { EnginePolicy } from '../policy/engine.js';
import { KeyDispatcher } from './decide/key-dispatcher.js';
import type { InputQueue } from './input/input-queue.js';
import { NextCommand } from './input/next-command.js';
import { PeerWait } from './input/peer-wait.js';
import { Router, type Conviction } from './input/router.js';
import { SeenEvents } from './input/seen-events.js';
import { TaskInputs } from './input/task-inputs.js';
import { FigureBook } from './output/figure-book.js';
import { Publisher } from './output/publisher.js';
import { TransactionBuffer, type Transaction, type TransactionRecords } from './output/transaction-buffer.js';
import { chooseNext, type Agenda } from './scheduler.js';
import { withPolicy, type EngineSetup, type PolicyInForce, type TaskContext } from './setup.js';
import { PartStore } from './state/part-store.js';
import type { OpenReview, Part } from './state/part.js';
import { checkPartitionCount, PROGRESS_KEY, restore, type Progress, type StoredState } from './state/restore.js';
import { TaskView } from './state/shared-view.js';
import { seal } from './state/stored.js';
import { wakeWatchers } from './state/wake.js';

const MAX_TRANSACTION_BYTES = 4 * 1024 * 1024;
/** Even when memory is short, a failure that is read just after its success finds it. */
const LEAST_SUCCESSES_KEPT = 1000;

export interface TaskStats {
  readonly keys: number;
  readonly timers: number;
  readonly parked: number;
  readonly parkedBytes: number;
  readonly sheddable: number;
  readonly dedupeWindowMs: number;
  readonly reviews: readonly OpenReview[];
}

/**
 * Everything that happens on one partition, with no I/O and no clock. A driver delivers records and replies, calls
 * `work` and commits what `takeTransaction` gives. If a commit fails, it drops the task and restores a new one.
 */
export class Task {
  readonly inputs: TaskInputs;
  /** Set while the next record needs a schema that the codec lacks. The driver fetches it, and clears this. */
  neededSchema: number | undefined;
  /** A driver sets this to stop the task before certain records. It then waits in `held` for `takeHeld`. */
  holdsBack: ((queue: InputQueue) => boolean) | undefined;
  held: InputQueue | undefined;
  private readonly setup: EngineSetup;
  private readonly limits: EnginePolicy;
  private inForce: PolicyInForce | undefined;
  private readonly buffer = new TransactionBuffer();
  private readonly store: PartStore;
  private readonly publisher: Publisher;
  private readonly figures: FigureBook;
  private readonly seen: SeenEvents;
  private readonly view: TaskView;
  private readonly keys: KeyDispatcher;
  private readonly router: Router;
  private readonly peers: PeerWait;
  private readonly nextCommand: NextCommand;
  /** One object that is brought up to date for each turn, since there is a turn for every input. */
  private readonly agenda: Agenda<InputQueue>;
  private lastWorkedAt: number;
  private sequence: number;
  /** The sum of the stored offsets: a cheap way to tell whether any has moved. */
  private storedPositions = -1;

  /** `fallbackOffsets` are the consumer group's, and serve only if the stored ones are corrupt. */
  constructor(
    shared: EngineSetup,
    readonly partition: number,
    stored: StoredState,
    now: number,
    fallbackOffsets: Readonly<Record<string, number>> = {},
  ) {
    const setup = (this.setup = { ...shared });
    const limits = (this.limits = { ...setup.policy.engine });
    const { partitions } = setup;
    const fresh = { partitions, offsets: {}, sequence: 0, handedIn: {}, hasHandedOff: false };
    // No task makes a thousand decisions a millisecond, so this sequence is above any that was given out.
    const progress: Progress =
      stored.progress === 'corrupt'
        ? { ...fresh, offsets: fallbackOffsets, sequence: now * 1000 }
        : (stored.progress ?? fresh);
    checkPartitionCount(progress.partitions, partitions);
    this.sequence = progress.sequence;
    this.lastWorkedAt = now;
    this.inputs = new TaskInputs(progress.offsets, limits, now);
    this.agenda = {
      kinds: this.inputs.kinds,
      commands: this.inputs.commands,
      commandKind: undefined,
      commandForgets: false,
      strayHandOff: undefined,
      marksDueAt: undefined,
      awaitsPeers: false,
      memory: 'ample',
      turn: 0,
    };

    this.store = new PartStore(this.buffer, stored.parts);
    this.view = new TaskView(setup.view, partition, partitions);
    this.seen = new SeenEvents(this.buffer, limits, setup.memory);
    const publisher = (this.publisher = new Publisher(setup, this.buffer));
    this.figures = new FigureBook(this.buffer, setup.figuresEveryMs ?? 0, stored);
    const context: TaskContext = {
      setup,
      limits,
      store: this.store,
      view: this.view,
      publisher,
      figures: this.figures,
      nextSequence: () => ++this.sequence,
    };
    this.keys = new KeyDispatcher(context);
    this.router = new Router(context, partition, this.keys, this.seen);
    this.nextCommand = new NextCommand(this.router, publisher);
    this.router.handedIn = { ...progress.handedIn };
    this.router.hasHandedOff = progress.hasHandedOff;
    const senders = Object.keys(progress.handedIn).filter((source) => source.startsWith('agent.'));
    this.peers = new PeerWait(
      this.view,
      senders.map((source) => Number(source.split(' ')[1])),
      now,
    );
    restore(stored, context, this.keys, this.seen, now);
  }

  /** Decides by this policy from the next input on, and tells the fleet so. Waits that are running keep their ends. */
  usePolicy(inForce: PolicyInForce): void {
    if (inForce === this.inForce) return;
    const { policy, version, revision } = (this.inForce = inForce);
    Object.assign(this.setup, withPolicy(this.setup, inForce));
    Object.assign(this.limits, policy.engine);
    const inUse: PolicyInUse = { version, revision };
    this.view.share(POLICY_IN_USE.kind, POLICY_IN_USE.name, inUse, Number.MAX_SAFE_INTEGER);
  }

  takeReply(ticket: string, reply: ModelReply): void {
    this.keys.takeReply(ticket, reply, this.lastWorkedAt);
  }

  /** Takes up to `limit` inputs, or fewer if the buffer fills or nothing more can be done. Returns how many. */
  work(now: number, limit: number = Infinity, isTimeUp?: () => boolean): number {
    let done = 0;
    wakeWatchers(this.view, this.store, now);
    try {
      while (done < limit && this.canWork && this.takeNext(now)) {
        done++;
        if (isTimeUp?.()) break;
      }
    } catch (error) {
      if (!(error instanceof SchemaNeeded)) throw error;
      this.neededSchema = error.id;
    }
    this.publisher.trail.flush();
    this.lastWorkedAt = now;
    return done;
  }

  /** Decides the record that was held back, or with a conviction dead-letters it. */
  takeHeld(now: number, conviction?: Conviction): void {
    const [queue, record] = [this.held, this.held?.head];
    this.held = undefined;
    if (queue === undefined || record === undefined) return;
    try {
      // It is not decoded with the records behind it, since one of those may be the culprit.
      if (conviction) this.router.rejectCulprit(queue.topic, record, conviction, now);
      else this.router.route(queue.topic, record, undefined, now);
      queue.advance();
    } catch (error) {
      if (!(error instanceof SchemaNeeded)) throw error;
      this.neededSchema = error.id;
    }
  }

  private get canWork(): boolean {
    return !this.isBufferFull && this.neededSchema === undefined && this.held === undefined;
  }

  get isBufferFull(): boolean {
    return this.buffer.bytes >= MAX_TRANSACTION_BYTES;
  }

  /**
   * Takes the buffered records early, if there are at least `least`. Encoding them at once lets their objects be
   * collected young, which is cheap. They must still be committed with the next transaction.
   */
  takeRecords(least: number): TransactionRecords | undefined {
    return this.buffer.recordCount >= least ? this.buffer.takeRecords() : undefined;
  }

  takeTransaction(now: number): Transaction | undefined {
    this.publisher.trail.flush();
    this.seen.flush(now);
    const { handedIn, hasHandedOff } = this.router;
    if (hasHandedOff && this.inputs.isReadTo(now - 1000)) this.peers.reportCaughtUp(now);
    this.figures.flush(this.store, this.view, now);
    this.view.flush(this.buffer, now);
    const positions = this.inputs.sumOfPositions();
    if (this.buffer.isEmpty && positions === this.storedPositions) return undefined;
    this.storedPositions = positions;
    const offsets = this.inputs.positions();
    const progress: Progress = {
      partitions: this.setup.partitions,
      offsets,
      sequence: this.sequence,
      handedIn,
      hasHandedOff,
    };
    this.buffer.writeState(PROGRESS_KEY, () => seal(PROGRESS_KEY, progress));
    return this.buffer.takeTransaction(offsets);
  }

  /** When a timer or an expiry next falls due. */
  nextDueAt(): number | undefined {
    return this.store.nextDueAt();
  }

  get timers(): number {
    return this.store.timers;
  }

  stats(now: number): TaskStats {
    const { parking, quarantine } = this.keys;
    return {
      keys: this.store.keyCount,
      timers: this.store.timers,
      parked: parking.count,
      parkedBytes: parking.bytes,
      sheddable: this.inputs.kinds.reduce((sum, { kind }) => sum + this.store.scheduleOf(kind).sheddableCount, 0),
      dedupeWindowMs: this.seen.windowMs(now),
      reviews: [...this.store.openReviews(), ...quarantine.reviews],
    };
  }

  private takeNext(now: number): boolean {
    const choice = chooseNext(this.agendaAt(now), now);
    if (choice === undefined) return false;
    if (choice.action === 'take') this.takeFrom(choice.queue, choice.unread, now);
    else if (choice.action === 'resume') this.keys.resume(choice.kind, now);
    else if (choice.action === 'fire') this.handleDue(this.store.scheduleOf(choice.kind).takeDue(), now);
    else if (choice.action === 'shed') this.handleDue(this.store.scheduleOf(choice.kind).takeSurplus(), now);
    else this.handleDue(this.store.marks.takeDue(), now);
    this.agenda.turn++;
    return true;
  }

  private agendaAt(now: number): Agenda<InputQueue> {
    const { agenda, inputs, store, setup } = this;
    agenda.memory = setup.memory?.pressure ?? 'ample';
    agenda.commandKind = this.nextCommand.kindOf(inputs.commands.head);
    agenda.commandForgets = this.nextCommand.forgets;
    agenda.strayHandOff = inputs.handOffs.nextStray;
    agenda.marksDueAt = store.marks.dueAt;
    agenda.awaitsPeers = !this.peers.allowsTimers(inputs, now);
    const wanted = this.limits.max_remembered_successes;
    const room = agenda.memory === 'ample' ? wanted : Math.min(wanted, LEAST_SUCCESSES_KEPT);
    for (const work of agenda.kinds) {
      const schedule = store.scheduleOf(work.kind);
      work.dueAt = schedule.dueAt;
      work.surplusAt = schedule.surplusAt(room);
      work.answeredAt = this.keys.parking.readyAt(work.kind, now);
    }
    return agenda;
  }

  private handleDue(part: Part | undefined, now: number): void {
    if (part) this.keys.handleDue(part, now);
  }

  private takeFrom(queue: InputQueue, unreadTopic: string | undefined, now: number): void {
    const record = queue.head;
    if (unreadTopic !== undefined && this.nextCommand.refuseIfUnsafe(unreadTopic, now)) return queue.advance();
    if (this.holdsBack?.(queue)) return void (this.held = queue);
    if (record) this.router.route(queue.topic, record, queue.decodeHead(this.router.readPlainEvent), now);
    queue.advance();
  }
}
