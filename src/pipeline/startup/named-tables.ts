// A table that MYSQL_TABLE spells out must exist when it is first named, so that a misspelling is refused. Once the
// pipeline has met it, it may be dropped or renamed like any other, and a restart must not fail for that.
import type { CheckResult } from '../../model/check-result.js';
import { setList, type State } from '../../model/state.js';
import { fullName, tableId, type TableName } from '../../model/table.js';
import { readTableRecord } from '../tables/table-records.js';

/** A dropped table has no record, so this is all that remains of it. */
const KEY = 'named_tables';

/** Call it in an attempt whose checks have passed. */
export function noteNamedTables(state: State, named: readonly TableName[]): void {
  setList(state, KEY, named.map(tableId));
}

/** Whether the state may show that this failure is none. */
export function isAbsentTable({ code, tables }: CheckResult): boolean {
  return code === 'table-missing' && tables !== undefined;
}

/** Turns the failure for each absent table that the pipeline has met before into a warning. */
export function allowKnownTables(results: readonly CheckResult[], state: State): CheckResult[] {
  const named = new Set(state.get<string[]>(KEY));
  return results.map((result) => {
    const table = isAbsentTable(result) ? result.tables?.at(0) : undefined;
    if (!table || !(named.has(tableId(table)) || readTableRecord(state, table))) return result;
    return {
      ...result,
      level: 'warning',
      message: `The table ${fullName(table)} has been dropped or renamed. A table that takes its name will be captured.`,
      remedy: 'If it is gone for good, take it out of MYSQL_TABLE.',
    };
  });
}
