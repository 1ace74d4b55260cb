import { Failure } from '../../core/failure.js';
import { fullName, type TableName, tableId } from '../../core/table.js';
import type { Piece, Statement } from '../binlog/piece.js';
import { endPosition } from '../server/binlog-status.js';
import type { Connection } from '../server/connection.js';
import { comparePositions, type Position } from '../server/position.js';
import { isRefusal } from '../server/server-error.js';
import type { ServerInfo } from '../server/server-info.js';
import { quoteTable } from '../server/sql.js';
import { batches, readCatalog, readDatabases } from './catalog.js';
import { DdlAhead, type Outlook } from './ddl-ahead.js';
import type { Definition, Encoding } from './definition.js';
import type { Command } from './sql/command.js';

export interface SchemaSource {
  readonly connection: Connection;
  readonly server: ServerInfo;
  /** The statements from the loop's position on. */
  scanAhead(to: Position): AsyncIterable<Piece>;
}

/** What the catalog says of a table, and from where on that is true. */
export interface Reading extends Outlook {
  readonly name: TableName;
  readonly definition: Definition | undefined;
}

interface Lookahead {
  readonly tables: Reading[];
  /** The databases whose default no statement ahead changes. */
  readonly databases: Map<string, Encoding>;
}

const ATTEMPTS = 5;
const TABLES_PER_WAIT = 100;

/**
 * Reads the catalog between two ends of the binlog, and scans up to the second. A table with no DDL
 * between the two was read as its last DDL left it. Any other is read again.
 * @param after Statements up to this position have been applied.
 */
export async function lookAhead(
  source: SchemaSource,
  names: readonly TableName[],
  parse: (statement: Statement) => Command[],
  after?: Position,
): Promise<Lookahead> {
  const { connection, server } = source;
  const tables: Reading[] = [];
  for (let attempt = 1, left = names; ; attempt++) {
    const start = await endPosition(connection, server);
    if (!server.mariadb && server.atLeast(8)) await awaitLoggedDdl(connection, left);
    const definitions = await readCatalog(connection, server, left);
    const databases = await readDatabases(connection, server);
    const ahead = new DdlAhead(left);
    for await (const { origin, events } of source.scanAhead(await endPosition(connection, server))) {
      if (after && comparePositions(origin, after) <= 0) continue;
      const commands = events.flatMap((event) => (event.type === 'statement' ? parse(event) : []));
      for (const command of commands) {
        ahead.note(command, origin);
        if ('database' in command && !command.ifNotExists) databases.delete(command.database);
      }
    }
    const readings = left.map((name) => ({
      name,
      definition: definitions.get(tableId(name)),
      ...ahead.of(name),
    }));
    const raced = ({ lastDdl }: Reading) => lastDdl !== undefined && comparePositions(lastDdl, start) >= 0;
    for (const reading of readings) if (!raced(reading)) tables.push(reading);
    left = readings.filter(raced).map(({ name }) => name);
    if (left.length === 0) return { tables, databases };
    if (attempt === ATTEMPTS) {
      throw new Failure(
        'retry',
        'schema-busy',
        `${fullName(left[0])} was altered each of the ${ATTEMPTS} times that its columns were being read.`,
        'Let the migration finish; capture then goes on.',
      );
    }
  }
}

/** MySQL 8 logs DDL before its catalog shows it, and the catalog takes no locks. Opening the table waits for it. */
async function awaitLoggedDdl(connection: Connection, names: readonly TableName[]): Promise<void> {
  for (const batch of batches(names, TABLES_PER_WAIT)) {
    try {
      await connection.query(
        batch.map((name) => `SELECT 1 FROM ${quoteTable(name)} WHERE FALSE`).join(' UNION ALL '),
      );
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // One that is missing or denied fails the query for all.
      if (batch.length > 1) for (const name of batch) await awaitLoggedDdl(connection, [name]);
    }
  }
}
