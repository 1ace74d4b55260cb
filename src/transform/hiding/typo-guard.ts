import type { CheckResult } from '../../model/check-result.js';
import { Failure } from '../../model/errors.js';
import { setList, type State } from '../../model/state.js';
import { fullName, type Table, type TableName } from '../../model/table.js';
import { isWildcard } from '../column-list.js';
import type { ColumnRule } from './column-rules.js';
import type { HiddenColumns } from './hidden-columns.js';

const UNCHECKED_KEY = 'unchecked_columns';
const REMEDY = 'Correct it or remove it. For a column that is still to be added, write it with a *.';

/**
 * Refuses an entry of the column lists that has no `*` and matches no column, since a typo would publish the values.
 * An entry must match only once: if it stops matching later, its column was dropped.
 *
 * A start that knows no table cannot check the entries. They are stored as unchecked, so that a restart is no way
 * around the check, and each is checked before the first row of a table that it is meant for.
 */
export class TypoGuard {
  #unchecked: readonly ColumnRule[];

  constructor(
    private readonly hidden: HiddenColumns,
    private readonly singleTable: boolean,
    private readonly state: State | undefined,
  ) {
    const stored = state?.get<string[]>(UNCHECKED_KEY) ?? [];
    this.#unchecked = hidden.rules.hiding.filter(({ text }) => stored.includes(text));
  }

  /** Names each entry that matches nothing in the tables of a start. */
  check(tables: readonly Table[], settingsAreNew: boolean): CheckResult[] {
    const unmatched = this.#unmatched(this.hidden.rules.hiding, tables);
    const suspects = settingsAreNew ? unmatched.filter(({ text }) => !isWildcard(text)) : [];
    // Where the stream starts in the past, the lineage already has the columns that the catalog shows today.
    const deferred = tables.length === 0 ? suspects.filter((rule) => !this.hidden.knowsMatchFor(rule)) : [];
    this.#setUnchecked(unmatched.filter((rule) => deferred.includes(rule) || this.#unchecked.includes(rule)));

    const isRefused = (rule: ColumnRule): boolean =>
      tables.length > 0 && suspects.includes(rule) && !this.#unchecked.includes(rule);
    return unmatched.map((rule) => ({
      level: isRefused(rule) ? 'failure' : 'warning',
      code: 'unknown-column',
      message: unmatchedMessage(rule, 'a captured table'),
      remedy: REMEDY,
    }));
  }

  /** Takes the entries that match one of this table's columns as checked. True if there were any. */
  noteTable(table: Table): boolean {
    const count = this.#unchecked.length;
    if (count > 0) this.#setUnchecked(this.#unmatched(this.#unchecked, [table]));
    return this.#unchecked.length < count;
  }

  /** The error that stops this table's rows, if an entry that is meant for the table has never matched a column. */
  errorFor(table: TableName): Failure | undefined {
    const names = [table, ...this.hidden.formerNamesOf(table)];
    const rule = this.#unchecked.find((each) => this.singleTable || names.some((name) => each.matches(name)));
    if (!rule) return undefined;
    const message = unmatchedMessage(rule, JSON.stringify(fullName(table)));
    return new Failure('setup', 'unknown-column', message, REMEDY);
  }

  #unmatched(rules: readonly ColumnRule[], tables: readonly Table[]): ColumnRule[] {
    // An entry that names a column's earlier name still hides that column.
    const origins = this.hidden.origins();
    return rules.filter(
      (rule) =>
        !tables.some((table) => table.columns.some((column) => rule.matches(table, column.name))) &&
        !origins.some((origin) => rule.matches(origin, origin.column)),
    );
  }

  #setUnchecked(rules: readonly ColumnRule[]): void {
    this.#unchecked = rules;
    const texts = rules.map(({ text }) => text);
    if (this.state) setList(this.state, UNCHECKED_KEY, texts);
  }
}

function unmatchedMessage({ text, setting }: ColumnRule, table: string): string {
  return `${JSON.stringify(text)} in ${setting} matches no column of ${table}, so it hides nothing.`;
}
