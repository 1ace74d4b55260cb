// Compiled, not run, against the installed package by test/slow/package.test.ts.
import { type ChangeEvent, changes, Failure, MySqlCdcSource, publish, StatefulSource } from 'mysql-cdc';

class Counter extends StatefulSource {
  protected async run(): Promise<void> {
    const count = this.state.get<number>('count') ?? 0;
    this.produce({ value: String(count) });
    this.state.set('count', count + 1);
    await this.flush();
  }
}

function oldNames(event: ChangeEvent): string[] {
  // @ts-expect-error Only some kinds have an old row.
  void event.oldkeys;
  return event.kind === 'update' ? event.oldkeys.keynames : [];
}

try {
  await publish(new Counter(), { settings: { output: 'counts' } });
  const source: MySqlCdcSource = new MySqlCdcSource({ ...process.env, MYSQL_PORT: 3306 });
  await publish(source, { signal: AbortSignal.timeout(1) });
  for await (const { events, ack } of changes(process.env)) {
    events.map(oldNames);
    await ack();
  }
} catch (error) {
  if (error instanceof Failure) console.error(error.code, error.remedy);
}
