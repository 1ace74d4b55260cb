import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../../../core/ascii.js';
import type { Out } from '../../../core/out.js';
import { Literal } from '../../../core/words.js';
import { Damage } from '../damage.js';
import { AS_NESTED_KEY, AS_NESTED_TEXT, writeQuoted } from '../escape.js';
import { integerWriter } from '../integers.js';
import type { PrintStyle } from '../print-style.js';
import type { CellWriter } from '../row.js';
import { TypeCode } from '../type-codes.js';
import { Container, isContainer, JsonType, MAX_DEPTH } from './container.js';
import { writeDouble, writeOpaque } from './scalars.js';

const LITERALS = ['null', 'true', 'false'].map((text) => new Literal(text));
const SEPARATOR = new Literal(', ');
const MAX_LENGTH_BYTES = 5;
/** By type, from INT16 on: signed and unsigned in turn. */
const INTEGERS = [2, 4, 8].flatMap((size) =>
  [false, true].map((unsigned) => ({ size, write: integerWriter(size, unsigned) })),
);

/** A JSON column's cell: a type byte and a value. The server reads an empty cell as JSON's null. */
export function jsonWriter(style: PrintStyle): CellWriter {
  return (bytes, start, end, out) => {
    out.byte(QUOTE);
    if (start === end) out.literal(LITERALS[0]);
    else new Printer(bytes, end - start, style, out).value(bytes[start], start + 1, end, 0);
    out.byte(QUOTE);
  };
}

/** Prints binary JSON as the server does, escaped as the inside of a JSON string. */
export class Printer {
  readonly #bytes: Buffer;
  readonly #style: PrintStyle;
  readonly #out: Out;
  /** Values never share bytes. If damaged offsets made them, a small cell could print without end. */
  #unreadBytes: number;

  constructor(bytes: Buffer, documentBytes: number, style: PrintStyle, out: Out) {
    this.#bytes = bytes;
    this.#style = style;
    this.#out = out;
    this.#unreadBytes = documentBytes;
  }

  value(type: number, start: number, limit: number, depth: number): void {
    const bytes = this.#bytes;
    if (type === JsonType.STRING) {
      this.#sized(start, limit, undefined);
    } else if (isContainer(type)) {
      this.#container(new Container(bytes, type, start, limit), depth);
    } else if (type === JsonType.LITERAL) {
      if (start >= limit || bytes[start] >= LITERALS.length) throw new Damage('a JSON literal is unknown');
      this.#out.literal(LITERALS[bytes[start]]);
    } else if (type <= JsonType.UINT64) {
      const { size, write } = INTEGERS[type - JsonType.INT16];
      write(bytes, start, within(start + size, limit), this.#out);
    } else if (type === JsonType.DOUBLE) {
      within(start + 8, limit);
      writeDouble(bytes.readDoubleLE(start), this.#style.bareDoubles, this.#out);
    } else if (type === JsonType.OPAQUE) {
      this.#sized(within(start + 1, limit), limit, bytes[start]);
    } else {
      throw new Damage(`the JSON type ${type} is unknown`);
    }
  }

  comma(): void {
    this.#out.literal(SEPARATOR);
  }

  key(bytes: Buffer, start: number, end: number): void {
    this.#consume(end - start);
    writeQuoted(bytes, start, end, AS_NESTED_KEY, this.#out);
  }

  #container(container: Container, depth: number): void {
    if (depth > MAX_DEPTH) throw new Damage('a JSON document is too deep');
    const { isObject, count, end } = container;
    this.#consume(container.headerBytes);
    this.#out.byte(isObject ? OPEN_BRACE : OPEN_BRACKET);
    for (let i = 0; i < count; i++) {
      if (i > 0) this.comma();
      container.select(i);
      if (isObject) this.key(this.#bytes, container.keyStart, container.keyEnd);
      this.value(container.valueType, container.valueStart, end, depth + 1);
    }
    this.#out.byte(isObject ? CLOSE_BRACE : CLOSE_BRACKET);
  }

  /** A length, seven bits to a byte from the lowest, then that many bytes: a string, or an opaque value of that type. */
  #sized(start: number, limit: number, code: number | undefined): void {
    const bytes = this.#bytes;
    let at = start;
    let length = 0;
    for (let weight = 1, more = true; more; weight *= 128) {
      if (at >= limit || at === start + MAX_LENGTH_BYTES) throw new Damage('a JSON length does not end');
      length += (bytes[at] & 0x7f) * weight;
      more = bytes[at++] >= 0x80;
    }
    const end = within(at + length, limit);
    this.#consume(length);
    const isText = code === undefined || (code === TypeCode.VAR_STRING && !this.#style.base64VarStrings);
    if (isText) writeQuoted(bytes, at, end, AS_NESTED_TEXT, this.#out);
    else writeOpaque(code, bytes, at, end, this.#out);
  }

  #consume(bytes: number): void {
    this.#unreadBytes -= bytes;
    if (this.#unreadBytes < 0) throw new Damage('the values of a JSON document overlap');
  }
}

function within(end: number, limit: number): number {
  if (end > limit) throw new Damage('a JSON value is cut short');
  return end;
}
