import { MINUS, SPACE, writeAscii } from '../../../core/ascii.js';
import type { Out } from '../../../core/out.js';
import { Literal } from '../../../core/words.js';
import { littleEndian, uint24 } from '../bytes.js';
import { MAX_TEMPORAL_BYTES, putMicroseconds, putPackedClock, putPackedDate } from '../clock.js';
import { Damage } from '../damage.js';
import { decimalBytes, writeDecimalDigits } from '../decimals.js';
import { writeShortNumber } from '../floats.js';
import { TypeCode } from '../type-codes.js';

// A document is published as a string, so these write its quotes escaped, and its escapes twice.

/** The server prints a double without an exponent while its point is within this many places. */
const PLAIN_PLACES = 15;
const ESCAPED_QUOTE = new Literal('\\"');
const PACKED_TIME_BYTES = 8;
const CLOCK_RANGE = 2 ** 17;
const BASE64_LINE_BYTES = 57;

/** `bare` leaves out the `.0` that tells a whole double from an integer. */
export function writeDouble(value: number, bare: boolean, out: Out): void {
  if (!writeShortNumber(value, out)) writeAscii(doubleText(value), out);
  if (!bare && Number.isInteger(value) && Math.abs(value) < 10 ** PLAIN_PLACES) writeAscii('.0', out);
}

function doubleText(value: number): string {
  if (!Number.isFinite(value)) throw new Damage('a JSON number is not finite');
  const size = Math.abs(value);
  if (size >= 1e-6 && (size < 10 ** PLAIN_PLACES || !Number.isInteger(size))) return String(value);
  const [digits, exponent] = size.toExponential().split('e');
  const power = Number(exponent);
  const plain = power < 0 && power >= -PLAIN_PLACES;
  return (
    (value < 0 ? '-' : '') +
    (plain ? `0.${'0'.repeat(-power - 1)}${digits.replace('.', '')}` : `${digits}e${power}`)
  );
}

/** A value of a MySQL type that JSON lacks. */
export function writeOpaque(code: number, bytes: Buffer, start: number, end: number, out: Out): void {
  if (code === TypeCode.NEWDECIMAL) {
    // Precision, scale, then as in a DECIMAL column.
    if (start + 2 > end || start + 2 + decimalBytes(bytes[start], bytes[start + 1]) > end) {
      throw new Damage('a decimal in JSON is cut short');
    }
    writeDecimalDigits(bytes, start + 2, bytes[start], bytes[start + 1], out);
    return;
  }
  out.literal(ESCAPED_QUOTE);
  if (
    code === TypeCode.TIME ||
    code === TypeCode.DATE ||
    code === TypeCode.DATETIME ||
    code === TypeCode.TIMESTAMP
  ) {
    if (end - start !== PACKED_TIME_BYTES) throw new Damage('a time in JSON is not eight bytes');
    out.reserve(MAX_TEMPORAL_BYTES);
    out.at =
      code === TypeCode.TIME
        ? putTime(out.view, out.at, bytes, start)
        : putDatetime(out.view, out.at, code, bytes, start);
  } else {
    writeAscii(`base64:type${code}:`, out);
    for (let from = start; from < end; from += BASE64_LINE_BYTES) {
      if (from > start) writeAscii('\\\\n', out);
      writeAscii(bytes.toString('base64', from, Math.min(from + BASE64_LINE_BYTES, end)), out);
    }
  }
  out.literal(ESCAPED_QUOTE);
}

/** A signed little-endian number: the packed clock, above 24 bits of microseconds. */
function putTime(view: DataView, first: number, bytes: Buffer, start: number): number {
  const signed = bytes.readIntLE(start, 6);
  const size = Math.abs(signed);
  let at = first;
  if (signed < 0) view.setUint8(at++, MINUS);
  return putMicroseconds(view, putPackedClock(view, at, Math.floor(size / 2 ** 24)), size % 2 ** 24);
}

/** A little-endian number: the packed date, above 17 bits of packed clock and 24 of microseconds. */
function putDatetime(view: DataView, first: number, code: number, bytes: Buffer, start: number): number {
  const whole = littleEndian(bytes, start + 3, start + PACKED_TIME_BYTES);
  const at = putPackedDate(view, first, Math.floor(whole / CLOCK_RANGE));
  if (code === TypeCode.DATE) return at;
  view.setUint8(at, SPACE);
  return putMicroseconds(view, putPackedClock(view, at + 1, whole % CLOCK_RANGE), uint24(bytes, start));
}
