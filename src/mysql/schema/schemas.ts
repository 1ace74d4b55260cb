import type { Origin, RowChange } from '../../core/change.js';
import type { Log } from '../../core/log.js';
import type { State } from '../../core/state.js';
import { fullName, type Table, type TableName, tableId } from '../../core/table.js';
import type { RawRows, Statement, TableMap } from '../binlog/piece.js';
import type { TableSelection } from '../server/options.js';
import { comparePositions, type Position, positionText } from '../server/position.js';
import { listTables, type TableFilter } from '../server/table-filter.js';
import { assumedPrintStyle, type PrintStyle, readPrintStyle } from '../values/print-style.js';
import type { RowDecoder } from '../values/row-decoder.js';
import type { CellRow } from '../values/row.js';
import { decoderFor } from './decoders.js';
import { foldName } from './definition.js';
import type { Effect } from './effect.js';
import { Execution } from './execution.js';
import { lookAhead, type Reading, type SchemaSource } from './lookahead.js';
import { Registry, STATE_PREFIX } from './registry.js';
import type { Command } from './sql/command.js';
import { parseStatement } from './sql/parse.js';
import { sessionOf } from './sql/session.js';
import { decodeSql } from './sql/tokenizer.js';

export type { Effect } from './effect.js';

interface SchemaOptions {
  readonly state: State;
  readonly filter: TableFilter;
  readonly log: Log;
  readonly mariadb: boolean;
  readonly lowerCaseNames: boolean;
  /** Undefined for a replay of files. */
  readonly source?: SchemaSource;
  /** The filter's settings. While they stay the same, a table that the state lacks is known to be a new one. */
  readonly selection?: TableSelection;
}

const SELECTION_KEY = `${STATE_PREFIX}selection`;
/** In an event's header: the statement used a temporary table, or something else of its own session. */
const THREAD_SPECIFIC = 0x4;
const HIDDEN_BY_TEMPORARY = ['alter', 'rename', 'truncate', 'unlogged'];

/** The captured tables' columns at the stream's position. Every statement must pass through `apply`, in order. */
export class Schemas {
  readonly #options: SchemaOptions & { readonly style: PrintStyle };
  readonly #registry: Registry;
  /** Readings that hold only further on. Never stored: their positions mean nothing on another server. */
  readonly #waiting = new Map<string, Reading>();
  #decoders = new WeakMap<TableMap, RowDecoder | null>();

  private constructor(options: SchemaOptions, style: PrintStyle) {
    this.#options = { ...options, style };
    this.#registry = new Registry(options.state, options.filter);
  }

  /** Captured tables that the state does not explain come from the catalog. */
  static async open(options: SchemaOptions): Promise<Schemas> {
    const { state, source, filter } = options;
    const style = source
      ? await readPrintStyle(source.connection, source.server)
      : assumedPrintStyle(options.mariadb);
    const schemas = new Schemas(options, style);
    for (const name of schemas.tables()) schemas.#warnOfLabels(name);
    if (!source) return schemas;
    const previous = state.get<string>(SELECTION_KEY);
    const selection = options.selection ? JSON.stringify(options.selection) : '';
    const listed = await listTables(source.connection, filter);
    const names = [...listed, ...schemas.tables()].filter((name) => !schemas.get(name));
    if (names.length > 0 || previous === undefined) {
      await schemas.#consultCatalog(source, names, selection !== '' && selection === previous);
    }
    if (selection !== previous) state.set(SELECTION_KEY, selection);
    return schemas;
  }

  /** After a gap, in which any DDL may have run. */
  static forget(state: State): void {
    for (const key of state.keys(STATE_PREFIX)) state.delete(key);
  }

  /** The captured tables that exist at the stream's position, as far as is known. */
  tables(): TableName[] {
    return this.#registry.captured().map(({ name }) => name);
  }

  get(name: TableName): Table | undefined {
    const entry = this.#registry.get(this.#fold(name));
    return entry?.definition && entry.table;
  }

  /** Throws an obstacle if the rows' columns are not known, or contradict what is known. */
  changes(rows: RawRows, origin: Origin): RowChange<CellRow>[] {
    let decoder = this.#decoders.get(rows.map);
    if (decoder === undefined) {
      this.#adoptReadings(origin);
      const name = this.#fold(rows.map);
      const later = this.#waiting.get(tableId(name))?.definition;
      decoder = decoderFor({ ...this.#options, registry: this.#registry }, name, rows.map, origin, later);
      this.#decoders.set(rows.map, decoder);
    }
    return decoder ? decoder.decode(rows, origin) : [];
  }

  /** Gives the effects on captured tables, in order, and the statement's text if it is DDL on one of them. */
  async apply(statement: Statement, origin: Origin): Promise<{ sql: string; effects: Effect[] }> {
    const { source, log } = this.#options;
    const session = sessionOf(statement, this.#options);
    const commands = this.#parse(statement);
    const touched = this.#touched(commands);
    if (source && commands.some((command) => this.#needsDatabaseDefault(command))) {
      await this.#consultCatalog(source, [], true, origin);
    }
    const execution = new Execution(this.#registry, session, source !== undefined);
    for (const command of commands) execution.run(command);
    if (commands.some(({ type }) => type === 'stored-function')) {
      log.warn(
        { warning: 'statement-function', position: positionText(origin) },
        'A session with binlog_format=STATEMENT called a stored function. If it changed a captured table, those changes are not published.',
      );
    }
    const pending = touched.filter((name) => this.#waiting.has(tableId(name)));
    this.#adoptReadings(origin);
    const ddl = commands.some(({ type }) => type !== 'dml');
    const unknown = touched.filter(
      (name) => this.#registry.get(name) && !this.get(name) && !pending.includes(name),
    );
    if (source && ddl && unknown.length > 0) await this.#consultCatalog(source, unknown, true, origin);
    // Equal maps can have different columns before and after DDL.
    if (touched.length > 0) this.#decoders = new WeakMap();
    const effects = execution.effects();
    const shown = effects.length > 0 && !commands.some(({ type }) => type === 'dml');
    return { sql: shown ? decodeSql(statement.sql, session.charset) : '', effects };
  }

  /** The captured tables that the statement would have effects on. Changes nothing, and never throws. */
  touches(statement: Statement): TableName[] {
    return this.#touched(this.#parse(statement));
  }

  #needsDatabaseDefault(command: Command): boolean {
    if (command.type !== 'create' || !this.#registry.captures(command.name)) return false;
    return this.#registry.database(command.name.database)?.charset === undefined;
  }

  #touched(commands: Command[]): TableName[] {
    const names = commands.flatMap((command) => {
      if (command.type === 'drop-database')
        return this.#registry.inDatabase(command.database).map(({ name }) => name);
      if (command.type === 'rename') return [command.name, command.to];
      if (!('name' in command) || command.type.endsWith('temporary')) return [];
      const idle = command.type === 'create' && command.ifNotExists && this.#registry.get(command.name);
      return idle && !this.#options.mariadb ? [] : [command.name];
    });
    return distinct(names.filter((name) => this.#registry.captures(name)));
  }

  /** A session that logs statements also logs DDL on its temporary tables, which may have a real table's name. */
  #parse(statement: Statement): Command[] {
    const commands = parseStatement(statement, sessionOf(statement, this.#options));
    if ((statement.flags & THREAD_SPECIFIC) === 0) return commands;
    return commands.filter(
      (command) =>
        !(
          'name' in command &&
          HIDDEN_BY_TEMPORARY.includes(command.type) &&
          this.#registry.isShadowed(command.name)
        ),
    );
  }

  /** @param complete Whether the registry already listed the captured tables that exist. */
  async #consultCatalog(
    source: SchemaSource,
    names: TableName[],
    complete: boolean,
    after?: Position,
  ): Promise<void> {
    const { tables, databases } = await lookAhead(
      source,
      distinct(names),
      (statement) => this.#parse(statement),
      after,
    );
    for (const [name, encoding] of databases) {
      if (this.#registry.database(name)?.charset === undefined) this.#registry.setDatabase(name, encoding);
    }
    for (const reading of tables) {
      const { name, now, lastDdl } = reading;
      const listed = this.#registry.get(name) !== undefined;
      const exists = listed || now === 'present' || (now === 'absent-or-idle' && !complete);
      if (lastDdl) this.#waiting.set(tableId(name), reading);
      if (exists && !lastDdl) this.#adopt(reading);
      else if (exists && !listed) this.#registry.set(name, undefined);
    }
  }

  #adoptReadings(position: Position): void {
    for (const [id, reading] of this.#waiting) {
      if (reading.lastDdl && comparePositions(position, reading.lastDdl) < 0) continue;
      this.#waiting.delete(id);
      if (!this.get(reading.name)) this.#adopt(reading);
    }
  }

  #adopt({ name, definition }: Reading): void {
    if (!definition) return this.#registry.delete(name);
    this.#registry.set(name, definition);
    this.#decoders = new WeakMap();
    this.#warnOfLabels(name);
  }

  #warnOfLabels(name: TableName): void {
    const doubtful = this.#registry.get(name)?.definition?.columns.filter((column) => column.doubtful) ?? [];
    if (doubtful.length === 0 || this.#options.source?.server.fullMetadata) return;
    this.#options.log.warn(
      { warning: 'label-uncertain', table: fullName(name), columns: doubtful.map((column) => column.name) },
      'These columns have labels with a "?", which is also how this server shows a 4-byte character such as an emoji. If one stands for that, it is published as "?" until an ALTER TABLE ... MODIFY restates the labels.',
    );
  }

  #fold(name: TableName): TableName {
    return foldName(name, this.#options.lowerCaseNames);
  }
}

function distinct(names: TableName[]): TableName[] {
  return [...new Map(names.map((name) => [tableId(name), name])).values()];
}
