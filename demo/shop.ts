// The table that every demo shows, and its changes. After editing either, run make-binlog.ts.
import { readFileSync } from 'node:fs';
import type { Pipeline } from '../test/support/pipeline.js';

/** One statement a line. It is a file of its own because compose.yaml loads it too. */
export const SAMPLE = readFileSync(new URL('shop.sql', import.meta.url), 'utf8')
  .trim()
  .split('\n');
export const SAMPLE_ROWS = 3;

export const INSERT = "INSERT INTO pets VALUES (4, 'Kiwi', 35.00, '2025-06-30')";
export const UPDATE = 'UPDATE pets SET price = 99.90 WHERE id = 1';
export const DELETE = 'DELETE FROM pets WHERE id = 3';
export const CHANGES = [INSERT, UPDATE, DELETE];

/** Shows the statements, and runs them. */
export async function change(pipeline: Pipeline, ...statements: string[]): Promise<void> {
  for (const statement of statements) console.log(`mysql> ${statement}`);
  await pipeline.sql(statements);
}
