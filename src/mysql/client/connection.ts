import { Failure, noAction } from '../../model/errors.js';
import type { Driver, Receive } from './driver.js';
import { logIn } from './login.js';
import { type Address, addressText, type Login } from './options.js';
import { readServerError } from './server-error.js';
import { TextResult, type TextRow } from './text-result.js';

export { ServerError } from './server-error.js';
export type { TextRow } from './text-result.js';

const COM_QUIT = 0x01;
const COM_QUERY = 0x03;
const ERR = 0xff;
/**
 * Silence is counted in timer ticks and not by the clock, so that a stall of this process does not count as
 * the server's.
 */
const TICKS_PER_TIMEOUT = 4;

// These override the server's defaults. A global sql_select_limit, for one, would cut a scan short with no
// error.
const SESSION_SQL = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1,
  sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, sql_auto_is_null = 0,
  net_write_timeout = 86400, wait_timeout = 604800
  /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */`;

interface Exchange {
  readonly command: Buffer;
  readonly receive: Receive;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/**
 * A session on a server. Calls run one at a time, in order. After a `ServerError` the connection is still
 * usable. After any other error it is closed, and every call rejects.
 */
export class Connection {
  readonly #queue: Exchange[] = [];
  #driver!: Driver;
  #failure: Failure | undefined;
  #release = (): void => undefined;
  #silentTicks = 0;
  #allowedTimeouts = 1;

  private constructor(readonly address: Address) {}

  /**
   * Connects and sets up the session. Aborting `signal` closes the connection, even after this has returned.
   */
  static async open(address: Address, login: Login, signal?: AbortSignal): Promise<Connection> {
    const connection = new Connection(address);
    connection.#driver = await logIn(address, login, (error) => connection.#onLost(error), signal);
    connection.#watch(login.readTimeoutMs, signal);
    try {
      await connection.query(SESSION_SQL);
      await connection.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
    } catch (error) {
      connection.close();
      throw error;
    }
    return connection;
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  async query(sql: string): Promise<TextRow[]> {
    const result = new TextResult();
    await this.exchange(queryCommand(sql), result.receive);
    return result.rows;
  }

  /**
   * Sends one command (from its command byte on) and hands over each reply packet's payload, reassembled
   * past 16 MB, until `receive` returns true. The bytes are never overwritten. Result sets have both EOF
   * packets, and COM_QUERY takes no query attributes.
   *
   * Rejects on an ERR packet (ServerError), a loss, silence for the read timeout while not paused, `close`,
   * or with what `receive` throws.
   */
  exchange(command: Buffer, receive: Receive): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      if (this.#queue.push({ command, receive, resolve, reject }) === 1) this.#begin();
    });
  }

  /** Allows the exchange that is under way to be silent for this many read timeouts. */
  allowSilence(timeouts: number): void {
    this.#allowedTimeouts = timeouts;
  }

  /** Stops reading until `resume` or the next exchange. The packets of the current read still arrive. */
  pause(): void {
    this.#driver.socket.pause();
  }

  /** Never calls `receive` before it returns. */
  resume(): void {
    this.#driver.socket.resume();
  }

  close(): void {
    if (this.#failure) return;
    // Without COM_QUIT, the server logs an aborted connection.
    if (this.#queue.length === 0) this.#driver.send(Buffer.of(COM_QUIT), () => true);
    const message = `The connection to MySQL at ${addressText(this.address)} was closed.`;
    this.#end(new Failure('retry', 'mysql-connection-closed', message, noAction()));
  }

  #begin(): void {
    const { command, receive, resolve, reject } = this.#queue[0];
    this.#silentTicks = 0;
    this.#allowedTimeouts = 1;
    this.resume();
    this.#driver.send(command, (bytes, start, end) => {
      if (this.#failure) return false;
      try {
        if (bytes[start] === ERR && end > start)
          reject(readServerError(bytes.subarray(start, end), this.address));
        else if (receive(bytes, start, end)) resolve();
        else return false;
      } catch (error) {
        reject(error);
        this.close(); // The rest of the reply would be taken for the next command's.
        return false;
      }
      this.#queue.shift();
      if (this.#queue.length > 0) this.#begin();
      return true;
    });
  }

  /**
   * Enforces the read timeout by watching the socket's byte count. That costs nothing per packet, and a huge
   * packet that arrives slowly does not count as silence.
   */
  #watch(timeoutMs: number, signal: AbortSignal | undefined): void {
    const { socket } = this.#driver;
    let bytesRead = socket.bytesRead;
    const timer = setInterval(() => {
      const waiting = this.#queue.length > 0 && !socket.isPaused() && socket.bytesRead === bytesRead;
      bytesRead = socket.bytesRead;
      this.#silentTicks = waiting ? this.#silentTicks + 1 : 0;
      if (this.#silentTicks > this.#allowedTimeouts * TICKS_PER_TIMEOUT)
        this.#end(silenceError(this.address, this.#allowedTimeouts * timeoutMs));
    }, timeoutMs / TICKS_PER_TIMEOUT).unref();

    const close = (): void => this.close();
    signal?.addEventListener('abort', close);
    this.#release = () => {
      clearInterval(timer);
      signal?.removeEventListener('abort', close);
    };
    if (signal?.aborted || this.#failure)
      this.#end(this.#failure ?? connectionLostError(this.address, 'given up'));
  }

  #onLost(error: Error): void {
    if (!this.#failure) this.#end(connectionLostError(this.address, error.message));
  }

  #end(failure: Failure): void {
    this.#failure = failure;
    this.#release();
    // The server can hang up in the same read that ends the login, before `open` has the driver.
    (this.#driver as Driver | undefined)?.destroy();
    for (const { reject } of this.#queue.splice(0)) reject(failure);
  }
}

/** Builds a COM_QUERY for a caller that passes it to `exchange` and reads the reply itself. */
export function queryCommand(sql: string): Buffer {
  return Buffer.concat([Buffer.of(COM_QUERY), Buffer.from(sql)]);
}

function connectionLostError(address: Address, reason: string): Failure {
  return new Failure(
    'retry',
    'mysql-connection-lost',
    `The connection to MySQL at ${addressText(address)} ended: ${reason.replace(/\.$/, '')}.`,
    `If this continues, check the server on ${address.host} and the network to it.`,
  );
}

function silenceError(address: Address, timeoutMs: number): Failure {
  return new Failure(
    'retry',
    'mysql-silent',
    `MySQL at ${addressText(address)} sent nothing for ${timeoutMs} ms.`,
    `If this continues, check the server on ${address.host} and the network to it, or raise MYSQL_READ_TIMEOUT_MS.`,
  );
}
