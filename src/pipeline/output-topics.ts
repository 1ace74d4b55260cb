import type { FormatOptions } from '../format/options.js';
import { Failure } from '../model/errors.js';
import type { Log } from '../model/log.js';
import { setIfChanged, type State } from '../model/state.js';
import { type Table, tableId, type TableName } from '../model/table.js';
import {
  type Offsets,
  type Placement,
  placementKey,
  type Producers,
  PRODUCERS_KEY,
  readPlacement,
  readStoredTopic,
  type StoredTopic,
  TOPIC_PREFIX,
  topicKey,
} from '../reconcile/provenance.js';
import type { Sink, TopicInfo } from '../runtime/sink.js';
import type { Encoder } from './encoder.js';
import type { Poller } from './loop.js';
import { readReset } from './next-start.js';
import type { PipelineOptions } from './options.js';
import { readTableRecord, updateTableRecord } from './tables/table-records.js';

/** A new id comes only with a new transactional id, or after a week without a commit. */
const MAX_PRODUCER_IDS = 2000;
/** How often the ends of the topics that were written to are stored. */
const SAVE_ENDS_MS = 5000;

export interface OutputTopicsDeps {
  readonly encoder: Pick<Encoder, 'topicsOf' | 'isOutbox' | 'ownTopicOf' | 'markCompacted'>;
  readonly messageKey: FormatOptions['messageKey'];
  readonly onTruncate: PipelineOptions['onTruncate'];
  /** Whether the table's records may name it neither in their values nor in their keys. */
  readonly isUnnamed?: (table: Table) => boolean;
  readonly sink: Pick<Sink, 'prepare' | 'spread' | 'topics'>;
  readonly state: State;
  readonly log: Log;
}

/** What a table's topic was found to be when the table was captured. */
export interface TopicFinding {
  /** Whether the topic was empty when this pipeline began to use it. */
  readonly beganEmpty: boolean;
  /** Set if the topic may lack what was published of the table. With `removesKeys`, that may be deletes. */
  readonly lacks?: { readonly reason: string; readonly removesKeys: boolean };
  /** Whether the pipeline is new, and the topic may hold rows that it published before its state was lost. */
  readonly holdsOwnRows?: boolean;
}

interface PreparedTopic {
  readonly record: StoredTopic;
  /** Whether the state had no record of it. */
  readonly unused: boolean;
  readonly info: TopicInfo;
  readonly newlyCompacted: boolean;
  readonly holdsOwnRows: boolean;
}

/** Readies the output topics, and keeps the state's record of each and of where each table's records lie. */
export class OutputTopics implements Poller {
  readonly #topics = new Map<string, Promise<PreparedTopic>>();
  /** Whether a reset makes this start truncate every table and publish it again. */
  readonly #republishing: boolean;
  /** Whether an earlier run has recorded any topic. */
  readonly #resumed: boolean;
  #savedMs = performance.now();

  constructor(private readonly deps: OutputTopicsDeps) {
    this.#republishing = readReset(deps.state)?.afresh === true;
    this.#resumed = deps.state.keys(TOPIC_PREFIX).length > 0;
  }

  /** Stores this attempt's producer id. It commits no later than the first record that bears it. */
  async noteProducer(): Promise<void> {
    const { state, sink } = this.deps;
    const { topics } = sink;
    if (!topics?.producer) return;
    const { cluster, id } = topics.producer;
    const stored = state.get<Producers>(PRODUCERS_KEY);
    const known = stored?.cluster === cluster ? stored : undefined;
    if (known?.ids.includes(id)) return;
    // Version 0.1.0 stored no ids, but it wrote the state and the events in the same transactions.
    const earlier = known?.ids ?? (!stored && this.#resumed ? await topics.stateWriters() : []);
    const ids = [...new Set([...earlier, id])];
    const overflowed = known?.overflowed ?? (ids.length > MAX_PRODUCER_IDS || undefined);
    state.set(PRODUCERS_KEY, { cluster, ids: ids.slice(-MAX_PRODUCER_IDS), overflowed } satisfies Producers);
  }

  /** Readies a table's topics. Call it before the table's record says that it is captured. */
  async prepare(table: TableName): Promise<TopicFinding> {
    const names = this.deps.encoder.topicsOf(table);
    if (this.deps.encoder.isOutbox(table)) {
      for (const name of names.slice(1)) await this.prepareOther(name);
      return { beganEmpty: true };
    }
    const [prepared] = await Promise.all(
      names.map((name, i) => {
        const topic = this.#topics.get(name) ?? this.#prepareTopic(name, i === 0);
        this.#topics.set(name, topic);
        return topic;
      }),
    );
    const lacks =
      this.deps.sink.topics && (this.#place(table, names[0], prepared) ?? this.#uncleared(table, prepared));
    // Whoever reads the topic from now on may lack the table's `schema` event too.
    if (lacks) updateTableRecord(this.deps.state, table, { described: false });
    return { beganEmpty: prepared.record.beganEmpty, lacks, holdsOwnRows: prepared.holdsOwnRows };
  }

  /** Readies a topic that holds no table's rows, such as an outbox event's. */
  async prepareOther(name: string): Promise<Pick<TopicInfo, 'partitions' | 'compacted'>> {
    const topic = this.#topics.get(name) ?? this.#prepareTopic(name, false);
    this.#topics.set(name, topic);
    return (await topic).info;
  }

  /** Call it before a table's first row is written. */
  noteRows(table: Table): void {
    const { state, sink, isUnnamed } = this.deps;
    const placement = readPlacement(state, table);
    if (placement && isUnnamed?.(table)) this.#noteUnnamed(placement.topic, table);
    if (!placement || placement.since || !sink.topics) return;
    state.set(placementKey(table), { ...placement, since: trimmed(sink.topics.knownEnds(placement.topic)) });
  }

  /** Call it before a truncate is written. What retention removes from before it is no loss. */
  async noteTruncate(table: TableName): Promise<void> {
    const { state, sink } = this.deps;
    const placement = readPlacement(state, table);
    if (!placement || !sink.topics) return;
    const since = trimmed(await sink.topics.currentEnds(placement.topic));
    state.set(placementKey(table), { ...placement, since, truncated: true });
  }

  /** Forgets a table that is gone, and its topic unless other tables can have that too. */
  release(table: TableName): void {
    const { encoder, state, sink } = this.deps;
    state.delete(placementKey(table));
    const topic = encoder.ownTopicOf(table);
    if (topic === undefined) return;
    state.delete(topicKey(topic));
    this.#topics.delete(topic);
    sink.topics?.release(topic);
  }

  get due(): boolean {
    return performance.now() - this.#savedMs > SAVE_ENDS_MS;
  }

  /** Stores how far the topics reach, so that a later start can tell if one has lost records. */
  poll(): Promise<void> {
    const { state, sink } = this.deps;
    this.#savedMs = performance.now();
    for (const topic of sink.topics?.takeWritten() ?? []) {
      const record = readStoredTopic(state, topic);
      if (record) state.set(topicKey(topic), { ...record, ends: sink.topics?.knownEnds(topic) });
    }
    return Promise.resolve();
  }

  /** Two tables are enough to show that such a record may be another's. */
  #noteUnnamed(topic: string, { database, name }: TableName): void {
    const { state } = this.deps;
    const record = readStoredTopic(state, topic);
    const [table, unnamed] = [{ database, name }, record?.unnamed ?? []];
    if (record && unnamed.length < 2 && !unnamed.some((each) => tableId(each) === tableId(table)))
      state.set(topicKey(topic), { ...record, unnamed: [...unnamed, table] } satisfies StoredTopic);
  }

  /** Stores where the table's records go. Gives a finding if that is not where its earlier ones are. */
  #place(table: TableName, topic: string, { record, unused }: PreparedTopic): TopicFinding['lacks'] {
    const { state } = this.deps;
    const { losses } = record;
    const stored = readPlacement(state, table);
    if (stored?.topic === topic && stored.losses === losses) return undefined;

    const known = readTableRecord(state, table);
    const moved = stored ? stored.topic !== topic : known !== undefined && unused && this.#resumed;
    // State of format 1 has neither ids nor ends, but a topic that was published to cannot be empty.
    const emptied = !stored && !unused && known?.published === true && record.ends?.every((end) => end === 0);
    const lost = emptied || ((stored ?? known) !== undefined && stored?.losses !== losses);
    // Rows that are published already may be anywhere in the topic, unless the pipeline has never written there.
    const since = known?.published && !(moved && unused) ? [] : undefined;
    const adopted = moved ? undefined : stored?.adopted;
    state.set(placementKey(table), { topic, losses, since, adopted } satisfies Placement);
    if (moved) {
      const reason = `it was published to ${stored?.topic ?? 'another topic'}, and now goes to ${topic}`;
      return { reason, removesKeys: !unused };
    }
    const removesKeys = record.cutShort === true;
    return lost
      ? {
          reason: `${topic} ${removesKeys ? 'has lost records' : 'was deleted and created again'}`,
          removesKeys,
        }
      : undefined;
  }

  /** Compaction keeps the keys that a truncate has removed, so a topic that has become compacted lacks their deletes. */
  #uncleared(table: TableName, { newlyCompacted }: PreparedTopic): TopicFinding['lacks'] {
    if (!newlyCompacted || !readPlacement(this.deps.state, table)?.truncated) return undefined;
    return { reason: 'its topic is compacted now, and holds rows from before a truncate', removesKeys: true };
  }

  async #prepareTopic(topic: string, holdsRows: boolean): Promise<PreparedTopic> {
    const { sink, state, encoder, messageKey } = this.deps;
    const info = await sink.prepare(topic);
    if (info.compacted && holdsRows) {
      if (messageKey === 'table') throw compactedTopicError(topic);
      encoder.markCompacted(topic);
    }
    const stored = readStoredTopic(state, topic);
    const compacted = info.compacted || undefined;
    const record = { ...this.#withPartitions(topic, this.#identify(topic, stored, info), info), compacted };
    setIfChanged(state, topicKey(topic), record);
    sink.spread(topic, record.partitions, record.formerCounts ?? []);
    // Only records that bear this producer id could be deleted, so a new shard or a successor of Debezium reads nothing.
    const rerun = !this.#resumed && !info.untouched && sink.topics?.producer?.reused === true;
    const holdsOwnRows = rerun && holdsRows && (await sink.topics.reader.mayRead(topic));
    return {
      record,
      unused: !stored,
      info,
      newlyCompacted: info.compacted && !stored?.compacted,
      holdsOwnRows,
    };
  }

  /** The topic's record, which counts a loss if the topic is not the one that `stored` describes. */
  #identify(topic: string, stored: StoredTopic | undefined, info: TopicInfo): StoredTopic {
    const { untouched, partitions, id, ends } = info;
    const fresh = { beganEmpty: untouched, partitions, began: ends && trimmed(ends), id, ends };
    if (!stored) return fresh;
    if (!ends) return stored;

    const shortened = info.lost === true || stored.ends?.some((end, i) => end > (ends[i] ?? 0)) === true;
    const replaced =
      (stored.id !== undefined && id !== undefined && stored.id !== id) ||
      partitions < stored.partitions ||
      (untouched && (shortened || !stored.beganEmpty));
    if (!replaced && !shortened) {
      // Version 0.1.0 stored neither where it began nor all its producer ids, so all from before the upgrade can be adopted.
      return { ...stored, began: stored.began ?? fresh.began, id, ends };
    }
    this.deps.log.warn(
      { warning: 'topic-lost', topic },
      `The topic ${topic} ${replaced ? 'was deleted and created again' : 'has lost committed records'}. Its tables need a repair.`,
    );
    const losses = (stored.losses ?? 0) + 1;
    if (replaced) return { ...fresh, losses };
    return {
      ...stored,
      began: stored.began?.map((offset, i) => Math.min(offset, ends[i])),
      id,
      ends,
      losses,
      cutShort: true,
    };
  }

  #withPartitions(
    topic: string,
    record: StoredTopic,
    { partitions, untouched, compacted }: TopicInfo,
  ): StoredTopic {
    if (partitions === record.partitions) return record;
    // A key that moved would lose its order, and its delete would miss the partition that holds the row.
    // So added partitions are taken into use only when consumers hold no rows, or are about to drop them.
    // A delete in the old partition is no way out, since consumers may read it after the row in the new one.
    const truncateClears = !compacted && this.deps.onTruncate !== 'delete';
    if (!untouched && !(this.#republishing && truncateClears)) {
      const remedy = truncateClears
        ? 'stop the service and run `mysql-cdc reset`, which publishes every table again'
        : 'keep PIPELINE_NAME and set output to a new topic, which a repair then fills';
      this.deps.log.warn(
        { warning: 'partitions-changed', topic, before: record.partitions, now: partitions },
        `The topic ${topic} has grown to ${partitions} partitions. Messages still go to the first ${record.partitions}, so that each key keeps its partition. To use them all, ${remedy}.`,
      );
      return record;
    }
    const counts = untouched ? [] : [...(record.formerCounts ?? []), record.partitions];
    return { ...record, partitions, formerCounts: counts.filter((count) => count < partitions) };
  }
}

function trimmed(offsets: Offsets): Offsets {
  return offsets.slice(0, offsets.findLastIndex((offset) => offset > 0) + 1);
}

export function compactedTopicError(topic: string): Failure {
  return new Failure(
    'setup',
    'topic-compacted',
    `The topic ${topic} is compacted. With MESSAGE_KEY=table it would keep only one message of each table.`,
    'Set MESSAGE_KEY=primary_key, or give the topic cleanup.policy=delete.',
  );
}
