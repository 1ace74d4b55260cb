// Reads the files in which Kafka Connect's users keep a configuration: Connect's JSON, Java properties, and
// Strimzi's resources. Each becomes the flat options that Connect itself works with.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { parseLines } from 'dot-properties';
import type * as Yaml from 'yaml';
import { Failure, messageOf } from '../model/errors.js';

export type Properties = ReadonlyMap<string, string>;

export interface ConnectFile {
  readonly connector?: Properties;
  /** A Strimzi file may hold the connector's `KafkaConnect` too. */
  readonly worker?: Properties;
}

type Mapping = Readonly<Record<string, unknown>>;

const MAX_FILE_BYTES = 1024 * 1024;
const STANDARD_INPUT = 0;
const JSON_START = /^\s*[{[]/;
const STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"|(?<!:)\/\/.*|\/\*[^]*?\*\//g;
const KUBERNETES_KIND = /^(?:- | {0,2})kind *: *["']?\w+["']?\s*(?:#.*)?$/m;
/** Confluent's and Debezium's images take a worker's options as variables, such as CONNECT_KEY_CONVERTER. */
const IMAGE_VARIABLE = /^(?:CONNECT_)?([A-Z][A-Z0-9_]*)$/;
const STRIMZI_MECHANISMS: Readonly<Record<string, string>> = { oauth: 'OAUTHBEARER' };

/** The connector of a file, and its worker if the file holds one. `-` is standard input. */
export function readConnectorFile(path: string): ConnectFile & { connector: Properties } {
  const { connector, worker } = parseFile(path);
  if (connector?.has('connector.class')) return { connector, worker };
  throw fileError(path, 'it has no connector.class');
}

export function readWorkerFile(path: string): Properties {
  const { connector: flat, worker = flat } = parseFile(path);
  if (!worker || worker.has('connector.class')) throw fileError(path, "it is not a worker's configuration");
  return new Map(
    [...worker].map(([name, value]) => [
      IMAGE_VARIABLE.exec(name)?.[1].toLowerCase().replaceAll('_', '.') ?? name,
      value,
    ]),
  );
}

function parseFile(path: string): ConnectFile {
  try {
    const bytes = readFileSync(path === '-' ? STANDARD_INPUT : path);
    if (bytes.length > MAX_FILE_BYTES) throw new Error('it is larger than 1 MiB');
    return parseText(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const notUtf8 = (error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
    throw fileError(path, notUtf8 ? 'it is not UTF-8 text' : messageOf(error));
  }
}

export function parseText(saved: string): ConnectFile {
  if (saved.includes('\0')) throw new Error('it is not UTF-8 text');
  const text = saved.replace(/\r\n?/g, '\n');
  // YAML would join such a comment to the name of the next option.
  const bare = text.replace(STRING_OR_COMMENT, (match) =>
    match.startsWith('"') ? match : match.replace(/.+/g, ''),
  );
  const isJson = JSON_START.test(bare);
  if (!isJson && !KUBERNETES_KIND.test(text)) {
    // A line that is no pair is a comment, or empty.
    const pairs = parseLines(text).filter((line) => Array.isArray(line));
    return { connector: new Map(pairs.map(([name, value]) => [name, value])) };
  }
  const documents = parseDocuments(isJson ? bare : text, isJson).flatMap(unwrapLists);
  const connectors = documents
    .filter(({ kind }) => kind === undefined || kind === 'KafkaConnector')
    .map(connectorOf);
  const ofMySql = connectors.filter((each) => /mysql|mariadb/i.test(each.get('connector.class') ?? ''));
  if (ofMySql.length > 1)
    throw new Error(`it holds ${ofMySql.length} connectors, and one can be imported at a time`);
  const worker = documents.find(({ kind }) => kind === 'KafkaConnect');
  return { connector: ofMySql.at(0) ?? connectors.at(0), worker: worker && strimziWorker(worker) };
}

/** JSON is YAML too. Every value is read as text, so a password such as 0123 or 1e5 stays as it was typed. */
function parseDocuments(text: string, isJson: boolean): unknown[] {
  // The parser is loaded only here, so that the service does not pay for it at each start.
  const { parseAllDocuments, visit } = createRequire(import.meta.url)('yaml') as typeof Yaml;
  const lineAt = (offset?: number): number => text.slice(0, offset).split('\n').length;
  return parseAllDocuments(text, {
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    uniqueKeys: false,
    // It would quote the line for each error in it, which takes long in a long line.
    prettyErrors: false,
  }).map((document): unknown => {
    const error = document.errors.at(0);
    // The parser's message may quote a password.
    if (error) throw new Error(`line ${lineAt(error.pos[0])} is not valid JSON or YAML (${error.code})`);
    visit(document, {
      // After a number with no comma, YAML would take the next option for more of that value.
      Scalar(_, { type, source = '', range }) {
        if (isJson && type === 'PLAIN' && source.includes('"'))
          throw new Error(`line ${lineAt(range?.[0])} is not valid JSON`);
      },
    });
    return document.toJS() as unknown;
  });
}

/** Takes apart an array, `kubectl get`'s list, and the answer to Connect's `GET /connectors?expand=info`. */
function unwrapLists(document: unknown): Mapping[] {
  if (Array.isArray(document)) return document.flatMap(unwrapLists);
  const mapping = mappingOf(document);
  if (Array.isArray(mapping.items)) return mapping.items.flatMap(unwrapLists);
  const expanded = Object.values(mapping).flatMap((entry) => mappingOf(entry).info ?? []);
  if (expanded.length > 0) return expanded.map(mappingOf);
  return Object.keys(mapping).length > 0 ? [mapping] : [];
}

function connectorOf(document: Mapping): Properties {
  if (document.kind === 'KafkaConnector') {
    const spec = mappingOf(document.spec);
    const { name } = mappingOf(document.metadata);
    return flatten({ name, 'connector.class': spec.class, ...mappingOf(spec.config) });
  }
  return flatten(document.config ? { name: document.name, ...mappingOf(document.config) } : document);
}

/** Strimzi keeps certificates and passwords in Secrets, which are written here as Connect's own references. */
function strimziWorker(resource: Mapping): Properties {
  const spec = mappingOf(resource.spec);
  const login = flatten({ ...mappingOf(spec.authentication), config: undefined }, true);
  const type = login.get('type');
  const sasl = type !== undefined && type !== 'tls';
  const secret = '${strimzi:its Secret}';
  const trusted = mappingOf(spec.tls).trustedCertificates;
  return flatten({
    'bootstrap.servers': spec.bootstrapServers,
    'security.protocol': `${sasl ? 'SASL_' : ''}${spec.tls === undefined ? 'PLAINTEXT' : 'SSL'}`,
    ...(Array.isArray(trusted) && trusted.length > 0 && { 'ssl.truststore.certificates': secret }),
    ...(type === 'tls' && { 'ssl.keystore.certificate.chain': secret, 'ssl.keystore.key': secret }),
    ...(sasl && {
      'sasl.mechanism': STRIMZI_MECHANISMS[type] ?? type,
      'sasl.oauthbearer.token.endpoint.url': login.get('tokenEndpointUri'),
      'sasl.jaas.config': `username=${JSON.stringify(login.get('username') ?? secret)} password="${secret}" clientId=${JSON.stringify(login.get('clientId') ?? secret)} clientSecret="${secret}"`,
    }),
    ...mappingOf(spec.config),
    ...mappingOf(mappingOf(spec.authentication).config),
  });
}

function mappingOf(value: unknown): Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Mapping) : {};
}

function flatten(options: Mapping, skipNested = false): Properties {
  const properties = new Map<string, string>();
  for (const [name, value] of Object.entries(options)) {
    if (typeof value === 'string') properties.set(name, value);
    else if (value !== undefined && value !== null && !skipNested) {
      throw new Error(
        `the value of ${JSON.stringify(name)} is a list or an object, and Connect takes only text`,
      );
    }
  }
  return properties;
}

function fileError(path: string, reason: string): Failure {
  return new Failure(
    'setup',
    'import-file-invalid',
    `${JSON.stringify(path)} cannot be imported: ${reason}.`,
    "Give Connect's JSON, as from `curl $CONNECT/connectors/NAME`, a properties file, or a Strimzi resource, in UTF-8.",
  );
}
