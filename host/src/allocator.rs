//! Settings of the system's allocator.

/// Once glibc has freed a large block, it takes others of that size, up to 32 MiB, from heaps that seldom shrink. Each
/// Reconciler reads its tools whole to check their digests, and would leave that much behind for good.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub fn give_back_large_blocks() {
    const LARGE: libc::c_int = 1 << 20;
    // SAFETY: mallopt takes no pointer, and this is called before any thread starts.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn give_back_large_blocks() {}
