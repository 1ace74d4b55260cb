import type { Json } from '../../model/state.js';
import type { PipelineRequest } from '../../runtime/sink.js';
import type { Client } from '../client/client.js';
import { Coordinator } from '../producer/coordinator.js';
import { Producer } from '../producer/producer.js';
import type { Claim } from './claim.js';
import { Predecessor } from './predecessor.js';
import { type CacheFolder, StateCache } from './state-cache.js';
import { encodeRecord, type PlacedRecord, StateTopic } from './state-topic.js';
import { Tombstones } from './tombstones.js';

/** A long read is saved this often, so that it need not start over after a failure or a restart. */
const SAVE_MS = 1000;
const LONG_POLL_MS = 5000;
/**
 * The pause between polls. Each of our commits ends a poll, so a busy pipeline would otherwise fetch for each one.
 */
const POLL_PAUSE_MS = 100;

export interface Recovered {
  readonly topic: StateTopic;
  readonly cache: StateCache;
  readonly producer: Producer;
  readonly tombstones: Tombstones;
  /** The offset after the barrier. */
  readonly barrierEnd: number;
}

export interface Follower {
  readonly topic: StateTopic;
  readonly cache: StateCache;
  /** Brings the cache up to that offset. `notice` sees each record first, and may throw. */
  readonly catchUp: (to: number, notice: (record: PlacedRecord) => void) => Promise<void>;
}

/**
 * Takes the pipeline over and reads its committed state, in this order: check, claim, fence, commit a barrier, read
 * up to the barrier. The first read only serves the check and shortens the second.
 * @param approve Sees the best-known state before the claim, and may throw.
 * @param answered Called when Kafka has answered, before the state is read.
 */
export async function recover(
  client: Client,
  folder: CacheFolder,
  claim: Claim,
  approve: (state: ReadonlyMap<string, Json>) => Promise<void>,
  answered?: () => void,
): Promise<Recovered> {
  const { topic, cache, catchUp } = await follow(client, folder, claim);
  answered?.();
  const notice = (record: PlacedRecord): void => claim.notice(record);
  await catchUp(await topic.offset('stable'), notice);
  await approve(cache.state);
  const coordinator = new Coordinator(client);
  await coordinator.find();

  const { transactionalId } = client.options;
  const predecessor = new Predecessor(client, topic, cache.transactionalId);
  if (!claim.made) await predecessor.checkFenceable();
  await claim.assert(topic, transactionalId);
  await predecessor.fence();
  const producer = new Producer(client, coordinator, await coordinator.initProducer(), topic.topic);

  // Once a commit of our own can be read, every earlier transaction in the topic is decided and has been read too.
  producer.writeState(...encodeRecord({ type: 'barrier', transactionalId }));
  const afterBarrier = await producer.commit();
  const warning = setTimeout(warnHeldUp, client.timeouts.heldUpWarningMs, client);
  await catchUp(afterBarrier, notice).finally(() => clearTimeout(warning));
  await claim.check(topic, afterBarrier);
  await cache.saveRecovered();
  const tombstones = await Tombstones.open(topic, cache, afterBarrier);
  return { topic, cache, producer, tombstones, barrierEnd: afterBarrier };
}

/**
 * Follows the state topic for requests past `after`, and for later claims. It ends only by throwing.
 * @param caughtUp Called, perhaps repeatedly, once the requests that recovery has seen are delivered.
 */
export async function watchStateTopic(
  client: Client,
  { topic, cache }: Recovered,
  claim: Claim,
  after: number,
  deliver: (request: PipelineRequest) => void,
  caughtUp?: () => void,
): Promise<never> {
  const waiting = cache.lastRequest > after;
  const from = waiting ? Math.max(after + 1, await topic.offset('start')) : cache.scanned;
  const reader = topic.reader(from, 'non-transactional');
  for (;;) {
    if (!waiting || reader.position > cache.lastRequest) caughtUp?.();
    for (const stored of await reader.poll(LONG_POLL_MS)) {
      const record = topic.decode(stored);
      claim.notice(record);
      if (record.type !== 'request') continue;
      cache.take(record);
      if (record.offset > after) deliver({ offset: record.offset, body: record.body });
    }
    claim.advance(reader.position);
    if (reader.position < cache.scanned) continue;
    cache.scanned = reader.position;
    await client.sleep(POLL_PAUSE_MS);
  }
}

/** Loads the state folder, and checks that it is a copy of this state topic. It neither claims nor fences. */
export async function follow(client: Client, folder: CacheFolder, claim?: Claim): Promise<Follower> {
  const cache = await StateCache.load(folder, client.options.stateTopic);
  const known = cache.generation !== undefined || claim?.made;
  const topic = await (known ? findKnownTopic(client) : StateTopic.ensure(client));
  if (!topic) throw cache.topicLostError('does not exist');
  const start = await checkCacheMatches(topic, cache, claim?.checkedUpTo);

  const catchUp: Follower['catchUp'] = async (to, notice) => {
    let savedMs = performance.now();
    for await (const records of topic.read(Math.max(cache.position, start), to, 'committed')) {
      for (const record of records) {
        notice(record);
        cache.take(record);
      }
      const last = records.at(-1);
      if (!last || performance.now() - savedMs < SAVE_MS) continue;
      await cache.savePart(last.offset + 1);
      savedMs = performance.now();
    }
    cache.advance(to);
  };
  return { topic, cache, catchUp };
}

/**
 * With ZooKeeper, a broker that has just started learns of the other brokers first, and of the topics later. It has
 * learnt of them once it can name a transaction coordinator, so a topic is missing only if it still is then.
 */
async function findKnownTopic(client: Client): Promise<StateTopic | undefined> {
  const topic = await StateTopic.find(client);
  if (topic) return topic;
  await new Coordinator(client).find();
  return StateTopic.find(client);
}

/** Throws unless the topic holds all that the cache does and reaches `checkedUpTo`. Returns its first offset. */
export async function checkCacheMatches(
  topic: StateTopic,
  cache: StateCache,
  checkedUpTo = 0,
): Promise<number> {
  const [start, end] = await Promise.all([topic.offset('start'), topic.offset('end')]);
  if (!(await holdsGeneration(topic, cache.generation, start, end)))
    throw cache.topicLostError('has another generation id');
  if (end < Math.max(cache.offset, checkedUpTo)) throw cache.topicLostError('has lost its last records');
  return start;
}

/** Reads uncommitted records, since an open transaction may hide the generation. It lies near the topic's start. */
async function holdsGeneration(
  topic: StateTopic,
  id: string | undefined,
  start: number,
  end: number,
): Promise<boolean> {
  if (id === undefined) return true;
  for await (const records of topic.reader(start, 'uncommitted').until(end)) {
    for (const stored of records) {
      const record = topic.decode(stored);
      if (record.type === 'generation' && record.id === id) return true;
    }
  }
  return false;
}

function warnHeldUp({ log, options }: Client): void {
  log.warn(
    { warning: 'state-topic-held-up', topic: options.stateTopic },
    "Recovery is still reading the state topic. Another producer's open transaction there holds it up until that ends; kafka-transactions.sh lists them.",
  );
}
