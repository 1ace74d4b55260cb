import { Failure } from '../core/failure.js';
import type { Log } from '../core/log.js';
import type { State } from '../core/state.js';
import type { TableName } from '../core/table.js';
import { binlogFiles } from '../mysql/server/binlog-status.js';
import { parseGtidSet } from '../mysql/server/gtid.js';
import { FILE_START, type Position, positionText } from '../mysql/server/position.js';
import type { Chosen } from './candidates.js';
import { type CheckpointRecord, readCheckpoint } from './checkpoint-record.js';
import { findHandover } from './debezium-handover.js';
import { boundaryAt, boundaryAtTime, type Scan } from './locate.js';
import type { CaptureOptions, DebeziumOffset, StartAt } from './options.js';
import { readQuixPosition } from './quix-position.js';
import { readReset } from './reset.js';

export interface Start {
  readonly record: CheckpointRecord;
  /** Whether another program has published the tables up to here, which counts as their snapshot. */
  readonly handedOver: boolean;
}

/** Says so if the start may not be the one that the user expects. */
export function logStart(state: State, { pipeline, startAt }: CaptureOptions, log: Log): void {
  if (readCheckpoint(state)) {
    if (startAt.at !== 'now') log.info({}, 'The saved checkpoint wins over MYSQL_START_AT.');
  } else if (!readReset(state)) {
    log.warn(
      { warning: 'new-pipeline', pipeline },
      `The pipeline ${pipeline} is new: it has no checkpoint to resume from.`,
    );
  }
}

/** Where a pipeline with no checkpoint begins. */
export async function findStart(
  { startAt, stateDir }: CaptureOptions,
  single: TableName | undefined,
  source: Chosen,
  scan: Scan,
  log: Log,
): Promise<Start> {
  if (startAt.at === 'debezium') return afterDebezium(startAt.offset, source, scan, log);
  const quix = single && startAt.at === 'now' ? readQuixPosition(stateDir, single) : undefined;
  if (quix) {
    const record = atPosition(await boundaryAt(quix.position, source, scan), source);
    log.info(
      { path: quix.path, position: positionText(quix.position) },
      "Starting from the Quix connector's position file, which also counts as a completed snapshot.",
    );
    return { record: { ...record, published: { through: quix.position } }, handedOver: true };
  }
  return { record: await resolve(startAt, source, scan), handedOver: false };
}

/** With GTIDs by the set alone: while a commit is in flight, the file position is ahead of it. */
export function atEnd(source: Chosen): CheckpointRecord {
  return source.server.gtids ? atGtids(source.executed.toString(), source) : atPosition(source.end, source);
}

async function afterDebezium(offset: DebeziumOffset, source: Chosen, scan: Scan, log: Log): Promise<Start> {
  const { position, gtids, published } = await findHandover(offset, source, scan, log);
  log.info(
    { position: positionText(position) },
    "Starting from Debezium's offset, which also counts as a completed snapshot.",
  );
  const record = {
    ...atPosition(position, source),
    gtids: gtids.toString(),
    published: { ...published, until: source.end },
  };
  return { record, handedOver: true };
}

async function resolve(
  startAt: Exclude<StartAt, { at: 'debezium' }>,
  source: Chosen,
  scan: Scan,
): Promise<CheckpointRecord> {
  switch (startAt.at) {
    case 'now':
      return atEnd(source);
    case 'earliest':
      return atPosition({ file: (await binlogFiles(source.connection))[0].file, offset: FILE_START }, source);
    case 'position':
      return atPosition(await exactBoundary(startAt, source, scan), source);
    case 'time':
      return atPosition(await boundaryAtTime(startAt.timeMs, source, scan), source);
    case 'gtids':
      if (!source.server.gtids) throw noGtids(source);
      return atGtids(parseGtidSet(startAt.set, source.server.mariadb).toString(), source);
  }
}

async function exactBoundary({ file, offset }: Position, source: Chosen, scan: Scan): Promise<Position> {
  const position = { file, offset: Math.max(offset, FILE_START) };
  const boundary = await boundaryAt(position, source, scan);
  if (boundary.offset === position.offset) return boundary;
  throw new Failure(
    'setup',
    'start-inside-transaction',
    `MYSQL_START_AT is ${positionText(position)}, which is inside a transaction or an event.`,
    `That one starts at ${positionText(boundary)}: use this position, or a later one between transactions.`,
  );
}

function noGtids({ server }: Chosen): Failure {
  const message = `MYSQL_START_AT is a GTID set, but gtid_mode is not ON on ${server.label}.`;
  return new Failure('setup', 'start-needs-gtids', message, 'Give a position or a time instead.');
}

function atPosition({ file, offset }: Position, source: Chosen): CheckpointRecord {
  return { ...atGtids('', source), log_file: file, log_pos: offset, by_gtids: false };
}

function atGtids(gtids: string, { server }: Chosen): CheckpointRecord {
  const { identity, mariadb } = server;
  const timestamp = Date.now() / 1000;
  return { log_file: null, log_pos: null, timestamp, server: identity, mariadb, gtids, by_gtids: true };
}
