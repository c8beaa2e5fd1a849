//! Finds an LLVM library, without starting a process.
//!
//! `DOWNHAUL_LLVM` is final: if it names no usable library, no other is tried. Otherwise the first
//! usable one wins: beside the binary or plugin, in a Rust toolchain, on the system. The
//! toolchain's comes before the system's because it loads three times faster than Debian's.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::api::{self, Api};
use crate::{Error, Llvm};

/// The first version that has all the intrinsics and syntax that translation uses.
pub const OLDEST: u32 = 19;

pub fn load() -> Result<Llvm, Error> {
    if let Some(path) = variable("DOWNHAUL_LLVM") {
        return open(path.into()).map_err(|problem| Error::NotFound {
            problems: format!("\n  DOWNHAUL_LLVM is set, but {problem}"),
        });
    }
    let mut problems = String::new();
    let places: [fn() -> Vec<PathBuf>; 4] = [beside_us, in_rustup, beside_rustc, on_system];
    for path in places.into_iter().flat_map(|place| place()) {
        // The system's loader is asked for many names that do not exist.
        let exists = path.is_absolute();
        match open(path) {
            Ok(llvm) => return Ok(llvm),
            Err(problem) if exists => problems += &format!("\n  {problem}"),
            Err(_) => {}
        }
    }
    Err(Error::NotFound { problems })
}

fn open(path: PathBuf) -> Result<Llvm, String> {
    match Api::open(&path) {
        Ok((api, version)) => Ok(Llvm { api, path, version }),
        Err(problem) => Err(format!("{} cannot be used: {problem}", path.display())),
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn beside_us() -> Vec<PathBuf> {
    // A relative path is the program's name as typed, not a plugin's.
    let plugin = api::own_path().filter(|path| path.is_absolute());
    let mut files: Vec<PathBuf> = plugin.into_iter().chain(env::current_exe()).collect();
    files.dedup();
    libraries_in(files.iter().filter_map(|file| file.parent()).map(Path::to_owned))
}

fn in_rustup() -> Vec<PathBuf> {
    let home = variable("RUSTUP_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = home.into_iter().flat_map(|home| entries(&home.join("toolchains")));
    libraries_in(toolchains.map(|toolchain| toolchain.join("lib")))
}

/// A toolchain that was installed without rustup.
fn beside_rustc() -> Vec<PathBuf> {
    let search = variable("PATH").unwrap_or_default();
    let rustc = env::split_paths(&search).find_map(|dir| dir.join("rustc").canonicalize().ok());
    libraries_in(rustc.and_then(|rustc| Some(rustc.parent()?.parent()?.join("lib"))))
}

fn on_system() -> Vec<PathBuf> {
    // LLVM has two releases a year.
    let versions = (OLDEST..OLDEST + 16).rev();
    let names = versions.flat_map(|n| [format!("libLLVM.so.{n}.1"), format!("libLLVM-{n}.so")]);
    names.map(PathBuf::from).collect()
}

/// Released versions before those of a nightly toolchain, and the newest first.
fn libraries_in(directories: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let files = directories.into_iter().flat_map(|directory| entries(&directory));
    let mut found: Vec<_> = files.filter_map(|path| Some((rank(&path)?, path))).collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// `None` unless the name is that of an LLVM library that may be new enough.
fn rank(path: &Path) -> Option<(bool, Reverse<u32>, bool)> {
    let name = path.file_name()?.to_str()?;
    let rest = name.strip_prefix("libLLVM").filter(|rest| rest.contains(".so"))?;
    let major = rest.split(['.', '-']).find_map(|part| part.parse().ok()).unwrap_or(OLDEST);
    // Beside a versioned file, the one that ends in `.so` is often a linker script.
    (major >= OLDEST).then(|| (name.contains("nightly"), Reverse(major), name.ends_with(".so")))
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_rank_by_stability_and_version() {
        let best_first = [
            "libLLVM.so.22.1-rust-1.95.0-stable",
            "libLLVM-22-rust-1.95.0-stable.so",
            "libLLVM.so.20.1",
            "libLLVM.so",
            "libLLVM.so.23.0-rust-1.97.0-nightly",
        ];
        let ranks = best_first.map(|name| rank(Path::new(name)).expect(name));
        assert!(ranks.is_sorted());
        for name in ["libLLVM-15.so.1", "libLLVMCore.a", "librustc_driver.so"] {
            assert_eq!(rank(Path::new(name)), None, "{name}");
        }
    }
}
