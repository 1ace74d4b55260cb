import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import type { MySql } from './mysql.js';
import { startKafka, type Kafka } from './native-kafka.js';
import { startMySql } from './native-mysql.js';

export interface Servers {
  mysql: MySql;
  kafka: Kafka;
  stop(): Promise<void>;
}

/** Where testcontainers looks for an engine, besides DOCKER_HOST. */
const DOCKER_FILES = [
  '/var/run/docker.sock',
  `${process.env.XDG_RUNTIME_DIR}/docker.sock`,
  `${homedir()}/.docker/run/docker.sock`,
  `${homedir()}/.docker/desktop/docker.sock`,
  `${homedir()}/.testcontainers.properties`,
];

/** MySQL 8.4 and one broker: in containers where Docker runs, else as plain processes. */
export async function startServers(): Promise<Servers> {
  const choice = process.env.TEST_SERVERS || ((await dockerRuns()) ? 'docker' : 'native');
  if (choice === 'docker') return (await import('./docker.js')).startContainers();
  if (choice !== 'native') throw new Error(`TEST_SERVERS must be docker or native, not "${choice}"`);
  return startNativeServers();
}

export async function startNativeServers(): Promise<Servers> {
  const [mysql, kafka] = await Promise.all([startMySql('8.4'), startKafka()]);
  return { mysql, kafka, stop: async () => void (await Promise.all([mysql.kill(), kafka.stop()])) };
}

async function dockerRuns(): Promise<boolean> {
  if (!process.env.DOCKER_HOST && !DOCKER_FILES.some((path) => existsSync(path))) return false;
  const { getContainerRuntimeClient } = await import('testcontainers');
  return getContainerRuntimeClient().then(Boolean, () => false);
}
