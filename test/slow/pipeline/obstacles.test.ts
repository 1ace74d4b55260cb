import { expect, test } from 'vitest';
import { kindsOf, PETS, testPipeline } from '../../support/test-pipeline.js';

// Changes that cannot be published row by row, and the settings that say what happens then.

test('a row that is too large stops it with the transaction before it published, and omit is the way on', async () => {
  const pipeline = await testPipeline({ KAFKA_COMPRESSION: 'none', MYSQL_INITIAL_SNAPSHOT: false });
  await pipeline.sql('CREATE TABLE t (id INT PRIMARY KEY, body LONGTEXT)');
  await pipeline.drain();
  await pipeline.sql(
    "INSERT INTO t VALUES (1, 'before')",
    "INSERT INTO t VALUES (2, 'with'), (73, REPEAT('x', 2000000))",
  );

  const service = await pipeline.start().exits(1);
  expect(service.lastLine).toMatch(new RegExp(`73.* in ${pipeline.database}.t`));
  expect(service.lastLine).toContain('ON_OVERSIZE');
  expect(await kindsOf(pipeline)).toEqual(['insert']);

  await pipeline.drain({ ON_OVERSIZE: 'omit' });
  expect((await pipeline.events()).map(({ omitted }) => omitted)).toEqual([undefined, undefined, ['body']]);
});

test('ON_TRUNCATE=warn publishes no truncate, and a changed key setting is warned of', async () => {
  const pipeline = await testPipeline({ ON_TRUNCATE: 'warn' });
  await pipeline.sql(PETS);
  await pipeline.drain();
  await pipeline.sql('TRUNCATE t');

  const { warnings } = await pipeline.drain({ MESSAGE_KEY: 'primary_key', REPAIR_IGNORE: 'settings' });
  expect(warnings.map(({ warning }) => warning)).toEqual(
    expect.arrayContaining(['truncate-unpublished', 'settings-changed']),
  );
  expect(await kindsOf(pipeline)).toEqual(['snapshot_insert', 'snapshot_insert']);
});

test('DML that was logged as a statement is bridged by ON_GAP=resnapshot', async () => {
  const pipeline = await testPipeline({ ON_GAP: 'resnapshot' });
  await pipeline.sql(PETS);
  await pipeline.drain();
  await pipeline.sql("SET binlog_format = 'STATEMENT'", "UPDATE t SET name = 'Bo'");
  await pipeline.drain();

  expect((await pipeline.mustMatch()).counts).toMatchObject({ truncate: 1, snapshot_insert: 4 });
});

test('a table that is rotated away and created anew is cleared for consumers', async () => {
  const pipeline = await testPipeline();
  await pipeline.sql(PETS);
  await pipeline.drain();
  await pipeline.sql(
    'RENAME TABLE t TO t_old',
    'CREATE TABLE t LIKE t_old',
    "INSERT INTO t VALUES (1, 'Bo')",
  );
  await pipeline.drain();

  expect((await pipeline.mustMatch()).counts).toMatchObject({ truncate: 1, insert: 1 });
});
