import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run, temporaryFolder } from '../children.js';
import { Daemon } from './daemon.js';
import { KAFKA_VERSION, kafkaCommand } from './java.js';
import { freePort, LOOPBACK } from './ports.js';
import { startZooKeeper } from './zookeeper.js';

/** Kafka 2 needs ZooKeeper for transactions. */
const USES_ZOOKEEPER = KAFKA_VERSION.startsWith('2.');
const STARTED = /Kafka Server started|\[KafkaServer id=\d+\] started/;

export interface Kafka {
  brokers: string[];
}

/** Nodes are numbered from 0: node `n` has the id `n` and listens at `brokers[n]`. */
export interface KafkaCluster extends Kafka {
  stop(): Promise<void>;
  stopBroker(node: number): Promise<void>;
  killBroker(node: number): Promise<void>;
  startBroker(node: number): Promise<void>;
}

type Properties = Record<string, string | number>;

interface NodePorts {
  broker: number;
  controller: number;
}

export interface KafkaOptions {
  brokers?: number;
  /** Overrides. A `listeners` of your own must keep `CONTROLLER://127.0.0.1:${ports.controller}`. */
  properties?: (node: number, ports: NodePorts) => Properties;
  /** For `kafka-storage format`, such as `--add-scram`. */
  formatArguments?: string[];
  /** In place of the flags that make a JVM start quickly. */
  jvm?: string[];
}

/** A KRaft cluster in which every node is broker and controller, or for Kafka 2, brokers and one ZooKeeper. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaCluster> {
  const [java, ...jvmArguments] = await kafkaCommand(options.jvm);
  const folder = temporaryFolder();
  // An id that began with a dash would be read as an option.
  const clusterId = Buffer.concat([Buffer.of(0), randomBytes(15)]).toString('base64url');
  const ports = await Promise.all(
    Array.from({ length: options.brokers ?? 1 }, async () => ({
      broker: await freePort(),
      controller: await freePort(),
    })),
  );

  const zooKeeper = USES_ZOOKEEPER ? await startZooKeeper([java, ...jvmArguments]) : undefined;

  async function prepare(node: number): Promise<Daemon> {
    const file = join(folder, `${node}.properties`);
    const quorum = zooKeeper ? { 'broker.id': node, ...zooKeeper.properties } : kraft(node, ports);
    const properties = {
      ...defaults(node, ports, folder),
      ...quorum,
      ...options.properties?.(node, ports[node]),
    };
    const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
    await writeFile(file, lines.join(''));
    const format = ['format', '-t', clusterId, '-c', file, ...(options.formatArguments ?? [])];
    if (!zooKeeper) await run(java, [...jvmArguments, 'kafka.tools.StorageTool', ...format]);
    return new Daemon([java, ...jvmArguments, 'kafka.Kafka', file], join(folder, `${node}.log`));
  }

  const nodes = await Promise.all(ports.map((_, node) => prepare(node)));
  // The log tells of the start whatever login the listeners ask for.
  const start = (broker: Daemon) => broker.start(() => STARTED.test(broker.log));
  const cluster: KafkaCluster = {
    brokers: ports.map(({ broker }) => `${LOOPBACK}:${broker}`),
    stop: async () =>
      void (await Promise.all([...nodes, zooKeeper?.daemon].map(async (daemon) => daemon?.end('SIGKILL')))),
    stopBroker: (node) => nodes[node].end('SIGTERM'),
    killBroker: (node) => nodes[node].end('SIGKILL'),
    async startBroker(node) {
      await zooKeeper?.forgets(node);
      await start(nodes[node]);
    },
  };
  await Promise.all(nodes.map(start));
  return cluster;
}

function kraft(node: number, ports: NodePorts[]): Properties {
  const { broker, controller } = ports[node];
  return {
    'process.roles': 'broker,controller',
    'node.id': node,
    'controller.quorum.voters': ports.map((each, id) => `${id}@${LOOPBACK}:${each.controller}`).join(','),
    'controller.listener.names': 'CONTROLLER',
    listeners: `PLAINTEXT://${LOOPBACK}:${broker},CONTROLLER://${LOOPBACK}:${controller}`,
  };
}

function defaults(node: number, ports: NodePorts[], folder: string): Properties {
  const size = ports.length;
  return {
    listeners: `PLAINTEXT://${LOOPBACK}:${ports[node].broker}`,
    'log.dirs': join(folder, String(node)),
    'auto.create.topics.enable': 'false',
    'default.replication.factor': size,
    'min.insync.replicas': Math.min(size, 2),
    'offsets.topic.num.partitions': size,
    'offsets.topic.replication.factor': size,
    'transaction.state.log.num.partitions': size,
    'transaction.state.log.replication.factor': size,
    'transaction.state.log.min.isr': Math.min(size, 2),
    'group.initial.rebalance.delay.ms': 0,
    'log.cleaner.dedupe.buffer.size': 4 * 2 ** 20,
    'log.index.size.max.bytes': 2 ** 20,
    'num.network.threads': 2,
    'num.io.threads': 4,
  };
}
