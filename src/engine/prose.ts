import { redactText } from '../messages/redact.js';

const MAX_SUMMARY_LENGTH = 4000;

export const shortProse = (text: string, length: number = MAX_SUMMARY_LENGTH): string =>
  redactText(text).slice(0, length);
