import { Proxy } from '../proxy.js';
import { startKafka, type KafkaCluster } from './native-kafka.js';
import { freePort, LOOPBACK } from './ports.js';

/** A broker's properties for a second listener on the port `back`, which clients reach by way of `front`. */
export function proxiedListeners(front: number, back: number, ports: { broker: number; controller: number }) {
  const direct = `PLAINTEXT://${LOOPBACK}:${ports.broker}`;
  return {
    listeners: `${direct},PROXIED://${LOOPBACK}:${back},CONTROLLER://${LOOPBACK}:${ports.controller}`,
    'advertised.listeners': `${direct},PROXIED://${LOOPBACK}:${front}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT',
  };
}

/** One broker with a second listener behind a proxy. The test's own clients go around it. */
export async function startProxiedKafka(): Promise<{ kafka: KafkaCluster; proxy: Proxy }> {
  const port = await freePort();
  const proxy = await Proxy.start({ host: LOOPBACK, port });
  const kafka = await startKafka({
    properties: (_, ports) => ({
      ...proxiedListeners(proxy.port, port, ports),
      // A broker that was killed may register again only when its old session has ended.
      'broker.heartbeat.interval.ms': 500,
      'broker.session.timeout.ms': 3000,
    }),
  });
  return { kafka, proxy };
}
