import { charsetNamed, collationNamed } from '../column-types.js';
import type { DeclaredColumn } from '../declared-column.js';
import { compact, type Encoding, type IndexPart, PRIMARY } from '../definition.js';
import type { Clause, ColumnClause, DeclaredIndex } from './command.js';
import { type Cursor, NotUnderstood } from './cursor.js';
import { parseDataType } from './data-type.js';

type Draft = { -readonly [Member in keyof DeclaredColumn]: DeclaredColumn[Member] };

const CONSTRAINTS = ['PRIMARY', 'UNIQUE', 'FOREIGN', 'CHECK'];
const PLAIN_INDEXES = ['INDEX', 'KEY', 'FULLTEXT', 'SPATIAL', 'VECTOR INDEX', 'VECTOR KEY'];
const NO_INDEX = ['FOREIGN', 'CHECK', 'PERIOD FOR', 'PERIOD IF NOT EXISTS'];
const PARTITIONING = ['PARTITION BY', 'REMOVE PARTITIONING'];

/** An item of CREATE TABLE's list, or what follows ALTER TABLE's ADD. */
export function parseElement(sql: Cursor): Clause[] {
  if (!sql.at('CONSTRAINT', ...CONSTRAINTS, ...PLAIN_INDEXES, ...NO_INDEX)) return parseColumn(sql);
  const constraint = sql.has('CONSTRAINT IF NOT EXISTS', 'CONSTRAINT');
  const symbol = constraint && !sql.at(...CONSTRAINTS) ? sql.name() : undefined;
  if (sql.at(...NO_INDEX)) {
    sql.skipItem();
    return [];
  }
  const kind = sql.take().key;
  sql.accept('INDEX', 'KEY');
  const optional = sql.has('IF NOT EXISTS');
  const name = sql.at('(', 'USING') ? symbol : sql.name();
  const unique = kind === 'PRIMARY' || kind === 'UNIQUE';
  return [
    {
      type: 'index',
      optional,
      index: { name: kind === 'PRIMARY' ? PRIMARY : name, ...parseIndexBody(sql, unique) },
    },
  ];
}

/** `[USING type] (parts) [options]` */
export function parseIndexBody(sql: Cursor, unique: boolean, usingHash = false): DeclaredIndex {
  let hash = usingHash;
  const skipOptions = (ended: () => boolean) => {
    while (!sql.itemEnded && !ended()) {
      if (sql.has('USING HASH', 'TYPE HASH')) hash = true;
      else sql.skip();
    }
  };
  skipOptions(() => sql.at('('));
  const parts = sql.group(() => parsePart(sql));
  skipOptions(() => sql.at(...PARTITIONING));
  return compact({ unique, parts, hashed: (hash && unique && sql.session.mariadb) || undefined });
}

function parsePart(sql: Cursor): IndexPart {
  const column = sql.at('(') ? undefined : sql.name();
  const prefix = column !== undefined && sql.at('(') ? sql.group(() => sql.number())[0] : undefined;
  if (sql.at('WITHOUT')) throw new NotUnderstood('a key over a period');
  sql.skipItem();
  return compact({ column, prefix });
}

/** A name, a type, attributes and a place. */
export function parseColumn(sql: Cursor): [ColumnClause, ...Clause[]] {
  const name = sql.name();
  const serial = sql.at('SERIAL');
  const dataType = parseDataType(sql);
  const nullable = !serial && (dataType.type !== 'timestamp' || sql.session.nullableTimestamps === true);
  const column: Draft = { ...dataType, name, nullable, unsigned: serial };
  const keys = new Set(serial ? ['UNIQUE'] : []);
  const others: Clause[] = [];
  let after: string | null | undefined;
  while (!sql.itemEnded && !sql.at(...PARTITIONING)) {
    if (sql.has('FIRST')) after = null;
    else if (sql.has('AFTER')) after = sql.name();
    else if (sql.has('WITH SYSTEM VERSIONING')) others.push({ type: 'versioning', on: true });
    else parseAttribute(sql, column, keys);
  }
  // A column that is declared both ways gets the primary key alone.
  const index = { name: keys.has(PRIMARY) ? PRIMARY : undefined, unique: true, parts: [{ column: name }] };
  return [{ type: 'column', column, indexes: keys.size > 0 ? [index] : [], after }, ...others];
}

function parseAttribute(sql: Cursor, column: Draft, keys: Set<string>): void {
  if (sql.has('UNSIGNED', 'ZEROFILL')) column.unsigned = true;
  else if (sql.has('NOT NULL', 'AUTO_INCREMENT')) column.nullable = false;
  else if (sql.has('NULL')) column.nullable = true;
  else if (sql.has('PRIMARY KEY', 'KEY')) keys.add(PRIMARY);
  else if (sql.has('UNIQUE KEY', 'UNIQUE')) keys.add('UNIQUE');
  else if (sql.has('SERIAL DEFAULT VALUE')) {
    column.nullable = false;
    keys.add('UNIQUE');
  } else if (sql.has('BINARY')) column.binary = true;
  else if (sql.has('ASCII')) column.charset = 'latin1';
  else if (sql.has('UNICODE')) column.charset = 'ucs2';
  else if (sql.has('BYTE')) column.charset = 'binary';
  else if (sql.has('AS ROW')) {
    column.rowEnd = sql.take().key === 'END' || undefined;
    column.nullable = false;
  } else if (sql.has('AS')) {
    column.virtual = true;
    if (sql.session.mariadb) column.nullable = true;
  } else if (sql.has('STORED', 'PERSISTENT')) column.virtual = undefined;
  else if (sql.has('DEFAULT', 'ON UPDATE', 'ON DELETE')) skipValue(sql);
  else if (sql.has('REFERENCES')) sql.table();
  else if (sql.has('CONSTRAINT') && !sql.at(...CONSTRAINTS)) sql.name();
  else if (!parseEncoding(sql, column)) sql.skip();
}

/** A default or a foreign key's action, whose words must not be taken for attributes. */
function skipValue(sql: Cursor): void {
  if (sql.has('SET NULL', 'SET DEFAULT')) return;
  sql.accept('NEXT VALUE FOR', 'PREVIOUS VALUE FOR', '-', '+');
  if (!sql.itemEnded) sql.skip();
}

/** Takes one CHARACTER SET or COLLATE clause, if one comes next. */
export function parseEncoding(sql: Cursor, into: { -readonly [Member in keyof Encoding]: string }): boolean {
  const clause = sql.accept('CHARACTER SET', 'CHAR SET', 'CHARSET', 'COLLATE');
  if (!clause) return false;
  sql.accept('=');
  if (clause === 'COLLATE') into.collation = collationNamed(sql.name());
  else into.charset = charsetNamed(sql.name());
  return true;
}

/** Options of a table or a database, up to the end of a list's item or the start of a query. */
export function parseOptions(sql: Cursor): Clause[] {
  const encoding = {};
  const clauses: Clause[] = [];
  while (!sql.itemEnded && !atQuery(sql)) {
    if (sql.has('WITH SYSTEM VERSIONING')) clauses.push({ type: 'versioning', on: true });
    else if (!parseEncoding(sql, encoding)) sql.skip();
  }
  return Object.keys(encoding).length > 0 ? [...clauses, { type: 'default', encoding }] : clauses;
}

export function atQuery(sql: Cursor): boolean {
  let ahead = 0;
  while (sql.peek(ahead).key === '(') ahead++;
  return ['SELECT', 'TABLE', 'VALUES', 'WITH'].includes(sql.peek(ahead).key) && !sql.at('WITH SYSTEM');
}
