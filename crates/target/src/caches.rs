//! The sizes of a processor's data caches.

use std::sync::LazyLock;

use crate::Isa;

/// In bytes. The first two levels belong to one core, and the third to several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caches {
    pub l1: i64,
    pub l2: i64,
    pub l3: i64,
}

impl Caches {
    /// What the system reports. AArch64 and some hypervisors report nothing, and get typical sizes.
    #[allow(unsafe_code)]
    pub fn host() -> Self {
        static HOST: LazyLock<Caches> = LazyLock::new(|| {
            // SAFETY: `sysconf` takes any number, and touches no memory of ours.
            let size = |name| Some(unsafe { libc::sysconf(name) }).filter(|&bytes| bytes > 0);
            let typical = Caches::typical(Isa::host());
            Caches {
                l1: size(libc::_SC_LEVEL1_DCACHE_SIZE).unwrap_or(typical.l1),
                l2: size(libc::_SC_LEVEL2_CACHE_SIZE).unwrap_or(typical.l2),
                l3: size(libc::_SC_LEVEL3_CACHE_SIZE).unwrap_or(typical.l3),
            }
        });
        *HOST
    }

    /// Of common processors whose best instruction set this is.
    pub fn typical(isa: Isa) -> Self {
        let (l1, l2) = match isa {
            Isa::Portable | Isa::Avx2 => (32 << 10, 512 << 10),
            Isa::Avx512 => (32 << 10, 1 << 20),
            Isa::Neon => (64 << 10, 1 << 20),
        };
        Self { l1, l2, l3: 16 << 20 }
    }
}
