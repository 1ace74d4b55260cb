import type { Log } from '../core/log.js';
import type { State } from '../core/state.js';

const KEY = 'output_settings';

const CONSEQUENCES: Record<string, string> = {
  key: "Consumers will find a row's new changes under another key, and maybe in another partition, than its older ones.",
  format: 'The topic will hold messages of two shapes.',
  masks: 'Old values in new events will not match what consumers hold, until a new snapshot.',
  'excluded columns': 'Rows that consumers hold have other columns than new ones, until a new snapshot.',
};

/** Whether `noteSettings` would give true. */
export function settingsDiffer(state: State, now: Record<string, string>): boolean {
  return differing(state.get(KEY), now).length > 0;
}

/** Warns of each setting that shows in the output and differs from the last run's. True if any does, or on a first run. */
export function noteSettings(state: State, now: Record<string, string>, log: Log): boolean {
  const stored = state.get<Record<string, string>>(KEY);
  const changed = differing(stored, now);
  for (const name of stored ? changed : []) {
    log.warn(
      { warning: 'settings-changed', setting: name, before: stored?.[name], now: now[name] },
      `The setting for the ${name} differs from the last run's. ${CONSEQUENCES[name] ?? ''}`,
    );
  }
  if (changed.length > 0) state.set(KEY, now);
  return changed.length > 0;
}

function differing(stored: Record<string, string> | undefined, now: Record<string, string>): string[] {
  return Object.keys(now).filter((name) => stored?.[name] !== now[name]);
}
