import { readFileSync } from 'node:fs';
import { type Connect, debeziumConfig } from '../support/connect.js';
import { createPipeline } from '../support/pipeline.js';
import type { Kafka, MySql } from '../support/servers/index.js';
import { splitScript } from '../support/sql-script.js';
import type { TopicRecord } from '../support/topic.js';

const WAIT_MS = 180_000;
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

export const SNAPSHOT_ROWS = 3;

const SCHEMA_CHANGES = [
  "ALTER TABLE t ADD COLUMN added ENUM('a','b') NOT NULL AFTER id, DROP COLUMN t_tiny",
  "INSERT INTO t (id, added, vc) VALUES (201, 'b', 'added')",
  'ALTER TABLE t MODIFY i16 BIGINT, MODIFY dec2 DECIMAL(14,4), RENAME COLUMN c TO renamed',
  "UPDATE t SET i16 = 5000000000, dec2 = 1.2345, renamed = 'r'",
  'ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, added)',
  'DELETE FROM t',
];

export interface Sides {
  ours: TopicRecord[];
  theirs: TopicRecord[];
}

/** Both programs snapshot one table with every column type, and then read the same binlog. */
export async function captureSideBySide(mysql: MySql, kafka: Kafka, connect: Connect): Promise<Sides> {
  const name = 'side-by-side';
  const pipeline = await createPipeline(mysql, kafka, {
    OUTPUT_FORMAT: 'debezium',
    SOURCE_NAME: name,
    ON_TRUNCATE: 'publish',
    DEBEZIUM_SCHEMAS: true,
    DEBEZIUM_DECIMALS: 'precise',
    KAFKA_PARTITIONS: 1,
  });
  const script = readFileSync(new URL('../peers/every_type.sql', import.meta.url), 'utf8');
  const [before, changes] = splitScript(script);
  try {
    await pipeline.sql(before);
    await connect.create(name, {
      ...debeziumConfig(mysql, kafka, name),
      ...withSchemas('key'),
      ...withSchemas('value'),
      'database.include.list': pipeline.database,
      'skipped.operations': 'none',
    });
    await Promise.all([connect.resume(name), pipeline.drain()]);
    const tail = pipeline.tail(`${name}.${pipeline.database}.t`);
    const reaches = (count: number) =>
      tail.until(
        "Debezium's records",
        (all) => connect.mustRun(name).then(() => all.length >= count),
        WAIT_MS,
      );
    await reaches(SNAPSHOT_ROWS);

    await pipeline.sql(changes, SCHEMA_CHANGES);
    await pipeline.drain();
    // After the change of key, a repair deletes the row under its old key. Debezium has no such records.
    const ours = (await pipeline.records()).filter(({ headers }) => !('cdc.repair' in headers));
    await reaches(ours.length);
    await connect.stopConnector(name);
    await tail.poll();
    return { ours, theirs: tail.records };
  } finally {
    await pipeline.close();
  }
}

function withSchemas(part: 'key' | 'value') {
  return {
    [`${part}.converter`]: JSON_CONVERTER,
    [`${part}.converter.schemas.enable`]: true,
    [`${part}.converter.replace.null.with.default`]: false,
  };
}
