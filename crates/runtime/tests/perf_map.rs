//! The names that profilers are given. The environment decides, so each case is a process.

#![cfg(target_arch = "x86_64")]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use downhaul_runtime::{Loaded, Program, Target};
use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};

const ASKED: [(&str, &str); 1] = [("DOWNHAUL_PERF_MAP", "1")];

fn program() -> Program {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let section = object.section_id(StandardSection::Text);
    object.append_section_data(section, &[0xc3; 0x40], 16);
    for (name, value, size, kind, scope) in [
        ("two\nlines", 0x20, 0x18, SymbolKind::Text, SymbolScope::Compilation),
        ("table", 0x38, 8, SymbolKind::Data, SymbolScope::Dynamic),
        ("main", 0, 0x11, SymbolKind::Text, SymbolScope::Dynamic),
    ] {
        let (name, section, flags) =
            (name.into(), SymbolSection::Section(section), SymbolFlags::None);
        object.add_symbol(Symbol { name, value, size, kind, scope, weak: false, section, flags });
    }
    Program {
        objects: vec![object.write().unwrap()],
        entry: "main".into(),
        routines: Vec::new(),
        arena_bytes: 0,
        subnormals: Default::default(),
        sizes: Default::default(),
    }
}

/// What a process left behind that loaded the program twice.
struct Outcome {
    entries: Vec<usize>,
    /// The text and the permissions.
    map: Option<(String, u32)>,
    stderr: String,
}

/// `prepare` gets the path of the map before anything is loaded.
fn load_with(variables: &[(&str, &str)], prepare: impl FnOnce(&str)) -> Outcome {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "no_map_is_written_unasked", "--nocapture"]);
    command.env_clear().env("IS_CHILD", "1").envs(variables.iter().copied());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    let path = format!("/tmp/perf-{}.map", child.id());
    _ = fs::remove_file(&path);
    prepare(&path);
    let output = child.wait_with_output().unwrap();
    let mode = fs::metadata(&path).ok().filter(|found| found.is_file());
    let map =
        mode.map(|found| (fs::read_to_string(&path).unwrap(), found.permissions().mode() & 0o777));
    _ = fs::remove_file(&path);
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    let entries = stdout.lines().filter_map(|line| line.split_once("entry at ")?.1.parse().ok());
    let entries: Vec<usize> = entries.collect();
    assert_eq!(entries.len(), 2, "{stdout}");
    Outcome { entries, map, stderr }
}

fn be_the_child() {
    io::read_to_string(io::stdin()).unwrap();
    let load = |()| Loaded::new(&program(), Target::host(), &Default::default()).unwrap();
    for loaded in [(); 2].map(load) {
        println!("entry at {}", loaded.symbol("main").unwrap().addr());
    }
}

#[test]
fn no_map_is_written_unasked() {
    if env::var_os("IS_CHILD").is_some() {
        return be_the_child();
    }
    let declined = [("PERF_BUILDID_DIR", "/debug"), ("DOWNHAUL_PERF_MAP", "0")];
    for variables in [&[][..], &[("PERF_BUILDID_DIR", "")], &declined] {
        assert_eq!(load_with(variables, |_| ()).map, None, "{variables:?}");
    }
}

#[test]
fn each_function_gets_a_line() {
    for variables in [ASKED, [("PERF_BUILDID_DIR", "/debug")]] {
        let Outcome { entries, map, stderr } = load_with(&variables, |_| ());
        let lines = |at: &usize| format!("{:x} 18 two\\nlines\n{at:x} 11 main\n", at + 0x20);
        assert_eq!(map, Some((entries.iter().map(lines).collect(), 0o600)));
        assert_eq!(stderr, "");
    }
}

#[test]
fn nothing_is_written_through_a_link() {
    let other = format!("/tmp/downhaul-perf-test-{}", std::process::id());
    let links: [fn(&str, &str) -> io::Result<()>; 2] =
        [|to, at| symlink(to, at), |to, at| fs::hard_link(to, at)];
    for link in links {
        fs::write(&other, "kept").unwrap();
        let outcome = load_with(&ASKED, |path| link(&other, path).unwrap());
        fs::remove_file(&other).unwrap();
        assert_eq!(outcome.map.unwrap().0, "kept");
        assert!(outcome.stderr.starts_with("warning: cannot name kernels"), "{}", outcome.stderr);
    }
}
