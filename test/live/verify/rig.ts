import type { TableReport } from '../../../src/verify/report.js';
import type { Pipeline, Settings } from '../../support/pipeline.js';
import { connectProducer, createTopic, type TopicRecord } from '../../support/topic.js';

/** Runs `verify --json`, which must end with this exit code. */
export async function verify(
  pipeline: Pipeline,
  exitCode: number,
  args: string[] = [],
  settings: Settings = {},
): Promise<TableReport[]> {
  const run = pipeline.start(settings, ['verify', '--json', ...args]);
  await run.exits(exitCode).catch((error: Error) => {
    throw new Error(`${error.message}\n${run.stdout}`);
  });
  return JSON.parse(run.stdout).tables;
}

export function faultsOf({ faults }: TableReport): string[] {
  return faults.map(({ kind, key }) => `${kind} ${key}`).sort();
}

/** Writes the records to a new topic, and gives the settings with which that passes for the pipeline's. */
export async function forge(
  pipeline: Pipeline,
  records: TopicRecord[],
  partitions: number,
): Promise<Settings> {
  const topic = `${pipeline.topic}-forged`;
  await createTopic(pipeline.kafka, topic, partitions);
  const producer = await connectProducer(pipeline.kafka);
  try {
    await producer.send({
      topic,
      messages: records.map(({ key, value, partition }) => ({ key, value, partition })),
    });
  } finally {
    await producer.disconnect();
  }
  return { output: topic, PIPELINE_NAME: `${pipeline.topic}.${pipeline.database}.t` };
}
