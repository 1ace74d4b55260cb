import { readSettings, type ReadOptions, type Settings } from '../config/settings.js';
import { Failure } from '../core/failure.js';
import type { ServiceLog } from '../telemetry/log.js';

export interface Option {
  readonly type: 'boolean' | 'string';
  readonly short?: string;
  readonly help: string;
}

export const JSON_OPTION: Option = { type: 'boolean', help: 'Print the result as JSON' };

export interface Invocation {
  readonly options: Readonly<Partial<Record<string, string | boolean>>>;
  readonly operands: readonly string[];
  readonly log: ServiceLog;
  readonly version: string;
}

export interface Command {
  readonly name: string;
  /** As the usage line shows them, such as `FILE...`. Without this, the command takes none. */
  readonly operands?: string;
  /** One line, for the list of commands. */
  readonly summary: string;
  /** For the command's own `--help`. */
  readonly description: string;
  readonly options?: Readonly<Record<string, Option>>;
  /** Resolving means exit 0. A Failure becomes the last log line and its kind's exit code. */
  run(invocation: Invocation): Promise<void>;
}

export function usageFailure({ name }: Command, message: string): Failure {
  return new Failure('setup', 'usage-invalid', message, `See \`mysql-cdc ${name} --help\`.`);
}

/** Reads the environment and `.env`, and applies LOG_LEVEL. */
export function loadSettings(log: ServiceLog, optional?: ReadOptions['optional']): Settings {
  const settings = readSettings(process.env, log, { envFile: '.env', optional });
  log.setLevel(settings.logLevel);
  return settings;
}
