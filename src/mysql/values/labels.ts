import { COMMA, QUOTE } from '../../core/ascii.js';
import { Literal } from '../../core/words.js';
import { bitIsSet, littleEndian } from './bytes.js';
import { Damage } from './damage.js';
import type { CellWriter } from './row.js';

/** One or two bytes, little-endian: the label's number from 1. A value that was refused is 0, and reads as ''. */
export function enumWriter(labels: readonly string[]): CellWriter {
  const values = ['', ...labels].map((label) => new Literal(JSON.stringify(label)));
  return (bytes, start, end, out) => {
    const number = littleEndian(bytes, start, end);
    if (number >= values.length) throw new Damage(`an ENUM value is past its ${labels.length} labels`);
    out.literal(values[number]);
  };
}

/** One to eight bytes, little-endian: a bit for each label. */
export function setWriter(labels: readonly string[]): CellWriter {
  const members = labels.map((label) => new Literal(JSON.stringify(label).slice(1, -1)));
  return (bytes, start, end, out) => {
    out.byte(QUOTE);
    const first = out.at;
    for (let bit = 0; bit < 8 * (end - start); bit++) {
      if (!bitIsSet(bytes, start, bit)) continue;
      if (bit >= members.length) throw new Damage(`a SET value is past its ${labels.length} labels`);
      // As the server does, so an empty label in front leaves no comma.
      if (out.at > first) out.byte(COMMA);
      out.literal(members[bit]);
    }
    out.byte(QUOTE);
  };
}
