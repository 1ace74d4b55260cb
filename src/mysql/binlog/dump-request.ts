import { randomUUID } from 'node:crypto';
import { MySqlGtidSet } from '../server/gtid-mysql.js';
import { mixedVendors, type GtidSet } from '../server/gtid-set.js';
import { FILE_START, type Position } from '../server/position.js';
import { quoteText } from '../server/sql.js';
import { encodeGtidSet } from './gtid-codec.js';
import type { LiveOptions } from './options.js';

const COM_BINLOG_DUMP = 0x12;
const COM_BINLOG_DUMP_GTID = 0x1e;
/** MySQL: heartbeats with 64-bit offsets. */
const SEND_HEARTBEAT_V2 = 0x02;
/** MariaDB: the events that repeat a statement's text. */
const SEND_ANNOTATIONS = 0x02;
/** MariaDB sends its own events as they are only to a replica that knows GTIDs. */
const MARIA_KNOWS_GTIDS = 4;
const MAX_REQUEST_OFFSET = 0xffff_ffff;

interface DumpRequest {
  /** To run first, on the same connection. */
  readonly sql: string;
  readonly command: Buffer;
  /** The start, if it is past what a request can hold, so that the file's start is asked for. */
  readonly skipTo?: Position;
}

export function isPosition(from: Position | GtidSet): from is Position {
  return 'file' in from;
}

export function dumpRequest(from: Position | GtidSet, options: LiveOptions): DumpRequest {
  const sql = sessionSql(options);
  if (isPosition(from)) {
    const tooFar = from.offset > MAX_REQUEST_OFFSET;
    const offset = tooFar ? FILE_START : Math.max(from.offset, FILE_START);
    return { sql, command: byPosition(from.file, offset, options), skipTo: tooFar ? from : undefined };
  }
  if (from instanceof MySqlGtidSet === options.server.mariadb) throw mixedVendors();
  if (from instanceof MySqlGtidSet) return { sql, command: bySet(from, options) };
  return {
    sql: `${sql}, @slave_connect_state = ${quoteText(from.toString())}`,
    command: byPosition('', FILE_START, options),
  };
}

/** MySQL 8.0.26 renamed these variables; a server ignores the names that it does not know. */
function sessionSql({ heartbeatMs }: LiveOptions): string {
  const nanoseconds = Math.round(heartbeatMs * 1e6);
  const uuid = quoteText(randomUUID());
  return `SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',
    @master_heartbeat_period = ${nanoseconds}, @source_heartbeat_period = ${nanoseconds},
    @slave_uuid = ${uuid}, @replica_uuid = ${uuid}, @mariadb_slave_capability = ${MARIA_KNOWS_GTIDS}`;
}

function flagsFor({ server }: LiveOptions): number {
  // From 11.4 on, an offset inside a transaction is known only by adding up all events' sizes.
  if (server.mariadb) return server.atLeast(11, 4) ? SEND_ANNOTATIONS : 0;
  return server.atLeast(8, 0, 28) ? SEND_HEARTBEAT_V2 : 0;
}

/** command(1) offset(4) flags(2) replica id(4) file */
function byPosition(file: string, offset: number, options: LiveOptions): Buffer {
  const head = Buffer.alloc(11);
  head[0] = COM_BINLOG_DUMP;
  head.writeUInt32LE(offset, 1);
  head.writeUInt16LE(flagsFor(options), 5);
  head.writeUInt32LE(options.serverId, 7);
  return Buffer.concat([head, Buffer.from(file)]);
}

/** command(1) flags(2) replica id(4) file's length(4), here 0, offset(8) set's length(4) set */
function bySet(set: MySqlGtidSet, options: LiveOptions): Buffer {
  const encoded = encodeGtidSet(set);
  const head = Buffer.alloc(23);
  head[0] = COM_BINLOG_DUMP_GTID;
  head.writeUInt16LE(flagsFor(options), 1);
  head.writeUInt32LE(options.serverId, 3);
  head.writeUInt32LE(FILE_START, 11);
  head.writeUInt32LE(encoded.length, 19);
  return Buffer.concat([head, encoded]);
}
