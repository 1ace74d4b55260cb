import { debeziumConfig, startConnect, type Connect, type Properties } from '../../test/support/connect.js';
import type { Kafka } from '../../test/support/servers/index.js';
import type { OutputTopic } from '../output-topic.js';
import type { Job, Running, Side } from './side.js';

const PEERS = {
  peer: { exactlyOnce: true, heap: '2g' },
  peer_at_least_once: { exactlyOnce: false, heap: '2g' },
  peer_256mb: { exactlyOnce: true, heap: '256m' },
};

export type PeerName = keyof typeof PEERS;

const TUNING: Properties = {
  'max.batch.size': 8192,
  'max.queue.size': 32768,
  'poll.interval.ms': 10,
  'producer.override.batch.size': 1_000_000,
  'producer.override.linger.ms': 20,
  'producer.override.compression.type': 'lz4',
  'tombstones.on.delete': false,
  'include.schema.changes': false,
  'schema.history.internal.store.only.captured.tables.ddl': true,
  'schema.history.internal.store.only.captured.databases.ddl': true,
};
const LATENCY_TUNING: Properties = { 'poll.interval.ms': 5, 'producer.override.linger.ms': 0 };

/** Debezium on one worker, which stays up between runs so that its JVM stays warm. */
export class Peer implements Side {
  readonly format = 'debezium';
  /** The recipes that it has run. */
  readonly warmed = new Set<string>();
  readonly #connect: Connect;
  readonly #exactlyOnce: boolean;

  private constructor(connect: Connect, exactlyOnce: boolean) {
    this.#connect = connect;
    this.#exactlyOnce = exactlyOnce;
  }

  static async open(kafka: Kafka, name: PeerName): Promise<Peer> {
    return new Peer(await startConnect(kafka, PEERS[name]), PEERS[name].exactlyOnce);
  }

  async start({ data, route, latency }: Job, { prefix }: OutputTopic): Promise<Running> {
    const connect = this.#connect;
    await connect.create(prefix, {
      ...debeziumConfig(route.mysql, route.kafka, prefix),
      ...TUNING,
      ...(latency && LATENCY_TUNING),
      ...(this.#exactlyOnce && { 'exactly.once.support': 'required' }),
      'driver.allowPublicKeyRetrieval': true,
      'database.include.list': data.database,
      'table.include.list': `${data.database}.t`,
      // `recovery` reads the table's definition, and then streams from the offset.
      'snapshot.mode': data.recipe.snapshot ? 'initial' : 'recovery',
    });
    if (!data.recipe.snapshot) {
      const offset = { file: data.start.file, pos: data.start.offset };
      await connect.setOffsets(prefix, [{ partition: { server: prefix }, offset }]);
    }
    return {
      pid: connect.pid,
      ready: connect.resume(prefix),
      check: () => connect.mustRun(prefix),
      async stop() {
        await connect.stopConnector(prefix);
        await connect.delete(prefix);
      },
    };
  }

  close(): Promise<void> {
    return this.#connect.stop();
  }
}
