import { expect, test } from 'vitest';
import type { Instance, Pipeline } from '../../support/pipeline.js';
import { testPipeline } from '../../support/test-pipeline.js';

type Kind = 'position' | 'gtids' | 'time';

/** Four inserts, with the point after each in all three spellings. */
async function history(): Promise<{ pipeline: Pipeline; after: Record<Kind, string>[] }> {
  const pipeline = await testPipeline({ output: '-', MYSQL_INITIAL_SNAPSHOT: false });
  await pipeline.sql('CREATE TABLE t (id INT PRIMARY KEY)');
  const after = [];
  for (let id = 0; id < 4; id++) {
    const [[ms]] = await pipeline.sql(
      `INSERT INTO t VALUES (${id})`,
      'DO SLEEP(0.01)',
      'SELECT ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000)',
    );
    const [[file, offset, , , gtids]] = await pipeline.sql('DO SLEEP(0.01)', 'SHOW BINARY LOG STATUS');
    after.push({
      position: `${file}:${offset}`,
      gtids: `gtid:${gtids}`,
      time: new Date(Number(ms)).toISOString(),
    });
  }
  return { pipeline, after };
}

function ids({ stdout }: Instance): number[] {
  return stdout.split('\n').flatMap((line) => (line ? JSON.parse(line).columnvalues : []));
}

const shifted = (position: string, bytes: number) =>
  position.replace(/\d+$/, (offset) => String(Number(offset) + bytes));

test.each<Kind>(['position', 'gtids', 'time'])(
  'a range by %s holds just its changes, and the checkpoint then wins',
  async (kind) => {
    const { pipeline, after } = await history();
    const MYSQL_START_AT = after[0][kind];

    expect(ids(await pipeline.drain({ MYSQL_START_AT, MYSQL_STOP_AT: after[2][kind] }))).toEqual([1, 2]);
    const next = await pipeline.drain({ MYSQL_START_AT });
    expect(ids(next)).toEqual([3]);
    expect(next.log).toContain('MYSQL_START_AT is ignored');
  },
);

test('a start inside a transaction or past the end is refused, and leaves no checkpoint', async () => {
  const { pipeline, after } = await history();
  const { position } = after[1];

  const inside = await pipeline.start({ MYSQL_START_AT: shifted(position, 10) }).exits(2);
  expect(inside.lastLine).toContain(`starts at ${position}`);
  const past = await pipeline.start({ MYSQL_START_AT: shifted(position, 2 ** 31) }).exits(1, 2);
  expect(past.lastLine).toContain('past the end');
  expect(ids(await pipeline.drain({ MYSQL_START_AT: position }))).toEqual([2, 3]);
});

test('a stop past the end is refused, and one inside a transaction ends before it', async () => {
  const { pipeline, after } = await history();
  const stopAt = (bytes: number) =>
    pipeline.start({ MYSQL_START_AT: after[0].position, MYSQL_STOP_AT: shifted(after[1].position, bytes) });

  expect((await stopAt(2 ** 31).exits(2)).lastLine).toContain('stop-past-end');
  const inside = await stopAt(10).exits(1);
  expect(inside.lastLine).toContain(`inside the transaction from ${after[1].position}`);
  expect(ids(inside)).toEqual([1]);
});
