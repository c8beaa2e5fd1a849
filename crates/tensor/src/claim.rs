//! Accounts for large buffers, so that asking for more memory than there is gives an error.
//!
//! Linux grants any one allocation that could fit on its own, and kills the process when the pages
//! are touched. So the buffers that are alive are added up, touched or not, and the sum is held
//! against what the machine and the process's control groups can give.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{AllocError, recycle};

/// Smaller buffers are not counted.
const SMALLEST: usize = 1 << 16;

/// The bytes of all living claims.
static CLAIMED: AtomicUsize = AtomicUsize::new(0);
/// The system is asked only when the claims pass this, since asking reads several files.
static APPROVED: AtomicUsize = AtomicUsize::new(64 << 20);

/// Memory that is spoken for until this is dropped.
#[derive(Debug, Default)]
pub struct Claim(usize);

impl Claim {
    /// Claims `size` bytes, unless the process cannot have them beside its other claims.
    pub fn new(size: usize) -> Result<Self, AllocError> {
        if size < SMALLEST {
            return Ok(Self(0));
        }
        Self::large(size)
            .or_else(|refusal| if recycle::release() { Self::large(size) } else { Err(refusal) })
    }

    /// A claim counts only once it is granted, so a refusal takes nothing from other threads.
    fn large(size: usize) -> Result<Self, AllocError> {
        let mut before = CLAIMED.load(Relaxed);
        loop {
            let after = before.checked_add(size).ok_or(AllocError::of(size))?;
            if after > APPROVED.load(Relaxed)
                && let Some(ceiling) = ceiling(Path::new("/"), before)
            {
                if after > ceiling {
                    let available = Some(ceiling.saturating_sub(before));
                    return Err(AllocError { size, available });
                }
                APPROVED.store(after + (ceiling - after) / 8, Relaxed);
            }
            match CLAIMED.compare_exchange(before, after, Relaxed, Relaxed) {
                Ok(_) => return Ok(Self(size)),
                Err(now) => before = now,
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0 > 0 {
            CLAIMED.fetch_sub(self.0, Relaxed);
        }
    }
}

/// The most that all claims can come to, where `claimed` bytes exist already.
fn ceiling(root: &Path, claimed: usize) -> Option<usize> {
    let machine = read_to_string(root.join("proc/meminfo")).ok()?;
    let process = read_to_string(root.join("proc/self/status")).ok()?;
    // The claims that have been touched are no longer among the memory that is available.
    let touched = claimed.min(kibibytes(&process, "RssAnon:")?);
    let memory = kibibytes(&machine, "MemAvailable:")? + touched;
    Some(memory.min(group_limit(root).unwrap_or(memory)) + kibibytes(&machine, "SwapFree:")?)
}

fn kibibytes(table: &str, key: &str) -> Option<usize> {
    let value = table.lines().find_map(|line| line.strip_prefix(key))?;
    value.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)
}

/// The lowest limit of the process's control group and those above it, in either version.
fn group_limit(root: &Path) -> Option<usize> {
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limit = |line: &str| {
        let (mount, file, group) = match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => ("sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        let own = |group| read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| own(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ceiling_is_the_lower_of_the_machine_and_the_groups() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("proc/meminfo", "MemAvailable:   100 kB\nSwapFree:  1 kB\n");
        write("proc/self/status", "RssAnon:\t 8 kB\n");
        assert_eq!(ceiling(root.path(), 0), Some(101 << 10));
        assert_eq!(ceiling(root.path(), 50 << 10), Some(109 << 10));

        write("proc/self/cgroup", "4:memory:/old\n0::/outer/inner\n");
        write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
        write("sys/fs/cgroup/outer/memory.max", "4096\n");
        assert_eq!(ceiling(root.path(), 0), Some(5 << 10));
        write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2048\n");
        assert_eq!(ceiling(root.path(), 0), Some(3 << 10));
    }

    /// Each of these fits on its own, so the kernel would grant them all.
    #[test]
    fn untouched_claims_add_up() {
        let Some(room) = ceiling(Path::new("/"), 0) else { return };
        let claims: Vec<_> = (0..3).map(|_| Claim::new(room / 5 * 3)).collect();
        assert!(claims[0].is_ok());
        assert!(claims[2].as_ref().is_err_and(|error| error.available.is_some()));
        drop(claims);
        assert!(Claim::new(room / 5 * 3).is_ok());
    }

    #[test]
    fn a_refusal_takes_nothing_from_other_threads() {
        std::thread::scope(|scope| {
            let greedy = scope.spawn(|| (0..500).all(|_| Claim::new(1 << 60).is_err()));
            while !greedy.is_finished() {
                Claim::new(SMALLEST).unwrap();
            }
            assert_eq!(greedy.join().unwrap(), ceiling(Path::new("/"), 0).is_some());
        });
    }
}
