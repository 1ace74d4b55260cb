export type Json =
  null | boolean | number | string | readonly Json[] | { readonly [name: string]: Json | undefined };

/** A pipeline's stored values. A read sees writes that are not committed yet. */
export interface State {
  /** The caller names the type that it stored under this key. */
  get<T = Json>(key: string): T | undefined;
  /** The value must be plain JSON, and must not be changed afterwards. */
  set(key: string, value: unknown): void;
  delete(key: string): void;
  keys(prefix: string): string[];
}

/** Each write becomes a record of the state topic, so one that would change nothing is left out. */
export function setIfChanged(state: State, key: string, value: unknown): void {
  if (JSON.stringify(value) !== JSON.stringify(state.get(key))) state.set(key, value);
}

/** As `setIfChanged`, and an empty list is stored as no key at all. */
export function setList(state: State, key: string, list: readonly string[]): void {
  if (list.length > 0) setIfChanged(state, key, list);
  else if (state.get(key) !== undefined) state.delete(key);
}
