import type { RepairCause } from '../../model/repair.js';
import type { State } from '../../model/state.js';
import { tableId, type TableName } from '../../model/table.js';
import type { Findings } from './held-rows.js';

/** All of the repairs' state keys begin with this. */
export const REPAIR_PREFIX = 'repair_';
const PREFIX = `${REPAIR_PREFIX}pass_`;

/** What a pass is doing: reading what consumers hold, comparing the table with it, or deleting what is left over. */
export type PassStage = 'topic' | 'table' | 'deletes';

/** One table's unfinished repair, as it is stored. Its key ranges are stored apart, like a snapshot's. */
export interface PassRecord extends TableName {
  /** Names its part of the row store. A folder that does not know the id is from another pass. */
  readonly id: string;
  /** The generation of the table's mark at which it began. It repairs the causes up to that one. */
  readonly generation: number;
  readonly causes: readonly RepairCause[];
  /** A digest of the settings that shape the output. */
  readonly settings: string;
  /** A digest of the table's key, its hidden columns, and whether it has adopted records. The row store means nothing under others. */
  readonly identity: string;
  readonly stage: PassStage;
  /** The last batch of seen marks that the key ranges rely on. A row store that lacks it is behind them. */
  readonly seenThrough?: string;
  /** Set if rows were left unpublished until the old keys are deleted. */
  readonly deferred?: boolean;
  /** Set once it has deleted a key that consumers may take for one of the table's rows. All rows must then follow. */
  readonly rekeyed?: boolean;
  /** By partition: none of its deletes lies before this offset. Set with the first of them. */
  readonly deletesFrom?: readonly number[];
  /** Set when the deletes are done, and the table is read a second time. */
  readonly swept?: boolean;
  /** As the row store has them. They are kept here for the second read, which outlives the store. */
  readonly findings?: Findings;

  /** In offsets of the topic. */
  readonly recordsRead: number;
  readonly recordsTotal: number;
  readonly rows: number;
  readonly estimatedRows: number;
  /** How many rows it has corrected or added, and how many it has deleted. */
  readonly published: number;
  readonly deleted: number;
  readonly startedMs: number;
  /** An estimate for the present stage. */
  readonly secondsLeft?: number;
  /** The last failure. The pass is tried again. */
  readonly error?: string;
  /** Set when the pass has done all that it can. The table stays diverged, for this reason. */
  readonly stuck?: string;
}

export function readPass(state: Pick<State, 'get'>, table: TableName): PassRecord | undefined {
  return state.get<PassRecord>(passKey(table));
}

export function readPasses(state: Pick<State, 'get' | 'keys'>): PassRecord[] {
  return state.keys(PREFIX).flatMap((key) => state.get<PassRecord>(key) ?? []);
}

export function passKey(table: TableName): string {
  return PREFIX + tableId(table);
}

/** A view of the state in which a pass's key ranges have the names of a snapshot's, and so are sealed like them. */
export function rangesState(state: State): State {
  return {
    get: <T>(key: string) => state.get<T>(REPAIR_PREFIX + key),
    set: (key, value) => state.set(REPAIR_PREFIX + key, value),
    delete: (key) => state.delete(REPAIR_PREFIX + key),
    keys: (prefix) => state.keys(REPAIR_PREFIX + prefix).map((key) => key.slice(REPAIR_PREFIX.length)),
  };
}
