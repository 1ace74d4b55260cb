import { uint32 } from '../../../bytes/read.js';
import type { Log } from '../../../model/log.js';
import { type Position, positionText } from '../../client/position.js';
import { checkEventSize, damagedError, noEventAtError, pastTheEndError } from '../errors.js';
import { CHECKSUM_BYTES, Checksums } from '../events/checksum.js';
import { payloadEvents } from '../events/compression.js';
import {
  type ControlEventInfo,
  incidentError,
  IS_CONTROL_EVENT,
  isHeartbeat,
  readControlEvent,
  readFileFormat,
} from '../events/control.js';
import { ByteCursor } from '../events/cursor.js';
import { EventType, HEADER_BYTES, POSITION_AT, SERVER_ID_AT, SIZE_AT, TYPE_AT } from '../events/event.js';
import type { BinlogProgress } from '../item.js';
import type { BinlogOptions } from '../open.js';
import type { PositionTracker } from './position-tracker.js';
import { Transactions } from './transactions.js';

/**
 * Verifies each event and tracks its position. Then it adds the event to a transaction, or reports progress.
 */
export class Assembler {
  readonly transactions: Transactions;
  readonly #tracker: PositionTracker;
  readonly #maxEventBytes: number;
  readonly #log: Log;
  readonly #checksums = new Checksums();
  /** The first ROTATE comes before any format description. Our dump request asks for a checksum on it. */
  #checksumBytes = CHECKSUM_BYTES;
  #skipTo: Position | undefined;
  #payload: Generator<Buffer, undefined> | undefined;

  /** @param skipTo The real start, if the source had to begin earlier in that file. */
  constructor(tracker: PositionTracker, options: BinlogOptions, skipTo?: Position) {
    this.transactions = new Transactions(tracker, options);
    this.#tracker = tracker;
    this.#maxEventBytes = options.maxEventBytes;
    this.#log = options.log;
    this.#skipTo = skipTo;
  }

  /** True while a compressed transaction has events left. Call `addInflated` then, instead of `add`. */
  get inflating(): boolean {
    return this.#payload !== undefined;
  }

  /** Adds one event. Returns a progress item if the event is not part of a transaction. */
  add(bytes: Buffer, start: number, end: number): BinlogProgress | undefined {
    const tracker = this.#tracker;
    const size = end - start;
    tracker.start = tracker.offset;
    if (size < HEADER_BYTES || uint32(bytes, start + SIZE_AT) !== size) {
      throw damagedError('its length is not the one in its header');
    }
    const type = bytes[start + TYPE_AT];
    if (type === EventType.FORMAT_DESCRIPTION) this.#readFormat(bytes.subarray(start, end));
    else if (this.#checksumBytes > 0) this.#checksums.verify(bytes, start, end);
    const bodyEnd = end - this.#checksumBytes;
    if (bodyEnd - start < HEADER_BYTES) throw damagedError('it ends too early');
    if (IS_CONTROL_EVENT[type]) return this.#addControlEvent(bytes.subarray(start, bodyEnd), size);

    tracker.pass(uint32(bytes, start + POSITION_AT), size);
    if (this.#skipTo) {
      this.#skip(this.#skipTo, type);
      return undefined;
    }
    // The size limit applies to each event inside a compressed transaction, so that the error can name the
    // table.
    if (type !== EventType.TRANSACTION_PAYLOAD) checkEventSize(size, this.#maxEventBytes);
    if (type === EventType.TRANSACTION_PAYLOAD) {
      this.transactions.requireOpen();
      const cursor = new ByteCursor(bytes, start + HEADER_BYTES, bodyEnd);
      this.#payload = payloadEvents(cursor, this.#maxEventBytes);
    } else if (!this.transactions.add(bytes, start, bodyEnd) && !this.transactions.open) {
      return this.#progress(bytes.subarray(start, end), tracker.position, {});
    }
    return undefined;
  }

  /** Takes one event out of a compressed transaction, and returns its size. */
  addInflated(): number {
    const event = this.#payload?.next().value;
    if (event) this.transactions.add(event, 0, event.length);
    if (event && this.transactions.open) return event.length;
    // The transaction's item already ends after the payload, so an event that followed would be lost on
    // resume.
    if (this.#payload?.next().value) throw damagedError('it goes on after the end of its transaction');
    this.#payload = undefined;
    return 0;
  }

  /**
   * Drops a transaction that has no end. The server crashed while logging it, and rolled it back in recovery.
   */
  dropUnfinished(): void {
    if (!this.transactions.open) return;
    const position = positionText(this.#boundary());
    this.#log.warn(
      { warning: 'transaction-unfinished', position },
      `The transaction at ${position} has no end in its binlog file, so it is not published.`,
    );
    this.transactions.drop();
  }

  close(): void {
    this.#payload?.return(undefined);
    this.transactions.drop();
    this.transactions.prepared.close();
  }

  #readFormat(event: Buffer): void {
    const { checksums, gtidEvents, accentedSavepoints } = readFileFormat(event);
    this.#checksumBytes = checksums ? CHECKSUM_BYTES : 0;
    this.transactions.expectsGtidEvents = gtidEvents;
    this.transactions.accentedSavepoints = accentedSavepoints;
  }

  #addControlEvent(event: Buffer, size: number): BinlogProgress | undefined {
    const type = event[TYPE_AT];
    if (type === EventType.ROTATE || type === EventType.FORMAT_DESCRIPTION || type === EventType.STOP) {
      this.dropUnfinished();
    }
    if (isHeartbeat(type) && this.transactions.open) return this.#progress(event, this.#boundary(), {});
    const info = readControlEvent(event, size, this.#tracker);
    const skipTo = this.#skipTo;
    if (skipTo) {
      this.#skip(skipTo, type);
      return type === EventType.FORMAT_DESCRIPTION ? this.#progress(event, skipTo, info) : undefined;
    }
    if (type === EventType.INCIDENT) throw incidentError();
    return this.#progress(event, this.#boundary(), info);
  }

  #skip(target: Position, type: number): void {
    const { file, offset } = this.#tracker;
    // A heartbeat means that the server has nothing more.
    if (file !== target.file || (isHeartbeat(type) && offset < target.offset)) throw pastTheEndError(target);
    if (offset > target.offset) throw noEventAtError(target);
    if (offset === target.offset) this.#skipTo = undefined;
  }

  /** The latest position from which a new stream could start. */
  #boundary(): Position {
    const { file, offset } = this.#tracker;
    return { file, offset: this.transactions.open ? this.transactions.startOffset : offset };
  }

  #progress(event: Buffer, end: Position, info: ControlEventInfo): BinlogProgress {
    const serverId = uint32(event, SERVER_ID_AT);
    const origin = { ...end, gtid: null, serverId, timeMs: uint32(event, 0) * 1000 };
    return { transaction: false, origin, gtid: undefined, events: [], last: true, end, ...info };
  }
}
