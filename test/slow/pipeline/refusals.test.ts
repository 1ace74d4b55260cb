import { expect, test } from 'vitest';
import { BINLOG } from '../../../demo/replay.js';
import type { Settings } from '../../support/pipeline.js';
import { freePort } from '../../support/servers/ports.js';
import { PETS, testPipeline } from '../../support/test-pipeline.js';
import { createTopic } from '../../support/topic.js';

test('a start or a replay that is refused leaves the running instance alone', async () => {
  const pipeline = await testPipeline({ MYSQL_SERVER_ID: 7301 });
  pipeline.settings.PIPELINE_NAME = pipeline.database;
  await pipeline.sql(PETS, 'CREATE TABLE other (id INT PRIMARY KEY)');
  const compacted = `${pipeline.topic}-compacted`;
  await createTopic(pipeline.kafka, compacted, 1, { 'cleanup.policy': 'compact' });
  await pipeline.drain();
  const running = await pipeline.start().streaming();
  const [[file]] = await pipeline.sql('SHOW BINARY LOG STATUS');
  const noReplica = { MYSQL_SNAPSHOT_PORT: await freePort(), MYSQL_FORCE_SNAPSHOT: true };

  const refusals: [code: RegExp, Settings, args?: string[]][] = [
    [/unknown-column/, { MYSQL_EXCLUDE_COLUMNS: 'nmae' }],
    [/stop-past-end/, { MYSQL_STOP_AT: `${file}:${2 ** 31}` }],
    [/topic-compacted/, { output: compacted, MYSQL_TABLE: 'other' }],
    // On a busy machine the time can run out before a server has answered.
    [/mysql-unreachable|no-answer/, { ...noReplica, STARTUP_TIMEOUT_MS: 2000 }],
    [/replay-other-server/, {}, ['replay', BINLOG]],
  ];
  for (const [code, settings, args] of refusals) {
    const refused = await pipeline.start({ ...settings, STATE_DIR: 'other' }, args).exits(1, 2);
    expect(refused.lastLine).toMatch(code);
  }

  await pipeline.sql("INSERT INTO t VALUES (3, 'Bo')");
  await pipeline.tail().until('the insert', (records) => (running.mustRun(), records.length === 3));
  await running.stop();
  expect(running.log).not.toContain('recovering');
});

test('a snapshot host that is away does not matter while no snapshot is due', async () => {
  const pipeline = await testPipeline();
  await pipeline.sql(PETS);
  await pipeline.drain();
  await pipeline.sql('DELETE FROM t WHERE id = 1');
  await pipeline.drain({ MYSQL_SNAPSHOT_PORT: await freePort() });
  await pipeline.mustMatch();
});
