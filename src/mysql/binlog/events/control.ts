import { uint32 } from '../../../bytes/read.js';
import { damagedError, EventFault, SKIP_REMEDY, unsupportedError } from '../errors.js';
import type { BinlogProgress } from '../item.js';
import type { PositionTracker } from '../transactions/position-tracker.js';
import { CHECKSUM_BYTES, Checksums } from './checksum.js';
import { ByteCursor } from './cursor.js';
import {
  EventType,
  FLAG_ARTIFICIAL,
  FLAG_IN_USE,
  FLAGS_AT,
  HEADER_BYTES,
  POSITION_AT,
  TYPE_AT,
} from './event.js';
import { decodeGtidList, decodeGtidSet } from './gtid.js';

const HeartbeatField = { FILE: 1, OFFSET: 2 } as const;

/** Indexed by event type. Control events describe the binlog itself, and are not part of any transaction. */
export const IS_CONTROL_EVENT = new Array<boolean>(256).fill(false);
for (const type of [
  EventType.FORMAT_DESCRIPTION,
  EventType.ROTATE,
  EventType.STOP,
  EventType.HEARTBEAT,
  EventType.HEARTBEAT_V2,
  EventType.PREVIOUS_GTIDS,
  EventType.GTID_LIST,
  EventType.BINLOG_CHECKPOINT,
  EventType.START_ENCRYPTION,
  EventType.INCIDENT,
]) {
  IS_CONTROL_EVENT[type] = true;
}

const BINLOG_VERSION = 4;
const SERVER_VERSION_BYTES = 50;
const Checksum = { NONE: 0, CRC32: 1 } as const;
// Server versions, as major * 10,000 + minor * 100 + patch.
const OLDEST_SERVER = 5_06_01;
const GTID_EVENTS_ALWAYS = 5_07_06;
const MARIADB_ACCENTED_SAVEPOINTS = 11_05_01;

export type ControlEventInfo = Pick<BinlogProgress, 'fileCreatedAt' | 'earlierGtids'>;

interface FileFormat {
  readonly checksums: boolean;
  /** Whether every transaction starts with a GTID event, which may be anonymous. */
  readonly gtidEvents: boolean;
  /** Whether an accent tells two savepoints' names apart, as in MariaDB from 11.5.1 on (MDEV-31340). */
  readonly accentedSavepoints: boolean;
}

/** Advances the tracker past a control event. `event` excludes the checksum, and `size` includes it. */
export function readControlEvent(event: Buffer, size: number, tracker: PositionTracker): ControlEventInfo {
  const cursor = new ByteCursor(event, HEADER_BYTES, event.length);
  const headerPosition = uint32(event, POSITION_AT);
  switch (event[TYPE_AT]) {
    case EventType.FORMAT_DESCRIPTION:
      tracker.passFileHeader(headerPosition, size);
      return { fileCreatedAt: uint32(event, 0) };
    case EventType.ROTATE: {
      // offset(8) file
      const offset = cursor.uint(8);
      tracker.enterFile(readFileName(cursor), offset);
      return {};
    }
    case EventType.HEARTBEAT:
      passHeartbeat(cursor, headerPosition, tracker);
      return {};
    case EventType.HEARTBEAT_V2:
      passHeartbeatV2(cursor.fields(), tracker);
      return {};
    case EventType.PREVIOUS_GTIDS:
      tracker.pass(headerPosition, size);
      // MySQL 5.6 and 5.7 may leave the set out while GTIDs are off.
      return cursor.remaining === 0 ? {} : { earlierGtids: decodeGtidSet(cursor) };
    case EventType.GTID_LIST:
      if (event[FLAGS_AT] & FLAG_ARTIFICIAL) {
        // MariaDB sends an artificial GTID list to say where the transactions that it skipped end.
        tracker.advanceToLowBits(headerPosition);
        return {};
      }
      tracker.pass(headerPosition, size);
      return { earlierGtids: decodeGtidList(cursor) };
    case EventType.START_ENCRYPTION:
      // A server decrypts what it sends.
      if (tracker.onDisk) throw encryptedError();
      tracker.passFileHeader(headerPosition, size);
      return {};
    default:
      tracker.pass(headerPosition, size);
      return {};
  }
}

/**
 * Reads a format description event: binlog version(2) server version(50) created(4) header length(1), a
 * length for each event type, checksum algorithm(1) checksum(4). The checksum is present even when checksums
 * are off.
 */
export function readFileFormat(event: Buffer): FileFormat {
  const algorithmAt = event.length - CHECKSUM_BYTES - 1;
  const cursor = new ByteCursor(event, HEADER_BYTES, algorithmAt);
  const binlogVersion = cursor.uint(2);
  const versionText = cursor.take(SERVER_VERSION_BYTES).toString('latin1');
  const version = /^(\d+)\.(\d+)\.(\d+)/.exec(versionText);
  if (!version) throw damagedError("it does not name the server's version");
  const server = Number(version[1]) * 10_000 + Number(version[2]) * 100 + Number(version[3]);
  if (server < OLDEST_SERVER) throw unsupportedError(`a server older than 5.6 wrote it (${version[0]})`);
  cursor.skip(4);
  if (binlogVersion !== BINLOG_VERSION || cursor.uint(1) !== HEADER_BYTES) {
    throw unsupportedError("the file's format is not version 4");
  }
  const algorithm = event[algorithmAt];
  if (algorithm === Checksum.CRC32) {
    // The server clears this flag in place when it closes the file, so the checksum leaves it out.
    const closed = Buffer.from(event);
    closed[FLAGS_AT] &= ~FLAG_IN_USE;
    new Checksums().verify(closed, 0, closed.length);
  } else if (algorithm !== Checksum.NONE) {
    throw unsupportedError(`its checksum algorithm is ${algorithm}`);
  }
  return {
    checksums: algorithm === Checksum.CRC32,
    gtidEvents: server >= GTID_EVENTS_ALWAYS,
    accentedSavepoints: versionText.includes('MariaDB') && server >= MARIADB_ACCENTED_SAVEPOINTS,
  };
}

export function isHeartbeat(type: number): boolean {
  return type === EventType.HEARTBEAT || type === EventType.HEARTBEAT_V2;
}

export function encryptedError(): EventFault {
  return new EventFault(
    'binlog-encrypted',
    'and those after it are encrypted',
    'Fetch a decrypted copy from the server with mysqlbinlog --read-from-remote-server --raw, and replay that.',
  );
}

export function incidentError(): EventFault {
  return new EventFault(
    'binlog-incident',
    'is an incident event, which means that the server made changes that it could not log',
    `See the server's error log for the cause. Then ${SKIP_REMEDY}.`,
  );
}

/**
 * A heartbeat's body is the file name. Past 4 GB, MariaDB zeroes the header's position and puts offset(8)
 * first.
 */
function passHeartbeat(cursor: ByteCursor, headerPosition: number, tracker: PositionTracker): void {
  const hasOffset = headerPosition === 0 && cursor.remaining === 8 + Buffer.byteLength(tracker.file);
  const offset = hasOffset ? cursor.uint(8) : 0;
  if (readFileName(cursor) !== tracker.file) return;
  if (hasOffset) tracker.advanceTo(offset);
  else tracker.advanceToLowBits(headerPosition);
}

function passHeartbeatV2(fields: Map<number, ByteCursor>, tracker: PositionTracker): void {
  const file = fields.get(HeartbeatField.FILE);
  const offset = fields.get(HeartbeatField.OFFSET);
  if (file && offset && readFileName(file) === tracker.file) tracker.advanceTo(offset.packed());
}

function readFileName(cursor: ByteCursor): string {
  if (cursor.remaining === 0) throw damagedError('it names no file');
  return cursor.rest().toString();
}
