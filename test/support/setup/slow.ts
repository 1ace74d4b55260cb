import { startNativeServers } from '../servers/pair.js';
import { share } from '../servers/shared.js';
import buildMain from './build.js';

/** Servers take long to start, so the slow tests that leave theirs unharmed share a pair. */
export default async function setUpSlowTests(): Promise<() => Promise<void>> {
  const [servers] = await Promise.all([startNativeServers(), buildMain()]);
  share(servers);
  return () => servers.stop();
}
