import { createRequire } from 'node:module';
import { pino, type DestinationStream } from 'pino';
import type { PinoPretty } from 'pino-pretty';
import type { Log } from '../core/log.js';

export type LogLevel = 'debug' | 'info' | 'warn' | 'error';

export interface ServiceLog extends Log {
  setLevel(level: LogLevel): void;
  /** The listener hears the name of every later warning, also of those that the level hides. */
  onWarning(listener: (warning: string) => void): void;
}

const STANDARD_ERROR = 2;

/** JSON lines on standard error, or readable ones on a terminal. Written at once, so an exit loses none. */
export function createLog(destination: DestinationStream = standardError()): ServiceLog {
  const logger = pino({ timestamp: pino.stdTimeFunctions.isoTime }, destination);
  const listeners: ((warning: string) => void)[] = [];
  return {
    debug: (fields, message) => logger.debug(fields, message),
    info: (fields, message) => logger.info(fields, message),
    error: (fields, message) => logger.error(fields, message),
    warn(fields, message) {
      for (const listener of listeners) listener(fields.warning);
      logger.warn(fields, message);
    },
    setLevel(level) {
      logger.level = level;
    },
    onWarning(listener) {
      listeners.push(listener);
    },
  };
}

function standardError(): DestinationStream {
  if (!process.stderr.isTTY) return pino.destination({ dest: STANDARD_ERROR, sync: true });
  // Loading it would take a tenth of a service's start.
  const pretty = createRequire(import.meta.url)('pino-pretty') as typeof PinoPretty;
  return pretty({
    destination: STANDARD_ERROR,
    sync: true,
    singleLine: true,
    translateTime: 'SYS:HH:MM:ss',
    ignore: 'pid,hostname,remedy',
    messageFormat: ({ msg, remedy }) =>
      typeof remedy === 'string' ? `${String(msg)}\n${remedy}` : String(msg),
  });
}
