import { setFlagsFromString } from 'node:v8';
import { MySqlCdcSource } from '../capture/mysql-cdc-source.js';
import { deliver } from '../library/deliver.js';
import { serve } from '../telemetry/http.js';
import { loadSettings, type Command } from './command.js';
import { stopOnSignal } from './signals.js';

/**
 * V8 counts passing buffers towards the heap's growth. With a heap as small as ours it would collect all of it
 * several times a second, for up to a quarter of the CPU. This is the most growth that it ever allows by itself.
 */
const HEAP_GROWTH = '--heap-growing-percent=300';

export const run: Command = {
  name: 'run',
  summary: 'Publish the snapshot and the changes (the default)',
  description: `Publishes the captured tables until SIGTERM, SIGINT or MYSQL_STOP_AT, resuming from the last commit.

It needs MYSQL_HOST, MYSQL_USER, MYSQL_PASSWORD, MYSQL_DATABASE, MYSQL_TABLE and output (the topic,
or - for standard output), from the environment or from .env. \`mysql-cdc spec\` lists every setting.`,

  async run({ log, version }) {
    setFlagsFromString(HEAP_GROWTH);
    const settings = loadSettings(log);
    const { capture, http } = settings;
    const { pipeline } = capture;
    const source = new MySqlCdcSource(capture, log);
    log.onWarning((warning) => source.monitor.warned(warning));
    stopOnSignal(() => source.stop(), log);
    log.info({ pipeline, version }, `Starting the pipeline ${pipeline}.`);
    if (http) {
      await serve(http, source.monitor, { pipeline, version });
      log.info({ ...http }, 'Serving /healthz, /readyz, /status and /metrics.');
    }

    await deliver(source, settings, source.monitor);
    log.info({ code: 'stopped', pipeline }, 'Stopped. The next start resumes from the last commit.');
  },
};
