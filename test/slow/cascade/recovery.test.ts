// The copies through what can happen to an instance, its folder and its changelog.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CopyFolder } from '../../../src/runtime/copies/copy-folder.js';
import { compact } from '../../support/compacted-topic.js';
import { killAfterCommit } from '../../support/kills.js';
import type { Pipeline, Settings } from '../../support/pipeline.js';
import { purgeAllBinlogs } from '../../support/purge.js';
import { type MySqlServer, startMySql } from '../../support/servers/index.js';
import { testPipeline } from '../../support/test-pipeline.js';
import { createTopic, readTopic, withAdmin } from '../../support/topic.js';
import { waitFor } from '../../support/wait.js';

const DIGIT = `(${Array.from({ length: 10 }, (_, n) => `SELECT ${n} n`).join(' UNION ')})`;

let mysql: MySqlServer;
beforeAll(async () => void (mysql = await startMySql('8.4')));
afterAll(() => mysql?.stop());

/** The uncaptured parents 0 to 9. The first has `many` children, and each other has one. */
async function family(many: number, settings: Settings = {}, server = mysql): Promise<Pipeline> {
  const pipeline = await testPipeline(settings, server);
  pipeline.settings.PIPELINE_NAME = pipeline.topic;
  await createTopic(pipeline.kafka, pipeline.topic);
  await pipeline.sql(
    `CREATE TABLE p (id INT PRIMARY KEY) SELECT n AS id FROM ${DIGIT} a`,
    'CREATE TABLE t (id INT PRIMARY KEY, p INT, pad CHAR(32), FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)',
    "INSERT INTO t SELECT -id, id, '' FROM p WHERE id > 0",
    `INSERT INTO t SELECT i, 0, MD5(i) FROM (SELECT a.id + 10 * b.id + 100 * c.id + 1000 * d.id + 10000 * e.id AS i
       FROM p a, p b, p c, p d, p e HAVING i < ${many}) numbers`,
  );
  return pipeline;
}

const changelogOf = ({ topic }: Pipeline) => `${topic}.cdc-state.rows`;

async function repairRecords(pipeline: Pipeline) {
  return (await pipeline.records()).filter(({ headers }) => 'cdc.repair' in headers);
}

test('one long cascade is exact through kills, with the folder kept, lost and stale', async () => {
  const settings = { SPLIT_TRANSACTION_BYTES: '16K', COMMIT_INTERVAL_MS: 1 };
  const pipeline = await family(12_000, settings);
  await pipeline.drain();
  await pipeline.sql('DELETE FROM p WHERE id = 0');
  const tail = pipeline.tail();
  const kills = [];
  for (const STATE_DIR of ['state', 'state', 'other', 'state']) {
    const service = await pipeline.start({ STATE_DIR }).streaming();
    service.signal('SIGSTOP');
    await tail.poll();
    kills.push(await killAfterCommit(service, tail));
  }
  await pipeline.sql('DELETE FROM p WHERE id = 1');
  await pipeline.drain();

  const records = await pipeline.records();
  const deletes = records.filter(({ value }) => value?.includes('"kind":"delete"'));
  for (const kill of kills) kill.mustFallAmong('the cascade', deletes.slice(0, -1));
  expect((await pipeline.mustMatch({ records })).counts).toMatchObject({ delete: 12_001, truncate: 0 });
  expect(await repairRecords(pipeline)).toEqual([]);
});

test('a new mask inside a long cascade has only its own table repaired', async () => {
  const settings = { MYSQL_TABLE: 't,u', SPLIT_TRANSACTION_BYTES: '16K', COMMIT_INTERVAL_MS: 1 };
  const pipeline = await family(6000, settings);
  await pipeline.sql(
    'CREATE TABLE u (id INT PRIMARY KEY, p INT, secret TEXT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)',
    "INSERT INTO u VALUES (1, 0, 'a')",
  );
  await pipeline.drain();
  await pipeline.sql('DELETE FROM p WHERE id = 0');
  const tail = pipeline.tail();
  await tail.poll();
  const kill = await killAfterCommit(pipeline.start(), tail);
  await pipeline.drain({ MYSQL_MASK_COLUMNS: 'u.secret', MASK_KEY: 'a key for this test, and nothing else' });

  const records = await pipeline.records();
  kill.mustFallAmong(
    'the cascade',
    records.filter(({ value }) => value?.includes('"kind":"delete"')).slice(0, -1),
  );
  expect((await pipeline.mustMatch({ table: 't', records })).counts).toMatchObject({ delete: 6000 });
  expect((await repairRecords(pipeline)).map(({ value }) => JSON.parse(value!))).toMatchObject([
    { kind: 'delete', table: 'u' },
  ]);
});

test.for(['from row events', 'by itself'])(
  'a failover inside a long cascade doubles no delete, where a 9.6 server has applied it %s',
  { tags: ['campaign'] },
  async (how) => {
    const next = await startMySql('9.6', ['--gtid-mode=ON', '--enforce-gtid-consistency=ON']);
    const first = await startMySql('8.4');
    onTestFinished(async () => void (await Promise.all([first.kill(), next.kill()])));
    await next.sql([
      `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '${first.host}', SOURCE_PORT = ${first.port},
       SOURCE_USER = '${first.user}', SOURCE_PASSWORD = '${first.password}', GET_SOURCE_PUBLIC_KEY = 1, SOURCE_AUTO_POSITION = 1`,
      'START REPLICA',
    ]);
    const promote = async () => {
      const [[executed]] = await first.sql('SELECT @@gtid_executed');
      await next.sql([
        `SELECT WAIT_FOR_EXECUTED_GTID_SET('${executed}', 60)`,
        'STOP REPLICA',
        'RESET REPLICA ALL',
      ]);
    };
    const pipeline = await family(12_000, { SPLIT_TRANSACTION_BYTES: '16K', COMMIT_INTERVAL_MS: 1 }, first);
    await pipeline.drain();
    // A replica runs the statement itself if its source logs statements.
    const cascade = [`SET gtid_next = '${randomUUID()}:1'`, 'DELETE FROM p WHERE id = 0'];
    if (how === 'by itself') await promote().then(() => next.sql(cascade, pipeline.database));
    await pipeline.sql(cascade);
    if (how !== 'by itself') await promote();

    const tail = pipeline.tail();
    const service = await pipeline.start().streaming();
    service.signal('SIGSTOP');
    await tail.poll();
    const kill = await killAfterCommit(service, tail);
    await pipeline.drain({ MYSQL_PORT: next.port });
    const records = await pipeline.records();
    kill.mustFallAmong(
      'the cascade',
      records.filter(({ value }) => value?.includes('"kind":"delete"')),
    );
    expect((await pipeline.mustMatch({ records })).counts).toMatchObject({ delete: 12_000, truncate: 0 });
    expect((await repairRecords(pipeline)).length > 0).toBe(how === 'by itself');
  },
);

test('a purged binlog inside a long cascade is repaired, and leaves none of the cascade in the state', async () => {
  const pipeline = await family(6000, {
    SPLIT_TRANSACTION_BYTES: '16K',
    COMMIT_INTERVAL_MS: 1,
    ON_GAP: 'repair',
  });
  const walks = async () => {
    const state = compact(await readTopic(pipeline.kafka, `${pipeline.topic}.cdc-state`, 500));
    return state.filter(({ key }) => key!.startsWith('state:cascade_walk_'));
  };
  await pipeline.drain();
  await pipeline.sql('DELETE FROM p WHERE id = 0');
  const tail = pipeline.tail();
  await tail.poll();
  await killAfterCommit(pipeline.start(), tail);
  await purgeAllBinlogs(mysql);
  expect(await walks()).toHaveLength(1);
  await pipeline.drain();

  await pipeline.mustMatch();
  expect(await repairRecords(pipeline)).not.toEqual([]);
  expect(await walks()).toEqual([]);
});

test('a standby keeps the copy, and publishes a cascade that came while nobody led', async () => {
  const pipeline = await family(1000, { HIGH_AVAILABILITY: true });
  const leader = await pipeline.start({ STATE_DIR: 'a' }).streaming();
  await leader.logged('snapshot completed');
  // A standby's folder can be opened only once it has stopped.
  await waitFor("the standby's copy", async () => {
    const standby = pipeline.start({ STATE_DIR: 'b' });
    await standby.logged(/"code":"standby"/);
    await standby.stop();
    const folder = await CopyFolder.open(join(pipeline.folder, 'b', 'copies'));
    await folder.close();
    return folder.digest.entries > 1000;
  });
  const standby = pipeline.start({ STATE_DIR: 'b' });
  await standby.logged(/"code":"standby"/);
  await leader.kill();
  await pipeline.sql('DELETE FROM p WHERE id < 2');
  await pipeline.tail().until('the cascade', (records) => records.length === 1009 + 1001);
  await standby.stop();

  expect(standby.log).not.toMatch(/copy filled|changelog-lost/);
  await pipeline.mustMatch();
  expect(await repairRecords(pipeline)).toEqual([]);
});

test('a full disk stops the service and loses nothing, and a deleted changelog is filled again', async () => {
  const pipeline = await family(20_000);
  const { command } = pipeline;
  // No file may grow past this many blocks, which only the copy's log needs.
  pipeline.command = ['sh', '-c', 'ulimit -f 1000 && exec "$0" "$@"', ...command];
  expect((await pipeline.start().exits(1)).lastLine).toContain('copy-folder-unusable');
  pipeline.command = command;
  await pipeline.drain();
  const { stdout } = await pipeline.start({}, ['status', '--json']).exits(0);
  expect(JSON.parse(stdout).copies.entries).toBeGreaterThan(20_000);

  await withAdmin(pipeline.kafka, async (admin) => {
    await admin.deleteTopics({ topics: [changelogOf(pipeline)] });
    await waitFor('the topic to go', async () => !(await admin.listTopics()).includes(changelogOf(pipeline)));
  });
  await pipeline.sql('DELETE FROM p WHERE id = 1');
  expect((await pipeline.drain()).log).toMatch(/changelog-lost.*copy filled/s);
  await pipeline.sql('DELETE FROM p WHERE id = 2');
  await pipeline.drain();

  expect((await pipeline.mustMatch()).counts).toMatchObject({ delete: 2, truncate: 0 });
  expect(await repairRecords(pipeline)).toHaveLength(1);
});

test('check names the copy and a missing grant, without which only REPAIR_IGNORE=cascade starts', async () => {
  const pipeline = await family(0);
  const { database } = pipeline;
  await pipeline.sql(
    `CREATE USER ${database} IDENTIFIED BY 'narrow'`,
    `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${database}`,
    `GRANT SELECT ON t TO ${database}`,
  );
  const login = { MYSQL_USER: database, MYSQL_PASSWORD: 'narrow' };
  const remedy = new RegExp(`GRANT SELECT ON \`${database}\`.\`p\` TO '${database}'.*REPAIR_IGNORE=cascade`);

  const { findings } = JSON.parse((await pipeline.start(login, ['check', '--json']).exits(2)).stdout);
  const found = (code: string) => findings.find((finding) => finding.code === code);
  expect(found('grant-cascade-parent').remedy).toMatch(remedy);
  expect(found('table-copy').message).toMatch(
    new RegExp(`${database}.t \\(.*${changelogOf(pipeline)}.*ACLs`),
  );
  expect((await pipeline.start(login).exits(2)).lastLine).toMatch(remedy);

  await pipeline.drain({ ...login, REPAIR_IGNORE: 'cascade' });
  expect(await withAdmin(pipeline.kafka, (admin) => admin.listTopics())).not.toContain(changelogOf(pipeline));
});
