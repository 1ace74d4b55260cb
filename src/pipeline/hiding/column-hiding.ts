import type { State } from '../../model/state.js';
import { tableId, type TableName } from '../../model/table.js';
import type { Statement } from '../../mysql/binlog/item.js';
import type { Connection } from '../../mysql/client/connection.js';
import type { ServerInfo } from '../../mysql/client/server-info.js';
import { listTables, type TableFilter } from '../../mysql/client/table-filter.js';
import type { Action } from '../../mysql/schema/actions.js';
import { readTables } from '../../mysql/schema/catalog.js';
import type { Clause, ColumnClause, Create } from '../../mysql/schema/ddl/command.js';
import { sessionOf } from '../../mysql/schema/ddl/session.js';
import { dimensions } from '../../mysql/schema/declared-column.js';
import { declaredInputs, readInputs } from '../../mysql/schema/expressions.js';
import type { SchemaTracker } from '../../mysql/schema/tracker.js';
import type { ColumnEdit, HiddenColumns } from '../../transform/hiding/hidden-columns.js';
import type { Creation, TracedColumn } from '../../transform/hiding/lineage.js';
import { hideByLaterNames } from './later-names.js';

/** These operations put one table's rows into another. */
const MOVES_ROWS = ['EXCHANGE PARTITION', 'CONVERT TABLE TO PARTITION'];
const GENERATED_KEY = /^.*\n {2}[`"]?my_row_id\b.* AUTO_INCREMENT\b/;

export interface ColumnHidingDeps {
  readonly hidden: HiddenColumns;
  readonly state: State;
  readonly filter: TableFilter;
  readonly mariadb: boolean;
  readonly lowerCaseNames: boolean;
  /** Undefined for a replay of files. */
  readonly source?: { readonly connection: Connection; readonly server: ServerInfo };
}

/** Makes hiding follow each column through the binlog's DDL, on captured tables and on all others. */
export class ColumnHiding {
  readonly #deps: ColumnHidingDeps;
  readonly #hidden: HiddenColumns;
  /** The names that the last statement freed. Publishing its events records them as taken, so the next one drops them. */
  #freed: TableName[] = [];

  constructor(deps: ColumnHidingDeps) {
    this.#deps = deps;
    this.#hidden = deps.hidden;
  }

  /**
   * Compares the tables at the stream's start with those that the state remembers.
   * @param afterGap Whether the stream has skipped a stretch of the binlog, with whatever DDL.
   */
  async start(schemas: SchemaTracker, afterGap: boolean): Promise<void> {
    const { source, state, filter } = this.#deps;
    const hidden = this.#hidden;
    if (!hidden.active) return;
    const tables = schemas.tables().flatMap((name) => schemas.get(name) ?? []);
    if (!source) return hidden.observeAll(tables);

    if (hidden.blank) {
      // The settings were written for today's columns, which may have had other names where the stream starts.
      const later = (await listTables(source.connection, filter)).filter((name) => !schemas.get(name));
      tables.push(...(await readTables(source.connection, source.server, later)));
      hidden.observeAll(tables);
      await hideByLaterNames({ hidden, state, filter, source });
    } else {
      await hideByLaterNames({ hidden, state, filter, source });
      const existing = new Set(schemas.tables().map(tableId));
      for (const name of hidden.tables())
        if (filter.matches(name) && !existing.has(tableId(name))) hidden.drop(name);
      hidden.observeAll(tables, afterGap ? 'unseen' : 'declared');
    }
    await followExpressions(hidden, source.connection, tables);
  }

  /** Call it before `SchemaTracker.apply`, which stores the labels of the statement's columns. */
  beforeStatement(schemas: SchemaTracker, statement: Statement): void {
    if (!this.#hidden.active) return;
    for (const name of this.#freed.splice(0)) this.#hidden.drop(name);
    const session = sessionOf(statement, this.#deps);
    const actions = schemas.actionsOf(statement);
    if (actions.some((action) => action.type === 'unlogged' && MOVES_ROWS.includes(action.operation))) {
      const moved = actions.flatMap((each) =>
        each.type === 'unlogged' || each.type === 'drop' ? each.name : [],
      );
      this.#hidden.exchange(moved[0], moved[moved.length - 1]);
    }
    // For CREATE TABLE ... SELECT, the server prints a CREATE TABLE of its own, unless the session logs statements.
    const selects = session.printed === true && !isPrintedForKey(statement);
    const creation = selects || actions.some(({ type }) => type === 'dml') ? 'selected' : 'declared';
    for (const action of actions) {
      this.#follow(action, creation);
      if (action.type === 'alter' || (action.type === 'create' && !action.like)) {
        this.#hidden.compute(action.name, declaredInputs(statement, session));
      }
    }
  }

  /** Call it after `SchemaTracker.apply`, with the captured tables that DDL has changed, before they are published. */
  async afterStatement(schemas: SchemaTracker, names: readonly TableName[]): Promise<void> {
    const { source } = this.#deps;
    if (!this.#hidden.active || names.length === 0) return;
    const existing = new Set(schemas.tables().map(tableId));
    this.#freed = names.filter((name) => !existing.has(tableId(name)));
    const tables = names.flatMap((name) => schemas.get(name) ?? []);
    for (const table of tables) this.#hidden.observe(table, 'declared');
    // A table from elsewhere brings expressions that no statement here has shown.
    if (source) await followExpressions(this.#hidden, source.connection, tables);
  }

  #follow(action: Action, creation: Creation): void {
    const hidden = this.#hidden;
    switch (action.type) {
      case 'create':
        return this.#create(action, creation);
      case 'alter':
        return hidden.alter(action.name, (action.clauses ?? []).flatMap(editsOf));
      case 'rename':
        return hidden.rename(action.name, action.to);
      case 'drop':
        return hidden.drop(action.name);
      case 'drop-database':
        for (const name of hidden.tables()) if (name.database === action.database) hidden.drop(name);
        return;
      default:
        return;
    }
  }

  #create({ name, like, clauses, ifNotExists }: Create, creation: Creation): void {
    const hidden = this.#hidden;
    // MySQL logs it also when the table was there.
    if (ifNotExists && hidden.exists(name)) return;
    if (like) return hidden.copy(like, name);
    const columns = clauses?.flatMap((clause) => (clause.type === 'column' ? traced(clause) : []));
    hidden.create(name, columns, creation);
  }
}

/** Hides the columns that the server computes from hidden ones, going by today's catalog. */
export async function followExpressions(
  hidden: HiddenColumns,
  connection: Connection,
  tables: readonly TableName[],
): Promise<void> {
  const hiding = tables.filter((table) => hidden.hidesAny(table));
  const inputs = await readInputs(connection, hiding);
  for (const table of hiding) hidden.compute(table, inputs.get(tableId(table)) ?? new Map());
}

/** With `sql_generate_invisible_primary_key`, MySQL prints a plain CREATE TABLE too, to show the key that it added. */
function isPrintedForKey({ sql }: Statement): boolean {
  const text = sql.toString('latin1');
  return GENERATED_KEY.test(text) && !text.endsWith(' START TRANSACTION');
}

function editsOf(clause: Clause): ColumnEdit[] {
  switch (clause.type) {
    case 'column':
      return [
        { was: clause.replaces?.toLowerCase(), now: traced(clause), moved: clause.after !== undefined },
      ];
    case 'rename-column':
      return [{ was: clause.name.toLowerCase(), now: { name: clause.to.toLowerCase() } }];
    case 'drop-column':
      return [{ was: clause.name.toLowerCase() }];
    default:
      return [];
  }
}

function traced({ column: { name, type, sizes } }: ColumnClause): TracedColumn {
  return { name: name.toLowerCase(), type, length: dimensions(type, sizes).length };
}
