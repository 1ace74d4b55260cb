import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface TokenServer {
  url: string;
  /** When each token that it gave runs out. */
  expiriesMs: number[];
  close(): void;
}

/** Gives unsigned tokens to the client `cdc` with the secret `secret`; for the scope `expired`, useless ones. */
export async function startTokenServer(lifeSeconds: number): Promise<TokenServer> {
  const expiriesMs: number[] = [];
  const part = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url');
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const form = new URLSearchParams(body);
      if (
        request.headers.authorization !== `Basic ${btoa('cdc:secret')}` ||
        form.get('grant_type') !== 'client_credentials'
      ) {
        return response.writeHead(401).end('{"error":"invalid_client"}');
      }
      const exp = Date.now() / 1000 + (form.get('scope') === 'expired' ? -lifeSeconds : lifeSeconds);
      expiriesMs.push(exp * 1000);
      const token = `${part({ alg: 'none' })}.${part({ sub: 'cdc', iat: exp - 100, exp })}.`;
      return response.end(JSON.stringify({ access_token: token, expires_in: lifeSeconds }));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/token`;
  return { url, expiriesMs, close: () => server.close().closeAllConnections() };
}
