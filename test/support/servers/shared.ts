import { MySql, type MySqlAddress } from './mysql.js';
import type { Kafka } from './native-kafka.js';
import type { Servers } from './pair.js';

// The global set-up tells the test processes, which inherit its environment, where the shared servers are.

export function share({ mysql: { host, port, profile }, kafka: { brokers } }: Servers): void {
  process.env.SHARED_TEST_MYSQL = JSON.stringify({ host, port, profile });
  process.env.SHARED_TEST_KAFKA = JSON.stringify({ brokers });
}

export async function sharedMySql(): Promise<MySql> {
  const address = process.env.SHARED_TEST_MYSQL;
  if (!address) throw new Error('Only tests in test/live and test/slow have a shared MySQL');
  return new MySql(JSON.parse(address) as MySqlAddress);
}

export async function sharedKafka(): Promise<Kafka> {
  const address = process.env.SHARED_TEST_KAFKA;
  if (!address) throw new Error('Only tests in test/live and test/slow have a shared broker');
  return JSON.parse(address) as Kafka;
}
