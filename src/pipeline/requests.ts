import type { Origin } from '../model/change.js';
import { hasCode } from '../model/errors.js';
import type { Log } from '../model/log.js';
import type { Json, State } from '../model/state.js';
import { fullName, type TableName } from '../model/table.js';
import type { ReadBack } from '../reconcile/read-back.js';
import { HONOURED_KEY, type PipelineRequest, type Sink } from '../runtime/sink.js';
import type { KeptRows } from './repair/kept-rows.js';
import type { CapturedTables } from './tables/captured-tables.js';

/** Asks only to be processed, which shows that an instance runs. */
export const PING = 'ping';

/** What `mysql-cdc snapshot` asks of a running pipeline. */
export interface SnapshotRequest {
  readonly snapshot: readonly TableName[];
  readonly truncate: boolean;
  /** An SQL condition, if only some rows are wanted. */
  readonly where?: string;
}

/** What `mysql-cdc repair` asks. */
export interface RepairRequest {
  readonly repair: readonly TableName[];
  readonly adopt: boolean;
  readonly truncate: boolean;
}

export interface RequestDeps {
  readonly state: State;
  readonly tables: CapturedTables;
  readonly readBack: Pick<ReadBack, 'adopt'>;
  readonly kept: Pick<KeptRows, 'noteUnseenRows'> | undefined;
  readonly log: Log;
  readonly currentOrigin: () => Origin;
}

/** The commands' requests that wait for the loop. The state holds the offset up to which they are processed. */
export class RequestQueue {
  readonly #waiting: PipelineRequest[] = [];
  #caughtUp = false;

  constructor(private readonly deps: RequestDeps) {}

  watch(sink: Pick<Sink, 'watchRequests'>, wake: () => void): void {
    const deliver = (request: PipelineRequest): void => {
      this.#waiting.push(request);
      wake();
    };
    sink.watchRequests(this.deps.state.get<number>(HONOURED_KEY) ?? -1, deliver, () => {
      if (!this.#caughtUp) wake();
      this.#caughtUp = true;
    });
  }

  /** Whether a request waits, or one from before this attempt may still be delivered. */
  get unfinished(): boolean {
    return this.any || !this.#caughtUp;
  }

  get any(): boolean {
    return this.#waiting.length > 0;
  }

  /** Call it between transactions. */
  async process(): Promise<void> {
    const { state, log } = this.deps;
    for (const { offset, body } of this.#waiting.splice(0)) {
      const { snapshot, repair, adopt, truncate, where } = (body ?? {}) as Record<string, Json | undefined>;
      const done = [];
      for (const table of tablesIn(snapshot))
        done.push(await this.#snapshot(table, truncate === true, where));
      for (const table of tablesIn(repair))
        done.push(await this.#repair(table, adopt === true, truncate === true));
      if (body !== PING && (done.length === 0 || done.includes(false))) {
        log.warn(
          { warning: 'request-ignored', offset },
          'A request names a table that this pipeline does not capture.',
        );
      }
      state.set(HONOURED_KEY, offset);
    }
  }

  #requestRows(table: TableName, where: string): void {
    try {
      this.deps.tables.requestRows(table, where);
    } catch (error) {
      if (!hasCode(error, 'snapshot-condition-invalid')) throw error;
      this.deps.log.warn(
        { warning: error.code, table: fullName(table) },
        `${error.message} The request is ignored.`,
      );
    }
  }

  async #snapshot(table: TableName, truncate: boolean, where: Json | undefined): Promise<boolean> {
    const { tables, log, currentOrigin } = this.deps;
    if (!tables.isActive(table)) return false;
    log.info({ table: fullName(table), truncate }, 'snapshot requested');
    if (where !== undefined) this.#requestRows(table, typeof where === 'string' ? where : '');
    else if (truncate)
      await tables.apply(table, { type: 'resnapshot-requested' }, { origin: currentOrigin() });
    else await tables.requestSnapshot(table);
    return true;
  }

  async #repair(table: TableName, adopt: boolean, truncate: boolean): Promise<boolean> {
    const { tables } = this.deps;
    const { phase } = tables.stateOf(table);
    if (phase === 'untracked' || phase === 'excluded') return false;
    // A table that is renamed away or dropped may not be active yet.
    await tables.activate(table);
    if (adopt) await this.#adopt(table);
    await tables.apply(table, { type: 'diverged', cause: 'request', adopt, truncate });
    return true;
  }

  /** The adopted records stand in for a snapshot, so that repairs add the rows that they lack. */
  async #adopt(table: TableName): Promise<void> {
    const { tables, readBack, kept } = this.deps;
    if (!readBack.adopt(table)) return;
    kept?.noteUnseenRows(table);
    const now = tables.stateOf(table);
    // A first snapshot that is under way gives every row itself.
    if (now.phase !== 'snapshot' || now.mode === 'unfiltered')
      await tables.apply(table, { type: 'handed-over' });
  }
}

/** Anybody who may write to the state topic can leave a request, so its shape is checked. Version 0.1.0 named one table. */
function tablesIn(member: Json | undefined): TableName[] {
  return [member].flat().flatMap((entry) => {
    const { database, name } = (entry ?? {}) as Partial<TableName>;
    return typeof database === 'string' && typeof name === 'string' ? { database, name } : [];
  });
}
