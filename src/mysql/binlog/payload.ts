import { uint32 } from '../values/bytes.js';
import type { Cursor } from './cursor.js';
import { HEADER_BYTES, SIZE_AT } from './event.js';
import { checkEventSize, damaged, unsupported } from './fault.js';
import { inflateZstd } from './zstd.js';

const Field = { COMPRESSION: 2, INFLATED_BYTES: 3 } as const;
const Compression = { ZSTD: 0, NONE: 255 } as const;

/** Fields, then a transaction's events after its GTID, compressed together and with no checksums. */
export function* payloadEvents(cursor: Cursor, maxEventBytes: number): Generator<Buffer, undefined> {
  const fields = cursor.fields();
  const compression = fields.get(Field.COMPRESSION)?.packed();
  if (compression !== Compression.ZSTD && compression !== Compression.NONE) {
    throw unsupported('it is compressed, but not with zstd');
  }
  const data = cursor.rest();
  let missingBytes = fields.get(Field.INFLATED_BYTES)?.packed() ?? data.length;
  const chunks = compression === Compression.ZSTD ? inflateZstd(data) : [data];
  for (const event of splitEvents(chunks, maxEventBytes)) {
    missingBytes -= event.length;
    if (missingBytes < 0) break;
    yield event;
  }
  if (missingBytes !== 0) throw damaged('it inflates to another length than it states');
}

function* splitEvents(chunks: Iterable<Buffer>, maxEventBytes: number): Generator<Buffer> {
  let waiting: Buffer[] = [];
  let waitingBytes = 0;
  let neededBytes = HEADER_BYTES;
  for (const chunk of chunks) {
    waiting.push(chunk);
    waitingBytes += chunk.length;
    if (waitingBytes < neededBytes) continue;
    const bytes = waiting.length === 1 ? chunk : Buffer.concat(waiting);
    let at = 0;
    for (;;) {
      neededBytes = bytes.length - at < HEADER_BYTES ? HEADER_BYTES : uint32(bytes, at + SIZE_AT);
      if (neededBytes < HEADER_BYTES) throw damaged('an event in it is shorter than a header');
      checkEventSize(neededBytes, maxEventBytes);
      if (at + neededBytes > bytes.length) break;
      yield bytes.subarray(at, at + neededBytes);
      at += neededBytes;
    }
    waitingBytes = bytes.length - at;
    waiting = waitingBytes > 0 ? [bytes.subarray(at)] : [];
  }
  if (waitingBytes > 0) throw damaged('it ends inside an event');
}
