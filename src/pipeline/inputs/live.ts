import { isCopyPending, readCopyRecord } from '../../cascade/copy-record.js';
import { throwOnFailedChecks } from '../../model/check-result.js';
import type { Failure } from '../../model/errors.js';
import { type Log, silentLog } from '../../model/log.js';
import type { State } from '../../model/state.js';
import type { TableName } from '../../model/table.js';
import type { Binlog, BinlogItem } from '../../mysql/binlog/item.js';
import { openBinlog, scanBinlog, type ScanOptions } from '../../mysql/binlog/open.js';
import { Connection } from '../../mysql/client/connection.js';
import { type Position, positionText } from '../../mysql/client/position.js';
import { TableFilter } from '../../mysql/client/table-filter.js';
import { keySyntaxOf } from '../../mysql/schema/foreign-keys/foreign-key.js';
import { SchemaTracker } from '../../mysql/schema/tracker.js';
import { SnapshotCoordinator } from '../../mysql/snapshot/coordinator.js';
import { readProgress, type Snapshots } from '../../mysql/snapshot/progress.js';
import { checkReplica } from '../../mysql/snapshot/replica.js';
import { visibilityProbe } from '../../mysql/snapshot/watermarks.js';
import type { Sink } from '../../runtime/sink.js';
import { Monitor } from '../../telemetry/monitor.js';
import { Checkpoint, GtidModeDetector } from '../checkpoint/checkpoint.js';
import { checkpointKey, readCheckpoint } from '../checkpoint/record.js';
import type { Poller } from '../loop.js';
import { noteNameCase, readReset } from '../next-start.js';
import type { PipelineOptions } from '../options.js';
import { readRepairStatuses } from '../repair/repair-status.js';
import { PipelineSource } from '../source.js';
import { BinlogResetDetector, withLandmark } from '../startup/binlog-reset.js';
import { noteNamedTables } from '../startup/named-tables.js';
import { isFromServer } from '../startup/resume-checks.js';
import { type Scan, scanOptions } from '../startup/scan.js';
import { HostSelector, type SourceServer, UnloggedReplicaDetector } from '../startup/select-host.js';
import { atEnd, findStart, logStart, type StartPosition } from '../startup/start-position.js';
import { checkStop } from '../stop-condition.js';
import { copyPolicy } from '../tables/ignored-causes.js';
import { readTableRecords } from '../tables/table-records.js';
import { CascadeLogging } from './cascade-logging.js';
import type { AttemptDeps, Feed, Input, ScanDeps, SnapshotDeps } from './input.js';

/** The service: publishes the snapshots of MySQL tables, and every committed change. */
export class LiveSource extends PipelineSource {
  readonly monitor: Monitor;

  constructor(options: PipelineOptions, log: Log = silentLog) {
    const monitor = new Monitor(options.heartbeatMs, options.login.readTimeoutMs);
    super(options, new LiveInput(options, log, monitor), log, monitor.counters);
    this.monitor = monitor;
  }
}

/** Reads from one of the servers in MYSQL_HOST, which is chosen anew for each attempt. */
class LiveInput implements Input {
  readonly #hosts: HostSelector;
  readonly #cascadeLogging = new CascadeLogging();

  constructor(
    private readonly options: PipelineOptions,
    log: Log,
    private readonly monitor: Monitor,
  ) {
    this.#hosts = new HostSelector(options, log);
  }

  connect(signal: AbortSignal, answered: () => void): Promise<void> {
    return this.#hosts.connect(signal, answered);
  }

  validateState(state: State): void {
    this.#hosts.refuseOtherSource(readCheckpoint(state));
    this.#hosts.refuseAbsentTables(state);
  }

  /** Once a server that ran without `log_bin` logs again, nothing in its binlog shows the gap. */
  recordFailure(state: State): Failure | undefined {
    const record = readCheckpoint(state);
    const failure = this.#hosts.binlogOffError(record);
    if (failure) state.set(checkpointKey(state, undefined), { ...record, unlogged: true });
    return failure;
  }

  async resume(attempt: AttemptDeps): Promise<Feed> {
    const { options, monitor } = this;
    const { state, log, run, signal } = attempt;
    const source = await this.#hosts.select(readCheckpoint(state), signal);
    // `validateState` may have seen another host, and runs only where there is an instance to depose.
    this.#hosts.refuseAbsentTables(state);
    const { server } = source;
    if (run.firstStart) {
      checkStop(options.stopAt, source);
      logStart(state, options, log);
    }
    noteNameCase(state, server.lowerCaseNames);

    const filter = new TableFilter(options.tables, server.lowerCaseNames);
    noteNamedTables(state, filter.named);
    const scanning = scanOptions({ options, source, log, signal });
    const scan: Scan = (from, to) => monitor.counters.aliveWhile(scanBinlog(from, to, scanning));
    const start = await this.#findStart(attempt, source, filter, scan);
    const record = await withLandmark(start.record, source, scan);
    const checkpoint = new Checkpoint(state, checkpointKey(state, filter.single), record, server);
    const onStreaming = (): void => this.#hosts.markStreaming();
    const deps = {
      options,
      attempt,
      monitor,
      scanning,
      scan,
      onStreaming,
      cascadeLogging: this.#cascadeLogging,
    };
    return new LiveFeed(source, checkpoint, filter, start.handedOver, deps);
  }

  async #findStart(
    { state, log, run }: AttemptDeps,
    source: SourceServer,
    filter: TableFilter,
    scan: Scan,
  ): Promise<StartPosition> {
    const stored = readCheckpoint(state);
    // After a reset the Quix connector's file may still be there, and is long out of date.
    if (!stored)
      return findStart(this.options, readReset(state) ? undefined : filter.single, source, scan, log);
    if (run.afterGap) return { record: atEnd(source), handedOver: false };
    const own = isFromServer(stored, source.server);
    return { record: own ? { ...stored, server: source.server.identity } : stored, handedOver: false };
  }
}

interface LiveFeedDeps {
  readonly options: PipelineOptions;
  readonly attempt: AttemptDeps;
  readonly monitor: Monitor;
  readonly scanning: ScanOptions;
  readonly scan: Scan;
  readonly onStreaming: () => void;
  readonly cascadeLogging: CascadeLogging;
}

class LiveFeed implements Feed {
  readonly approximateStart: Position;
  readonly mariadb: boolean;
  readonly lowerCaseNames: boolean;
  #binlog: Binlog | undefined;
  #schemas: SchemaTracker | undefined;

  constructor(
    readonly source: SourceServer,
    readonly checkpoint: Checkpoint,
    readonly filter: TableFilter,
    readonly handedOver: boolean,
    private readonly deps: LiveFeedDeps,
  ) {
    this.approximateStart = source.end;
    this.mariadb = source.server.mariadb;
    this.lowerCaseNames = source.server.lowerCaseNames;
  }

  /** There is no `probe`: a second stream would cut off the running instance's, if MYSQL_SERVER_ID is set. */
  async openBinlog(): Promise<Binlog> {
    const { options, attempt, scanning } = this.deps;
    const wants = (table: TableName) =>
      this.filter.matches(table) || this.#schemas?.planned(table) !== undefined;
    const wantsVersion = () => this.#schemas?.plan;
    const live = {
      ...scanning,
      wants,
      wantsVersion,
      mayHideCascade: this.deps.cascadeLogging.doubt,
      wake: attempt.wake,
      serverId: options.serverId,
    };
    return (this.#binlog = await openBinlog(this.checkpoint.start, live));
  }

  async openSchemas(state: State): Promise<SchemaTracker> {
    const { options, attempt, monitor, scanning } = this.deps;
    const { source, checkpoint, filter, mariadb, lowerCaseNames } = this;
    const scanAhead = (to: Position, from?: Position): AsyncIterable<BinlogItem> =>
      monitor.counters.aliveWhile(
        scanBinlog(from ?? checkpoint.start, to, { ...scanning, skipsEmpty: true }),
      );
    if (attempt.run.afterGap) SchemaTracker.forget(state);
    const present = readTableRecords(state).filter(({ renamedAway, dropped }) => !renamedAway && !dropped);
    this.#schemas = await SchemaTracker.open({
      state,
      filter,
      mariadb,
      lowerCaseNames,
      log: attempt.log,
      selection: options.tables,
      cascades: {
        ...copyPolicy(options.repair, lowerCaseNames),
        logged: await this.deps.cascadeLogging.isLogged(source, state, checkpoint),
        ...keySyntaxOf(mariadb, (major, minor) => source.server.atLeast(major, minor)),
      },
      remembered: present.map(({ database, name }) => ({ database, name })),
      source: { ...source, scanAhead },
    });
    return this.#schemas;
  }

  openSnapshots(deps: SnapshotDeps): Snapshots {
    const { options, attempt } = this.deps;
    return this.openScans({ ...deps, workers: options.snapshot.workers, log: attempt.log });
  }

  openScans({
    state,
    schemas,
    stepBytes,
    completed,
    failed,
    fill,
    workers,
    log,
  }: ScanDeps): SnapshotCoordinator {
    const { options, attempt, scanning } = this.deps;
    const { server, connection } = this.source;
    const connectReplica = this.#replicaConnector();
    const { spill, splitBytes, connect } = scanning;
    const { batchSize, quietSearchMs } = options.snapshot;
    return new SnapshotCoordinator(
      {
        state,
        place: this.checkpoint,
        hosts: {
          source: { server, connection, connect },
          connectReplica,
          probe: visibilityProbe(server, connectReplica !== undefined, this.checkpoint.byGtids),
        },
        schemas: {
          exists: (table) =>
            schemas.exists(table) && (fill !== undefined || !isCopyPending(attempt.state, table)),
          // A fill waits until the earlier cascades are visible, so what follows it need not.
          cascades: (table) =>
            Boolean(
              schemas.planned(table)?.parents.length &&
              (fill ?? readCopyRecord(attempt.state, table)?.trusted),
            ),
          decode: ({ rows, origin }) => schemas.changes(rows, origin),
        },
        history: {
          scan: (from, to, wants) => scanBinlog(from, to, { ...scanning, wants, searchPrepares: true }),
          touches: (statement) => schemas.touches(statement),
          isDml: (statement) => schemas.actionsOf(statement).some(({ type }) => type === 'dml'),
        },
        spill,
        log,
        completed,
        failed,
        ...fill,
        wake: attempt.wake,
      },
      { batchSize, workers, splitBytes, stepBytes, quietSearchMs },
    );
  }

  openPollers(): Poller[] {
    const { checkpoint, source, deps } = this;
    return [
      new BinlogResetDetector(checkpoint.landmarks, source, deps.scan),
      new GtidModeDetector(checkpoint, source),
      new UnloggedReplicaDetector(source),
      deps.cascadeLogging,
    ];
  }

  started(sink: Sink): void {
    const { attempt, monitor, onStreaming } = this.deps;
    const { label, version } = this.source.server;
    const { position, gtids } = this.checkpoint;
    onStreaming();
    monitor.streaming(() => ({
      source: label,
      snapshots: readProgress(attempt.state),
      repairs: readRepairStatuses(attempt.state, this.deps.options.repair.mode),
      copies: sink.copies?.digest,
      bufferedBytes: { binlog: this.#binlog?.bufferedBytes ?? 0, output: sink.bufferedBytes },
    }));
    const from = position ? positionText(position) : `gtid:${gtids.toString()}`;
    attempt.log.info({ host: label, version, from }, 'streaming');
  }

  /** For MYSQL_SNAPSHOT_HOST, if it is set. Each connection is checked, since a name can come to point elsewhere. */
  #replicaConnector(): (() => Promise<Connection>) | undefined {
    const { snapshot, login, tables } = this.deps.options;
    const { log, signal } = this.deps.attempt;
    if (!snapshot.replica) return undefined;
    const { address } = this.source.server;
    const { host = address.host, port = address.port } = snapshot.replica;
    return async () => {
      const connection = await Connection.open({ host, port }, login, signal);
      throwOnFailedChecks(await checkReplica(connection, { ...this.source, tables }), log);
      return connection;
    };
  }
}
