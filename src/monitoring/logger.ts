import { isatty } from 'node:tty';
import { pino, type Logger } from 'pino';
import { build as prettyStream } from 'pino-pretty';
import { UsageError } from '../base/errors.js';
import { redactText } from '../base/redact/redact.js';
import { printable } from '../base/text.js';
import { matchSymbol } from '../codec/read-message.js';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

const safe = (value: unknown): unknown =>
  typeof value === 'string' ? printable(redactText(value)) : Array.isArray(value) ? value.map(safe) : value;

/** JSON lines on standard error, or readable ones on a terminal. Every text field is redacted, and stays on its line. */
export function createLogger(env: NodeJS.ProcessEnv, isJson: boolean = false): Logger {
  const level = matchSymbol(LEVELS, env.ARBITER_LOG_LEVEL || 'info');
  if (level === undefined) throw new UsageError(`ARBITER_LOG_LEVEL must be one of ${LEVELS.join(', ')}`);
  const stream =
    isatty(2) && !isJson
      ? prettyStream({ destination: 2, sync: true, singleLine: true, ignore: 'pid,hostname' })
      : process.stderr;
  const log = (fields: object): Record<string, unknown> =>
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, safe(value)]));
  return pino({ level, formatters: { log } }, stream);
}
