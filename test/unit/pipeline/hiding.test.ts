import { expect, test } from 'vitest';
import type { FormatOptions } from '../../../src/format/options.js';
import { silentLog } from '../../../src/model/log.js';
import type { Message } from '../../../src/model/message.js';
import { TableFilter } from '../../../src/mysql/client/table-filter.js';
import { SchemaTracker } from '../../../src/mysql/schema/tracker.js';
import { newProgress, progressKey, readProgress } from '../../../src/mysql/snapshot/progress.js';
import { ColumnHiding } from '../../../src/pipeline/hiding/column-hiding.js';
import { SealedState } from '../../../src/pipeline/hiding/sealed-state.js';
import { openEncoder } from '../../../src/pipeline/open.js';
import { DEFAULTS } from '../format/rig.js';
import { MemoryState } from '../mysql/schema/memory-state.js';
import { ORIGIN, statement } from '../mysql/schema/offline.js';

const T = { database: 'd', name: 't' };
const CREATE = 'CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), ssn VARCHAR(20))';
const GENERATED_KEY = '`my_row_id` bigint unsigned NOT NULL AUTO_INCREMENT /*!80023 INVISIBLE */';
/** What the server logs for CREATE TABLE ... SELECT. */
const selected = (name: string, ...columns: string[]) =>
  `CREATE TABLE \`${name}\` (\n  ${columns.join(',\n  ')}\n)`;

/** A pipeline on the database d that masks d.t.ssn. Each statement runs in a new attempt, on the stored state. */
function pipeline(settings: Partial<FormatOptions> = {}) {
  const state = new MemoryState();
  const options = { ...DEFAULTS, maskColumns: ['d.t.ssn'], maskKey: 'key', ...settings };
  const login = { password: 'password' };
  const sent: Message[] = [];
  async function open() {
    const filter = new TableFilter({ databases: ['d'], tables: ['*'], exclude: [] }, false);
    const shared = { filter, log: silentLog, mariadb: false, lowerCaseNames: false };
    const { encoder, hidden } = openEncoder({ ...options }, { ...shared, state });
    const hiding = new ColumnHiding({ ...shared, hidden, state });
    const sealed = new SealedState(state, hidden, {
      secrets: [options.maskKey, login.password],
      mayReveal: options.revealColumns !== undefined,
    });
    const schemas = await SchemaTracker.open({ ...shared, state: sealed });
    await hiding.start(schemas, false);
    return {
      encoder,
      hiding,
      sealed,
      schemas,
      tables: () => schemas.tables().flatMap((name) => schemas.get(name) ?? []),
    };
  }
  async function run(...statements: string[]): Promise<void> {
    for (const sql of statements) {
      const { encoder, hiding, schemas } = await open();
      hiding.beforeStatement(schemas, statement(sql));
      const { effects } = await schemas.apply(statement(sql), ORIGIN);
      await hiding.afterStatement(
        schemas,
        effects.map(({ name }) => name),
      );
      for (const { type, name } of effects) {
        const kind = type === 'dropped' ? 'truncate' : 'schema';
        const table = kind === 'truncate' ? { ...name, columns: [], key: [] } : schemas.get(name);
        if (!table) continue;
        const prepared = await (kind === 'truncate' ? encoder.prepareFormer(table) : encoder.prepare(table));
        prepared.encode({ kind, table, origin: ORIGIN, ddl: sql }, (message) => sent.push(message));
      }
    }
  }
  async function hidden(treatment = 'masked'): Promise<string> {
    const { encoder, tables } = await open();
    const names: string[] = [];
    for (const table of tables()) {
      const published = (await encoder.prepare(table)).table;
      for (const column of table.columns) {
        const shown = published.columns.find(({ name }) => name === column.name);
        const actual = !shown ? 'excluded' : shown === column ? 'plain' : 'masked';
        if (actual === treatment) names.push(`${table.name}.${column.name}`);
      }
    }
    return names.sort().join(' ');
  }
  const stored = () => JSON.stringify(state.keys('').map((key) => state.get(key)));
  return { state, options, login, sent, open, run, hidden, stored };
}

async function started(settings: Partial<FormatOptions> = {}, create = CREATE) {
  const rig = pipeline(settings);
  await rig.run('CREATE DATABASE d CHARSET latin1', 'CREATE DATABASE e CHARSET latin1', create);
  return rig;
}

test.each([
  ['t.Tax', ['ALTER TABLE t RENAME COLUMN SSN TO Tax']],
  ['t.b', ['ALTER TABLE t CHANGE ssn a TEXT FIRST, ADD c TEXT', 'ALTER TABLE t CHANGE a b INT, ADD a TEXT']],
  ['t.name t.ssn', ['ALTER TABLE t RENAME COLUMN ssn TO name, RENAME COLUMN name TO ssn']],
  ['t.name', ['ALTER TABLE t CHANGE ssn a TEXT', 'ALTER TABLE t CHANGE a name TEXT, CHANGE name a TEXT']],
  ['t.name', ['ALTER TABLE t DROP name, RENAME COLUMN ssn TO name']],
  ['', ['ALTER TABLE t DROP ssn, ADD other VARCHAR(20)']],
  ['u.a', ['ALTER TABLE t RENAME TO u, RENAME COLUMN ssn TO a']],
  [
    'u.a',
    ['RENAME TABLE t TO e.x, e.x TO e.y', 'ALTER TABLE e.y CHANGE ssn a TEXT', 'ALTER TABLE e.y RENAME d.u'],
  ],
  [
    't.ssn v.a',
    ['CREATE TABLE e.u LIKE t', 'ALTER TABLE e.u CHANGE ssn a TEXT', 'CREATE TABLE v (LIKE e.u)'],
  ],
  ['t.ssn u.ssn', [selected('u', '`ssn` varchar(20)', '`n` bigint')]],
  ['t.ssn u.alias', [selected('u', '`name` varchar(20)', '`alias` varchar(25)', '`flag` varchar(1)')]],
  [
    't.ssn u.label',
    ['CREATE TABLE other (id INT, label VARCHAR(50))', selected('u', '`id` int', '`label` varchar(20)')],
  ],
  [
    't.ssn',
    ['CREATE TABLE other (id INT, label VARCHAR(20))', selected('u', '`id` int', '`label` varchar(20)')],
  ],
  ['t.ssn', [selected('u', GENERATED_KEY, '`title` varchar(50)')]],
  ['t.ssn u.alias', [`${selected('u', GENERATED_KEY, '`alias` varchar(20)')} START TRANSACTION`]],
  ['t.ssn t_2024.ssn', ['CREATE TABLE t_2024 (id INT, ssn TEXT)']],
  ['t.ssn', ['CREATE TABLE unrelated (id INT, ssn VARCHAR(20), other VARCHAR(20))']],
  [
    't.a',
    [
      'CREATE TABLE _t_gho LIKE t',
      'ALTER TABLE _t_gho CHANGE ssn a TEXT, ADD b TEXT',
      'RENAME TABLE t TO _t_del, _t_gho TO t',
    ],
  ],
  [
    't.a',
    [
      CREATE.replace(' t ', ' _t_new '),
      'ALTER TABLE _t_new CHANGE ssn a TEXT',
      'DROP TABLE t',
      'RENAME TABLE _t_new TO t',
    ],
  ],
  [
    't.a',
    [
      'ALTER TABLE t CHANGE ssn a TEXT',
      'DROP DATABASE d',
      'CREATE DATABASE d CHARSET latin1',
      'CREATE TABLE t (id INT, name TEXT, a TEXT)',
    ],
  ],
  ['t.a', ['ALTER TABLE t CHANGE ssn a TEXT', 'CREATE TABLE IF NOT EXISTS t (b TEXT)']],
  [
    't.a t.b t.ssn',
    [
      "ALTER TABLE t ADD (a TEXT AS (RIGHT(`ssn`, 4)), b TEXT AS (a) STORED, c TEXT AS (CONCAT(name, 'ssn')))",
    ],
  ],
  ['t.name t.ssn', ['ALTER TABLE t ALTER name SET DEFAULT (ssn)']],
  [
    't.ssn u.a u.ssn',
    [
      'CREATE TABLE e.u (id INT, ssn TEXT)',
      'ALTER TABLE e.u ADD name TEXT',
      'ALTER TABLE t EXCHANGE PARTITION p WITH TABLE e.u',
      'ALTER TABLE e.u ADD a TEXT AS (ssn)',
      'RENAME TABLE e.u TO u',
    ],
  ],
])('%j is masked after %j', async (expected, statements) => {
  const { run, hidden } = await started();
  await run(...statements);
  expect(await hidden()).toBe(expected);
});

test.each([
  ['RENAME TABLE t TO e.x', 'ALTER TABLE e.x RENAME COLUMN ssn TO a, RENAME TO d.u'],
  ['CREATE TABLE t (id INT, ssn INT, more TEXT)', 'CREATE TABLE u SELECT id, ssn AS a FROM t'],
])('hiding reaches a table whose columns are known only later, after %j and %j', async (...statements) => {
  const { run, open } = pipeline();
  await run('CREATE DATABASE d CHARSET latin1', ...statements);
  const columns = ['id', 'a'].map((name) => ({ name, type: 'int' as const, nullable: false }));
  const { encoder } = await open();
  const table = { database: 'd', name: 'u', columns, key: [] };
  expect((await encoder.prepare(table)).table.columns).toMatchObject([{ type: 'int' }, { type: 'text' }]);
});

test("today's settings decide how inherited columns are treated", async () => {
  const { run, hidden, options, open } = await started();
  await run('CREATE TABLE u LIKE t', 'CREATE TABLE v LIKE t', 'ALTER TABLE t RENAME COLUMN ssn TO a');
  const { encoder, tables } = await open();
  expect(encoder.check(tables())).toEqual([]);

  options.revealColumns = ['v.*'];
  expect(await hidden()).toBe('t.a u.ssn');
  Object.assign(options, { maskColumns: [], excludeColumns: ['t.a'] });
  expect(await hidden('excluded')).toBe('t.a u.ssn');
  options.excludeColumns = [];
  expect([await hidden(), await hidden('excluded')]).toEqual(['', '']);
});

test('an inherited exclusion of a column that the message key needs becomes a mask', async () => {
  const { run, hidden } = await started({
    maskColumns: [],
    excludeColumns: ['t.ssn'],
    messageKey: 'primary_key',
  });
  await run(selected('u', '`ssn` varchar(20) NOT NULL', 'PRIMARY KEY (`ssn`)'));
  expect([await hidden(), await hidden('excluded')]).toEqual(['u.ssn', 't.ssn']);
});

test('rotation leaves the state no larger', async () => {
  const { run, stored } = await started();
  const rotate = () => run('RENAME TABLE t TO old', 'CREATE TABLE t LIKE old', 'DROP TABLE old');
  await rotate();
  await rotate();
  const { length } = stored();
  await rotate();
  expect(stored()).toHaveLength(length);
});

test.each([
  "CREATE OR REPLACE TABLE t (id INT, ssn VARCHAR(20) DEFAULT 'secret')",
  "ALTER TABLE t CHANGE ssn a ENUM('secret')",
  "ALTER TABLE t ADD PARTITION (PARTITION p VALUES IN ('secret'))",
  "CREATE TABLE e.other (a ENUM('secret'))",
  "CREATE TABLE t_copy (id INT, ssn ENUM('secret'))",
  "CREATE TABLE _t_new (id INT, name TEXT, ssn SET('secret'))",
])('neither events nor the state show the value in %s', async (sql) => {
  const { run, sent, stored } = await started({ format: 'flat', includeDdl: true });
  await run(sql, 'ALTER TABLE t ADD shown INT');
  expect(JSON.stringify(sent)).toContain('ADD shown');
  expect(JSON.stringify(sent) + stored()).not.toContain('secret');
});

test('labels are sealed once their column is hidden, and a lost secret costs only those that are needed', async () => {
  const create = "CREATE TABLE t (id INT, ssn ENUM('secret', 'other'))";
  const { options, login, open, stored } = await started({ maskColumns: [], maskKey: undefined }, create);
  const labels = async () => (await open()).schemas.get(T)?.columns[1].labels;
  expect(stored()).toContain('secret');
  options.excludeColumns = ['ssn'];
  expect(await labels()).toEqual(['secret', 'other']);
  expect(stored()).not.toContain('secret');

  options.maskKey = 'added';
  expect(await labels()).toEqual(['secret', 'other']);
  login.password = 'changed';
  expect(await labels()).toHaveLength(2);
  options.excludeColumns = [];
  expect((await open()).schemas.get(T)).toBeUndefined();
});

test('bounds that were stored in the clear are sealed, and with another key the snapshot starts again', async () => {
  const { state, options, open, stored } = await started();
  const key = [{ name: 'ssn', type: 'varchar', nullable: false, descending: false }];
  const progress = { ...newProgress(T, true), begun: true, key, ranges: [{ after: ['secret'], upTo: null }] };
  state.set(progressKey(T), progress);
  expect(readProgress((await open()).sealed)).toEqual([progress]);
  expect(stored()).not.toContain('secret');
  options.maskKey = 'another';
  expect(readProgress((await open()).sealed)).toEqual([{ ...newProgress(T, true), begun: true }]);
});
