import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the ephemeral range, so no outgoing connection takes the port of a server that is restarting.
const FIRST_PORT = 12_000;
const END_PORT = 32_000;

/**
 * A TCP port that stays ours until this process ends. The UDP port of the same number is held as a
 * lock between test processes.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST_PORT, END_PORT);
    const lock = createSocket('udp4').unref();
    try {
      await once(lock.bind(port, LOOPBACK), 'listening');
      // A stray client would keep it from closing.
      const probe = createServer((socket) => socket.destroy());
      await once(probe.listen(port, LOOPBACK), 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      lock.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
