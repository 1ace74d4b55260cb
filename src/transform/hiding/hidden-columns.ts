import type { Log } from '../../model/log.js';
import type { State } from '../../model/state.js';
import { fullName, type Table, tableId, type TableName } from '../../model/table.js';
import { type ColumnRule, type ColumnRules, strictest, type Treatment } from './column-rules.js';
import {
  blankLineage,
  type Creation,
  type ColumnName,
  columnName,
  columnOf,
  hasSameNames,
  type Lineage,
  nameOf,
  originals,
  originId,
  predecessors,
  type TracedTable,
  type TracedColumn,
  tracedColumns,
} from './lineage.js';
import type { MaskStyle } from './masks.js';

const PREFIX = 'lineage_';
/** A table that reuses a name, as in a restore from a dump, inherits from the last one. This many are remembered. */
const MAX_FORMER_TABLES = 200;

/** What an ALTER TABLE does to one column. An edit without `was` adds it, and one without `now` drops it. */
export interface ColumnEdit {
  readonly was?: string;
  readonly now?: TracedColumn;
  readonly moved?: boolean;
}

/**
 * Says which columns are hidden: those that the settings name, and those that got their values from one of these.
 * The state holds only where values came from, so today's settings decide whether and how they are hidden.
 */
export class HiddenColumns {
  readonly rules: ColumnRules;
  readonly #log: Log;
  readonly #state: State | undefined;
  readonly #tables = new Map<string, TracedTable>();
  readonly #listeners: ((table: TableName) => void)[] = [];
  #lastDeparture = 0;

  constructor(rules: ColumnRules, log: Log, state?: State) {
    this.rules = rules;
    this.#log = log;
    this.#state = state;
    for (const lineage of state?.keys(PREFIX).flatMap((key) => state.get<Lineage>(key) ?? []) ?? []) {
      this.#tables.set(tableId(lineage), this.#traceTable(lineage));
      this.#lastDeparture = Math.max(this.#lastDeparture, lineage.left ?? 0);
    }
    this.#followSettings();
  }

  /** False for a pipeline that has never hidden anything, which then stores nothing either. */
  get active(): boolean {
    return !this.rules.empty || !this.blank;
  }

  /** True until the first table has been observed. */
  get blank(): boolean {
    return this.#tables.size === 0;
  }

  /** The tables that are taken to exist. */
  tables(): TableName[] {
    return this.#all().flatMap(({ lineage }) => (lineage.left ? [] : nameOf(lineage)));
  }

  /** Every name under which the settings hid a column that is still followed. */
  origins(): ColumnName[] {
    return this.#all().flatMap(({ lineage }) => {
      const inherited = lineage.columns.flatMap(({ from = [] }) => from);
      const byTable = lineage.formerly.flatMap((table) =>
        lineage.columns.map(({ name }) => columnName(table, name)),
      );
      return [...inherited, ...byTable];
    });
  }

  /** The listener is called with each table whose set of hidden columns may have changed. */
  onChange(listener: (table: TableName) => void): void {
    this.#listeners.push(listener);
  }

  treatmentOf(table: TableName, column: string): Treatment {
    if (this.rules.reveals(table, column)) return this.rules.treatmentOf(table, column);
    return this.#treatmentFor(this.#originsOf(this.lineageOf(table), column.toLowerCase()), table);
  }

  /** The style of a masked column: that of its own entry, or else of the column that it got its values from. */
  maskStyleOf(table: TableName, column: string): MaskStyle | undefined {
    const names = [
      columnName(table, column),
      ...this.#originsOf(this.lineageOf(table), column.toLowerCase()),
    ];
    const rules = names.map((name) => this.rules.ruleFor(name, name.column));
    return rules.find((rule) => rule?.treatment === 'masked')?.style;
  }

  lineageOf(table: TableName): Lineage {
    return this.#tables.get(tableId(table))?.lineage ?? blankLineage(table);
  }

  exists(table: TableName): boolean {
    return this.#tables.has(tableId(table)) && !this.lineageOf(table).left;
  }

  /** The table's earlier names and templates that an entry names. Such an entry holds for this table too. */
  formerNamesOf(table: TableName): readonly TableName[] {
    return this.lineageOf(table).formerly;
  }

  hidesAny(table: TableName): boolean {
    return (this.#tables.get(tableId(table))?.hidden.length ?? 0) > 0;
  }

  /** Whether the entry matches a column of any table that is followed. */
  knowsMatchFor(rule: ColumnRule): boolean {
    return this.#all().some(({ lineage }) => lineage.columns.some(({ name }) => rule.matches(lineage, name)));
  }

  /** Whether a statement may hold a hidden value: in a default, a label, a check or a partition's bounds. */
  mayLeak(table: Table, ddl: string): boolean {
    const words = wordsOf(ddl.toLowerCase().replace(/\/\*m?!\d*/g, ' '));
    const columns = [...table.columns, ...this.lineageOf(table).columns].map(({ name }) =>
      name.toLowerCase(),
    );
    const isHidden = (name: string): boolean => this.treatmentOf(table, name) !== 'plain';
    const hidden = columns.filter(isHidden);
    return (
      hidden.some((name) => words.includes(wordsOf(name))) ||
      (hidden.length > 0 && words.includes(' partition ')) ||
      [...new Set(words.trim().split(' '))].some(isHidden)
    );
  }

  /** Observes the tables of a start. The settings were written for those of the first start, so they inherit nothing. */
  observeAll(tables: readonly Table[], creation: Creation = 'declared'): void {
    const first = this.blank;
    // A table may be a copy of what a known one was before, or of what it has become. So the known ones go first.
    const earlier = this.#all();
    const isKnown = (table: Table): boolean => this.#tables.has(tableId(table));
    for (const table of tables.filter(isKnown)) this.observe(table, 'declared', earlier);
    for (const table of tables.filter((each) => !isKnown(each)))
      this.observe(table, first ? undefined : creation, earlier);
  }

  /**
   * Hides columns, and their copies, by the entries for the names that they will have.
   * @param successors The later name, by the `originId` of the present one.
   */
  addLaterNames(successors: ReadonlyMap<string, ColumnName>): void {
    for (const { lineage } of successors.size > 0 ? this.#all() : []) {
      const columns = lineage.columns.map((column) => {
        const names = [columnName(lineage, column.name), ...(column.from ?? [])];
        return this.#withOrigins(
          column,
          names.flatMap((name) => successors.get(originId(name)) ?? []),
        );
      });
      this.#store({ ...lineage, columns });
    }
  }

  /** Observes a table that is about to be published, and warns of the columns that have become hidden in it. */
  notePublished(table: Table): void {
    if (!this.active) return;
    this.observe(table, 'declared');
    const lineage = this.lineageOf(table);
    const inherited = table.columns
      .map(({ name }) => name)
      .filter((name) => this.treatmentOf(table, name) !== this.rules.treatmentOf(table, name));
    const columns = inherited.filter((name) => !lineage.announced?.includes(name));
    this.#store({ ...lineage, announced: inherited.length > 0 ? inherited : undefined });
    if (columns.length === 0) return;
    const origins = columns
      .flatMap((name) => this.#originsOf(lineage, name.toLowerCase()))
      .map((origin) => `${fullName(origin)}.${origin.column}`);
    this.#log.warn(
      { warning: 'hidden-column-renamed', table: fullName(table), columns },
      `The columns ${JSON.stringify(columns)} of ${JSON.stringify(fullName(table))} are hidden, because they may hold values of ` +
        `${JSON.stringify([...new Set(origins)])}. To publish one as it is, add it to MYSQL_REVEAL_COLUMNS.`,
    );
  }

  /** Follows CREATE TABLE. `columns` is undefined if the statement does not show them. */
  create(table: TableName, columns: readonly TracedColumn[] | undefined, creation: Creation): void {
    const created: Lineage = { ...blankLineage(table), ...(columns && { columns, known: 'order' }) };
    if (columns) this.#takeName(this.#inherit(created, originals(created, creation, this.#all())));
    else if (creation === 'selected') this.#takeName({ ...created, selected: true }, true);
    else this.#takeName(created);
  }

  /** Follows CREATE TABLE ... LIKE. */
  copy(template: TableName, to: TableName): void {
    const lineage = this.lineageOf(template);
    const columns = lineage.columns.map((column) =>
      this.#withOrigins(column, this.#originsOf(lineage, column.name)),
    );
    const formerly = this.#formerNames([...lineage.formerly, nameOf(template)]);
    this.#takeName(
      { ...nameOf(to), formerly, columns, known: lineage.known, selected: lineage.selected },
      this.#tables.has(tableId(template)),
    );
  }

  rename(table: TableName, to: TableName): void {
    this.copy(table, to);
    this.drop(table);
  }

  drop(table: TableName): void {
    const source = this.#tables.get(tableId(table));
    if (!source || source.lineage.left) return;
    if (!concernsHiding(source)) return this.#forget(table);
    this.#store({ ...source.lineage, left: ++this.#lastDeparture });
    const former = this.#all().filter(({ lineage }) => lineage.left);
    former.sort((a, b) => (b.lineage.left ?? 0) - (a.lineage.left ?? 0));
    for (const { lineage } of former.slice(MAX_FORMER_TABLES)) this.#forget(lineage);
  }

  /** Follows one ALTER TABLE. All its edits name the columns as they were before it, so two can swap names. */
  alter(table: TableName, edits: readonly ColumnEdit[]): void {
    const before = this.lineageOf(table);
    const outcome = ({ was, now }: ColumnEdit): TracedColumn[] => {
      if (!now) return [];
      const origins = was === undefined ? [] : this.#originsOf(before, was);
      const old = was === undefined ? undefined : columnOf(before, was);
      return [was === now.name ? { ...old, ...now } : this.#withOrigins({ ...old, ...now }, origins)];
    };
    const edited = before.columns.flatMap((column) => {
      const own = edits.filter(({ was }) => was === column.name);
      return own.length > 0 ? own.flatMap(outcome) : [column];
    });
    const added = edits.filter(({ was }) => was === undefined || !columnOf(before, was)).flatMap(outcome);
    // IF EXISTS and IF NOT EXISTS can give a name twice. It then keeps the origins of both.
    const columns = new Map<string, TracedColumn>();
    for (const column of [...edited, ...added]) {
      const twin = columns.get(column.name);
      columns.set(column.name, twin ? this.#withOrigins(twin, column.from ?? []) : column);
    }
    const reordered = before.known === 'order' && edits.some(({ moved }) => moved);
    this.#storeIfRelevant({
      ...before,
      columns: [...columns.values()],
      known: reordered ? 'names' : before.known,
    });
  }

  /** Follows a move of rows between two tables with the same columns, as by EXCHANGE PARTITION. */
  exchange(one: TableName, other: TableName): void {
    const pair = [one, other].map((table) => this.lineageOf(table));
    pair.forEach((lineage, i) => {
      const donor = pair[1 - i];
      const columns = [...lineage.columns, ...donor.columns.filter(({ name }) => !columnOf(lineage, name))];
      this.#storeIfRelevant({
        ...lineage,
        formerly: this.#formerNames([...lineage.formerly, ...donor.formerly, nameOf(donor)]),
        columns: columns.map((column) => this.#withOrigins(column, this.#originsOf(donor, column.name))),
      });
    });
  }

  /**
   * Hides the columns that the server computes from hidden ones.
   * @param inputs For each computed column, the names in its expression.
   */
  compute(table: TableName, inputs: ReadonlyMap<string, readonly string[]>): void {
    let lineage = this.lineageOf(table);
    // One computed column can read another.
    for (let left = inputs.size; left > 0; left--) {
      const known = lineage;
      const originsOf = (name: string): ColumnName[] =>
        known.known === 'part' || columnOf(known, name) ? this.#originsOf(known, name) : [];
      const columns = known.columns.map((column) =>
        this.#withOrigins(column, (inputs.get(column.name) ?? []).flatMap(originsOf)),
      );
      if (JSON.stringify(columns) === JSON.stringify(known.columns)) break;
      lineage = { ...known, columns };
    }
    this.#storeIfRelevant(lineage);
  }

  /**
   * Compares a table's real columns with those that the DDL so far predicts, and guesses the origins of any that
   * differ. Without `creation`, the table is taken to be no copy of another.
   */
  observe(table: Table, creation: Creation | undefined, earlier: readonly TracedTable[] = []): void {
    if (!this.active) return;
    const before = this.lineageOf(table);
    const columns = tracedColumns(table);
    let seen: Lineage = { ...before, columns, known: 'order', left: undefined, selected: undefined };
    const expected = before.known !== 'part' && hasSameNames(before, seen);
    if (before.selected) seen = this.#inherit(seen, originals(seen, 'selected', this.#all()));
    else if (creation && !expected)
      seen = this.#inherit(seen, originals(seen, creation, [...new Set([...earlier, ...this.#all()])]));
    const guessed = this.#inherit(seen, predecessors(this.#traceTable(before), { ...seen, columns }));
    // A column keeps the origins that it had, also those that the settings no longer hide.
    const kept = guessed.columns.map((column) =>
      this.#withOrigins(column, columnOf(before, column.name)?.from ?? []),
    );
    this.#store({ ...guessed, columns: kept });
  }

  /** Records a table under a new name. It may be that name's last table, rebuilt in a way that the binlog does not show. */
  #takeName(lineage: Lineage, followed = false): void {
    const last = this.#tables.get(tableId(lineage));
    if (!last || !concernsHiding(last)) {
      if (followed || concernsHiding(this.#traceTable(lineage))) this.#store(lineage);
      else this.#forget(lineage);
      return;
    }
    const formerly = this.#formerNames([...lineage.formerly, ...last.lineage.formerly]);
    const successor = { ...lineage, formerly, announced: last.lineage.announced };
    if (lineage.known !== 'part') return this.#store(this.#inherit(successor, predecessors(last, lineage)));
    // The last table's columns stand in until the real ones are seen, and are compared with them then.
    const assumed = last.lineage.columns.map((column) =>
      this.#withOrigins(column, columnOf(lineage, column.name)?.from ?? []),
    );
    const others = lineage.columns.filter(({ name }) => !columnOf(last.lineage, name));
    this.#store({ ...successor, columns: [...assumed, ...others], known: last.lineage.known });
  }

  /** If an entry was replaced by a column's new name, the copies made under the old name stay hidden. */
  #followSettings(): void {
    const successors = new Map<string, ColumnName>();
    for (const { lineage } of this.#all()) {
      for (const { name, from = [] } of lineage.columns) {
        if (from.length === 0 || this.rules.treatmentOf(lineage, name) === 'plain') continue;
        const unlisted = from.filter((origin) => this.#treatmentFor([origin]) === 'plain');
        for (const origin of unlisted) successors.set(originId(origin), columnName(lineage, name));
      }
    }
    for (const { lineage } of successors.size > 0 ? this.#all() : []) {
      const columns = lineage.columns.map((column) => {
        const others =
          column.from?.map(originId).filter((id) => id !== originId(columnName(lineage, column.name))) ?? [];
        return this.#withOrigins(
          column,
          others.flatMap((id) => successors.get(id) ?? []),
        );
      });
      this.#store({ ...lineage, columns });
    }
  }

  #originsOf(lineage: Lineage, column: string): ColumnName[] {
    const names = [...lineage.formerly, lineage].map((table) => columnName(table, column));
    const listed = names.filter((name) => this.#treatmentFor([name]) !== 'plain');
    return this.#distinct([...(columnOf(lineage, column)?.from ?? []), ...listed]);
  }

  #treatmentFor(origins: readonly ColumnName[], holder?: TableName): Treatment {
    return strictest(origins.map((origin) => this.rules.treatmentOf(origin, origin.column, holder)));
  }

  #inherit(lineage: Lineage, sourcesOf: (column: TracedColumn) => TracedColumn[]): Lineage {
    const columns = lineage.columns.map((column) =>
      this.#withOrigins(
        column,
        sourcesOf(column).flatMap(({ from = [] }) => from),
      ),
    );
    return { ...lineage, columns };
  }

  #withOrigins(column: TracedColumn, origins: readonly ColumnName[]): TracedColumn {
    return origins.length === 0
      ? column
      : { ...column, from: this.#distinct([...(column.from ?? []), ...origins]) };
  }

  /** Keeps one of the names that the same entries match, so that the state does not grow as a table is rotated. */
  #distinct(origins: readonly ColumnName[]): ColumnName[] {
    return firstOfEach(origins, (origin) => this.rules.entriesFor(origin, origin.column) || originId(origin));
  }

  #formerNames(tables: readonly TableName[]): TableName[] {
    const named = tables.filter((table) => this.rules.entriesFor(table));
    return firstOfEach(named, (table) => this.rules.entriesFor(table));
  }

  #traceTable(lineage: Lineage): TracedTable {
    const traced = lineage.columns.map((column) => ({
      ...column,
      from: this.#originsOf(lineage, column.name),
    }));
    return { lineage, hidden: traced.filter(({ from }) => this.#treatmentFor(from) !== 'plain') };
  }

  #all(): TracedTable[] {
    return [...this.#tables.values()];
  }

  /** A table that is not captured is followed only once it has something to hide. */
  #storeIfRelevant(lineage: Lineage): void {
    if (this.#tables.has(tableId(lineage)) || concernsHiding(this.#traceTable(lineage))) this.#store(lineage);
  }

  #store(lineage: Lineage): void {
    const id = tableId(lineage);
    const before = this.lineageOf(lineage);
    if (this.#tables.has(id) && JSON.stringify(before) === JSON.stringify(lineage)) return;
    this.#tables.set(id, this.#traceTable(lineage));
    this.#state?.set(PREFIX + id, lineage);
    if (inheritanceOf(before) !== inheritanceOf(lineage))
      for (const listener of this.#listeners) listener(lineage);
  }

  #forget(table: TableName): void {
    if (this.#tables.delete(tableId(table))) this.#state?.delete(PREFIX + tableId(table));
  }
}

function concernsHiding({ lineage, hidden }: TracedTable): boolean {
  return hidden.length > 0 || lineage.formerly.length > 0 || lineage.columns.some(({ from }) => from);
}

function inheritanceOf({ formerly, columns }: Lineage): string {
  return JSON.stringify([formerly, columns.flatMap(({ name, from }) => (from ? [[name, from]] : []))]);
}

function firstOfEach<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  const keys = items.map(keyOf);
  return items.filter((_, i) => keys.indexOf(keys[i]) === i);
}

/** Reduces a text to its words between single spaces, so that it makes no difference how a name is quoted. */
function wordsOf(text: string): string {
  return ` ${text} `.replace(/[^\p{L}\p{N}_$]+/gu, ' ');
}
