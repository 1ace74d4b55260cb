// The tables by what the pipeline has stored, which holds whatever a command's own settings select.
import { readNameCase } from '../capture/name-case.js';
import { readTableRecords, type TableRecord } from '../capture/table-records.js';
import { Failure } from '../core/failure.js';
import type { State } from '../core/state.js';
import { fullName, type TableName } from '../core/table.js';
import { isKnownAbsent } from '../mysql/schema/registry.js';
import { quoteTable } from '../mysql/server/sql.js';
import { parseTableEntry } from '../mysql/server/table-entry.js';

const MAX_LISTED_TABLES = 20;

/** Without those that were dropped. */
export function capturedTables(state: State): TableRecord[] {
  return readTableRecords(state).filter((record) => record.captured && !isKnownAbsent(state, record));
}

/** The one that `table` or `database.table` names. Case counts as it does on the server. */
export function findCapturedTable(state: State, text: string): TableName {
  const captured = capturedTables(state).map(({ database, name }) => ({ database, name }));
  const entry = parseTableEntry(readNameCase(state) ? text.toLowerCase() : text);
  const found = captured.filter(
    ({ database, name }) =>
      entry?.table.exact === name && (!entry.database || entry.database.exact === database),
  );
  if (found.length === 1) return found[0];

  if (found.length > 1) {
    const message = `Several captured tables are called ${JSON.stringify(text)}.`;
    throw new Failure('setup', 'table-ambiguous', message, `Name one of ${listed(found)}.`);
  }
  throw new Failure(
    'setup',
    'table-not-captured',
    `The pipeline does not capture a table ${JSON.stringify(text)}. It captures ${listed(captured) || 'none yet'}.`,
    'Name one of those. To capture another, add it to MYSQL_TABLE and restart the service.',
  );
}

function listed(tables: readonly TableName[]): string {
  const spelled = (table: TableName): string =>
    /[.`*]/.test(table.database + table.name) ? quoteTable(table) : fullName(table);
  const more = tables.length > MAX_LISTED_TABLES ? ` and ${tables.length - MAX_LISTED_TABLES} more` : '';
  return tables.slice(0, MAX_LISTED_TABLES).map(spelled).join(', ') + more;
}
