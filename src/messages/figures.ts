import { z } from 'zod';
import { count, formatVersion, time } from './fields.js';

export const MINUTE_MS = 60_000;
/** Stands for the tools past the number that one minute names. */
export const OTHER_TOOLS = '(others)';

/** What is counted of a tool, beside its failures, which go by their class. */
export type Counted = 'succeeded' | 'steps_failed' | 'recovered' | 'repeats_stopped' | 'stale_reads_held';

const toolFigures = z.object({
  tool: z.string(),
  service: z.string(),
  counts: z.record(z.string(), count),
  failures: z.record(z.string(), count),
  errors: z.array(z.object({ text: z.string(), count })),
});

/** One partition's counts for one minute, so far. A later record of that minute replaces it. */
export const minuteFigures = z.object({ format_version: formatVersion, at: time, tools: z.array(toolFigures) });

export type ToolFigures = z.output<typeof toolFigures>;
export type MinuteFigures = z.output<typeof minuteFigures>;

/** An error's sample belongs to no key, so it could not be erased with one. An address that was cut short goes too. */
export const withoutAddresses = (text: string): string =>
  /@|%40/.test(text) ? text.replace(/[\p{L}\p{N}._%+'-]+(?:@|%40)[\p{L}\p{N}.-]*/gu, '[address]') : text;

/** Errors that differ only in their ids, numbers and e-mail addresses are one. */
export const errorKind = (text: string): string =>
  withoutAddresses(text).replace(/[\w-]*\d[\w-]*/g, (word) => (/^[45]\d\d$/.test(word) ? word : '#'));
