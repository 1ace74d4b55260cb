import type { CopyStore } from '../model/copy-store.js';
import { Failure, noAction } from '../model/errors.js';
import type { Message } from '../model/message.js';
import type { Json } from '../model/state.js';
import { type Changelog, Copies, type StoredCopies } from '../runtime/copies/copies.js';
import type { Sink, StateChanges, TopicInfo } from '../runtime/sink.js';
import type { StateFolder } from '../runtime/state-folder.js';
import { onAbort } from '../runtime/wakeup.js';

const NO_CHANGELOG: Changelog = {
  partBytes: 256 << 10,
  full: false,
  write: () => undefined,
  drain: () => Promise.resolve(),
};

/**
 * A sink that delivers within this machine, at least once, and keeps its state in the state folder alone.
 * It has no partitions, no broker to wait for, and no state topic in which a command could leave a request.
 */
export abstract class LocalSink implements Sink {
  readonly stepBytes: number = Infinity;
  readonly bufferedBytes = 0;
  /** Aborted, with the reason, when the sink fails or is closed. */
  protected readonly abort = new AbortController();
  copies: Copies | undefined;
  /** What the state says of the copies. `open` sets it. */
  protected storedCopies: StoredCopies | undefined;
  #openedCopies: Promise<Copies> | undefined;

  constructor(protected readonly folder: StateFolder) {}

  abstract readonly mayBeAhead: boolean;
  abstract readonly full: boolean;
  abstract open(signal: AbortSignal): Promise<Map<string, Json>>;
  abstract write(message: Message): void;
  abstract commit(changes: StateChanges): Promise<void>;
  abstract drain(): Promise<void>;

  prepare(): Promise<TopicInfo> {
    return Promise.resolve({ partitions: 1, compacted: false, untouched: !this.mayBeAhead });
  }

  spread(): void {}

  openCopies(): Promise<CopyStore> {
    return (this.#openedCopies ??= this.#recoverCopies());
  }

  watchRequests(_after: number, _deliver: unknown, caughtUp?: () => void): void {
    caughtUp?.();
  }

  onFailure(listener: (error: unknown) => void): void {
    onAbort(this.abort.signal, listener);
  }

  close(): Promise<void> {
    this.abort.abort(new Failure('retry', 'output-released', 'The output was released.', noAction()));
    return Promise.resolve();
  }

  /** Ends the copies' commit too. Save the result with `saveWithCopies`. */
  protected seal(changes: StateChanges): StateChanges {
    const sealed = new Map(changes);
    this.copies?.seal(sealed);
    return sealed;
  }

  /** With no changelog to rebuild it from, a folder that differs from the state begins empty. */
  async #recoverCopies(): Promise<Copies> {
    const stored = this.storedCopies;
    const folder = await this.folder.openCopies();
    folder.onFailure((error) => this.abort.abort(error));
    if (stored && folder.id === stored.id) {
      await folder.rollBack(stored.commit);
      if (folder.matches(stored)) return (this.copies = await Copies.resume(folder, NO_CHANGELOG, stored));
    }
    await folder.clear();
    return (this.copies = await Copies.begin(folder, NO_CHANGELOG));
  }
}
