import type { z } from 'zod';
import { parseJson } from '../base/json/parse.js';
import { getKey, isJsonObject, type Json } from '../base/json/value.js';
import { formatTime } from '../base/time.js';
import type { Decoded } from './codec.js';
import { shapeOf, type Shape } from './shape.js';

/** A message as it is printed: its times in ISO 8601, and its fields in the schema's order. */
export function withIsoTimes(schema: z.ZodType, message: object): Record<string, unknown> {
  return mapTimes(shapeOf(schema), message, formatTime) as Record<string, unknown>;
}

export function mapTimes(shape: Shape, value: unknown, map: (time: number) => unknown): unknown {
  if (value === null || value === undefined) return value;
  if (shape.type === 'time') return typeof value === 'number' ? map(value) : value;
  if (shape.type === 'array') return (value as unknown[]).map((item) => mapTimes(shape.items, item, map));
  if (shape.type !== 'record') return value;
  const result: Record<string, unknown> = {};
  for (const field of shape.fields) {
    const member = mapTimes(field.shape, (value as Record<string, unknown>)[field.name], map);
    if (member !== undefined) result[field.name] = member;
  }
  return result;
}

/** A decoded value in the form that a JSON sender would give it, whether or not it is valid. */
export function asJsonForm(schema: z.ZodType, { value, encoding }: Decoded): Json {
  return encoding === 'json' ? value : inline(shapeOf(schema), value);
}

function inline(shape: Shape, value: Json): Json {
  if (shape.type === 'array' && Array.isArray(value)) return value.map((item) => inline(shape.items, item));
  if (shape.type === 'json' && typeof value === 'string') {
    try {
      return parseJson(value);
    } catch {
      return value;
    }
  }
  if (shape.type !== 'record' || !isJsonObject(value)) return value;
  const result = { ...value };
  for (const field of shape.fields) {
    const member = getKey(value, field.name);
    if (member === null) delete result[field.name];
    else if (member !== undefined) result[field.name] = inline(field.shape, member);
  }
  return result;
}
