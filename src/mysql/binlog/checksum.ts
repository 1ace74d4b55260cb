import { crc32 } from '@node-rs/crc32';
import { LastView } from '../../core/words.js';
import { damaged } from './fault.js';

export const CHECKSUM_BYTES = 4;

/** A native call costs as much as this many bytes through the tables, and most events are shorter. */
const NATIVE_FROM_BYTES = 384;
const POLYNOMIAL = 0xedb88320;

/** Eight tables of 256: table N holds the CRC of each byte followed by N zero bytes. */
const TABLES = new Int32Array(8 * 256);
for (let byte = 0; byte < 256; byte++) {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? POLYNOMIAL ^ (crc >>> 1) : crc >>> 1;
  TABLES[byte] = crc;
}
for (let i = 256; i < TABLES.length; i++) {
  TABLES[i] = TABLES[TABLES[i - 256] & 0xff] ^ (TABLES[i - 256] >>> 8);
}

export class Checksums {
  readonly #views = new LastView();

  /** An event ends with the CRC-32 of all its other bytes. */
  verify(bytes: Buffer, start: number, end: number): void {
    const view = this.#views.of(bytes);
    const at = end - CHECKSUM_BYTES;
    const short = at - start < NATIVE_FROM_BYTES;
    const crc = short ? shortCrc(view, start, at) : crc32(bytes.subarray(start, at)) | 0;
    if (crc !== view.getInt32(at, true)) throw damaged('its checksum is wrong');
  }
}

function shortCrc(view: DataView, start: number, end: number): number {
  const tables = TABLES;
  let crc = -1;
  let at = start;
  for (; at + 8 <= end; at += 8) {
    const low = crc ^ view.getInt32(at, true);
    const high = view.getInt32(at + 4, true);
    crc =
      tables[0x700 + (low & 0xff)] ^
      tables[0x600 + ((low >>> 8) & 0xff)] ^
      tables[0x500 + ((low >>> 16) & 0xff)] ^
      tables[0x400 + (low >>> 24)] ^
      tables[0x300 + (high & 0xff)] ^
      tables[0x200 + ((high >>> 8) & 0xff)] ^
      tables[0x100 + ((high >>> 16) & 0xff)] ^
      tables[high >>> 24];
  }
  for (; at < end; at++) crc = tables[(crc ^ view.getUint8(at)) & 0xff] ^ (crc >>> 8);
  return ~crc;
}
