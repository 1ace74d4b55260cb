// Shows how time and memory grow with the size of a table, and with the number of tables. Each step is a process of
// its own, which runs at a tenth of the size and then at the whole.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CHECKOUT, run, temporaryFolder } from '../test/support/children.js';
import { Instance, type Settings } from '../test/support/instance.js';
import { uniqueName } from '../test/support/random.js';
import { describe } from './report/figures.js';
import { type Route, startServers } from './servers.js';
import { Sampler } from './usage.js';

const USAGE = `npm run bench:scale -- [OPTIONS]      (Linux only: it reads /proc)

Runs a snapshot, a restart that publishes a change to each table, verify, a repair that finds no
difference, and the filling of the copies for cascades. Each is compared with a tenth of the size.

  --only A,B   rows (one large table), tables (many, with a topic each), shared (many, in one topic)
  --rows N     of the large table (default 10000000, which needs several GB of disk)
  --tables N   how many, with 100 rows each (default 5000)`;

const LONGEST_STEP_MS = 3_600_000;
const ROWS_PER_TABLE = 100;
const OWNERS = 10_000;

/** A database whose tables are all the children of one that is not captured. */
interface Subject {
  database: string;
  tables: string[];
  rows: number;
}

interface Cost {
  seconds: number;
  cpu_seconds: number;
  peak_mb: number;
}

async function createTables({ mysql }: Route, count: number, rowsEach: number): Promise<Subject> {
  const database = await mysql.createDatabase();
  const tables = Array.from({ length: count }, (_, i) => `t${i}`);
  const ids = Array.from({ length: OWNERS }, (_, id) => `(${id})`);
  const firstIds = Array.from({ length: Math.ceil(rowsEach / OWNERS) }, (_, i) => i * OWNERS);
  const statements = [
    'SET sql_log_bin = 0, foreign_key_checks = 0',
    // A file for each table would take most of the time.
    'SET GLOBAL innodb_file_per_table = OFF',
    'CREATE TABLE numbers (id INT PRIMARY KEY)',
    `INSERT INTO numbers VALUES ${ids.join()}`,
    ...tables.flatMap((table) => [
      `CREATE TABLE ${table} (id INT PRIMARY KEY, revision INT, owner INT, name VARCHAR(40),
         FOREIGN KEY (owner) REFERENCES owners (id) ON DELETE CASCADE)`,
      ...firstIds.map(
        (
          first,
        ) => `INSERT INTO ${table} SELECT id + ${first}, 0, CRC32(id + ${first}) % ${OWNERS}, MD5(id + ${first})
          FROM numbers WHERE id < ${rowsEach - first}`,
      ),
    ]),
    // It comes last, since MySQL goes through all the children of an existing parent for each new one.
    'CREATE TABLE owners (id INT PRIMARY KEY)',
    'INSERT INTO owners SELECT id FROM numbers',
  ];
  await mysql.sql(statements, database);
  return { database, tables, rows: count * rowsEach };
}

/** Throws unless each step has done all of its work. */
async function measure(
  { mysql, kafka }: Route,
  subject: Subject,
  shared: boolean,
): Promise<Map<string, Cost>> {
  const { database, tables, rows } = subject;
  const [folder, name] = [temporaryFolder(), uniqueName('scale')];
  const settings: Settings = {
    output: shared ? name : `${name}.{table}`,
    PIPELINE_NAME: name,
    KAFKA_BROKERS: kafka.brokers.join(),
    MYSQL_HOST: `${mysql.host}:${mysql.port}`,
    MYSQL_USER: mysql.user,
    MYSQL_PASSWORD: mysql.password,
    MYSQL_DATABASE: database,
    MYSQL_TABLE: tables.length > 1 ? 't*' : tables[0],
    MYSQL_INITIAL_SNAPSHOT: true,
    MYSQL_STOP_AT: 'end',
    REPAIR_IGNORE: 'cascade',
  };
  const start = (args: string[], more?: Settings) =>
    new Instance([process.execPath, join(CHECKOUT, 'main.js'), ...args], folder, { ...settings, ...more });
  const costs = new Map<string, Cost>();

  async function step(name: string, instance: Instance): Promise<Instance> {
    const [sampler, fromMs] = [new Sampler(instance.process.pid!), Date.now()];
    await instance.ended(LONGEST_STEP_MS).finally(() => sampler.stop());
    const toMs = Date.now();
    const cpuMs = sampler.cpuMs(fromMs, toMs);
    costs.set(name, {
      seconds: (toMs - fromMs) / 1000,
      cpu_seconds: cpuMs / 1000,
      peak_mb: sampler.peakMb(),
    });
    console.log(`  ${name} of ${rows} rows in ${tables.length} table(s): ${describe(costs.get(name)!)}`);
    return instance.exits(0);
  }

  const logged = ({ lines }: Instance, wanted: string) => lines.filter(({ msg }) => msg === wanted);
  await step('snapshot', start([]));
  await mysql.sql(
    tables.map((table) => `UPDATE ${table} SET revision = revision + 1 WHERE id = 1`),
    database,
  );
  await step('restart', start([]));
  const verified = JSON.parse((await step('verify', start(['verify', '--json']))).stdout) as {
    tables: { verdict: string; rows: number }[];
  };
  mustCount(
    'rows that verify found equal',
    verified.tables.filter(({ verdict }) => verdict === 'equal'),
    rows,
  );
  await start(['repair']).exits(0);
  const repairs = logged(await step('repair', start([])), 'repair completed');
  mustCount(
    'rows that a repair found equal',
    repairs.filter(({ published, deleted }) => !published && !deleted),
    rows,
  );
  const copying = {
    output: `${name}-copy`,
    PIPELINE_NAME: `${name}-copy`,
    STATE_DIR: 'copy',
    MYSQL_INITIAL_SNAPSHOT: false,
    REPAIR_IGNORE: undefined,
  };
  const filled = logged(await step('copy', start([], copying)), 'copy filled').length;
  if (filled !== tables.length) throw new Error(`${filled} copies were filled, not ${tables.length}`);
  await rm(folder, { recursive: true });
  return costs;
}

function mustCount(what: string, reports: Record<string, unknown>[], expected: number): void {
  const count = reports.reduce((sum, { rows }) => sum + Number(rows), 0);
  if (count !== expected) throw new Error(`There are ${count} ${what}, not ${expected}`);
}

function readOptions() {
  try {
    const { values } = parseArgs({
      options: {
        only: { type: 'string', default: 'rows,tables,shared' },
        rows: { type: 'string', default: '10000000' },
        tables: { type: 'string', default: '5000' },
      },
    });
    const [only, rows, tables] = [values.only.split(','), Number(values.rows), Number(values.tables)];
    if (!only.every((name) => ['rows', 'tables', 'shared'].includes(name)))
      throw new Error('--only names no run.');
    if (!(rows >= 10_000 && tables >= 20)) throw new Error('The least sizes are 10000 rows and 20 tables.');
    return { only, rows, tables };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { only, rows, tables } = readOptions();
await run('npm', ['run', '-s', 'build:main'], { cwd: CHECKOUT });
const servers = await startServers(false);
try {
  let many: Subject[] | undefined;
  const tenthAndWhole = async (create: (share: number) => Promise<Subject>) => [
    await create(0.1),
    await create(1),
  ];
  for (const name of only) {
    const [tenth, whole] =
      name === 'rows'
        ? await tenthAndWhole((share) => createTables(servers, 1, Math.round(share * rows)))
        : (many ??= await tenthAndWhole((share) =>
            createTables(servers, Math.round(share * tables), ROWS_PER_TABLE),
          ));
    const small = await measure(servers, tenth, name !== 'tables');
    for (const [step, large] of await measure(servers, whole, name !== 'tables')) {
      const growth = (figure: keyof Cost) => large[figure] / small.get(step)![figure];
      const figures = {
        time_growth: growth('seconds'),
        cpu_growth: growth('cpu_seconds'),
        memory_growth: growth('peak_mb'),
      };
      console.log(`${name} ${step}: ${describe({ ...large, ...figures })}`);
    }
  }
} finally {
  await servers.stop();
}
