import { tmpdir } from 'node:os';
import { Encoder } from '@toondepauw/node-zstd';
import { describe, expect, it } from 'vitest';
import { EventType } from '../../../../../src/mysql/binlog/events/event.js';
import { SpillArea } from '../../../../../src/runtime/spill.js';
import { seeded } from '../../../../support/random.js';
import { idsByItem, insertedIds, range, statementsOf } from '../items.js';
import {
  bytesOf,
  description,
  type Draft,
  drain,
  dump,
  encode,
  FILE,
  fragments,
  gtid,
  mariaGtid,
  payload,
  query,
  read,
  readerOf,
  rotate,
  rows,
  sizeOf,
  tableMap,
  transaction,
  unchecked,
  xaPrepare,
  xid,
} from '../synthetic-events.js';

const begin = [gtid(9), query('BEGIN'), tableMap()];
const MIB = Buffer.alloc(1 << 20);

describe('transactions', () => {
  it('of MySQL 5.6 need no GTID event', async () => {
    const drafts = [query('BEGIN'), tableMap(), rows(1), query('COMMIT'), query('DROP TABLE t')];
    const { items } = await read(dump(drafts, 1000, '5.6.51-log'));
    expect(idsByItem(items)).toEqual([[1], []]);
    expect(statementsOf(items)).toEqual(['DROP TABLE t']);
  });

  it('that a crash cut off are dropped', async () => {
    const next = encode([rotate('mysql-bin.000002', 4), description(), ...transaction(2)]);
    const { items, error } = await read([...dump([...begin, rows(1)]), ...next]);
    expect([insertedIds(items), error]).toEqual([[2], undefined]);
  });

  it("join MariaDB 12.3's fragments", async () => {
    const drafts = [
      mariaGtid(1),
      tableMap(),
      ...fragments(rows(1, Buffer.alloc(99)), 3),
      ...fragments(rows(2), 2),
      xid,
    ];
    expect(idsByItem((await read(dump(drafts, 1000, '12.3.1-MariaDB'))).items)).toEqual([[1, 2]]);
  });

  it('skip an unwanted table of unknown types, and an unknown event that may be ignored', async () => {
    const ignorable = { type: 100, body: bytesOf('?'), flags: 0x80 };
    const drafts = [
      ...begin,
      tableMap(2, 'u', 99),
      rows(1, undefined, 2),
      ignorable,
      rows(2),
      xid,
      ignorable,
    ];
    const { items } = await read(dump(drafts));
    expect(insertedIds(items)).toEqual([2]);
    expect(items.at(-1)?.end.offset).toBe(1000 + sizeOf(drafts));
  });

  it('follow a table id to its new table, through more ids than are cached', async () => {
    const churn = range(17_000).flatMap((id) => [tableMap(id + 1, 'u'), rows(0, undefined, id + 1)]);
    const drafts = [...begin, rows(1), tableMap(1, 'u'), rows(2), ...churn, tableMap(), rows(3), xid];
    expect(insertedIds((await read(dump(drafts))).items)).toEqual([1, 3]);
  });

  const [first, second, third] = fragments(rows(2), 3);
  it.each<[string, string, Draft[], Draft]>([
    ['an incident', 'binlog-incident', [], { type: EventType.INCIDENT, body: bytesOf([1, 0, 0]) }],
    ['an unknown event', 'binlog-event-unsupported', begin, { type: 99, body: bytesOf('?') }],
    ["a wanted table's unknown type", 'binlog-event-unsupported', begin, tableMap(1, 't', 99)],
    ["rows with only an earlier transaction's map", 'binlog-damaged', [gtid(2), query('BEGIN')], rows(2)],
    ['a transaction inside another', 'binlog-damaged', [...begin, rows(2)], gtid(3)],
    ['an unknown savepoint', 'binlog-damaged', begin, query('ROLLBACK TO `a`')],
    ['a missing fragment', 'binlog-damaged', [...begin, first], third],
    ['a commit between fragments', 'binlog-damaged', [...begin, first, second], xid],
    ['an oversized event', 'binlog-event-too-large', begin, rows(2, Buffer.alloc(2000))],
    ['oversized fragments', 'binlog-event-too-large', begin, fragments(rows(2, Buffer.alloc(2000)), 9)[0]],
  ])('stop at %s, with its position and after all before it', async (_, code, before, fault) => {
    const { items, error } = await read(dump([...transaction(1), ...before, fault, xid]), {
      maxEventBytes: 1000,
    });
    const position = `${FILE}:${1000 + sizeOf([...transaction(1), ...before])} `;
    expect(error).toMatchObject({
      kind: 'obstacle',
      code,
      message: expect.stringContaining(position) as string,
    });
    expect(insertedIds(items)).toEqual([1]);
  });

  it.each([0, 100, 300])(
    'stop at any flipped byte of a row event with %i bytes of padding',
    async (padBytes) => {
      const events = dump([...begin, rows(1, Buffer.alloc(padBytes)), xid]);
      for (let at = 0; at < events[5].length; at++) {
        events[5][at] ^= 0x40;
        expect((await read(events)).error).toMatchObject({ code: 'binlog-damaged' });
        events[5][at] ^= 0x40;
      }
    },
  );

  it.each([
    ['8.4.2', [1, 2]],
    ['11.4.5-MariaDB-log', [1, 2]],
    ['11.8.6-MariaDB-log', [1]],
  ])("roll back to a savepoint by the server's rule for accents: %s", async (version, kept) => {
    const drafts = [
      ...begin,
      rows(1),
      query('SAVEPOINT `café`'),
      rows(2),
      query('SAVEPOINT `cafe`'),
      rows(3),
    ];
    const { items } = await read(dump([...drafts, query('ROLLBACK TO `café`'), xid], 1000, version));
    expect(insertedIds(items)).toEqual(kept);
  });

  it.each(range(2))('keep just the rows that savepoints leave, on disk too (seed %i)', async (seed) => {
    const random = seeded(seed);
    const drafts = [...begin];
    const kept: number[] = [];
    const savepoints: number[] = [];
    for (const id of range(150)) {
      const action = random.int(0, 9);
      if (action === 0) {
        drafts.push(query(`SAVEPOINT \`s${savepoints.push(kept.length) - 1}\``));
      } else if (action === 1 && savepoints.length > 0) {
        savepoints.length = random.int(Math.max(1, savepoints.length - 2), savepoints.length);
        kept.length = savepoints[savepoints.length - 1];
        drafts.push(query(`ROLLBACK TO \`S${savepoints.length - 1}\``));
      } else {
        drafts.push(rows(id, MIB.subarray(0, random.int(0, 400_000))));
        kept.push(id);
      }
    }
    const { items } = await read(dump([...drafts, query('DO 1'), xid]), {
      splitBytes: seed % 2 ? 1 << 20 : 1 << 30,
    });
    expect([insertedIds(items), statementsOf(items)]).toEqual([kept, ['DO 1']]);
    expect(items.filter((item) => item.transaction && item.last)).toEqual([items.at(-1)]);
  });

  it('are inflated and split in bounded memory', async () => {
    const inner = Buffer.concat(
      [query('BEGIN'), tableMap(), ...range(32).map((id) => rows(id, MIB)), xid].map((draft) =>
        unchecked(draft),
      ),
    );
    const binlog = readerOf(dump([gtid(1), payload(new Encoder(3).encodeSync(inner), inner.length)]));
    const ids: number[] = [];
    while (ids.length < 32) {
      const item = binlog.take();
      if (item) ids.push(...insertedIds([item]));
      expect(binlog.bufferedBytes).toBeLessThan(20 << 20);
    }
    expect(ids).toEqual(range(32));
  });

  it('that are prepared share one bound on memory, and free their disk at the close', async () => {
    const spill = new SpillArea(tmpdir(), 1 << 30);
    const prepares = range(24).flatMap((id) => [
      gtid(id),
      query('XA START x'),
      tableMap(),
      rows(id, MIB),
      xaPrepare(`x${id}`),
    ]);
    const binlog = readerOf(dump([...prepares, gtid(25), query("XA COMMIT X'783234',X'',1")]), { spill });
    for (let i = 0; i < 26; i++) expect(binlog.take()?.events).toEqual([]);
    expect(binlog.bufferedBytes).toBeLessThan(17 << 20);
    expect(insertedIds((await drain(binlog)).items)).toEqual([24]);
    expect(spill.bytes).toBe(0);
  });

  it('stop when the spill is full', async () => {
    const spill = new SpillArea(tmpdir(), 1 << 20);
    const { items, error } = await read(dump([...begin, ...range(20).map((id) => rows(id, MIB)), xid]), {
      spill,
    });
    expect(error).toMatchObject({ code: 'spill-full' });
    expect([insertedIds(items), spill.bytes]).toEqual([[], 0]);
  });
});
