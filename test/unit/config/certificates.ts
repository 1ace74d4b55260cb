import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, temporaryFolder } from '../../support/children.js';

export interface Credential {
  certPath: string;
  keyPath: string;
  cert: string;
  key: string;
}

/** A new key and certificate, self-signed unless it has an issuer. `altName` is such as `IP:127.0.0.1`. */
export async function makeCertificate(
  name: string,
  issuer?: Credential,
  altName?: string,
): Promise<Credential> {
  const folder = temporaryFolder();
  const [certPath, keyPath, request, extensions] = ['cert', 'key', 'request', 'extensions'].map((it) =>
    join(folder, it),
  );
  await run('openssl', [
    'req',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-subj',
    `/CN=${name}`,
    '-keyout',
    keyPath,
    '-out',
    request,
  ]);
  const role = `basicConstraints=critical,CA:${issuer ? 'FALSE' : 'TRUE'}`;
  writeFileSync(extensions, altName ? `${role}\nsubjectAltName=${altName}` : role);
  const signer = issuer
    ? ['-CA', issuer.certPath, '-CAkey', issuer.keyPath, '-set_serial', '1']
    : ['-signkey', keyPath];
  await run('openssl', [
    'x509',
    '-req',
    '-sha256',
    '-days',
    '2',
    '-in',
    request,
    '-extfile',
    extensions,
    '-out',
    certPath,
    ...signer,
  ]);
  return { certPath, keyPath, cert: readFileSync(certPath, 'utf8'), key: readFileSync(keyPath, 'utf8') };
}
