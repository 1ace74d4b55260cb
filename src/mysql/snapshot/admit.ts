import type { RowChange } from '../../core/change.js';
import type { CellRow } from '../values/row.js';
import type { KeyOrder, Range } from './key-order.js';
import { Overlay } from './overlay.js';

/**
 * What consumers may see of one table's changes during its first snapshot: for each change, the part
 * that lies in keys already published. The rest will be in the rows that the snapshot has yet to publish.
 */
export async function admitted(
  changes: readonly RowChange<CellRow>[],
  order: KeyOrder,
  unpublished: readonly Range[],
): Promise<(RowChange | undefined)[]> {
  const hidden = await order.within(changes, unpublished);
  return changes.map((change, i) => {
    const { table, before, after, origin, row } = change;
    const leaves = before !== undefined && !hidden.before[i];
    const enters = after !== undefined && !hidden.after[i];
    if (!leaves && !enters) return undefined;
    if (!before || !after || (leaves && enters)) return change;
    if (leaves) return { kind: 'delete', table, before, after: undefined, origin, row };
    const known = new Overlay(table.columns.length, (column) =>
      [after, before].find((image) => image.has(column)),
    );
    return { kind: 'insert', table, before: undefined, after: after.whole ? after : known, origin, row };
  });
}
