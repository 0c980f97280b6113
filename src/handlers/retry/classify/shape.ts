import { oncePerError } from './once-per-error.js';

const LONGEST = 1000;

/** The error without what differs from one occurrence to the next: ids, times and long numbers. */
export const shapeOfError = oncePerError(({ message, code, http_status, grpc_status }): string => {
  // A short number is often the very code that tells two errors apart.
  const words = message.slice(0, LONGEST).replace(/[\w:.-]{6,}/g, (word) => (/\d.*\d/.test(word) ? '#' : word));
  return JSON.stringify([code?.slice(0, LONGEST), http_status, grpc_status, words]);
});
