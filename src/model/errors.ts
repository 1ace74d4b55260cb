import type { Code } from './codes.js';

const NO_ACTION = 'No action is needed';

/**
 * What follows from a failure:
 * - `retry`: the attempt ends and a new one recovers.
 * - `obstacle`: a person must act; nothing was lost.
 * - `setup`: a setting or a prerequisite is wrong.
 * - `deposed`: another instance took over.
 */
export type FailureKind = 'retry' | 'obstacle' | 'setup' | 'deposed';

/** The remedy of a failure that the next attempt gets over by itself. */
export function noAction(why?: string): string {
  return why ? `${NO_ACTION}: ${why}.` : `${NO_ACTION}.`;
}

export function isNoAction(remedy: string): boolean {
  return remedy.startsWith(NO_ACTION);
}

/** An error that the service foresees. Any other error is a bug of ours. */
export class Failure extends Error {
  override name = 'Failure';

  /**
   * @param message What happened, and where.
   * @param remedy What the person on call should do.
   */
  constructor(
    readonly kind: FailureKind,
    readonly code: Code,
    message: string,
    readonly remedy: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function isFailure(error: unknown, kind: FailureKind): error is Failure {
  return error instanceof Failure && error.kind === kind;
}

export function hasCode(error: unknown, ...codes: readonly Code[]): error is Failure {
  return error instanceof Failure && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
