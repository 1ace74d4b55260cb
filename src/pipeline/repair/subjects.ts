// What a repair must know of a table: its published key, and what today's settings hide of its earlier records.
import { hash } from 'node:crypto';
import { ByteWriter } from '../../bytes/byte-writer.js';
import type { FormatOptions } from '../../format/options.js';
import type { Row } from '../../model/change.js';
import { Failure } from '../../model/errors.js';
import { setIfChanged, type State } from '../../model/state.js';
import { type Column, fullName, type Table, tableId, type TableName } from '../../model/table.js';
import { sameName } from '../../mysql/schema/definition.js';
import type { SchemaTracker } from '../../mysql/schema/tracker.js';
import { Image } from '../../reconcile/events.js';
import { type Offsets, readPlacement } from '../../reconcile/provenance.js';
import type { Treatment } from '../../transform/hiding/column-rules.js';
import type { HiddenColumns } from '../../transform/hiding/hidden-columns.js';
import { secretChecksOf } from '../../transform/hiding/hiding-transform.js';
import { maskOf, type MaskStyle } from '../../transform/hiding/masks.js';
import { TruncationTransform } from '../../transform/truncation.js';
import { hasWholeKey, type PublishedTable } from '../../transform/transform.js';
import type { Encoder, TableEncoder } from '../encoder.js';
import { readTableRecord, readTableRecords } from '../tables/table-records.js';
import { type Shorten, shortener } from './held-truncation.js';
import { REPAIR_PREFIX } from './pass-record.js';
import type { Conceal, RecorderOptions } from './recorder.js';

/** The columns of a dropped table, until its rows are deleted. */
const DROPPED_PREFIX = `${REPAIR_PREFIX}dropped_`;
/** For each masked column of a table, the offsets from which on its topic holds masks. */
const MASKED_PREFIX = `${REPAIR_PREFIX}masked_`;
/** A hash, which may be cut to its column's length, or asterisks. */
const MASK = /^"([0-9a-f]+|\**)"$/;
const ASTERISKS = /^"\**"$/;

/** Stands among the masked columns for the last change of the key or a salt. No column has this name. */
const SECRETS = '';

interface MaskedSince {
  /** Shows when the key or a salt has changed. */
  readonly keyChecks?: string;
  /** The topic that the offsets belong to, and its `losses` then. */
  readonly topic?: string;
  readonly losses?: number;
  readonly columns: readonly (readonly [column: string, since: Offsets])[];
}

/** A table under repair, at the stream's position. */
export interface Subject extends RecorderOptions {
  /** Undefined if no table has the name. */
  readonly source: Table | undefined;
  /** Why its records do not tell which rows consumers hold, if they do not. */
  readonly unreadable?: string;
  /** As it is published today, or was last. */
  readonly published: PublishedTable | undefined;
  /** Undefined if no table has the name. */
  readonly encoder: TableEncoder | undefined;
  readonly hidesColumns: boolean;
  /** Undefined unless MYSQL_TRUNCATE_COLUMNS is set. */
  readonly shorten: Shorten | undefined;
  /** See `PassRecord.identity`. */
  readonly identity: string;
}

export interface SubjectsDeps {
  readonly state: State;
  readonly schemas: Pick<SchemaTracker, 'get' | 'exists' | 'tables'>;
  readonly encoder: Encoder;
  readonly hidden: Pick<HiddenColumns, 'active' | 'rules' | 'treatmentOf' | 'maskStyleOf'>;
  readonly options: FormatOptions;
  /** For a table whose columns the schema tracker does not know. */
  readonly lookUp: (table: TableName) => Promise<Table | undefined>;
}

export class Subjects {
  /** See `PassRecord.settings`. */
  readonly settings: string;
  readonly #truncation: TruncationTransform | undefined;

  constructor(private readonly deps: SubjectsDeps) {
    this.settings = digest(deps.encoder.fingerprint);
    if (deps.options.truncateColumns?.length)
      this.#truncation = new TruncationTransform(deps.options, deps.hidden.rules.lowerCaseNames);
  }

  /**
   * Notes where the masks of newly masked columns begin. A value in the clear can look like a mask, as a SHA-256 does,
   * so only its offset tells the two apart. Call it at each start, before anything is published.
   */
  noteMasks(endsOf: (table: TableName) => Offsets, masksAreNew: boolean): void {
    const { state, schemas, hidden } = this.deps;
    const stale = new Set(state.keys(MASKED_PREFIX));
    const gone = readTableRecords(state).filter(
      ({ dropped, renamedAway }) => dropped === true || renamedAway,
    );
    for (const name of hidden.active ? [...schemas.tables(), ...gone] : []) {
      const key = MASKED_PREFIX + tableId(name);
      const stored = state.get<MaskedSince>(key);
      const known = new Map(stored?.columns);
      const keyChecks = secretChecksOf(this.deps.options).join();
      if (stored?.keyChecks !== undefined && stored.keyChecks !== keyChecks) known.set(SECRETS, endsOf(name));
      const { topic, losses } = readPlacement(state, name) ?? {};
      const sinceOf = (column: string): Offsets => {
        const since = known.get(column);
        if (!since) return masksAreNew ? endsOf(name) : [];
        if (stored?.topic !== undefined && stored.topic !== topic) return endsOf(name);
        if (stored?.losses === losses) return since;
        return since.map((offset, i) => Math.min(offset, endsOf(name)[i] ?? 0));
      };
      const names = (schemas.get(name) ?? state.get<Table>(DROPPED_PREFIX + tableId(name)))?.columns.map(
        (column) => column.name,
      );
      const masked = names?.filter((column) => hidden.treatmentOf(name, column) === 'masked');
      // Consumers may still hold rows with a column that has lost its name since.
      const former = [...known.keys()].filter((column) => !names?.includes(column));
      const columns = [...(masked ?? []), ...former].map((column) => [column, sinceOf(column)] as const);
      if (columns.length === 0) continue;
      stale.delete(key);
      const now: MaskedSince = { keyChecks, topic, losses, columns };
      setIfChanged(state, key, now);
    }
    for (const key of stale) state.delete(key);
  }

  /** Labels and defaults are left out, since they may be hidden later. */
  noteDropped(table: Table): void {
    const { database, name, key } = table;
    const columns = table.columns.map((column) => ({
      ...column,
      labels: column.labels && [],
      default: undefined,
    }));
    this.deps.state.set(DROPPED_PREFIX + tableId(table), { database, name, columns, key } satisfies Table);
  }

  /** Call it when the table's repairs are over. */
  forget(table: TableName): void {
    this.deps.state.delete(DROPPED_PREFIX + tableId(table));
  }

  async describe(name: TableName): Promise<Subject> {
    const { state, schemas, encoder, hidden, lookUp } = this.deps;
    const source = schemas.exists(name) ? (schemas.get(name) ?? (await lookUp(name))) : undefined;
    // A table that is merely out of sight must not count as empty.
    if (!source && schemas.exists(name)) throw outOfSightError(name);
    const last = source ? undefined : state.get<Table>(DROPPED_PREFIX + tableId(name));
    const prepared = source
      ? (encoder.prepared(source) ?? (await encoder.prepare(source)))
      : last && (await encoder.prepareFormer(last));
    const published = prepared?.table;
    const key =
      published && hasWholeKey(published) && !prepared.unreadable
        ? published.key.map((i) => published.columns[i])
        : undefined;
    const hides = (hidden.active ? (source ?? last)?.columns : undefined)?.flatMap((column) => {
      const treatment = hidden.treatmentOf(name, column.name);
      return treatment === 'plain' ? [] : [column.name, treatment];
    });
    const messageKey = published?.messageKey?.map((i) => published.columns[i].name);
    return {
      source,
      published,
      encoder: source && prepared,
      hidesColumns: hides !== undefined && hides.length > 0,
      keyNames: key?.map((column) => column.name),
      unreadable: prepared?.unreadable,
      keysRepeat: published?.keysRepeat === true,
      revealsKeys: this.deps.options.revealKeys === true,
      ...(hidden.active ? this.#concealers(name, published) : { conceal: undefined }),
      shorten: this.#truncation && shortener(name, published, this.#truncation, this.deps.options),
      identity: digest([
        source !== undefined,
        key?.map((column) => [column.name, column.type, column.scale]),
        messageKey,
        hides,
        readPlacement(state, name)?.adopted,
      ]),
    };
  }

  #concealers(table: TableName, published: PublishedTable | undefined): Pick<Subject, 'conceal' | 'rehash'> {
    const { state, hidden, options } = this.deps;
    const since = new Map(state.get<MaskedSince>(MASKED_PREFIX + tableId(table))?.columns);
    const renames = readTableRecord(state, table)?.renamedColumns ?? [];
    /** The name under which the settings hide what a former column held. */
    const hiddenNameOf = (column: string): string | undefined =>
      renames.find(([was, now]) => sameName(was, column) && hidden.treatmentOf(table, now) !== 'plain')?.[1];
    // A key column that is excluded only as the copy of another is published as a mask.
    const treatmentOf = (column: string): Treatment => {
      const treatment = hidden.treatmentOf(table, column);
      const now = treatment === 'plain' ? hiddenNameOf(column) : undefined;
      // Without the offsets from which on it was masked, a mask cannot be told from a value.
      if (now !== undefined) return since.has(column) ? hidden.treatmentOf(table, now) : 'excluded';
      return treatment === 'excluded' &&
        published?.columns.some(({ name, keyOnly }) => name === column && !keyOnly)
        ? 'masked'
        : treatment;
    };
    const masked = (heldName: string, value: string): string => {
      const name = hiddenNameOf(heldName) ?? heldName;
      const today = published?.columns.find((column) => column.name === name);
      const column: Column = { name, nullable: true, type: value[0] === '"' ? 'text' : 'bigint' };
      const bounded = today?.length !== undefined && value[0] === '"' ? today : column;
      const out = new ByteWriter();
      maskOf(bounded, hidden.maskStyleOf(table, name), options).write(rowOfValue(value), 0, out);
      return out.takeText();
    };
    const styles = new Map<string, MaskStyle | undefined>();
    const styleOf = (column: string): MaskStyle | undefined => {
      if (!styles.has(column)) styles.set(column, hidden.maskStyleOf(table, hiddenNameOf(column) ?? column));
      return styles.get(column);
    };
    const byNames = new WeakMap<readonly string[], Treatment[]>();
    const conceal: Conceal = (image, partition, offset) => {
      const { names, values } = image;
      let treatments = byNames.get(names);
      if (!treatments) byNames.set(names, (treatments = names.map(treatmentOf)));
      const shows = (treatment: Treatment, i: number): boolean => {
        if (treatment === 'plain') return false;
        if (treatment === 'excluded') return true;
        // Asterisks hide what an earlier hash shows: which rows have the same value, or none.
        if (styleOf(names[i])?.kind === 'asterisks' && !ASTERISKS.test(values[i])) return true;
        if (values[i] === 'null') return false;
        if (offset < (since.get(names[i])?.[partition] ?? 0)) return true;
        return !MASK.test(values[i]);
      };
      if (!treatments.some(shows)) return image;
      return Image.of(
        treatments.flatMap((treatment, i) => {
          if (treatment === 'excluded') return [];
          return [[names[i], shows(treatment, i) ? masked(names[i], values[i]) : values[i]] as const];
        }),
      );
    };
    const rekeyed = since.get(SECRETS);
    const inKey = new Set(
      [...(published?.key ?? []), ...(published?.messageKey ?? [])].map((i) => published?.columns[i].name),
    );
    const rehash: Conceal = (image, partition, offset) => {
      const isOldHash = ([name, value]: [string, string]): boolean =>
        value !== 'null' &&
        !inKey.has(name) &&
        treatmentOf(name) === 'masked' &&
        styleOf(name)?.kind !== 'asterisks' &&
        // An earlier value was in the clear, and has just been given today's mask.
        offset >= (since.get(name)?.[partition] ?? 0);
      if (offset >= (rekeyed?.[partition] ?? 0) || !image.entries().some(isOldHash)) return image;
      return Image.of(
        image.entries().map((entry) => (isOldHash(entry) ? [entry[0], masked(...entry)] : entry)),
      );
    };
    return { conceal, rehash: rekeyed && rehash };
  }
}

/** A row whose one column has this JSON. Only a string can be visited. */
function rowOfValue(json: string): Row {
  return {
    whole: true,
    has: () => true,
    isNull: () => false,
    write: (_, out) => out.text(json),
    visit(_, visitor) {
      const text = Buffer.from(JSON.parse(json) as string);
      visitor.utf8(text, 0, text.length);
    },
  };
}

function outOfSightError(table: TableName): Failure {
  return new Failure(
    'retry',
    'snapshot-table-missing',
    `The catalog does not show ${fullName(table)}, and the binlog has shown no statement that removed it.`,
    'Grant SELECT on the table, or take it out of the settings.',
  );
}

function digest(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'base64url').slice(0, 16);
}
