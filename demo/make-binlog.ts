// Makes the binlog that the demo replays where it can start no servers: npx tsx demo/make-binlog.ts
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startMySql } from '../test/support/servers/index.js';
import { BINLOG } from './replay.js';
import { CHANGES, SAMPLE } from './shop.js';

const server = await startMySql('8.4', ['--server-id=1']);
try {
  // The file then holds no statement about an account, and so no host's name.
  await server.sql(['RESET BINARY LOGS AND GTIDS', ...SAMPLE, 'USE shop', ...CHANGES, 'FLUSH BINARY LOGS']);
  await writeFile(BINLOG, await readFile(join(server.dataDir, 'mysql-bin.000001')));
} finally {
  await server.kill();
}
