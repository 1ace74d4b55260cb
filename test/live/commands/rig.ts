import type { TestContext } from 'vitest';
import type { Pipeline, Settings } from '../../support/pipeline.js';
import { concurrentPipeline, PETS } from '../../support/test-pipeline.js';

/** A pipeline on the table of pets, for a test that runs beside others. */
export async function petsPipeline(context: TestContext, settings: Settings = {}): Promise<Pipeline> {
  const pipeline = await concurrentPipeline(context, settings);
  await pipeline.sql(PETS);
  return pipeline;
}

/** What the command prints with `--json`. */
export async function report(pipeline: Pipeline, args: string[], settings: Settings = {}, exit = 0) {
  return JSON.parse((await pipeline.start(settings, [...args, '--json']).exits(exit)).stdout);
}

/** The last line of a command that must exit 2. */
export async function refusal(pipeline: Pipeline, args: string[], settings: Settings = {}) {
  return JSON.parse((await pipeline.start(settings, args).exits(2)).lastLine);
}
