// Turns a Debezium connector's configuration into a `.env`. Each option is translated, named as not needed, or
// refused. The result is then read as the service would read it, so a bad value is refused here and not at a start.
import { runInNewContext } from 'node:vm';
import { readSettings } from '../config/settings.js';
import { Failure, isFailure } from '../model/errors.js';
import { silentLog } from '../model/log.js';
import { translateKeyColumns, translateOperations, translateSnapshot, translateTables } from './capture.js';
import { translateKafka, translateMySql } from './connections.js';
import { translateConverters, translateValues } from './converters.js';
import { EnvFile } from './env-file.js';
import { hasOlderUnwrapOptions } from './field-transforms.js';
import type { Properties } from './files.js';
import { Ledger, Options, simpleName } from './options.js';
import { translateTransforms } from './transforms.js';
import { settleTheRest } from './unneeded.js';

const NEWEST_VERSION = '3.7';
/** A translation takes milliseconds, but it runs the connector's regular expressions, which may never end. */
const TIME_LIMIT_MS = 10_000;
/** The settings of connections. They may wait for a task, or name files that are on another machine. */
const OF_CONNECTIONS =
  /^(MYSQL_(HOST|PORT|USER|PASSWORD|AUTH|SSL_)|KAFKA_(BROKERS|SSL|SASL_|OAUTH_)|SCHEMA_REGISTRY_(URL|USERNAME|PASSWORD|TOKEN|SSL_))/;

export interface ImportInput {
  readonly connector: Properties;
  readonly worker?: Properties;
  /** Such as `2.7`. By default it is guessed from the options' names. */
  readonly version?: string;
}

export interface Imported {
  /** The text of the `.env`. */
  readonly text: string;
  /** What the user must still do, which the text says too. */
  readonly tasks: readonly string[];
}

/** Throws one Failure that names every option that cannot be honoured. It connects to nothing. */
export function translate(input: ImportInput, timeLimitMs = TIME_LIMIT_MS): Imported {
  try {
    // Nothing else can interrupt a regular expression.
    return runInNewContext('run()', { run: () => translateAll(input) }, { timeout: timeLimitMs }) as Imported;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw refusedError([
      `Its options took over ${timeLimitMs / 1000} s to translate. Look for a regular expression with a repetition inside another`,
    ]);
  }
}

function translateAll(input: ImportInput): Imported {
  const ledger = new Ledger(input.connector);
  const workerLedger = input.worker && new Ledger(input.worker);
  const connector = new Options(ledger);
  const worker = workerLedger && new Options(workerLedger);
  const env = new EnvFile();

  const type = connector.text('connector.class') ?? '';
  if (!/^(MySql|MariaDb)(Connector)?$/.test(simpleName(type))) {
    throw refusedError([
      `connector.class: ${JSON.stringify(type)} is not Debezium's connector for MySQL or MariaDB`,
    ]);
  }
  if (simpleName(type).startsWith('MariaDb')) env.set('DEBEZIUM_CONNECTOR', 'mariadb');
  const version = translateVersion(input.version, connector, env);
  translateMySql(connector, env);
  translateKafka(connector, worker, env);
  translateRecords(connector, worker, version, env);
  settleTheRest(connector);

  const refusals = [
    ...[...ledger.refusals].map(([name, reason]) => `${withoutSalt(name)}: ${reason}`),
    ...[...(workerLedger?.refusals ?? [])].map(([name, reason]) => `${name}, of the worker: ${reason}`),
    ...env
      .unwritable()
      .map(
        (name) =>
          `${name}: its value has a control character or all three kinds of quote, which .env cannot hold`,
      ),
  ];
  if (refusals.length > 0) throw refusedError(refusals);
  checkSettings(env);
  const title = `Imported from the connector ${env.values.get('PIPELINE_NAME')}, as Debezium ${version} runs it. These settings write to the connector's topics, so stop it first and set MYSQL_START_AT to its offset, as docs/moving-from-debezium.md describes.`;
  return { text: env.render(title, ledger.unneeded), tasks: [...env.tasks.values()] };
}

function translateVersion(given: string | undefined, connector: Options, env: EnvFile): string {
  const named = given ?? /^\d+\.\d+/.exec(connector.raw('connector.plugin.version') ?? '')?.[0];
  const guess = !connector.has('topic.prefix')
    ? '1.9'
    : hasOlderUnwrapOptions(connector)
      ? '3.1'
      : NEWEST_VERSION;
  const version = named ?? guess;
  if (version.startsWith('1.'))
    env.differences.add("The records have the shape of Debezium 2.0's, whose schemas carry a version.");
  env.set('DEBEZIUM_VERSION', version.startsWith('1.') ? '2.0' : version);
  if (named === undefined) {
    env.differences.add(
      `If the connector's Debezium is not ${version}, import with --debezium and its version. Some types and defaults changed between versions.`,
    );
  }
  return version;
}

function translateRecords(
  connector: Options,
  worker: Options | undefined,
  version: string,
  env: EnvFile,
): void {
  const prefix = connector.text('topic.prefix', 'database.server.name') ?? '';
  if (!prefix) connector.refuse('topic.prefix', 'it is required');
  const delimiter = connector.text('topic.delimiter') ?? '.';
  const topicOf = (...parts: string[]): string => [prefix, ...parts].join(delimiter);
  env.set('PIPELINE_NAME', connector.text('name') ?? prefix);
  env.set('SOURCE_NAME', prefix);
  env.set('output', topicOf('{database}', '{table}'));
  env.set('TOPIC_ESCAPE', 'underscore');
  env.set('OUTPUT_FORMAT', 'debezium');
  env.set('INCLUDE_DDL', connector.flag('include.schema.changes', true));
  translateOtherTopics(connector, prefix, delimiter, env);

  const captured = translateTables(connector, env);
  translateKeyColumns(connector, env);
  translateSnapshot(connector, env);
  translateValues(connector, env);
  const truncates = translateOperations(connector, env);
  const { key, value } = translateConverters(connector, worker, version, env);
  const tombstonesPass = translateTransforms({ connector, env, captured, topicOf, value, version });
  env.set('KAFKA_TOMBSTONES', connector.flag('tombstones.on.delete', true) && tombstonesPass);

  if (/^(string|bytes)$/.test(value.encoding) && env.values.get('OUTBOX_TABLE') !== '*') {
    value.options.refuse('', "a row can be JSON or Avro. Only an outbox's payload is written as it is");
  }
  if (delimiter !== '.' && [key, value].some(({ encoding, schemas }) => schemas || encoding === 'avro')) {
    connector.refuse('topic.delimiter', 'with schemas, only a dot is supported');
  }
  if (
    env.values.get('ON_GAP') === 'repair' &&
    (env.values.has('OUTBOX_TABLE') || env.values.has('SKIP_OPERATIONS'))
  ) {
    env.set('ON_GAP', 'stop');
    env.differences.add(
      'A purged binlog stops the service, since an outbox or a topic with skipped operations cannot be repaired.',
    );
  }
  if (truncates && env.values.get('OUTPUT_FORMAT') === 'debezium') env.set('ON_TRUNCATE', 'publish');
  else
    env.differences.add(
      'The connector published nothing for a TRUNCATE. Here each row gets a delete. ON_TRUNCATE=warn turns that off.',
    );
  env.differences.add(
    'Rows that change with no row event, as by a cascade, a dropped partition or an ALTER, are published too.',
  );
  env.differences.add(
    "Where Debezium's value is wrong, ours stays right: a NULL is never replaced by its column's default, and a BIGINT " +
      'UNSIGNED never turns negative. docs/formats.md lists every difference.',
  );
}

function translateOtherTopics(connector: Options, prefix: string, delimiter: string, env: EnvFile): void {
  const transactions = connector.text('topic.transaction') ?? 'transaction';
  if (connector.flag('provide.transaction.metadata', false))
    env.set('TRANSACTION_TOPIC', prefix + delimiter + transactions);

  const intervalMs = connector.text('heartbeat.interval.ms') ?? '0';
  const heartbeats =
    connector.text('topic.heartbeat.prefix', 'heartbeat.topics.prefix') ?? '__debezium-heartbeat';
  const topic = connector.text('topic.heartbeat.name') ?? heartbeats + delimiter + prefix;
  if (intervalMs !== '0') {
    env.set('HEARTBEAT_TOPIC', topic);
    env.set('HEARTBEAT_INTERVAL_MS', intervalMs);
  }

  const created = connector.under('topic.creation.default.');
  // -1 asks for the broker's default.
  const count = (name: string): string[] => created.list(name).filter((value) => value !== '-1');
  env.set('KAFKA_PARTITIONS', count('partitions'));
  env.set('KAFKA_REPLICATION_FACTOR', count('replication.factor'));
  created.skip(/^(in|ex)clude$/, 'Connect ignores it');
  env.set(
    'KAFKA_TOPIC_CONFIG',
    created.unsettled().map((name) => `${name}=${created.text(name) ?? ''}`),
    ';',
  );
}

function checkSettings(env: EnvFile): void {
  const variables = Object.fromEntries([...env.values].filter(([name]) => !OF_CONNECTIONS.test(name)));
  const avro = [variables.OUTPUT_ENCODING, variables.KEY_ENCODING].includes('avro');
  try {
    readSettings({ ...variables, ...(avro && { SCHEMA_REGISTRY_URL: 'http://localhost' }) }, silentLog, {
      optional: ['login'],
    });
  } catch (error) {
    throw isFailure(error, 'setup')
      ? refusedError([`The settings that it gives are refused. ${error.message}`])
      : error;
  }
}

/** The name of a mask's option ends in its salt. */
function withoutSalt(name: string): string {
  return name.replace(/(\.salt\.).*/is, '$1…');
}

function refusedError(refusals: readonly string[]): Failure {
  const lines = refusals.map((line) => `- ${line.replace(/\.?$/, '.')}`);
  return new Failure(
    'setup',
    'import-refused',
    ['The connector cannot be imported as it is:', ...lines].join('\n'),
    'Change or remove these options in a copy of the file, and import that.',
  );
}
