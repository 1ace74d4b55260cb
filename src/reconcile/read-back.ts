import type { FormatOptions } from '../format/options.js';
import type { State } from '../model/state.js';
import { fullName, type TableName } from '../model/table.js';
import type { OffsetRange, TopicReader, TopicRecord } from '../runtime/topic-reader.js';
import { concerns, type Decoder, type TopicTables } from './decoder.js';
import {
  type Owner,
  Ownership,
  placementKey,
  type Producers,
  PRODUCERS_KEY,
  readPlacement,
  readStoredTopic,
} from './provenance.js';

/** What a table's topic holds now. */
export interface Survey {
  readonly topic: string;
  readonly compacted: boolean;
  /** Whether a truncate record removes the rows before it in its partition. If not, consumers still hold them. */
  readonly truncatesClear: boolean;
  /** The offsets to read, by partition. They include open transactions. Empty if the topic cannot be read. */
  readonly ranges: readonly OffsetRange[];
  /** Set if the topic cannot tell all that consumers hold. */
  readonly blind?: 'no-topic' | 'denied' | 'expired';
  /** Says why in a sentence, if it is `blind`. */
  readonly reason?: string;
}

export interface OwnPage {
  readonly partition: number;
  /** The pipeline's committed records, of any table, and the adopted ones. */
  readonly records: readonly TopicRecord[];
  /** A later read can resume here. */
  readonly nextOffset: number;
  /** What this page is the first of its read to show. */
  readonly foreign: readonly Foreign[];
}

/** Says that another producer has published rows of the table to its topic, and that they do not count. */
export interface Foreign {
  readonly table: TableName;
  readonly owner: Exclude<Owner, 'own'>;
}

export interface ReadBackDeps {
  readonly state: State;
  /** Undefined if the output is not Kafka. */
  readonly reader: TopicReader | undefined;
  readonly decoder: Decoder;
  readonly topicOf: (table: TableName) => string;
  readonly tablesBeside: (table: TableName) => TopicTables;
  /** Whether consumers are taken to act on a truncate record. */
  readonly truncatesHonoured: boolean;
}

/** Debezium's consumers ignore a truncate or fail on it. `publish` says that they do not, and `delete` that any do. */
export function honoursTruncates(format: FormatOptions['format'], onTruncate: string): boolean {
  return (
    onTruncate === 'publish' || (onTruncate === 'warn' && format !== 'debezium' && format !== 'unwrapped')
  );
}

/**
 * Whether the topic has lost records since the table's first row or last truncate. Compaction loses none that matter,
 * and never moves a partition's start.
 */
export function hasExpired(
  state: State,
  table: TableName,
  topic: string,
  held: readonly OffsetRange[],
): boolean {
  const placement = readPlacement(state, table);
  const since = placement?.topic === topic ? placement.since : readStoredTopic(state, topic) && [];
  return since !== undefined && held.some(({ start }, i) => start > (since[i] ?? 0));
}

/** Tells what consumers hold of a table, by reading its topic back. */
export class ReadBack {
  readonly decoder: Decoder;

  constructor(private readonly deps: ReadBackDeps) {
    this.decoder = deps.decoder;
  }

  /** What the decoder needs to know of the table's topic. */
  tablesBeside(table: TableName): TopicTables {
    return this.deps.tablesBeside(table);
  }

  async survey(table: TableName): Promise<Survey> {
    const { state, reader, truncatesHonoured } = this.deps;
    const topic = this.deps.topicOf(table);
    const name = JSON.stringify(topic);
    const layout = await reader?.describe(topic);
    const compacted = layout?.cleanupPolicy.includes('compact') ?? false;
    const unread = { topic, compacted, truncatesClear: truncatesHonoured && !compacted, ranges: [] };
    if (!reader || !layout) {
      const reason = reader
        ? `There is no topic ${name}.`
        : 'The output is no topic, so it cannot be read back.';
      return { ...unread, blind: 'no-topic', reason };
    }
    if (!(await reader.mayRead(topic)))
      return { ...unread, blind: 'denied', reason: `This account lacks the Read ACL on topic ${name}.` };

    const held = await Promise.all(
      Array.from({ length: layout.partitions }, (_, partition) => reader.offsets(topic, partition)),
    );
    const placement = readPlacement(state, table);
    const skips = placement?.topic === topic && placement.truncated && unread.truncatesClear;
    const skipped = skips ? placement.since : undefined;
    const ranges = held.map(({ start, end }, i) => ({
      start: Math.min(Math.max(start, skipped?.[i] ?? 0), end),
      end,
    }));
    if (hasExpired(state, table, topic, held)) {
      const reason = `Topic ${name} has lost its oldest records, so it may no longer show every row of ${fullName(table)} that consumers hold.`;
      return { ...unread, ranges, blind: 'expired', reason };
    }
    if (state.get<Producers>(PRODUCERS_KEY)?.overflowed && !placement?.truncated) {
      const reason = `The pipeline has had so many transactional ids that it no longer knows its oldest records in ${name}.`;
      return { ...unread, ranges, blind: 'expired', reason };
    }
    return { ...unread, ranges };
  }

  /**
   * Reads the topic of these tables, which must all have the same, one partition after the other. Rejects with
   * `kafka-records-expired` if retention overtakes it.
   */
  async *read(tables: readonly TableName[], ranges: readonly OffsetRange[]): AsyncGenerator<OwnPage> {
    const { state, reader } = this.deps;
    if (!reader) return;
    const topic = this.deps.topicOf(tables[0]);
    const ownership = new Ownership(state, topic);
    const occupants = this.tablesBeside(tables[0]);
    const byName = new Map(tables.map((table) => [fullName(table), table]));
    const adopted = tables.filter((table) => readPlacement(state, table)?.adopted);
    /** The tables of which no such producer's row has been met yet. */
    const unmet = { earlier: new Set(tables), concurrent: new Set(tables) };
    for (const table of adopted) unmet.earlier.delete(table);

    for (const [partition, range] of ranges.entries()) {
      for await (const { batches, nextOffset } of reader.read(topic, partition, range)) {
        const records: TopicRecord[] = [];
        const foreign: Foreign[] = [];
        for (const batch of batches) {
          const owner = ownership.ownerOf(batch.producerId, partition, batch.records[0].offset);
          if (owner === 'own') {
            for (const record of batch.records) records.push(record);
            continue;
          }
          const adopters = owner === 'earlier' ? adopted : [];
          if (adopters.length === 0 && unmet[owner].size === 0) continue;
          await this.decoder.prepare(batch.records);
          for (const record of batch.records) {
            const event = this.decoder.decode(record, occupants);
            if (event.kind === 'unreadable') continue;
            if (adopters.some((table) => concerns(event, table))) records.push(record);
            const table = event.kind !== 'tombstone' && event.after && byName.get(fullName(event));
            if (table && unmet[owner].delete(table)) foreign.push({ table, owner });
          }
        }
        yield { partition, records, nextOffset, foreign };
      }
    }
  }

  /** From now on, the table's records from before the pipeline count as its own. For an active table. False if nothing changes. */
  adopt(table: TableName): boolean {
    const { state } = this.deps;
    const placement = readPlacement(state, table);
    if (!placement || placement.adopted) return false;
    const since = placement.truncated ? placement.since : [];
    state.set(placementKey(table), { ...placement, since, adopted: true });
    return true;
  }
}
