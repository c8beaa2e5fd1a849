//! What routines are planned for: a set of kernels, and the caches that their blocks must fit.

use downhaul_target::{Caches, Target};

use crate::kernels::Set;
use crate::kernels::panels::{ByteKernels, FloatKernels};

#[derive(Clone, Copy)]
pub struct Processor {
    pub set: &'static Set,
    /// Those for panels.
    pub floats: &'static FloatKernels,
    pub bytes: &'static ByteKernels,
    pub caches: CacheBudget,
}

/// The bytes of each cache that blocks are sized for.
#[derive(Clone, Copy)]
pub struct CacheBudget {
    pub l1: usize,
    pub l2: usize,
    pub l3: usize,
}

impl CacheBudget {
    /// The upper limits are the caches of Zen 5, the largest on which the blocking was measured.
    /// They also bound the length of a pass, and with it the error of a sum. The lower limits leave
    /// room for a tile, whatever a hypervisor reports.
    pub fn of(caches: Caches) -> CacheBudget {
        CacheBudget {
            l1: caches.l1.clamp(16 << 10, 48 << 10) as usize,
            l2: caches.l2.clamp(128 << 10, 1 << 20) as usize,
            l3: caches.l3.clamp(1 << 20, 32 << 20) as usize,
        }
    }
}

impl Processor {
    /// If this machine has the target's instructions.
    pub fn of(target: Target) -> Option<Processor> {
        let (set, caches) = (Set::of(target.isa)?, CacheBudget::of(target.caches));
        let (floats, [_, bytes]) = (FloatKernels::of(target.isa), ByteKernels::of(target.isa));
        Some(Processor { set, floats, bytes, caches })
    }

    /// Every set of kernels under test, with the least caches, this machine's and the greatest in
    /// turn.
    #[cfg(test)]
    pub fn under_test() -> impl Iterator<Item = (&'static str, Processor)> {
        let [least, greatest] = [0, i64::MAX].map(|size| Caches { l1: size, l2: size, l3: size });
        let caches = [least, Caches::host(), greatest].map(CacheBudget::of).into_iter().cycle();
        Set::under_test().zip(caches).flat_map(|((name, set), caches)| {
            let (floats, bytes) = FloatKernels::wide();
            let real = name.parse().map(|isa| (FloatKernels::of(isa), ByteKernels::of(isa)));
            let (floats, bytes) = real.unwrap_or((floats, [bytes; 2]));
            let count = if std::ptr::eq(bytes[0], bytes[1]) { 1 } else { 2 };
            bytes
                .into_iter()
                .take(count)
                .map(move |bytes| (name, Processor { set, floats, bytes, caches }))
        })
    }
}
