import type { Payload } from '../core/message.js';
import { Out } from '../core/out.js';

export function writePayload(out: Out, payload: NonNullable<Payload>): void {
  if (typeof payload === 'function') payload(out);
  else if (typeof payload === 'string') out.text(payload);
  else out.bytes(payload);
}

export function outOf(payload: NonNullable<Payload>): Out {
  const out = new Out();
  writePayload(out, payload);
  return out;
}
