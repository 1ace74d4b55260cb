import { Failure, isFailure, noAction } from '../../model/errors.js';
import type { Client } from '../client/client.js';
import type { BrokerConnection } from '../client/connection.js';
import { DEFAULT_TRANSACTION_TIMEOUT_MS } from '../client/throughput.js';
import { check, ConnectionLost, ErrorCode, hasCode, onTopic, type RequiredAcl } from '../protocol/errors.js';
import { LIST_TRANSACTIONS, listTransactionsRequest, readListedId } from '../protocol/codecs.js';
import type { ProducerId } from '../protocol/record-batch.js';
import type { PartitionId } from './partition-writer.js';

/** The timeout for a slow network. It is the default of the brokers' transaction.max.timeout.ms. */
const MAX_TRANSACTION_TIMEOUT_MS = 900_000;
const TRANSACTION_COORDINATOR = 1;

const COORDINATOR_ERRORS: readonly number[] = [
  ErrorCode.coordinatorLoading,
  ErrorCode.coordinatorNotAvailable,
  ErrorCode.notCoordinator,
  ErrorCode.concurrentTransactions,
];
/** A new topic may not have reached the coordinator yet. */
const ADD_ERRORS = [...COORDINATOR_ERRORS, ErrorCode.unknownTopicOrPartition];
const TOPIC_ERRORS: readonly number[] = [
  ErrorCode.topicAuthorizationFailed,
  ErrorCode.unknownTopicOrPartition,
];

/** Sends the requests for one transactional id to its transaction coordinator. */
export class Coordinator {
  readonly #client: Client;
  readonly #transactionalId: string;
  readonly #acl: RequiredAcl;
  #broker: string | undefined;
  /** True if `initProducer` has asked for more than the default transaction timeout. */
  extended = false;

  constructor(client: Client, transactionalId = client.options.transactionalId) {
    this.#client = client;
    this.#transactionalId = transactionalId;
    this.#acl = { operation: 'Write', resource: 'transactional-id', name: this.#transactionalId };
  }

  /** Finds the coordinator and connects to it, which fences nobody. */
  find(): Promise<void> {
    return this.#ask(COORDINATOR_ERRORS, () => Promise.resolve());
  }

  /**
   * Fences the id's previous producer and begins an epoch. After a slow transaction, it asks for the longest
   * timeout that the brokers grant.
   */
  async initProducer(): Promise<ProducerId> {
    const { throughput } = this.#client;
    this.extended = throughput.needsLongTimeout;
    for (let timeoutMs = this.extended ? MAX_TRANSACTION_TIMEOUT_MS : DEFAULT_TRANSACTION_TIMEOUT_MS; ;) {
      try {
        const producer = await this.fence(timeoutMs);
        throughput.needsLongTimeout = false;
        throughput.timeoutMs = timeoutMs;
        return producer;
      } catch (error) {
        const refused = isFailure(error, 'setup') && error.code === 'kafka-transaction-timeout-refused';
        if (!refused || timeoutMs === DEFAULT_TRANSACTION_TIMEOUT_MS) throw error;
        timeoutMs = Math.max(DEFAULT_TRANSACTION_TIMEOUT_MS, timeoutMs - DEFAULT_TRANSACTION_TIMEOUT_MS);
      }
    }
  }

  /** Fences the id's previous producer, and waits until its open transaction has been aborted or completed. */
  fence(timeoutMs = DEFAULT_TRANSACTION_TIMEOUT_MS): Promise<ProducerId> {
    return this.#ask(COORDINATOR_ERRORS, async (connection) => {
      const reply = await connection.call('InitProducerId', {
        transactionalId: this.#transactionalId,
        transactionTimeout: timeoutMs,
      });
      check(reply.errorCode, this.#acl);
      return { id: BigInt(reply.producerId), epoch: reply.producerEpoch };
    });
  }

  addPartitions(producer: ProducerId, partitions: Iterable<PartitionId>): Promise<void> {
    const topics = new Map<string, { topic: string; partitions: number[] }>();
    for (const { topic, index } of partitions) {
      const entry = topics.get(topic) ?? { topic, partitions: [] };
      entry.partitions.push(index);
      topics.set(topic, entry);
    }
    const request = { ...this.#identify(producer), topics: [...topics.values()] };
    return this.#ask(ADD_ERRORS, async (connection) => {
      const { errors } = await connection.call('AddPartitionsToTxn', request);
      const outcomes = errors.flatMap(({ topic, partitionErrors }) =>
        partitionErrors.map(({ errorCode }) => ({ topic, errorCode })),
      );
      // Where one partition is at fault, the others say only that they were not attempted.
      const culprit = outcomes.find(({ errorCode }) => TOPIC_ERRORS.includes(errorCode));
      if (culprit) check(culprit.errorCode, onTopic('Write', culprit.topic));
      for (const { errorCode } of outcomes) check(errorCode, this.#acl);
    });
  }

  /**
   * Resolves once the transaction is durable. After a rejection it may or may not have committed.
   * An unanswered EndTxn is never repeated. The request names no transaction, so if the first copy arrived late, it
   * would commit whatever part of the next transaction had been sent.
   */
  commit(producer: ProducerId): Promise<void> {
    return this.#ask(COORDINATOR_ERRORS, async (connection) => {
      const reply = await connection
        .call('EndTxn', { ...this.#identify(producer), transactionResult: true })
        .catch((error: unknown) => {
          throw error instanceof ConnectionLost ? outcomeUnknownError(error) : error;
        });
      check(reply.errorCode, this.#acl);
    });
  }

  #identify({ id, epoch }: ProducerId): {
    transactionalId: string;
    producerId: string;
    producerEpoch: number;
  } {
    return { transactionalId: this.#transactionalId, producerId: String(id), producerEpoch: epoch };
  }

  #ask<T>(codes: readonly number[], ask: (connection: BrokerConnection) => Promise<T>): Promise<T> {
    return this.#client.retry(codes, async () => {
      try {
        const connection = this.#client.connection((this.#broker ??= await this.#locate()), 'coordinator');
        await connection.opened;
        return await ask(connection);
      } catch (error) {
        if (!hasCode(error, [ErrorCode.concurrentTransactions])) this.#broker = undefined;
        throw error;
      }
    });
  }

  async #locate(): Promise<string> {
    const { errorCode, coordinator } = await this.#client.askAny((connection) =>
      connection.call('GroupCoordinator', {
        groupId: this.#transactionalId,
        coordinatorType: TRANSACTION_COORDINATOR,
      }),
    );
    check(errorCode, this.#acl);
    return `${coordinator.host}:${coordinator.port}`;
  }
}

/**
 * The transactional id that a producer id belongs to. It is undefined before Kafka 3.0, if the id has expired, or
 * if we lack the Describe ACL on it.
 */
export function findTransactionalId(client: Client, producerId: bigint): Promise<string | undefined> {
  const acl: RequiredAcl = { operation: 'Describe', resource: 'transactional-id', name: '*' };
  return client.retry(COORDINATOR_ERRORS, async () => {
    await client.metadata([client.options.stateTopic]);
    // Each broker lists only the ids that it coordinates.
    const ids = await Promise.all(
      client.brokers.map(async (broker) => {
        const connection = client.connection(broker, 'admin');
        await connection.opened;
        if (!connection.speaks(LIST_TRANSACTIONS)) return undefined;
        const reply = await connection.exchange(listTransactionsRequest(producerId), readListedId);
        check(reply.errorCode, acl);
        return reply.transactionalId;
      }),
    );
    return ids.find((id) => id !== undefined);
  });
}

function outcomeUnknownError(cause: ConnectionLost): Failure {
  return new Failure(
    'retry',
    'kafka-commit-unknown',
    `A commit may or may not have taken effect. ${cause.message}`,
    noAction('the service reads the outcome from the state topic'),
  );
}
