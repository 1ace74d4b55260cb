import { mkdir, rm } from 'node:fs/promises';
import { Level } from 'level';
import { ByteWriter } from '../../bytes/byte-writer.js';
import type { ByteString } from '../../model/copy-store.js';
import { Failure, messageOf, noAction } from '../../model/errors.js';
import { checksumOf, END, ENTRIES, indexKey, KEY_START, putByteString, termsOf } from './records.js';
import { WriteBatch } from './write-batch.js';

const HEADERS = 'h';
const UNDO = 'u';
const NUMBER_DIGITS = 16;
const EMPTY = Buffer.alloc(0);

const BATCH_BYTES = 256 << 10;
const MAX_UNWRITTEN_BATCHES = 4;
const PAGE_BYTES = 1 << 20;

const LEVEL_OPTIONS = {
  // As UTF-8, a ByteString keeps its order, and needs no Buffer.
  keyEncoding: 'utf8',
  valueEncoding: 'buffer',
  // LevelDB maps each open file into memory. These are the lowest values that it takes: 64 files of 1 MiB.
  maxOpenFiles: 74,
  maxFileSize: 1 << 20,
  cacheSize: 4 << 20,
};

/** A summary of all entries, which does not depend on the order of the writes. */
export interface Digest {
  readonly entries: number;
  readonly bytes: number;
  /** The sum of the records' checksums, modulo 2³². */
  readonly checksum: number;
}

interface Range {
  readonly found: [key: ByteString, value: Buffer][];
  /** True if it is known that no more follow. */
  readonly ended: boolean;
}

interface Header extends Digest {
  readonly id?: string;
  readonly offset: number;
}

/**
 * The copies' LevelDB, with its index. Writes reach the disk before their commit, so that a transaction of any size
 * needs little memory. Each batch therefore includes an undo record, which is kept until the commit is durable.
 */
export class CopyFolder {
  /** The store that the entries belong to. */
  id: string | undefined;
  /** Without what `rollBack` would undo, the folder holds all of the changelog before this offset. */
  offset = 0;
  #db!: Level<string, Buffer>;
  #entries = 0;
  #bytes = 0;
  #checksum = 0;
  #batchNumber = 0;
  #batch!: WriteBatch;
  #spareBatches: WriteBatch[] = [];
  readonly #highest = new HighestKeys();
  /** The oldest comes first. */
  readonly #unwritten: WriteBatch[] = [];
  /** It stays rejected after a failure, so that no later batch is stored without the earlier one. */
  #written: Promise<void> = Promise.resolve();
  /** For each key of the batch that can be undone: length:uint32 key length:uint32 record. */
  readonly #undo = new ByteWriter();
  #undoKeys: string[] = [];
  #commit = 0;
  #closed = false;
  #drained: Promise<void> | undefined;
  #clearing: Promise<void> | undefined;
  #onFailure: (error: unknown) => void = () => undefined;

  private constructor(readonly dir: string) {}

  /** A damaged folder is emptied. */
  static async open(dir: string): Promise<CopyFolder> {
    const folder = new CopyFolder(dir);
    if (!(await folder.#load())) await folder.clear();
    return folder;
  }

  get digest(): Digest {
    return { entries: this.#entries, bytes: this.#bytes, checksum: this.#checksum };
  }

  matches({ entries, bytes, checksum }: Digest): boolean {
    return entries === this.#entries && bytes === this.#bytes && checksum === this.#checksum;
  }

  get full(): boolean {
    return this.#unwritten.length >= MAX_UNWRITTEN_BATCHES;
  }

  /** Resolves once every flushed batch is stored. */
  get written(): Promise<void> {
    return this.#written;
  }

  onFailure(listener: (error: unknown) => void): void {
    this.#onFailure = listener;
  }

  get(key: ByteString): Buffer | undefined {
    if (this.#highest.isBelow(key)) return undefined;
    let record = this.#batch.entry(key);
    for (let i = this.#unwritten.length - 1; record === undefined && i >= 0; i--) {
      record = this.#unwritten[i].entry(key);
    }
    return record === undefined ? this.#read(key) : (record ?? undefined);
  }

  /** Makes a change that is committed already. No record deletes the key. */
  apply(key: ByteString, record: Buffer | undefined): void {
    this.#replace(key, this.get(key), record);
  }

  /**
   * Makes a change that belongs to the open commit.
   * @param old What `get` gives for the key.
   */
  write(key: ByteString, old: Buffer | undefined, record: Buffer | undefined): void {
    const undo = this.#undo;
    const { length } = old ?? EMPTY;
    undo.reserve(8 + key.length);
    undo.at = putByteString(undo.buffer, undo.buffer.writeUInt32BE(key.length, undo.at), key);
    undo.at = undo.buffer.writeUInt32BE(length, undo.at);
    if (old) undo.bytes(old);
    this.#batch.bytes += length;
    this.#replace(key, old, record);
  }

  /** Later writes belong to the commit with this number. */
  begin(commit: number): void {
    if (this.#undo.at > 0) void this.flush();
    this.#commit = commit;
  }

  /** The commits up to this one are durable, so their undo records can go. */
  settle(commit: number): void {
    const limit = undoPrefix(commit + 1);
    for (const key of this.#undoKeys) if (key < limit) this.#batch.delete(key);
    this.#undoKeys = this.#undoKeys.filter((key) => key >= limit);
    void this.flush();
  }

  /** Undoes the writes of all commits after this one that were not settled. */
  async rollBack(commit: number): Promise<void> {
    for (const undoKey of this.#undoKeys.filter((key) => key >= undoPrefix(commit + 1)).reverse()) {
      const olds = readUndo(this.#read(undoKey) ?? EMPTY);
      for (const [key, record] of olds.reverse()) this.apply(key, record);
      this.#batch.delete(undoKey);
      this.#undoKeys.pop();
      await this.flush();
    }
  }

  /** Reads the keys from `start` on that begin with the prefix. It gives fewer if their values are large. */
  async range(prefix: ByteString, start: ByteString, limit: number): Promise<Range> {
    // To find the range's end, LevelDB would step over every deleted key behind it, up to the next one that exists.
    // After a large delete, that would take long for each range. So a key is put at the end for this moment.
    const fence = prefix + END;
    this.#batch.put(fence, EMPTY);
    await this.flush();
    this.#batch.delete(fence);
    try {
      const iterator = this.#db.iterator({ gte: start, lt: fence, highWaterMarkBytes: PAGE_BYTES });
      const entries = await iterator.nextv(limit).finally(() => void iterator.close().catch(this.#onFailure));
      // Another range's fence may lie in this one.
      const found = entries.filter(([key]) => !key.endsWith(END));
      const last = entries.at(-1);
      if (last && found.length === 0) return await this.range(prefix, `${last[0]}\0`, limit);
      // A key's character takes two bytes at most.
      const bytes = entries.reduce((sum, [key, value]) => sum + 2 * key.length + value.length, 0);
      return { found, ended: entries.length < limit && bytes < PAGE_BYTES };
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** Starts to write what has been changed, together with `id` and `offset`. */
  flush(): Promise<void> {
    if (this.#closed) {
      this.#written = Promise.reject(this.#failure(undefined));
      this.#written.catch(this.#onFailure);
      return this.#written;
    }
    const batch = this.#batch;
    const number = ++this.#batchNumber;
    if (this.#undo.at > 0) {
      const key = undoPrefix(this.#commit) + padded(number);
      batch.put(key, this.#undo.buffer.subarray(0, this.#undo.at));
      this.#undoKeys.push(key);
      this.#undo.at = 0;
    }
    // LevelDB silently skips a damaged part of its log. Each batch deletes the header of the one before it, so a
    // batch that is missing leaves two headers.
    const header: Header = { id: this.id, offset: this.offset, ...this.digest };
    batch.delete(HEADERS + padded(number - 1));
    batch.put(HEADERS + padded(number), Buffer.from(JSON.stringify(header)));
    this.#batch = this.#spareBatches.pop() ?? new WriteBatch(this.#db);
    this.#unwritten.push(batch);
    this.#written = this.#written.then(async () => {
      await batch.write().catch((error: unknown) => {
        throw this.#failure(error);
      });
      this.#unwritten.shift();
      this.#spareBatches.push(batch);
    });
    this.#written.catch(this.#onFailure);
    return this.#written;
  }

  /** Deletes everything. */
  clear(): Promise<void> {
    return (this.#clearing = this.#written.then(async () => {
      if (this.#closed) throw this.#failure(undefined);
      await this.#db.close();
      await rm(this.dir, { recursive: true, force: true });
      await this.#load();
    }));
  }

  /** Writes that were not flushed are dropped. */
  async close(): Promise<void> {
    this.#closed = true;
    // A write that is under way when LevelDB closes would use freed memory.
    await Promise.allSettled([(this.#drained ??= this.#written), this.#clearing]);
    await this.#db.close();
  }

  #read(key: string): Buffer | undefined {
    try {
      return this.#db.getSync(key);
    } catch (error) {
      throw this.#failure(error);
    }
  }

  #replace(key: ByteString, old: Buffer | undefined, record: Buffer | undefined): void {
    if (!old && !record) return;
    const batch = this.#batch;
    const oldTerms = termsOf(old);
    const terms = termsOf(record);
    for (const term of oldTerms) {
      if (!terms.includes(term)) batch.delete(indexKey(key, term));
    }
    for (const term of terms) {
      if (!oldTerms.includes(term)) batch.put(indexKey(key, term), EMPTY);
    }
    batch.setEntry(key, record);
    if (!old) this.#highest.add(key);
    if (old) this.#account(key, old, -1);
    if (record) this.#account(key, record, 1);
    if (batch.bytes >= BATCH_BYTES) void this.flush();
  }

  #account(key: ByteString, record: Buffer, sign: 1 | -1): void {
    this.#entries += sign;
    this.#bytes += sign * (key.length + record.length);
    this.#checksum = (this.#checksum + sign * checksumOf(record)) >>> 0;
  }

  /** Returns false if the folder is damaged. */
  async #load(): Promise<boolean> {
    try {
      await mkdir(this.dir, { recursive: true, mode: 0o700 });
      this.#db = new Level(this.dir, LEVEL_OPTIONS);
      await this.#db.open();
      this.#batch = new WriteBatch(this.#db);
      this.#spareBatches = [];
      const headers = await this.#db.iterator({ gt: HEADERS, lt: HEADERS + END, limit: 2 }).all();
      const [key, text] = headers.at(0) ?? [HEADERS, '{"offset":0,"entries":0,"bytes":0,"checksum":0}'];
      const header = JSON.parse(text.toString()) as Header;
      this.id = header.id;
      this.offset = header.offset;
      this.#entries = header.entries;
      this.#bytes = header.bytes;
      this.#checksum = header.checksum;
      this.#batchNumber = Number(key.slice(HEADERS.length));
      await this.#highest.load(this.#db);
      this.#undoKeys = await this.#db.keys({ gt: UNDO, lt: UNDO + END }).all();
      return headers.length <= 1;
    } catch (error) {
      const cause = (error as Error).cause ?? error;
      if ((cause as { code?: string }).code === 'LEVEL_CORRUPTION') return false;
      throw this.#failure(cause);
    }
  }

  #failure(error: unknown): Failure {
    if (error instanceof Failure) return error;
    if (this.#closed) return new Failure('retry', 'output-released', 'The copies were closed.', noAction());
    return new Failure(
      'obstacle',
      'copy-folder-unusable',
      `The copies of tables in ${this.dir} cannot be read or written: ${messageOf(error)}.`,
      `Make room on its disk, or set another STATE_DIR; \`mysql-cdc check\` estimates the size. If the folder is damaged, delete ${this.dir}, and it is rebuilt. No change has been lost.`,
    );
  }
}

/** The highest key that each kind of entry of each space has had. New rows mostly lie beyond it, and need no read. */
class HighestKeys {
  readonly #byPrefix = new Map<ByteString, { readonly prefix: ByteString; key: ByteString }>();
  #last = { prefix: END, key: '' };

  async load(db: Level<string, Buffer>): Promise<void> {
    this.#byPrefix.clear();
    this.#last = { prefix: END, key: '' };
    for (let below = ENTRIES + END; ;) {
      const [key] = await db.keys({ gt: ENTRIES, lt: below, reverse: true, limit: 1 }).all();
      if (key === undefined) return;
      // A crash can leave the fence of a range behind.
      if (!key.endsWith(END)) this.add(key);
      below = key.endsWith(END) ? key : key.slice(0, KEY_START);
    }
  }

  isBelow(key: ByteString): boolean {
    return this.#of(key).key < key;
  }

  add(key: ByteString): void {
    if (this.isBelow(key)) this.#last.key = key;
  }

  #of(key: ByteString): { key: ByteString } {
    if (key.startsWith(this.#last.prefix)) return this.#last;
    const prefix = key.slice(0, KEY_START);
    this.#byPrefix.set(prefix, (this.#last = this.#byPrefix.get(prefix) ?? { prefix, key: '' }));
    return this.#last;
  }
}

function padded(number: number): string {
  return String(number).padStart(NUMBER_DIGITS, '0');
}

function undoPrefix(commit: number): string {
  return UNDO + padded(commit);
}

function readUndo(undo: Buffer): [ByteString, Buffer | undefined][] {
  const olds: [ByteString, Buffer | undefined][] = [];
  for (let at = 0; at < undo.length;) {
    const keyEnd = at + 4 + undo.readUInt32BE(at);
    const end = keyEnd + 4 + undo.readUInt32BE(keyEnd);
    const record = end > keyEnd + 4 ? undo.subarray(keyEnd + 4, end) : undefined;
    olds.push([undo.toString('latin1', at + 4, keyEnd), record]);
    at = end;
  }
  return olds;
}
