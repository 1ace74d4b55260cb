import { expect, test } from 'vitest';
import { PETS, testPipeline } from '../../support/test-pipeline.js';
import { withAdmin } from '../../support/topic.js';

test('a dropped table leaves no key in the state and no topic for a reset to make, and its name can return', async () => {
  const pipeline = await testPipeline({ MYSQL_TABLE: '*' });
  const { database, kafka } = pipeline;
  const stateTopic = `${database}-state`;
  Object.assign(pipeline.settings, {
    output: `${database}-{table}`,
    PIPELINE_NAME: database,
    KAFKA_STATE_TOPIC: stateTopic,
  });
  await pipeline.sql(PETS, 'CREATE TABLE passing SELECT * FROM t');
  await pipeline.drain();
  await pipeline.sql('DROP TABLE t, passing', PETS[0], "INSERT INTO t VALUES (2, 'Bo')");
  await pipeline.drain();

  const topic = `${database}-t`;
  expect((await pipeline.mustMatch({ topic })).counts).toMatchObject({ truncate: 1, insert: 1 });
  expect((await pipeline.events(`${database}-passing`)).at(-1)?.kind).toBe('truncate');
  const last = new Map((await pipeline.records(stateTopic)).map(({ key, value }) => [key, value]));
  const passing = [...last].filter(([key]) => key?.includes('passing'));
  expect(passing.length).toBeGreaterThan(0);
  expect(passing.filter(([, value]) => value !== null)).toEqual([]);

  await withAdmin(kafka, (admin) => admin.deleteTopics({ topics: [`${database}-passing`] }));
  await pipeline.start({}, ['reset', '--yes', '--force']).exits(0);
  await pipeline.drain();
  await pipeline.mustMatch({ topic });
  expect(await withAdmin(kafka, (admin) => admin.listTopics())).not.toContain(`${database}-passing`);
});

test('a named table that was dropped or renamed stops no restart, while one that is misspelled or hidden does', async () => {
  const pipeline = await testPipeline({ MYSQL_TABLE: 't,moved' });
  const { database: user } = pipeline;
  Object.assign(pipeline.settings, { PIPELINE_NAME: user, MYSQL_USER: user, MYSQL_PASSWORD: 'narrow' });
  await pipeline.sql(
    PETS,
    'CREATE TABLE moved LIKE t',
    `CREATE USER ${user} IDENTIFIED BY 'narrow'`,
    `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${user}`,
    `GRANT SELECT ON ${user}.* TO ${user}`,
  );
  await pipeline.drain();
  await pipeline.sql('DROP TABLE t', 'RENAME TABLE moved TO away');
  // The first of these starts has the statements ahead of it, and the second has forgotten the dropped table.
  await pipeline.drain();
  const { warnings } = await pipeline.drain();
  expect(warnings.filter(({ warning }) => warning === 'table-missing')).toHaveLength(2);
  const [check, misspelled] = [pipeline.start({}, ['check']), pipeline.start({ MYSQL_TABLE: 't,mvoed' })];
  await check.exits(0);
  expect((await misspelled.exits(2)).lastLine).toMatch(/table-missing.*mvoed/);

  await pipeline.sql(PETS);
  await pipeline.drain();
  expect((await pipeline.mustMatch()).counts).toMatchObject({ truncate: 1, insert: 2 });
  await pipeline.sql(`REVOKE SELECT ON ${user}.* FROM ${user}`);
  expect((await pipeline.start({ MYSQL_TABLE: 't' }).exits(2)).lastLine).toContain('GRANT SELECT');
});
