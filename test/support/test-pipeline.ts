import { onTestFinished, type TestContext } from 'vitest';
import { createPipeline, type Pipeline, type Settings } from './pipeline.js';
import { sharedKafka, sharedMySql, type Kafka, type MySql } from './servers/index.js';

export const PETS = [
  'CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20))',
  "INSERT INTO t VALUES (1, 'Rex'), (2, 'Max')",
];

/** A pipeline whose processes end with the test. By default it is on the shared servers. */
export async function testPipeline(settings: Settings = {}, mysql?: MySql, kafka?: Kafka): Promise<Pipeline> {
  const pipeline = await createPipeline(
    mysql ?? (await sharedMySql()),
    kafka ?? (await sharedKafka()),
    settings,
  );
  onTestFinished(() => pipeline.close());
  return pipeline;
}

/** The same for `test.concurrent`, where only the context knows which test is asking. */
export async function concurrentPipeline(context: TestContext, settings: Settings = {}): Promise<Pipeline> {
  const pipeline = await createPipeline(await sharedMySql(), await sharedKafka(), settings);
  context.onTestFinished(() => pipeline.close());
  return pipeline;
}

export async function kindsOf(pipeline: Pipeline): Promise<string[]> {
  return (await pipeline.events()).map(({ kind }) => kind);
}
