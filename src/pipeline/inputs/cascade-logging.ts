// Whether a server's binlog has the rows that cascades change. Its version does not settle that: MySQL 9.6 leaves the
// cascades to InnoDB for the row events of a server that did so, and then logs none of them. Such events come through
// a replication channel, from a group, or from a client that replays a binlog, and only their flags show it.
import { Failure, noAction } from '../../model/errors.js';
import type { State } from '../../model/state.js';
import { logsCascades } from '../../mysql/schema/foreign-keys/key-catalog.js';
import { tracksForeignKeys } from '../../mysql/schema/foreign-keys/tracked-keys.js';
import type { Checkpoint } from '../checkpoint/checkpoint.js';
import type { Poller } from '../loop.js';
import type { SourceServer } from '../startup/select-host.js';

/** It outlasts the attempts. */
export class CascadeLogging implements Poller {
  /** The attempt's server, if its cascades are taken to be logged. */
  #trusted: SourceServer | undefined;
  #doubted = false;
  #foundUnlogged = false;

  /** Call it once in each attempt, before its binlog is read. */
  async isLogged(source: SourceServer, state: State, checkpoint: Checkpoint): Promise<boolean> {
    const logged =
      !this.#foundUnlogged &&
      (await logsCascades(source.connection, source.server)) &&
      !(tracksForeignKeys(state) && (await mayNeedCopies(source, checkpoint)));
    this.#trusted = logged ? source : undefined;
    this.#doubted = false;
    return logged;
  }

  /** For a row event whose cascades were left to InnoDB. */
  readonly doubt = (): void => {
    this.#doubted = true;
  };

  get due(): boolean {
    return this.#doubted && this.#trusted !== undefined;
  }

  /** Ends the attempt before that event is committed, so that the next one reads it again. */
  poll(): Promise<void> {
    this.#foundUnlogged = true;
    const failure = new Failure(
      'retry',
      'cascades-unlogged',
      `The binlog of ${this.#trusted?.server.label} has changes from a server that does not log foreign-key cascades. From now on the service computes them.`,
      noAction(),
    );
    return Promise.reject(failure);
  }
}

/** What is left to read after an upgrade or a failover was probably written by the older server, as a replica's may be. */
async function mayNeedCopies({ connection, end }: SourceServer, checkpoint: Checkpoint): Promise<boolean> {
  if (checkpoint.midTransaction || checkpoint.position?.file !== end.file) return true;
  return (await connection.query('SHOW REPLICA STATUS')).length > 0;
}
