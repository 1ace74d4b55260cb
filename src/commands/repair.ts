import { type Command, JSON_OPTION, loadSettings, usageError } from '../cli/command.js';
import { paragraph, print } from '../cli/terminal.js';
import { Failure } from '../model/errors.js';
import { fullName, type TableName } from '../model/table.js';
import { readNameCase } from '../pipeline/next-start.js';
import type { RepairRequest } from '../pipeline/requests.js';
import { whyNotMirrored } from '../pipeline/tables/ignored-causes.js';
import { acceptanceText, request } from './request.js';
import { findTables, listText, readKnownState, repairableTables } from './stored-state.js';

export const repair: Command = {
  name: 'repair',
  operands: '[TABLE...]',
  summary: 'Have the pipeline publish what differs between the topic and the tables',
  description: `Asks for a repair of every captured table, or of those named as table or database.table, with *.
The pipeline reads the topic and the table, and publishes only the differences, as ordinary events.
It does so also with REPAIR=manual. If no instance runs, the next start carries out the request.

Adopted records stand in for a snapshot, so the repair then also publishes every row that they lack.
Do not use --adopt while another pipeline publishes a table of the same name to the topic: the rows
that it published before this pipeline began would be deleted.`,
  options: {
    adopt: { type: 'boolean', help: "Also count the tables' records from before this pipeline, from now on" },
    truncate: {
      type: 'boolean',
      help: 'Allow a truncate and a snapshot where the topic cannot tell what consumers hold',
    },
    json: JSON_OPTION,
  },

  async run({ options, operands, log }) {
    const settings = loadSettings(log);
    const { kafka } = settings;
    if (!kafka) throw noStateTopicError();
    const state = await readKnownState(settings, log);
    const named = findTables(state, repairableTables(state), operands.length > 0 ? operands : ['*']);
    const obstacleOf = (table: TableName) =>
      whyNotMirrored(table, settings.pipeline.format, readNameCase(state));
    const tables = named.filter((table) => !obstacleOf(table));
    if (tables.length === 0)
      throw usageError(repair, `${fullName(named[0])} is never repaired. ${obstacleOf(named[0])}`);
    const [adopt, truncate] = [options.adopt === true, options.truncate === true];

    const accepted = await request(
      kafka,
      log,
      tables,
      (names) => ({ repair: names, adopt, truncate }) satisfies RepairRequest,
    );
    const lines = tables.map(({ database, name }) =>
      JSON.stringify({ database, table: name, adopt, truncate, accepted }),
    );
    const text = `Asked for a repair of ${listText(tables)}. ${acceptanceText(accepted)} \`mysql-cdc status\` shows the progress.`;
    await print(options.json ? lines.join('\n') : paragraph(text));
  },
};

function noStateTopicError(): Failure {
  return new Failure(
    'setup',
    'repair-needs-kafka',
    'With output=- there is no state topic, through which a request could reach the pipeline.',
    'Restart the service with REPAIR=auto, or with MYSQL_FORCE_SNAPSHOT=once:LABEL.',
  );
}
