import { InputError } from './errors.js';

// ISO 8601, and what Python's str(datetime) and Go's Time.String() print: a space for the T, and a zone name and a
// monotonic reading after the offset.
const DATE_TIME =
  /^(\d{4})-(\d\d)-(\d\d)[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:(Z|UTC|GMT)|([+-])(\d\d)(?::?(\d\d))?(?: [\w+-]+)?(?: m=[+-][\d.]+)?)?$/i;

// As milliseconds this is in 1973, and as seconds in the year 5138, so no real time is on both sides of it.
const LEAST_EPOCH_MS = 1e11;
const GREATEST_EPOCH_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);
const HOW = 'ISO 8601 with an offset (2026-03-04T10:10:00Z) or epoch milliseconds';

/** Epoch milliseconds from any unambiguous spelling of a time. */
export function readTime(value: string | number): number {
  if (typeof value === 'number') return fromEpoch(value);
  const text = value.trim();
  if (/^\d+(\.\d+)?$/.test(text)) return fromEpoch(Number(text));
  const match = DATE_TIME.exec(text);
  if (match === null) throw new InputError('invalid_event', `is not a time: send ${HOW}`);
  const [, year, month, day, hour, minute, second = '00', fraction = '', utc, sign, hours, minutes = '00'] = match;
  if (!utc && !sign) throw new InputError('invalid_event', `the time ${text} has no zone: add Z or an offset`);
  const zone = sign ? `${sign}${hours}:${minutes}` : 'Z';
  const at = Date.parse(
    `${year}-${month}-${day}T${hour}:${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}${zone}`,
  );
  const daysInMonth = new Date(Date.UTC(Number(year), Number(month), 0)).getUTCDate();
  if (Number.isNaN(at) || Number(day) > daysInMonth)
    throw new InputError('invalid_event', `${text} is not on the calendar`);
  return at;
}

/** A time is sent as epoch milliseconds, and one this early would be read as a mistake for seconds. */
export function checkSendable(time: number): void {
  if (time < LEAST_EPOCH_MS)
    throw new InputError(
      'invalid_event',
      `the time ${formatTime(time)} is before March 1973: leave out one that is not set`,
    );
}

function fromEpoch(value: number): number {
  if (value < LEAST_EPOCH_MS) throw new InputError('invalid_event', `${value} looks like epoch seconds: send ${HOW}`);
  if (!(value <= GREATEST_EPOCH_MS)) {
    throw new InputError('invalid_event', `${value} looks like epoch microseconds or nanoseconds: send ${HOW}`);
  }
  return Math.floor(value);
}

let formatted = { at: Number.NaN, text: '' };

/** A batch asks for the same instant many times over. */
export function formatTime(at: number): string {
  if (formatted.at !== at) formatted = { at, text: new Date(at).toISOString() };
  return formatted.text;
}
