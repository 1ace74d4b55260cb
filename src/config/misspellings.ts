import { closest, distance } from 'fastest-levenshtein';
import type { Variables } from './environment.js';
import type { Report } from './report.js';
import { VARIABLE_NAMES } from './table.js';

/** What other tools call our settings. */
const OTHER_NAMES: Variables = {
  MYSQL_HOSTNAME: 'MYSQL_HOST',
  MYSQL_USERNAME: 'MYSQL_USER',
  MYSQL_PASS: 'MYSQL_PASSWORD',
  MYSQL_PWD: 'MYSQL_PASSWORD',
  MYSQL_DB: 'MYSQL_DATABASE',
  MYSQL_SSL: 'MYSQL_SSL_MODE',
  KAFKA_BOOTSTRAP_SERVERS: 'KAFKA_BROKERS',
  KAFKA_SECURITY_PROTOCOL: 'KAFKA_SSL and KAFKA_SASL_MECHANISM',
  KAFKA_SSL_CA_LOCATION: 'KAFKA_SSL_CA',
  KAFKA_COMPRESSION_TYPE: 'KAFKA_COMPRESSION',
  KAFKA_TOPIC: 'output',
  KAFKA_USERNAME: 'KAFKA_SASL_USERNAME',
  KAFKA_PASSWORD: 'KAFKA_SASL_PASSWORD',
};

/** Set by MySQL's own tools, though close to ours. */
const FOREIGN = ['MYSQL_HOME'];

/** Without their `MYSQL_`, these are still ours. A name such as SSL_KEY or PASSWORD could be anyone's. */
const TELLING = /^(EXCLUDE|MASK|INITIAL|SNAPSHOT|START|STOP)_/;

/** Warns of unknown names that are close to a setting's. Other programs' variables pass in silence. */
export function warnOfMisspellings(variables: Variables, report: Report): void {
  for (const [name, value] of Object.entries(variables)) {
    if (!value || VARIABLE_NAMES.includes(name) || FOREIGN.includes(name)) continue;
    const meant = guess(name.toUpperCase());
    if (meant)
      report.warn('setting-unknown', `${name} is not a setting, and is ignored. Did you mean ${meant}?`);
  }
}

function guess(name: string): string | undefined {
  const prefixed = /^(MYSQL|KAFKA)_/.test(name);
  const relatives = prefixed ? [name.replace(/_FILE$/, ''), name.replace(/^[A-Z]+_/, ''), `${name}_MS`] : [];
  if (TELLING.test(name)) relatives.push(`MYSQL_${name}`);
  const meant = OTHER_NAMES[name] ?? relatives.find((relative) => VARIABLE_NAMES.includes(relative));
  if (meant) return meant;
  // A name without our prefixes is most likely another program's, so it must be closer.
  const maxTypos = prefixed ? 2 + Math.floor(name.length / 20) : Math.floor(name.length / 12);
  const nearest = closest(name, VARIABLE_NAMES);
  return distance(name, nearest) <= maxTypos ? nearest : undefined;
}
