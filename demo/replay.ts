import { join } from 'node:path';
import { CHECKOUT, temporaryFolder } from '../test/support/children.js';
import { Instance } from '../test/support/instance.js';
import { CHANGES } from './shop.js';

export const BINLOG = join(CHECKOUT, 'demo/mysql-bin.000001');

/** For a machine that can start no servers. `advice` says what to install. */
export async function showReplay(advice: string): Promise<void> {
  console.log(`
Neither Docker nor micromamba was found, so this is not the live demo: no MySQL and no Kafka run.
It replays a bundled binlog file to standard output instead. The file holds three inserts into shop.pets, then:
${CHANGES.map((statement) => `mysql> ${statement}`).join('\n')}

$ output=- MYSQL_DATABASE=shop MYSQL_TABLE=pets node main.js replay demo/mysql-bin.000001`);
  const command = [process.execPath, join(CHECKOUT, 'main.js'), 'replay', BINLOG];
  const settings = { output: '-', MYSQL_DATABASE: 'shop', MYSQL_TABLE: 'pets' };
  const { stdout } = await new Instance(command, temporaryFolder(), settings).exits(0);
  console.log(`${stdout}\nFor the live demo: ${advice}`);
}
