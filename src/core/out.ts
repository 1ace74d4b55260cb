import { type Literal, putLiteral, viewOf, WORD_BYTES } from './words.js';

/** Below this many bytes, a loop is faster than a call into the runtime. */
const SHORT_COPY_BYTES = 8;

/**
 * A growable buffer. Fast writers call `reserve`, write into `buffer` or `view` from `at`, and move `at`.
 * `reserve` may replace both, so read those fields after it. What lies past `at` is not kept.
 */
export class Out {
  buffer: Buffer;
  /** Of the same bytes. */
  view: DataView;
  at = 0;

  constructor(initialBytes = 256) {
    this.buffer = Buffer.allocUnsafe(initialBytes);
    this.view = viewOf(this.buffer);
  }

  /** Makes room for that many bytes after `at`, and for a last word to spill past them. */
  reserve(bytes: number): void {
    if (this.at + bytes + WORD_BYTES > this.buffer.length) this.#grow(bytes + WORD_BYTES);
  }

  byte(value: number): void {
    this.reserve(1);
    this.buffer[this.at++] = value;
  }

  bytes(source: Uint8Array): void {
    const length = source.length;
    this.reserve(length);
    const { buffer, at } = this;
    if (length > SHORT_COPY_BYTES) buffer.set(source, at);
    else for (let i = 0; i < length; i++) buffer[at + i] = source[i];
    this.at = at + length;
  }

  literal(literal: Literal): void {
    this.reserve(literal.length);
    this.at = putLiteral(this.view, this.at, literal);
  }

  /** Appends the text as UTF-8, unescaped. */
  text(value: string): void {
    this.reserve(value.length * 3);
    this.at += this.buffer.write(value, this.at);
  }

  /** Removes what was written from `start` on, and gives it as text. */
  takeText(start = 0): string {
    const text = this.buffer.toString('utf8', start, this.at);
    this.at = start;
    return text;
  }

  #grow(bytes: number): void {
    const larger = Buffer.allocUnsafe(Math.max(this.buffer.length * 2, this.at + bytes));
    this.buffer.copy(larger, 0, 0, this.at);
    this.buffer = larger;
    this.view = viewOf(larger);
  }
}
