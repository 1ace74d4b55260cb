// V8 checks each access to a buffer, so moving four bytes costs no more than moving one. The hot paths
// therefore work in words: little-endian numbers of four bytes, read and written through a DataView.

export const WORD_BYTES = 4;

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Making a view is costly, and most calls have the last call's buffer. */
export class LastView {
  #bytes: Uint8Array | undefined;
  #view = viewOf(new Uint8Array(0));

  of(bytes: Uint8Array): DataView {
    if (bytes !== this.#bytes) {
      this.#bytes = bytes;
      this.#view = viewOf(bytes);
    }
    return this.#view;
  }
}

/** A short text that is written often, kept as words. */
export class Literal {
  readonly length: number;
  readonly words: Int32Array;

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    const padded = Buffer.from(text + '\0'.repeat(WORD_BYTES - 1));
    const count = Math.ceil(this.length / WORD_BYTES);
    this.words = Int32Array.from({ length: count }, (_, i) => padded.readInt32LE(i * WORD_BYTES));
  }
}

/** A text of one to four bytes. */
export function wordOf(text: string): number {
  return new Literal(text).words[0];
}

/** Gives the offset after the text. Its last word may spill past that. */
export function putLiteral(view: DataView, at: number, { words, length }: Literal): number {
  for (let i = 0; i < words.length; i++) view.setInt32(at + i * WORD_BYTES, words[i], true);
  return at + length;
}

/** Gives the offset after the copy. Its last word may reach past the end, in both views. */
export function putWords(view: DataView, at: number, source: DataView, start: number, end: number): number {
  const length = end - start;
  for (let i = 0; i < length; i += WORD_BYTES) view.setInt32(at + i, source.getInt32(start + i, true), true);
  return at + length;
}
