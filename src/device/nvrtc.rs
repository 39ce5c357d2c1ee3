//! NVIDIA's runtime compiler, from whichever of CUDA 12 and 13 is installed.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;

use super::library::toolkit_folders;
use crate::codegen::CUDA_PRELUDE;
use crate::toolchain::cached;

type Program = *mut c_void;

pub struct Nvrtc {
    library: Library,
    /// It opens this one by name, which works from any folder once it is loaded.
    _builtins: Option<Library>,
    pub path: PathBuf,
    pub version: (c_int, c_int),
}

impl Nvrtc {
    /// Finds one whose code a driver for this major version of CUDA can load.
    pub fn find(driver_major: c_int) -> Result<Self> {
        if let Some(path) = std::env::var_os("ACCSCOPE_NVRTC") {
            return Self::open(path.as_ref())
                .with_context(|| format!("cannot load ACCSCOPE_NVRTC ({})", path.display()));
        }
        let names = || {
            [13, 12]
                .into_iter()
                .filter(|&major| major <= driver_major)
                .map(|major| format!("libnvrtc.so.{major}"))
        };
        toolkit_folders("cuda_nvrtc")
            .flat_map(|folder| names().map(move |name| folder.join(name)))
            .find_map(|path| Self::open(&path).ok())
            .ok_or_else(|| anyhow!("NVRTC was not found"))
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: loading NVRTC has no preconditions, and `nvrtcVersion` has this type.
        unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor) = (0, 0);
            library
                .get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>(b"nvrtcVersion")?(
                &mut major, &mut minor,
            );
            let builtins =
                Library::new(path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}")))
                    .ok();
            Ok(Self {
                library,
                _builtins: builtins,
                path: path.to_owned(),
                version: (major, minor),
            })
        }
    }

    /// The machine code of kernel text for a GPU such as `sm_90`, from the cache if it is there.
    pub fn compile(&self, text: &str, architecture: &str, fused: bool) -> Result<Vec<u8>> {
        let options = [
            format!("--gpu-architecture={architecture}"),
            format!("--fmad={fused}"),
            "--disable-warnings".into(),
        ];
        let (text, version) = ([CUDA_PRELUDE, text].concat(), format!("{:?}", self.version));
        let key = options.iter().chain([&text, &version]).map(String::as_bytes);
        let path =
            cached(key, "cubin", |path| Ok(std::fs::write(path, self.cubin(&text, &options)?)?))?;
        Ok(std::fs::read(path)?)
    }

    fn cubin(&self, text: &str, options: &[String]) -> Result<Vec<u8>> {
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            c_int,
            *const c_void,
            *const c_void,
        ) -> c_int;
        type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int;
        let text = CString::new(text)?;
        let options: Vec<CString> =
            options.iter().map(|option| CString::new(option.as_str())).collect::<Result<_, _>>()?;
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the types are those in nvrtc.h, and every string outlives the program.
        unsafe {
            let mut program = null_mut();
            let status = self.library.get::<Create>(b"nvrtcCreateProgram")?(
                &mut program,
                text.as_ptr(),
                c"kernels.cu".as_ptr(),
                0,
                null(),
                null(),
            );
            ensure!(status == 0, "NVRTC could not start (error {status})");
            let status = self.library.get::<Compile>(b"nvrtcCompileProgram")?(
                program,
                pointers.len() as c_int,
                pointers.as_ptr(),
            );
            let output = self.fetch(program, if status == 0 { "CUBIN" } else { "ProgramLog" });
            self.library
                .get::<unsafe extern "C" fn(*mut Program) -> c_int>(b"nvrtcDestroyProgram")?(
                &mut program,
            );
            ensure!(
                status == 0,
                "NVRTC refused the kernels: {}",
                String::from_utf8_lossy(&output?).trim_end_matches('\0')
            );
            output
        }
    }

    /// # Safety
    /// `program` must be live, and `what` must name a pair of NVRTC's getters.
    unsafe fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that NVRTC asks for.
        unsafe {
            self.library.get::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(
                format!("nvrtcGet{what}Size").as_bytes(),
            )?(program, &mut size);
            let mut bytes = vec![0; size];
            self.library.get::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(
                format!("nvrtcGet{what}").as_bytes(),
            )?(program, bytes.as_mut_ptr());
            Ok(bytes)
        }
    }
}
