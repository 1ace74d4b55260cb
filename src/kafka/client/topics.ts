import { type CheckResult, throwOnFailedChecks } from '../../model/check-result.js';
import { Failure } from '../../model/errors.js';
import { BROKER_TIMEOUT_MS, type NewTopic } from '../protocol/apis.js';
import { check, ErrorCode, kafkaError, LEADER_ERRORS, onTopic } from '../protocol/errors.js';
import { errorName } from '../protocol/kafkajs.js';
import type { Client } from './client.js';

export interface Topic {
  readonly name: string;
  readonly partitions: number;
  readonly replicas: number;
  readonly minInSyncReplicas: number;
  readonly uncleanElection: boolean;
  /** `delete`, `compact` or both. */
  readonly cleanupPolicy: readonly string[];
  readonly maxMessageBytes: number;
  /** Each is negative for no limit. */
  readonly retentionMs: number;
  readonly retentionBytes: number;
}

export interface TopicPlan {
  /** By default, the broker's. */
  readonly partitions: number | undefined;
  readonly settings?: Readonly<Record<string, string>>;
  /** Each setting gets the first of its values that the broker accepts, or else is left out. */
  readonly tuning?: Readonly<Record<string, readonly string[]>>;
}

interface Proposal {
  /** False if it exists already. */
  readonly created: boolean;
  /** The settings that it was created with. */
  readonly configEntries: NewTopic['configEntries'];
  /** One warning for each setting that the broker refused. */
  readonly warnings: CheckResult[];
}

interface CreateResult {
  readonly errorCode: number;
  readonly errorMessage: string | null;
}

const UNCLEAN_ELECTION = 'unclean.leader.election.enable';
/** Settings for every topic that we create. Some hosts, such as Amazon MSK, allow unclean elections by default. */
const DURABLE = { [UNCLEAN_ELECTION]: ['false'] };
/** Kafka's default of 1 lets a lone replica acknowledge a commit, which is then lost with that broker. */
const TWO_IN_SYNC = { name: 'min.insync.replicas', value: '2' };

const TOPIC_RESOURCE = 2;
const DEFAULT_MAX_MESSAGE_BYTES = 1_000_000;
const CREATE_LATER: readonly number[] = [ErrorCode.notController, ErrorCode.requestTimedOut];
const SETTINGS_REFUSED: readonly number[] = [ErrorCode.invalidConfig, ErrorCode.policyViolation];
const CREATED: readonly number[] = [ErrorCode.none, ErrorCode.topicAlreadyExists];

export function outputTopicPlan({ options }: Client): TopicPlan {
  return { partitions: options.partitions, settings: options.topicConfig };
}

/** Gives undefined if there is no such topic. */
export async function findTopic(client: Client, name: string): Promise<Topic | undefined> {
  const [{ topicErrorCode }] = await client.metadata([name]);
  return topicErrorCode === ErrorCode.unknownTopicOrPartition ? undefined : describe(client, name);
}

/** Creates the topic if it is missing. It looks first, so that the Create ACL is needed only then. */
export async function ensureTopic(client: Client, name: string, plan: TopicPlan): Promise<Topic> {
  const topic = (await findTopic(client, name)) ?? (await create(client, name, plan));
  throwOnFailedChecks(checkDurability(topic), client.log);
  return topic;
}

export function checkDurability({
  name,
  replicas,
  minInSyncReplicas,
  uncleanElection,
}: Topic): CheckResult[] {
  const results: CheckResult[] = [];
  if (replicas > 1 && minInSyncReplicas <= 1) {
    const message = `Topic ${JSON.stringify(name)} has ${replicas} replicas but min.insync.replicas=${minInSyncReplicas}, so the loss of one broker can lose committed messages.`;
    const remedy = 'Set min.insync.replicas=2, with 3 replicas.';
    results.push({ level: 'warning', code: 'kafka-weak-min-isr', message, remedy });
  }
  if (uncleanElection) {
    const message = `Topic ${JSON.stringify(name)} has ${UNCLEAN_ELECTION}=true, so a replica that lacks committed messages can become its leader.`;
    const remedy = `Run kafka-configs.sh --bootstrap-server BROKER --alter --topic ${name} --add-config ${UNCLEAN_ELECTION}=false`;
    results.push({ level: 'warning', code: 'kafka-unclean-election', message, remedy });
  }
  return results;
}

/** Waits for a new topic to reach the broker that is asked. */
function describe(client: Client, name: string): Promise<Topic> {
  const configNames = [
    'cleanup.policy',
    'max.message.bytes',
    'min.insync.replicas',
    'retention.ms',
    'retention.bytes',
    UNCLEAN_ELECTION,
  ];
  return client.retry(LEADER_ERRORS, async () => {
    const [[{ topicErrorCode, partitionMetadata }], { resources }] = await Promise.all([
      client.metadata([name]),
      client.askAny((connection) =>
        connection.call('DescribeConfigs', { resources: [{ type: TOPIC_RESOURCE, name, configNames }] }),
      ),
    ]);
    // Write is what we will need, and it implies Describe.
    check(topicErrorCode, onTopic('Write', name));
    check(resources[0].errorCode, onTopic('DescribeConfigs', name));
    const settings = new Map(
      resources[0].configEntries.map((entry) => [entry.configName, entry.configValue]),
    );
    return {
      name,
      partitions: partitionMetadata.length,
      replicas: partitionMetadata[0].replicas.length,
      minInSyncReplicas: Number(settings.get('min.insync.replicas') ?? 1),
      uncleanElection: settings.get(UNCLEAN_ELECTION)?.trim().toLowerCase() === 'true',
      cleanupPolicy: (settings.get('cleanup.policy') ?? 'delete').split(',').map((word) => word.trim()),
      maxMessageBytes: Number(settings.get('max.message.bytes') ?? DEFAULT_MAX_MESSAGE_BYTES),
      retentionMs: Number(settings.get('retention.ms') ?? -1),
      retentionBytes: Number(settings.get('retention.bytes') ?? -1),
    };
  });
}

async function create(client: Client, name: string, plan: TopicPlan): Promise<Topic> {
  const { created, configEntries, warnings } = await client.retry(LEADER_ERRORS, async () => {
    const proposal = await proposeTopic(client, name, plan, false);
    // With ZooKeeper, a deleted topic leaves the metadata first, and is said to exist until its files are gone.
    if (!proposal.created) check((await client.metadata([name]))[0].topicErrorCode, onTopic('Write', name));
    return proposal;
  });
  throwOnFailedChecks(warnings, client.log);
  if (created) client.log.info({ topic: name }, 'created a topic');
  const topic = await describe(client, name);
  if (!created || topic.replicas < 3 || topic.minInSyncReplicas > 1 || plan.settings?.[TWO_IN_SYNC.name])
    return topic;
  // Only now is the broker's default number of replicas known. AlterConfigs replaces all of a topic's settings.
  const resource = { type: TOPIC_RESOURCE, name, configEntries: [...configEntries, TWO_IN_SYNC] };
  const { resources } = await client.askAny((connection) =>
    connection.call('AlterConfigs', { resources: [resource] }),
  );
  return resources[0].errorCode === ErrorCode.none ? { ...topic, minInSyncReplicas: 2 } : topic;
}

/** Rejects if Kafka refuses the topic. With `validateOnly`, nothing is created. */
export async function proposeTopic(
  client: Client,
  name: string,
  plan: TopicPlan,
  validateOnly: boolean,
): Promise<Proposal> {
  const withSettings = (settings: Record<string, string>): NewTopic => ({
    topic: name,
    numPartitions: plan.partitions,
    replicationFactor: client.options.replicationFactor,
    configEntries: Object.entries(settings).map(([setting, value]) => ({ name: setting, value })),
  });
  const tuning = Object.entries({ ...DURABLE, ...plan.tuning }).filter(
    ([setting]) => plan.settings?.[setting] === undefined,
  );
  const preferred = Object.fromEntries(tuning.map(([setting, [value]]) => [setting, value]));
  const warnings: CheckResult[] = [];
  let topic = withSettings({ ...plan.settings, ...preferred });
  let outcome = await askToCreate(client, topic, validateOnly);
  if (SETTINGS_REFUSED.includes(outcome.errorCode)) {
    // The refusal names the setting only in free text, so each is tried on top of those that have passed.
    const accepted = { ...plan.settings };
    for (const [setting, values] of tuning) {
      let refusal: CreateResult | undefined;
      for (const value of values) {
        const trial = await askToCreate(client, withSettings({ ...accepted, [setting]: value }), true);
        if (!SETTINGS_REFUSED.includes(trial.errorCode)) {
          accepted[setting] = value;
          break;
        }
        refusal ??= trial;
      }
      if (refusal) warnings.push(settingRefused(name, `${setting}=${values[0]}`, accepted[setting], refusal));
    }
    topic = withSettings(accepted);
    outcome = await askToCreate(client, topic, validateOnly);
  }
  const { errorCode, errorMessage } = outcome;
  if (!CREATED.includes(errorCode)) {
    const failure = kafkaError(errorCode, onTopic('Create', name));
    if (failure.kind !== 'retry') throw failure;
    throw new Failure(
      'setup',
      'kafka-topic-not-created',
      `Kafka would not create topic ${JSON.stringify(name)}: ${errorMessage ?? errorName(errorCode)}`,
      'Check KAFKA_PARTITIONS, KAFKA_REPLICATION_FACTOR and KAFKA_TOPIC_CONFIG, or create the topic yourself.',
    );
  }
  const created = errorCode === ErrorCode.none;
  return { created, configEntries: topic.configEntries, warnings: created ? warnings : [] };
}

function settingRefused(
  topic: string,
  wanted: string,
  instead: string | undefined,
  refusal: CreateResult,
): CheckResult {
  const reason = JSON.stringify(refusal.errorMessage ?? errorName(refusal.errorCode));
  return {
    level: 'warning',
    code: 'kafka-topic-setting-refused',
    message: `Kafka refuses ${wanted} for topic ${JSON.stringify(topic)} (${reason}), so the topic gets ${instead ?? "the broker's default"} instead.`,
    remedy: 'Give the topic the nearest value that the cluster allows.',
  };
}

function askToCreate(client: Client, topic: NewTopic, validateOnly: boolean): Promise<CreateResult> {
  return client.retry(CREATE_LATER, async (again) => {
    if (again) await client.metadata([topic.topic]);
    const reply = await client
      .controller()
      .call('CreateTopics', { topics: [topic], timeout: BROKER_TIMEOUT_MS, validateOnly });
    const [outcome] = reply.topicErrors;
    if (CREATE_LATER.includes(outcome.errorCode)) check(outcome.errorCode, onTopic('Create', topic.topic));
    return outcome;
  });
}
