import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKOUT, run, temporaryFolder } from '../support/children.js';
import { findProgram } from '../support/servers/cache.js';

test('with no way to start servers, the demo replays its binlog and says what to install', async () => {
  const PATH = temporaryFolder();
  for (const name of ['sh', 'sleep', 'rm']) await symlink(findProgram(name)!, join(PATH, name));
  const env = { PATH, XDG_CACHE_HOME: temporaryFolder(), TEST_SERVERS: 'native' };
  const { stdout } = await run(process.execPath, ['--import=tsx', 'demo/main.ts'], { cwd: CHECKOUT, env });
  expect(stdout).toMatch(/not the live demo[^]*"kind":"delete"[^]*install micromamba/);
});
