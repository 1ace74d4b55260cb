import { Failure, noAction } from '../../model/errors.js';
import { Condition } from '../../runtime/wakeup.js';
import type { Throughput } from '../client/throughput.js';
import type { ProducerId } from '../protocol/record-batch.js';
import type { Coordinator } from './coordinator.js';
import type { PartitionId, SealedBatch } from './partition-writer.js';
import type { Sender } from './sender.js';

/** A slow transaction carries on if it should end within this multiple of `slowMs`: 85% of the broker's timeout. */
const SAFE_FACTOR = 1.7;

export interface TransactionDeps {
  readonly producer: ProducerId;
  readonly coordinator: Coordinator;
  readonly sender: Sender;
  readonly throughput: Throughput;
  /** A transaction that is still sending at this age is slow. */
  readonly slowMs: number;
  /** Aborts when the producer fails. */
  readonly signal: AbortSignal;
  fail(error: unknown): void;
}

/** The offset after a transaction's last record in each partition. */
export type EndOffsets = ReadonlyMap<PartitionId, number>;

/** One Kafka transaction. It sends batches as they are sealed, but none before the previous one has committed. */
export class Transaction {
  readonly #deps: TransactionDeps;
  readonly #previous: Promise<unknown>;
  readonly #registered = new Set<PartitionId>();
  readonly #unregistered = new Set<PartitionId>();
  readonly #endOffsets = new Map<PartitionId, number>();
  readonly #acknowledgements = new Condition();
  #unsent: SealedBatch[] = [];
  #forwarding = false;
  #unacknowledged = 0;
  #bytes = 0;
  #acknowledgedBytes = 0;
  /** When the transaction began, and with it the broker's timeout. */
  #beganMs: number | undefined;
  #sealed = false;

  constructor(deps: TransactionDeps, previous: Promise<unknown>) {
    this.#deps = deps;
    this.#previous = previous;
  }

  get empty(): boolean {
    return this.#unacknowledged === 0 && this.#endOffsets.size === 0;
  }

  /** Announces a partition before its first batch, so that one AddPartitionsToTxn registers many. */
  expect(partition: PartitionId): void {
    if (!this.#registered.has(partition)) this.#unregistered.add(partition);
  }

  add(batch: SealedBatch): void {
    this.expect(batch.partition);
    this.#unsent.push(batch);
    this.#unacknowledged++;
    this.#bytes += batch.bytes;
    if (!this.#forwarding) this.#forward().catch((error: unknown) => this.#deps.fail(error));
  }

  /** @param approve Runs once every batch is acknowledged, and may throw to prevent the commit. */
  async commit(approve: (offsets: EndOffsets) => Promise<void>): Promise<EndOffsets> {
    const { signal, coordinator, producer } = this.#deps;
    this.#sealed = true;
    await this.#acknowledgements.until(() => this.#unacknowledged === 0, signal);
    await approve(this.#endOffsets);
    await coordinator.commit(producer);
    signal.removeEventListener('abort', this.#onFailure);
    return this.#endOffsets;
  }

  async #forward(): Promise<void> {
    const { coordinator, producer, sender, signal } = this.#deps;
    this.#forwarding = true;
    await this.#previous;
    if (this.#beganMs === undefined) signal.addEventListener('abort', this.#onFailure);
    this.#beganMs ??= performance.now();
    while (this.#unsent.length > 0) {
      if (this.#unsent.some((batch) => this.#unregistered.has(batch.partition))) {
        const partitions = [...this.#unregistered];
        await coordinator.addPartitions(producer, partitions);
        for (const partition of partitions) {
          this.#unregistered.delete(partition);
          this.#registered.add(partition);
        }
      }
      const batches = this.#unsent;
      this.#unsent = [];
      for (const batch of batches) {
        if (!this.#registered.has(batch.partition)) this.#unsent.push(batch);
        else sender.send(batch.partition, batch.encoded, (offset) => this.#acknowledge(batch, offset));
      }
    }
    this.#forwarding = false;
  }

  #acknowledge(batch: SealedBatch, baseOffset: number): void {
    this.#endOffsets.set(batch.partition, baseOffset + batch.count);
    batch.release();
    if (--this.#unacknowledged === 0) this.#acknowledgements.notify();
    this.#acknowledgedBytes += batch.bytes;
    if (this.#ageMs() > this.#deps.slowMs) this.#giveUpIfTooSlow();
  }

  /**
   * The throughput budget keeps transactions short, unless the network slows down while the buffers are full, or a
   * step is large. The timeout is fixed for an epoch, so only a new attempt can get a longer one.
   */
  #giveUpIfTooSlow(): void {
    const { coordinator, throughput } = this.#deps;
    throughput.needsLongTimeout = true;
    const expectedMs = (this.#ageMs() * this.#bytes) / this.#acknowledgedBytes;
    if (coordinator.extended || (this.#sealed && expectedMs < SAFE_FACTOR * this.#deps.slowMs)) return;
    this.#deps.fail(
      new Failure(
        'retry',
        'kafka-link-slow',
        `Kafka took only ${this.#acknowledgedBytes} bytes in ${Math.round(this.#ageMs() / 1000)} s, so this transaction may not end in time.`,
        noAction('the next attempt uses smaller transactions, and asks for a longer timeout'),
      ),
    );
  }

  /** One large message can use up the timeout before any acknowledgement comes. */
  readonly #onFailure = (): void => {
    if (this.#ageMs() > SAFE_FACTOR * this.#deps.slowMs) this.#deps.throughput.needsLongTimeout = true;
  };

  #ageMs(): number {
    return this.#beganMs === undefined ? 0 : performance.now() - this.#beganMs;
  }
}
