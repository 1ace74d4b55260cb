import type { Origin } from '../../core/change.js';
import type { Piece, RawRows } from '../binlog/piece.js';
import type { SpillArea, SpillFile } from '../binlog/spill.js';
import type { Position } from '../server/position.js';

const MEMORY_BYTES = 16 * 1024 * 1024;
/** A spill file can only be freed whole, so no file grows for ever. */
const SEGMENT_BYTES = 64 * 1024 * 1024;
const NO_BYTES = Buffer.alloc(0);

interface Segment {
  readonly file: SpillFile;
  events: number;
}

/** A row event that was streamed while its table's snapshot was pending. */
export interface KeptEvent {
  /** The number of its transaction on the timeline. */
  count: number;
  readonly origin: Origin;
  /** Where its transaction ends. */
  readonly end: Position;
  readonly bytes: number;
  /** Its body is empty if it was spilled. */
  readonly rows: RawRows;
  readonly spilled: { readonly segment: Segment; readonly offset: number } | undefined;
}

/** Holds the bytes of all tables' kept events: in memory up to a bound, then on disk. */
export class KeptStore {
  #bytesInMemory = 0;
  #segment: Segment | undefined;

  constructor(private readonly spill: SpillArea) {}

  hold(rows: RawRows, { origin, end }: Piece, count: number): KeptEvent {
    const bytes = rows.body.length;
    const fits = this.#bytesInMemory + bytes <= MEMORY_BYTES;
    if (fits) this.#bytesInMemory += bytes;
    // A copy, since the body is a slice that would pin the socket's whole buffer.
    const body = fits ? Buffer.from(rows.body) : NO_BYTES;
    return {
      count,
      origin,
      end,
      bytes,
      rows: { ...rows, body },
      spilled: fits ? undefined : this.#write(rows.body),
    };
  }

  read({ rows, bytes, spilled }: KeptEvent): RawRows {
    return spilled ? { ...rows, body: spilled.segment.file.read(spilled.offset, bytes) } : rows;
  }

  release({ bytes, spilled }: KeptEvent): void {
    if (!spilled) this.#bytesInMemory -= bytes;
    else if (--spilled.segment.events === 0) {
      spilled.segment.file.close();
      if (spilled.segment === this.#segment) this.#segment = undefined;
    }
  }

  #write(body: Buffer): KeptEvent['spilled'] {
    if (!this.#segment || this.#segment.file.bytes >= SEGMENT_BYTES) {
      this.#segment = { file: this.spill.create(), events: 0 };
    }
    const offset = this.#segment.file.append(body);
    this.#segment.events++;
    return { segment: this.#segment, offset };
  }
}

/** One table's kept events, oldest first. */
export class Kept {
  #events: KeptEvent[] = [];

  constructor(readonly store: KeptStore) {}

  add(rows: RawRows, piece: Piece, count: number): void {
    this.#events.push(this.store.hold(rows, piece, count));
  }

  /** The events of the transactions after that count. */
  after(count: number): KeptEvent[] {
    return this.#events.slice(this.#events.findLastIndex((event) => event.count <= count) + 1);
  }

  hasAfter(count: number): boolean {
    return (this.#events.at(-1)?.count ?? count) > count;
  }

  dropThrough(count: number): void {
    const firstKept = this.#events.findIndex((event) => event.count > count);
    this.#drop(firstKept < 0 ? this.#events.length : firstKept);
  }

  clear(): void {
    this.#drop(this.#events.length);
  }

  /** Takes over events that came before ours, adding `shift` to their counts. */
  prepend(earlier: Kept, shift: number): void {
    for (const event of earlier.#events) event.count += shift;
    this.#events = [...earlier.#events, ...this.#events];
    earlier.#events = [];
  }

  #drop(events: number): void {
    for (const event of this.#events.splice(0, events)) this.store.release(event);
  }
}
