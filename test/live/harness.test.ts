import { createConnection } from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { Proxy } from '../support/proxy.js';
import { uniqueName } from '../support/random.js';
import { sharedKafka, sharedMySql } from '../support/servers/index.js';
import { readTable } from '../support/table.js';
import { connectProducer, createTopic, readTopic } from '../support/topic.js';
import { waitFor } from '../support/wait.js';
import { CounterTable } from '../support/writers.js';

test('the topic reader shows committed records, and no aborted or open ones', async () => {
  const kafka = await sharedKafka();
  const topic = uniqueName('reader');
  await createTopic(kafka, topic);
  const producer = await connectProducer(kafka, topic);
  onTestFinished(() => producer.disconnect());
  async function send(value: string) {
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: [{ value }] });
    return transaction;
  }
  const values = async (markerWaitMs: number) =>
    (await readTopic(kafka, topic, markerWaitMs)).map(({ value }) => value);

  await (await send('first')).commit();
  await (await send('aborted')).abort();
  await (await send('second')).commit();
  const open = await send('last');
  expect(await values(0)).toEqual(['first', 'second']);
  await open.commit();
  expect(await values(60_000)).toEqual(['first', 'second', 'last']);
});

test('the proxy forwards, swallows a reply, and then closes the connection that lost it', async () => {
  const mysql = await sharedMySql();
  const proxy = await Proxy.start(mysql);
  onTestFinished(() => proxy.close());
  const { host, port } = proxy;
  const login = { user: 'root', password: mysql.rootPassword, allowPublicKeyRetrieval: true };
  const connection = await createConnection({ host, port, ...login, database: await mysql.createDatabase() });
  connection.on('error', () => {});
  proxy.delay(5);
  expect((await connection.query('SELECT 1 AS one'))[0]).toEqual([{ one: 1 }]);

  proxy.blackhole('down');
  const before = proxy.bytes.down;
  const unanswered = connection.query('SELECT 2').catch((error) => error.code);
  await waitFor('the reply to be dropped', () => proxy.dropped.down > 0);
  proxy.restore();
  expect(await unanswered).toBe('PROTOCOL_CONNECTION_LOST');
  expect(proxy.bytes.down).toBe(before);
});

test('writers change a table with a text key', async () => {
  const mysql = await sharedMySql();
  const database = await mysql.createDatabase();
  const counters = await CounterTable.create({ mysql, database }, { rows: 100, key: 'text' });
  await counters.underWriters((writers) => waitFor('commits', () => writers.commits >= 30));
  expect((await readTable(mysql, database, 't')).rows.some(({ n }) => Number(n) > 0)).toBe(true);
});
