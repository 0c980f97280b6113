import { setFlagsFromString } from 'node:v8';

/** Sets V8's collector for a process that decides a stream of events. */
export function tuneHeap(): void {
  // V8 guesses which objects will live long. After one wrong guess it puts every decision in the old space, where the dead
  // ones keep their texts alive too: three times the bytes reach it, and full collections come three times as often.
  setFlagsFromString('--no-allocation-site-pretenuring');
}
