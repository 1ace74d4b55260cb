import { CLOSE_BRACE } from '../core/ascii.js';
import type { Row } from '../core/change.js';
import { Out } from '../core/out.js';
import type { Literal } from '../core/words.js';
import { labelsOf, writeField, type Field } from './field.js';
import { equalsLast, json } from './json.js';

export const TABLE_MEMBER = '__table';

const scratch = new Out();

/** A row's key as a JSON object, such as `{"id":1}`. It has at least one field. */
export class RowKey {
  readonly fields: readonly Field[];
  readonly #labels: Literal[];

  /** @param table `database.table`, if that is to be the first member. */
  constructor(fields: readonly Field[], table: string | undefined) {
    this.fields = fields;
    this.#labels = labelsOf(fields, table === undefined ? '{' : `{"${TABLE_MEMBER}":${json(table)},`);
  }

  write(row: Row, out: Out): void {
    const { fields } = this;
    for (let i = 0; i < fields.length; i++) {
      out.literal(this.#labels[i]);
      writeField(fields[i], row, out);
    }
    out.byte(CLOSE_BRACE);
  }

  text(row: Row): string {
    scratch.at = 0;
    this.write(row, scratch);
    return scratch.takeText();
  }

  /** Compares bytes, as Kafka does: `a` and `A` differ, whatever the collation says. */
  differs(before: Row, after: Row): boolean {
    for (const { index } of this.fields) {
      scratch.at = 0;
      before.write(index, scratch);
      const middle = scratch.at;
      after.write(index, scratch);
      if (!equalsLast(scratch, 0, middle, middle)) return true;
    }
    return false;
  }
}
