//! The few calls of MPI that we make, in either of the two binary interfaces that clusters have.
//!
//! MPICH's handles are `int`s with fixed values, and Open MPI's are the addresses of symbols. Both
//! travel in a register as a word, and an `int` that MPI writes fills the low half of a zeroed one.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::ptr;

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};

type Handle = usize;
pub type Outcome<T = ()> = Result<T, String>;

/// Declares a table of functions, each of which returns an error code.
macro_rules! functions {
    ($($field:ident = $name:literal($($parameter:ty),*);)*) => {
        struct Functions { $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)* }

        impl Functions {
            unsafe fn of(library: &unix::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the standard gives each name this signature.
                Ok(unsafe { Self { $($field: *library.get($name.as_bytes())?,)* } })
            }
        }
    };
}

functions! {
    initialized = "MPI_Initialized"(&mut c_int);
    finalized = "MPI_Finalized"(&mut c_int);
    init = "MPI_Init_thread"(*mut c_int, *mut *mut *mut c_char, c_int, &mut c_int);
    query_thread = "MPI_Query_thread"(&mut c_int);
    finalize = "MPI_Finalize"();
    duplicate = "MPI_Comm_dup"(Handle, &mut Handle);
    on_error = "MPI_Comm_set_errhandler"(Handle, Handle);
    rank = "MPI_Comm_rank"(Handle, &mut c_int);
    size = "MPI_Comm_size"(Handle, &mut c_int);
    all_gather = "MPI_Allgather"(*const u64, c_int, Handle, *mut u64, c_int, Handle, Handle);
    send = "MPI_Isend"(*const u64, c_int, Handle, c_int, c_int, Handle, &mut Handle);
    receive = "MPI_Irecv"(*mut u64, c_int, Handle, c_int, c_int, Handle, &mut Handle);
    probe = "MPI_Iprobe"(c_int, c_int, Handle, &mut c_int, Handle);
    test = "MPI_Test"(&mut Handle, &mut c_int, Handle);
    describe = "MPI_Error_string"(c_int, *mut u8, &mut c_int);
}

/// MPI, started, with a communicator of our own. One thread at a time may use it.
pub struct Library {
    functions: Functions,
    world: Handle,
    word: Handle,
    no_status: Handle,
    any_source: c_int,
    /// If not, whoever started MPI also ends it.
    pub is_ours: bool,
    pub rank: usize,
    pub size: usize,
}

/// A message that is under way. If it is dropped before it has arrived, its memory stays MPI's.
pub struct Transfer {
    request: Handle,
    words: Vec<u64>,
    is_done: bool,
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if !self.is_done {
            std::mem::take(&mut self.words).leak();
        }
    }
}

impl Transfer {
    /// Of one that has arrived.
    pub fn into_words(mut self) -> Vec<u64> {
        assert!(self.is_done);
        std::mem::take(&mut self.words)
    }
}

impl Library {
    pub fn start(path: &OsStr) -> Outcome<Self> {
        const SERIALIZED: c_int = 2;
        const MULTIPLE: c_int = 3;
        // SAFETY: the library is MPI's, which stays loaded, and each call is as the standard says.
        unsafe {
            // Open MPI's own plugins need its symbols.
            let library = unix::Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL);
            let library = &*Box::leak(library.map_err(|cause| cause.to_string())?.into());
            let functions = Functions::of(library).map_err(|cause| cause.to_string())?;
            let address = |name: &str| Some(library.get::<*mut u8>(name.as_bytes()).ok()?.addr());
            let open_mpi =
                ["ompi_mpi_comm_world", "ompi_mpi_uint64_t", "ompi_mpi_errors_return"].map(address);
            let ([world, word, return_errors], no_status, any_source) = match open_mpi {
                [Some(world), Some(word), Some(errors)] => ([world, word, errors], 0, -1),
                _ if address("MPI_F_STATUS_IGNORE").is_some() => {
                    ([0x4400_0000, 0x4C00_083E, 0x5400_0001], 1, -2)
                }
                _ => return Err("it has neither MPICH's interface nor Open MPI's".into()),
            };
            let mut mpi = Self {
                functions,
                world: 0,
                word,
                no_status,
                any_source,
                is_ours: false,
                rank: 0,
                size: 0,
            };
            let (mut was_started, mut level, mut rank, mut size, mut own) = (0, 0, 0, 0, 0);
            mpi.check((mpi.functions.initialized)(&mut was_started))?;
            mpi.check(match was_started {
                0 => (mpi.functions.init)(ptr::null_mut(), ptr::null_mut(), MULTIPLE, &mut level),
                _ => (mpi.functions.query_thread)(&mut level),
            })?;
            if level < SERIALIZED {
                return Err("it allows calls from one thread only".into());
            }
            mpi.check((mpi.functions.duplicate)(world, &mut own))?;
            mpi.check((mpi.functions.on_error)(own, return_errors))?;
            mpi.check((mpi.functions.rank)(own, &mut rank))?;
            mpi.check((mpi.functions.size)(own, &mut size))?;
            (mpi.world, mpi.is_ours, mpi.rank, mpi.size) =
                (own, was_started == 0, rank as usize, size as usize);
            Ok(mpi)
        }
    }

    fn check(&self, code: c_int) -> Outcome {
        if code == 0 {
            return Ok(());
        }
        let mut text = [0; 1024];
        // SAFETY: neither interface writes more than 512 bytes.
        unsafe { (self.functions.describe)(code, text.as_mut_ptr(), &mut 0) };
        Err(format!(
            "MPI has failed: {}",
            CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy()
        ))
    }

    pub fn has_ended(&self) -> bool {
        let mut has_ended = 0;
        // SAFETY: it may be asked at any time.
        unsafe { (self.functions.finalized)(&mut has_ended) };
        has_ended != 0
    }

    /// Waits for every other process to do the same.
    pub fn end(&mut self) {
        // SAFETY: MPI has been started, and the caller has checked that it has not ended.
        unsafe { (self.functions.finalize)() };
    }

    /// What each rank gives, in order. Waits for all.
    pub fn all_gather<const N: usize>(&mut self, own: [u64; N]) -> Outcome<Vec<[u64; N]>> {
        let (mut all, count, word) = (vec![[0; N]; self.size], N as c_int, self.word);
        // SAFETY: there is room for `N` words of each rank.
        self.check(unsafe {
            (self.functions.all_gather)(
                own.as_ptr(),
                count,
                word,
                all.as_mut_ptr().cast(),
                count,
                word,
                self.world,
            )
        })?;
        Ok(all)
    }

    pub fn send(&mut self, words: Vec<u64>, rank: usize, tag: usize) -> Outcome<Transfer> {
        self.begin(words, |mpi, start, count, request| {
            // SAFETY: the transfer keeps the words for as long as MPI needs them.
            unsafe {
                (mpi.functions.send)(
                    start,
                    count,
                    mpi.word,
                    rank as c_int,
                    tag as c_int,
                    mpi.world,
                    request,
                )
            }
        })
    }

    /// Without a rank, from any.
    pub fn receive(
        &mut self,
        room: Vec<u64>,
        rank: Option<usize>,
        tag: usize,
    ) -> Outcome<Transfer> {
        let rank = rank.map_or(self.any_source, |rank| rank as c_int);
        self.begin(room, |mpi, start, count, request| {
            // SAFETY: as for sending.
            unsafe {
                (mpi.functions.receive)(
                    start,
                    count,
                    mpi.word,
                    rank,
                    tag as c_int,
                    mpi.world,
                    request,
                )
            }
        })
    }

    fn begin(
        &self,
        words: Vec<u64>,
        call: impl FnOnce(&Self, *mut u64, c_int, &mut Handle) -> c_int,
    ) -> Outcome<Transfer> {
        let count = c_int::try_from(words.len())
            .or(Err("one device cannot send another 16 GiB at once"))?;
        let mut transfer = Transfer { request: 0, words, is_done: false };
        self.check(call(self, transfer.words.as_mut_ptr(), count, &mut transfer.request))?;
        Ok(transfer)
    }

    /// Whether any rank has sent a message with this tag that nothing is receiving yet.
    pub fn is_waiting(&mut self, tag: usize) -> Outcome<bool> {
        let mut found = 0;
        // SAFETY: it only writes the flag.
        let code = unsafe {
            (self.functions.probe)(
                self.any_source,
                tag as c_int,
                self.world,
                &mut found,
                self.no_status,
            )
        };
        self.check(code).map(|()| found != 0)
    }

    pub fn is_done(&mut self, transfer: &mut Transfer) -> Outcome<bool> {
        if !transfer.is_done {
            let mut flag = 0;
            // SAFETY: the request is under way.
            self.check(unsafe {
                (self.functions.test)(&mut transfer.request, &mut flag, self.no_status)
            })?;
            transfer.is_done = flag != 0;
        }
        Ok(transfer.is_done)
    }
}
