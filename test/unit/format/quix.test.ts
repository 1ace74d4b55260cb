import { expect, test } from 'vitest';
import { column, insert, remove, rig, schema, tableOf, truncate, update } from './rig.js';

const START = '"schema":"shop","table":"pets","columnnames":';
const NAMES = '["id","name","note"]';

test('each kind has the six members, in order, under the key database.table', () => {
  const { send, text } = rig();
  const old = `"oldkeys":{"keynames":${NAMES},"keyvalues":[7,"Rex",null]}}`;
  expect(send(insert([7, 'Rex', null]))).toEqual([
    {
      topic: 'out',
      key: 'shop.pets',
      value: `{"kind":"insert",${START}${NAMES},"columnvalues":[7,"Rex",null],"oldkeys":{}}`,
    },
  ]);
  expect(text(update([7, 'Rex', null], [8, 'Max', 'é']))).toBe(
    `{"kind":"update",${START}${NAMES},"columnvalues":[8,"Max","é"],${old}`,
  );
  expect(text(remove([7, 'Rex', null]))).toBe(`{"kind":"delete",${START}[],"columnvalues":[],${old}`);
  expect(text(truncate())).toBe(`{"kind":"truncate",${START}[],"columnvalues":[],"oldkeys":{}}`);
});

test('names stay text, whatever they hold', () => {
  const odd = 'a"\\\n$&🙂';
  const table = tableOf([column(odd)], { database: odd, name: odd });
  expect(rig().event(insert(['x'], table))).toMatchObject({ schema: odd, table: odd, columnnames: [odd] });
});

test('what a partial image lacks is listed, and never null', () => {
  const event = rig().event(update([7, undefined, undefined], [undefined, null, undefined]));
  expect(event).toMatchObject({
    columnnames: ['id', 'name'],
    columnvalues: [7, null],
    oldkeys: { keynames: ['id'], keyvalues: [7] },
    omitted: ['name', 'note'],
  });
});

test('an image that lacks only excluded columns counts as whole', () => {
  expect(rig({ excludeColumns: ['note'] }).event(insert([7, 'Rex', undefined]))).not.toHaveProperty(
    'omitted',
  );
});

test('the source comes last, on every kind', () => {
  const { text } = rig({ includeSource: true, includeDdl: true });
  const source = (row: number) =>
    `,"source":{"file":"bin.000007","pos":120,"row":${row},"gtid":"g:5","server_id":3,"ts_ms":1705314600250}}`;
  expect(text(insert([7, 'Rex', undefined]))).toContain(`"omitted":["note"]${source(2)}`);
  expect(text(truncate())).toContain(`"oldkeys":{}${source(0)}`);
  expect(text(schema(null))).toContain(`"primarykey":["id"]${source(0)}`);
});

test('a schema event is published only on request, and describes the columns', () => {
  expect(rig().send(schema('ALTER TABLE pets FORCE'))).toEqual([]);
  expect(rig({ includeDdl: true }).text(schema('ALTER TABLE pets FORCE'))).toBe(
    `{"kind":"schema",${START}[],"columnvalues":[],"oldkeys":{},"ddl":"ALTER TABLE pets FORCE","columns":[` +
      '{"name":"id","type":"int","nullable":false},{"name":"name","type":"text","nullable":true},' +
      '{"name":"note","type":"text","nullable":true}],"primarykey":["id"]}',
  );
});
