import { expect, it } from 'vitest';
import type { BinlogItem } from '../../../../src/mysql/binlog/item.js';
import { scanBinlog } from '../../../../src/mysql/binlog/open.js';
import { positionText } from '../../../../src/mysql/client/position.js';
import type { MySql } from '../../../support/servers/index.js';
import { idsByItem, insertedIds, range, statementsOf } from '../../../unit/mysql/binlog/items.js';
import { COLUMNS, insert, Probe } from './probe.js';

export const prepare = (xid: string, id: number): string[] => [
  `XA START ${xid}`,
  insert(id),
  `XA END ${xid}`,
  `XA PREPARE ${xid}`,
];

/** What must hold on every server, also while others write to it. */
export function transactionTests(mysql: () => MySql | Promise<MySql>): void {
  const create = async (): Promise<Probe> => Probe.create(await mysql());

  it("gives each transaction whole, with the server's own boundaries and its commit's time", async () => {
    const probe = await create();
    const beforeMs = Date.now();
    const all = await probe.capture(
      insert(1),
      'BEGIN',
      insert(2),
      "UPDATE t SET pad = 'y'",
      'DELETE FROM t',
      'COMMIT',
    );
    const items = all.filter((item) => item.events.length > 0);
    const kinds = items.map((item) => item.events.map((event) => event.type === 'rows' && event.kind));
    expect(kinds).toEqual([['insert'], ['insert', 'update', 'delete']]);
    for (const { origin, end, events } of items) {
      const logged = await probe.sql(`SHOW BINLOG EVENTS IN '${origin.file}' FROM ${origin.offset} LIMIT 20`);
      const own = logged.slice(0, logged.findIndex((event) => event[2] === 'Xid') + 1);
      expect(own[0][2]).toMatch(/Gtid/);
      expect(own[0][5]).toContain(origin.gtid ?? 'ANONYMOUS');
      expect(origin.serverId).toBe(probe.server.serverId);
      expect(end.offset).toBe(Number(own.at(-1)?.[4]));
      // From 11.4 on, MariaDB gives 0 as the end of these events, so it is taken from the next one's start.
      const rowEnds = own.flatMap((event, at) =>
        /(Write|Update|Delete)_rows/.test(String(event[2])) ? Number(own[at + 1][1]) : [],
      );
      expect(events.map((event) => event.type === 'rows' && event.endOffset)).toEqual(rowEnds);
      expect(origin.timeMs).toBeGreaterThan(beforeMs - 1000);
      expect(origin.timeMs).toBeLessThanOrEqual(Date.now());
    }
  });

  it('gives a statement with its database, SQL mode and charsets', async () => {
    const probe = await create();
    const items = await probe.capture(
      "SET NAMES latin1, sql_mode = 'ANSI_QUOTES', auto_increment_increment = 3",
      'ALTER TABLE "t" ADD c INT',
    );
    expect(statementsOf(items)).toEqual(['ALTER TABLE "t" ADD c INT']);
    expect(items.flatMap((item) => item.events)).toMatchObject([
      { sqlMode: 4n, clientCollation: 8, serverCollation: expect.any(Number) as number },
    ]);
  });

  it("skips other tables' rows, and follows the id of a table that was deleted and created again", async () => {
    const probe = await create();
    const items = await probe.capture(
      `CREATE TABLE u ${COLUMNS}`,
      "INSERT INTO u VALUES (9, '')",
      insert(1),
      'FLUSH TABLES t',
      insert(2),
    );
    expect(insertedIds(items)).toEqual([1, 2]);
    const maps = items
      .flatMap((item) => item.events)
      .flatMap((event) => (event.type === 'rows' ? [event.map] : []));
    expect(maps[0]).toBe(maps[1]);
    expect(maps[0].columns).toEqual([
      { code: 3, meta: 0, nullable: false },
      { code: 252, meta: 4, nullable: false },
    ]);
  });

  it('gives the rows of CREATE TABLE ... SELECT after its CREATE', async () => {
    const probe = await create();
    await probe.sql(insert(1), 'RENAME TABLE t TO u');
    const items = await probe.capture(`CREATE TABLE t ${COLUMNS} SELECT * FROM u`);
    expect(items.flatMap((item) => item.events).map((event) => event.type)).toEqual(['statement', 'rows']);
    expect(insertedIds(items)).toEqual([1]);
  });

  it('leaves out rows that were undone, whatever the spelling of the savepoint', async () => {
    const probe = await create();
    const items = await probe.capture(
      ...['BEGIN', insert(1), 'SAVEPOINT `Café``s`', insert(2), 'SAVEPOINT b', insert(3)],
      ...['CREATE TEMPORARY TABLE a (i INT)', 'ROLLBACK TO b', insert(4), "SET sql_mode = 'ANSI_QUOTES'"],
      ...['ROLLBACK TO "CAFÉ`S"', insert(5), 'COMMIT'],
      ...['BEGIN', insert(6), 'CREATE TEMPORARY TABLE b (i INT)', 'ROLLBACK', insert(7)],
    );
    expect(insertedIds(items)).toEqual([1, 5, 7]);
  });

  it('tells savepoints apart by an accent just where the server does', async () => {
    const probe = await create();
    const items = await probe.capture(
      ...['BEGIN', insert(1), 'SAVEPOINT café', insert(2), 'SAVEPOINT cafe', insert(3)],
      ...['CREATE TEMPORARY TABLE a (i INT)', 'ROLLBACK TO café', 'COMMIT'],
    );
    expect(insertedIds(items)).toEqual((await probe.sql('SELECT id FROM t ORDER BY id')).flat().map(Number));
  });

  it('gives the rows of a MyISAM table, which no rollback undoes', async () => {
    const probe = await create();
    await probe.sql('ALTER TABLE t ENGINE = MyISAM');
    expect(insertedIds(await probe.capture(insert(1), 'BEGIN', insert(2), 'ROLLBACK'))).toEqual([1, 2]);
  });

  it('gives XA rows at their commit, and never those that are rolled back', async () => {
    const probe = await create();
    const [a, b, c] = ['a', 'b', 'c'].map((branch) => `'${probe.database}', '${branch}', 7`);
    const from = await probe.end();
    const session = await probe.mysql.connect(probe.database);
    for (const statement of prepare(a, 1)) await session.query(statement);
    await probe.sql(...prepare(b, 2), `XA ROLLBACK ${b}`, insert(3));
    await probe.sql(`XA START ${c}`, insert(4), `XA END ${c}`, `XA COMMIT ${c} ONE PHASE`);
    await session.query(`XA COMMIT ${a}`);
    await session.end();
    expect(idsByItem(await probe.read(from))).toEqual([[3], [4], [1]]);
  });

  it("finds an XA transaction's latest prepare before the start, and keeps the order", async () => {
    const probe = await create();
    const xid = `'${probe.database}'`;
    const session = await probe.mysql.connect(probe.database);
    for (const statement of [...prepare(xid, 1), `XA COMMIT ${xid}`, ...prepare(xid, 2)])
      await session.query(statement);
    const from = await probe.end();
    for (const statement of [`XA COMMIT ${xid}`, insert(3)]) await session.query(statement);
    await session.end();
    expect(idsByItem(await probe.read(from))).toEqual([[2], [3]]);
    const scanned: BinlogItem[] = [];
    for await (const item of scanBinlog(from, await probe.end(), probe.options())) scanned.push(item);
    expect(insertedIds(scanned)).toEqual([3]);
  });

  it('splits a large transaction into parts, which wait on disk', async () => {
    const probe = await create();
    const from = await probe.end();
    await probe.sql('BEGIN', ...range(100).map((id) => insert(id, 250_000)), 'COMMIT');
    const options = probe.options();
    const stream = await probe.open(from, options);
    const parts: BinlogItem[] = [];
    while (parts.at(-1)?.last !== true) {
      const item = await stream.next();
      if (item.events.length > 0) parts.push(item);
      if (!item.last && item.events.length > 0) expect(options.spill.bytes).toBeGreaterThan(0);
    }
    expect(insertedIds(parts)).toEqual(range(100));
    expect(parts).toHaveLength(50);
    expect(new Set(parts.map(({ origin, end }) => positionText(origin) + positionText(end))).size).toBe(1);
    expect(options.spill.bytes).toBe(0);
  });

  it('reads an event of over 16 MB, and stops at one over the limit', async () => {
    const probe = await create();
    const from = await probe.end();
    await probe.sql(insert(1, 17_000_000));
    expect(insertedIds(await probe.read(from))).toEqual([1]);
    expect(await (await probe.open(from, { maxEventBytes: 16 << 20 })).failure()).toMatchObject({
      code: 'binlog-event-too-large',
      message: expect.stringMatching(/Its transaction changes "\w+\.t"/) as string,
      remedy: expect.stringContaining('MYSQL_MAX_EVENT_BYTES') as string,
    });
  });

  it('scans up to a position and no further', async () => {
    const probe = await create();
    const from = await probe.end();
    await probe.sql(insert(1));
    const to = await probe.end();
    await probe.sql(insert(2));
    const items: BinlogItem[] = [];
    for await (const item of scanBinlog(from, to, probe.options())) items.push(item);
    expect(insertedIds(items)).toEqual([1]);
    expect(items.at(-1)?.end).toEqual(to);
  });

  it('refuses to start at any event inside a transaction', async () => {
    const probe = await create();
    const [{ origin, end }] = (await probe.capture(insert(1))).filter((item) => item.events.length > 0);
    const logged = await probe.sql(`SHOW BINLOG EVENTS IN '${origin.file}' FROM ${origin.offset} LIMIT 10`);
    const inside = logged
      .map((event) => Number(event[1]))
      .filter((offset) => offset > origin.offset && offset < end.offset);
    expect(inside.length).toBeGreaterThan(2);
    for (const offset of inside) {
      const stream = await probe.open({ file: origin.file, offset });
      expect(await stream.failure()).toMatchObject({ kind: 'obstacle', code: 'position-inside-transaction' });
    }
  });

  it('refuses a position past the end, in a file that never was, or inside an event', async () => {
    const probe = await create();
    const { file, offset } = await probe.end();
    await probe.sql(insert(1));
    const failure = (position: { file: string; offset: number }): Promise<unknown> =>
      probe.open(position, { heartbeatMs: 50 }).then(
        (stream) => stream.failure(),
        (error: unknown) => error,
      );
    expect(await failure({ file, offset: 2 ** 31 })).toMatchObject({ code: 'position-past-end' });
    expect(await failure({ file: 'mysql-bin.999999', offset: 4 })).toMatchObject({
      code: 'position-past-end',
    });
    expect(await failure({ file, offset: offset + 3 })).toMatchObject({ code: 'position-invalid' });
  });
}
