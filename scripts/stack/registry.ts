import { join } from 'node:path';
import { dataDirectory } from './cleanup.js';
import { FRUGAL_JVM, registryJar } from './jars.js';
import { freePort, LOOPBACK } from './ports.js';
import { probeHttp, Server, startServers } from './server.js';

export interface LocalRegistry {
  /** Speaks Confluent's API. Its global compatibility is NONE, where Confluent's is BACKWARD. */
  url: string;
  /** SIGKILL. The schemas survive it. */
  kill(): Promise<void>;
  /** Comes back at the same URL. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

export async function startRegistry(): Promise<LocalRegistry> {
  const jar = await registryJar();
  const directory = await dataDirectory('registry');
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}/apis/ccompat/v6`;
  const server = new Server({
    name: 'The schema registry',
    command: 'java',
    args: [
      '-Xmx256m',
      ...FRUGAL_JVM,
      `-Dquarkus.http.host=${LOOPBACK}`,
      `-Dquarkus.http.port=${port}`,
      `-Dquarkus.datasource.jdbc.url=jdbc:h2:file:${join(directory.path, 'registry')};WRITE_DELAY=0`,
      // Its H2 database fails writes that overlap, even under different subjects. With one thread they take turns.
      '-Dquarkus.thread-pool.max-threads=1',
      '-jar',
      jar,
    ],
    logFile: join(directory.path, 'registry.log'),
    probe: () => probeHttp(`${url}/subjects`),
  });
  const stop = await startServers([server], directory);
  return { url, stop, kill: () => server.kill(), start: () => server.start() };
}
