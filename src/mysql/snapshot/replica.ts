import type { Finding } from '../../core/finding.js';
import { executedGtids } from '../server/binlog-status.js';
import type { Connection, TextRow } from '../server/connection.js';
import type { GtidSet } from '../server/gtid.js';
import { readServerInfo, type ServerInfo } from '../server/server-info.js';
import { mariadbApplied, notAReplica, replicaChannels } from './low-mark.js';

/** Whether two MySQL servers hold any transactions from the same origin. */
export function shareHistory(a: GtidSet | string, b: GtidSet | string): boolean {
  const origins = (set: GtidSet | string): string[] => String(set).match(/[0-9a-f-]{36}/gi) ?? [];
  return origins(a).some((origin) => origins(b).includes(origin));
}

function hasFilters(channel: TextRow): boolean {
  return Object.entries(channel).some(([name, value]) => /^Replicate_.*(DB|Table)$/.test(name) && value);
}

/** The source, with its executed set. */
interface Upstream {
  readonly connection: Connection;
  readonly server: ServerInfo;
  readonly executed: GtidSet;
}

/**
 * Whether a snapshot can be read from this host. It must get its changes through the source: a host that
 * is ahead would show rows that no high mark covers, and their changes would be published a second time.
 */
export async function checkReplica(connection: Connection, source: Upstream): Promise<Finding[]> {
  const host = await readServerInfo(connection);
  const findings = await objections(connection, host, source);
  const ok: Finding = { level: 'ok', code: 'replica', message: `Snapshots can be read from ${host.label}.` };
  return findings.length > 0 ? findings : [ok];
}

async function objections(connection: Connection, host: ServerInfo, source: Upstream): Promise<Finding[]> {
  const { server, executed } = source;
  const { code, message, remedy } = notAReplica(host, server);
  const refusal: Finding[] = [{ level: 'failure', code, message, remedy }];
  if (host.mariadb !== server.mariadb) return refusal;
  if (host.identity === server.identity) {
    // Without GTIDs, the source has no low mark to give. And MariaDB's identity is 1 wherever nobody set it.
    const same = !host.mariadb || (await whereItRuns(connection)) === (await whereItRuns(source.connection));
    return server.gtids && same ? [] : refusal;
  }
  if (host.mariadb) {
    // MariaDB shows its replication status only to administrators.
    if ((await mariadbApplied(connection)).empty && !executed.empty) return refusal;
    return (await replicates(source)) ? [mayBeAhead(host, server)] : [];
  }

  const channels = await replicaChannels(connection, host);
  if (!channels.some((channel) => channel.Source_UUID === server.identity)) {
    const related =
      server.gtids && channels.length > 0 && shareHistory(await executedGtids(connection, host), executed);
    // If the source is a replica too, the two may stand side by side.
    if (!related || (await replicates(source))) return refusal;
  }
  return channels.some(hasFilters) ? [filtered(host)] : [];
}

async function whereItRuns(connection: Connection): Promise<string> {
  return JSON.stringify(await connection.query('SELECT @@hostname, @@port, @@datadir'));
}

/** Whether the source gets changes from another server. */
async function replicates({ connection, server }: Upstream): Promise<boolean> {
  if (server.mariadb) {
    const rows = await connection.query("SHOW GLOBAL STATUS LIKE 'Slaves_running'");
    return Number(rows.at(0)?.Value) > 0;
  }
  // A promoted replica may have a stopped channel left, but it is writable.
  return (await replicaChannels(connection, server)).some(
    (channel) => server.readOnly || (channel.Replica_IO_Running ?? channel.Slave_IO_Running) !== 'No',
  );
}

function mayBeAhead(host: ServerInfo, source: ServerInfo): Finding {
  return {
    level: 'warning',
    code: 'replica-may-be-ahead',
    message: `${source.label} is itself a replica. Unless the snapshot host ${host.label} replicates from it, that host can be ahead, and changes can be published twice.`,
    remedy: 'Check Master_Host in SHOW REPLICA STATUS there, or unset MYSQL_SNAPSHOT_HOST.',
  };
}

function filtered(host: ServerInfo): Finding {
  return {
    level: 'warning',
    code: 'replica-filters',
    message: `The snapshot host ${host.label} has replication filters. If they leave out a captured table, its snapshot will be stale.`,
    remedy: 'Check the Replicate_* columns of SHOW REPLICA STATUS there.',
  };
}
