//! Text for compilers: kernels, and the C that goes with them.
//!
//! Kernel text is in the C that C++ also accepts, and says nothing of its executor. With
//! [`CUDA_PRELUDE`] before it, NVRTC compiles it; with [`EMULATOR_PRELUDE`], the host's compiler.

mod checked;
mod expr;
mod few_threads;
mod kernel;
mod message;
mod numbering;
mod real_runs;
mod serial;
mod source_map;
mod stmt;
pub mod trace;
mod types;
mod writer;

pub use self::checked::{DEPTH, ParallelLoop, Site};
pub use self::kernel::{Flavor, KernelText, kernel_name, kernels};
pub use self::message::{Conversion, Message, OUTPUT_WORDS, Part};
pub use self::serial::{SerialPurpose, SerialText, serial};
pub use self::source_map::SourceMap;
pub use self::writer::generated_part;

pub const CUDA_PRELUDE: &str = include_str!("c/cuda.h");
/// The line by which a kernel text asks for few optimisations.
pub const COMPILE_QUICKLY: &str = "#define ACC_COMPILE_QUICKLY\n";
pub const EMULATOR_PRELUDE: &str = concat!(include_str!("c/cpu.h"), include_str!("c/emulator.h"));
