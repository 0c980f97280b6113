// Preloaded into a processor, whose thread then runs out of heap at one event.
import { HANDLERS } from '../../dist/handlers/handlers.js';

const { decide } = /** @type {{ decide: Function }} */ (HANDLERS.retry);

HANDLERS.retry.decide = (situation) => {
  const kept = [];
  while (situation.input.event?.event_id === 'poison') kept.push(Array.from({ length: 10_000 }, Math.random));
  return decide(situation);
};
