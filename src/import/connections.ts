// Translates how the connector reaches MySQL and Kafka.
import type { EnvFile } from './env-file.js';
import { isReference, type Options } from './options.js';

const SSL_MODES = ['disabled', 'preferred', 'required', 'verify_ca', 'verify_identity'] as const;
/** MariaDB's connector has its driver's names for the modes. */
const MARIADB_SSL_MODES: Readonly<Partial<Record<string, string>>> = {
  disable: 'disabled',
  trust: 'required',
  'verify-ca': 'verify_ca',
  'verify-full': 'verify_identity',
};
const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;
const PROTOCOLS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'] as const;
const MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'AWS_MSK_IAM'] as const;
/** The lookbehind keeps the search linear in a long word. */
const JAAS_OPTION = /(?<![\w.])([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))/g;
/** A connector's own options for its producer, and those for its schema history under their two names. */
const OVERRIDE = 'producer.override.';
const HISTORIES = ['schema.history.internal.', 'database.history.'];

type TlsSide = 'MYSQL' | 'KAFKA' | 'SCHEMA_REGISTRY';

export function translateMySql(connector: Options, env: EnvFile): void {
  const database = connector.under('database.');
  for (const [name, setting] of [
    ['hostname', 'MYSQL_HOST'],
    ['user', 'MYSQL_USER'],
  ] as const) {
    if (!database.has(name)) database.refuse(name, 'it is required');
    env.setOrAsk(setting, database.raw(name));
  }
  env.setOrAsk('MYSQL_PORT', database.raw('port') || undefined);

  const plugins = ['database.', 'driver.'].map((prefix) => connector.under(prefix).raw('wrapperPlugins'));
  if (plugins.some((list) => list?.split(',').some((plugin) => plugin.trim() === 'iam'))) {
    env.set('MYSQL_AUTH', 'aws_iam');
    database.skip(/^(password|ssl\.mode)$/, 'an IAM login needs no password, and always verifies the server');
    env.tasks.set('MYSQL_SSL_CA', "Set MYSQL_SSL_CA to the path of RDS's certificate bundle.");
  } else {
    env.setOrAsk('MYSQL_PASSWORD', database.raw('password') ?? '');
    const mode = database.choice(
      'ssl.mode',
      [...SSL_MODES, ...Object.keys(MARIADB_SSL_MODES)],
      legacySslMode(database),
    );
    const ours = MARIADB_SSL_MODES[mode] ?? mode;
    if (ours !== 'preferred') env.set('MYSQL_SSL_MODE', ours);
    if (ours.startsWith('verify_') && (database.has('ssl.truststore') || ours === 'verify_ca')) {
      askForPem(env, 'MYSQL', 'CA', database.raw('ssl.truststore') ?? "Java's own trust store");
    }
  }
  if (database.has('ssl.keystore')) askForClientPem(env, 'MYSQL', database.raw('ssl.keystore'));
  database.skip(
    /^ssl\.(trust|key)store/,
    'certificates are PEM files here, and only the modes that verify read an issuer',
  );
}

/** The JDBC driver's own options, which the connector passes on. They must not end up weaker. */
function legacySslMode(database: Options): string {
  const [use, require, verify] = ['useSSL', 'requireSSL', 'verifyServerCertificate'].map((name) =>
    database.flag(name, name === 'useSSL'),
  );
  // Debezium gives the driver a mode of its own, which wins over useSSL=false, so that must not turn TLS off.
  const fallback = use && verify ? 'verify_ca' : use && require ? 'required' : 'preferred';
  return database.choice('sslMode', SSL_MODES, fallback);
}

/**
 * Connect builds a connector's producer from the worker's `producer.*` and the connector's overrides. Without the
 * worker's file, the schema history's producer is the best sign of how Kafka is reached.
 */
export function translateKafka(connector: Options, worker: Options | undefined, env: EnvFile): void {
  const layers = [connector.under(OVERRIDE), ...(worker ? [worker.under('producer.'), worker] : [])];
  if (!worker)
    layers.push(
      ...HISTORIES.flatMap((prefix) => [
        connector.under(`${prefix}producer.`),
        connector.under(`${prefix}kafka.`),
      ]),
    );
  const find = (name: string): Options => layers.find((layer) => layer.has(name)) ?? layers[0];

  const brokers = find('bootstrap.servers').raw('bootstrap.servers');
  if (brokers) env.setOrAsk('KAFKA_BROKERS', brokers);
  else env.tasks.set('KAFKA_BROKERS', "Set KAFKA_BROKERS and Kafka's login, or import with --worker.");
  if (find('compression.type').has('compression.type')) {
    env.set('KAFKA_COMPRESSION', find('compression.type').choice('compression.type', COMPRESSIONS, 'lz4'));
  }

  const protocol = find('security.protocol').choice('security.protocol', PROTOCOLS, 'PLAINTEXT');
  if (protocol.endsWith('SSL')) {
    env.set('KAFKA_SSL', true);
    translateStores((name) => find(name).raw(name), 'KAFKA', env);
    const check = 'ssl.endpoint.identification.algorithm';
    if (layers.some((layer) => layer.raw(check) === '')) {
      env.differences.add(
        "The connector did not check the brokers' host names. Here their certificates must name them.",
      );
    }
  }
  if (protocol.startsWith('SASL')) translateSasl(find, env);

  for (const producer of layers.slice(0, worker ? 2 : 1)) {
    for (const name of producer.unsettled(/^(partitioner\.(class|ignore\.keys)|interceptor\.classes)$/)) {
      const value = producer.raw(name);
      if (value && !/(^false|\.DefaultPartitioner|\.MonitoringProducerInterceptor)$/.test(value)) {
        producer.refuse(
          name,
          "no Java class can be loaded, and a record's partition follows from its key as in Kafka's own producer",
        );
      }
    }
  }
  connector
    .under(OVERRIDE)
    .skip(/^/, "the service has a producer of its own, which takes a topic's size limit from the broker");
}

function translateSasl(find: (name: string) => Options, env: EnvFile): void {
  const owner = find('sasl.mechanism');
  if (!owner.has('sasl.mechanism'))
    return owner.refuse('sasl.mechanism', 'its default, Kerberos, is not supported');
  const mechanism = owner.choice('sasl.mechanism', MECHANISMS, 'PLAIN');
  const raw = (name: string): string | undefined => find(name).raw(name);
  const jaas = raw('sasl.jaas.config') ?? '${sasl.jaas.config:a JAAS file}';
  const entries = [...jaas.matchAll(JAAS_OPTION)].map(([, name, ...forms]) => {
    const value = forms.find((form: string | undefined) => form !== undefined) ?? '';
    return [name, value.replace(/\\(.)/g, '$1')] as const;
  });
  const option = (name: string): string | undefined =>
    entries.length === 0 && isReference(jaas) ? jaas : entries.find(([each]) => each === name)?.[1];

  if (mechanism === 'AWS_MSK_IAM' || raw('sasl.login.callback.handler.class')?.includes('.msk.')) {
    env.set('KAFKA_SASL_MECHANISM', 'aws_iam');
    const identity = entries.find(([name]) => name === 'awsRoleArn' || name === 'awsProfileName');
    if (identity) env.tasks.set('AWS_REGION', `Run the service with the AWS identity ${identity[1]}.`);
  } else if (mechanism === 'OAUTHBEARER') {
    const grant = 'sasl.oauthbearer.client.credentials.client';
    env.set('KAFKA_SASL_MECHANISM', 'oauthbearer');
    env.setOrAsk('KAFKA_OAUTH_TOKEN_URL', raw('sasl.oauthbearer.token.endpoint.url'));
    env.setOrAsk('KAFKA_OAUTH_CLIENT_ID', raw(`${grant}.id`) ?? option('clientId'));
    env.setOrAsk('KAFKA_OAUTH_CLIENT_SECRET', raw(`${grant}.secret`) ?? option('clientSecret'));
    env.setOrAsk('KAFKA_OAUTH_SCOPE', raw('sasl.oauthbearer.scope') ?? option('scope'));
    const extensions = entries.filter(([name]) => name.startsWith('extension_'));
    env.set(
      'KAFKA_OAUTH_EXTENSIONS',
      extensions.map(([name, value]) => `${name.slice('extension_'.length)}=${value}`),
    );
  } else {
    env.set('KAFKA_SASL_MECHANISM', mechanism.toLowerCase());
    env.setOrAsk('KAFKA_SASL_USERNAME', option('username'));
    env.setOrAsk('KAFKA_SASL_PASSWORD', option('password'));
  }
}

/** Kafka's clients and the schema registry's have the same options for their key stores. */
export function translateStores(
  raw: (name: string) => string | undefined,
  side: TlsSide,
  env: EnvFile,
): void {
  // A properties file joins the lines of a PEM text, which Java accepts and OpenSSL does not.
  const pem = (name: string): string | undefined =>
    raw(name)
      ?.replace(/\s*(-----[A-Z ]+-----)\s*/g, '\n$1\n')
      .trim();
  const [trustStore, keyStore] = [raw('ssl.truststore.location'), raw('ssl.keystore.location')];
  env.setOrAsk(`${side}_SSL_CA`, pem('ssl.truststore.certificates'));
  env.setOrAsk(`${side}_SSL_CERT`, pem('ssl.keystore.certificate.chain'));
  env.setOrAsk(`${side}_SSL_KEY`, pem('ssl.keystore.key'));
  if (trustStore && raw('ssl.truststore.type')?.toUpperCase() === 'PEM')
    env.setOrAsk(`${side}_SSL_CA`, trustStore);
  else if (trustStore) askForPem(env, side, 'CA', trustStore);
  if (keyStore) askForClientPem(env, side, keyStore);
}

function askForClientPem(env: EnvFile, side: TlsSide, store = ''): void {
  askForPem(env, side, 'CERT', store);
  askForPem(env, side, 'KEY', store);
}

/** The setting names a file that is not there yet, so the service cannot start with less protection by mistake. */
function askForPem(env: EnvFile, side: TlsSide, part: 'CA' | 'CERT' | 'KEY', store: string): void {
  const name = `${side}_SSL_${part}` as const;
  const file = `${side}-${part}.pem`.toLowerCase().replace('_', '-');
  const how = {
    CA: `the certificates of ${store}, as \`keytool -list -rfc\` prints them,`,
    CERT: `the client certificate of ${store} as PEM`,
    KEY: `the key of ${store} as PEM, with no passphrase,`,
  };
  env.set(name, file);
  env.tasks.set(name, `Write ${how[part]} to ${file}.`);
}
