import { randomUUID } from 'node:crypto';
import { Client } from '../kafka/client/client.js';
import { Throughput } from '../kafka/client/throughput.js';
import { ensureTopic, outputTopicPlan, type Topic } from '../kafka/client/topics.js';
import type { KafkaOptions } from '../kafka/options.js';
import type { EndOffsets } from '../kafka/producer/transaction.js';
import { changelogTopicOf, recoverCopies } from '../kafka/state/changelog.js';
import { Claim } from '../kafka/state/claim.js';
import { recover, type Recovered, watchStateTopic } from '../kafka/state/recovery.js';
import { encodeRecord, type StateRecord } from '../kafka/state/state-topic.js';
import type { CopyStore } from '../model/copy-store.js';
import { Failure, noAction } from '../model/errors.js';
import type { Log } from '../model/log.js';
import type { Message } from '../model/message.js';
import type { Json } from '../model/state.js';
import { type Copies, storedCopies } from '../runtime/copies/copies.js';
import type { CopyFolder } from '../runtime/copies/copy-folder.js';
import type { PipelineRequest, Sink, StateChanges, StateValidator, TopicInfo } from '../runtime/sink.js';
import type { StateFolder } from '../runtime/state-folder.js';
import { onAbort } from '../runtime/wakeup.js';
import { KafkaTopics, type SeenTopic } from './kafka-topics.js';

export type KafkaFolder = Pick<StateFolder, 'dir' | 'load' | 'save' | 'openCopies'>;

/**
 * Makes the Kafka sinks of one process, or of one term as the leader. It keeps what outlives an attempt: the claim,
 * the measured throughput and how far the topics reach.
 */
export class KafkaPipeline {
  readonly #options: KafkaOptions;
  readonly #folder: KafkaFolder;
  readonly #log: Log;
  readonly #claim: Claim;
  readonly #throughput: Throughput;
  readonly #seenTopics = new Map<string, SeenTopic>();

  constructor(options: KafkaOptions, folder: KafkaFolder, log: Log, claim = new Claim()) {
    this.#options = options;
    this.#folder = folder;
    this.#log = log;
    this.#throughput = new Throughput(options);
    this.#claim = claim;
  }

  /** @param signal Fails the sink, with its reason. */
  newSink(signal?: AbortSignal): Sink {
    const client = new Client(this.#options, this.#log, this.#throughput);
    if (signal) client.closeOn(signal);
    return new KafkaSink(client, this.#folder, this.#claim, this.#seenTopics);
  }
}

/**
 * Commits messages and state in one Kafka transaction, and then updates the state folder. A failure closes its
 * client.
 */
class KafkaSink implements Sink {
  readonly mayBeAhead = false;
  readonly topics: KafkaTopics;
  copies: Copies | undefined;
  readonly #client: Client;
  readonly #folder: KafkaFolder;
  readonly #claim: Claim;
  readonly #topics = new Map<string, Promise<Topic>>();
  #recovered: Recovered | undefined;
  /** The offset after the last commit's state records. */
  #stateEnd = 0;
  #failed = false;
  #openedCopies: Promise<Copies> | undefined;
  #copyFolder: CopyFolder | undefined;

  constructor(client: Client, folder: KafkaFolder, claim: Claim, seenTopics: Map<string, SeenTopic>) {
    this.topics = new KafkaTopics(client, seenTopics, () => this.#recovered);
    this.#client = client;
    this.#folder = folder;
    this.#claim = claim;
    client.signal.addEventListener('abort', () => (this.#failed = true));
  }

  async open(
    signal: AbortSignal,
    validateState?: StateValidator,
    answered?: () => void,
  ): Promise<Map<string, Json>> {
    const { topic } = this.#client.options;
    this.#client.closeOn(signal);
    const approve = async (state: ReadonlyMap<string, Json>): Promise<void> => {
      await validateState?.(state);
      if (topic !== undefined) await this.#ensure(topic);
    };
    this.#recovered = await recover(this.#client, this.#folder, this.#claim, approve, answered);
    this.#stateEnd = this.#recovered.barrierEnd;
    if (topic !== undefined) this.#recovered.producer.addTopic(await this.#ensure(topic));
    return this.#recovered.cache.state;
  }

  async prepare(name: string): Promise<TopicInfo> {
    const topic = await this.#ensure(name);
    this.#recovered?.producer.addTopic(topic);
    return this.topics.open(topic);
  }

  spread(topic: string, partitions: number, formerCounts: readonly number[]): void {
    this.#recovered?.producer.spread(topic, partitions, formerCounts);
  }

  openCopies(progressed?: () => void): Promise<CopyStore> {
    return (this.#openedCopies ??= this.#recoverCopies(progressed));
  }

  write(message: Message): void {
    if (this.#failed) this.#client.signal.throwIfAborted();
    const topic = message.topic ?? this.#client.options.topic;
    if (topic === undefined) throw new Error('A message names no topic, and the sink has none of its own.');
    this.#opened().producer.write(topic, message);
  }

  /** It is also true after a failure, which `drain` then reports. */
  get full(): boolean {
    return this.#recovered !== undefined && (this.#failed || this.#recovered.producer.full);
  }

  get bufferedBytes(): number {
    return this.#opened().producer.bufferedBytes;
  }

  get stepBytes(): number {
    return this.#client.throughput.budgetBytes;
  }

  drain(): Promise<void> {
    return this.#opened().producer.drain();
  }

  async commit(changes: StateChanges): Promise<void> {
    const { producer, cache, tombstones } = this.#opened();
    this.#client.signal.throwIfAborted();
    const saved = new Map(changes);
    const copiesCommit = this.copies?.seal(saved);
    const lossesRecorded = this.topics.beginCommit();
    let ends: EndOffsets = new Map();
    try {
      const first = cache.generation === undefined && (saved.size > 0 || !producer.empty);
      const records: StateRecord[] = [];
      if (first) records.push({ type: 'generation', id: (cache.generation = randomUUID()) });
      for (const record of tombstones.recordsOf(saved)) records.push(record);
      // A transaction with messages needs a record in the state topic, whose offset `#checkNoLaterClaim` compares with
      // claims.
      if (records.length === 0 && !producer.empty) {
        records.push({ type: 'barrier', transactionalId: this.#client.options.transactionalId });
      }
      for (const record of records) producer.writeState(...encodeRecord(record));
      const offset = await producer.commit((end, offsets) => {
        ends = offsets;
        this.topics.acknowledged(offsets);
        return this.#checkNoLaterClaim(end, records.length);
      });
      lossesRecorded();
      if (records.at(-1)?.type === 'swept') cache.swept = true;
      // The save is not awaited. If the state folder falls behind, the next recovery reads a little more.
      if (first || saved.size > 0) cache.save(saved, offset).catch(this.#fail);
      if (copiesCommit !== undefined) this.#settleCopies(copiesCommit, ends);
      await this.copies?.sweep();
    } catch (error) {
      this.#fail(error);
      throw this.#client.signal.reason;
    }
  }

  /**
   * Runs just before EndTxn, with the offset after this commit's `count` state records. A successor whose claim
   * lies after those records waits for this commit's outcome. A successor whose claim lies before them may be
   * publishing already, and may have failed to fence us, so this commit must not happen.
   */
  async #checkNoLaterClaim(end: number, count: number): Promise<void> {
    const { topic, cache } = this.#opened();
    if (end <= cache.offset) throw cache.topicLostError('has gone back to an earlier offset');
    // The previous commit's marker takes one offset. If our records follow it directly, no claim lies between.
    if (end === this.#stateEnd + 1 + count) this.#claim.advance(end);
    else await this.#claim.check(topic, end);
    this.#stateEnd = end;
  }

  watchRequests(after: number, deliver: (request: PipelineRequest) => void, caughtUp?: () => void): void {
    watchStateTopic(this.#client, this.#opened(), this.#claim, after, deliver, caughtUp).catch(this.#fail);
  }

  onFailure(listener: (error: unknown) => void): void {
    onAbort(this.#client.signal, listener);
  }

  close(): Promise<void> {
    this.#client.close();
    return Promise.resolve();
  }

  async #recoverCopies(progressed?: () => void): Promise<Copies> {
    const { producer, cache } = this.#opened();
    const folder = (this.#copyFolder = await this.#folder.openCopies());
    folder.onFailure(this.#fail);
    return (this.copies = await recoverCopies(
      this.#client,
      producer,
      folder,
      storedCopies(cache.state),
      progressed,
    ));
  }

  /** Tells the copies' folder that this commit is durable, and where it ends in the changelog. */
  #settleCopies(commit: number, ends: EndOffsets): void {
    const folder = this.#copyFolder;
    const changelog = changelogTopicOf(this.#client.options);
    const end = [...ends].find(([{ topic }]) => topic === changelog)?.[1];
    if (!folder || end === undefined) return;
    if (end <= folder.offset) {
      const message = `The changelog topic ${JSON.stringify(changelog)} has gone back to an earlier offset.`;
      throw new Failure('retry', 'changelog-lost', message, noAction('the tables are copied again'));
    }
    folder.offset = end;
    folder.settle(commit);
  }

  readonly #fail = (error: unknown): void => this.#client.close(error);

  /** This is a method because private getters are slow in Node 20, and it is called for every message. */
  #opened(): Recovered {
    if (!this.#recovered) throw new Error('The sink was used before it was opened.');
    return this.#recovered;
  }

  #ensure(name: string): Promise<Topic> {
    const { stateTopic } = this.#client.options;
    if (name === stateTopic || name === changelogTopicOf({ stateTopic })) {
      throw new Failure(
        'setup',
        'output-is-state-topic',
        `Topic ${JSON.stringify(name)} is both an output and a topic for the pipeline's state.`,
        'Change output or KAFKA_STATE_TOPIC.',
      );
    }
    const topic = this.#topics.get(name) ?? ensureTopic(this.#client, name, outputTopicPlan(this.#client));
    this.#topics.set(name, topic);
    return topic;
  }
}
