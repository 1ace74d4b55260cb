import type { MySql } from './servers/index.js';
import { waitFor } from './wait.js';

/**
 * Leaves only the current binlog file. One PURGE may not do: the server keeps a file that a departed reader
 * still seems to be on, and MariaDB keeps one until it has logged a checkpoint past it.
 */
export async function purgeOlderBinlogs(server: MySql): Promise<void> {
  await waitFor('the purge', async () => {
    const [current] = (await server.sql('SHOW BINARY LOGS')).at(-1)!;
    return (await server.sql([`PURGE BINARY LOGS TO '${current}'`, 'SHOW BINARY LOGS'])).length === 1;
  });
}

/** Leaves only a new, empty file. */
export async function purgeAllBinlogs(server: MySql): Promise<void> {
  await server.sql('FLUSH BINARY LOGS');
  await purgeOlderBinlogs(server);
}
