-- The store's format. Times are microseconds since 1970. Messages are serialised protocol buffers.

-- Immutable values of the five kinds.
CREATE TABLE data (
  project TEXT NOT NULL,
  digest TEXT NOT NULL,
  summary TEXT NOT NULL,
  bytes INTEGER NOT NULL,  -- Of the manifest and its chunks.
  evictable INTEGER NOT NULL,  -- False for a job's tables.
  use_time INTEGER NOT NULL,
  PRIMARY KEY (project, digest)
) STRICT, WITHOUT ROWID;

-- Apart from the rest, which changes and is scanned.
CREATE TABLE manifests (
  project TEXT NOT NULL,
  digest TEXT NOT NULL,
  manifest BLOB NOT NULL,  -- likeness.v1.Data
  PRIMARY KEY (project, digest),
  FOREIGN KEY (project, digest) REFERENCES data ON DELETE CASCADE
) STRICT;

CREATE TABLE data_chunks (
  project TEXT NOT NULL,
  digest TEXT NOT NULL,
  chunk TEXT NOT NULL,
  PRIMARY KEY (project, digest, chunk),
  FOREIGN KEY (project, digest) REFERENCES data ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX data_by_chunk ON data_chunks (project, chunk);

-- Chunks that a client has uploaded or asked about, and may yet use.
CREATE TABLE uploads (
  project TEXT NOT NULL,
  chunk TEXT NOT NULL,
  use_time INTEGER NOT NULL,
  PRIMARY KEY (project, chunk)
) STRICT, WITHOUT ROWID;

-- A removed version keeps its row, without a digest, so that its number is not given again.
CREATE TABLE items (
  project TEXT NOT NULL,
  name TEXT NOT NULL,
  collection TEXT NOT NULL,
  version INTEGER NOT NULL,
  digest TEXT,
  result_key TEXT NOT NULL,  -- Empty unless a job named it.
  create_time INTEGER NOT NULL,
  PRIMARY KEY (project, name, collection, version),
  FOREIGN KEY (project, digest) REFERENCES data
) STRICT, WITHOUT ROWID;
CREATE INDEX items_by_digest ON items (project, digest);

-- These outlive their outputs' data, as its provenance.
CREATE TABLE results (
  project TEXT NOT NULL,
  key TEXT NOT NULL,
  result BLOB NOT NULL,  -- likeness.v1.Result, without its outputs' data
  PRIMARY KEY (project, key)
) STRICT;

-- The first result that made each piece of data.
CREATE TABLE origins (
  project TEXT NOT NULL,
  digest TEXT NOT NULL,
  key TEXT NOT NULL,
  PRIMARY KEY (project, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
  project TEXT NOT NULL,
  id INTEGER NOT NULL,
  parent INTEGER NOT NULL,  -- 0 for none.
  method TEXT NOT NULL,
  state INTEGER NOT NULL,  -- likeness.v1.JobMetadata.State
  crashes INTEGER NOT NULL DEFAULT 0,
  request_id TEXT NOT NULL,
  request_digest TEXT NOT NULL,
  create_time INTEGER NOT NULL,
  end_time INTEGER,
  -- Until the job ends, its request, with inputs as digests. Then likeness.v1.Result, without its
  -- outputs' data, or google.rpc.Status.
  message BLOB NOT NULL,
  PRIMARY KEY (project, id)
) STRICT;
CREATE UNIQUE INDEX jobs_by_request_id ON jobs (project, request_id) WHERE request_id != '';
CREATE INDEX unfinished_jobs ON jobs (project, parent) WHERE end_time IS NULL;

-- The data and chunks that unfinished jobs need.
CREATE TABLE pins (
  project TEXT NOT NULL,
  job INTEGER NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (project, job, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX pins_by_digest ON pins (project, digest);
