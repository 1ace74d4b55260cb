import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, noAction } from '../../model/errors.js';
import type { Log } from '../../model/log.js';
import { type KafkaOptions, type KafkaTimeouts, resolveTimeouts } from '../options.js';
import type { TopicMetadata } from '../protocol/apis.js';
import {
  BrokerError,
  ConnectionLost,
  ErrorCode,
  kafkaError,
  hasCode,
  LEADER_ERRORS,
  onTopic,
} from '../protocol/errors.js';
import { BrokerConnection, type ConnectionSettings } from './connection.js';
import { SuspectedSetting } from './diagnosis.js';
import { kafkaJsSasl } from './sasl.js';
import { Throughput } from './throughput.js';

/** A broker answers a connection's requests one by one, so each kind of work has a connection of its own. */
export type ConnectionKind = 'admin' | 'coordinator' | 'produce' | 'fetch';

const MAX_BACKOFF_MS = 250;
/** CONCURRENT_TRANSACTIONS means that the last transaction's markers are being written, which takes milliseconds. */
const MAX_CONCURRENT_BACKOFF_MS = 20;
/** A setting is blamed for hang-ups only if they go on for this many more tries, which take a second. */
const HANG_UP_RETRIES = 4;

export function backoffMs(failures: number, maxMs = MAX_BACKOFF_MS): number {
  return Math.min(Math.round(1.4 ** failures), maxMs);
}

/** The connections to a cluster, and its metadata. Once it is closed, all its work rejects with the reason. */
export class Client {
  readonly #abort = new AbortController();
  readonly signal: AbortSignal = this.#abort.signal;
  readonly timeouts: KafkaTimeouts;
  readonly #settings: ConnectionSettings;
  readonly #connections = new Map<string, BrokerConnection>();
  readonly #leaders = new Map<string, (string | undefined)[]>();
  #brokers: string[] = [];
  #controller: string | undefined;
  #clusterId: string | null = null;
  #throttled = false;

  constructor(
    readonly options: KafkaOptions,
    readonly log: Log,
    readonly throughput = new Throughput(options),
  ) {
    setMaxListeners(0, this.signal);
    this.timeouts = resolveTimeouts(options);
    this.#settings = {
      options,
      log,
      throughput,
      silenceMs: this.timeouts.silenceMs,
      throttled: (broker, throttleMs) => this.#warnThrottled(broker, throttleMs),
      sasl: options.sasl && kafkaJsSasl(options.sasl, this.signal),
    };
  }

  /** If it is closed twice, the first reason is kept. */
  close(reason: unknown = closedError()): void {
    this.#abort.abort(reason);
    for (const connection of this.#connections.values()) connection.close(this.signal.reason as Error);
  }

  /** Closes the client when the signal aborts. */
  closeOn(signal: AbortSignal): void {
    if (signal.aborted) this.close(signal.reason);
    else signal.addEventListener('abort', () => this.close(signal.reason), { signal: this.signal });
  }

  connection(broker: string, kind: ConnectionKind): BrokerConnection {
    this.signal.throwIfAborted();
    const key = `${kind} ${broker}`;
    let connection = this.#connections.get(key);
    if (!connection || connection.broken)
      this.#connections.set(key, (connection = new BrokerConnection(broker, this.#settings)));
    return connection;
  }

  /** Asks a broker that is connected, or else the first to connect. The request must be safe to repeat. */
  async askAny<T>(ask: (connection: BrokerConnection) => Promise<T>): Promise<T> {
    const brokers = [...new Set([...this.options.brokers, ...this.#brokers])];
    const working = brokers.filter((broker) => this.#connections.get(`admin ${broker}`)?.working);
    try {
      // The broker is chosen at random, so that one with stale metadata cannot mislead every retry.
      if (working.length > 0)
        return await ask(this.connection(working[Math.floor(Math.random() * working.length)], 'admin'));
    } catch (error) {
      if (!(error instanceof ConnectionLost)) throw error;
    }
    for (let retries = 0; ; retries++) {
      try {
        return await Promise.any(brokers.map(async (broker) => ask(this.connection(broker, 'admin'))));
      } catch (error) {
        this.signal.throwIfAborted();
        const errors = (error as AggregateError).errors as Error[];
        const failure = errors.find((cause) => !(cause instanceof ConnectionLost));
        if (!(failure instanceof SuspectedSetting) || retries === HANG_UP_RETRIES)
          throw failure ?? unreachableError(errors);
        await this.sleep(MAX_BACKOFF_MS);
      }
    }
  }

  /** Fetches metadata, and caches the brokers and leaders. It never creates a topic. */
  async metadata(topics: string[]): Promise<TopicMetadata[]> {
    const reply = await this.retry([ErrorCode.brokerNotAvailable], () =>
      this.askAny(async (connection) => {
        const answer = await connection.call('Metadata', { topics, allowAutoTopicCreation: false });
        if (answer.brokers.length > 0) return answer;
        // A broker that has not heard from the controller yet also says that no topic exists.
        throw new BrokerError(ErrorCode.brokerNotAvailable, 'Kafka is still starting: it lists no brokers.');
      }),
    );
    const brokers = new Map(reply.brokers.map(({ nodeId, host, port }) => [nodeId, `${host}:${port}`]));
    this.#brokers = [...brokers.values()];
    this.#clusterId = reply.clusterId;
    this.#controller = brokers.get(reply.controllerId);
    for (const { topic, partitionMetadata } of reply.topicMetadata) {
      const leaders: (string | undefined)[] = [];
      for (const { partitionId, leader } of partitionMetadata) leaders[partitionId] = brokers.get(leader);
      this.#leaders.set(topic, leaders);
    }
    return reply.topicMetadata;
  }

  /** As of the last `metadata`. */
  get clusterId(): string | null {
    return this.#clusterId;
  }

  /** As of the last `metadata`. */
  get brokers(): readonly string[] {
    return this.#brokers;
  }

  /** As of the last `metadata`. */
  leaderOf(topic: string, partition: number): string | undefined {
    return this.#leaders.get(topic)?.[partition];
  }

  /** As of the last `metadata`. */
  controller(): BrokerConnection {
    if (this.#controller) return this.connection(this.#controller, 'admin');
    throw new BrokerError(ErrorCode.notController, 'The Kafka cluster has no controller.');
  }

  /** Asks the partition's leader, and follows it when it moves. The request must be safe to repeat. */
  askLeader<T>(
    topic: string,
    partition: number,
    kind: ConnectionKind,
    ask: (connection: BrokerConnection) => Promise<T>,
  ): Promise<T> {
    return this.retry(LEADER_ERRORS, async (again) => {
      if (again || !this.leaderOf(topic, partition)) {
        const [{ topicErrorCode }] = await this.metadata([topic]);
        if (topicErrorCode !== ErrorCode.none) throw kafkaError(topicErrorCode, onTopic('Describe', topic));
      }
      const leader = this.leaderOf(topic, partition);
      if (!leader) throw kafkaError(ErrorCode.leaderNotAvailable, onTopic('Describe', topic));
      return ask(this.connection(leader, kind));
    });
  }

  /** Repeats the work after a lost connection or one of these error codes, for up to `timeouts.retryMs`. */
  async retry<T>(codes: readonly number[], work: (again: boolean) => Promise<T>): Promise<T> {
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await work(failures > 0);
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof ConnectionLost || hasCode(error, codes))) throw error;
        giveUpAt ??= performance.now() + this.timeouts.retryMs;
        if (performance.now() > giveUpAt) throw error;
        const concurrent = hasCode(error, [ErrorCode.concurrentTransactions]);
        await this.sleep(backoffMs(failures, concurrent ? MAX_CONCURRENT_BACKOFF_MS : MAX_BACKOFF_MS));
      }
    }
  }

  async sleep(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal }).catch(() => this.signal.throwIfAborted());
  }

  #warnThrottled(broker: string, throttleMs: number): void {
    if (this.#throttled) return;
    this.#throttled = true;
    this.log.warn(
      { warning: 'kafka-throttled', broker, throttleMs },
      "Kafka throttles this client because of a quota. The service goes on at the quota's pace.",
    );
  }
}

/** Runs the work with a new client, and closes the client afterwards. */
export async function withClient<T>(
  options: KafkaOptions,
  log: Log,
  signal: AbortSignal | undefined,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const client = new Client(options, log);
  if (signal) client.closeOn(signal);
  try {
    return await work(client);
  } finally {
    client.close();
  }
}

function closedError(): Failure {
  return new Failure('retry', 'kafka-closed', 'The connections to Kafka were closed.', noAction());
}

function unreachableError(errors: Error[]): Failure {
  return new Failure(
    'retry',
    'kafka-unreachable',
    errors.map((error) => error.message).join(' '),
    'Check that Kafka is running, and that KAFKA_BROKERS names it.',
  );
}
