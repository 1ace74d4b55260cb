// A week in a shop, under writes. Nobody runs a command for the pipelines, and each night they must equal the tables.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { mustCompactTo } from '../../support/compacted-topic.js';
import { type Instance, Pipeline, type Settings } from '../../support/pipeline.js';
import { uniqueName } from '../../support/random.js';
import { type MySqlServer, type Profile, sharedKafka, startMySql } from '../../support/servers/index.js';
import { readTable } from '../../support/table.js';
import { createTopic } from '../../support/topic.js';
import { waitFor } from '../../support/wait.js';
import type { Database } from '../../support/writers.js';
import { BIG_CUSTOMER, SHOP, Traffic } from './shop.js';
import { dump, migrate } from './tools.js';

const SEED = Number(process.env.SEED ?? 1);
const PROFILES = (process.env.PROFILES ?? '8.4,maria,9.6,5.7').split(',') as Profile[];
const STATUS_PAUSE_MS = 1000;
const NAMED = ['closings', 'items', 'reviews', 'products', 'clicks', 'rates'];
const REBUILD = ['--alter-foreign-keys-method', 'rebuild_constraints'];

interface Shop extends Database {
  readonly mysql: MySqlServer;
  readonly traffic: Traffic;
  /** Runs the statements on one connection, and then lets more writes come. */
  readonly sql: (...statements: string[]) => Promise<void>;
  readonly restartServices: () => Promise<void>;
}

const WEEK: Record<string, (shop: Shop) => Promise<void>> = {
  async 'Monday: an online migration of a parent, with rebuilt constraints'(shop) {
    await migrate(
      shop,
      'customers',
      "ADD tier VARCHAR(9) DEFAULT 'basic'",
      '--preserve-triggers',
      ...REBUILD,
    );
  },

  async 'Tuesday: an online migration of a table between two cascades, with drop_swap where the tool allows it'(
    shop,
  ) {
    // The tool refuses drop_swap from version 8 on, and takes Debian's MariaDB for such a MySQL.
    const method = shop.mysql.profile === '5.7' ? ['--alter-foreign-keys-method', 'drop_swap'] : REBUILD;
    await migrate(shop, 'orders', 'ADD note TEXT', '--preserve-triggers', ...method);
  },

  async 'Wednesday: online migrations of children, one of which loses its foreign key'(shop) {
    await migrate(shop, 'items', 'MODIFY quantity BIGINT NOT NULL, ADD KEY (quantity)');
    const [[key]] = await shop.mysql.sql(
      `SELECT constraint_name FROM information_schema.referential_constraints
       WHERE constraint_schema = '${shop.database}' AND table_name = 'reviews'`,
    );
    // The new table's key has one more underscore.
    await migrate(shop, 'reviews', `DROP FOREIGN KEY _${key}`, '--sleep', '0.4');
  },

  async 'Thursday: partitions are rotated and exchanged, and tables are swapped'({ sql }) {
    await sql(
      'ALTER TABLE clicks REORGANIZE PARTITION later INTO (PARTITION w3 VALUES LESS THAN (4), PARTITION later VALUES LESS THAN MAXVALUE)',
      'ALTER TABLE clicks DROP PARTITION w0',
    );
    await sql(
      'CREATE TABLE archive LIKE clicks',
      'ALTER TABLE archive REMOVE PARTITIONING',
      'ALTER TABLE clicks EXCHANGE PARTITION w2 WITH TABLE archive',
    );
    await sql('CREATE TABLE next LIKE rates', 'INSERT INTO next SELECT currency + 5, rate * 2 FROM rates');
    await sql('RENAME TABLE rates TO previous, next TO rates', 'DROP TABLE previous');
    await sql(
      'CREATE TABLE next LIKE products',
      'ALTER TABLE next ADD FOREIGN KEY (category) REFERENCES categories (id) ON DELETE SET NULL',
      'INSERT INTO next SELECT sku, category, price + 10 FROM products',
    );
    await sql('SET foreign_key_checks = 0', 'DROP TABLE products', 'RENAME TABLE next TO products');
  },

  async 'Friday: a new column with a default, and a new primary key'({ sql }) {
    // The migrations have left orphans, which a checked ALTER would refuse.
    await sql(
      'SET foreign_key_checks = 0',
      "ALTER TABLE orders ADD channel VARCHAR(9) NOT NULL DEFAULT 'web'",
    );
    await sql(
      'SET foreign_key_checks = 0',
      'ALTER TABLE items DROP PRIMARY KEY, ADD id BIGINT AUTO_INCREMENT PRIMARY KEY FIRST, ADD UNIQUE KEY (order_id, line)',
    );
  },

  async "Saturday: a customer's erasure, and restarts of the services and the server"(shop) {
    await shop.sql(`DELETE FROM customers WHERE id = ${BIG_CUSTOMER}`);
    await shop.restartServices();
    await shop.mysql.stop();
    await shop.mysql.start();
  },

  async 'Sunday: a mistake is undone from a dump'(shop) {
    const restore = await dump(shop);
    await shop.sql('DELETE FROM customers WHERE id % 2 = 1');
    await shop.traffic.stop();
    await restore();
    shop.traffic.start();
  },
};

test.for(PROFILES)('a week on %s', { tags: ['campaign'], timeout: 20 * 60_000 }, async (profile) => {
  const [mysql, kafka] = await Promise.all([startMySql(profile), sharedKafka()]);
  onTestFinished(() => mysql.kill());
  const database = await mysql.createDatabase();
  await mysql.sql(SHOP, database);
  // MySQL 5.7.20 corrupts its own table where one delete reaches a row by SET NULL and by CASCADE (its bug 85605).
  if (profile === '5.7') await mysql.sql('ALTER TABLE orders DROP FOREIGN KEY order_address', database);

  const pipelineOf = (settings: Settings): Pipeline => {
    const name = uniqueName('p');
    const pipeline = new Pipeline(mysql, kafka, database, { PIPELINE_NAME: name, output: name, ...settings });
    onTestFinished(() => pipeline.close());
    return pipeline;
  };
  const whole = pipelineOf({ MYSQL_TABLE: '*' });
  // Its cascades come from and through tables that it does not capture.
  const compacted = pipelineOf({
    MYSQL_TABLE: NAMED.join(),
    MESSAGE_KEY: 'primary_key',
    KAFKA_TOMBSTONES: true,
  });
  // It runs only at night, so the catalog is always a day ahead of its stream.
  const nightly = pipelineOf({ MYSQL_TABLE: [...NAMED, 'orders'].join() });
  await createTopic(kafka, topicOf(compacted), 3, { 'cleanup.policy': 'compact' });

  const startServices = () => Promise.all([whole, compacted].map((each) => each.start().streaming()));
  let services = await startServices();
  const traffic = new Traffic({ mysql, database }, SEED);
  onTestFinished(() => traffic.stop());
  const shop: Shop = {
    mysql,
    database,
    traffic,
    async sql(...statements) {
      await withoutDeadlock(() => mysql.sql(statements, database));
      await traffic.flows();
    },
    async restartServices() {
      await Promise.all([services[0].stop(), services[1].kill()]);
      services = await startServices();
    },
  };

  const days = Object.entries({ 'The first snapshots': () => Promise.resolve(), ...WEEK });
  for (const [number, [day, event]] of days.entries()) {
    traffic.start();
    await traffic.flows();
    await event(shop);
    await traffic.flows();
    await traffic.stop();
    const closing = `closing ${number}`;
    await mysql.sql(`REPLACE INTO closings VALUES (${number}, '${closing}')`, database);
    await Promise.all([
      nightly.drain(),
      settled(whole, services[0], closing),
      settled(compacted, services[1], closing),
    ]);

    const all = (await mysql.sql('SHOW TABLES', database)).flat() as string[];
    await Promise.all([
      mustEqual(whole, all, day),
      mustEqual(compacted, NAMED, day),
      mustEqual(nightly, [...NAMED, 'orders'], day),
    ]);
  }
  for (const service of services) await service.stop();
});

function topicOf({ settings }: Pipeline): string {
  return String(settings.output);
}

/** The server may choose the operator's statement as a deadlock's victim. */
async function withoutDeadlock(statements: () => Promise<unknown>): Promise<void> {
  await waitFor('a turn without a deadlock', () =>
    statements().catch((error: Error & { code?: string }) => {
      if (error.code !== 'ER_LOCK_DEADLOCK') throw error;
    }),
  );
}

/** Waits until the service has published the day's last row, and has no snapshot or repair left. */
async function settled(pipeline: Pipeline, service: Instance, closing: string): Promise<void> {
  await pipeline
    .tail(topicOf(pipeline))
    .until(closing, (records) => (service.mustRun(), records.some(({ value }) => value?.includes(closing))));
  await waitFor('the snapshots and repairs', async () => {
    service.mustRun();
    await sleep(STATUS_PAUSE_MS);
    const { stdout } = await pipeline.start({}, ['status', '--json']).exits(0);
    const { tables, diverged } = JSON.parse(stdout);
    return diverged.length === 0 && tables.every(({ progress }) => progress === null);
  });
}

/** By `verify`, and by a consumer that shares no code with the service. */
async function mustEqual(pipeline: Pipeline, tables: readonly string[], day: string): Promise<void> {
  const { mysql, database, settings } = pipeline;
  const where = `${day}, with MYSQL_TABLE=${settings.MYSQL_TABLE}`;
  const { stdout } = await pipeline.start({}, ['verify', '--json']).exits(0, 1);
  const reports: { table: string; verdict: string }[] = JSON.parse(stdout).tables;
  expect(reports, where).toHaveLength(tables.length);
  expect(
    reports.filter(({ verdict }) => verdict !== 'equal'),
    where,
  ).toEqual([]);

  const records = await pipeline.records(topicOf(pipeline));
  for (const table of tables) {
    try {
      if (settings.MESSAGE_KEY === undefined) await pipeline.mustConverge({ table, records });
      else {
        const own = records.filter(({ key }) => key?.startsWith(`{"__table":"${database}.${table}"`));
        mustCompactTo((await readTable(mysql, database, table)).rows, own, 'quix');
      }
    } catch (cause) {
      throw new Error(`${where}: a consumer does not hold the rows of ${table}`, { cause });
    }
  }
}
