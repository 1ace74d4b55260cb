import { uint32 } from '../../../bytes/read.js';
import type { Origin } from '../../../model/change.js';
import type { TableName } from '../../../model/table.js';
import { damagedError, EventFault, unsupportedError } from '../errors.js';
import { ByteCursor } from '../events/cursor.js';
import { EventType, FLAG_IGNORABLE, FLAGS_AT, HEADER_BYTES, SERVER_ID_AT, TYPE_AT } from '../events/event.js';
import { GtidEvent } from '../events/gtid.js';
import { type Control, controlOf, isBegin, readStatement } from '../events/query.js';
import { Fragments, ROWS_LAYOUTS, type RowsLayout, RowsReader } from '../events/rows.js';
import { TableMaps } from '../events/table-map.js';
import type { BinlogItem } from '../item.js';
import type { BinlogOptions } from '../open.js';
import {
  TRANSACTION_START,
  type BufferedEvent,
  Savepoints,
  TransactionBuffer,
  TransactionSplitter,
} from './buffer.js';
import type { PositionTracker } from './position-tracker.js';
import { parseXid, PreparedXaTransactions, readPrepare } from './xa.js';

const NO_EVENTS: readonly BufferedEvent[] = [];
/** Only these bits of an XID are kept, so that V8 stores it as a small integer. */
const XID_BITS = 0x3fff_ffff;

/** Events that only give a statement its context, or repeat its text. */
const CONTEXT_EVENTS = new Set<number>([
  EventType.INTVAR,
  EventType.RAND,
  EventType.USER_VAR,
  EventType.BEGIN_LOAD_QUERY,
  EventType.APPEND_BLOCK,
  EventType.DELETE_FILE,
  EventType.ROWS_QUERY,
  EventType.ANNOTATE_ROWS,
  EventType.TRANSACTION_CONTEXT,
  EventType.VIEW_CHANGE,
]);

/** Groups events into transactions, one at a time, and applies savepoints, rollbacks and XA outcomes. */
export class Transactions {
  readonly prepared = new PreparedXaTransactions();
  /** The transaction that has just ended. The reader takes it before the next event. */
  ended: BinlogItem | TransactionSplitter | undefined;
  /** The XID of an XA COMMIT whose prepare was not seen. The reader searches for it and calls `commitXa`. */
  missingXid: string | undefined;
  /** False for MySQL 5.6, where a transaction may start with no GTID event. */
  expectsGtidEvents = true;
  /** See `FileFormat`. */
  accentedSavepoints = false;

  readonly #options: BinlogOptions;
  readonly #tracker: PositionTracker;
  readonly #maps: TableMaps;
  readonly #rows: RowsReader;
  readonly #fragments: Fragments;
  readonly #gtidEvent = new GtidEvent();
  /**
   * `initial`: no transaction has started yet, so the stream may have been opened in the middle of one.
   * `single`: the transaction has no BEGIN, so it ends with its first statement.
   */
  #state: 'initial' | 'between' | 'single' | 'begun' = 'initial';
  #startOffset = 0;
  #serverId = 0;
  #lastSeconds = 0;
  #buffer: TransactionBuffer | undefined;
  #savepoints: Savepoints | undefined;

  constructor(tracker: PositionTracker, options: BinlogOptions) {
    this.#options = options;
    this.#tracker = tracker;
    this.#maps = new TableMaps(options.wants);
    this.#rows = new RowsReader(this.#maps, options.maxEventBytes, options.mayHideCascade);
    this.#fragments = new Fragments(options.maxEventBytes);
  }

  get open(): boolean {
    return this.#state === 'begun' || this.#state === 'single';
  }

  get startOffset(): number {
    return this.#startOffset;
  }

  /** The tables that the open transaction has mapped so far, the latest first. */
  get tables(): TableName[] {
    return this.open ? this.#maps.mapped() : [];
  }

  get memoryBytes(): number {
    return (this.#buffer?.memoryBytes ?? 0) + this.prepared.memoryBytes;
  }

  /**
   * Adds one event, where `end` excludes the checksum. Returns false for an unknown event that may be
   * ignored.
   */
  add(bytes: Buffer, start: number, end: number): boolean {
    const type = bytes[start + TYPE_AT];
    const layout = ROWS_LAYOUTS[type];
    if (this.#fragments.pending && type !== EventType.ROWS_FRAGMENT) {
      throw damagedError('it interrupts the fragments of a row event');
    }
    if (layout) {
      this.#addRows(layout, bytes, start, end);
      return true;
    }
    this.#lastSeconds = uint32(bytes, start);
    switch (type) {
      case EventType.GTID:
      case EventType.ANONYMOUS_GTID:
      case EventType.TAGGED_GTID:
      case EventType.MARIA_GTID:
        if (this.open) throw damagedError('it starts a transaction inside another');
        this.#gtidEvent.read(bytes, start, end);
        this.#begin(bytes, start);
        return true;
      case EventType.QUERY:
      case EventType.COMPRESSED_QUERY:
      case EventType.EXECUTE_LOAD_QUERY:
        this.#addQuery(bytes, start, end);
        return true;
      case EventType.TABLE_MAP:
        this.requireOpen();
        this.#maps.add(bytes, start, end);
        return true;
      case EventType.XID:
        this.requireOpen();
        this.#finish(end - start > HEADER_BYTES + 4 ? uint32(bytes, start + HEADER_BYTES) & XID_BITS : 0);
        return true;
      case EventType.XA_PREPARE:
        this.#prepare(new ByteCursor(bytes, start + HEADER_BYTES, end));
        return true;
      case EventType.ROWS_FRAGMENT:
        this.#addFragment(new ByteCursor(bytes, start + HEADER_BYTES, end));
        return true;
      default:
        return this.#addOther(type, bytes, start);
    }
  }

  requireOpen(): void {
    if (this.open) return;
    if (this.#state === 'between') throw damagedError('it belongs to no transaction');
    throw new EventFault(
      'position-inside-transaction',
      'lies inside a transaction that began before the start position',
      "Start at that transaction's first event, or after its last; SHOW BINLOG EVENTS lists them.",
    );
  }

  commitXa(xid: string): void {
    this.missingXid = undefined;
    this.#buffer?.close();
    this.#buffer = this.prepared.take(xid);
    this.#finish();
  }

  /** Forgets the open transaction. */
  drop(): void {
    this.#buffer?.close();
    this.#fragments.clear();
    this.#reset();
  }

  #begin(bytes: Buffer, start: number): void {
    this.#state = this.#gtidEvent.begins ? 'begun' : 'single';
    this.#startOffset = this.#tracker.start;
    this.#serverId = uint32(bytes, start + SERVER_ID_AT);
    this.#maps.beginTransaction(this.#options.wantsVersion?.());
  }

  #beginWithoutGtid(bytes: Buffer, start: number): void {
    if (this.#state === 'initial' && this.expectsGtidEvents) this.requireOpen();
    this.#gtidEvent.clear();
    this.#begin(bytes, start);
  }

  #addRows(layout: RowsLayout, bytes: Buffer, start: number, end: number): void {
    this.requireOpen();
    const rows = this.#rows.read(layout, bytes, start, end, this.#tracker.offset);
    if (rows) this.#addToBuffer(rows);
  }

  #addFragment(cursor: ByteCursor): void {
    this.requireOpen();
    const whole = this.#fragments.add(cursor);
    if (!whole) return;
    const layout = ROWS_LAYOUTS[whole[TYPE_AT]];
    if (!layout) throw damagedError('its fragments do not make a row event');
    this.#addRows(layout, whole, 0, whole.length);
  }

  #addOther(type: number, bytes: Buffer, start: number): boolean {
    if (CONTEXT_EVENTS.has(type)) {
      if (!this.open) this.#beginWithoutGtid(bytes, start);
      return true;
    }
    if (bytes[start + FLAGS_AT] & FLAG_IGNORABLE) return false;
    throw unsupportedError(`its type is ${type}`);
  }

  #addQuery(bytes: Buffer, start: number, end: number): void {
    if (isBegin(bytes, start, end)) {
      if (!this.open) this.#beginWithoutGtid(bytes, start);
      this.#state = 'begun';
      return;
    }
    const statement = readStatement(bytes, start, end, this.#options.maxEventBytes);
    const control = controlOf(statement);
    if (control?.verb === 'COMMIT' || control?.verb === 'ROLLBACK') this.requireOpen();
    if (!this.open) this.#beginWithoutGtid(bytes, start);
    if (control) {
      this.#control(control);
    } else {
      if (!this.#gtidEvent.hasNoEffect) this.#addToBuffer(statement);
      if (this.#state === 'single') this.#finish();
    }
  }

  #control({ verb, argument }: Control): void {
    switch (verb) {
      case 'BEGIN':
      case 'XA START':
        this.#state = 'begun';
        break;
      case 'SAVEPOINT':
        (this.#savepoints ??= new Savepoints(this.accentedSavepoints)).set(
          argument,
          this.#buffer?.savepoint ?? TRANSACTION_START,
        );
        break;
      case 'ROLLBACK TO': {
        const savepoint = (this.#savepoints ??= new Savepoints(this.accentedSavepoints)).rollBackTo(argument);
        this.#buffer?.rollBack(savepoint);
        break;
      }
      case 'ROLLBACK':
        this.#buffer?.rollBack(TRANSACTION_START);
        this.#finish();
        break;
      case 'COMMIT':
        this.#finish();
        break;
      case 'XA ROLLBACK':
        this.prepared.take(parseXid(argument))?.close();
        this.#buffer?.rollBack(TRANSACTION_START);
        this.#finish();
        break;
      case 'XA COMMIT': {
        const xid = parseXid(argument);
        if (this.prepared.has(xid)) this.commitXa(xid);
        else this.missingXid = xid;
      }
    }
  }

  #prepare(cursor: ByteCursor): void {
    this.requireOpen();
    const { onePhase, xid } = readPrepare(cursor);
    if (!onePhase) {
      this.prepared.put(xid, this.#buffer);
      this.#buffer = undefined;
    }
    this.#finish();
  }

  #addToBuffer(event: BufferedEvent): void {
    if (this.#buffer) this.#buffer.add(event);
    else this.#buffer = new TransactionBuffer(this.#options.spill, event);
  }

  #finish(xid = 0): void {
    const buffer = this.#buffer;
    const { gtid, commitTimeMs } = this.#gtidEvent;
    const end = this.#tracker.position;
    const origin: Origin = {
      file: end.file,
      offset: this.#startOffset,
      gtid: gtid ? gtid.text : null,
      serverId: this.#serverId,
      timeMs: commitTimeMs || this.#lastSeconds * 1000,
    };
    if (buffer && buffer.bytes > this.#options.splitBytes) {
      this.ended = new TransactionSplitter(buffer, { origin, gtid, xid, end }, this.#options.splitBytes);
    } else {
      const events = buffer ? buffer.all() : NO_EVENTS;
      buffer?.close();
      this.ended = { transaction: true, origin, gtid, xid, events, last: true, end };
    }
    this.#reset();
  }

  #reset(): void {
    this.#state = 'between';
    this.#buffer = undefined;
    this.#savepoints = undefined;
  }
}
