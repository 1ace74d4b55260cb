import { randomUUID } from 'node:crypto';
import { Failure, noAction } from '../../model/errors.js';
import type { PlacedRecord, StateTopic } from './state-topic.js';

/** A claim lists this many of its instance's earlier ones at most. Older ones cannot be in flight any more. */
const MAX_LISTED_IDS = 20;

/**
 * An instance's claim to its pipeline, which it keeps across attempts. The last claim in the state topic wins.
 *
 * Fencing alone cannot decide who owns the pipeline. To the fenced producer it looks like a transaction timeout,
 * and the last InitProducerId always wins, so a frozen instance that woke up would fence its successor.
 *
 * All claims have one key, so compaction keeps only the last. The rule must therefore not depend on any earlier
 * one: a claim that gets no answer is not sent again, but followed by a new claim with an id of its own.
 */
export class Claim {
  /** The ids of all the claims that this instance has sent. */
  readonly #sentIds = new Set<string>();
  /** The ids of other instances' unanswered claims, which their next claims have listed. */
  readonly #abandonedIds = new Set<string>();
  /** The offset of the claim that was acknowledged. */
  #offset: number | undefined;
  #checkedUpTo = 0;

  /** @param confirm For an elected instance. It runs just before each claim is sent, and may throw. */
  constructor(private readonly confirm?: () => Promise<void>) {}

  get made(): boolean {
    return this.#offset !== undefined;
  }

  /** No later claim lies before this offset, and the state topic is known to reach it. */
  get checkedUpTo(): number {
    return this.#checkedUpTo;
  }

  /** Claims the pipeline the first time. After that it only reads, and throws if there is a later claim. */
  async assert(topic: StateTopic, transactionalId: string): Promise<void> {
    if (this.made) return this.check(topic, await topic.offset('end'));
    this.#offset = await topic.append(async () => {
      await this.confirm?.();
      const instance = randomUUID();
      const abandons = this.#sentIds.size > 0 ? [...this.#sentIds].slice(-MAX_LISTED_IDS) : undefined;
      this.#sentIds.add(instance);
      return { type: 'claim', instance, transactionalId, elected: this.confirm && true, abandons };
    });
    this.#checkedUpTo = this.#offset + 1;
  }

  /** Throws if a later claim lies before `end`. */
  async check(topic: StateTopic, end: number): Promise<void> {
    for await (const records of topic.read(this.#checkedUpTo, end, 'non-transactional')) {
      for (const record of records) this.notice(record);
    }
    // Another reader of the topic may have withdrawn the claim meanwhile.
    if (!this.made) throw lateClaimError();
    this.advance(end);
  }

  /** Takes the state topic's records in their order, and throws at a claim that is later than ours. */
  notice(record: PlacedRecord): void {
    if (record.type !== 'claim') return;
    for (const id of record.abandons ?? []) this.#abandonedIds.add(id);
    if (this.#offset === undefined || record.offset <= this.#offset) return;
    const late = this.#sentIds.has(record.instance) || this.#abandonedIds.has(record.instance);
    if (!late) throw deposedError(record.offset);
    // An unanswered claim has arrived late, and no instance runs by it. It cannot be ignored either: compaction may
    // have removed a rival's claim in its favour. So the next attempt claims and recovers anew.
    this.#offset = undefined;
    throw lateClaimError();
  }

  /** Records that everything before this offset has been shown to `notice`. */
  advance(offset: number): void {
    this.#checkedUpTo = Math.max(this.#checkedUpTo, offset);
  }
}

function deposedError(offset: number): Failure {
  return new Failure(
    'deposed',
    'deposed',
    `Another instance of this pipeline took over (its claim is at offset ${offset} of the state topic).`,
    'If that was intended, no action is needed. To run two instances, set HIGH_AVAILABILITY=true; to run two pipelines, give each its own PIPELINE_NAME.',
  );
}

function lateClaimError(): Failure {
  return new Failure(
    'retry',
    'kafka-connection-lost',
    'A claim that was sent over a lost connection has reached the state topic late.',
    noAction('the instance claims the pipeline again'),
  );
}
