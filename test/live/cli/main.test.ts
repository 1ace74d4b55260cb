import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKOUT } from '../../support/children.js';
import type { Pipeline } from '../../support/pipeline.js';
import { freePort } from '../../support/servers/index.js';
import { testPipeline } from '../../support/test-pipeline.js';
import { waitFor } from '../../support/wait.js';

async function toStandardOutput(): Promise<Pipeline> {
  const pipeline = await testPipeline({ output: '-' });
  await pipeline.sql('CREATE TABLE t (id INT PRIMARY KEY)');
  return pipeline;
}

test('--version, --help and spec print and exit 0 even with wrong settings', async () => {
  const pipeline = await toStandardOutput();
  const [version, help, spec] = await Promise.all(
    [['--version'], ['run', '--help'], ['spec']].map((args) =>
      pipeline.start({ MYSQL_PORT: 'x' }, args).exits(0),
    ),
  );
  expect(readFileSync(join(CHECKOUT, 'package.json'), 'utf8')).toContain(
    `"version": "${version.stdout.trim()}"`,
  );
  expect(help.stdout).toContain('Usage: mysql-cdc run');
  expect(JSON.parse(spec.stdout)).toHaveProperty('properties.MYSQL_HOST');
  expect(version.log + help.log + spec.log).toBe('');
});

test('each wrong start exits 2 after one error line with a code and a remedy', async () => {
  const pipeline = await toStandardOutput();
  const starts = {
    'settings-invalid': { MYSQL_PORT: '33o6' },
    'mysql-login-refused': { MYSQL_PASSWORD: 'not-this-one' },
    'mysql-unreachable': { MYSQL_PORT: await freePort(), STARTUP_TIMEOUT_MS: '2s' },
    'table-missing': { MYSQL_TABLE: 'nowhere' },
  };
  const runs = Object.entries(starts).map(([code, settings]) => ({
    code,
    instance: pipeline.start({ ...settings, STATE_DIR: code }),
  }));
  for (const { code, instance } of runs) {
    await instance.exits(2);
    expect(JSON.parse(instance.lastLine)).toMatchObject({ level: 50, code, remedy: expect.any(String) });
    expect(instance.lines.filter(({ level }) => level === 50)).toHaveLength(1);
    expect(instance.log).not.toMatch(/stack|not-this-one|cdc-secret/);
  }
});

test('with settings from .env, standard output holds only events, and SIGINT exits 0', async () => {
  const pipeline = await toStandardOutput();
  writeFileSync(join(pipeline.folder, '.env'), 'MYSQL_TABLE=t\r\nMYSQL_COMPRESS=on\r\n');
  const instance = await pipeline.start({ MYSQL_TABLE: undefined }).streaming();
  await pipeline.sql('INSERT INTO t VALUES (7)');
  await waitFor('the event', () => instance.stdout.endsWith('\n'));
  await instance.signal('SIGINT').exits(0);
  expect(JSON.parse(instance.stdout)).toMatchObject({ columnvalues: [7] });
  expect(instance.lines).toHaveLength(instance.log.trimEnd().split('\n').length);
  expect(JSON.parse(instance.lastLine)).toMatchObject({
    code: 'stopped',
    pipeline: `-.${pipeline.database}.t`,
  });
});

test('a second signal exits at once', async () => {
  const instance = await (await toStandardOutput()).start().streaming();
  // While it is frozen, both signals become pending, so the clean stop cannot come between them.
  await instance.signal('SIGSTOP').signal('SIGTERM').signal('SIGINT').signal('SIGCONT').exits(1);
  expect(JSON.parse(instance.lastLine)).toMatchObject({ code: 'stop-forced' });
});
