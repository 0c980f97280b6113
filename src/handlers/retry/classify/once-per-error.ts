import { LRUCache } from 'lru-cache';
import type { ToolError } from '../../../messages/tool-error.js';

const LONGEST_REMEMBERED = 1000;
const ERRORS_REMEMBERED = 256;

/**
 * In an outage a fleet sends the same few errors thousands of times. This keeps what `read` made of the latest ones, so
 * `read` must depend on the error alone, and not on its headers, which seldom repeat.
 */
export function oncePerError<Result>(read: (error: ToolError) => Result): (error: ToolError) => Result {
  const known = new LRUCache<string, { readonly error: ToolError; readonly result: Result }>({
    max: ERRORS_REMEMBERED,
  });
  return (error) => {
    const { message, code, http_status, grpc_status, classification } = error;
    const length = message.length + (code?.length ?? 0) + (grpc_status?.length ?? 0) + (classification?.length ?? 0);
    if (length > LONGEST_REMEMBERED) return read(error);
    const last = known.get(message);
    if (
      last !== undefined &&
      last.error.code === code &&
      last.error.http_status === http_status &&
      last.error.grpc_status === grpc_status &&
      last.error.classification === classification
    )
      return last.result;
    const bare = { message, code, http_status, grpc_status, classification };
    const result = read(bare);
    known.set(message, { error: bare, result });
    return result;
  };
}
