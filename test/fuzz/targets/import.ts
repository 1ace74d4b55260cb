import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { stringify } from 'yaml';
import { SETTINGS } from '../../../src/config/settings-table.js';
import { readConnectorFile, readWorkerFile } from '../../../src/import/files.js';
import { translate } from '../../../src/import/translate.js';
import { printableLines } from '../../../src/model/printable.js';
import { CONNECTORS, OLDER_CONNECTORS } from '../../compat/import/connectors.js';
import { temporaryFolder } from '../../support/children.js';
import type { Random } from '../../support/random.js';
import { few, mutateBytes, mutateText, type Vocabulary } from '../mutate.js';
import type { Target } from '../target.js';

type Pairs = [name: string, value: string][];

const pairsOf = (options: object): Pairs =>
  Object.entries(options).map(([name, value]) => [name, `${value}`]);

const LOGIN = pairsOf({
  name: 'shop',
  'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
  'database.hostname': 'db1',
  'database.port': 3306,
  'database.user': 'cdc',
  'database.password': '${file:/secrets:password}',
  'database.ssl.mode': 'required',
  'topic.prefix': 'cdc',
  'topic.creation.default.partitions': 3,
  'schema.history.internal.kafka.bootstrap.servers': 'kafka:9092',
});
const WORKER = pairsOf({
  'bootstrap.servers': 'kafka:9092',
  'security.protocol': 'SASL_SSL',
  'sasl.mechanism': 'PLAIN',
  'sasl.jaas.config':
    'org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="p";',
  'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter': 'io.confluent.connect.avro.AvroConverter',
  'value.converter.schema.registry.url': 'https://registry:8081',
  'value.converter.basic.auth.user.info': 'u:p',
});
const CONFIGURATIONS = Object.values({ ...CONNECTORS, ...OLDER_CONNECTORS }).map(pairsOf);
const ALL_PAIRS = [...LOGIN, ...WORKER, ...CONFIGURATIONS.flat()];
const WORDS: Vocabulary = {
  scraps: [
    ...'"\'`\\,.:=#|*+?$&![]{}() \t\n\r\x1b',
    ...[
      '//',
      '/*',
      '*/',
      '${',
      '{{',
      '$1',
      '\\u00',
      '- ',
      '---\n',
      '&a ',
      '*a ',
      '<<: *a\n',
      '!!binary ',
      'null',
    ],
    // The names that every object has.
    ...['constructor', '__proto__', 'toString'],
  ],
  brackets: [
    ['[', ']'],
    ['{"config":', '}'],
    ['{"items":[', ']}'],
    ['(', ')'],
    ['(', '+)+'],
    ['(a|', '){1,2}'],
    ['${', '}'],
    ['&a [*a, ', ']'],
  ],
  samples: ALL_PAIRS.flat(),
};

const asProperties = (pairs: Pairs) =>
  pairs.map((pair) => pair.join('=').replaceAll('\\', '\\\\')).join('\n');
const asResource = (kind: string, pairs: Pairs, spec = {}) =>
  stringify(
    { kind, metadata: { name: 'shop' }, spec: { ...spec, config: Object.fromEntries(pairs) } },
    { lineWidth: 0 },
  );
const STRIMZI = {
  bootstrapServers: 'kafka:9092',
  tls: {},
  authentication: { type: 'scram-sha-512', username: 'u' },
};

/** Shorter than the command's own, so that it comes before the fuzzer's cap. */
const TIME_LIMIT_MS = 2000;

let folder: string | undefined;

/** Damages the options of real connectors and the files that hold them, and imports those. */
export const connector: Target<{ connector: string; worker?: string }> = {
  generate(random) {
    const own = mutatePairs([...LOGIN, ...random.pick(CONFIGURATIONS)], random);
    const ofWorker = mutatePairs(WORKER, random);
    const text = random.pick([
      () => asProperties(own),
      () => JSON.stringify({ name: 'shop', config: Object.fromEntries(own) }, null, 1),
      () => `${asResource('KafkaConnector', own)}---\n${asResource('KafkaConnect', ofWorker, STRIMZI)}`,
    ])();
    const bytes = Buffer.from(random.next() < 0.4 ? mutateText(text, WORDS, random) : text);
    return {
      connector: (random.next() < 0.1 ? mutateBytes(bytes, random) : bytes).toString('latin1'),
      worker: random.next() < 0.3 ? Buffer.from(asProperties(ofWorker)).toString('latin1') : undefined,
    };
  },

  run(input) {
    const saved = (bytes: string): string => {
      const path = join((folder ??= temporaryFolder()), 'configuration');
      writeFileSync(path, bytes, 'latin1');
      return path;
    };
    const file = readConnectorFile(saved(input.connector));
    const worker = input.worker === undefined ? file.worker : readWorkerFile(saved(input.worker));
    const { text } = translate({ connector: file.connector, worker }, TIME_LIMIT_MS);
    if (printableLines(text) !== text) throw new Error('The .env holds a control character');
    if (/\[native code\]|\[object Object\]/.test(text)) throw new Error('The .env holds a printed object');
    const stray = Object.keys(parse(text)).find((name) => !Object.hasOwn(SETTINGS, name));
    if (stray !== undefined) throw new Error(`The .env sets ${stray}, which is no setting`);
  },
};

function mutatePairs(sound: Pairs, random: Random): Pairs {
  const pairs = [...sound];
  for (let steps = few(random, 3) - random.int(0, 1); steps > 0; steps--) {
    const at = random.int(0, pairs.length - 1);
    const [name, value] = pairs[at];
    const replacement = random.pick<() => Pairs>([
      () => [],
      () => [pairs[at], ...random.pick(CONFIGURATIONS)],
      () => [[mutateText(name, WORDS, random), value]],
      () => [[name, random.pick([random.pick(ALL_PAIRS)[1], random.pick(WORDS.scraps)])]],
      () => [[name, mutateText(value, WORDS, random)]],
      () => [[name, mutateText(value, WORDS, random)]],
    ]);
    pairs.splice(at, 1, ...replacement());
  }
  return pairs;
}
