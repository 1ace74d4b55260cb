// Where a table's columns got their values from, and the guesses that stand in when the binlog does not say.
import { type Table, tableId, type TableName } from '../../model/table.js';

/** Column names are in lower case throughout this file. */
export interface ColumnName extends TableName {
  readonly column: string;
}

export interface TracedColumn {
  readonly name: string;
  readonly type?: string;
  readonly length?: number;
  /** The hidden columns whose values it may hold, under the names by which the settings hid them. */
  readonly from?: readonly ColumnName[];
}

/** What the state holds of a table. */
export interface Lineage extends TableName {
  /** Its earlier names and its templates, if the settings name them. Their entries hold for it too. */
  readonly formerly: readonly TableName[];
  readonly columns: readonly TracedColumn[];
  /** Whether `columns` are all of them in their order, all in any order, or only a part. */
  readonly known: 'order' | 'names' | 'part';
  /** Set from a CREATE TABLE ... SELECT that did not list the columns until they are seen. */
  readonly selected?: boolean;
  /** Set once the table is dropped or renamed. The number orders such tables: the higher, the more recent. */
  readonly left?: number;
  /** The columns with inherited hiding that a warning has named already. */
  readonly announced?: readonly string[];
}

/** A table's hidden columns, each with all its origins in `from`. */
export interface TracedTable {
  readonly lineage: Lineage;
  readonly hidden: readonly TracedColumn[];
}

/**
 * How a table was made, where the binlog names no template. `selected` is CREATE TABLE ... SELECT, of which
 * only the resulting columns are logged. `unseen` is any way at all, in a stretch of the binlog that was skipped.
 */
export type Creation = 'declared' | 'selected' | 'unseen';

export function originId({ database, name, column }: ColumnName): string {
  return JSON.stringify([database, name, column]);
}

export function columnOf({ columns }: Lineage, name: string): TracedColumn | undefined {
  return columns.find((column) => column.name === name);
}

export function hasSameNames(a: Lineage, b: Lineage): boolean {
  return a.columns.length === b.columns.length && isWithin(a, b);
}

/**
 * Guesses, for each column of a table that was changed or replaced in an unknown way, which of the table's earlier
 * hidden columns it may be.
 */
export function predecessors({ lineage: before, hidden }: TracedTable, after: Lineage) {
  const carried = new Set(after.columns.flatMap(({ from = [] }) => from.map(originId)));
  const untraced = hidden.filter(({ from = [] }) => !from.every((origin) => carried.has(originId(origin))));
  const ordered = before.known === 'order' && after.known === 'order';
  const sameWidth = before.columns.length === after.columns.length;
  return (column: TracedColumn): TracedColumn[] =>
    untraced.filter((old) => {
      if (old.name === column.name) return true;
      const earlier = columnOf(before, column.name);
      const namesake = columnOf(after, old.name);
      if (!earlier && !namesake) return true;
      // Two columns can swap their names, so that none is gone. Each then keeps its place or its type.
      const inItsPlace = ordered && placeIn(before, old) === placeIn(after, column);
      if (inItsPlace && column.type === old.type && (sameWidth || !earlier)) return true;
      const hasItsType = (each: TracedColumn | undefined) =>
        each?.type === old.type && each?.length === old.length;
      return old.type !== undefined && hasItsType(column) && !hasItsType(earlier) && !hasItsType(namesake);
    });
}

/**
 * Guesses, for each column of a new table, which hidden columns of other tables it may be a copy of.
 * @param all Every table that is known, with or without hidden columns.
 */
export function originals(table: Lineage, creation: Creation, all: readonly TracedTable[]) {
  const hiding = all.filter(({ hidden }) => hidden.length > 0);
  if (creation === 'declared') {
    const models = hiding
      .filter(({ lineage }) => isModelledOn(table, lineage))
      .flatMap(({ hidden }) => hidden);
    return (column: TracedColumn): TracedColumn[] => models.filter(({ name }) => name === column.name);
  }
  // A whole copy of one table is no copy of another that merely has a column of the same name.
  const hasTwin = all.some(({ lineage }) => hasSameNames(table, lineage));
  const sources = hiding.filter(({ lineage }) => !hasTwin || isWithin(table, lineage));
  return (column: TracedColumn): TracedColumn[] => {
    const namesakes = all.flatMap(({ lineage }) => columnOf(lineage, column.name) ?? []);
    // A name that no table has may be an alias, or a new name, for any hidden column whose values fit.
    const isNew = namesakes.length === 0;
    const candidates = sources.flatMap(({ lineage, hidden }) => {
      const mayBeAlias = isNew && (creation === 'selected' || lineage.left !== undefined);
      return hidden.filter((old) => old.name === column.name || (mayBeAlias && canHold(column, old)));
    });
    // A copy keeps its type and length. If no column of this name has them, the name is an alias after all.
    const isRetyped = column.length !== undefined && !namesakes.some((each) => hasSameType(each, column));
    if (creation !== 'selected' || isNew || !isRetyped) return candidates;
    return [
      ...candidates,
      ...hiding.flatMap(({ hidden }) => hidden.filter((old) => hasSameType(old, column))),
    ];
  };
}

/** Guesses which columns of `before`, the same table or a renamed one, may have become this column of `after`. */
export function earlierNames(before: Lineage, after: Lineage, column: TracedColumn): TracedColumn[] {
  const namesake = columnOf(before, column.name);
  if (namesake) return [namesake];
  if (tableId(before) !== tableId(after)) return [];
  const gone = before.columns.filter(({ name }) => !columnOf(after, name));
  const inItsPlace = gone.filter((old) => placeIn(before, old) === placeIn(after, column));
  return inItsPlace.length > 0 ? inItsPlace : gone.filter((old) => canHold(column, old));
}

/**
 * Whether the table has the model's columns. With a name such as `users_archive` or `_users_new` for the model
 * `users`, a subset or a superset of them counts too.
 */
function isModelledOn(table: Lineage, model: Lineage): boolean {
  if (!`_${table.name}_`.includes(`_${model.name}_`)) return hasSameNames(table, model);
  return isWithin(table, model) || isWithin(model, table);
}

function placeIn({ columns }: Lineage, column: TracedColumn): number {
  return columns.findIndex(({ name }) => name === column.name);
}

function isWithin(part: Lineage, whole: Lineage): boolean {
  return part.columns.every(({ name }) => columnOf(whole, name));
}

function hasSameType(a: TracedColumn, b: TracedColumn): boolean {
  return a.type === b.type && a.length === b.length;
}

function canHold(column: TracedColumn, original: TracedColumn): boolean {
  // A string function makes a VARCHAR of a CHAR.
  const family = ({ type }: TracedColumn) => type?.replace(/^var/, '');
  return family(column) === family(original) && (column.length ?? Infinity) >= (original.length ?? 0);
}

export function nameOf({ database, name }: TableName): TableName {
  return { database, name };
}

export function columnName(table: TableName, column: string): ColumnName {
  return { ...nameOf(table), column };
}

export function tracedColumns({ columns }: Table): TracedColumn[] {
  return columns.map(({ name, type, length }) => ({ name: name.toLowerCase(), type, length }));
}

export function blankLineage(table: TableName): Lineage {
  return { ...nameOf(table), formerly: [], columns: [], known: 'part' };
}
