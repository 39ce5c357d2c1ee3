//! The limits that more than one module must agree on. `docs/limits.md` lists all of them.

/// The bytes of one file, before and after preprocessing.
pub const SOURCE: u64 = 32 << 20;
/// How deep its syntax may nest. Each term of a sum and each `else if` is a level.
pub const DEPTH: usize = 10_000;
/// For a thread that runs passes, each of which recurses that deep.
pub const STACK: usize = 256 << 20;

/// How much of `wanted` addresses one use may reserve. Login nodes often have `ulimit -v` set.
pub fn addresses(wanted: u64) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    wanted.min((limit.rlim_cur / 8) >> 25 << 25)
}
