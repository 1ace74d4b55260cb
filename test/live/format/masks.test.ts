import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import type { Settings } from '../../support/pipeline.js';
import { testPipeline } from '../../support/test-pipeline.js';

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

test('masks and exclusions hold on both paths, and a rename out of one is warned of', async () => {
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
