import type { Out } from '../../core/out.js';
import { LastView, putWords, WORD_BYTES } from '../../core/words.js';

/** Views of the bytes that cells are read from. */
export const cellViews = new LastView();

/** Appends a few bytes as words, unless the last word could reach past the end of their buffer. */
export function writeShort(bytes: Buffer, start: number, end: number, out: Out): void {
  if (end + WORD_BYTES > bytes.length) return out.bytes(bytes.subarray(start, end));
  out.reserve(end - start);
  out.at = putWords(out.view, out.at, cellViews.of(bytes), start, end);
}
