import { beforeAll, describe, test } from 'vitest';
import { type Case, runCase, runTogether } from '../support/cases.js';
import type { Kafka, MySql } from '../support/servers/index.js';

/** One test for each case. Those that neither stop nor warn share a pipeline, since each start is slow. */
export function caseTests(cases: Case[], servers: () => Promise<[MySql, Kafka]>): void {
  describe('in one pipeline of many tables', () => {
    const ordinary = cases.filter(({ expected }) => !expected);
    let check: (one: Case) => Promise<void>;
    beforeAll(async () => void (check = await runTogether(...(await servers()), ordinary)));
    for (const one of ordinary) test(`the case ${one.name} holds`, () => check(one));
  });

  describe.concurrent('in a pipeline of its own', () => {
    for (const one of cases.filter(({ expected }) => expected)) {
      test(`the case ${one.name} holds`, async () => runCase(...(await servers()), one));
    }
  });
}
