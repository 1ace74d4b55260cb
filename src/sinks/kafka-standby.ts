import { type Client, withClient } from '../kafka/client/client.js';
import { Election } from '../kafka/election/election.js';
import type { KafkaOptions } from '../kafka/options.js';
import { Coordinator } from '../kafka/producer/coordinator.js';
import { followCopies } from '../kafka/state/changelog.js';
import { Claim } from '../kafka/state/claim.js';
import { follow, type Follower } from '../kafka/state/recovery.js';
import type { PlacedRecord } from '../kafka/state/state-topic.js';
import type { Code } from '../model/codes.js';
import { Failure, noAction } from '../model/errors.js';
import type { Log } from '../model/log.js';
import { storedCopies } from '../runtime/copies/copies.js';
import type { Sink, Standby, StandbyObserver } from '../runtime/sink.js';
import type { StateFolder } from '../runtime/state-folder.js';
import { KafkaPipeline } from './kafka-sink.js';

/** An idle instance commits once a minute, so one that is silent for longer is gone. */
export const OUTSIDER_GONE_MS = 75_000;

/** One unbroken period as the leader. Each term has its own claim. */
interface Term {
  readonly pipeline: KafkaPipeline;
  readonly abort: AbortController;
}

/**
 * Runs a pipeline under leader election. The election only decides which instance should try. The claim and the
 * fencing keep the output right even while two instances believe that they lead.
 */
export class KafkaStandby implements Standby {
  readonly #election: Election;
  #term: Term | undefined;
  #unelectedOwner: UnelectedOwnerWatch | undefined;
  #announced: string | undefined;

  /** @param healthy If it returns false, the lead goes to another instance, provided that one is healthy. */
  constructor(
    private readonly options: KafkaOptions,
    private readonly folder: StateFolder,
    private readonly log: Log,
    healthy: () => boolean,
  ) {
    this.#election = new Election(options, log, { healthy, notLeading: (reason) => this.stepDown(reason) });
  }

  get leading(): boolean {
    return this.#term !== undefined;
  }

  /** Call it only while this instance leads. The sink fails when the term ends. */
  newSink(): Sink {
    if (!this.#term) throw new Error('A standby has no sink.');
    return this.#term.pipeline.newSink(this.#term.abort.signal);
  }

  async wait(signal: AbortSignal, observer: StandbyObserver): Promise<void> {
    await withClient(this.options, this.log, signal, (client) => this.#follow(client, observer));
    const abort = new AbortController();
    const claim = new Claim(async () => {
      if (!(await this.#election.askNow(abort.signal))) throw deposedError('Another instance was elected.');
    });
    this.#term = { abort, pipeline: new KafkaPipeline(this.options, this.folder, this.log, claim) };
    this.#announce('elected', 'Elected as the leader.');
  }

  stepDown(reason: string): void {
    if (!this.#term) return;
    this.#term.abort.abort(deposedError(reason));
    this.#term = undefined;
    this.#announced = undefined; // The next term is news, also if it follows at once.
    this.log.warn({ warning: 'lead-lost' }, `${reason} This instance stops publishing, and stands by.`);
  }

  /** Call it after the last commit. */
  leave(): Promise<void> {
    return this.#election.leave();
  }

  async #follow(client: Client, observer: StandbyObserver): Promise<void> {
    const follower = await follow(client, this.folder);
    observer.answered();
    const { topic, cache } = follower;
    const unelectedOwner = (this.#unelectedOwner ??= new UnelectedOwnerWatch(
      await topic.offset('end'),
      this.options.transactionalId,
    ));
    const catchUp = async (): Promise<void> =>
      follower.catchUp(await topic.offset('stable'), (record) => unelectedOwner.notice(record));
    let saved = cache.offset;
    await catchUp();
    observer.validateState(cache.state);
    await new Coordinator(client).find();
    // It runs beside the election, in which a long read would make this instance miss its turn.
    followCopies(
      client,
      () => this.folder.openCopies(),
      () => storedCopies(cache.state),
    ).catch((error: unknown) => client.close(error));

    for (;;) {
      if (cache.offset > saved || cache.partial) await cache.saveRecovered();
      saved = cache.offset;
      const elected = await this.#election.ask(client.signal);
      if (elected && !(await hasUnelectedOwner(follower, unelectedOwner))) return unelectedOwner.forget();
      observer.standingBy();
      if (elected) {
        const message = `Standing by: an instance without HIGH_AVAILABILITY, or with another KAFKA_TRANSACTIONAL_ID, has taken over, and keeps the pipeline until it has been silent for ${OUTSIDER_GONE_MS / 1000} s.`;
        this.#announce('standby-for-outsider', message);
      } else this.#announce('standby', 'Standing by: another instance leads.');
      await catchUp();
    }
  }

  #announce(code: Code, message: string): void {
    if (code !== this.#announced) this.log.info({ code, group: this.options.transactionalId }, message);
    this.#announced = code;
  }
}

/**
 * Watches for an instance that took the pipeline over outside this election: one without HIGH_AVAILABILITY, or with
 * another transactional id. The group cannot tell whether that instance is alive, so its commits are watched.
 */
export class UnelectedOwnerWatch {
  /** Claims before this offset are older than this instance, which therefore may take over. */
  #since: number;
  #heardMs: number | undefined;

  constructor(
    since: number,
    private readonly group: string,
  ) {
    this.#since = since;
  }

  get alive(): boolean {
    return this.#heardMs !== undefined && performance.now() - this.#heardMs < OUTSIDER_GONE_MS;
  }

  /** Takes the state topic's records. A claim may be shown twice, and ahead of the commits that precede it. */
  notice(record: PlacedRecord): void {
    if (record.offset < this.#since) return;
    if (record.type === 'claim') {
      this.#since = record.offset + 1;
      const ours = record.elected && (record.transactionalId ?? this.group) === this.group;
      this.#heardMs = ours ? undefined : performance.now();
    } else if (record.type === 'state' && this.#heardMs !== undefined) {
      this.#heardMs = performance.now();
    }
  }

  /** Call it when this instance is about to take over. */
  forget(): void {
    this.#heardMs = undefined;
  }
}

/** Reads to the end of the log, since an open transaction hides later claims from a read-committed reader. */
async function hasUnelectedOwner(
  { topic, cache }: Follower,
  unelectedOwner: UnelectedOwnerWatch,
): Promise<boolean> {
  for await (const records of topic.read(cache.position, await topic.offset('end'), 'non-transactional')) {
    for (const record of records) unelectedOwner.notice(record);
  }
  return unelectedOwner.alive;
}

function deposedError(reason: string): Failure {
  return new Failure('deposed', 'deposed', reason, noAction('this instance stands by'));
}
