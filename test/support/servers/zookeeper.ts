import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { temporaryFolder } from '../children.js';
import { waitFor } from '../wait.js';
import { Daemon } from './daemon.js';
import { freePort, LOOPBACK } from './ports.js';

/** One ZooKeeper from a broker's own jars, and the properties with which brokers use it. */
export async function startZooKeeper(java: string[]) {
  const folder = temporaryFolder();
  const port = await freePort();
  const file = join(folder, 'zoo.cfg');
  const lines = [`dataDir=${folder}`, `clientPortAddress=${LOOPBACK}`, `clientPort=${port}`, 'forceSync=no'];
  await writeFile(
    file,
    [...lines, 'tickTime=500', 'admin.enableServer=false', '4lw.commands.whitelist=dump'].join('\n'),
  );
  const daemon = new Daemon(
    [...java, 'org.apache.zookeeper.server.ZooKeeperServerMain', file],
    join(folder, 'log'),
  );
  await daemon.start(() => listens(port));
  const properties = {
    'zookeeper.connect': `${LOOPBACK}:${port}`,
    'zookeeper.session.timeout.ms': 6000,
    'zookeeper.connection.timeout.ms': 60_000,
  };
  /** A broker that was killed may register again only when its old session has ended. */
  const forgets = (node: number) =>
    waitFor(`ZooKeeper to forget broker ${node}`, async () => {
      const socket = connect(port, LOOPBACK);
      socket.write('dump');
      return !(await text(socket)).includes(`/brokers/ids/${node}`);
    });
  return { daemon, properties, forgets };
}

function listens(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}
