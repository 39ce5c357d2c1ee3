//! The flags that make host code report its accesses to `shim/watch/hooks.c`, or else run at full speed.

use super::Flags;
use crate::base::toolchain::Compiler;

/// Every access has a line, and every copy is made by a call. Link-time code would get no hooks. Every
/// call has a frame that can be unwound.
const COMMON: &str = "-g -fno-lto -fno-optimize-sibling-calls -fasynchronous-unwind-tables \
    -fno-associative-math -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset";
/// With either compiler, each local variable keeps its own place in its frame. Code is neither merged nor
/// split, since it would then have the wrong lines.
const GCC: &str = "-fsanitize=thread -fstack-reuse=none -fno-crossjumping -fno-tree-tail-merge \
    -fno-ipa-icf -fno-partial-inlining";
/// Clang's thread sanitizer passes over local arrays and wide vectors.
const CLANG: &str = "-fsanitize=kernel-address -fno-vectorize -fno-slp-vectorize \
    -mllvm -no-stack-coloring -mllvm -asan-opt=0 -mllvm -asan-stack=0 -mllvm -asan-globals=0 \
    -mllvm -asan-instrumentation-with-call-threshold=0 \
    -mllvm -asan-memory-access-callback-prefix=accscope_";
/// Only Clang's thread sanitizer tells an atomic from a plain access, so it takes those alone. The driver refuses to
/// combine the two sanitizers, and `-Xclang` passes it by.
const CLANG_ATOMICS: &str = "-Xclang -fsanitize=thread -mllvm -tsan-instrument-memory-accesses=0 \
    -mllvm -tsan-instrument-func-entry-exit=0 -mllvm -tsan-instrument-memintrinsics=0";
/// Calls through pointers go by the thunks in `shim/watch/guard.c`.
const GCC_THUNKS: &str =
    "-mindirect-branch=thunk-extern -mindirect-branch-register -fcf-protection=none";
const CLANG_THUNKS: &str = "-mretpoline-external-thunk";

/// For gfortran, which cannot take the address of a frame, and has no `-fno-builtin-memcpy`. Its
/// points-to analysis would leave without hooks a local variable that is only passed to procedures. Its
/// backtraces would take the signals that `shim/crash.c` needs.
pub const FORTRAN: &str = if cfg!(target_arch = "x86_64") {
    "-fno-omit-frame-pointer -fno-tree-pta -fno-backtrace -mstringop-strategy=libcall"
} else {
    "-fno-omit-frame-pointer -fno-tree-pta -fno-backtrace"
};

/// The instrumentation flags, separated by spaces. They must come after the user's own.
pub fn flags(compiler: &Compiler, users: &Flags) -> String {
    let clang = compiler.predefined("__clang_major__");
    let gcc = compiler.predefined("__GNUC__").filter(|_| clang.is_none());
    let has_guard = cfg!(target_arch = "x86_64");
    // Other sanitizers that watch memory cannot stand beside the hooks.
    let has_sanitizer = users.has("-fsanitize");
    let all = [
        (true, COMMON),
        (users.has("-fno-plt"), "-fplt"),
        (has_sanitizer, "-fno-sanitize=address,leak,thread"),
        (has_sanitizer && clang.is_some(), "-fno-sanitize=memory,hwaddress"),
        (clang.is_none(), GCC),
        (clang.is_some(), CLANG),
        (clang.is_some(), CLANG_ATOMICS),
        (clang >= Some(14), "-mllvm -asan-use-stack-safety=0"),
        (has_guard && gcc >= Some(8) && !users.has("-mcmodel=large"), GCC_THUNKS),
        (has_guard && clang >= Some(7), CLANG_THUNKS),
    ];
    all.iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, flags)| *flags)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The flags for host code with no hooks. Some distributions' GCC touches every page of a large frame at each call,
/// which takes milliseconds for local arrays that live only on the device. NVIDIA's compiler does not. The probes stay
/// where there may be threads, whose stacks lie side by side.
pub fn flags_for_speed(compiler: &Compiler, users: &Flags) -> String {
    let may_probe = !compiler.is_clang() && compiler.predefined("__GNUC__") >= Some(8);
    let keeps_probes =
        users.has_openmp() || users.has("-pthread") || users.has("-fstack-clash-protection");
    if may_probe && !keeps_probes { "-fno-stack-clash-protection".into() } else { String::new() }
}
