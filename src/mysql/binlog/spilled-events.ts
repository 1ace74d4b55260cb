import { deserialize, serialize } from 'node:v8';
import type { RawRows, Statement, TableMap } from './piece.js';
import type { SpillFile } from './spill.js';

type BinlogEvent = RawRows | Statement;
type Entry = Statement | (Omit<RawRows, 'map' | 'body'> & { map: number; bodyBytes: number });

/**
 * Events on disk, in blocks: a list of the events, then their rows' bytes. Those stay out of the list,
 * since whatever V8's serializer has touched is freed only by a full collection.
 */
export class SpilledEvents {
  readonly #file: SpillFile;
  readonly #blocks: { listBytes: number; rowBytes: number }[] = [];
  readonly #maps = new Map<TableMap, number>();

  constructor(file: SpillFile) {
    this.#file = file;
  }

  append(events: readonly BinlogEvent[]): void {
    const list = serialize(events.map((event) => this.#entryOf(event)));
    const rows = Buffer.concat(events.flatMap((event) => (event.type === 'rows' ? [event.body] : [])));
    this.#file.append(list);
    this.#file.append(rows);
    this.#blocks.push({ listBytes: list.length, rowBytes: rows.length });
  }

  /** Reads a block at a time. */
  *[Symbol.iterator](): Generator<BinlogEvent> {
    const maps = [...this.#maps.keys()];
    let offset = 0;
    for (const { listBytes, rowBytes } of this.#blocks) {
      const entries = deserialize(this.#file.read(offset, listBytes)) as Entry[];
      const rows = this.#file.read(offset + listBytes, rowBytes);
      offset += listBytes + rowBytes;
      let at = 0;
      for (const entry of entries) {
        if (entry.type === 'statement') {
          yield entry;
          continue;
        }
        const { type, kind, partialJson, map, bodyBytes, endOffset } = entry;
        yield { type, kind, partialJson, map: maps[map], body: rows.subarray(at, at + bodyBytes), endOffset };
        at += bodyBytes;
      }
    }
  }

  close(): void {
    this.#file.close();
  }

  #entryOf(event: BinlogEvent): Entry {
    if (event.type === 'statement') return event;
    const { map, body, ...rest } = event;
    if (!this.#maps.has(map)) this.#maps.set(map, this.#maps.size);
    return { ...rest, map: this.#maps.get(map) as number, bodyBytes: body.length };
  }
}
