//! A folder of saved executables, which any number of processes may use at once.
//!
//! An entry appears whole, by a rename, and is never changed. Its name holds all that its code
//! depends on. Reading an entry marks it as used, and the least recently used ones make room.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;
use std::{env, slice};

use crate::lock;

/// Only files whose names end in this are ours to delete. Half-written ones have it too.
const SUFFIX: &str = ".downhaul-cache";

pub struct Disk {
    folder: PathBuf,
    limit: u64,
    origin: u64,
    /// How much may be written before the folder has to be measured again.
    allowance: Mutex<u64>,
}

impl Disk {
    pub fn open(folder: &Path, limit: u64, origin: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let folder = folder.canonicalize()?;
        Ok(Self { folder, limit, origin, allowance: Mutex::new(0) })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// An entry that cannot be read is as good as none.
    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(self.path(key)).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        // In a folder that we may only read, the order of eviction is not ours to change.
        drop(file.set_modified(SystemTime::now()));
        Some(bytes)
    }

    pub fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let (size, mut allowance) = (bytes.len() as u64, lock(&self.allowance));
        if size > self.limit {
            return Ok(());
        }
        if size > *allowance {
            // Measuring takes time, and each process may overshoot by what it allows itself.
            *allowance = size.max(self.limit / 16);
            self.shrink_to(self.limit - *allowance)?;
        }
        *allowance -= size;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        unless_gone(file.persist(self.path(key)).map(drop).map_err(io::Error::from))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}-{:016x}{SUFFIX}", self.origin))
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.flatten();
        let ours = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        let measured = ours.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let mut oldest_first: Vec<_> = measured.collect();
        oldest_first.sort();
        let mut total = 0;
        for (_, size, path) in oldest_first.into_iter().rev() {
            total += size;
            if total > bytes {
                unless_gone(fs::remove_file(path))?;
            }
        }
        Ok(())
    }
}

/// Another process may evict any file at any time.
fn unless_gone(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Stands for this build of the compiler and the processor.
pub fn origin() -> io::Result<u64> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let features =
        processors.lines().find(|line| line.starts_with("flags") || line.starts_with("Features"));
    let choices = ["DOWNHAUL_ISA", "DOWNHAUL_CODEGEN", "DOWNHAUL_DISABLE", "DOWNHAUL_PIPELINES"]
        .map(env::var_os);
    let mut hasher = DefaultHasher::new();
    (notes_of_this_build(), features, choices).hash(&mut hasher);
    Ok(hasher.finish())
}

/// The ELF notes of this library, among which is the linker's hash of all its code. They are read
/// from memory, because an upgrade may have replaced the file.
fn notes_of_this_build() -> Vec<&'static [u8]> {
    unsafe extern "C" {
        static __ehdr_start: libc::Elf64_Ehdr;
    }
    // SAFETY: the linker defines the symbol as the header of this object, which is loaded at the
    // start of it, as its program headers and notes are at their addresses.
    unsafe {
        let (start, header) = ((&raw const __ehdr_start).cast::<u8>(), &__ehdr_start);
        let segments: &[libc::Elf64_Phdr] =
            slice::from_raw_parts(start.add(header.e_phoff as usize).cast(), header.e_phnum.into());
        let notes = segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE);
        notes
            .map(|note| {
                slice::from_raw_parts(start.add(note.p_vaddr as usize), note.p_filesz as usize)
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_least_recently_used_entries_make_room() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let stranger = folder.path().join("notes.txt");
        fs::write(&stranger, [0; 1000])?;
        let disk = Disk::open(folder.path(), 300, 0)?;
        for (age, key) in ["a", "b", "c"].into_iter().enumerate() {
            disk.write(key, &[1; 100])?;
            let written = SystemTime::UNIX_EPOCH + Duration::from_secs(age as u64);
            File::open(disk.path(key))?.set_modified(written)?;
        }
        assert_eq!(disk.read("a"), Some(vec![1; 100]));
        disk.write("d", &[2; 100])?;
        disk.write("huge", &[3; 301])?;
        let kept = ["a", "b", "c", "d", "huge"].map(|key| disk.read(key).is_some());
        assert_eq!(kept, [true, false, true, true, false]);
        assert!(stranger.exists());
        Ok(())
    }
}
