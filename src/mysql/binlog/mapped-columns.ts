import { fullName, type TableName } from '../../core/table.js';
import { bitIsSet } from '../values/bytes.js';
import { TypeCode } from '../values/type-codes.js';
import { Cursor } from './cursor.js';
import { damaged, unsupported } from './fault.js';
import type { MappedColumn } from './piece.js';

const MAX_COLUMNS = 0xffff;

/** The type codes with 0, 1 and 2 bytes of metadata. */
const BY_META_BYTES: number[][] = [
  [
    TypeCode.OLD_DECIMAL,
    TypeCode.TINY,
    TypeCode.SHORT,
    TypeCode.INT24,
    TypeCode.LONG,
    TypeCode.LONGLONG,
    TypeCode.NULL,
    TypeCode.TIMESTAMP,
    TypeCode.DATE,
    TypeCode.TIME,
    TypeCode.DATETIME,
    TypeCode.YEAR,
    TypeCode.NEWDATE,
  ],
  [
    TypeCode.FLOAT,
    TypeCode.DOUBLE,
    TypeCode.TIMESTAMP2,
    TypeCode.DATETIME2,
    TypeCode.TIME2,
    TypeCode.TINY_BLOB,
    TypeCode.MEDIUM_BLOB,
    TypeCode.LONG_BLOB,
    TypeCode.BLOB,
    TypeCode.BLOB_COMPRESSED,
    TypeCode.JSON,
    TypeCode.VECTOR,
    TypeCode.GEOMETRY,
  ],
  [
    TypeCode.VARCHAR,
    TypeCode.VARCHAR_COMPRESSED,
    TypeCode.VAR_STRING,
    TypeCode.STRING,
    TypeCode.ENUM,
    TypeCode.SET,
    TypeCode.BIT,
    TypeCode.NEWDECIMAL,
  ],
];
const META_BYTES = new Map(
  BY_META_BYTES.flatMap((codes, bytes) => codes.map((code) => [code, bytes] as const)),
);
const ARRAY_VARCHAR_META_BYTES = 3;

/** count, a type code each, the metadata's length, the metadata, a bit each for being nullable. */
export function readColumns(cursor: Cursor, table: TableName): MappedColumn[] {
  const codes = cursor.take(cursor.packed());
  if (codes.length > MAX_COLUMNS) throw damaged('it has more columns than a table can');
  const metaBytes = cursor.take(cursor.packed());
  const metadata = new Cursor(metaBytes, 0, metaBytes.length);
  const nullable = cursor.take(Math.ceil(codes.length / 8));
  const columns = Array.from(codes, (code, i) => ({
    code,
    meta:
      code === TypeCode.TYPED_ARRAY
        ? readArrayMeta(metadata, table)
        : metadata.uint(metaBytesOf(code, table)),
    nullable: bitIsSet(nullable, 0, i),
  }));
  if (metadata.remaining > 0) throw damaged("its metadata does not fit its columns' types");
  return columns;
}

/** A multi-valued index's hidden column: its elements' type code, which we keep, and their metadata. */
function readArrayMeta(metadata: Cursor, table: TableName): number {
  const element = metadata.uint(1);
  metadata.skip(element === TypeCode.VARCHAR ? ARRAY_VARCHAR_META_BYTES : metaBytesOf(element, table));
  return element;
}

function metaBytesOf(code: number, table: TableName): number {
  const bytes = META_BYTES.get(code);
  if (bytes !== undefined) return bytes;
  throw unsupported(`a column of ${JSON.stringify(fullName(table))} has the type code ${code}`);
}
