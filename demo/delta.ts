import { Consumer, installConsumer } from '../test/slow/delta/consumer.js';
import type { Pipeline } from '../test/support/pipeline.js';
import { readTable, type Row } from '../test/support/table.js';
import { waitFor } from '../test/support/wait.js';
import { takeSql } from './prompt.js';
import { change, DELETE, INSERT } from './shop.js';

const byId = (rows: Row[]) => [...rows].sort((a, b) => Number(a.id) - Number(b.id));
const withoutOurColumns = (row: Row) =>
  Object.fromEntries(Object.entries(row).filter(([name]) => !name.startsWith('_cdc_')));

/** Shows a Delta table following shop.pets. */
export async function showDelta(pipeline: Pipeline, keep: boolean): Promise<void> {
  console.log('\nStarting the service and the Delta consumer. The first run installs its Python packages.');
  await installConsumer();
  pipeline.settings.INCLUDE_DDL = true;
  const service = await pipeline.start().streaming();
  const lake = new Consumer(pipeline.kafka, pipeline.topic);
  let consumer = lake.start();

  async function readDelta(): Promise<Row[]> {
    return byId((await lake.read('pets')).rows.map(withoutOurColumns));
  }
  async function printOnceEqual(): Promise<void> {
    const wanted = JSON.stringify(byId((await readTable(pipeline.mysql, pipeline.database, 'pets')).rows));
    const rows = await waitFor('Delta to equal MySQL', async () => {
      service.mustRun();
      consumer.mustRun();
      const found = await readDelta();
      return JSON.stringify(found) === wanted ? found : undefined;
    });
    console.table(rows);
  }

  try {
    await consumer.logged('created');
    console.log(`The snapshot of shop.pets, read back from the Delta table in ${lake.root}/pets:`);
    await printOnceEqual();

    console.log('\nIt follows changes, and a new column:');
    await change(
      pipeline,
      INSERT,
      'ALTER TABLE pets ADD species VARCHAR(40)',
      "UPDATE pets SET price = 99.90, species = 'dog' WHERE id = 1",
    );
    await printOnceEqual();

    console.log('\nAfter kill -9, the consumer goes on from the offsets in the Delta log:');
    await consumer.kill();
    await change(pipeline, DELETE);
    consumer = lake.start();
    await printOnceEqual();
    console.log('The Delta table equals the MySQL table.');

    if (!keep) return;
    await takeSql(pipeline, service, pipeline.tail());
    await consumer.stop();
    await lake.drain();
    console.table(await readDelta());
  } finally {
    await lake.close();
  }
}
