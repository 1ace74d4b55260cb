import { createHash, createHmac } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, type TestContext } from 'vitest';
import { compact, mustCompactTo } from '../../support/compacted-topic.js';
import { parseLossless } from '../../support/json.js';
import { killAfterCommit } from '../../support/kills.js';
import { createPipeline, type Instance, type Pipeline, type Settings } from '../../support/pipeline.js';
import type { QuixEvent } from '../../support/replay.js';
import { type MySqlServer, sharedKafka, startMySql } from '../../support/servers/index.js';
import { readTable, type Row } from '../../support/table.js';
import { PETS } from '../../support/test-pipeline.js';
import { createTopic, deleteRecords, type TopicRecord } from '../../support/topic.js';
import { CounterTable } from '../../support/writers.js';

const COMPACTED = { 'cleanup.policy': 'compact' };

interface DebeziumEvent {
  op: string;
  before: Row | null;
  after: Row | null;
  source: { table: string };
}

let mysql: MySqlServer;
beforeAll(async () => void (mysql = await startMySql('8.4')));
afterAll(() => mysql?.stop());

async function concurrentPipeline(context: TestContext, settings: Settings = {}): Promise<Pipeline> {
  const pipeline = await createPipeline(mysql, await sharedKafka(), settings);
  pipeline.settings.PIPELINE_NAME = pipeline.topic;
  context.onTestFinished(() => pipeline.close());
  return pipeline;
}

/** Replaces the table by a copy, named `u` meanwhile, that these statements have changed. */
const swapped = (table: string, ...changes: string[]) => [
  `CREATE TABLE u LIKE ${table}`,
  `INSERT INTO u SELECT * FROM ${table}`,
  ...changes,
  `RENAME TABLE ${table} TO x, u TO ${table}`,
  'DROP TABLE x',
];
const causeOf = ({ headers }: TopicRecord) => headers['cdc.repair'];
const warningsOf = ({ warnings }: Instance) =>
  warnings.map(({ warning }) => String(warning)).filter((name) => name.startsWith('repair'));

/** Each repair event in the quix format, as its kind and its values. */
async function repairsOf(pipeline: Pipeline, table = 't'): Promise<string[]> {
  return (await pipeline.records()).flatMap((record) => {
    const event = causeOf(record) && record.value ? parseLossless<QuixEvent>(record.value) : undefined;
    if (event?.table !== table) return [];
    return [event.kind, event.oldkeys.keyvalues, event.columnvalues].flatMap((part) => part ?? []).join(' ');
  });
}

/** Throws unless each repair event in the debezium format is a true difference to what its key held before. */
function mustBeDifferences(records: TopicRecord[]): void {
  const held = new Map<string, Row | null>();
  for (const record of records.filter(({ value }) => value !== null)) {
    const { before, after } = parseLossless<DebeziumEvent>(record.value!);
    const place = `${record.partition} ${record.key}`;
    if (causeOf(record) && before) expect(before).toEqual(held.get(place));
    if (causeOf(record)) expect(after).not.toEqual(held.get(place) ?? null);
    held.set(place, after);
  }
}

test.concurrent('a repair goes on after a kill, and repeats nothing after a lost folder', async (context) => {
  const pipeline = await concurrentPipeline(context, { OUTPUT_FORMAT: 'debezium' });
  await createTopic(pipeline.kafka, pipeline.topic, 3, COMPACTED);
  const counters = await CounterTable.create(pipeline, { rows: 3000 });
  await pipeline.drain();
  await pipeline.sql(swapped('t', 'DELETE FROM u WHERE id % 7 = 0', 'UPDATE u SET n = n + 100'));
  const tail = pipeline.tail();

  const killed: Instance[] = [];
  const kills = await counters.underWriters(
    async () => {
      const found = [];
      for (const losesFolder of [false, false, true]) {
        if (losesFolder) await pipeline.loseState();
        const service = await pipeline.start({ MYSQL_SNAPSHOT_BATCH_SIZE: 1 }).streaming();
        await tail.poll();
        const known = tail.records.filter(causeOf).length;
        await tail.until('a repair event', (records) => records.filter(causeOf).length > known);
        found.push(await killAfterCommit(service, tail));
        killed.push(service);
      }
      return found;
    },
    { count: 1, pauseMs: 20 },
  );
  await pipeline.drain();

  const records = await pipeline.records();
  for (const kill of kills) kill.mustFallAmong('the repair', records.filter(causeOf));
  const beginnings = killed.map(
    ({ lines }) => lines.find(({ msg }) => /^repair (started|resumed)/.test(msg))?.msg,
  );
  expect(beginnings).toEqual(['repair started', 'repair resumed', 'repair started']);
  mustBeDifferences(records);
  mustCompactTo((await readTable(pipeline.mysql, pipeline.database, 't')).rows, records, 'debezium');
  expect(existsSync(join(pipeline.folder, 'state/repair'))).toBe(false);
});

test.concurrent(
  'tables that share a compacted topic are repaired each by its own differences',
  async (context) => {
    const tables = ['typed', 'emptied', 'dropped', 'renamed', 'calm'];
    const pipeline = await concurrentPipeline(context, {
      OUTPUT_FORMAT: 'debezium',
      // A start refuses a table that is named in full and does not exist.
      MYSQL_TABLE: tables.join().replace('dropped', 'drop*'),
    });
    await createTopic(pipeline.kafka, pipeline.topic, 3, COMPACTED);
    const values = "'2024-02-29 12:00:00.5', 12.50, POINT(1, 2), X'00ff', '{\"a\": [1]}', 'tab\\there'";
    await pipeline.sql(
      `CREATE TABLE typed (id VARCHAR(9), day DATE, at DATETIME(3), sum DECIMAL(6, 2), spot POINT, raw BLOB,
       doc JSON, note TEXT, PRIMARY KEY (id, day)) CHARSET utf8mb4`,
      ['😀', 'a"b', 'c'].map((id) => `INSERT INTO typed VALUES ('${id}', '2024-01-31', ${values})`),
      tables.slice(1).flatMap((table) => PETS.map((statement) => statement.replace(' t ', ` ${table} `))),
    );
    await pipeline.drain();
    await pipeline.sql(
      swapped(
        'typed',
        "DELETE FROM u WHERE id = '😀'",
        "UPDATE u SET at = NULL, sum = 1, spot = POINT(3, 4), raw = 'x' WHERE id = 'a\"b'",
      ),
      ['TRUNCATE emptied', "INSERT INTO emptied VALUES (2, 'Later')", 'DROP TABLE dropped'],
      ['ALTER TABLE renamed CHANGE id pk INT', "UPDATE renamed SET name = 'New' WHERE pk = 1"],
    );
    expect(warningsOf(await pipeline.drain())).toEqual([]);

    const records = await pipeline.records();
    const eventsOf = (some: TopicRecord[], table: string) =>
      some
        .flatMap(({ value }) => (value ? parseLossless<DebeziumEvent>(value) : []))
        .filter(({ source }) => source.table === table);
    const repairs = tables.map((table) =>
      eventsOf(records.filter(causeOf), table)
        .map(({ op }) => op)
        .sort()
        .join(''),
    );
    expect(repairs).toEqual(['du', 'd', 'dd', 'ddrr', '']);
    mustBeDifferences(records.filter(({ key }) => !key?.includes('"pk"')));
    const left = compact(records);
    expect(left).toHaveLength(7);
    expect(eventsOf(left, 'emptied').map(({ after }) => after)).toEqual([{ id: 2, name: 'Later' }]);
    expect(
      eventsOf(left, 'renamed')
        .map(({ after }) => after?.pk)
        .sort(),
    ).toEqual([1, 2]);
  },
);

test.concurrent(
  'a pipeline that took no snapshot repairs only the rows that it has published',
  async (context) => {
    const pipeline = await concurrentPipeline(context, { MYSQL_INITIAL_SNAPSHOT: false });
    await pipeline.sql(PETS);
    await pipeline.drain();
    await pipeline.sql(
      "INSERT INTO t VALUES (3, 'Tom'), (4, 'Kit'), (5, 'Sam')",
      swapped('t', "UPDATE u SET name = 'New' WHERE id IN (1, 3)", 'DELETE FROM u WHERE id IN (2, 4)'),
    );
    await pipeline.drain();
    await pipeline.sql('ALTER TABLE t CHANGE id pk INT');
    await pipeline.drain();
    const repairs = await repairsOf(pipeline);
    expect(repairs.slice(0, 2)).toEqual(['update 3 Tom 3 New', 'delete 4 Kit']);
    expect(repairs.slice(2, 4).sort()).toEqual(['delete 3 New', 'delete 5 Sam']);
    expect(repairs.slice(4)).toEqual(['snapshot_insert 3 New', 'snapshot_insert 5 Sam']);
  },
);

test.concurrent(
  'a row that is read back is masked once, even if its value looks like a mask',
  async (context) => {
    const key = 'k'.repeat(32);
    const mask = (value: string) => createHmac('sha256', key).update(JSON.stringify(value)).digest('hex');
    const tokens = ['a', 'b', 'c'].map((seed) => createHash('sha256').update(seed).digest('hex'));
    const pipeline = await concurrentPipeline(context);
    await pipeline.sql(
      'CREATE TABLE t (id INT PRIMARY KEY, token CHAR(64), pin TEXT)',
      tokens.map((token, i) => `INSERT INTO t VALUES (${i + 1}, '${token}', 'secret')`),
    );
    await pipeline.drain();
    const hiding = { MYSQL_MASK_COLUMNS: 'token', MYSQL_EXCLUDE_COLUMNS: 'pin', MASK_KEY: key };
    for (const id of [1, 2]) {
      await pipeline.sql('SET sql_log_bin = 0', `DELETE FROM t WHERE id = ${id}`);
      await pipeline.start(hiding, ['repair', 't']).exits(0);
      await pipeline.drain(hiding);
    }
    const [a, b, c] = tokens.map(mask);
    const repairs = [`snapshot_insert 2 ${b}`, `snapshot_insert 3 ${c}`, `delete 1 ${a}`, `delete 2 ${b}`];
    expect(await repairsOf(pipeline)).toEqual(repairs);
  },
);

test.concurrent('a key that is masked later is not shown again by a delete', async (context) => {
  const pipeline = await concurrentPipeline(context, { OUTPUT_FORMAT: 'debezium' });
  await pipeline.sql('CREATE TABLE t (email VARCHAR(20) PRIMARY KEY)', "INSERT INTO t VALUES ('secret')");
  await pipeline.drain();
  const service = await pipeline.drain({ MYSQL_MASK_COLUMNS: 'email', MASK_KEY: 'k'.repeat(32) });
  expect(warningsOf(service)).toContain('repair-incomplete');
  const later = (await pipeline.records()).slice(1);
  expect(later).toHaveLength(1);
  expect(JSON.stringify(later) + service.log).not.toContain('secret');
});

test.concurrent(
  'where the topic cannot tell, rows are repeated, or else truncated and read again',
  async (context) => {
    const pipeline = await concurrentPipeline(context, {
      MYSQL_TABLE: 't,grown,keyless',
    });
    await pipeline.sql(PETS, 'CREATE TABLE grown LIKE t', 'INSERT INTO grown SELECT * FROM t');
    await pipeline.sql('CREATE TABLE keyless (n INT)', 'INSERT INTO keyless VALUES (1), (1), (2)');
    await pipeline.drain();
    const expired = await pipeline.records();
    await deleteRecords(pipeline.kafka, pipeline.topic);
    await pipeline.sql(
      swapped('t', 'DELETE FROM u WHERE id = 1'),
      swapped('keyless', 'DELETE FROM u WHERE n = 2'),
      'ALTER TABLE grown ADD legs INT NOT NULL DEFAULT 4',
    );
    expect(warningsOf(await pipeline.drain())).toEqual(['repair-by-truncate', 'repair-by-truncate']);
    expect(await repairsOf(pipeline, 'grown')).toEqual([
      'snapshot_insert 1 Rex 4',
      'snapshot_insert 2 Max 4',
    ]);
    const records = [...expired, ...(await pipeline.records())];
    for (const table of ['t', 'grown', 'keyless']) await pipeline.mustConverge({ table, records });
  },
);

test.concurrent(
  'where a truncate is not allowed either, the table stays diverged until it is',
  async (context) => {
    const pipeline = await concurrentPipeline(context, { ON_TRUNCATE: 'delete' });
    await pipeline.sql(PETS);
    await pipeline.drain();
    const expired = await pipeline.records();
    await deleteRecords(pipeline.kafka, pipeline.topic);
    await pipeline.sql("INSERT INTO t VALUES (3, 'Tom')", swapped('t', 'DELETE FROM u WHERE id IN (1, 3)'));
    for (let run = 0; run < 2; run++)
      expect(warningsOf(await pipeline.drain())).toEqual(['repair-incomplete']);
    expect(await repairsOf(pipeline)).toEqual(['snapshot_insert 2 Max', 'delete 3 Tom']);

    await pipeline.start({}, ['repair', 't', '--truncate']).exits(0);
    expect(warningsOf(await pipeline.drain())).toContain('repair-by-truncate');
    await pipeline.mustConverge({ records: [...expired, ...(await pipeline.records())] });
  },
);

test.concurrent(
  'adopted records stand in for a snapshot, also for a running repair and a kept copy',
  async (context) => {
    const pipeline = await concurrentPipeline(context);
    await pipeline.sql(PETS);
    await pipeline.drain({ PIPELINE_NAME: `${pipeline.topic}-old` });
    await pipeline.loseState();
    Object.assign(pipeline.settings, { MYSQL_INITIAL_SNAPSHOT: false, REPAIR_KEEP_COPY: 't' });
    const service = await pipeline.start().streaming();
    await pipeline.sql("INSERT INTO t VALUES (3, 'Bo')");
    await pipeline.tail().until('the insert', (records) => records.length === 3);

    const blocker = await mysql.connect(pipeline.database);
    context.onTestFinished(() => blocker.destroy());
    await blocker.query('LOCK TABLES t WRITE');
    await pipeline.start({}, ['repair', 't']).exits(0);
    await service.logged('repair started');
    await pipeline.start({}, ['repair', 't', '--adopt']).exits(0);
    await blocker.query('UNLOCK TABLES');
    await service.logged('repair completed');
    await service.stop();
    expect(
      service.lines.map(({ msg }) => msg).filter((msg) => /^repair (started|completed)/.test(msg)),
    ).toEqual(['repair started', 'repair started', 'repair completed']);
    expect(await repairsOf(pipeline)).toEqual([]);

    await pipeline.sql(swapped('t', 'DELETE FROM u WHERE id = 1', "INSERT INTO u VALUES (4, 'Tom')"));
    expect(warningsOf(await pipeline.drain())).toEqual([]);
    expect(await repairsOf(pipeline)).toEqual(['snapshot_insert 4 Tom', 'delete 1 Rex']);
    await pipeline.start({}, ['verify']).exits(0);
  },
);

test.concurrent('with no topic, a swap gives a truncate and a snapshot', async (context) => {
  const pipeline = await concurrentPipeline(context, { output: '-', KAFKA_BROKERS: undefined });
  await pipeline.sql(PETS);
  await pipeline.drain();
  await pipeline.sql(swapped('t', 'DELETE FROM u WHERE id = 1'));
  const kinds = [...(await pipeline.drain()).stdout.matchAll(/"kind":"(\w+)"/g)].map(([, kind]) => kind);
  expect(kinds).toEqual(['truncate', 'snapshot_insert']);
});

test.concurrent(
  'a repair that cannot use its folder is tried again, and the stream goes on',
  async (context) => {
    const pipeline = await concurrentPipeline(context);
    await pipeline.sql(PETS);
    const service = pipeline.start();
    await service.logged('snapshot completed');
    const obstacle = join(pipeline.folder, 'state/repair');
    await writeFile(obstacle, '');
    await pipeline.sql(swapped('t', 'DELETE FROM u WHERE id = 1'));
    await service.logged(/repair-store-failed/);
    await pipeline.sql("INSERT INTO t VALUES (3, 'Tom')");
    await pipeline.tail().until('the insert', (records) => records.length === 3);
    await rm(obstacle, { force: true });
    await service.logged('repair completed');
    await service.stop();
    await pipeline.mustMatch();
    expect(service.lines.filter(({ msg }) => msg === 'streaming')).toHaveLength(1);
  },
);

test.concurrent(
  'one request repairs many tables, and a row too large for an update is published alone',
  async (context) => {
    const pipeline = await concurrentPipeline(context, { MYSQL_TABLE: '*', KAFKA_COMPRESSION: 'none' });
    await createTopic(pipeline.kafka, pipeline.topic, 2, { 'max.message.bytes': 20_000 });
    const tables = Array.from({ length: 100 }, (_, i) => `t${i}`);
    await pipeline.sql(
      tables.map((table) => `CREATE TABLE ${table} (id INT PRIMARY KEY, s TEXT) SELECT 1 id, 'a' s`),
      "UPDATE t7 SET s = REPEAT('a', 12000)",
    );
    await pipeline.drain();
    await pipeline.sql('SET sql_log_bin = 0', "UPDATE t7 SET s = REPEAT('b', 12000)", 'DELETE FROM t99');
    await pipeline.start({}, ['repair', '*']).exits(0);
    const { lines } = await pipeline.drain();
    expect(lines.filter(({ msg }) => msg === 'repair completed')).toHaveLength(tables.length);
    expect((await pipeline.records()).filter(causeOf)).toHaveLength(2);
    expect(await repairsOf(pipeline, 't7')).toEqual([`snapshot_insert 1 ${'b'.repeat(12_000)}`]);
    expect(await repairsOf(pipeline, 't99')).toEqual(['delete 1 a']);
  },
);
