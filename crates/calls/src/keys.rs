//! Where each run gets the key from which `stablehlo.rng` draws.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{CallResult, CustomCall};

/// A source of keys. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Keys(Option<Arc<AtomicU64>>);

impl Keys {
    /// The target by which generated code gets its key, as a `ui64`.
    pub const TARGET: &str = "downhaul.key";

    /// Without a seed, every key comes from the system, so that even forked processes differ.
    pub fn new(seed: Option<u64>) -> Self {
        Self(seed.map(|seed| Arc::new(seed.into())))
    }

    /// What lies between the keys of neighbouring devices in one run.
    pub const DEVICE_STEP: u64 = 0xA076_1D64_78BD_642F;

    /// The key of one device, in a run that has this one.
    pub fn of_device(key: u64, device: u64) -> u64 {
        key.wrapping_add(device.wrapping_mul(Self::DEVICE_STEP))
    }

    /// The key for one run.
    pub fn draw(&self) -> Result<u64, String> {
        // An odd step visits every key, and a huge one keeps the runs of nearby seeds apart.
        const STEP: u64 = 0x9E37_79B9_7F4A_7C15;
        match &self.0 {
            Some(next) => Ok(next.fetch_add(STEP, Relaxed)),
            None => {
                getrandom::u64().map_err(|cause| format!("the system has no random bits: {cause}"))
            }
        }
    }

    /// The handler of [`Self::TARGET`].
    pub fn handle(&self, call: CustomCall<'_, '_>) -> CallResult {
        let result = call.results.first_mut().ok_or("there is no result")?;
        result.as_mut_slice::<u64>()?.fill(self.draw()?);
        Ok(())
    }
}
