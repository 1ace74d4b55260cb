import { Client } from '../kafka/client/client.js';
import { offsetOf } from '../kafka/client/partition-reader.js';
import { topicEnds, topicIds } from '../kafka/client/topic-ends.js';
import { KafkaTopicReader } from '../kafka/client/topic-reader.js';
import type { Topic } from '../kafka/client/topics.js';
import type { EndOffsets } from '../kafka/producer/transaction.js';
import type { Recovered } from '../kafka/state/recovery.js';
import { Failure, noAction } from '../model/errors.js';
import type { SinkTopics, TopicInfo } from '../runtime/sink.js';
import type { TopicReader } from '../runtime/topic-reader.js';

const WATCH_MS = 5000;
/** Many topics are looked at less often. */
const WATCH_MS_PER_TOPIC = 10;

/** What a process has seen of an output topic. It outlives an attempt, since the state lags it by seconds. */
export interface SeenTopic {
  readonly id: string | undefined;
  /** The furthest that each partition was seen to reach. */
  readonly ends: number[];
  /** The same, as far as the replies to our own transactions tell. */
  readonly written: number[];
  /** Whether it has lost records, and no commit has recorded that yet. */
  lost: boolean;
}

/**
 * Follows the ends of a sink's topics. If one is deleted, made anew or cut short, it fails the sink, so that the next
 * attempt finds that out as any start does.
 */
export class KafkaTopics implements SinkTopics {
  readonly reader: TopicReader;
  /** Reading has connections of its own, so that it neither waits behind the sink's requests nor holds them up. */
  readonly #readClient: Client;
  readonly #watched = new Set<string>();
  readonly #written = new Set<string>();
  /** The losses that `open` has reported since the last commit began. */
  #reported: SeenTopic[] = [];
  #watching = false;

  constructor(
    private readonly client: Client,
    private readonly seen: Map<string, SeenTopic>,
    private readonly recovered: () => Recovered | undefined,
  ) {
    this.#readClient = new Client(client.options, client.log);
    this.#readClient.closeOn(client.signal);
    this.reader = new KafkaTopicReader(this.#readClient);
  }

  get producer(): SinkTopics['producer'] {
    const identity = this.recovered()?.producer.identity;
    return (
      identity && { cluster: this.client.clusterId, id: String(identity.id), reused: identity.epoch > 0 }
    );
  }

  async stateWriters(): Promise<string[]> {
    const recovered = this.recovered();
    return recovered ? recovered.topic.producerIds(recovered.barrierEnd) : [];
  }

  async open({ name, partitions, cleanupPolicy }: Topic): Promise<TopicInfo> {
    const before = this.seen.get(name);
    const reached = [...(before?.ends ?? [])];
    const [ids, ends] = await Promise.all([topicIds(this.client, [name]), this.#ask(name, partitions)]);
    const lost = before?.lost === true || reached.some((end, i) => end > (ends[i] ?? 0));
    const topic = { id: ids.get(name), ends: [...ends], written: [...ends], lost };
    this.seen.set(name, topic);
    this.#watched.add(name);
    if (lost) this.#reported.push(topic);
    if (!this.#watching) this.#watch().catch((error: unknown) => this.client.close(error));
    const untouched = ends.every((end) => end === 0);
    return { partitions, compacted: cleanupPolicy.includes('compact'), untouched, ends, id: topic.id, lost };
  }

  release(name: string): void {
    this.#watched.delete(name);
    this.seen.delete(name);
  }

  knownEnds(name: string): number[] {
    return [...(this.seen.get(name)?.ends ?? [])];
  }

  currentEnds(name: string): Promise<number[]> {
    return this.#ask(name, this.knownEnds(name).length);
  }

  takeWritten(): string[] {
    const names = [...this.#written];
    this.#written.clear();
    return names;
  }

  /** Call it when a commit begins, and its result once the commit is durable. */
  beginCommit(): () => void {
    const reported = this.#reported;
    this.#reported = [];
    return () => reported.forEach((topic) => (topic.lost = false));
  }

  /** Takes a transaction's offsets just before it commits. Throws if they lie where earlier records did. */
  acknowledged(offsets: EndOffsets): void {
    for (const [{ topic: name, index }, end] of offsets) {
      const topic = this.seen.get(name);
      if (!topic) continue;
      if (end <= topic.written[index]) throw this.#lose(name, 'has gone back to an earlier offset');
      topic.written[index] = end;
      topic.ends[index] = Math.max(topic.ends[index], end);
      this.#written.add(name);
    }
  }

  #ask(name: string, partitions: number): Promise<number[]> {
    return Promise.all(Array.from({ length: partitions }, (_, i) => offsetOf(this.client, name, i, 'end')));
  }

  /** An idle pipeline would otherwise notice a deleted topic only at its next change. It ends by throwing. */
  async #watch(): Promise<never> {
    this.#watching = true;
    for (;;) {
      await this.client.sleep(Math.max(WATCH_MS, this.#watched.size * WATCH_MS_PER_TOPIC));
      const reached = new Map([...this.#watched].map((name) => [name, this.knownEnds(name)]));
      const names = [...reached.keys()];
      if (names.length === 0) continue;
      const client = this.#readClient;
      // Brokers that do not answer are the producer's concern.
      const answers = await Promise.all([topicIds(client, names), topicEnds(client, names)]).catch(
        () => null,
      );
      if (!answers) continue;
      const [ids, ends] = answers;
      for (const [name, before] of reached) this.#compare(name, before, ids.get(name), ends.get(name));
    }
  }

  #compare(name: string, before: number[], id?: string, ends?: readonly (number | undefined)[]): void {
    const topic = this.seen.get(name);
    if (!topic) return;
    // A broker with old metadata can be wrong about these two, so the next attempt decides whether anything is lost.
    if (!ends) throw topicLostError(name, 'was deleted');
    if (id && topic.id && id !== topic.id) throw topicLostError(name, 'was deleted and created again');
    before.forEach((reached, i) => {
      const end = ends[i] ?? reached;
      if (end < reached) throw this.#lose(name, 'has lost its last records');
      topic.ends[i] = Math.max(topic.ends[i], end);
    });
  }

  #lose(name: string, what: string): Failure {
    const topic = this.seen.get(name);
    // A new object, so that a commit which is still in flight does not take this loss for one that it has recorded.
    if (topic) this.seen.set(name, { ...topic, lost: true });
    return topicLostError(name, what);
  }
}

function topicLostError(name: string, what: string): Failure {
  return new Failure(
    'retry',
    'topic-lost',
    `Topic ${JSON.stringify(name)} ${what}.`,
    noAction('its tables are marked for a repair, which publishes what the topic lacks'),
  );
}
