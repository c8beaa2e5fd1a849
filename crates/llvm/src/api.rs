//! The part of LLVM's C API that we call, and its process-wide setup.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use crate::locate::OLDEST;
use crate::target::{BACKENDS, Backend};
use crate::{Version, fatal};

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;
pub type Text = *const c_char;
/// A string that LLVM allocated and the caller must dispose of.
pub type Message = *mut c_char;

macro_rules! functions {
    ($($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            backends: [OnceLock<Result<(), String>>; BACKENDS.len()],
            library: Library,
        }

        impl Api {
            fn bind(library: Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: the signatures are those of LLVM's headers, and the library is kept.
                    $($field: unsafe { symbol(&library, stringify!($symbol))? },)*
                    backends: Default::default(),
                    library,
                })
            }
        }
    };
}

functions! {
    parse_options = LLVMParseCommandLineOptions(c_int, *const Text, Text);
    on_fatal_error = LLVMInstallFatalErrorHandler(unsafe extern "C" fn(Text));
    dispose_message = LLVMDisposeMessage(Message);
    host_cpu = LLVMGetHostCPUName() -> Message;
    host_features = LLVMGetHostCPUFeatures() -> Message;
    find_target = LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> c_int;
    create_machine = LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    dispose_machine = LLVMDisposeTargetMachine(Ref);
    create_layout = LLVMCreateTargetDataLayout(Ref) -> Ref;
    layout_text = LLVMCopyStringRepOfTargetData(Ref) -> Message;
    dispose_layout = LLVMDisposeTargetData(Ref);
    create_context = LLVMContextCreate() -> Ref;
    on_diagnostic = LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, Ref), Ref);
    severity = LLVMGetDiagInfoSeverity(Ref) -> c_int;
    description = LLVMGetDiagInfoDescription(Ref) -> Message;
    dispose_context = LLVMContextDispose(Ref);
    borrow_buffer = LLVMCreateMemoryBufferWithMemoryRange(Text, usize, Text, c_int) -> Ref;
    buffer_start = LLVMGetBufferStart(Ref) -> *const u8;
    buffer_size = LLVMGetBufferSize(Ref) -> usize;
    dispose_buffer = LLVMDisposeMemoryBuffer(Ref);
    parse_ir = LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    verify = LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
    emit = LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;
}

impl Api {
    pub fn open(path: &Path) -> Result<(Self, Version), String> {
        // SAFETY: the library's initialisers run, which is why only places that the user or an
        // installer controls are searched.
        let library = unsafe { Library::new(path) }.map_err(|error| error.to_string())?;
        let version = version_of(&library)?;
        let api = Self::bind(library)?;
        let options: Vec<Text> =
            [c"downhaul"].iter().chain(OPTIONS).map(|option| option.as_ptr()).collect();
        // SAFETY: the strings are static, and no other thread has this LLVM yet.
        unsafe {
            (api.on_fatal_error)(fatal::handle);
            (api.parse_options)(options.len() as c_int, options.as_ptr(), c"".as_ptr());
        }
        Ok((api, version))
    }

    /// Registers an architecture's code generator, the first time that it is needed.
    pub fn enable(&self, backend: &Backend) -> Result<(), String> {
        let index = BACKENDS.iter().position(|known| known.triple == backend.triple);
        let initialise = |part| {
            let name = format!("LLVMInitialize{}{part}", backend.name);
            // SAFETY: these functions take nothing and return nothing.
            unsafe { symbol::<unsafe extern "C" fn()>(&self.library, &name).map(|call| call()) }
        };
        let parts = ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"];
        let backend = &self.backends[index.expect("every architecture is listed")];
        backend.get_or_init(|| parts.into_iter().try_for_each(initialise)).clone()
    }

    /// Copies and frees a message.
    ///
    /// # Safety
    /// `message` is null, or came from LLVM and is not used again.
    pub unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: guaranteed by the caller.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
            (self.dispose_message)(message);
            text
        }
    }
}

/// Switches off the work of LLVM's code generator that does nothing for our loops. Together these
/// save about a third of its time. A version that does not know an option ignores it.
const OPTIONS: &[&CStr] = &[
    // A constant that finds no register is loaded again, without a search for where to split it.
    c"-huge-size-for-split=0",
    // Chains that we interleave stay interleaved.
    c"-enable-misched=false",
    // One index serves many lanes, so reducing its strength gains nothing.
    c"-disable-lsr",
    // A select stays a select, since data rarely makes a branch predictable.
    c"-disable-cgp-select2branch",
    c"-disable-select-optimize",
    c"-x86-cmov-converter=false",
    // The rest is for code with many branches, calls and stack slots.
    c"-disable-constant-hoisting",
    c"-disable-early-ifcvt",
    c"-disable-early-taildup",
    c"-disable-mergeicmps",
    c"-disable-partial-libcall-inlining",
    c"-disable-post-ra",
    c"-disable-postra-machine-licm",
    c"-disable-postra-machine-sink",
    c"-disable-replace-with-vec-lib",
    c"-disable-ssc",
    c"-disable-tail-duplicate",
    c"-disable-x86-lea-opt",
    c"-enable-shrink-wrap=false",
    c"-enable-tail-merge=false",
    c"-no-stack-coloring",
    c"-no-x86-call-frame-opt",
    c"-x86-disable-avoid-SFB",
    c"-x86-machine-combiner=false",
];

fn version_of(library: &Library) -> Result<Version, String> {
    type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
    let mut version = Version { major: 0, minor: 0, patch: 0 };
    // SAFETY: that is the function's signature, and it only writes the three numbers.
    unsafe {
        let get = symbol::<GetVersion>(library, "LLVMGetVersion")
            .map_err(|_| format!("it is not LLVM {OLDEST} or newer"))?;
        get(&mut version.major, &mut version.minor, &mut version.patch);
    }
    if version.major < OLDEST { Err(format!("it is LLVM {version}")) } else { Ok(version) }
}

/// # Safety
/// `F` is the function's type, and is not called once the library is dropped.
unsafe fn symbol<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: guaranteed by the caller.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found.map(|function| *function).map_err(|_| format!("it has no {name}"))
}

/// The executable or shared library that this code is part of.
pub fn own_path() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills `info` or leaves it zero, and its name is null or a C string.
    let name = unsafe {
        libc::dladdr(own_path as *const c_void, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
