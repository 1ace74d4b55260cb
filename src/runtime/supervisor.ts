import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, isFailure, isNoAction } from '../model/errors.js';
import type { Log } from '../model/log.js';
import type { Monitor } from '../telemetry/monitor.js';
import type { Sink, Standby } from './sink.js';
import {
  type AttemptObserver,
  type Peer,
  runAttempt,
  standBy,
  type StatefulSource,
  stopSignal,
} from './stateful-source.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 3000;
/** After an attempt that lasted this long, the pauses start short again. */
const HEALTHY_MS = 5000;
/** How long a stop waits for the last commit. Well within the 30 s that Kubernetes gives. */
const STOP_GRACE_MS = 10_000;

export interface SuperviseOptions {
  /** How long it waits and retries before the first commit, in total. After that commit it retries for ever. */
  readonly startupTimeoutMs: number;
  /** With this, the source runs only while this instance leads, and stands by when it is deposed. */
  readonly standby?: Standby;
  readonly monitor?: Monitor;
}

/**
 * The retry loop, with a new sink and a new `run` for each attempt. Resolves when `run` returns or the source is
 * stopped. Rejects with the first failure that a retry cannot overcome.
 */
export function supervise(
  source: StatefulSource,
  newSink: () => Sink,
  options: SuperviseOptions,
): Promise<void> {
  return new Supervisor(source, newSink, options).run();
}

class Supervisor {
  #startupBudget: StartupBudget;
  #started = false;
  #pauseMs = FIRST_PAUSE_MS;
  #resumedMs = 0;
  #lastFailure: Failure | undefined;

  constructor(
    readonly source: StatefulSource,
    readonly newSink: () => Sink,
    readonly options: SuperviseOptions,
  ) {
    this.#startupBudget = new StartupBudget(options.startupTimeoutMs);
  }

  async run(): Promise<void> {
    const { standby, monitor } = this.options;
    while (this.source.running) {
      try {
        monitor?.attemptBegan(standby?.leading ?? true);
        if (standby && !standby.leading) await this.#standBy(standby);
        else return await this.#lead();
      } catch (error) {
        if (standby && isFailure(error, 'deposed')) standby.stepDown(error.message);
        else if (!isFailure(error, 'retry')) throw this.#final(error);
        else {
          if (this.source.running) await this.#pause(error);
          if (!this.source.running) this.#warnUncommitted(error);
        }
      }
    }
  }

  async #standBy(standby: Standby): Promise<void> {
    await this.#attempt((signal, observer) => this.source[standBy](standby, signal, observer));
    // The election may have waited for a dead member's session to end, which must not count against this start.
    this.#startupBudget = new StartupBudget(this.options.startupTimeoutMs);
  }

  async #lead(): Promise<void> {
    const sink = this.newSink();
    await this.#attempt((signal, observer) => {
      signal.addEventListener('abort', () => void sink.close());
      return this.source[runAttempt](sink, signal, observer);
    }).finally(() => sink.close());
  }

  async #attempt(work: (signal: AbortSignal, observer: AttemptObserver) => Promise<void>): Promise<void> {
    const { monitor } = this.options;
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);

    const giveUp = (): void => abort.abort();
    let startup: NodeJS.Timeout | undefined;
    let awaited: Peer = 'source';
    let graceMs = 0;
    let grace: NodeJS.Timeout | undefined;
    const onStop = (): void => void (grace = setTimeout(giveUp, graceMs));
    this.source[stopSignal].addEventListener('abort', onStop);
    try {
      await work(abort.signal, {
        awaiting: (peer) => {
          awaited = peer;
          clearTimeout(startup);
          this.#startupBudget.endWork();
          if (!this.#started) startup = setTimeout(giveUp, this.#startupBudget.leftMs);
        },
        answered: () => {
          clearTimeout(startup);
          this.#startupBudget.beginWork();
        },
        began: () => (graceMs = STOP_GRACE_MS),
        committed: (tookMs) => {
          this.#started = true;
          this.#lastFailure = undefined;
          monitor?.committed(tookMs);
        },
        standingBy: () => {
          this.#started = true;
          monitor?.standingBy();
        },
      });
    } catch (error) {
      this.#startupBudget.failWork();
      // An attempt that we aborted throws only the abort, so the last real failure is reported instead.
      throw abort.signal.aborted ? (this.#lastFailure ?? noAnswerError(awaited, error)) : error;
    } finally {
      this.source[stopSignal].removeEventListener('abort', onStop);
      clearTimeout(startup);
      clearTimeout(grace);
      abort.abort();
      monitor?.attemptEnded();
    }
  }

  /** A source's log takes any code, for the library's users. Here it takes only the listed ones. */
  get #log(): Log {
    return this.source.log;
  }

  /** The stop still counts as a success, since the last commit is consistent and nobody has to intervene. */
  #warnUncommitted({ code, message }: Failure): void {
    if (!this.#started || this.options.standby?.leading === false) return;
    this.#log.warn(
      { warning: 'stopped-uncommitted', code },
      `${message} The service stops without a last commit, and the next start does that work again.`,
    );
  }

  async #pause(failure: Failure): Promise<void> {
    const { code, message, remedy } = failure;
    this.#lastFailure = failure;
    // The pause is reset by time and not by a commit, because every attempt commits, even if a later step keeps
    // failing.
    if (performance.now() - this.#resumedMs > HEALTHY_MS) this.#pauseMs = FIRST_PAUSE_MS;
    if (!this.#started && this.#pauseMs >= this.#startupBudget.leftMs) {
      const gaveUp = `The service could not start within STARTUP_TIMEOUT_MS (${this.options.startupTimeoutMs}).`;
      throw new Failure('setup', code, `${message} ${gaveUp}`, lastRemedy(remedy));
    }
    this.options.monitor?.recovering(failure);
    this.#log.warn({ warning: 'recovering', code, remedy }, `${message} Trying again.`);
    await sleep(this.#pauseMs, undefined, { signal: this.source[stopSignal] }).catch(() => undefined);
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    this.#resumedMs = performance.now();
  }

  /** After the first commit, a missing prerequisite is reported as an obstacle, since the settings have worked. */
  #final(error: unknown): unknown {
    if (!this.#started || !isFailure(error, 'setup')) return error;
    return new Failure('obstacle', error.code, error.message, error.remedy);
  }
}

/** How much longer a start may wait for its peers. Time spent working does not count. */
class StartupBudget {
  #deadlineMs: number;
  #workingSinceMs: number | undefined;
  #failedAtWork = false;

  constructor(timeoutMs: number) {
    this.#deadlineMs = performance.now() + timeoutMs;
  }

  get leftMs(): number {
    return this.#deadlineMs - performance.now();
  }

  beginWork(): void {
    this.#workingSinceMs ??= performance.now();
  }

  endWork(): void {
    if (this.#workingSinceMs !== undefined) this.#deadlineMs += performance.now() - this.#workingSinceMs;
    this.#workingSinceMs = undefined;
  }

  /**
   * Only the first failed work is not counted. Otherwise a start that fails slowly would be retried for very long.
   */
  failWork(): void {
    if (this.#workingSinceMs === undefined) return;
    if (!this.#failedAtWork) this.endWork();
    this.#workingSinceMs = undefined;
    this.#failedAtWork = true;
  }
}

function noAnswerError(peer: Peer, cause: unknown): Failure {
  if (isFailure(cause, 'retry') && !isNoAction(cause.remedy)) return cause;
  const [name, settings] = peer === 'sink' ? ['Kafka', 'KAFKA_BROKERS'] : ['The source', 'its address'];
  const remedy = `Check ${settings}, and any firewall on the way.`;
  return new Failure('retry', 'no-answer', `${name} did not answer.`, remedy, { cause });
}

/** A remedy that relies on a retry does not apply when the start gives up. */
function lastRemedy(remedy: string): string {
  const first = isNoAction(remedy) ? 'Start again.' : remedy;
  return `${first} If a server only needs more time, raise STARTUP_TIMEOUT_MS.`;
}
