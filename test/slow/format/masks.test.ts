import { createHmac, randomBytes } from 'node:crypto';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Pipeline, Settings } from '../../support/pipeline.js';
import { concurrentPipeline, testPipeline } from '../../support/test-pipeline.js';
import { report } from '../../live/commands/rig.js';

const MASK_KEY = 'a key for tests';
const mask = (value: unknown) => createHmac('sha256', MASK_KEY).update(JSON.stringify(value)).digest('hex');

async function pipelineWith(settings: Settings) {
  const pipeline = await testPipeline({ MASK_KEY, ...settings });
  await pipeline.sql(
    'CREATE TABLE t (email VARCHAR(40) CHARACTER SET latin1 PRIMARY KEY, born DATE, SSN TEXT, visits INT)',
    "INSERT INTO t VALUES ('secret-é', '2001-02-03', 'secret-1', 1)",
  );
  return pipeline;
}

test('masks and exclusions hold on both paths, and a renamed column stays hidden', async () => {
  const pipeline = await pipelineWith({
    MYSQL_MASK_COLUMNS: 'EMAIL, t.born',
    MYSQL_EXCLUDE_COLUMNS: 'ssn',
    MESSAGE_KEY: 'primary_key',
    KAFKA_PARTITIONS: 1,
    LOG_LEVEL: 'debug',
  });
  const first = await pipeline.drain();
  await pipeline.sql(
    "UPDATE t SET born = NULL, SSN = 'secret-2', visits = 2",
    "UPDATE t SET email = 'secret-b'",
    'DELETE FROM t',
    'ALTER TABLE t RENAME COLUMN SSN TO tax_id',
  );
  const second = await pipeline.drain();

  const records = await pipeline.records();
  const [a, b] = [mask('secret-é'), mask('secret-b')];
  expect(records.map(({ key }) => key)).toEqual([a, a, a, b, b].map((email) => `{"email":"${email}"}`));
  const oldRow = [a, mask('2001-02-03'), 1];
  expect((await pipeline.events()).slice(0, 2)).toMatchObject([
    { kind: 'snapshot_insert', columnnames: ['email', 'born', 'visits'], columnvalues: oldRow },
    { kind: 'update', columnvalues: [a, null, 2], oldkeys: { keyvalues: oldRow } },
  ]);
  expect(JSON.stringify(records) + first.log + second.log).not.toMatch(/secret-|2001-02-03|a key for tests/);
  expect(second.warnings).toContainEqual(
    expect.objectContaining({ warning: 'hidden-column-renamed', columns: ['tax_id'] }),
  );
});

test('a misspelled column stops the start, before anything is published', async () => {
  const pipeline = await pipelineWith({ MYSQL_MASK_COLUMNS: 'emial', output: '-' });
  const instance = await pipeline.start({ MYSQL_STOP_AT: 'end' }).exits(2);
  expect(instance.lastLine).toContain('emial');
  expect(instance.stdout).toBe('');
});

const stateTopicOf = (pipeline: Pipeline) => `${pipeline.database}.cdc-state`;

/** Every table of a new database, with the state in a topic whose name is known. */
function everyTable(pipeline: Pipeline, settings: Settings): void {
  const own = {
    MYSQL_TABLE: '*',
    PIPELINE_NAME: pipeline.database,
    KAFKA_STATE_TOPIC: stateTopicOf(pipeline),
  };
  Object.assign(pipeline.settings, own, { MASK_KEY, INCLUDE_DDL: true }, settings);
}

/** The records of both topics that match. */
async function leaks(pipeline: Pipeline, pattern: RegExp): Promise<string[]> {
  const records = [...(await pipeline.records()), ...(await pipeline.records(stateTopicOf(pipeline)))];
  return records.map((record) => JSON.stringify(record)).filter((text) => pattern.test(text));
}

async function lastRowOf(pipeline: Pipeline, table: string): Promise<Record<string, unknown>> {
  const event = (await pipeline.events()).findLast((each) => each.table === table && each.columnnames);
  return Object.fromEntries(event?.columnnames?.map((name, i) => [name, event.columnvalues?.[i]]) ?? []);
}

test.concurrent('hiding follows a column through downtime, a lost folder and a reset', async (context) => {
  const pipeline = await concurrentPipeline(context);
  everyTable(pipeline, { MYSQL_MASK_COLUMNS: 't.ssn', MYSQL_EXCLUDE_COLUMNS: 't.kind' });
  await pipeline.sql(
    `CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), ssn VARCHAR(20), kind ENUM('secret-a', 'secret-b'),
       loud TEXT AS (UPPER(kind)) STORED)`,
    "INSERT INTO t (id, name, ssn, kind) VALUES (1, 'Ann', 'secret-1', 'secret-a')",
  );
  await pipeline.drain();
  await pipeline.sql(
    'CREATE TABLE backup (PRIMARY KEY (id)) SELECT id, name, ssn AS alias, kind FROM t',
    'CREATE TABLE _t_gho LIKE t',
    "ALTER TABLE _t_gho CHANGE ssn tax_id VARCHAR(20) DEFAULT 'secret-2'",
    'INSERT INTO _t_gho (id, name, tax_id, kind) SELECT id, name, ssn, kind FROM t',
    'RENAME TABLE t TO _t_del, _t_gho TO t',
    "INSERT INTO t (id, name, kind) VALUES (2, 'Bob', 'secret-b')",
  );
  await pipeline.drain();
  await pipeline.loseState();
  await pipeline.sql('UPDATE t SET id = id + 10', 'UPDATE backup SET id = 5');
  await pipeline.drain();
  expect(await lastRowOf(pipeline, 't')).toMatchObject({ name: 'Bob', tax_id: mask('secret-2') });

  await pipeline.sql('ALTER TABLE t RENAME COLUMN tax_id TO unseen', 'RENAME TABLE backup TO moved');
  await pipeline.start({}, ['reset', '--yes', '--force']).exits(0);
  await pipeline.drain();
  expect(await lastRowOf(pipeline, 't')).toMatchObject({ name: 'Bob', unseen: mask('secret-2') });
  expect(await lastRowOf(pipeline, 'moved')).toMatchObject({ name: 'Ann', alias: mask('secret-1') });
  expect(await report(pipeline, ['verify'])).toMatchObject({
    tables: [{ verdict: 'equal' }, { verdict: 'equal' }],
  });
  expect(await leaks(pipeline, /secret-/i)).toEqual([]);

  await pipeline.sql('UPDATE moved SET id = 6');
  await pipeline.drain({ MYSQL_REVEAL_COLUMNS: 'moved.kind' });
  expect(await lastRowOf(pipeline, 'moved')).toMatchObject({ kind: 'secret-a', alias: mask('secret-1') });
});

test.concurrent('a rename that only the settings know, and a copy in a gap, stay hidden', async (context) => {
  const pipeline = await concurrentPipeline(context);
  everyTable(pipeline, { MYSQL_EXCLUDE_COLUMNS: 't.ssn' });
  await pipeline.sql(
    'CREATE TABLE t (id INT PRIMARY KEY, name TEXT, ssn TEXT)',
    // The new entry matches this table already, which must not keep it from covering the other one.
    'CREATE TABLE migrated (id INT PRIMARY KEY, tax_id TEXT)',
  );
  await pipeline.drain();
  await pipeline.sql(
    "INSERT INTO t VALUES (1, 'Ann', 'secret-1')",
    'CREATE TABLE early SELECT * FROM t',
    'ALTER TABLE t RENAME COLUMN ssn TO tax_id',
  );
  pipeline.settings.MYSQL_EXCLUDE_COLUMNS = 'tax_id';
  await pipeline.drain();
  expect(await lastRowOf(pipeline, 'early')).toEqual({ id: 1, name: 'Ann' });

  await pipeline.sql('CREATE TABLE backup SELECT * FROM t', 'ALTER TABLE t DROP tax_id');
  await pipeline.start({}, ['reset', '--yes', '--force']).exits(0);
  await pipeline.drain();
  expect(Object.keys(await lastRowOf(pipeline, 'backup'))).toEqual(['id', 'name']);
  expect(await leaks(pipeline, /secret-/)).toEqual([]);
});

test.concurrent(
  "a pipeline's first entry hides a column that was renamed while it was down",
  async (context) => {
    const pipeline = await concurrentPipeline(context);
    everyTable(pipeline, {});
    await pipeline.sql(
      'CREATE TABLE t (id INT PRIMARY KEY, name TEXT, ssn TEXT)',
      'CREATE TABLE migrated (id INT PRIMARY KEY, tax_id TEXT)',
    );
    await pipeline.drain();
    await pipeline.sql(
      "INSERT INTO t VALUES (1, 'Ann', 'secret-1')",
      'ALTER TABLE t RENAME COLUMN ssn TO tax_id',
    );
    await pipeline.drain({ MYSQL_EXCLUDE_COLUMNS: 'tax_id' });
    expect((await pipeline.events()).find(({ kind }) => kind === 'insert')?.columnvalues).toEqual([1, 'Ann']);
    expect(await leaks(pipeline, /secret-/)).toEqual([]);
  },
);

test.concurrent('a start in the past hides a column under the name that it had then', async (context) => {
  const pipeline = await concurrentPipeline(context, { MYSQL_INITIAL_SNAPSHOT: false });
  const [[file, offset]] = await pipeline.sql('SHOW BINARY LOG STATUS');
  await pipeline.sql(
    'CREATE TABLE t (id INT PRIMARY KEY, name TEXT, ssn TEXT)',
    "INSERT INTO t VALUES (1, 'Ann', 'secret-1')",
    'ALTER TABLE t RENAME COLUMN ssn TO tax_id',
  );
  await pipeline.drain({ MYSQL_START_AT: `${file}:${offset}`, MYSQL_EXCLUDE_COLUMNS: 't.tax_id' });
  expect(await pipeline.events()).toMatchObject([{ columnnames: ['id', 'name'] }]);
});

test.concurrent(
  "a masked key's bounds are sealed, and its snapshot resumes from a lost folder",
  async (context) => {
    const rows = 300;
    const pipeline = await concurrentPipeline(context);
    everyTable(pipeline, {
      MYSQL_MASK_COLUMNS: 'email',
      MYSQL_SNAPSHOT_BATCH_SIZE: 1,
      MYSQL_SNAPSHOT_WORKERS: 1,
    });
    const emails = Array.from({ length: rows }, (_, i) => `secret-${i}`);
    await pipeline.sql(
      'CREATE TABLE t (email VARCHAR(20) PRIMARY KEY, photo LONGTEXT)',
      `INSERT INTO t (email) VALUES ${emails.map((email) => `('${email}')`).join()}`,
      // The last key's row is too large to publish, so the first run stops there.
      `UPDATE t SET photo = '${randomBytes(1_500_000).toString('base64')}' WHERE email = 'secret-99'`,
    );
    const published = async () =>
      (await pipeline.events()).flatMap(({ columnvalues }) => columnvalues?.slice(0, 1) ?? []);
    expect((await pipeline.start().exits(1)).lastLine).toContain('row-too-large');
    const state = join(pipeline.folder, 'state');
    const files = [state, ...(await readdir(state)).map((name) => join(state, name))];
    for (const file of files) expect((await stat(file)).mode & 0o077).toBe(0);
    await pipeline.loseState();

    expect((await pipeline.drain({ ON_OVERSIZE: 'omit' })).log).toContain('snapshot resumed');
    expect((await published()).sort()).toEqual(emails.map(mask).sort());
    const inTextOrHex = new RegExp(`secret-|${Buffer.from('secret-').toString('hex')}`);
    expect(await leaks(pipeline, inTextOrHex)).toEqual([]);
  },
);
