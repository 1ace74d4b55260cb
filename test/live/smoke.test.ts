import { expect, test } from 'vitest';
import { testPipeline } from '../support/test-pipeline.js';
import { CounterTable } from '../support/writers.js';

test('with default settings, a table under writers reaches the topic exactly', async () => {
  const pipeline = await testPipeline();
  const counters = await CounterTable.create(pipeline, { rows: 3_000 });

  await counters.underWriters(async () => {
    const service = await pipeline.start().streaming();
    await pipeline.tail().until('an update', (records) => {
      service.mustRun();
      return records.some(({ value }) => value?.startsWith('{"kind":"update"'));
    });
    await service.stop();
    // Such as a warning of Node's, which would break a reader of the log.
    expect(service.log.split('\n').filter((line) => line && !line.startsWith('{'))).toEqual([]);
  });
  await pipeline.drain();

  expect((await pipeline.mustMatch()).counts.snapshot_insert).toBeGreaterThan(0);
});
