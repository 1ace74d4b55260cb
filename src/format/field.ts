import type { Row } from '../core/change.js';
import type { Out } from '../core/out.js';
import type { Column } from '../core/table.js';
import { Literal } from '../core/words.js';
import { json } from './json.js';

/** Replaces the JSON value that lies from `start` to the end of `out`. It is never given a NULL. */
export type Rewrite = (out: Out, start: number) => void;

/** A column as it is published. */
export interface Field {
  /** Into the table's columns. */
  readonly index: number;
  /** A masked column is text here. */
  readonly column: Column;
  readonly masked: boolean;
  readonly rewrite: Rewrite | undefined;
}

export function writeField(field: Field, row: Row, out: Out): void {
  const start = out.at;
  row.write(field.index, out);
  if (field.rewrite !== undefined && !row.isNull(field.index)) field.rewrite(out, start);
}

/** What goes before each value in an object of these fields: `OPENING"a":`, `,"b":` and so on. */
export function labelsOf(fields: readonly Field[], opening: string): Literal[] {
  return fields.map((field, i) => new Literal(`${i === 0 ? opening : ','}${json(field.column.name)}:`));
}

export function namesOf(fields: readonly Field[]): string[] {
  return fields.map((field) => field.column.name);
}

export function holds(row: Row, field: Field): boolean {
  return row.whole || row.has(field.index);
}

/** The names of the fields that one of the rows lacks. */
export function lacking(fields: readonly Field[], ...rows: (Row | undefined)[]): string[] {
  return namesOf(fields.filter((field) => rows.some((row) => row !== undefined && !holds(row, field))));
}
