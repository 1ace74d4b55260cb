import { expect, test } from 'vitest';
import { killAfterCommit } from '../../support/kills.js';
import type { Pipeline } from '../../support/pipeline.js';
import { PETS, testPipeline } from '../../support/test-pipeline.js';

// The offsets are built here as Debezium builds them. `npm run compat` takes them from Debezium itself.

const insert = (...ids: number[]) => `INSERT INTO t VALUES ${ids.map((id) => `(${id}, 'new')`).join()}`;
const startAt = (offset: object) => ({ MYSQL_START_AT: `debezium:${JSON.stringify(offset)}` });

async function petsPipeline(): Promise<Pipeline> {
  const pipeline = await testPipeline({ SPLIT_TRANSACTION_BYTES: '16K' });
  await pipeline.sql(PETS, 'CREATE TABLE other (id INT)');
  return pipeline;
}

/** Runs the statements, and describes the first transaction among them that changes `t`. */
async function logged(pipeline: Pipeline, ...statements: string[]) {
  const [[file, from]] = await pipeline.sql('SHOW BINARY LOG STATUS');
  await pipeline.sql(statements);
  const events = await pipeline.sql(`SHOW BINLOG EVENTS IN '${file}' FROM ${from}`);
  const map = events.findIndex((event) => event[5]?.includes(`(${pipeline.database}.t)`));
  const first = events.slice(0, map).findLastIndex((event) => event[2] === 'Gtid');
  const last = events.slice(map).find((event) => ['Xid', 'XA_prepare'].includes(event[2]!))!;
  const [, uuid, number] = /'(.+):(\d+)'/.exec(events[first][5]!)!;
  const [[gtids]] = await pipeline.sql(
    `SELECT GTID_SUBTRACT(@@gtid_executed, '${uuid}:${number}-${Number.MAX_SAFE_INTEGER}')`,
  );
  return {
    start: `${file}:${events[first][1]}`,
    inside: { file, pos: Number(events[first + 1][1]), gtids, server_id: Number(last[3]) },
    after: { file, pos: Number(last[4]), gtids: `${gtids},${uuid}:${number}` },
  };
}

async function publishedIds(pipeline: Pipeline): Promise<unknown[]> {
  return (await pipeline.events()).map(({ columnvalues }) => columnvalues[0]);
}

test.each([
  ['after a row', { event: 4, row: 1 }, [4, 5, 6, 7]],
  ['after the last row of an event, with no GTIDs', { event: 4, row: 3, gtids: undefined }, [6, 7]],
  ['in a heartbeat after an event', { event: 4 }, [6, 7]],
  ['after a row of a table that we do not capture', { event: 2, row: 1 }, [3, 4, 5, 6, 7]],
])('it goes on from an offset %s, with no snapshot', async (_, counts, expected) => {
  const pipeline = await petsPipeline();
  const transaction = ['BEGIN', 'INSERT INTO other VALUES (1), (2)', insert(3, 4, 5), insert(6), 'COMMIT'];
  const { inside } = await logged(pipeline, ...transaction, insert(7));

  await pipeline.drain(
    startAt({ offsets: [{ partition: { server: 'cdc' }, offset: { ...inside, ...counts } }] }),
  );

  expect(await publishedIds(pipeline)).toEqual(expected);
});

test('an XA transaction that Debezium published when it was prepared is not published at its commit', async () => {
  const pipeline = await petsPipeline();
  const xa = (verb: string) => `XA ${verb} '${pipeline.database}'`;
  await pipeline.sql(xa('START'), insert(3), xa('END'), xa('PREPARE'));
  const { after } = await logged(pipeline, insert(4), xa('COMMIT'), insert(5));

  await pipeline.drain(startAt(after));

  expect(await publishedIds(pipeline)).toEqual([5]);
});

test('it loses and doubles nothing if it ends right after the start, or is killed in that transaction', async () => {
  const pipeline = await petsPipeline();
  const ids = Array.from({ length: 30_000 }, (_, at) => at + 3);
  const { start, inside } = await logged(pipeline, insert(...ids));

  await pipeline.drain({ ...startAt({ ...inside, event: 2, row: 10 }), MYSQL_STOP_AT: start });
  expect(await publishedIds(pipeline)).toEqual([]);
  const kill = await killAfterCommit(pipeline.start({ COMMIT_INTERVAL_MS: 1 }), pipeline.tail());
  await pipeline.drain();

  kill.mustFallAmong('the transaction', await pipeline.records());
  expect(await publishedIds(pipeline)).toEqual(ids.slice(10));
});

test('an offset that cannot be followed is refused, and leaves no checkpoint', async () => {
  const pipeline = await petsPipeline();
  const { inside, after } = await logged(pipeline, insert(3, 4));
  const offset = { ...inside, event: 2, row: 1 };
  const refusals: [object, RegExp][] = [
    [{ snapshot: 'INITIAL' }, /debezium-snapshot-unfinished/],
    [{ file: inside.file!.replace(/\d+$/, '000000') }, /debezium-offset-purged/],
    [{ gtids: '3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5' }, /debezium-other-server.*lacks some of its GTIDs/],
    [{ server_id: inside.server_id + 1 }, /debezium-other-server.*another server id/],
    [{ pos: inside.pos + 1 }, /debezium-other-server.*no transaction begins there/],
    [{ event: 1 }, /debezium-other-server.*holds no rows/],
    [{ ...after, gtids: inside.gtids, event: 0, row: undefined }, /debezium-other-server.*GTIDs lack/],
  ];
  for (const [members, refusal] of refusals) {
    expect((await pipeline.start(startAt({ ...offset, ...members })).exits(2)).lastLine).toMatch(refusal);
  }

  await pipeline.drain(startAt(offset));
  expect(await publishedIds(pipeline)).toEqual([4]);
});

test('an offset inside a compressed transaction is refused', async () => {
  const pipeline = await petsPipeline();
  const compressible = `INSERT INTO t VALUES ${[3, 4, 5, 6, 7, 8].map((id) => `(${id}, REPEAT('a', 20))`).join()}`;
  const { inside } = await logged(pipeline, 'SET binlog_transaction_compression = ON', compressible);

  const service = await pipeline.start(startAt({ ...inside, event: 2, row: 1 })).exits(2);

  expect(service.lastLine).toMatch(/debezium-offset-inexact.*compressed/);
});
