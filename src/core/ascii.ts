import type { Out } from './out.js';

export const SPACE = 0x20;
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const MINUS = 0x2d;
export const POINT = 0x2e;
export const ZERO = 0x30;
export const NINE = 0x39;
export const COLON = 0x3a;
export const LETTER_T = 0x54;
export const LETTER_Z = 0x5a;
export const OPEN_BRACKET = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const CLOSE_BRACE = 0x7d;

/** Appends a few ASCII characters, without a call into the runtime. */
export function writeAscii(text: string, out: Out): void {
  out.reserve(text.length);
  const { buffer, at } = out;
  for (let i = 0; i < text.length; i++) buffer[at + i] = text.charCodeAt(i);
  out.at = at + text.length;
}
