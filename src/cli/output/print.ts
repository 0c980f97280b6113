import { once } from 'node:events';
import { styleText } from 'node:util';
import { stringifyJson } from '../../base/json/stringify.js';
import { printable } from '../../base/text.js';

/** Writes lines that are already safe for a terminal, and waits if the reader is slow. */
export async function writeLines(lines: readonly string[]): Promise<void> {
  if (lines.length > 0 && !process.stdout.write(`${lines.join('\n')}\n`)) await once(process.stdout, 'drain');
}

export const jsonLine = (value: unknown): string => printable(stringifyJson(value));

export const printJson = (...values: readonly unknown[]): Promise<void> => writeLines(values.map(jsonLine));

/** Each argument is one line, whatever characters it holds. */
export const printText = (...lines: readonly string[]): Promise<void> => writeLines(lines.map(printable));

/** A remark for the person at the terminal, apart from the data. */
export function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

const hasColour = process.stdout.isTTY && process.stdout.hasColors();

/** Text from anywhere, made safe and then coloured. Print it with `writeLines`. */
export function styled(style: Parameters<typeof styleText>[0], text: string): string {
  return hasColour ? styleText(style, printable(text)) : printable(text);
}

/** Columns as wide as their widest cell. Table libraries take quadratic time, and a list may have 100,000 rows. */
export async function printTable(
  head: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): Promise<void> {
  const { default: widthOf } = await import('string-width');
  const cells = [head, ...rows].map((row) => row.map((cell) => printable(String(cell))));
  // The last column is not padded. It often ends in an ellipsis, and text beyond ASCII is slow to measure.
  const widths = head
    .slice(0, -1)
    .map((_, column) => cells.reduce((most, row) => Math.max(most, widthOf(row[column] ?? '')), 0));
  const padded = (cell: string, column: number): string =>
    column === head.length - 1 ? cell : cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  const [title = '', ...lines] = cells.map((row) => row.map(padded).join('  ').trimEnd());
  await writeLines([styled('bold', title), ...lines]);
}

/** Names and their values, one a line. */
export function printFacts(facts: Readonly<Record<string, string | number | false | undefined>>): Promise<void> {
  const given = Object.entries(facts).filter(([, value]) => value !== undefined && value !== false);
  const width = Math.max(...given.map(([name]) => name.length)) + 1;
  return printText(...given.map(([name, value]) => `${name.padEnd(width)} ${value}`));
}
