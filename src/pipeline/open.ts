// The only wiring: builds the parts that the loop drives, from an input and the committed state.
import { forgetWalks } from '../cascade/cascading-rows.js';
import type { Purpose } from '../format/format.js';
import { OutputFormat } from '../format/formats.js';
import type { FormatOptions } from '../format/options.js';
import { type Origin, syntheticOrigin } from '../model/change.js';
import { throwOnFailedChecks } from '../model/check-result.js';
import { isFailure } from '../model/errors.js';
import type { Log } from '../model/log.js';
import type { Message } from '../model/message.js';
import { REPAIR_CAUSES } from '../model/repair.js';
import type { State } from '../model/state.js';
import type { Table, TableName } from '../model/table.js';
import { endPosition } from '../mysql/client/position.js';
import type { SchemaTracker } from '../mysql/schema/tracker.js';
import { downgradeToUnfiltered, readProgress, type Snapshots } from '../mysql/snapshot/progress.js';
import { openDecoder } from '../reconcile/decoder.js';
import { readStoredTopic } from '../reconcile/provenance.js';
import { honoursTruncates, ReadBack } from '../reconcile/read-back.js';
import { isShaped } from '../reconcile/shaped-decoder.js';
import { holdsCopies, storedCopies } from '../runtime/copies/copies.js';
import type { Sink } from '../runtime/sink.js';
import type { Counters } from '../telemetry/counters.js';
import { ROW_FILTER, RowFilter } from '../transform/filter/row-filter.js';
import { SkippedOperations } from '../transform/filter/skipped-operations.js';
import { ColumnRules } from '../transform/hiding/column-rules.js';
import { HiddenColumns } from '../transform/hiding/hidden-columns.js';
import { HidingTransform } from '../transform/hiding/hiding-transform.js';
import { KeyColumnsTransform } from '../transform/key-columns.js';
import { Router } from '../transform/router.js';
import { TransformChain } from '../transform/transform.js';
import { TruncationTransform } from '../transform/truncation.js';
import { SKIP_UNCHANGED } from '../transform/unchanged-rows.js';
import { BinlogApplier } from './applier.js';
import { Encoder } from './encoder.js';
import { ColumnHiding } from './hiding/column-hiding.js';
import { SealedState } from './hiding/sealed-state.js';
import type { Feed } from './inputs/input.js';
import type { Pipeline } from './loop.js';
import { openHeartbeats, TransactionMarkers } from './markers.js';
import { readReset } from './next-start.js';
import { openCascades, openCycleDeletes } from './open-cascades.js';
import type { PipelineOptions } from './options.js';
import { OutputTopics } from './output-topics.js';
import { PartialImages } from './partial/partial-images.js';
import { UnreadKeys } from './partial/unread-keys.js';
import { Publisher } from './publisher.js';
import { dropUnkeptRows, KEPT_PREFIX, KeptRows } from './repair/kept-rows.js';
import { openRepairs } from './repair/open-repairs.js';
import type { Repairs } from './repair/repairs.js';
import { RequestQueue } from './requests.js';
import type { RunState } from './retry-policy.js';
import { masksDiffer, noteSettings, settingsDiffer } from './settings-drift.js';
import { StopCondition } from './stop-condition.js';
import { AlterJudge } from './tables/alter-judge.js';
import { CapturedTables } from './tables/captured-tables.js';
import { DdlHandler } from './tables/ddl-handler.js';
import { copyPolicy, IgnoredCauses, outboxFilter, whyNotMirrored } from './tables/ignored-causes.js';
import { reconcileTables } from './tables/reconcile.js';
import { forgetDroppedTables, readTableRecords, TableStates } from './tables/table-records.js';

export interface PipelineDeps {
  readonly options: PipelineOptions;
  readonly run: RunState;
  readonly state: State;
  readonly sink: Sink;
  readonly produce: (message: Message) => void;
  readonly log: Log;
  readonly counters?: Counters;
  /** Closes the parts when it is aborted. */
  readonly signal: AbortSignal;
  readonly wake: () => void;
}

/** The parts that do not read the binlog. */
interface TableParts {
  readonly encoder: Encoder;
  readonly hidden: HiddenColumns;
  readonly seal: (state: State) => SealedState;
  readonly hiding: ColumnHiding;
  readonly schemas: SchemaTracker;
  readonly snapshots: Snapshots;
  readonly publisher: Publisher;
  readonly tables: CapturedTables;
  readonly judge: AlterJudge;
  readonly topics: OutputTopics;
  readonly readBack: ReadBack;
  readonly kept: KeptRows | undefined;
  /** It touches the state folder, so a rehearsal does not call it. */
  readonly openRepairs: () => Promise<Repairs | undefined>;
}

export async function openPipeline(feed: Feed, deps: PipelineDeps): Promise<Pipeline> {
  const { options, run, state, sink, log, counters, signal, wake } = deps;
  const { checkpoint, source, mariadb } = feed;
  await recoverCopies(feed, deps);
  const binlog = await feed.openBinlog();
  signal.addEventListener('abort', () => void binlog.close());
  const parts = await openTables(feed, deps);
  const { judge, hiding, schemas, snapshots, publisher, tables, topics, readBack } = parts;
  const repairs = await parts.openRepairs();
  const cascades = await openCascades(feed, deps, {
    ...parts,
    readers: repairs ? [snapshots, repairs] : [snapshots],
  });

  const requests = new RequestQueue({
    state,
    tables,
    readBack,
    kept: parts.kept,
    log,
    currentOrigin: () => currentOrigin(feed),
  });
  requests.watch(sink, wake);
  const binlogEnd = source && (() => endPosition(source.connection, source.server));
  const stop = new StopCondition(options.stopAt, checkpoint, {
    mariadb,
    blocked: run.blocked,
    binlogEnd,
    repairs,
  });
  const ddl = new DdlHandler({ judge, schemas, snapshots, repairs, cascades, tables, hiding, counters });
  const { prepareRecords, transactions } = parts.encoder.format;
  const forMarkers = { options: options.format, prepareRecords, outlet: publisher.outlet };
  const applier = new BinlogApplier({
    markers: await TransactionMarkers.open(forMarkers, transactions, checkpoint, state),
    binlog,
    checkpoint,
    schemas,
    snapshots,
    repairs,
    tables,
    ddl,
    cascades,
    cycles: openCycleDeletes(feed, schemas, cascades),
    captures: (table) => feed.filter.matches(table),
    splitBytes: options.splitTransactionBytes,
    publisher,
    stop,
    counters,
  });
  const heartbeats = source ? await openHeartbeats(forMarkers, wake, signal) : [];
  const pollers = [
    topics,
    ...heartbeats,
    ...(feed.openPollers?.() ?? []),
    ...(parts.kept ? [parts.kept] : []),
  ];
  return { checkpoint, requests, snapshots, repairs, cascades, applier, publisher, stop, pollers, counters };
}

/** Rejects as `openPipeline` would, and leaves nothing open. */
export async function rehearsePipeline(feed: Feed, deps: PipelineDeps): Promise<void> {
  (await openTables(feed, deps, 'compare')).snapshots.close();
  await feed.probe?.();
}

/** Builds the way from a change to its messages. `verify` and `check` use it too. */
export function openEncoder(
  options: FormatOptions,
  {
    state,
    log,
    lowerCaseNames,
    purpose,
  }: { state?: State; log: Log; lowerCaseNames: boolean; purpose?: Purpose },
): { encoder: Encoder; hidden: HiddenColumns } {
  const hidden = new HiddenColumns(new ColumnRules(options, lowerCaseNames), log, state);
  // A transform that reads values, such as a row filter, goes before the hiding, which takes values away.
  const transform = new TransformChain([
    ...(options.rowFilter ? [new RowFilter(options.rowFilter)] : []),
    ...(options.skipOperations ? [new SkippedOperations(options.skipOperations)] : []),
    new KeyColumnsTransform(options, lowerCaseNames),
    new HidingTransform(hidden, options, state),
    new TruncationTransform(options, lowerCaseNames),
    ...(options.skipUnchanged ? [SKIP_UNCHANGED] : []),
  ]);
  const encoder = new Encoder({
    transform,
    router: new Router(options),
    format: new OutputFormat(options, log, purpose, state),
    outboxes: outboxFilter(options, lowerCaseNames),
  });
  return { encoder, hidden };
}

/** Readies the captured tables, with their columns, topics and snapshots, and checks the settings against them. */
async function openTables(feed: Feed, deps: PipelineDeps, purpose: Purpose = 'publish'): Promise<TableParts> {
  const { options, run, state, sink, produce, log, counters, signal } = deps;
  const { filter, source, mariadb, lowerCaseNames } = feed;
  const { onGap, onTruncate, snapshot } = options;
  const afterGap = run.afterGap === true;
  const sinkMayBeAhead = sink.mayBeAhead;
  // Version 0.1.0 kept the records of dropped tables.
  const dropped = source ? forgetDroppedTables(state) : [];
  if (sinkMayBeAhead) downgradeToUnfiltered(state);
  const resumesSnapshot = readProgress(state).length > 0;

  const { encoder, hidden } = openEncoder(options.format, { state, log, lowerCaseNames, purpose });
  const hiding = new ColumnHiding({ hidden, state, filter, source, mariadb, lowerCaseNames });
  // The schemas and the snapshots store labels and key values, which this encrypts for hidden columns.
  const seal = (plain: State): SealedState =>
    new SealedState(plain, hidden, {
      secrets: [options.format.maskKey, options.login.password],
      mayReveal: (options.format.revealColumns ?? []).length > 0 || options.format.revealKeys === true,
    });
  const sealedState = seal(state);
  const schemas = await feed.openSchemas(sealedState);
  await hiding.start(schemas, afterGap || readReset(state) !== undefined);

  const snapshots = feed.openSnapshots({
    state: sealedState,
    schemas,
    stepBytes: () => sink.stepBytes,
    completed: (table) => states.note(table, 'snapshot-completed'),
  });
  signal.addEventListener('abort', () => snapshots.close());
  const filtersRows = options.format.rowFilter !== undefined;
  const policy = {
    initialSnapshot: snapshot.initial,
    onGap,
    onTruncate,
    sinkMayBeAhead,
    filtersRows,
    withoutTruncates: options.format.format === 'unwrapped',
  };
  const ignored = new IgnoredCauses(options.repair.ignore, lowerCaseNames);
  const ignoredCauses = (table: TableName) =>
    whyNotMirrored(table, options.format, lowerCaseNames) ? REPAIR_CAUSES : ignored.of(table);
  const states: TableStates = new TableStates(state, snapshots, policy, (table) => ({
    compacted: encoder.isCompacted(table),
    ignoredCauses: ignoredCauses(table),
  }));
  const topics = new OutputTopics({
    encoder,
    messageKey: options.format.messageKey,
    isUnnamed: (table) => isUnnamed(table, options.format, encoder),
    onTruncate,
    sink,
    state,
    log,
  });
  await topics.noteProducer();
  const unread = new UnreadKeys(sealedState);
  const { mode } = options.repair;
  const images: PartialImages = new PartialImages({
    unread,
    tables: () => tables,
    ignores: (table) => ignoredCauses(table).includes('partial'),
    mode,
    filtersRows,
    log,
  });
  const { keepsRows: keeps } = copyPolicy(options.repair, lowerCaseNames);
  const kept = options.repair.keepCopy.length > 0 ? new KeptRows({ state, sink, encoder, keeps }) : undefined;
  const publisher = new Publisher({
    kept,
    partial: images,
    encoder,
    options: options.format,
    sink,
    state,
    states,
    topics,
    produce,
    counters,
  });
  for (const table of dropped) publisher.release(table);
  const tables = new CapturedTables({
    currentOrigin: () => currentOrigin(feed),
    state,
    states,
    schemas,
    snapshots,
    publisher,
    log,
  });

  const judge = new AlterJudge({
    state,
    options: options.format,
    publishedAs: (table) => encoder.publishedAs(table),
    isFiltered: (table) => ROW_FILTER in encoder.fingerprintOf(table),
  });

  // A standby that takes over continues another instance's run, so it forces nothing and waits for what is away.
  const newRun = run.firstStart && !run.takeover;
  await reconcileTables(
    { state, filter, schemas, tables, log },
    {
      origin: currentOrigin(feed),
      afterGap,
      onGap,
      handedOver: feed.handedOver,
      force: newRun && snapshot.force,
    },
  );
  checkColumns(feed, deps, encoder, schemas);
  const masksAreNew = masksDiffer(state, encoder.fingerprint);
  await noteSettings({ state, encoder, schemas, tables, log });
  if (newRun && snapshots.busy) await checkSnapshotHost(snapshots, resumesSnapshot);
  const readBack = openReadBack(deps, encoder);
  const shared = { schemas, snapshots, publisher, tables, kept };
  const forRepairs = {
    ...deps,
    ...shared,
    unread,
    images,
    encoder,
    hidden,
    seal,
    masksAreNew,
    topics: readBack,
  };
  return {
    ...shared,
    encoder,
    judge,
    hidden,
    seal,
    hiding,
    topics,
    readBack,
    openRepairs: () => openRepairs(feed, forRepairs),
  };
}

function isUnnamed(table: Table, options: FormatOptions, encoder: Encoder): boolean {
  const keyHasMembers =
    options.messageKey === 'primary_key' && options.keyField === undefined && table.key.length > 0;
  return isShaped(options) && !(keyHasMembers && encoder.namesInKey(table));
}

function openReadBack({ options, state, sink }: PipelineDeps, encoder: Encoder): ReadBack {
  return new ReadBack({
    state,
    reader: sink.topics?.reader,
    decoder: openDecoder(options.format),
    topicOf: (table) => encoder.topicsOf(table)[0],
    tablesBeside: (table) =>
      encoder.tablesBeside(
        table,
        () => readTableRecords(state),
        readStoredTopic(state, encoder.topicsOf(table)[0])?.unnamed,
      ),
    truncatesHonoured: honoursTruncates(options.format.format, options.onTruncate),
  });
}

/** A rebuild can take long, so it comes before the binlog is opened and before a transaction begins. */
async function recoverCopies(
  feed: Feed,
  { options, state, sink, run, counters }: PipelineDeps,
): Promise<void> {
  if (!holdsCopies(storedCopies(state))) return;
  const store = await sink.openCopies(() => counters?.alive());
  dropUnkeptRows(state, store, copyPolicy(options.repair, feed.lowerCaseNames).keepsRows);
  if (!run.afterGap && !readReset(state)) return;
  // The tables' copies match the old checkpoint, and the stream does not go on from there. What consumers hold stays.
  for (const name of store.names()) if (!name.startsWith(KEPT_PREFIX)) store.drop(name);
  forgetWalks(state);
}

/** The origin of a change that no binlog event has caused. */
function currentOrigin({ checkpoint, approximateStart }: Feed): Origin {
  return syntheticOrigin(checkpoint.position ?? approximateStart);
}

function checkColumns(feed: Feed, deps: PipelineDeps, encoder: Encoder, schemas: SchemaTracker): void {
  const { options, run, state, log } = deps;
  const settingsAreNew = settingsDiffer(state, encoder.fingerprint);
  const tables = schemas.tables().flatMap((name) => schemas.get(name) ?? []);
  const results = encoder.check(tables, settingsAreNew);
  if (feed.source || tables.length > 0) {
    if (run.firstStart) throwOnFailedChecks(results, log);
  } else if (options.format.excludeColumns.length + options.format.maskColumns.length > 0) {
    log.warn(
      { warning: 'columns-unchecked' },
      'No table is known yet, so the excluded and masked columns cannot be checked. An entry that names its table is ' +
        'checked before the first row of that table, as is every entry if only one table is captured. Any other hides ' +
        'nothing if it is misspelled.',
    );
  }
}

/** A host that is away refuses a start that begins a snapshot. One that was under way waits, and the stream goes on. */
async function checkSnapshotHost(snapshots: Snapshots, resumed: boolean): Promise<void> {
  try {
    await snapshots.checkHost?.();
  } catch (error) {
    if (!resumed || !isFailure(error, 'retry')) throw error;
  }
}
