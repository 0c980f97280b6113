/** One measure of one subject, with a value for each run. */
export interface Series {
  readonly measure: string;
  readonly subject: string;
  readonly values: number[];
}

export interface Row extends Series {
  readonly median: number;
  readonly least: number;
  readonly most: number;
  /** The median of the measure's first subject over this one's. */
  readonly ratio: number | undefined;
}

export function medianOf(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[Math.floor(index)] ?? Number.NaN;
  return (at((sorted.length - 1) / 2) + at(sorted.length / 2)) / 2;
}

const shown = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: value < 20 ? 2 : 0 });

export class Results {
  private readonly series = new Map<string, Series>();

  add(measure: string, subject: string, value: number): void {
    const series = this.series.get(`${measure} ${subject}`) ?? { measure, subject, values: [] };
    this.series.set(`${measure} ${subject}`, series);
    series.values.push(value);
    console.error(`${measure}: ${subject}: ${shown(value)}`);
  }

  rows(): Row[] {
    const added = [...this.series.values()];
    const measures = added.map(({ measure }) => measure);
    const all = added.toSorted((a, b) => measures.indexOf(a.measure) - measures.indexOf(b.measure));
    return all.map((series) => {
      const first = all.find(({ measure }) => measure === series.measure) ?? series;
      const median = medianOf(series.values);
      const ratio = first === series ? undefined : medianOf(first.values) / median;
      return { ...series, median, least: Math.min(...series.values), most: Math.max(...series.values), ratio };
    });
  }
}

export function table(rows: readonly Row[]): string {
  const lines = rows.map(({ measure, subject, median, least, most, ratio }) => [
    ratio === undefined ? measure : '',
    subject,
    shown(median),
    least === most ? '' : `${shown(least)} to ${shown(most)}`,
    ratio === undefined ? '' : shown(ratio),
  ]);
  const head = ['Measure', 'Of', 'Median', 'Spread', 'First ÷ this'];
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Bars for the medians of some measures, each with a line over its spread. */
export function plot(rows: readonly Row[], measures: readonly string[]): string {
  const [left, width, step] = [230, 420, 26];
  const marks: string[] = [];
  let y = 0;
  for (const measure of measures) {
    const group = rows.filter((row) => row.measure === measure);
    const x = (value: number): number =>
      Math.round(left + (width * value) / Math.max(...group.map(({ most }) => most)));
    marks.push(`<text x="12" y="${(y += step + 6)}" font-weight="bold">${measure}</text>`);
    for (const { subject, median, least, most } of group) {
      y += step;
      marks.push(
        `<text x="${left - 10}" y="${y}" text-anchor="end">${subject}</text>`,
        `<rect x="${left}" y="${y - 14}" width="${Math.max(1, x(median) - left)}" height="18" fill="${subject.startsWith('arbiter') ? '#4f6bed' : '#aab2c0'}"/>`,
        `<path d="M${x(least)} ${y - 5}H${x(most)}" stroke="#222"/>`,
        `<text x="${x(most) + 8}" y="${y}">${shown(median)}</text>`,
      );
    }
  }
  const frame = `xmlns="http://www.w3.org/2000/svg" width="${left + width + 80}" height="${y + 20}" font-family="sans-serif" font-size="13"`;
  return `<svg ${frame}>\n<rect width="100%" height="100%" fill="#fff"/>\n${marks.join('\n')}\n</svg>\n`;
}
