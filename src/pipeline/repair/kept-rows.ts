// For REPAIR_KEEP_COPY: the rows that consumers hold, in the lasting store. They follow the published records and
// commit with them, so they tell a repair what a topic that never expires would.
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { ByteString, CopyEntry, CopySpace, CopyStore } from '../../model/copy-store.js';
import type { Message } from '../../model/message.js';
import type { State } from '../../model/state.js';
import { tableId, type TableName } from '../../model/table.js';
import type { TopicEvent } from '../../reconcile/events.js';
import { readStoredTopic } from '../../reconcile/provenance.js';
import type { Sink } from '../../runtime/sink.js';
import type { Encoder } from '../encoder.js';
import type { Poller } from '../loop.js';
import { lastGeneration, readMark } from '../tables/marks.js';
import { readTableRecord, readTableRecords } from '../tables/table-records.js';
import type { HeldRow, Layer, PublishedRow, Shape } from './held-rows.js';
import type { TopicSource } from './held-source.js';
import { type OutgoingRecord, RecordWriter } from './outgoing.js';
import { imageOf, messageKeyOf, obstacleOf, Recorder } from './recorder.js';
import type { Subjects } from './subjects.js';

/** Begins the names of these spaces in the store, and of their keys in the state. */
export const KEPT_PREFIX = 'held:';
const MAX_ID_BYTES = 200;
const PAGE_ROWS = 1000;

interface KeptRecord extends TableName {
  readonly shapes: readonly Shape[];
  /** Set while rows from before the copy are missing. A repair of a later generation than this adds them. */
  readonly lacksUpTo?: number;
}

/** An entry's first line. The row's text follows it. `offset` is one that its record does not lie before. */
type Head = [id: string, shape: number, partition: number, offset: number, doubtful: boolean, copies: number];

export interface KeptRowsDeps {
  readonly state: State;
  readonly sink: Pick<Sink, 'openCopies' | 'topics'>;
  readonly encoder: Pick<Encoder, 'topicsOf'>;
  readonly keeps: (table: TableName) => boolean;
}

export interface KeptRowsSources {
  readonly subjects: Pick<Subjects, 'describe'>;
  readonly topics: Pick<TopicSource, 'decoder' | 'survey'>;
}

export class KeptRows implements Poller {
  readonly #writer = new RecordWriter();
  /** By table id: the records that are not stored yet. */
  readonly #pending = new Map<string, { readonly name: TableName; readonly records: OutgoingRecord[] }>();
  readonly #tables = new Map<string, KeptTable>();
  #opened: (KeptRowsSources & { readonly store: CopyStore }) | undefined;

  constructor(private readonly deps: KeptRowsDeps) {}

  /**
   * Opens the store, which must happen before the first commit.
   * @returns The tables that were published before they had a copy, and whose rows a repair can add to it.
   */
  async open(sources: KeptRowsSources): Promise<TableName[]> {
    const { state, sink, keeps } = this.deps;
    const store = await sink.openCopies();
    this.#opened = { ...sources, store };
    const lacking: TableName[] = [];
    for (const record of readTableRecords(state).filter(keeps)) {
      const key = KEPT_PREFIX + tableId(record);
      const { database, name } = record;
      // The copy names each row's partition, which means nothing in a topic that begins anew.
      const moved = readMark(state, record)?.causes.find(
        ({ cause, removesKeys }) => cause === 'topic' && !removesKeys,
      );
      if (moved && store.find(key)) {
        const lacksUpTo = moved.generation - 1;
        if (state.get<KeptRecord>(key)?.lacksUpTo === lacksUpTo) continue;
        store.create(key);
        state.set(key, { database, name, shapes: [], lacksUpTo } satisfies KeptRecord);
      }
      if (store.find(key) || !(record.published || record.snapshotted)) continue;
      store.create(key);
      state.set(key, { database, name, shapes: [], lacksUpTo: lastGeneration(state) } satisfies KeptRecord);
      if (record.captured && record.snapshotted) lacking.push({ database, name });
    }
    await this.poll();
    return lacking;
  }

  /** Gives what must see each message of the table that the sink has taken, if the table has a copy. */
  listenerFor(name: TableName): ((message: Message) => void) | undefined {
    const { state, encoder, keeps } = this.deps;
    if (!keeps(name)) return undefined;
    const [topic] = encoder.topicsOf(name);
    const partitions = readStoredTopic(state, topic)?.partitions ?? 1;
    return (message) => {
      if (message.topic === topic) this.add(name, this.#writer.recordOf(message, partitions));
    };
  }

  /** Takes a record whose row consumers hold. */
  add(name: TableName, record: OutgoingRecord): void {
    const id = tableId(name);
    if (!this.#pending.get(id)?.records.push(record)) this.#pending.set(id, { name, records: [record] });
  }

  get due(): boolean {
    return this.#pending.size > 0;
  }

  /** Stores all that was published. The loop awaits it after each step, and so before each commit. */
  async poll(): Promise<void> {
    if (!this.#opened) return;
    const { subjects, topics, store } = this.#opened;
    for (const [id, { name, records }] of this.#pending) {
      this.#pending.delete(id);
      const table = this.#tableOf(name, store);
      const recorder = new Recorder(table, name, topics.decoder, await subjects.describe(name));
      await topics.decoder.prepare(records);
      table.ends = this.#endsOf(name);
      for (const record of records) {
        const event = topics.decoder.decode(record, name);
        if (event.kind !== 'truncate') recorder.apply(table, event, record, record.partition);
        else if ((await topics.survey(name)).truncatesClear) table.truncate();
        if (store.full) await store.drain();
      }
    }
  }

  /** Whether the table's copy still lacks rows, so that a repair must `add` those that it finds unchanged. */
  lacksRows(name: TableName): boolean {
    return this.deps.state.get<KeptRecord>(KEPT_PREFIX + tableId(name))?.lacksUpTo !== undefined;
  }

  /** Consumers turn out to hold rows that the table's copy has never seen. The next repair adds them. */
  noteUnseenRows(name: TableName): void {
    const { state, keeps } = this.deps;
    if (!this.#opened || !keeps(name)) return;
    const key = KEPT_PREFIX + tableId(name);
    this.#tableOf(name, this.#opened.store);
    state.set(key, { ...state.get<KeptRecord>(key), lacksUpTo: lastGeneration(state) });
  }

  /** A repair of this generation has left consumers with the table's rows. */
  repaired(name: TableName, generation: number): void {
    const { state } = this.deps;
    const key = KEPT_PREFIX + tableId(name);
    const record = state.get<KeptRecord>(key);
    if (generation > (record?.lacksUpTo ?? Infinity)) state.set(key, { ...record, lacksUpTo: undefined });
  }

  /**
   * Applies the held rows to a repair's base, and yields after each page. Undefined if the table has no whole copy.
   * A row whose id or hidden columns are others today is stored anew, so that the repair's records find it.
   */
  read(name: TableName, recorder: Recorder, base: Layer): AsyncIterator<void> | undefined {
    const store = this.#opened?.store;
    if (!store?.find(KEPT_PREFIX + tableId(name)) || this.lacksRows(name)) return undefined;
    return this.#tableOf(name, store).read(recorder, base, this.#endsOf(name));
  }

  #endsOf(name: TableName): readonly number[] {
    return this.deps.sink.topics?.knownEnds(this.deps.encoder.topicsOf(name)[0]) ?? [];
  }

  #tableOf(name: TableName, store: CopyStore): KeptTable {
    const table = this.#tables.get(tableId(name)) ?? new KeptTable(this.deps.state, store, name);
    this.#tables.set(tableId(name), table);
    return table;
  }
}

/** Drops the copies that the settings no longer ask for, since nothing would keep them up to date. */
export function dropUnkeptRows(state: State, store: CopyStore, keeps: KeptRowsDeps['keeps']): void {
  for (const key of state.keys(KEPT_PREFIX)) {
    const table = state.get<KeptRecord>(key) as KeptRecord;
    if (keeps(table) && readTableRecord(state, table)) continue;
    state.delete(key);
    store.drop(key);
  }
}

class KeptTable implements Layer {
  readonly counts = true;
  /** By partition: where the topic was known to end before the records that are being stored. */
  ends: readonly number[] = [];
  readonly #key: string;
  #space: CopySpace;
  #lastShape: Shape | undefined;

  constructor(
    private readonly state: State,
    private readonly store: CopyStore,
    private readonly name: TableName,
  ) {
    this.#key = KEPT_PREFIX + tableId(name);
    this.#space = store.find(this.#key) ?? this.#begin();
  }

  get(id: string): HeldRow | undefined {
    const entry = this.#space.get(keyOf(id));
    return entry && this.#decode(entry).row;
  }

  set(id: string, row: PublishedRow | undefined): void {
    if (!row) return this.#space.delete(keyOf(id));
    const { shape, partition, doubtful, copies, text } = row;
    const own = this.shapeOf(shape);
    const number = this.#record().shapes.indexOf(own);
    const head: Head = [id, number, partition, this.ends[partition] ?? 0, doubtful, copies];
    this.#space.put(keyOf(id), Buffer.from(`${JSON.stringify(head)}\n${text}`));
  }

  truncate(): void {
    this.#space = this.#begin();
  }

  shapeOf({ format, names, units }: Shape): Shape {
    const fits = (shape: Shape | undefined): shape is Shape =>
      shape?.format === format &&
      shape.names.length === names.length &&
      shape.names.every((name, i) => name === names[i]) &&
      isDeepStrictEqual(shape.units, units);
    if (fits(this.#lastShape)) return this.#lastShape;
    const record = this.#record();
    this.#lastShape = record.shapes.find(fits);
    if (this.#lastShape) return this.#lastShape;
    this.#lastShape = { format, names, ...(units && { units }) };
    this.state.set(this.#key, { ...record, shapes: [...record.shapes, this.#lastShape] });
    return this.#lastShape;
  }

  async *read(recorder: Recorder, base: Layer, ends: readonly number[]): AsyncGenerator<void> {
    const space = this.#space;
    for (let after: ByteString | undefined; ; yield) {
      const page = await space.scan('', { limit: PAGE_ROWS, after });
      // After a truncate, consumers hold only what the repair has seen published.
      if (page.length === 0 || space !== this.#space) return;
      after = page[page.length - 1].key;
      this.ends = ends;
      // The stream may have changed an entry while the page was read.
      for (const entry of page.flatMap(({ key }) => space.get(key) ?? []))
        this.#replay(entry, recorder, base);
      await this.store.drain();
    }
  }

  #replay(entry: CopyEntry, recorder: Recorder, base: Layer): void {
    const { id, row, offset } = this.#decode(entry);
    if (obstacleOf(id)) return base.set(id, row);
    const { database, name } = this.name;
    const event: TopicEvent = {
      kind: 'snapshot_insert',
      format: row.shape.format,
      units: row.shape.units,
      database,
      name,
      after: imageOf(row),
    };
    const set = (today: string, concealed: PublishedRow | undefined): void => {
      if (!concealed) return;
      const current = { ...concealed, copies: row.copies, doubtful: row.doubtful || concealed.doubtful };
      if (today !== id) {
        this.set(id, undefined);
        // The stream has published that row since its id changed.
        if (this.get(today)) return;
      }
      if (today !== id || concealed.doubtful) this.set(today, current);
      // A row that moves further on is met again.
      if (!base.get(today)) base.set(today, current);
    };
    const layer: Layer = { counts: false, get: () => undefined, truncate: () => undefined, set };
    recorder.apply(layer, event, { key: messageKeyOf(id), offset }, row.partition);
  }

  #decode({ value }: CopyEntry): { id: string; row: HeldRow; offset: number } {
    const line = value.indexOf('\n');
    const [id, shape, partition, offset, doubtful, copies] = JSON.parse(
      value.toString('utf8', 0, line),
    ) as Head;
    const text = value.toString('utf8', line + 1);
    return {
      id,
      offset,
      row: { number: 0, shape: this.#record().shapes[shape], partition, doubtful, copies, text },
    };
  }

  #record(): KeptRecord {
    return this.state.get<KeptRecord>(this.#key) as KeptRecord;
  }

  #begin(): CopySpace {
    const { database, name } = this.name;
    this.state.set(this.#key, { database, name, shapes: [] } satisfies KeptRecord);
    this.#lastShape = undefined;
    return this.store.create(this.#key);
  }
}

function keyOf(id: string): ByteString {
  const bytes = Buffer.from(id);
  return bytes.length <= MAX_ID_BYTES ? bytes.toString('latin1') : `#${hash('sha256', bytes, 'base64')}`;
}
