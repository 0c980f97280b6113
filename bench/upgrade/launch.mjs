// Runs an earlier build's command in place of today's, whose path `start` in test/support puts after this file's.
import { pathToFileURL } from 'node:url';

const [main] = process.argv.slice(2);
process.argv.splice(1, 3, main);
await import(pathToFileURL(main).href);
