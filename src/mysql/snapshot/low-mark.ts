import { Failure } from '../../core/failure.js';
import { executedGtids } from '../server/binlog-status.js';
import type { Connection, TextRow } from '../server/connection.js';
import { type GtidSet, parseGtidSet } from '../server/gtid.js';
import { comparePositions, type Position } from '../server/position.js';
import { readServerInfo, type ServerInfo } from '../server/server-info.js';
import type { Point } from './timeline.js';

/** Whether a SELECT on that connection will see every transaction up to a point of the stream. */
type Covers = (point: Point) => boolean;

/**
 * Takes a low mark. MySQL logs a transaction before it makes it visible, so the binlog's end is no
 * such mark; these all move only with what is visible.
 */
export type LowMark = (connection: Connection) => Promise<Covers>;

const byGtids =
  (visible: GtidSet): Covers =>
  (point) =>
    visible.covers(point.gtids);
const byPosition =
  (visible: Position): Covers =>
  (point) =>
    comparePositions(visible, point.position) >= 0;

/** Undefined for a MySQL source without GTIDs, which has no mark to ask for. */
export function lowMarkOf(source: ServerInfo, fromReplica: boolean, hasGtids: boolean): LowMark | undefined {
  if (!source.mariadb && hasGtids)
    return async (connection) => byGtids(await executedGtids(connection, source));
  if (!fromReplica) return source.mariadb ? mariadbSourceMark : undefined;
  return async (connection) => {
    const host = await readServerInfo(connection);
    if (!source.mariadb) return byPosition(await appliedPosition(connection, host, source));
    // After a failover, the snapshot host can be the source itself.
    return host.identity === source.identity
      ? mariadbSourceMark(connection)
      : byGtids(await mariadbApplied(connection));
  };
}

/** Opens a read view and gives the binlog position that it shows exactly. MariaDB only. */
export async function openMariadbView(connection: Connection): Promise<Position> {
  await connection.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
  const rows = await connection.query("SHOW STATUS LIKE 'binlog_snapshot_%'");
  const value = (name: string): string =>
    rows.find((row) => row.Variable_name?.toLowerCase() === name)?.Value ?? '';
  return { file: value('binlog_snapshot_file'), offset: Number(value('binlog_snapshot_position')) };
}

async function mariadbSourceMark(connection: Connection): Promise<Covers> {
  const position = await openMariadbView(connection);
  await connection.query('COMMIT');
  return byPosition(position);
}

export async function mariadbApplied(connection: Connection): Promise<GtidSet> {
  const [row] = await connection.query('SELECT @@global.gtid_slave_pos AS applied');
  return parseGtidSet(row.applied ?? '', true);
}

/** One row for each replication channel, with the column names of MySQL 8.0.22 and later. */
export async function replicaChannels(connection: Connection, host: ServerInfo): Promise<TextRow[]> {
  const rows = await connection.query(host.atLeast(8, 0, 22) ? 'SHOW REPLICA STATUS' : 'SHOW SLAVE STATUS');
  const renamed = (row: TextRow): TextRow =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [name.replace('Master', 'Source'), value]));
  return rows.map(renamed);
}

/** The source's position up to which the replica has applied, not merely received. */
async function appliedPosition(
  connection: Connection,
  host: ServerInfo,
  source: ServerInfo,
): Promise<Position> {
  const channel = (await replicaChannels(connection, host)).find(
    (row) => row.Source_UUID === source.identity,
  );
  if (!channel) throw notAReplica(host, source);
  return { file: channel.Relay_Source_Log_File ?? '', offset: Number(channel.Exec_Source_Log_Pos) };
}

export function notAReplica(host: ServerInfo, source: ServerInfo): Failure {
  return new Failure(
    'setup',
    'not-a-replica',
    `The snapshot host ${host.label} is no replica of ${source.label}, so its rows cannot be matched to the binlog.`,
    'Set MYSQL_SNAPSHOT_HOST to a binlog replica of the source (a direct one without GTIDs, or if the source is itself a replica), or unset it. ' +
      'An Aurora reader has no replication position: use the writer or a binlog replica.',
  );
}
