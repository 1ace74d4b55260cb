import type { Failure } from '../../model/errors.js';
import type { Log } from '../../model/log.js';
import type { State } from '../../model/state.js';
import type { TableName } from '../../model/table.js';
import type { Binlog } from '../../mysql/binlog/item.js';
import type { Position } from '../../mysql/client/position.js';
import type { TableFilter } from '../../mysql/client/table-filter.js';
import type { SchemaTracker } from '../../mysql/schema/tracker.js';
import type { CoordinatorDeps, SnapshotCoordinator } from '../../mysql/snapshot/coordinator.js';
import type { Snapshots } from '../../mysql/snapshot/progress.js';
import type { Sink } from '../../runtime/sink.js';
import type { Checkpoint } from '../checkpoint/checkpoint.js';
import type { Poller } from '../loop.js';
import type { RunState } from '../retry-policy.js';
import type { SourceServer } from '../startup/select-host.js';

/** Where the binlog comes from: a server (`live.ts`) or files on disk (`files.ts`). It outlives attempts. */
export interface Input {
  /** Connects and checks, before there is any state. It calls `answered` once it is no longer waiting for a peer. */
  connect(signal: AbortSignal, answered: () => void): Promise<void>;
  /** Refuses the state of another source. */
  validateState?(state: State): void;
  /** Gives a failure that later starts must know of, having noted it in the state. The caller commits and throws it. */
  recordFailure?(state: State): Failure | undefined;
  /** Finds where this attempt starts. Rejects if the input does not continue the checkpoint. */
  resume(attempt: AttemptDeps): Promise<Feed>;
}

export interface AttemptDeps {
  readonly state: State;
  readonly log: Log;
  readonly run: RunState;
  /** Aborted when the attempt is over. */
  readonly signal: AbortSignal;
  readonly wake: () => void;
}

/** One attempt's view of the input. `open.ts` builds the pipeline on it. */
export interface Feed {
  readonly checkpoint: Checkpoint;
  /** Stands in for the checkpoint's position until a stream by GTIDs has reported it. */
  readonly approximateStart: Position;
  /** Whether another connector has published the tables up to the checkpoint, which counts as their snapshot. */
  readonly handedOver: boolean;
  readonly filter: TableFilter;
  readonly mariadb: boolean;
  readonly lowerCaseNames: boolean;
  /** Undefined for files. */
  readonly source?: SourceServer;

  /** The items from the checkpoint on. */
  openBinlog(): Promise<Binlog>;
  openSchemas(state: State): Promise<SchemaTracker>;
  openSnapshots(deps: SnapshotDeps): Snapshots;
  /** Reads tables as a snapshot does, for a caller that publishes the rows in its own way. Files have none to read. */
  openScans?(deps: ScanDeps): SnapshotCoordinator;
  /** What must be asked of the server while the binlog is read. */
  openPollers?(): Poller[];

  /** For a rehearsal: makes the checks that `openBinlog` would, if that disturbs no other instance. */
  probe?(): Promise<void>;
  /** Called after the attempt's first commit. */
  started?(sink: Sink): void;
  /** Called after its last commit, if nothing failed. */
  finished?(): void;
}

export interface SnapshotDeps {
  readonly state: State;
  readonly schemas: SchemaTracker;
  /** How many bytes of rows one step should publish at most. */
  readonly stepBytes: () => number;
  readonly completed: (table: TableName) => void;
}

export interface ScanDeps extends SnapshotDeps {
  readonly workers: number;
  /** Set for the scans that fill the tables' copies. All others wait for those. */
  readonly fill?: Pick<CoordinatorDeps, 'merged' | 'waitsForQuiet'>;
  readonly log: Log;
  /** See `CoordinatorDeps.failed`. */
  readonly failed?: (table: TableName, error: unknown) => void;
}
