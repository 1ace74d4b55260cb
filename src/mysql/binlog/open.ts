import type { GtidSet } from '../server/gtid.js';
import type { Position } from '../server/position.js';
import { startDump } from './dump.js';
import type { LiveOptions } from './options.js';
import type { Binlog } from './piece.js';
import { searchPrepare } from './xa-search.js';

/**
 * Streams a server's binlog from a position, or all of it that is not in a set. Resolves once the
 * server has accepted the request. What it finds wrong only later, `take` throws.
 */
export function openBinlog(from: Position | GtidSet, options: LiveOptions): Promise<Binlog> {
  return startDump(from, options, (missing) => searchPrepare(missing, options));
}
