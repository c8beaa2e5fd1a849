//! Standard input, pipes, colour and output files.

use std::fs;
use std::io::Write;
use std::path::Path;

use expect_test::expect;

use crate::command::{downhaul, finish, transcript};

const VALID: &str = "func.func @main() {\n  return\n}\n";

fn piped(arguments: &[&str], input: &[u8]) -> String {
    transcript(&finish(&mut downhaul(Path::new("."), arguments), input))
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", VALID.trim_end().replace('\n', "\r\n"));
    assert_eq!(piped(&["opt", "-"], saved.as_bytes()), piped(&["opt", "-"], VALID.as_bytes()));
}

#[test]
fn a_carriage_return_ends_a_comment_and_tabs_are_blanks() {
    let saved = format!("// Größe\n{VALID}").replace('\n', "\r").replace(' ', "\t");
    assert_eq!(piped(&["opt", "-"], saved.as_bytes()), piped(&["opt", "-"], VALID.as_bytes()));
}

#[test]
fn a_graph_in_utf16_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_be_bytes).collect();
    fs::write(folder.path().join("größe.json"), utf16).unwrap();
    let said = transcript(&finish(&mut downhaul(folder.path(), &["check", "größe.json"]), b""));
    assert!(said.contains("encoded as UTF-16; save it as UTF-8"), "{said}");
}

#[test]
fn other_encodings_are_named() {
    let utf16: Vec<u8> = VALID.encode_utf16().flat_map(u16::to_le_bytes).collect();
    expect![[r#"
        --- stderr
        error[syntax.encoding]: cannot read <stdin>: it is encoded as UTF-16; save it as UTF-8
        --- exit status: 1
    "#]]
    .assert_eq(&piped(&["check", "-"], &utf16));
    expect![[r#"
        --- stderr
        error[syntax.encoding]: cannot read <stdin>: line 2 is not UTF-8 text
        --- exit status: 1
    "#]]
    .assert_eq(&piped(&["check", "-"], b"\n// caf\xe9\n"));
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let mut child = downhaul(Path::new("."), &["opt", "-"]).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(VALID.as_bytes()).unwrap();
    assert_eq!(transcript(&child.wait_with_output().unwrap()), "");
}

#[test]
fn no_color_overrides_forced_colour() {
    let is_coloured = |no_color: &str| {
        let mut command = downhaul(Path::new("."), &["check", "-"]);
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
        finish(&mut command, b"?").stderr.contains(&0x1b)
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

#[test]
fn a_refused_program_leaves_the_output_file_alone() {
    let directory = tempfile::tempdir().unwrap();
    let write = |input: &str| {
        let mut command = downhaul(directory.path(), &["opt", "-", "-o", "out.mlir"]);
        let status = finish(&mut command, input.as_bytes()).status.code();
        (status, fs::read_to_string(directory.path().join("out.mlir")).unwrap())
    };
    let printed = piped(&["opt", "-"], VALID.as_bytes());
    assert_eq!(write(VALID), (Some(0), printed.clone()));
    assert_eq!(write("?"), (Some(1), printed));
}

#[test]
fn a_full_disk_is_an_error() {
    for arguments in
        [&["opt", "-"][..], &["compile", "-"], &["completions", "bash"], &["--version"]]
    {
        let mut command = downhaul(Path::new("."), arguments);
        command.stdout(fs::File::create("/dev/full").unwrap());
        let said = transcript(&finish(&mut command, VALID.as_bytes()));
        assert!(said.contains("No space left") && said.ends_with("exit status: 1\n"), "{said}");
    }
}

#[test]
fn the_version_names_the_instruction_set_and_the_code_generator() {
    let version = |variable, value| {
        transcript(&finish(downhaul(Path::new("."), &["--version"]).env(variable, value), b""))
    };
    let found = version("DOWNHAUL_ISA", "portable");
    assert!(found.contains("instruction set: portable") && found.contains("libLLVM"), "{found}");
    assert!(found.contains("code generator: llvm"), "{found}");
    assert!(version("DOWNHAUL_ISA", "avx2").contains("code generator: builtin"));
    let missing = version("DOWNHAUL_LLVM", "absent");
    assert!(missing.contains("LLVM: not found") && !missing.contains("exit status"), "{missing}");
}

#[test]
fn completions_know_the_options() {
    assert!(piped(&["completions", "fish"], b"").contains("llvm-ir"));
}
