//! Bounds on what a server can make us do. docs/sources.md states them for users.

use std::time::Duration;

const MIB: u64 = 1 << 20;

/// A git pack, which goes to disk.
pub const PACK_BYTES: u64 = 512 * MIB;
/// A chart or an OCI layer as sent, which is held in memory.
pub const ARCHIVE_BYTES: u64 = 128 * MIB;
/// A list of refs or an index.yaml.
pub const LISTING_BYTES: u64 = 128 * MIB;
/// A tree's files together.
pub const UNPACKED_BYTES: u64 = 1024 * MIB;
/// A larger file is listed but cannot be read.
pub const FILE_BYTES: u64 = 64 * MIB;
/// Indexing a pack holds whole objects in memory, even those past `FILE_BYTES`.
pub const GIT_OBJECT_BYTES: u64 = 256 * MIB;
/// Files, folders and links in a tree.
pub const ENTRIES: usize = 200_000;
/// One path or link target.
pub const PATH_BYTES: usize = 4096;
/// A tree's paths and link targets together, which stay in memory while it is open.
pub const NAMES_BYTES: u64 = 32 * MIB;
/// In one tree, nested ones included.
pub const SUBMODULES: usize = 100;
pub const SUBMODULE_DEPTH: usize = 8;
pub const GITMODULES_BYTES: usize = 1 << 20;
pub const LINKS_FOLLOWED: usize = 40;
pub const REDIRECTS: usize = 10;
pub const REVISION_BYTES: usize = 1024;

pub const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Git sends a keep-alive every 5 seconds while it prepares a pack.
pub const SILENCE_TIME: Duration = Duration::from_secs(30);
pub const LISTING_TIME: Duration = Duration::from_secs(60);
pub const FETCH_TIME: Duration = Duration::from_secs(300);
/// How long a tree waits for its submodules, which its reader may not even need.
pub const SUBMODULES_TIME: Duration = Duration::from_secs(20);
/// The same, for one that did not come the last time.
pub const FAILED_SUBMODULE_TIME: Duration = Duration::from_secs(2);
/// Between the listings that pushes to one repository cause.
pub const PUSH_INTERVAL: Duration = Duration::from_secs(1);
/// The longest `Retry-After` that is obeyed in full.
pub const ASKED_WAIT: Duration = Duration::from_secs(3600);

pub const LISTINGS_PER_SERVER: usize = 64;
pub const LISTINGS_IN_ALL: usize = 512;
pub const FETCHES_PER_SERVER: usize = 8;
pub const FETCHES_IN_ALL: usize = 128;
/// Unpacking takes much memory and CPU time, and waits for no server.
pub const UNPACKED_AT_ONCE: usize = 8;

/// The wait after refused credentials. It grows fast, because servers lock an account after a few wrong passwords.
pub fn refusal_wait(earlier_refusals: usize) -> Duration {
    Duration::from_secs([30, 120, 480].get(earlier_refusals).copied().unwrap_or(1800))
}

/// How long a failure stands in for another attempt. One that was costly to find stands for longer.
pub fn failure_reuse(took: Duration) -> Duration {
    took.clamp(Duration::from_secs(3), SILENCE_TIME)
}
