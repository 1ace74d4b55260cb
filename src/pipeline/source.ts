import { type Log, silentLog } from '../model/log.js';
import type { State } from '../model/state.js';
import type { Sink } from '../runtime/sink.js';
import { StatefulSource } from '../runtime/stateful-source.js';
import type { Counters } from '../telemetry/counters.js';
import { mayBeInUse, readCheckpoint } from './checkpoint/record.js';
import type { Feed, Input } from './inputs/input.js';
import { runLoop } from './loop.js';
import { openPipeline, type PipelineDeps, rehearsePipeline } from './open.js';
import type { PipelineOptions } from './options.js';
import { isPurged, retryPolicy, type RunState } from './retry-policy.js';

/** Joins the loop to the supervisor, which calls `run` for each attempt, on the committed state. */
export class PipelineSource extends StatefulSource {
  readonly #options: PipelineOptions;
  readonly #input: Input;
  readonly #counters: Counters | undefined;
  #run: RunState = { firstStart: true, takeover: false };

  constructor(options: PipelineOptions, input: Input, log: Log, counters?: Counters) {
    super(log);
    this.#options = options;
    this.#input = input;
    this.#counters = counters;
  }

  protected async run(): Promise<void> {
    const { state, attempt, log, signal, wake } = this;
    const { sink } = attempt;
    const failure = this.#input.recordFailure?.(state);
    if (failure) {
      await this.flush();
      throw failure;
    }

    try {
      const feed = await this.#resume(state, log);
      const deps: PipelineDeps = {
        options: this.#options,
        run: this.#run,
        counters: this.#counters,
        produce: (message) => attempt.produce(message),
        state,
        sink,
        log,
        signal,
        wake,
      };
      await runLoop(await openPipeline(feed, deps), attempt, {
        commitIntervalMs: this.#options.commitIntervalMs,
        running: () => this.running,
        started: () => {
          const { takeover, blocked, awaitedRegistryAt } = this.#run;
          this.#run = { firstStart: false, takeover, blocked, awaitedRegistryAt };
          feed.started?.(sink);
        },
      });
      feed.finished?.();
    } catch (error) {
      throw this.#failed(error, state);
    }
  }

  protected override setup(): Promise<void> {
    return this.#input.connect(this.signal, this.answered);
  }

  protected override validateState(state: State): void {
    this.#input.validateState?.(state);
  }

  /** Tries the start on a copy of the state, so that wrong settings do not depose a healthy instance. */
  protected override async dryRun(state: State, sink: Sink): Promise<void> {
    // A failure that the state must record needs a real attempt.
    if (!this.#run.firstStart || !mayBeInUse(state) || this.#input.recordFailure?.(state)) return;
    try {
      await rehearsePipeline(await this.#resume(state, silentLog), {
        options: this.#options,
        run: this.#run,
        produce: () => undefined,
        state,
        sink,
        log: silentLog,
        signal: this.signal,
        wake: this.wake,
      });
    } catch (error) {
      // No healthy instance can be at a purged position, and ON_GAP may let the real attempt go on from there.
      if (!isPurged(error)) throw this.#failed(error, state);
    }
  }

  /** Another leader may get past whatever stopped this one, so that is forgotten. */
  protected override standingBy(): void {
    this.#run = { firstStart: this.#run.firstStart, takeover: true };
  }

  #resume(state: State, log: Log): Promise<Feed> {
    return this.#input.resume({ state, log, run: this.#run, signal: this.signal, wake: this.wake });
  }

  #failed(thrown: unknown, state: State): unknown {
    const maySkipGap = this.#options.onGap !== 'stop' && readCheckpoint(state) !== undefined;
    const { error, run } = retryPolicy(thrown, this.#run, maySkipGap);
    this.#run = run;
    return error;
  }
}
