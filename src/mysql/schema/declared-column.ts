import type { Column, ColumnType } from '../../core/table.js';
import { decodeText, isKnownCharset } from '../values/charsets.js';
import {
  BLOBS,
  charsetOfCollationName,
  NUMBERS,
  SIZED_STRINGS,
  TEXTS,
  TIMES,
  WITH_CHARSET,
} from './column-types.js';
import { byteLength, compact, type DefinedColumn, type Encoding } from './definition.js';
import { NotUnderstood } from './sql/cursor.js';
import type { DataType, Label } from './sql/data-type.js';
import { decodeSql } from './sql/tokenizer.js';

/** A column as DDL spells it, before the table's defaults apply. */
export interface DeclaredColumn extends DataType {
  readonly name: string;
  readonly nullable: boolean;
  readonly unsigned?: boolean;
  /** The attribute BINARY, which picks the charset's binary collation. */
  readonly binary?: boolean;
  readonly virtual?: boolean;
  readonly rowEnd?: boolean;
}

const DEFAULT_DECIMAL_DIGITS = 10;
const DEFAULT_VECTOR_SIZE = 2048;
const MAX_VARCHAR_BYTES = 65535;

export function dimensions(type: ColumnType, sizes: readonly number[]): Pick<Column, 'length' | 'scale'> {
  const [first, second] = [sizes.at(0), sizes.at(1)];
  if (type === 'decimal') return { length: first || DEFAULT_DECIMAL_DIGITS, scale: second ?? 0 };
  if (type === 'vector') return { length: first ?? DEFAULT_VECTOR_SIZE };
  if (type === 'bit') return { length: first || 1 };
  if (TIMES.includes(type)) return { scale: first ?? 0 };
  return SIZED_STRINGS.includes(type) ? { length: first ?? 1 } : {};
}

/** What a CHARACTER SET and a COLLATE clause come to, where `inherited` would apply without them. */
export function resolveEncoding(stated: Encoding, inherited: Encoding): Encoding {
  const { collation } = stated;
  if (stated.charset === undefined && collation === undefined) return inherited;
  if (collation === undefined || collation === 'default') {
    return compact({ charset: stated.charset ?? inherited.charset });
  }
  const own = charsetOfCollationName(collation);
  if (own !== undefined) return { charset: own, collation };
  const charset = stated.charset ?? inherited.charset;
  return charset === undefined ? {} : { charset, collation: `${charset}_${collation}` };
}

/** @param converted The target of a CONVERT TO in the same statement, which overrules the column's own. */
export function defineColumn(
  declared: DeclaredColumn,
  defaults: Encoding,
  converted?: Encoding,
): DefinedColumn {
  const { name, type, nullable, sizes, virtual, rowEnd } = declared;
  const unsigned = (NUMBERS.includes(type) && declared.unsigned) || undefined;
  const column = { name, type, nullable, unsigned, ...dimensions(type, sizes), virtual, rowEnd };
  if (!WITH_CHARSET.includes(type)) return settleType(column, sizes[0]);
  const own = resolveEncoding(declared, defaults);
  const binary = declared.binary && own.charset !== 'binary' && declared.collation === undefined;
  const stated = binary ? { ...own, collation: `${own.charset}_bin` } : own;
  const { charset, collation } = own.charset === 'binary' ? own : (converted ?? stated);
  if (charset === undefined) throw new NotUnderstood('the default charset is not known');
  const labels = declared.labels?.map((label) => storedLabel(label, charset));
  return settleType({ ...column, charset, collation, labels }, sizes[0]);
}

/** CONVERT TO widens a TEXT type so that it holds as many characters as before. */
export function convertColumn(column: DefinedColumn, { charset, collation }: Encoding): DefinedColumn {
  if (column.charset === undefined || column.charset === 'binary') return column;
  if (charset === undefined) throw new NotUnderstood('the default charset is not known');
  // Servers differ in whether they convert such labels or only read their bytes anew.
  if (charset !== column.charset && column.labels?.some((label) => /[^\0-\x7f]/.test(label))) {
    throw new NotUnderstood('labels that change their charset');
  }
  const size = TEXTS.indexOf(column.type);
  const characters = size < 0 ? undefined : Math.floor(capacity(size) / byteLength(column, 1));
  return settleType({ ...column, charset, collation }, characters);
}

const capacity = (size: number): number => 256 ** (size + 1) - 1;

/** The type that the server picks for TEXT(n) and BLOB(n), an overlong VARCHAR, and text in the charset binary. */
function settleType(column: DefinedColumn, characters: number | undefined): DefinedColumn {
  let { type, length } = column;
  const bytes = byteLength(column, length ?? characters);
  const overlong = (type === 'varchar' || type === 'varbinary') && bytes > MAX_VARCHAR_BYTES;
  if (overlong || (bytes > 0 && (TEXTS.includes(type) || BLOBS.includes(type)))) {
    const family = column.charset === undefined ? BLOBS : TEXTS;
    type = family.find((_, size) => bytes <= capacity(size)) ?? family[family.length - 1];
    length = undefined;
  }
  if (column.charset !== 'binary' || column.labels) return compact({ ...column, type, length });
  type = type === 'char' ? 'binary' : type === 'varchar' ? 'varbinary' : BLOBS[TEXTS.indexOf(type)];
  return compact({ ...column, type, length, charset: undefined, collation: undefined });
}

export function decodeLabel(bytes: Buffer, charset: string): string {
  return charset !== 'binary' && isKnownCharset(charset)
    ? decodeText(bytes, charset)
    : decodeSql(bytes, charset);
}

function storedLabel(label: Label, charset: string): string {
  const text = typeof label === 'string' ? label : decodeLabel(label, charset);
  return charset === 'binary' ? text : text.replace(/ +$/, '');
}
