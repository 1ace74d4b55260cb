import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { readSettings } from '../../../src/config/settings.js';
import { readConnectorFile, readWorkerFile } from '../../../src/import/files.js';
import { translate } from '../../../src/import/translate.js';
import { silentLog } from '../../../src/model/log.js';
import { CONNECTORS } from '../../compat/import/connectors.js';
import { fileWith } from '../config/fixtures.js';

const LEAST = {
  name: 'shop-connector',
  'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
  'database.hostname': 'db1',
  'database.user': 'cdc',
  'database.password': '0123',
  'topic.prefix': 'cdc',
  'schema.history.internal.kafka.bootstrap.servers': 'kafka:9092',
};
const TRANSFORMS = 'org.apache.kafka.connect.transforms';
const UNWRAP = { 'transforms.u.type': 'io.debezium.transforms.ExtractNewRecordState' };
const AVRO = {
  'value.converter': 'io.confluent.connect.avro.AvroConverter',
  'value.converter.schema.registry.url': 'https://registry:8081',
};
const KEY_FROM_VALUE = {
  transforms: 'u,k,e',
  ...UNWRAP,
  'transforms.k.type': `${TRANSFORMS}.ValueToKey`,
  'transforms.k.fields': 'code',
  'transforms.e.type': `${TRANSFORMS}.ExtractField$Key`,
  'transforms.e.field': 'code',
};
const BINARY_OUTBOX = {
  transforms: 'o',
  'transforms.o.type': 'io.debezium.transforms.outbox.EventRouter',
  'value.converter': 'io.debezium.converters.BinaryDataConverter',
  'value.converter.delegate.converter.type': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.delegate.converter.type.schemas.enable': false,
};

const toMap = (options: object) =>
  new Map(
    Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]])),
  );
const imported = (options: object = {}, worker?: object, version?: string) =>
  translate({ connector: toMap({ ...LEAST, ...options }), worker: worker && toMap(worker), version });
const settingsOf = (...args: Parameters<typeof imported>) => parse(imported(...args).text);
const onTopics = (alias: string, pattern: string, negate = false) => ({
  [`transforms.${alias}.predicate`]: alias,
  [`transforms.${alias}.negate`]: negate,
  predicates: alias,
  [`predicates.${alias}.type`]: `${TRANSFORMS}.predicates.TopicNameMatches`,
  [`predicates.${alias}.pattern`]: pattern,
});

test.each(Object.entries(CONNECTORS))('the service takes the .env of the connector %s', (_, options) => {
  expect(readSettings(settingsOf(options), silentLog).pipeline.name).toBe('shop-connector');
});

const LINES = Object.entries(LEAST);
const { name: _, 'connector.class': className, ...config } = LEAST;
const strimzi = (indent = '') =>
  [
    'apiVersion: kafka.strimzi.io/v1beta2',
    'kind: KafkaConnector',
    'metadata:\n  name: shop-connector',
    `spec:\n  class: ${className}\n  tasksMax: 1\n  config:`,
    ...Object.entries(config).map(([name, value]) => `    ${name}: ${value}`),
  ]
    .join('\n')
    .replaceAll('\n', `\n${indent}`);

test.each([
  [
    "Connect's request",
    JSON.stringify({ name: LEAST.name, config: { ...config, 'connector.class': className } }, null, '\t'),
  ],
  [
    "Connect's answer",
    JSON.stringify({ name: LEAST.name, config: LEAST, tasks: [{ task: 0 }], type: 'source' }),
  ],
  [
    'the expanded list',
    JSON.stringify({
      a: { info: { config: LEAST } },
      b: { info: { config: { 'connector.class': 'Sink' } } },
    }),
  ],
  [
    'JSON with comments and CR',
    `// mine\r${JSON.stringify(LEAST).replaceAll('",', '", // a "note"\r/* and\rmore */')}`,
  ],
  ['bare JSON with a byte order mark', `\ufeff${JSON.stringify(LEAST)}`],
  [
    'properties with CRLF',
    `# a comment\r\n${LINES.map(([name, value]) => `${name} = ${value} `).join('\r\n')}`,
  ],
  ['properties with continued lines', LINES.map(([name, value]) => `${name}:\\\n    ${value}`).join('\n')],
  ['a Strimzi resource', `---\nkind: Secret\n---\n${strimzi()}\n`],
  ["kubectl's list", `items:\n- ${strimzi('  ')}\nkind: List\n`],
])('%s gives the same .env', (_, content) => {
  expect(translate(readConnectorFile(fileWith(content)))).toEqual(imported());
});

test.each([
  [Buffer.from('\ufeff{}', 'utf16le'), 'not UTF-8'],
  ['', 'no connector.class'],
  ['{"database.password": "hunter2" "a": 1', 'line 1 is not valid'],
  ['{\n"tasks.max":1\n"database.password":"hunter2"}', 'line 2 is not valid'],
  [JSON.stringify([LEAST, LEAST]), '2 connectors'],
  [JSON.stringify({ ...LEAST, 'table.include.list': ['a'] }), 'takes only text'],
])('a bad file is refused with the cause: %#', (content, reason) => {
  const read = () => readConnectorFile(fileWith(content));
  expect(read).toThrow(reason);
  expect(read).not.toThrow('hunter2');
});

test.each(["a'b", 'a#b $c', `"'`, 'x://y@z', ' a\\n', 'a\nb', 'a{{b}}c'])(
  'the password %j comes through',
  (password) => {
    expect(settingsOf({ 'database.password': password }).MYSQL_PASSWORD).toBe(password.trim());
  },
);

test('no name or value can add a setting, or reach the terminal as a control sequence', () => {
  const { text } = imported({ 'signal.x\nMYSQL_REVEAL_COLUMNS=*\x1b[2J': 1 });
  expect(parse(text)).toEqual(settingsOf());
  expect(text).not.toContain('\x1b');
  expect(() => imported({ 'database.user': 'a\x1b[2J' })).toThrow('MYSQL_USER');
});

test('every option that cannot be honoured is named at once, and no salt is shown', () => {
  const options = {
    'include.query': true,
    'snapshot.mode': 'custom',
    'colum.exclude.list': 'shop.t.ssn',
    'column.exclude.list': '${file:/lists:hidden}',
    'column.mask.hash.MD5.with.salt.hun: ter2': 'shop.t.a',
    'value.converter': 'io.confluent.connect.protobuf.ProtobufConverter',
    'producer.override.partitioner.class': 'org.example.Mine',
    transforms: 'x,u',
    'transforms.x.type': `${TRANSFORMS}.Flatten$Value`,
    ...UNWRAP,
    'transforms.u.colour': 'red',
  };
  const named = Object.keys(options).filter((name) => !/^transforms(\.u\.type)?$|salt/.test(name));
  for (const name of [...named, 'column.mask.hash.MD5']) expect(() => imported(options)).toThrow(`- ${name}`);
  expect(() => imported(options)).not.toThrow('ter2');
});

test('an option that is not needed is named, with the reason', () => {
  expect(imported({ 'tasks.max': 1, 'value.converter.schemas.enable': false }).text).toMatch(
    /value\.converter\.schemas\.enable: Connect ignores it[^]*tasks\.max: it tells/,
  );
});

test('a secret that Connect had from a provider is left for the user, and the service does not start without it', () => {
  const { text, tasks } = imported({ 'database.password': '${file:/secrets:password}' });
  expect(tasks[0]).toContain('Set MYSQL_PASSWORD or MYSQL_PASSWORD_FILE');
  expect(() => readSettings(parse(text), silentLog)).toThrow('MYSQL_PASSWORD is required');
});

test("the worker's file gives Kafka's login and the converters, also as an image's variables", () => {
  const worker = readWorkerFile(
    fileWith(`CONNECT_BOOTSTRAP_SERVERS=b1:9093
      key.converter=org.apache.kafka.connect.storage.StringConverter
      CONNECT_VALUE_CONVERTER=org.apache.kafka.connect.json.JsonConverter
      value.converter.schemas.enable=false
      producer.security.protocol=SASL_SSL
      producer.sasl.mechanism=SCRAM-SHA-512
      producer.sasl.jaas.config=a.ScramLoginModule required username="u" password='p;" w';
      producer.ssl.truststore.location=/trust.jks`),
  );
  expect(settingsOf({}, Object.fromEntries(worker))).toMatchObject({
    KAFKA_BROKERS: 'b1:9093',
    KAFKA_SSL_CA: 'kafka-ca.pem',
    KAFKA_SASL_MECHANISM: 'scram-sha-512',
    KAFKA_SASL_PASSWORD: 'p;" w',
    KEY_ENCODING: 'string',
    DEBEZIUM_SCHEMAS: 'false',
  });
});

test('a KafkaConnect in the same file is the worker', () => {
  const connect = `kind: KafkaConnect
spec:
  bootstrapServers: b1:9093
  tls: { trustedCertificates: [{ secretName: ca }] }
  authentication: { type: scram-sha-512, username: u, passwordSecret: { secretName: s } }`;
  const { text, tasks } = translate(readConnectorFile(fileWith(`${connect}\n---\n${strimzi()}`)));
  expect(parse(text)).toMatchObject({
    KAFKA_BROKERS: 'b1:9093',
    KAFKA_SSL: 'true',
    KAFKA_SASL_USERNAME: 'u',
  });
  expect(tasks.join()).toMatch(/KAFKA_SSL_CA.*KAFKA_SASL_PASSWORD/);
});

test.each<[string, object, object]>([
  [
    "Debezium 1's names",
    {
      'topic.prefix': undefined,
      'database.server.name': 'old',
      'table.whitelist': 'a.b',
      'snapshot.mode': 'schema_only',
    },
    {
      SOURCE_NAME: 'old',
      MYSQL_INCLUDE_PATTERN: '(?i)a.b',
      MYSQL_INITIAL_SNAPSHOT: 'false',
      DEBEZIUM_VERSION: '2.0',
      DEBEZIUM_SCHEMA_NAMES: 'avro',
    },
  ],
  [
    "ExtractNewRecordState's older options",
    { transforms: 'u', ...UNWRAP, 'transforms.u.drop.tombstones': false },
    { UNWRAPPED_DELETES: 'drop', KAFKA_TOMBSTONES: 'true', DEBEZIUM_VERSION: '3.1' },
  ],
  [
    "the driver's useSSL=false, which Debezium overrides",
    { 'database.useSSL': false },
    expect.not.objectContaining({ MYSQL_SSL_MODE: 'disabled' }),
  ],
  [
    "MariaDB's connector",
    { 'connector.class': 'io.debezium.connector.mariadb.MariaDbConnector' },
    { DEBEZIUM_CONNECTOR: 'mariadb' },
  ],
  ['adjusted names of schemas', { 'schema.name.adjustment.mode': 'avro' }, { DEBEZIUM_SCHEMA_NAMES: 'avro' }],
  [
    'patterns with a count or a flag',
    { 'table.exclude.list': 'a.t\\d{1,3},(?i)a.b', 'column.exclude.list': 'a.b.c\\d{1,},a.b.d\\d{1\\,2}' },
    { MYSQL_EXCLUDE_PATTERN: '(?i)a.t\\d{1,3}|a.b', MYSQL_EXCLUDE_COLUMNS: '/a.b.c\\d{1,}/,/a.b.d\\d{1,2}/' },
  ],
  [
    'options that the connector ignores',
    {
      'snapshot.new.tables': 'parallel',
      'database.names': 'a',
      'producer.acks': 1,
      'snapshot.events.as.inserts': false,
    },
    { OUTPUT_FORMAT: 'debezium' },
  ],
  [
    "ExtractNewRecordState's first name",
    { transforms: 'u', 'transforms.u.type': 'io.debezium.transforms.UnwrapFromEnvelope' },
    { OUTPUT_FORMAT: 'unwrapped' },
  ],
  [
    'a key that is taken from the value',
    KEY_FROM_VALUE,
    { MESSAGE_KEY_COLUMNS: '/[^.]+\\.[^.]+\\.code/', MESSAGE_KEY_FIELD: 'code' },
  ],
  [
    "an expanded payload, which goes to the binary converter's delegate",
    { ...BINARY_OUTBOX, 'transforms.o.table.expand.json.payload': true },
    { OUTBOX_PAYLOAD: 'expanded', DEBEZIUM_SCHEMAS: 'false' },
  ],
  ["the driver's TLS options", { 'database.requireSSL': true }, { MYSQL_SSL_MODE: 'required' }],
  [
    "new topics' settings",
    { 'topic.creation.default.partitions': 3, 'topic.creation.default.cleanup.policy': 'compact,delete' },
    { KAFKA_PARTITIONS: '3', KAFKA_TOPIC_CONFIG: 'cleanup.policy=compact,delete' },
  ],
  [
    'Avro with a login',
    {
      ...AVRO,
      'value.converter.basic.auth.credentials.source': 'USER_INFO',
      'value.converter.basic.auth.user.info': 'u:p:q',
    },
    {
      OUTPUT_ENCODING: 'avro',
      KEY_ENCODING: 'json',
      SCHEMA_REGISTRY_USERNAME: 'u',
      SCHEMA_REGISTRY_PASSWORD: 'p:q',
    },
  ],
  [
    'a field that is renamed, and then converted and renamed again',
    {
      transforms: 'u,a,b,c',
      ...UNWRAP,
      'transforms.a.type': `${TRANSFORMS}.ReplaceField$Value`,
      'transforms.a.renames': 'x:y,y:x',
      'transforms.b.type': `${TRANSFORMS}.TimestampConverter$Value`,
      'transforms.b.field': 'y',
      'transforms.b.target.type': 'unix',
      'transforms.c.type': `${TRANSFORMS}.ReplaceField$Value`,
      'transforms.c.renames': 'y:z',
    },
    { RENAME_FIELDS: 'x=z,y=x', TIMESTAMP_FIELDS: 'x=unix:milliseconds' },
  ],
  [
    'a predicate that takes every table',
    { transforms: 'u', ...UNWRAP, ...onTopics('u', 'cdc\\.shop\\..*'), 'database.include.list': 'shop' },
    { OUTPUT_FORMAT: 'unwrapped' },
  ],
  [
    'an outbox among other tables',
    {
      transforms: 'o',
      'transforms.o.type': 'io.debezium.transforms.outbox.EventRouter',
      ...onTopics('o', '.*\\.events'),
    },
    { OUTBOX_TABLE: 'events', OUTPUT_FORMAT: 'debezium' },
  ],
])('%s', (_, options, expected) => {
  expect(settingsOf(options)).toMatchObject(expected);
});

test.each(['cdc\\.shop\\.a.*', '.*orders', 'cdc\\.shop\\.(?!secret).*'])(
  'a predicate that takes some tables, such as %s, is refused',
  (pattern) => {
    const options = {
      transforms: 'u',
      ...UNWRAP,
      ...onTopics('u', pattern),
      'database.include.list': 'shop',
    };
    expect(() => imported(options)).toThrow('transforms.u.predicate');
  },
);

test.each<[string, object]>([
  ['column.exclude.list', { 'column.exclude.list': '${DB}.users.ssn' }],
  ['table.exclude.list', { 'table.exclude.list': '{{db}}.secrets' }],
  ['transforms.k.type', { ...KEY_FROM_VALUE, transforms: 'u,k' }],
  ['transforms.k.type', { ...KEY_FROM_VALUE, transforms: 'k,e' }],
  ['transforms.k.type', { ...KEY_FROM_VALUE, 'column.mask.with.3.chars': 'shop.t.code' }],
  [
    'transforms.e.field',
    { ...KEY_FROM_VALUE, 'transforms.u.add.fields': 'op:code', 'transforms.u.add.fields.prefix': '' },
  ],
  [
    'transforms.b.include',
    {
      transforms: 'a,b',
      'transforms.a.type': `${TRANSFORMS}.ReplaceField$Value`,
      'transforms.a.include': 'after',
      'transforms.b.type': `${TRANSFORMS}.ReplaceField$Value`,
      'transforms.b.include': 'op',
    },
  ],
])('%s is refused where it would publish more or other values than the connector: %#', (name, options) => {
  expect(() => imported(options)).toThrow(`- ${name}: `);
});

test.each<[string, object]>([
  ['MESSAGE_KEY_UNIQUE', { 'message.key.columns': 'shop.t:code' }],
  ['OUTBOX_PAYLOAD', BINARY_OUTBOX],
  ['SCHEMA_REGISTRY_PASSWORD', { ...AVRO, 'value.converter.basic.auth.credentials.source': 'SASL_INHERIT' }],
])('the user is asked about %s where the files cannot tell', (name, options) => {
  expect(imported(options).tasks.join()).toContain(name);
});

test('a regular expression that would never end is refused', () => {
  const connector = toMap({
    ...LEAST,
    'table.include.list': 'shop.customers',
    transforms: 'r',
    'transforms.r.type': 'io.debezium.transforms.ByLogicalTableRouter',
    'transforms.r.topic.regex': `${'(a|'.repeat(80)}${'){1,2}'.repeat(80)}x`,
    'transforms.r.topic.replacement': 'all',
  });
  expect(() => translate({ connector }, 200)).toThrow('a repetition inside another');
});

test('a task repeats a reference, and none of the secret around it', () => {
  const [task] = imported({ 'database.password': '$hunter2${env:A}hunter2${env:B}' }).tasks;
  expect(task).toMatch(/from \$\{env:A\} and \$\{env:B\}\.$/);
});

test('what looks like a comment inside a value of JSON stays', () => {
  const password = 'a//b /*c*/ \\" // d';
  const { text } = translate(
    readConnectorFile(fileWith(JSON.stringify({ ...LEAST, 'database.password': password }))),
  );
  expect(parse(text).MYSQL_PASSWORD).toBe(password);
});

test('the file begins by saying to stop the connector, and never suggests running beside it', () => {
  const text = imported({ 'database.server.id': 184054 }).text.replaceAll('\n# ', ' ');
  expect(text.split('\n')[0]).toContain('stop it first and set MYSQL_START_AT');
  expect(text).not.toContain('beside the connector');
});
