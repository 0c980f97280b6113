import type { Registry } from 'prom-client';
import { newApp, type App } from './app.js';

export interface Health {
  /** Resolves once every thread that does the work has answered. */
  ping?(): Promise<unknown>;
  isReady(): boolean | Promise<boolean>;
  registry(): Registry | Promise<Registry>;
}

/** /healthz. A process that cannot go on exits, so being able to answer is being alive. */
export const livenessRoute = (health?: Health): App =>
  newApp().get('/healthz', async (context) => {
    await health?.ping?.();
    return context.text('ok\n');
  });

/** /healthz, /readyz and /metrics. */
export function healthRoutes(health: Health): App {
  return livenessRoute(health)
    .get('/readyz', async (context) =>
      (await health.isReady()) ? context.text('ready\n') : context.text('not ready\n', 503),
    )
    .get('/metrics', async (context) => {
      const registry = await health.registry();
      return context.body(await registry.metrics(), 200, { 'content-type': registry.contentType });
    });
}
