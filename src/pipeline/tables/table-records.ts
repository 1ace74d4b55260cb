import { setIfChanged, type State } from '../../model/state.js';
import { tableId, type TableName } from '../../model/table.js';
import { isKnownAbsent, listsAllTables } from '../../mysql/schema/table-definitions.js';
import { progressKey, snapshotMode, type Snapshots } from '../../mysql/snapshot/progress.js';
import { readMark } from './marks.js';
import {
  type TableAction,
  type TableEvent,
  type TableFacts,
  type TablePolicy,
  type TableState,
  transition,
} from './state-machine.js';

const PREFIX = 'table_';
/** Outlives the record of a dropped table whose rows consumers are meant to keep. */
const SPARED_PREFIX = 'spared_';

/** What a pipeline remembers of a table that it has captured, until the table is dropped. */
export interface TableRecord extends TableName {
  /** False while the settings leave it out. */
  readonly captured: boolean;
  /** Whether any of its rows was ever published. */
  readonly published: boolean;
  readonly snapshotted: boolean;
  /** Set if changes may have been published ahead of its first complete snapshot, which `verify` must allow. */
  readonly lateSnapshot?: boolean;
  /** See `TableHistory.spared`. */
  readonly spared?: true;
  /** Set once some of its rows have had a snapshot that others have not, which `verify` must allow too. */
  readonly unevenSnapshots?: boolean;
  /** When its last repair ended. `verify` allows for gaps between the events before that. */
  readonly repairedMs?: number;
  /** What the transforms did to it when it was last published. See `Encoder.fingerprintOf`. */
  readonly settings?: Readonly<Record<string, string>>;
  /** Whether its last `schema` event still holds. */
  readonly described: boolean;
  /** True while no table has this name, but consumers still hold the rows of the last one that did. */
  readonly renamedAway: boolean;
  /** Set while the table is dropped and its repair is owed. */
  readonly dropped?: boolean;
  /** The columns that it has lost, and whose values consumers may still hold. */
  readonly formerColumns?: readonly string[];
  /** Those of them whose values live on under another name. */
  readonly renamedColumns?: readonly (readonly [was: string, now: string])[];
}

/** Keeps each table's `TableState` in the stored state: in its record, and in its snapshot's progress. */
export class TableStates {
  constructor(
    private readonly state: State,
    private readonly snapshots: Pick<Snapshots, 'progressOf'>,
    private readonly policy: TablePolicy,
    private readonly factsOf: (table: TableName) => Omit<TableFacts, 'diverged'>,
  ) {}

  read(table: TableName): TableState {
    const record = readTableRecord(this.state, table);
    if (!record)
      return {
        phase: 'untracked',
        ...(this.state.get<true>(SPARED_PREFIX + tableId(table)) && { spared: true }),
      };
    const { published, snapshotted, lateSnapshot = false, spared } = record;
    const history = { published, snapshotted, lateSnapshot, ...(spared && { spared }) };
    const mode = snapshotMode(this.snapshots.progressOf(table));
    if (!record.captured) return { phase: 'excluded', history };
    if (record.dropped) return { phase: 'dropped', history };
    if (record.renamedAway) return { phase: 'missing', history, ...(mode && { mode }) };
    return mode ? { phase: 'snapshot', history, mode } : { phase: 'streaming', history };
  }

  /** Stores the table's next state. The caller must run the actions, which bring its snapshot in line. */
  apply(table: TableName, event: TableEvent): readonly TableAction[] {
    const diverged = readMark(this.state, table) !== undefined;
    const policy = { ...this.policy, ...this.factsOf(table), diverged };
    const { state: next, actions } = transition(this.read(table), event, policy);
    if (next.phase === 'untracked' && next.spared) this.state.set(SPARED_PREFIX + tableId(table), true);
    else this.state.delete(SPARED_PREFIX + tableId(table));
    if (next.phase === 'untracked') deleteTableRecord(this.state, table);
    else if (next.phase === 'excluded') updateTableRecord(this.state, table, { captured: false });
    else {
      const { published, snapshotted, lateSnapshot, spared } = next.history;
      const facts = { published, snapshotted, spared, ...(lateSnapshot && { lateSnapshot }) };
      updateTableRecord(this.state, table, {
        ...facts,
        captured: true,
        renamedAway: next.phase === 'missing',
        dropped: next.phase === 'dropped' || undefined,
      });
    }
    return actions;
  }

  /** For the events that report what has been done already, and so call for no action. */
  note(table: TableName, type: 'published' | 'snapshot-completed'): void {
    this.apply(table, { type });
  }
}

export function readTableRecords(state: State): TableRecord[] {
  return state.keys(PREFIX).flatMap((key) => state.get<TableRecord>(key) ?? []);
}

export function readTableRecord(state: State, table: TableName): TableRecord | undefined {
  return state.get<TableRecord>(PREFIX + tableId(table));
}

export function updateTableRecord(state: State, table: TableName, changes: Partial<TableRecord>): void {
  const { database, name } = table;
  const blank = {
    database,
    name,
    captured: true,
    published: false,
    snapshotted: false,
    described: false,
    renamedAway: false,
  };
  const stored = readTableRecord(state, table);
  const record: TableRecord = { ...blank, ...stored, ...changes };
  setIfChanged(state, PREFIX + tableId(table), record);
  if (record.snapshotted && !stored?.snapshotted) state.set(completedKey(table), true);
}

function deleteTableRecord(state: State, table: TableName): void {
  state.delete(PREFIX + tableId(table));
  const joined = `${table.database}_${table.name}`;
  const namesakes = [...joined.matchAll(/_/g)].map(({ index }) =>
    readTableRecord(state, { database: joined.slice(0, index), name: joined.slice(index + 1) }),
  );
  if (!namesakes.some((record) => record?.snapshotted)) state.delete(completedKey(table));
}

/** Deletes and gives the records that have outlived their table's DROP. It needs the stored schemas. */
export function forgetDroppedTables(state: State): TableRecord[] {
  if (!listsAllTables(state)) return [];
  const isOwed = (record: TableRecord) =>
    record.renamedAway || record.dropped || state.get(progressKey(record)) !== undefined;
  const dropped = readTableRecords(state).filter(
    (record) => record.captured && !isOwed(record) && isKnownAbsent(state, record),
  );
  for (const record of dropped) deleteTableRecord(state, record);
  return dropped;
}

/** The documented key is only a copy: two tables can share it, as a_b.c and a.b_c do. */
function completedKey({ database, name }: TableName): string {
  return `snapshot_completed_${database}_${name}`;
}
