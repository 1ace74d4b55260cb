import type { Change, Origin, RowChange } from '../../core/change.js';
import { isFailure } from '../../core/failure.js';
import type { Log } from '../../core/log.js';
import type { State } from '../../core/state.js';
import { type Table, type TableName, tableId } from '../../core/table.js';
import type { Piece, RawRows } from '../binlog/piece.js';
import type { SpillArea } from '../binlog/spill.js';
import type { Connection } from '../server/connection.js';
import type { CellRow } from '../values/row.js';
import { admitted } from './admit.js';
import type { ChunkOptions } from './chunked-copy.js';
import { type EarlierSource, keepEarlier } from './earlier.js';
import { HighMarks, Readers, type Source } from './host.js';
import { Job, type JobContext } from './job.js';
import { Kept, KeptStore } from './kept.js';
import { hasKey, KeyOrder } from './key-order.js';
import type { LowMark } from './low-mark.js';
import type { PendingTable } from './pending-table.js';
import { newProgress, type Progress, progressKey, readProgress } from './progress.js';
import { ProgressReport } from './report.js';
import { type StreamPlace, Timeline } from './timeline.js';
import { CountedWindows, MarkedWindows, type Windows } from './windows.js';

const REPLICA_RETRY_MS = 1000;

interface SnapshotsOptions extends ChunkOptions, EarlierSource {
  readonly state: State;
  readonly place: StreamPlace;
  readonly source: Source;
  /** Connects to the replica, if rows are read from one. */
  readonly connectReplica: (() => Promise<Connection>) | undefined;
  readonly lowMark: LowMark | undefined;
  readonly spill: SpillArea;
  readonly splitBytes: number;
  readonly log: Log;
  /** Whether the table exists at the stream's position. */
  exists(table: TableName): boolean;
  readonly decode: (rows: RawRows, origin: Origin) => RowChange<CellRow>[];
  completed(table: TableName): void;
  readonly wake: () => void;
}

/**
 * The unfinished snapshots, one table after another, beside the stream. The loop shows it every row
 * event and every piece, and takes rows from it between transactions. docs/architecture.md has the argument.
 */
export class Snapshots {
  readonly #pending = new Map<string, PendingTable>();
  readonly #byName = new WeakMap<TableName, string>();
  readonly #timeline: Timeline;
  readonly #windows: Windows;
  readonly #store: KeptStore;
  readonly #readers: Readers;
  readonly #highMarks: HighMarks;
  #job: Job | undefined;
  #report: { of: PendingTable; report: ProgressReport } | undefined;

  constructor(private readonly options: SnapshotsOptions) {
    const { source, lowMark, log } = options;
    this.#timeline = new Timeline(options.place);
    this.#windows = lowMark
      ? new MarkedWindows(this.#timeline, lowMark, log)
      : new CountedWindows(this.#timeline, source.server);
    this.#store = new KeptStore(options.spill);
    this.#readers = new Readers(options.connectReplica ?? (() => source.connect()));
    this.#highMarks = new HighMarks(source);
    for (const progress of readProgress(options.state)) this.#track(progress);
  }

  /** Whether a snapshot of an existing table is unfinished. */
  get busy(): boolean {
    return this.#job !== undefined || this.#next() !== undefined;
  }

  has(table: TableName): boolean {
    return this.#find(table) !== undefined;
  }

  /** Replaces any unfinished snapshot of the table. */
  begin(table: TableName, first: boolean): void {
    const progress = newProgress(table, first);
    const pending = this.#find(table) ?? this.#track(progress);
    this.#abortJobOf(pending);
    this.#save(pending, { ...progress, unexplained: pending.progress.unexplained });
  }

  /** Drops the table's snapshot, as when the table was emptied: then there is nothing left to copy. */
  cancel(table: TableName): void {
    const pending = this.#find(table);
    if (!pending) return;
    this.#forgetChanges(pending);
    this.#pending.delete(tableId(table));
    this.options.state.delete(progressKey(table));
    if (this.#pending.size === 0) this.#readers.close();
  }

  /**
   * A statement in the current transaction has changed the table, so what was read and kept is void.
   * `unexplained` says that it changed rows without DDL's lock.
   */
  interrupt(table: TableName, unexplained = false): void {
    const pending = this.#find(table);
    if (!pending) return;
    this.#forgetChanges(pending);
    pending.keptAfter = this.#timeline.count + 1;
    if (unexplained) this.#save(pending, { ...pending.progress, unexplained });
  }

  /** Whether the ranges published so far mean nothing under these columns. */
  losesKey(table: TableName, after: Table | undefined): boolean {
    const progress = this.#find(table)?.progress;
    return progress !== undefined && progress.key.length > 0 && !(after && hasKey(after, progress.key));
  }

  /** False while consumers may see none of the table's changes, which then need not be decoded. */
  isVisible(table: TableName): boolean {
    const progress = this.#find(table)?.progress;
    return !progress?.first || progress.key.length > 0;
  }

  keep(rows: RawRows, piece: Piece): void {
    const pending = this.#find(rows.map);
    if (!pending) return;
    const pinned = this.#job?.context.pending === pending ? this.#job.pinned : Infinity;
    pending.kept.dropThrough(Math.min(pinned, this.#windows.earliest));
    pending.kept.add(rows, piece, this.#timeline.count + 1);
  }

  /** Call it once the checkpoint has moved past the piece. */
  passed(piece: Piece): void {
    this.#timeline.passed(piece);
  }

  /** Drops or rewrites the changes to rows that a first snapshot has not published yet. */
  async admit(changes: RowChange<CellRow>[]): Promise<RowChange[]> {
    const firsts = new Set<PendingTable>();
    for (const { table } of this.#pending.size > 0 ? changes : []) {
      const pending = this.#find(table);
      if (pending?.progress.first) firsts.add(pending);
    }
    if (firsts.size === 0) return changes;

    const verdicts = new Map<RowChange, RowChange | undefined>();
    for (const pending of firsts) {
      const own = changes.filter(({ table }) => this.#find(table) === pending);
      const order = new KeyOrder(pending.progress.key, this.options.source.connection);
      (await admitted(own, order, pending.progress.ranges)).forEach((verdict, i) =>
        verdicts.set(own[i], verdict),
      );
    }
    return changes.flatMap((change) => (verdicts.has(change) ? (verdicts.get(change) ?? []) : change));
  }

  /** Rows that stand as they are at the stream's position, if some are ready. It stores their progress. */
  take(): Promise<Change[]> | undefined {
    if (this.#job?.failed) this.#recover(this.#job.failed.error);
    const job = (this.#job ??= this.#startJob(0));
    const { position, inside } = this.options.place;
    if (!job?.ready || !position || inside) return undefined;
    return this.#take(job, { ...position, gtid: null, serverId: 0, timeMs: Date.now() });
  }

  /** Rejects if rows cannot be read from the snapshot host. */
  checkHost(): Promise<void> {
    return this.#readers.use(new AbortController().signal, () => Promise.resolve());
  }

  close(): void {
    for (const pending of this.#pending.values()) this.#forgetChanges(pending);
    this.#readers.close();
  }

  async #take(job: Job, origin: Origin): Promise<Change[]> {
    const { pending } = job.context;
    const { changes, progress } = await job.take(origin);
    this.#report?.report.update(progress);
    if (progress.ranges.length > 0) this.#save(pending, progress);
    else {
      this.cancel(progress);
      this.options.completed(progress);
    }
    return changes;
  }

  /** A replica that cannot be read holds up the snapshot, never the stream. */
  #recover(error: unknown): void {
    const { connectReplica, source, log } = this.options;
    if (!connectReplica || source.connection.closed || !isFailure(error, 'retry')) throw error;
    log.warn(
      { warning: 'snapshot-host-lost', code: error.code },
      `${error.message} The snapshot tries again.`,
    );
    this.#job?.abort();
    this.#readers.close();
    this.#job = this.#startJob(REPLICA_RETRY_MS);
  }

  #startJob(delayMs: number): Job | undefined {
    const pending = this.#next();
    if (!pending) return undefined;
    const { source, batchSize, workers, splitBytes, decode, wake, log } = this.options;
    if (this.#report?.of !== pending)
      this.#report = { of: pending, report: new ProgressReport(log, pending.progress) };
    const context: JobContext = {
      pending,
      source,
      batchSize,
      workers,
      splitBytes,
      wake,
      log,
      readers: this.#readers,
      timeline: this.#timeline,
      windows: this.#windows,
      highMarks: this.#highMarks,
      fromReplica: this.options.connectReplica !== undefined,
      decode: (event) => decode(this.#store.read(event), event.origin),
      prepare: (signal) => this.#coverCountedWindows(pending, signal),
    };
    return new Job(context, delayMs);
  }

  /** A counted window reaches back past what was kept, so that must be read again or waited out. */
  async #coverCountedWindows(pending: PendingTable, signal: AbortSignal): Promise<void> {
    const windows = this.#windows;
    const { keptFrom, keptAfter } = pending;
    if (!(windows instanceof CountedWindows) || windows.earliest >= keptAfter) return;
    if (keptFrom) {
      const tables = [...this.#pending.values()].filter((other) => other.keptFrom === keptFrom);
      await keepEarlier(tables, keptFrom, windows.inFlight, this.options, signal);
    }
    if (pending.progress.unexplained) await windows.settle(this.options.source.connection, signal);
  }

  #next(): PendingTable | undefined {
    for (const pending of this.#pending.values()) if (this.options.exists(pending.progress)) return pending;
    return undefined;
  }

  #track(progress: Progress): PendingTable {
    const kept = new Kept(this.#store);
    const keptFrom = this.options.place.position;
    const pending = { progress, kept, keptAfter: this.#timeline.count, keptFrom };
    this.#pending.set(tableId(progress), pending);
    return pending;
  }

  #save(pending: PendingTable, progress: Progress): void {
    pending.progress = progress;
    this.options.state.set(progressKey(progress), progress);
  }

  #forgetChanges(pending: PendingTable): void {
    this.#abortJobOf(pending);
    pending.kept.clear();
    pending.keptFrom = undefined;
  }

  #abortJobOf(pending: PendingTable): void {
    if (this.#job?.context.pending !== pending) return;
    this.#job.abort();
    this.#job = undefined;
  }

  #find(table: TableName): PendingTable | undefined {
    if (this.#pending.size === 0) return undefined;
    let id = this.#byName.get(table);
    if (id === undefined) this.#byName.set(table, (id = tableId(table)));
    return this.#pending.get(id);
  }
}
