// A user who renames a column while the service is down may also change its entry to the new name. The column is then
// listed under a name that it gets only further on in the binlog, and must be hidden under the one that it still has.
import { setList, type State } from '../../model/state.js';
import { type Table, tableId, type TableName } from '../../model/table.js';
import type { Connection } from '../../mysql/client/connection.js';
import type { ServerInfo } from '../../mysql/client/server-info.js';
import { listTables, type TableFilter } from '../../mysql/client/table-filter.js';
import { readTables } from '../../mysql/schema/catalog.js';
import { patternOf } from '../../transform/column-list.js';
import type { ColumnRule } from '../../transform/hiding/column-rules.js';
import type { HiddenColumns } from '../../transform/hiding/hidden-columns.js';
import {
  blankLineage,
  type ColumnName,
  columnName,
  earlierNames,
  originId,
  tracedColumns,
} from '../../transform/hiding/lineage.js';

/** The entries of the column lists that the last start from a server had. */
const ENTRIES_KEY = 'hiding_entries';

export interface LaterNamesDeps {
  readonly hidden: HiddenColumns;
  readonly state: State;
  readonly filter: TableFilter;
  readonly source: { readonly connection: Connection; readonly server: ServerInfo };
}

/** Compares the followed tables with today's catalog, and hides each column that is listed under its name there. */
export async function hideByLaterNames({ hidden, state, filter, source }: LaterNamesDeps): Promise<void> {
  const rules = rulesAhead(hidden, state);
  if (rules.length > 0) {
    const listed = await listTables(source.connection, filter);
    const named = listed.filter((name) =>
      rules.some(
        (rule) => !rule.text.includes('.') || patternOf(rule.text) !== undefined || rule.matches(name),
      ),
    );
    const ids = new Set(listed.map(tableId));
    const gone = hidden.tables().filter((name) => filter.matches(name) && !ids.has(tableId(name)));
    const today = await readTables(source.connection, source.server, named);
    hidden.addLaterNames(laterNames(hidden, rules, today, gone));
  }
  const entries = hidden.rules.hiding.map(({ text }) => text);
  setList(state, ENTRIES_KEY, entries);
}

/**
 * The entries that match no followed column, and all new ones. A match in one table, such as a shard that was migrated
 * first, says nothing of the others.
 */
function rulesAhead(hidden: HiddenColumns, state: State): ColumnRule[] {
  const origins = hidden.origins();
  const lastEntries = state.get<string[]>(ENTRIES_KEY) ?? [];
  const isMatched = (rule: ColumnRule): boolean =>
    hidden.knowsMatchFor(rule) || origins.some((origin) => rule.matches(origin, origin.column));
  return hidden.rules.hiding.filter((rule) => !lastEntries.includes(rule.text) || !isMatched(rule));
}

/** @param gone The followed tables that the catalog lacks. Any of them may have become one that is new in it. */
function laterNames(
  hidden: HiddenColumns,
  rules: readonly ColumnRule[],
  today: readonly Table[],
  gone: readonly TableName[],
): Map<string, ColumnName> {
  const successors = new Map<string, ColumnName>();
  for (const table of today) {
    const after = { ...blankLineage(table), columns: tracedColumns(table) };
    const listed = after.columns.filter(({ name }) => rules.some((rule) => rule.matches(table, name)));
    for (const column of listed) {
      for (const before of hidden.exists(table) ? [table] : gone) {
        for (const { name } of earlierNames(hidden.lineageOf(before), after, column)) {
          if (before !== table || name !== column.name)
            successors.set(originId(columnName(before, name)), columnName(table, column.name));
        }
      }
    }
  }
  return successors;
}
