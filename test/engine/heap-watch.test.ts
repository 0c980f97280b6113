import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { runProgram } from '../../scripts/stack/programs.js';
import { packageFile } from '../../src/base/package-file.js';

/** How many 2 MB pages a 100 MB heap takes, of at most 200. No turn passes, so V8 never reports a collection. */
async function pagesRestored(partsKept: number): Promise<number> {
  const program = `
    import { HeapWatch } from '${pathToFileURL(packageFile('dist/engine/driver/heap-watch.js')).href}';
    const [heap, parts] = [new HeapWatch(), []];
    let pages = 0;
    for (; pages < 200 && heap.hasRoomToRestore(); pages++)
      for (let n = 0; n < 5; n++) parts[(5 * pages + n) % ${partsKept}] = Buffer.alloc(400_000, 'x').toString();
    console.log(pages);`;
  const flags = ['--max-old-space-size=100', '--input-type=module'];
  return Number(await runProgram(process.execPath, [...flags, '--eval', program]));
}

test('a restore that does not fit is stopped near three quarters of the heap, however fast it grows', async () => {
  const pages = await pagesRestored(Infinity);
  expect(pages).toBeGreaterThan(30);
  expect(pages).toBeLessThan(45);
});

test('values that later records have replaced do not count against a restore', async () => {
  expect(await pagesRestored(150)).toBe(200);
});
