import { wordFinder } from '../word-finder.js';
import { DIGITS_HINT, FORMAT_HINT, FORMAT_HINTS } from './formats.js';
import { NAME_HINT, NAME_HINTS } from './names.js';

/** `DIGITS_HINT` takes at least this many characters. */
const LEAST_DIGITS = 10;

const holdsHintWord = wordFinder([...NAME_HINTS, ...FORMAT_HINTS]);

/** Whether nothing in the text could be a secret or name one. That is so of nearly all, so it must be quick to tell. */
export function hasNoHint(text: string): boolean {
  if (text.length >= LEAST_DIGITS && DIGITS_HINT.test(text)) return false;
  return !holdsHintWord(text) || !(NAME_HINT.test(text) || FORMAT_HINT.test(text));
}
