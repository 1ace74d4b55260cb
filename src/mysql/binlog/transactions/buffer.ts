import { deserialize, serialize } from 'node:v8';
import type { SpillArea, SpillFile } from '../../../runtime/spill.js';
import { damagedError } from '../errors.js';
import type { BinlogItem, RawRows, Statement, TableMap } from '../item.js';

export const TRANSACTION_START: SavepointOffset = { count: 0, rowBytes: 0 };
export const MAX_BUFFERED_BYTES = 16 << 20;
const BLOCK_BYTES = 1 << 18;
const EVENT_OVERHEAD_BYTES = 200;

const PART_BYTES = 1 << 18;

export type BufferedEvent = RawRows | Statement;

/** How much of a transaction had been buffered when a savepoint was set. */
export interface SavepointOffset {
  readonly count: number;
  readonly rowBytes: number;
}

type TransactionHeader = Pick<BinlogItem, 'origin' | 'gtid' | 'xid' | 'end'>;

/** An event in a spill file. The table map is replaced by its number, and the rows are stored separately. */
type SpilledEntry = Statement | (Omit<RawRows, 'map' | 'body'> & { map: number; bodyBytes: number });

/** Holds a transaction's events until its outcome is known. Past `MAX_BUFFERED_BYTES` they spill to disk. */
export class TransactionBuffer {
  readonly #spillArea: SpillArea;
  #events: BufferedEvent[];
  #count = 1;
  #rowBytes = 0;
  #statementBytes = 0;
  #memoryBytes = 0;
  #pinned: ArrayBufferLike | undefined;
  #spilled: SpilledEvents | undefined;
  /** The ranges of event numbers whose rows were rolled back, in order. */
  #rolledBack: { from: number; to: number }[] | undefined;

  constructor(spillArea: SpillArea, first: BufferedEvent) {
    this.#spillArea = spillArea;
    this.#events = [first];
    this.#measure(first);
  }

  /** The size of the events, without the rows that were rolled back. */
  get bytes(): number {
    return this.#rowBytes + this.#statementBytes;
  }

  get memoryBytes(): number {
    return this.#memoryBytes;
  }

  get savepoint(): SavepointOffset {
    return { count: this.#count, rowBytes: this.#rowBytes };
  }

  add(event: BufferedEvent): void {
    this.#events.push(event);
    this.#count++;
    this.#measure(event);
    // A slice keeps its whole underlying buffer alive, so that buffer is what counts.
    const { buffer } = contentOf(event);
    if (buffer !== this.#pinned) this.#memoryBytes += buffer.byteLength;
    this.#pinned = buffer;
    if (this.#memoryBytes > (this.#spilled ? BLOCK_BYTES : MAX_BUFFERED_BYTES)) this.spill();
  }

  /**
   * Discards the rows after the savepoint. Statements are kept, because the server logs a rollback only when
   * it could not undo everything, and one of them may be what it could not undo.
   */
  rollBack(savepoint: SavepointOffset): void {
    const undone = (this.#rolledBack ??= []);
    while (undone.length > 0 && undone[undone.length - 1].from >= savepoint.count) undone.pop();
    undone.push({ from: savepoint.count, to: this.#count });
    this.#rowBytes = savepoint.rowBytes;
  }

  /** Moves what is in memory to disk. */
  spill(): void {
    this.#spilled ??= new SpilledEvents(this.#spillArea.create());
    for (const events of batches(this.#events, BLOCK_BYTES)) this.#spilled.append(events);
    this.#events = [];
    this.#memoryBytes = 0;
    this.#pinned = undefined;
  }

  all(): BufferedEvent[] {
    return this.#spilled || this.#rolledBack ? [...this.#surviving()] : this.#events;
  }

  /** Yields the events in batches, and reads from disk only as each batch is needed. */
  parts(partBytes: number): Generator<BufferedEvent[], undefined> {
    return batches(this.#surviving(), partBytes);
  }

  close(): void {
    this.#spilled?.close();
  }

  #measure(event: BufferedEvent): void {
    const { length } = contentOf(event);
    if (event.type === 'rows') this.#rowBytes += length;
    else this.#statementBytes += length;
    this.#memoryBytes += EVENT_OVERHEAD_BYTES + (this.#count === 1 ? length : 0);
  }

  *#surviving(): Generator<BufferedEvent> {
    const undone = this.#rolledBack ?? [];
    let range = 0;
    let number = 0;
    for (const event of this.#logged()) {
      while (range < undone.length && undone[range].to <= number) range++;
      const isUndone = range < undone.length && undone[range].from <= number;
      if (!isUndone) yield event;
      else if (event.type === 'statement') yield { ...event, rolledBack: true };
      number++;
    }
  }

  *#logged(): Generator<BufferedEvent> {
    if (this.#spilled) yield* this.#spilled;
    yield* this.#events;
  }
}

/** Delivers, part by part, a committed transaction that is too large for one item. */
export class TransactionSplitter {
  readonly #buffer: TransactionBuffer;
  readonly #header: TransactionHeader;
  readonly #parts: Iterator<BufferedEvent[], undefined>;
  /** The next part is read in advance, to know which part is the last. */
  #nextEvents: BufferedEvent[] | undefined;

  constructor(buffer: TransactionBuffer, header: TransactionHeader, splitBytes: number) {
    this.#buffer = buffer;
    this.#header = header;
    this.#parts = buffer.parts(Math.min(PART_BYTES, splitBytes));
    this.#nextEvents = this.#parts.next().value;
  }

  get memoryBytes(): number {
    return this.#buffer.memoryBytes;
  }

  next(): BinlogItem {
    const { origin, gtid, xid, end } = this.#header;
    const events = this.#nextEvents ?? [];
    this.#nextEvents = this.#parts.next().value;
    const last = this.#nextEvents === undefined;
    if (last) this.close();
    return { transaction: true, origin, gtid, xid, events, last, end };
  }

  close(): void {
    this.#buffer.close();
  }
}

/** The savepoints of one transaction. */
export class Savepoints {
  readonly #savepoints: { name: string; savepoint: SavepointOffset }[] = [];

  constructor(private readonly keepsAccents: boolean) {}

  set(quotedName: string, savepoint: SavepointOffset): void {
    const name = foldSavepointName(quotedName, this.keepsAccents);
    if (this.#savepoints.at(-1)?.name === name) this.#savepoints.pop();
    this.#savepoints.push({ name, savepoint });
  }

  /** Forgets the later savepoints, as the server does. */
  rollBackTo(quotedName: string): SavepointOffset {
    const name = foldSavepointName(quotedName, this.keepsAccents);
    const index = this.#savepoints.findLastIndex((savepoint) => savepoint.name === name);
    if (index < 0) throw damagedError('it rolls back to a savepoint that was never set');
    this.#savepoints.length = index + 1;
    return this.#savepoints[index].savepoint;
  }
}

/**
 * Events in a spill file. Each block holds a serialized list of events, then their row bytes. The rows stay
 * out of the list, because memory that V8's serializer has touched is freed only by a full collection.
 */
class SpilledEvents {
  readonly #file: SpillFile;
  readonly #blocks: { listBytes: number; rowBytes: number }[] = [];
  readonly #maps = new Map<TableMap, number>();

  constructor(file: SpillFile) {
    this.#file = file;
  }

  append(events: readonly BufferedEvent[]): void {
    const list = serialize(events.map((event) => this.#entryOf(event)));
    const rows = Buffer.concat(events.flatMap((event) => (event.type === 'rows' ? [event.body] : [])));
    this.#file.append(list);
    this.#file.append(rows);
    this.#blocks.push({ listBytes: list.length, rowBytes: rows.length });
  }

  /** Reads a block at a time. */
  *[Symbol.iterator](): Generator<BufferedEvent> {
    const maps = [...this.#maps.keys()];
    let offset = 0;
    for (const { listBytes, rowBytes } of this.#blocks) {
      const entries = deserialize(this.#file.read(offset, listBytes)) as SpilledEntry[];
      const rows = this.#file.read(offset + listBytes, rowBytes);
      offset += listBytes + rowBytes;
      let at = 0;
      for (const entry of entries) {
        if (entry.type === 'statement') {
          yield entry;
          continue;
        }
        const { type, kind, partialJson, unchecked, map, bodyBytes, endOffset } = entry;
        yield {
          type,
          kind,
          partialJson,
          unchecked,
          map: maps[map],
          body: rows.subarray(at, at + bodyBytes),
          endOffset,
        };
        at += bodyBytes;
      }
    }
  }

  close(): void {
    this.#file.close();
  }

  #entryOf(event: BufferedEvent): SpilledEntry {
    if (event.type === 'statement') return event;
    const { map, body, ...rest } = event;
    if (!this.#maps.has(map)) this.#maps.set(map, this.#maps.size);
    return { ...rest, map: this.#maps.get(map) as number, bodyBytes: body.length };
  }
}

function contentOf(event: BufferedEvent): Buffer {
  return event.type === 'rows' ? event.body : event.sql;
}

function* batches(
  events: Iterable<BufferedEvent>,
  batchBytes: number,
): Generator<BufferedEvent[], undefined> {
  let batch: BufferedEvent[] = [];
  let bytes = 0;
  for (const event of events) {
    batch.push(event);
    bytes += contentOf(event).length;
    if (bytes >= batchBytes) {
      yield batch;
      batch = [];
      bytes = 0;
    }
  }
  if (batch.length > 0) yield batch;
}

/** The server logs a name as it was typed, quoted by the session's mode, but ignores its case. Most ignore accents too. */
function foldSavepointName(quoted: string, keepsAccents: boolean): string {
  const quote = quoted[0];
  const isQuoted = quote === '`' || quote === '"';
  const name = isQuoted ? quoted.slice(1, -1).replaceAll(quote + quote, quote) : quoted;
  return (keepsAccents ? name : name.normalize('NFD').replace(/(?<=[a-z])\p{Mark}+/giu, '')).toLowerCase();
}
