import { type CheckResult, throwOnFailedChecks } from '../../model/check-result.js';
import type { Code } from '../../model/codes.js';
import { Failure, isFailure } from '../../model/errors.js';
import type { Log } from '../../model/log.js';
import type { State } from '../../model/state.js';
import { Connection } from '../../mysql/client/connection.js';
import type { Address, Login } from '../../mysql/client/options.js';
import { countResets, endPosition, executedGtids } from '../../mysql/client/position.js';
import { readServerInfo, type ServerInfo } from '../../mysql/client/server-info.js';
import { TableFilter } from '../../mysql/client/table-filter.js';
import {
  checkBinlogFilter,
  checkLogsWhatItApplies,
  checkServer,
  checkTables,
} from '../../mysql/preflight/server.js';
import { type CheckpointRecord, isRecent } from '../checkpoint/record.js';
import type { PipelineOptions } from '../options.js';
import { detectBinlogReset, hasPurged } from './binlog-reset.js';
import { allowKnownTables, isAbsentTable } from './named-tables.js';
import { type BinlogStatus, checkResumable, checkSameSource, isFromServer } from './resume-checks.js';
import { type Scan, scanner } from './scan.js';

const REPLICA_POLL_MS = 2000;

/** A host that answered. */
export interface Host {
  readonly connection: Connection;
  readonly server: ServerInfo;
}

/** A host, with the state of its binlog at one moment. */
export interface SourceServer extends Host, BinlogStatus {
  /** Its count of RESET statements, read before anything about its binlog. */
  readonly resets: number;
}

/** Connects to every host at once, and gives those that answer. Rejects if none does. */
export async function connectAll(
  hosts: readonly Address[],
  login: Login,
  signal: AbortSignal,
): Promise<Host[]> {
  return anyOf(hosts, async (address) => {
    const connection = await Connection.open(address, login, signal);
    return { connection, server: await readServerInfo(connection) };
  });
}

export function readBinlogStatus(candidates: readonly Host[]): Promise<SourceServer[]> {
  return anyOf(candidates, async ({ connection, server }) => {
    const resets = await countResets(connection);
    const executed = await executedGtids(connection, server);
    return { connection, server, resets, executed, end: await endPosition(connection, server) };
  });
}

/**
 * Picks one of the servers that hold all that was published. It prefers one that has not purged what comes next,
 * then a writable one, then the one that was read last.
 */
export async function selectHost(
  candidates: readonly SourceServer[],
  record: CheckpointRecord | undefined,
  hosts: number,
  scanOf: (source: SourceServer) => Scan,
): Promise<SourceServer> {
  const rank = ({ server }: SourceServer): number =>
    2 * Number(server.readOnly) + Number(server.identity !== record?.server);
  const ranked = candidates.toSorted((a, b) => rank(a) - rank(b));
  if (!record) return ranked[0];

  const refusals: Failure[] = [];
  let purged: SourceServer | undefined;
  let reset: Failure | undefined;
  for (const candidate of ranked) {
    const { readOnly } = candidate.server;
    // The replicas of a primary whose binlog was reset skip its new transactions, or stop.
    if (reset && readOnly) throw reset;
    const scan = scanOf(candidate);
    const refusal =
      checkSameSource(record, candidate) ??
      (await detectBinlogReset(record, candidate, scan)) ??
      checkResumable(record, candidate);
    if (refusal) refusals.push(refusal);
    else if (ranked.length > 1 && (await hasPurged(record, candidate, scan))) purged ??= candidate;
    else return candidate;
    if (refusal?.code === 'binlog-reset' && !readOnly) reset = refusal;
  }
  // Opening its stream will report the purge, and ON_GAP then decides.
  if (purged) return purged;

  const failure = preferRetriable(refusals) as Failure;
  // The right server may be one of those that did not answer.
  if (candidates.length < hosts)
    throw new Failure('retry', 'no-fitting-host', failure.message, failure.remedy);
  throw failure;
}

/** The results of the items that succeed. Rejects only if all fail. */
async function anyOf<A, B>(items: readonly A[], work: (item: A) => Promise<B>): Promise<B[]> {
  const results = await Promise.allSettled(items.map(work));
  const values = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  if (values.length > 0) return values;
  throw preferRetriable(results.map((result): unknown => result.status === 'rejected' && result.reason));
}

function preferRetriable(errors: readonly unknown[]): unknown {
  return errors.find((error) => isFailure(error, 'retry')) ?? errors[0];
}

/** Checks to repeat at each reconnect: a restart of the server can make them fail, and the stream would not show it. */
const SILENT_AFTER_RESTART: readonly Code[] = [
  'database-unlogged',
  'binlog-filter',
  'replica-updates-unlogged',
  'binlog-engine',
];

/** Finds the server to read from, in each attempt. */
export class HostSelector {
  /** The identity of the server whose prerequisites have passed. */
  #checked: string | undefined;
  #candidates: SourceServer[] = [];
  #streamed = false;
  /** The named tables that do not exist. Only the state can tell whether that is a failure. */
  #absent: CheckResult[] = [];
  #binlogOff: { servers: ServerInfo[]; failure: Failure } | undefined;

  constructor(
    private readonly options: PipelineOptions,
    private readonly log: Log,
  ) {}

  /** Connects. The first time, it checks the prerequisites, so that a bad start deposes nobody. */
  async connect(signal: AbortSignal, answered: () => void): Promise<void> {
    const candidates = await connectAll(this.options.hosts, this.options.login, signal);
    answered();
    this.#binlogOff = undefined;
    try {
      if (!this.#checked)
        await this.#check(candidates.find(({ server }) => !server.readOnly) ?? candidates[0]);
      this.#candidates = await readBinlogStatus(candidates);
    } catch (error) {
      const servers = candidates.map(({ server }) => server).filter(({ logging }) => !logging);
      if (servers.length === 0 || !isFailure(error, 'setup')) throw error;
      this.#binlogOff = { servers, failure: error };
    }
  }

  /**
   * Returns the error if the checkpoint's own server runs without a binlog. Nothing will show that gap once it logs
   * again, so the caller must store it before it stops. For any other server without a binlog, it throws the error.
   */
  binlogOffError(record: CheckpointRecord | undefined): Failure | undefined {
    if (!this.#binlogOff) return undefined;
    const { servers, failure } = this.#binlogOff;
    const own = record && servers.find((server) => isFromServer(record, server));
    // MariaDB's identity is only its server_id, which a wrong host may share with the right one.
    const doubtful = own?.mariadb && !this.#streamed && record && isRecent(record);
    if (!own || doubtful) throw failure;
    return failure;
  }

  /** Refuses a named table that does not exist, unless the pipeline has met it before. */
  refuseAbsentTables(state: State): void {
    throwOnFailedChecks(allowKnownTables(this.#absent, state), this.log);
    this.#absent = [];
  }

  /** Refuses the checkpoint of another source. */
  refuseOtherSource(record: CheckpointRecord | undefined): void {
    if (this.binlogOffError(record) || !record || this.#candidates.length < this.options.hosts.length) return;
    const [refusal, ...others] = this.#candidates.map((candidate) => checkSameSource(record, candidate));
    if (refusal && others.every(Boolean)) throw refusal;
  }

  /** Looks at the binlogs again, since the instance before us may have gone on after `connect`. */
  async select(record: CheckpointRecord | undefined, signal: AbortSignal): Promise<SourceServer> {
    const { options, log } = this;
    const candidates = await readBinlogStatus(this.#candidates);
    const scanOf = (source: SourceServer): Scan => scanner({ options, source, log, signal });
    const chosen = await selectHost(candidates, record, options.hosts.length, scanOf);
    for (const { connection } of this.#candidates) if (connection !== chosen.connection) connection.close();
    if (chosen.server.identity !== this.#checked) await this.#check(chosen);
    else if (this.#streamed) await this.#checkAgain(chosen);
    return chosen;
  }

  /** Call it when the stream is open. */
  markStreaming(): void {
    this.#streamed = true;
  }

  async #check(candidate: Host): Promise<void> {
    const results = await checkCandidate(candidate, this.options, !this.#checked);
    const failures = results.filter(({ level }) => level === 'failure');
    this.#absent = failures.every(isAbsentTable) ? failures : [];
    throwOnFailedChecks(
      results.filter((result) => !this.#absent.includes(result)),
      this.log,
    );
    this.#checked = candidate.server.identity;
  }

  async #checkAgain(candidate: Host): Promise<void> {
    const results = await checkCandidate(candidate, this.options, false);
    throwOnFailedChecks(
      results.filter(({ code }) => SILENT_AFTER_RESTART.includes(code)),
      this.log,
    );
  }
}

/**
 * Notices a source that is made a replica while it is being read, and does not log what it applies. That is the
 * default of MariaDB and of MySQL 5.7, and the stream would simply fall silent.
 */
export class UnloggedReplicaDetector {
  #polledMs = performance.now();

  constructor(private readonly source: Host) {}

  get due(): boolean {
    return !this.source.server.logsAppliedChanges && performance.now() - this.#polledMs >= REPLICA_POLL_MS;
  }

  async poll(): Promise<void> {
    const results = await checkLogsWhatItApplies(this.source.connection, this.source.server);
    this.#polledMs = performance.now();
    const failed = results.find(({ level }) => level === 'failure');
    // The next attempt moves to another host of the list, or stops.
    if (failed) throw new Failure('retry', failed.code, failed.message, failed.remedy ?? '');
  }
}

/** All that the settings need of one source. `mustExist` is as for `checkTables`. */
export async function checkCandidate(
  { connection, server }: Host,
  options: PipelineOptions,
  mustExist: boolean,
): Promise<CheckResult[]> {
  const filter = new TableFilter(options.tables, server.lowerCaseNames);
  const results = [
    ...(await checkServer(connection, server, { replicaId: options.serverId })),
    ...(await checkTables(connection, server, filter, { mustExist })),
    ...(await checkBinlogFilter(connection, server, options.allowBinlogFilter)),
  ];
  if (options.hosts.length > 1 && !server.gtids) {
    const message = `MYSQL_HOST lists failover candidates, but gtid_mode is not ON on ${server.label}.`;
    results.push({
      level: 'failure',
      code: 'failover-needs-gtids',
      message,
      remedy: 'Switch GTIDs on, or name one host.',
    });
  }
  return results;
}
