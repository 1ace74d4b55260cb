import { binlogFiles, purgedGtids } from '../mysql/server/binlog-status.js';
import { parseGtidSet } from '../mysql/server/gtid.js';
import { fileNumber } from '../mysql/server/position.js';
import type { Chosen } from './candidates.js';
import { type CheckpointRecord, positionOf } from './checkpoint-record.js';
import { type Scan, stampOf } from './locate.js';
import { binlogReset } from './server-fit.js';

/**
 * A server whose binlog was reset gives out the same GTIDs again, and a stream by GTIDs would leave those
 * new transactions out. Only its files can tell, and such a stream need not open the checkpoint's file. One
 * by position does, so there `Checkpoint` compares the file's stamp.
 */
export async function checkHistory(record: CheckpointRecord, source: Chosen, scan: Scan): Promise<void> {
  const { connection, server } = source;
  if (!record.by_gtids || !server.gtids || record.server !== server.identity) return;
  const sign = await signOfReset(record, source, scan);
  if (!sign) return;
  // A restore from a backup starts new files too, but says what came before them.
  const purged = await purgedGtids(connection, server);
  if (purged.empty || !purged.covers(parseGtidSet(record.gtids, server.mariadb)))
    throw binlogReset(server, sign);
}

async function signOfReset(
  record: CheckpointRecord,
  source: Chosen,
  scan: Scan,
): Promise<string | undefined> {
  const position = positionOf(record);
  if (!position) return undefined;
  const { file, offset } = position;
  const found = (await binlogFiles(source.connection)).find((entry) => entry.file === file);
  if (!found) return fileNumber(file) > fileNumber(source.end.file) ? `it has no ${file} yet` : undefined;
  if (found.bytes < offset) return `its ${file} ends before the checkpoint`;
  const replaced =
    record.file_stamp !== undefined && record.file_stamp !== (await stampOf(file, source, scan));
  return replaced ? `its ${file} is not the file that was read before` : undefined;
}
