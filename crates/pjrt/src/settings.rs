//! What the environment says when a client is created. A value that cannot be read is an error.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use downhaul::{Options, xla};

use crate::disk::{self, Disk};
use crate::error::{Code, Error, Result};

pub struct Settings {
    pub options: Options,
    pub threads: NonZeroUsize,
    /// Names this build of the compiler, and the processor.
    pub version: String,
    seed: Option<AtomicU64>,
    pub disk: Option<Disk>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let threads = match variable("DOWNHAUL_THREADS", "a positive number of threads")? {
            Some(threads) => threads,
            // This heeds the process's affinity and its control group's quota.
            None => thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        };

        // JAX calls these only to keep a value from being optimised away, and to suggest an order.
        let hints = ["dce_sink", "control_dep"].into_iter();
        let options = hints.fold(Options::new().threads(threads), |options, hint| {
            options.custom_call(hint, |_| Ok(()))
        });
        // These make programs mean what they do on XLA:CPU.
        let options = options.scatter_whole_windows(true).flush_subnormals(true);
        let seed = variable("DOWNHAUL_SEED", "a number from 0 to 2^64 - 1")?.map(AtomicU64::new);
        let origin = disk::origin().map_err(|cause| {
            Error::new(Code::Internal, format!("cannot identify the processor: {cause}"))
        })?;
        let version = format!("downhaul {} ({origin:016x})", downhaul::VERSION);
        Ok(Self {
            options: xla::in_parts(options.tokens_as_tensors(true)),
            threads,
            version,
            seed,
            disk: disk(origin)?,
        })
    }

    /// The options for one more program. No two get the same seed, or they would draw alike.
    pub fn next_options(&self) -> Options {
        const STEP: u64 = 0xD1B5_4A32_D192_ED03;
        match &self.seed {
            Some(seed) => self.options.clone().seed(seed.fetch_add(STEP, Relaxed)),
            None => self.options.clone(),
        }
    }
}

fn disk(origin: u64) -> Result<Option<Disk>> {
    const DEFAULT_MEBIBYTES: u64 = 1024;
    let Some(folder) = env::var_os("DOWNHAUL_CACHE").filter(|folder| !folder.is_empty()) else {
        return Ok(None);
    };
    let mebibytes = variable("DOWNHAUL_CACHE_MB", "a number of MiB")?.unwrap_or(DEFAULT_MEBIBYTES);
    let disk = Disk::open(folder.as_ref(), mebibytes.saturating_mul(1 << 20), origin);
    disk.map(Some).map_err(|cause| {
        Error::invalid(format!("DOWNHAUL_CACHE: cannot use the folder {folder:?}: {cause}"))
    })
}

fn variable<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let parsed = value.to_str().and_then(|text| text.trim().parse().ok());
    let refusal = || Error::invalid(format!("{name}: expected {expected}, found {value:?}"));
    parsed.map(Some).ok_or_else(refusal)
}
