import { uint16, uint48 } from '../values/bytes.js';
import { Cursor } from './cursor.js';
import { EventType, HEADER_BYTES } from './event.js';
import { checkLength, damaged } from './fault.js';
import { inflateRest } from './inflate.js';
import type { RawRows } from './piece.js';
import { TABLE_FIELDS_END, type TableMaps } from './table-maps.js';

export interface RowsLayout {
  readonly kind: RawRows['kind'];
  /** Version 2 has extra data, such as a partition's id, after the flags. */
  readonly extra: boolean;
  readonly compressed: boolean;
  readonly partialJson: boolean;
}

const STATEMENT_END = 0x01;
const KINDS = ['insert', 'update', 'delete'] as const;

/** By event type. */
export const ROWS_LAYOUTS = new Array<RowsLayout | undefined>(256).fill(undefined);
for (const [firstType, extra, compressed] of [
  [EventType.WRITE_ROWS_V1, false, false],
  [EventType.WRITE_ROWS, true, false],
  [EventType.COMPRESSED_WRITE_ROWS_V1, false, true],
  [EventType.COMPRESSED_WRITE_ROWS, true, true],
] as const) {
  KINDS.forEach((kind, i) => {
    ROWS_LAYOUTS[firstType + i] = { kind, extra, compressed, partialJson: false };
  });
}
ROWS_LAYOUTS[EventType.PARTIAL_UPDATE_ROWS] = {
  kind: 'update',
  extra: true,
  compressed: false,
  partialJson: true,
};

/** Takes the rows of wanted tables out of row events. */
export class RowsReader {
  readonly #maps: TableMaps;
  readonly #maxEventBytes: number;

  constructor(maps: TableMaps, maxEventBytes: number) {
    this.#maps = maps;
    this.#maxEventBytes = maxEventBytes;
  }

  /** table id(6) flags(2) [extra length(2), which counts itself, extra] column count, bitmaps, rows. */
  read(
    layout: RowsLayout,
    bytes: Buffer,
    start: number,
    end: number,
    endOffset: number,
  ): RawRows | undefined {
    let at = start + TABLE_FIELDS_END;
    checkLength(at, end);
    const map = this.#maps.get(uint48(bytes, start + HEADER_BYTES));
    if (bytes[at - 2] & STATEMENT_END) this.#maps.endStatement();
    if (map === null) return undefined;
    if (layout.extra) {
      checkLength(at + 2, end);
      const extraBytes = uint16(bytes, at);
      if (extraBytes < 2) throw damaged("its extra data's length is not valid");
      at += extraBytes;
    }
    checkLength(at + 1, end);
    if (map === undefined) {
      // A server may end a statement with an event of no table, no columns and no rows.
      if (bytes[at] === 0 && at + 1 === end) return undefined;
      throw damaged('it holds rows, and no table map before it names their table');
    }
    const body = layout.compressed ? this.#inflate(layout, bytes, at, end) : bytes.subarray(at, end);
    return { type: 'rows', kind: layout.kind, partialJson: layout.partialJson, map, body, endOffset };
  }

  /** Only the rows are compressed, not the column count and the bitmaps. */
  #inflate(layout: RowsLayout, bytes: Buffer, start: number, end: number): Buffer {
    const cursor = new Cursor(bytes, start, end);
    const bitmapBytes = Math.ceil(cursor.packed() / 8);
    cursor.skip(layout.kind === 'update' ? 2 * bitmapBytes : bitmapBytes);
    const head = bytes.subarray(start, cursor.at);
    return Buffer.concat([head, inflateRest(cursor, this.#maxEventBytes)]);
  }
}
