import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../../../core/ascii.js';
import { Out } from '../../../core/out.js';
import { Damage } from '../damage.js';
import type { PrintStyle } from '../print-style.js';
import { Container, isContainer } from './container.js';
import { type Diff, type Leg, readDiffs } from './diffs.js';
import { Printer } from './printer.js';

/** A value that is still the event's bytes, so that no digit can be lost. */
interface Stored {
  readonly type: number;
  readonly start: number;
  readonly limit: number;
}

/** An object or an array that a diff's path leads through. */
interface Opened {
  readonly keys: Buffer[] | undefined;
  readonly values: (Stored | Opened)[];
}

type Span = readonly [start: number, end: number];

/** Applies a partial update's diffs to the document before it, and gives the column's JSON. Both are in `bytes`. */
export function patchDocument(bytes: Buffer, before: Span, diffs: Span, style: PrintStyle): Buffer {
  const out = new Out();
  const totalBytes = before[1] - before[0] + diffs[1] - diffs[0];
  const document = new Document(bytes, before, totalBytes);
  for (const diff of readDiffs(bytes, ...diffs)) document.apply(diff);
  out.byte(QUOTE);
  print(document.root, new Printer(bytes, totalBytes, style, out), out, 0);
  out.byte(QUOTE);
  return out.buffer.subarray(0, out.at);
}

class Document {
  readonly #bytes: Buffer;
  /** An array around the root, so that every value has a parent. */
  readonly #top: Opened;
  #unopenedBytes: number;

  constructor(bytes: Buffer, span: Span, totalBytes: number) {
    this.#bytes = bytes;
    this.#top = { keys: undefined, values: [this.#stored(...span)] };
    this.#unopenedBytes = totalBytes;
  }

  get root(): Stored | Opened {
    return this.#top.values[0];
  }

  apply({ operation, path, valueStart, valueEnd }: Diff): void {
    if (path.length === 0 && operation !== 'replace') throw misfit();
    let parent = this.#top;
    let place = { index: 0, found: true };
    for (const leg of path) {
      if (!place.found) throw misfit();
      parent = this.#open(parent, place.index);
      place = seek(parent, leg);
    }
    const { keys, values } = parent;
    const { index, found } = place;
    if (!found && operation !== 'insert') throw misfit();
    if (operation === 'remove') {
      keys?.splice(index, 1);
      values.splice(index, 1);
      return;
    }
    const replaces = operation === 'replace' || (found && keys !== undefined);
    const key = path.at(-1);
    if (!replaces && typeof key === 'object') keys?.splice(index, 0, key);
    values.splice(index, replaces ? 1 : 0, this.#stored(valueStart, valueEnd));
  }

  #stored(start: number, end: number): Stored {
    if (start === end) throw misfit();
    return { type: this.#bytes[start], start: start + 1, limit: end };
  }

  #open(parent: Opened, index: number): Opened {
    const value = parent.values[index];
    if ('values' in value) return value;
    if (!isContainer(value.type)) throw misfit();
    const container = new Container(this.#bytes, value.type, value.start, value.limit);
    this.#unopenedBytes -= container.headerBytes;
    if (this.#unopenedBytes < 0) throw new Damage('the values of a JSON document overlap');
    const opened: Opened = { keys: container.isObject ? [] : undefined, values: [] };
    for (let i = 0; i < container.count; i++) {
      container.select(i);
      opened.keys?.push(this.#bytes.subarray(container.keyStart, container.keyEnd));
      opened.values.push({ type: container.valueType, start: container.valueStart, limit: container.end });
    }
    parent.values[index] = opened;
    return opened;
  }
}

/** Where the leg's value is, or else where it would be inserted. The server orders keys by length, then by bytes. */
function seek({ keys, values }: Opened, leg: Leg): { index: number; found: boolean } {
  if (typeof leg === 'number') {
    if (keys) throw misfit();
    const wanted = leg < 0 ? values.length + leg : leg;
    return {
      index: Math.min(Math.max(wanted, 0), values.length),
      found: wanted >= 0 && wanted < values.length,
    };
  }
  if (!keys) throw misfit();
  const index = keys.findIndex((key) => (key.length - leg.length || key.compare(leg)) >= 0);
  return index < 0 ? { index: keys.length, found: false } : { index, found: keys[index].equals(leg) };
}

function print(value: Stored | Opened, printer: Printer, out: Out, depth: number): void {
  if ('type' in value) {
    printer.value(value.type, value.start, value.limit, depth);
    return;
  }
  const { keys, values } = value;
  out.byte(keys ? OPEN_BRACE : OPEN_BRACKET);
  values.forEach((member, i) => {
    if (i > 0) printer.comma();
    if (keys) printer.key(keys[i], 0, keys[i].length);
    print(member, printer, out, depth + 1);
  });
  out.byte(keys ? CLOSE_BRACE : CLOSE_BRACKET);
}

function misfit(): Damage {
  return new Damage('a JSON diff does not fit the document before it');
}
