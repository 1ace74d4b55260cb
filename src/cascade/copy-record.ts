// What the state says of each table's copy. It commits together with the copy's rows.
import { setIfChanged, type State } from '../model/state.js';
import { tableId, type TableName } from '../model/table.js';

const PREFIX = 'copy_table_';
const DOUBTS_KEY = 'copy_doubts';
/** After this many setbacks, a table's snapshot or repair no longer waits for its copy. */
export const MAX_SETBACKS = 3;

/**
 * - `waiting`: the copy is empty and gets no changes, until the copies of its ancestors are trusted.
 * - `reading`: a pass reads the table into it, beside the stream's changes.
 * - `read`: the pass is over, and waits for those of the other tables in its cycle of foreign keys.
 * - `sweeping`: the rows that the pass did not find are being removed.
 * - `full`: it holds the table's rows as they are at the stream's position.
 */
export type CopyPhase = 'waiting' | 'reading' | 'read' | 'sweeping' | 'full';

export interface CopyProgress {
  readonly phase: CopyPhase;
  /** Whether its cascades are published. A full copy stays trusted while it is read once more. */
  readonly trusted: boolean;
  /** Each row is stored with this number, so that rows from an earlier pass can be told apart. */
  readonly pass: number;
  /** The pass reads over rows from an earlier one, so a sweep must follow. */
  readonly sweeps?: boolean;
  /** The pass may have missed rows, so the table must be read again. */
  readonly again?: boolean;
  /** A cascade may have gone round a cycle through rows that were not stored yet, and left their children behind. */
  readonly unsure?: boolean;
  /** A cascade on the table went unpublished. */
  readonly missed?: boolean;
  /** How often in a row it was emptied, or a copy that it waits for was, while the table was owed a snapshot or a repair. */
  readonly setbacks?: number;
}

/** How the rows are stored. If any of it changes, other than by columns or keys that come and go, they are void. */
export interface CopyLayout {
  /** The key's columns, and what is hidden. */
  readonly shape: string;
  /** For each slot of a stored row, its column's name and storage. Null once that column is gone. */
  readonly slots: readonly (string | null)[];
  /** The excluded columns that have no slot. */
  readonly unstored: readonly string[];
  /** A digest for each indexed foreign key. Null once that key is gone. */
  readonly indexes: readonly (string | null)[];
  /** By collation, how the server that gave the indexed weights weighs a sample. */
  readonly samples: Readonly<Record<string, string>>;
}

export interface CopyRecord extends TableName, CopyLayout, CopyProgress {}

/** Why a copy may differ from its table: a user has asked for its rows anew, as after writes that were not logged. */
export interface CopyDoubt extends TableName {
  readonly cause: 'snapshot' | 'request';
}

export function readCopyRecord(state: Pick<State, 'get'>, table: TableName): CopyRecord | undefined {
  return state.get<CopyRecord>(PREFIX + tableId(table));
}

export function readCopyRecords(state: Pick<State, 'get' | 'keys'>): CopyRecord[] {
  return state.keys(PREFIX).flatMap((key) => state.get<CopyRecord>(key) ?? []);
}

export function writeCopyRecord(state: State, record: CopyRecord): void {
  setIfChanged(state, PREFIX + tableId(record), record);
}

export function deleteCopyRecord(state: State, table: TableName): void {
  state.delete(PREFIX + tableId(table));
}

/**
 * Whether the copy is emptied faster than it fills. The table is then read without it, and each cascade that is missed
 * meanwhile asks for another repair.
 */
export function isOutrun({ setbacks = 0, phase }: CopyProgress): boolean {
  return setbacks >= MAX_SETBACKS && phase !== 'full';
}

/** Whether snapshots and repairs of the table must wait: their chunks are exact only if its cascades are known. */
export function isCopyPending(state: Pick<State, 'get'>, table: TableName): boolean {
  const record = readCopyRecord(state, table);
  if (!record || isOutrun(record)) return false;
  return record.phase !== 'full' || readDoubts(state).some((doubt) => tableId(doubt) === tableId(table));
}

/** Has the table's copy compared with the table in the next step. It needs no open store. */
export function doubtCopy(state: State, { database, name }: TableName, cause: CopyDoubt['cause']): void {
  if (!readCopyRecord(state, { database, name })) return;
  state.set(DOUBTS_KEY, [...readDoubts(state), { database, name, cause }]);
}

export function readDoubts(state: Pick<State, 'get'>): readonly CopyDoubt[] {
  return state.get<CopyDoubt[]>(DOUBTS_KEY) ?? [];
}

export function clearDoubts(state: State): void {
  state.delete(DOUBTS_KEY);
}
