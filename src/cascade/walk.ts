// Does to the copies what InnoDB did to the tables, depth first. Changes come out in the order in which MySQL 9.6
// logs them: a child before its own children, and the row that the statement changed last of all.
import type { ByteString } from '../model/copy-store.js';
import { tableId, type TableName } from '../model/table.js';
import type { CellRow } from '../mysql/values/row.js';
import {
  type Action,
  actionOf,
  type CascadeTable,
  decodeAction,
  encodeAction,
  type Link,
  triggers,
} from './graph.js';
import type { StoredRow, TableCopy } from './table-copy.js';
import type { Weights } from './weights.js';

/** What a lookup or a changed row counts for beside its bytes, when a long cascade is split. */
const OVERHEAD_BYTES = 64;
const STEPS_PER_RUN = 512;

/** What a walk tells of its way, and asks. */
export interface WalkListener {
  /** Called before an action is carried out. False if its table's copy cannot be used for it. */
  reaches(action: Action): boolean;
  /** InnoDB may have followed this key, and there is no telling to which rows. */
  loses(link: Link, deleted: boolean): void;
  changed(action: Action, stored: StoredRow, after: CellRow | undefined): void;
}

/** An unfinished action, as it is kept in the state. */
export interface StoredFrame extends TableName {
  readonly action: string;
  readonly after?: string;
}

interface Frame {
  readonly action: Action;
  /** The key of the last row that was taken. */
  after: ByteString | undefined;
  /** The rows that are fetched and not taken, the next one last. Undefined before the action has begun. */
  rows: StoredRow[] | undefined;
}

/** The unfinished actions of one row's cascade. */
export class Walk {
  /** How much work it has done. */
  bytes = 0;
  readonly #frames: Frame[] = [];

  constructor(
    private readonly weights: Weights | undefined,
    private readonly listener: WalkListener,
  ) {}

  get done(): boolean {
    return this.#frames.length === 0;
  }

  push(action: Action, after?: ByteString): void {
    this.#frames.push({ action, after, rows: undefined });
  }

  /** Names the texts that `follow`, and a write to the table's copy, will need the weights of. */
  want(table: CascadeTable, before: CellRow | undefined, after: CellRow | undefined): void {
    if (table.copy?.record.phase !== 'waiting') table.copy?.want(after);
    for (const link of table.children) {
      if (!before || !link.reader?.collated || !triggers(link, before, after)) continue;
      link.reader.want(before);
      if (after) link.reader.want(after);
    }
  }

  /** Adds the actions that a row's change sets off. */
  follow({ children }: CascadeTable, before: CellRow, after: CellRow | undefined): void {
    for (let i = children.length - 1; i >= 0; i--) {
      if (!triggers(children[i], before, after)) continue;
      const action = actionOf(children[i], before, after);
      if (action) this.push(action);
      else this.listener.loses(children[i], after === undefined);
    }
  }

  /** Works until it is done, or has taken a bounded number of steps. */
  async run(): Promise<void> {
    for (let frame, left = STEPS_PER_RUN; left > 0 && (frame = this.#frames.at(-1)); left--) {
      const { action } = frame;
      const { copy } = action.target;
      // Another branch of this cascade can have emptied the copy.
      const begins = !frame.rows || copy?.record.phase === 'waiting';
      if ((begins && !this.listener.reaches(action)) || !copy) {
        this.#frames.pop();
        continue;
      }
      if (!frame.rows?.length) frame.rows = await this.#nextRows(copy, frame);
      const listed = frame.rows.pop();
      if (!listed) {
        // A row with no key is stored under its values, so a cascade round a cycle can move it behind the cursor.
        const mayHide = copy.keyless && action.target.cycle.length > 0 && action.newTerm !== action.term;
        if (mayHide && frame.after !== undefined) frame.after = undefined;
        else this.#frames.pop();
        continue;
      }

      // In a cycle, the cascade of an earlier row can have changed this one. Equal rows share an entry.
      const stored = action.target.cycle.length > 0 ? await this.#stillThere(copy, action, listed) : listed;
      const after = stored && action.cells && copy.updated(stored.row, action.index, action.cells);
      const { phase, pass } = copy.record;
      if (!stored || (action.cells && !after) || (phase === 'sweeping' && stored.pass !== pass)) {
        frame.after = listed.key;
        continue;
      }
      if (stored.count > 1) frame.rows.push({ ...stored, count: stored.count - 1 });
      else frame.after = listed.key;

      this.want(action.target, stored.row, after);
      if (this.weights?.missing) await this.weights.fetch();
      copy.write(stored.row, after, stored.pass);
      this.bytes += OVERHEAD_BYTES + (after ? 2 : 1) * stored.bytes;
      this.listener.changed(action, stored, after);
      this.follow(action.target, stored.row, after);
    }
  }

  save(): StoredFrame[] {
    return this.#frames.map(({ action, after }) => {
      const bytes = encodeAction(action);
      const { name, copy } = action.target;
      return { ...name, action: (copy?.seal(bytes) ?? bytes).toString('base64'), after };
    });
  }

  /** Leaves out and gives the frames whose copy has been given up since, which took their meaning along. */
  restore(frames: readonly StoredFrame[], tables: ReadonlyMap<string, CascadeTable>): StoredFrame[] {
    const lost = [];
    for (const frame of frames) {
      const table = tables.get(tableId(frame));
      const copy = table?.copy;
      const usable = table && copy && copy.record.phase !== 'waiting' && !copy.unweighable;
      const action = usable && decodeAction(copy.unseal(Buffer.from(frame.action, 'base64')), table);
      if (action) this.push(action, frame.after);
      else lost.push(frame);
    }
    return lost;
  }

  async #nextRows(copy: TableCopy, { action, after }: Frame): Promise<StoredRow[]> {
    const { target, index, term, cells } = action;
    const rows = await copy.children(term, after);
    this.bytes += OVERHEAD_BYTES;
    if ((cells && copy.collated) || target.children.some(({ reader }) => reader?.collated)) {
      this.weights?.trim();
      for (const { row } of rows) this.want(target, row, cells && (copy.updated(row, index, cells) ?? row));
    }
    return rows.reverse();
  }

  async #stillThere(
    copy: TableCopy,
    { index, term }: Action,
    { key }: StoredRow,
  ): Promise<StoredRow | undefined> {
    const stored = copy.get(key);
    if (!stored) return undefined;
    index.reader.want(stored.row);
    if (this.weights?.missing) await this.weights.fetch();
    const reference = index.reader.read(stored.row);
    return reference !== undefined && copy.termOf(index, reference) === term ? stored : undefined;
  }
}
