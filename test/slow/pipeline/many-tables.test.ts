import { expect, onTestFinished, test } from 'vitest';
import { Proxy } from '../../support/proxy.js';
import { testPipeline } from '../../support/test-pipeline.js';
import { waitFor } from '../../support/wait.js';
import { CounterTable, whileRepeating } from '../../support/writers.js';

const names = (count: number) => Array.from({ length: count }, (_, i) => `t${i}`);

test('a small table costs few queries, also in a database of its own', async () => {
  const pipeline = await testPipeline();
  const databases = names(40).map((name) => `${pipeline.database}_${name}`);
  await pipeline.sql(
    databases.flatMap((database) => [
      `CREATE DATABASE ${database}`,
      `CREATE TABLE ${database}.t (id INT PRIMARY KEY)`,
      `INSERT INTO ${database}.t VALUES (1)`,
      `GRANT SELECT ON ${database}.* TO ${pipeline.mysql.user}`,
    ]),
  );
  const proxy = await Proxy.start(pipeline.mysql);
  onTestFinished(() => proxy.close());
  proxy.delay(10);
  const settings = {
    MYSQL_PORT: proxy.port,
    MYSQL_TABLE: databases.map((database) => `${database}.t`).join(),
    PIPELINE_NAME: pipeline.topic,
  };

  await pipeline.drain({ ...settings, MYSQL_INITIAL_SNAPSHOT: false });
  const forStart = proxy.pieces.up;
  await pipeline.drain(settings);

  // Beside a table's SELECT, there is its share of the high watermarks and of the workers' logins.
  expect((proxy.pieces.up - 2 * forStart) / databases.length).toBeLessThan(5);
  expect((await pipeline.events()).map(({ schema }) => schema).sort()).toEqual(databases.sort());
});

test('tables are read side by side, and are exact under writes and DDL', async () => {
  const pipeline = await testPipeline({ MYSQL_TABLE: '*', MYSQL_SNAPSHOT_BATCH_SIZE: 5 });
  pipeline.settings.PIPELINE_NAME = pipeline.topic;
  const tables = names(12);
  await CounterTable.create(pipeline, { rows: 5000, table: 'large' });
  for (const table of tables) await CounterTable.create(pipeline, { rows: 100, table });
  const writes = (turn: number) => [
    `UPDATE ${tables[turn % tables.length]} SET n = n + 1 WHERE id % 7 = ${turn % 7}`,
    `ALTER TABLE t0 COMMENT '${turn}'`,
  ];

  const service = await pipeline.start().streaming();
  const completed = () => service.lines.filter(({ msg }) => msg === 'snapshot completed');
  // The table that is altered all the time may have to wait for the writer's end.
  await whileRepeating(pipeline, writes, () =>
    waitFor('the snapshots', () => (service.mustRun(), completed().length >= tables.length)),
  );
  await service.stop();
  await pipeline.drain();

  expect((await service.logged('snapshot started')).table).toMatch(/large$/);
  expect(completed()[0].table).not.toMatch(/large$/);
  const records = await pipeline.records();
  for (const table of ['large', ...tables]) await pipeline.mustMatch({ table, records });
});

test("workers leave one of the account's connections free", async () => {
  const pipeline = await testPipeline({ MYSQL_SNAPSHOT_WORKERS: 3, MYSQL_SNAPSHOT_BATCH_SIZE: 1 });
  const { database: user, mysql } = pipeline;
  await CounterTable.create(pipeline, { rows: 2000 });
  await pipeline.sql(
    // Exactly enough for the queries, the binlog and three workers, so the server would refuse none.
    `CREATE USER ${user} IDENTIFIED BY '${mysql.password}' WITH MAX_USER_CONNECTIONS 5`,
    `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${user}`,
    `GRANT SELECT ON ${pipeline.database}.* TO ${user}`,
  );

  const service = await pipeline.start({ MYSQL_USER: user }).streaming();
  let mostSessions = 0;
  await waitFor('the snapshot', async () => {
    service.mustRun();
    const sessions = await pipeline.sql(
      `SELECT id FROM information_schema.processlist WHERE user = '${user}'`,
    );
    mostSessions = Math.max(mostSessions, sessions.length);
    return service.log.includes('snapshot completed');
  });
  await service.stop();
  await pipeline.drain();

  expect(mostSessions).toBeLessThan(5);
  expect(service.warnings.map(({ warning }) => warning)).toContain('snapshot-fewer-workers');
  expect((await pipeline.mustMatch()).counts.snapshot_insert).toBe(2000);
});
