import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { messageOf, UsageError } from '../../base/errors.js';

export type Sqlite = Database.Database;

/** Of the tables. Each record but an event or a decision carries its own too. */
const FORMAT_VERSION = 1;
const BUSY_TIMEOUT_MS = 5000;

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS topics (
    topic TEXT PRIMARY KEY,
    next_offset INTEGER NOT NULL DEFAULT 0,
    processed INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE IF NOT EXISTS records (
    topic TEXT NOT NULL,
    offset INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    is_compacted INTEGER NOT NULL,
    key BLOB,
    headers TEXT,
    value BLOB
  );
  CREATE UNIQUE INDEX IF NOT EXISTS by_offset ON records (topic, offset);
  CREATE UNIQUE INDEX IF NOT EXISTS by_key ON records (topic, key) WHERE is_compacted;
  CREATE INDEX IF NOT EXISTS by_time ON records (topic, timestamp, offset);
  PRAGMA user_version = ${FORMAT_VERSION};`;

const codeOf = (error: unknown): string => String((error as { code?: unknown }).code);

/** A full disk, or another process's long write: the same write may work later. */
export const mayPass = (error: unknown): boolean => /^SQLITE_(?:FULL|IOERR|BUSY)/.test(codeOf(error));

/** Runs `work` as one transaction, which has reached the disk when this returns. */
export function inTransaction(database: Sqlite, work: () => void): void {
  database.exec('BEGIN IMMEDIATE');
  try {
    work();
    database.exec('COMMIT');
  } catch (error) {
    // After some faults, a full disk among them, SQLite has rolled back by itself.
    if (database.inTransaction) database.exec('ROLLBACK');
    throw error;
  }
}

/** An operator's command never creates a folder, or a misspelt name would show an Arbiter with nothing to report. */
export function openDatabase(folder: string, { mayCreate }: { readonly mayCreate: boolean }): Sqlite {
  const path = join(folder, 'arbiter.db');
  if (!mayCreate && !existsSync(path))
    throw new UsageError(`${folder} holds no data of Arbiter's. Name the folder that arbiter serve --data uses`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const database = new Database(path);
    // Without secure_delete, what was trimmed or forgotten could still be read from the file's free pages.
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON`);
    useWriteAheadLog(database);
    const [version] = database.prepare('PRAGMA user_version').raw().get([]) as [number];
    if (version > FORMAT_VERSION) throw new Error(`a newer release wrote it, in format ${version}`);
    if (version === 0) inTransaction(database, () => database.exec(SCHEMA));
    return database;
  } catch (error) {
    throw new UsageError(`Cannot open ${path}: ${messageOf(error)}`);
  }
}

/** When two processes create the file at once, SQLite refuses one without waiting, lest each wait for the other. */
function useWriteAheadLog(database: Sqlite): void {
  for (const giveUpAt = performance.now() + BUSY_TIMEOUT_MS; ;) {
    try {
      return void database.exec('PRAGMA journal_mode = WAL');
    } catch (error) {
      if (codeOf(error) !== 'SQLITE_BUSY' || performance.now() > giveUpAt) throw error;
    }
  }
}

/** Moves what it can from the write-ahead log into the main file, which the library leaves until its garbage is collected. */
export function closeDatabase(database: Sqlite): void {
  try {
    database.exec('PRAGMA wal_checkpoint(PASSIVE)');
  } catch (error) {
    if (!mayPass(error)) throw error;
  } finally {
    database.close();
  }
}

/**
 * Takes the right to run the engine on a folder, and gives the function that releases it. Undefined if another process
 * has it. The system releases it when its holder dies, so no stale lock is ever left.
 */
export function lockFolder(folder: string): (() => void) | undefined {
  const lock = new Database(join(folder, 'engine.lock'));
  try {
    lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (codeOf(error) === 'SQLITE_BUSY') return undefined;
    throw new UsageError(`Cannot lock ${folder}: ${messageOf(error)}`);
  }
  return () => {
    lock.exec('ROLLBACK');
    lock.close();
  };
}
