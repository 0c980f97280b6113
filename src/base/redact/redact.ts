import { LRUCache } from 'lru-cache';
import { getKey, isJsonObject, setKey, type Json, type JsonObject } from '../json/value.js';
import { redactAssignments } from './assignments.js';
import { redactCommandLines } from './command-lines.js';
import { redactFormats } from './formats.js';
import { hasNoHint } from './hints.js';
import { isLogPosition, isSecretUnderLooseName, NAME_HINT, REDACTED, secretKind } from './names.js';

// Hiding one secret can bring the edge of the next into view, as when two are written with nothing between them.
const MAX_PASSES = 4;

/** A URL inside a URL inside a URL. */
const MAX_ENCODINGS = 3;
/** A printable ASCII character as URLs, JSON and HTML escape it. */
const ESCAPE = /(?:%|\\u00|\\x)([2-7][\da-f])|&(?:quot|apos|#0?3[49]|#x2[27]);/gi;
const ARGUMENTS_LOOKED_AT = 200;

const VALUE_FIELDS = ['value', 'Value', 'ParameterValue'];
const NAME_FIELDS = ['name', 'key', 'field', 'Name', 'Key', 'ParameterKey'];

const ID_NAME = /(?:^|_)(?:ids?|checksum|offset|version)$|[a-z]Ids?$|^idempotency/;

const LONGEST_REMEMBERED = 500;
/** One sentence goes into the state, the decision and the audit record, and in an outage it comes thousands of times. */
const recent = new LRUCache<string, string>({ max: 64, memoMethod: (text) => redactEncoded(text, MAX_ENCODINGS) });

/** The text with credentials and card numbers replaced by `[redacted]`. */
export function redactText(text: string): string {
  if (hasNoHint(text)) return text;
  return text.length > LONGEST_REMEMBERED ? redactEncoded(text, MAX_ENCODINGS) : recent.memo(text);
}

/** Text in which escapes hid a secret is given back without its escapes. Any other keeps them. */
function redactEncoded(text: string, encodings: number): string {
  const redacted = redactPlain(text);
  const decoded = encodings === 0 ? redacted : redacted.replace(ESCAPE, unescaped);
  if (decoded === redacted) return redacted;
  const inner = redactEncoded(decoded, encodings - 1);
  return inner === decoded ? redacted : inner;
}

function unescaped(escape: string, hex: string | undefined): string {
  return hex ? String.fromCharCode(parseInt(hex, 16)) : /quot|34|22/i.test(escape) ? '"' : "'";
}

function redactPlain(text: string): string {
  let current = text;
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const next = redactAssignments(redactCommandLines(redactFormats(current)));
    if (next === current) return current;
    current = next;
  }
  return REDACTED;
}

/** Whether a field of this name may hold a credential. `token` may, though `redactJson` keeps a log position there. */
export function isSecretKey(name: string): boolean {
  return secretKind(name) !== undefined;
}

/** Redacts by the names of fields and by the look of strings. Parts with no secret are shared, not copied. */
export function redactJson(value: Json): Json {
  if (typeof value === 'string') return redactText(value);
  if (Array.isArray(value)) return redactArray(value);
  return isJsonObject(value) ? redactObject(value) : value;
}

function redactArray(items: Json[]): Json[] {
  const [first] = items;
  const isHeaderPair = items.length === 2 && typeof first === 'string' && /^(?:x-|authorization$|cookie$)/i.test(first);
  const redacted = items.map((item, index) =>
    isHeaderPair && index === 1 ? redactField(first, item) : isSecretInList(items, index) ? REDACTED : redactJson(item),
  );
  return redacted.every((item, index) => Object.is(item, items[index])) ? items : redacted;
}

/** Whether an item is a secret by what comes before it, as in a command's arguments or a flat list of headers. */
function isSecretInList(items: readonly Json[], index: number): boolean {
  const [before, item] = [items[index - 1], items[index]];
  if (typeof item !== 'string') return false;
  const follows =
    typeof before === 'string' && before.length <= 80 && (before.startsWith('-') || NAME_HINT.test(before));
  if ((!follows && !item.startsWith('-')) || redactText(item) !== item) return false;
  // The first items name the program, and the whole is judged as it would be in a message.
  const context = [...items.slice(0, Math.max(0, Math.min(3, index - 1))), before, item];
  const printed = context.map((each) =>
    typeof each === 'string' ? `'${each.slice(0, ARGUMENTS_LOOKED_AT).replaceAll("'", '')}'` : "''",
  );
  const shown = redactText(printed.join(', '));
  return shown.includes(REDACTED) && !shown.endsWith(printed.at(-1) as string);
}

function redactObject(object: JsonObject): JsonObject {
  if (isPlainlyClean(object, 3)) return object;
  const entries = Object.entries(object);
  let changed = false;
  for (const entry of entries) {
    const [key, value] = entry;
    entry[0] = redactText(key);
    entry[1] = redactField(VALUE_FIELDS.includes(key) ? nameOfValue(object) : key, value);
    changed ||= entry[0] !== key || !Object.is(entry[1], value);
  }
  if (!changed) return object;
  const result: JsonObject = {};
  // Keys that were secrets now read alike, and must not overwrite each other.
  entries.forEach(([key, value], index) => setKey(result, Object.hasOwn(result, key) ? `${key} ${index}` : key, value));
  return result;
}

/** The common case, told with no copy made. It goes down only a few levels, or deep values would be read many times. */
function isPlainlyClean(value: Json | undefined, levels: number): boolean {
  if (typeof value === 'string') return hasNoHint(value) && !value.startsWith('-');
  if (typeof value !== 'object' || value === null) return true;
  if (levels === 0) return false;
  if (Array.isArray(value)) return value.every((item) => isPlainlyClean(item, levels - 1));
  for (const key in value) {
    if (!hasNoHint(key) || !isPlainlyClean((value as JsonObject)[key], levels - 1)) return false;
  }
  return true;
}

// Environment variables, headers and expected fields come as { name, value }.
function nameOfValue(object: JsonObject): string {
  // In a JSON Patch, the path has the names.
  const { op, path } = object;
  if (typeof op === 'string' && typeof path === 'string') return path.split('/').find(isSecretKey) ?? 'value';
  const name = NAME_FIELDS.map((field) => getKey(object, field)).find((each) => typeof each === 'string');
  return typeof name === 'string' ? name : 'value';
}

function redactField(name: string, value: Json): Json {
  if (value === null || value === '' || typeof value === 'boolean') return value;
  const hasHint = !hasNoHint(name);
  const kind = hasHint ? secretKind(name) : undefined;
  if (kind !== undefined) return kind === 'token' && holdsOnlyPositions(value) ? value : REDACTED;
  if (hasHint && typeof value === 'string' && isSecretUnderLooseName(name, value)) return REDACTED;
  return typeof value === 'string' && /^\d+$/.test(value) && ID_NAME.test(name) ? value : redactJson(value);
}

function holdsOnlyPositions(value: Json): boolean {
  if (typeof value === 'string') return isLogPosition(value);
  if (Array.isArray(value)) return value.every(holdsOnlyPositions);
  if (!isJsonObject(value)) return true;
  return Object.entries(value).every(
    ([key, part]) => redactText(key) === key && !isSecretKey(key) && holdsOnlyPositions(part),
  );
}
