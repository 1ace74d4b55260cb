import type { RowChange } from '../model/change.js';
import type { State } from '../model/state.js';
import { tableId, type TableName } from '../model/table.js';
import type { BinlogItem, RawRows } from '../mysql/binlog/item.js';
import { positionText } from '../mysql/client/position.js';
import { type Definition, named } from '../mysql/schema/definition.js';
import type { CellRow } from '../mysql/values/row.js';
import type { CopySet } from './copy-set.js';
import type { Action, CascadeTable } from './graph.js';
import { RowCodec } from './stored-row.js';
import type { StoredRow } from './table-copy.js';
import { type StoredFrame, Walk } from './walk.js';
import type { Weights } from './weights.js';

const WALK_PREFIX = 'cascade_walk_';
const BATCH_ROWS = 512;

export interface CascadingRowsDeps {
  readonly state: State;
  readonly copies: CopySet;
  readonly weights: Weights | undefined;
  definitionOf(table: TableName): Definition | undefined;
  /** Shows a row event to the snapshots and repairs that are reading its table. */
  buffer(rows: RawRows, item: BinlogItem): void;
}

export function walkKeyOf(item: BinlogItem): string {
  return WALK_PREFIX + (item.gtid?.text ?? positionText(item.origin));
}

/** For a stream that does not go on inside the transaction whose cascade is unfinished. */
export function forgetWalks(state: State): void {
  for (const key of state.keys(WALK_PREFIX)) state.delete(key);
}

/** One row event whose rows can set off cascades. It is worked through in batches, and can span commits. */
export class CascadingRows {
  readonly #walk: Walk;
  /** Where the unfinished actions are kept while a commit falls inside a cascade. */
  readonly #walkKey: string;
  #batch: RowChange<CellRow>[] = [];
  #at = 0;
  #begun = false;

  /** @param changes The event's changes that no earlier attempt has finished. */
  constructor(
    private readonly deps: CascadingRowsDeps,
    private readonly table: CascadeTable,
    private readonly rows: RawRows,
    private readonly item: BinlogItem,
    private readonly changes: readonly RowChange<CellRow>[],
  ) {
    this.#walkKey = walkKeyOf(item);
    this.#walk = new Walk(deps.weights, {
      reaches: (action) => this.#reaches(action),
      loses: (link, deleted) => deps.copies.loseLink(link, deleted),
      changed: (action, stored, after) => this.#changed(action, stored, after),
    });
    deps.weights?.trim();
    for (const { before, after } of changes) this.#walk.want(table, before, after);
  }

  /** How many of the event's own changes are still to come. Each comes after all that it sets off. */
  get left(): number {
    return this.changes.length - this.#at;
  }

  /** How much work the cascades have taken so far. */
  get bytes(): number {
    return this.#walk.bytes;
  }

  /** The next changes of captured tables, in order. There may be none although some are `left`. */
  async next(): Promise<RowChange<CellRow>[]> {
    const walk = this.#walk;
    for (let count = 0; count < BATCH_ROWS && this.left > 0 && this.#batch.length < BATCH_ROWS; count++) {
      const change = this.changes[this.#at];
      if (!this.#begun) await this.#begin(change);
      if (!walk.done) await walk.run();
      this.#begun = !walk.done;
      if (this.#begun) break;
      this.deps.state.delete(this.#walkKey);
      if (this.table.captured) this.#batch.push(change);
      this.#at++;
    }
    const batch = this.#batch;
    this.#batch = [];
    return batch;
  }

  /** Call it before a commit. The copies have changed, so a restart cannot work the finished part out again. */
  save(): void {
    if (this.#begun) this.deps.state.set(this.#walkKey, this.#walk.save());
  }

  async #begin(change: RowChange<CellRow>): Promise<void> {
    const { state, copies, weights } = this.deps;
    const { table } = this;
    const frames = state.get<StoredFrame[]>(this.#walkKey);
    if (frames) return this.#resume(frames);

    if (table.copy?.unweighable) copies.reset(table, 'a replay has no server to compare its text keys');
    const partial = change.before?.whole === false || change.after?.whole === false;
    const copy = table.copy?.streamed ? table.copy : undefined;
    const findable = partial && change.before && copy && !copy.keyless && copy.hasKey(change.before);
    const stored = findable && change.before ? copy.find(change.before) : undefined;
    const { before, after } = partial ? this.#completed(change, stored) : change;
    this.#walk.want(table, before, after);
    if (weights?.missing) await weights.fetch();

    // The row changes first, so that it is not among its own children.
    const lacksRow = partial && before !== undefined && after !== undefined && !stored && !copy?.keyless;
    const storable = !lacksRow && (!after || copy?.canStore(after)) && (!before || copy?.hasKey(before));
    if (copy && !(storable && copy.write(before, after, stored?.pass))) {
      if (copy.record.phase === 'reading') copies.fill?.readAgain(copy);
      else
        copies.reset(
          table,
          partial ? 'a partial row image lacks a key' : 'it lacks a row that the binlog has changed',
        );
    }
    if (before && !this.rows.unchecked) this.#walk.follow(table, before, after);
  }

  /** A branch that cannot be resumed is left to a repair, and the other branches stay exact. */
  #resume(frames: readonly StoredFrame[]): void {
    const { copies } = this.deps;
    for (const frame of this.#walk.restore(frames, copies.tables)) {
      const target = copies.tables.get(tableId(frame));
      if (target) copies.lose(target);
      copies.loseChanges(target ?? this.table, 'a cascade that was published in parts could not be resumed');
    }
  }

  /** Fills a partial image in, from the stored row and from the image before it, as far as they go. */
  #completed(
    { table, before: oldImage, after: newImage }: RowChange<CellRow>,
    stored: StoredRow | undefined,
  ): Pick<RowChange<CellRow>, 'before' | 'after'> {
    const codec = this.table.copy?.codec ?? new RowCodec(table, [...table.columns.keys()]);
    const defined = this.deps.definitionOf(table)?.columns ?? [];
    const before = oldImage && codec.patch(oldImage, (i) => (oldImage.has(i) ? undefined : stored?.row));
    const after =
      newImage &&
      codec.patch(newImage, (i) => {
        const { name, type } = table.columns[i];
        // JSON that was logged as a diff to a value that the image lacks has changed to something unknown.
        if (newImage.has(i) || (this.rows.partialJson && type === 'json')) return undefined;
        if (before) return before;
        // An insert leaves out the columns that got their defaults.
        const column = named(defined, name);
        return column?.nullable && !column.default && !column.generated ? null : undefined;
      });
    return { before, after };
  }

  #reaches(action: Action): boolean {
    const { copies } = this.deps;
    if (!action.target.copy?.record.trusted) copies.noteIncomplete(action);
    const { copy } = action.target;
    if (copy?.record.phase === 'reading') copies.fill?.noteAction(copy, action, this.item);
    // A snapshot that waits for the copy must learn of this write too, or its SELECT might not see it.
    if (copy && !copy.record.trusted) this.deps.buffer(copy.emptyEvent, this.item);
    return copy?.streamed === true;
  }

  #changed({ target, index }: Action, { row: before, pass }: StoredRow, after: CellRow | undefined): void {
    const { copies } = this.deps;
    const { copy } = target;
    if (!copy) return;
    const { phase, trusted } = copy.record;
    const event = copy.eventOf(before, after);
    // A row from an earlier pass may be out of date, so it must not replace one that is being read.
    if (phase === 'reading' && pass === copy.record.pass) copies.fill?.buffer(event, this.item);
    if (!trusted || !target.published) return;
    this.deps.buffer(event, this.item);
    if (after && index.computed.length > 0) copies.diverged(target);
    const { origin, row } = this.changes[this.#at];
    this.#batch.push({ kind: after ? 'update' : 'delete', table: copy.table, before, after, origin, row });
  }
}
