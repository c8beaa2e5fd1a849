//! Bytecode that is cut short, corrupt, or from the future.

use downhaul::Module;
use expect_test::expect;

use super::fixture;

fn refusal(name: &str, edits: &[(&str, &str)]) -> String {
    let mut bytes = fixture(name);
    for (old, new) in edits {
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    Module::from_bytes(name, bytes).unwrap_err().to_string()
}

#[test]
fn a_newer_op_is_refused_with_both_versions() {
    let edits = [("v1.17.0", "v1.99.0"), ("transpose_v1", "transpose_v7")];
    expect![[r#"
        error[unknown-op]: cannot read classic.1.17.0.mlirbc: unknown op `vhlo.transpose_v7`
         |
         = note: from -:14:10
         = note: the file is StableHLO 1.99.0, and the newest version known is 1.27.0: serialise it for that version"#]].assert_eq(&refusal("classic.1.17.0.mlirbc", &edits));
}

#[test]
fn a_newer_container_is_refused_with_both_versions() {
    expect!["error[bytecode]: cannot read classic.v6.mlirbc: it is bytecode of version 7; the newest known is 6"].assert_eq(&refusal("classic.v6.mlirbc", &[("R\x0D", "R\x0F")]));
}

#[test]
fn an_op_is_reported_at_its_python_line() {
    expect![[r#"
        error[unknown-op]: cannot read scaled_sum.jax: unknown op `vhlo.subtract_v9`
         |
         = note: from jit(scaled_sum)/mul at generate.py:32:11"#]]
    .assert_eq(&refusal("scaled_sum.jax", &[("multiply_v1", "subtract_v9")]));
}

#[test]
fn every_truncation_is_refused() {
    for name in ["mixed.1.17.0.mlirbc", "container.v6.mlirbc", "container.v0.mlirbc"] {
        let bytes = fixture(name);
        for length in 1..bytes.len() {
            assert!(Module::from_bytes(name, &bytes[..length]).is_err(), "{name}: {length}");
        }
    }
    let export = fixture("scaled_sum.jax");
    let error = Module::from_bytes("half", &export[..export.len() / 2]).unwrap_err();
    assert!(error.to_string().contains("whole `jax.export` file"), "{error}");
}

/// A zero byte starts the longest integer, so it turns what follows into a huge count.
#[test]
fn a_changed_byte_gives_an_error_or_a_valid_program() {
    for name in ["mixed.1.17.0.mlirbc", "container.v6.mlirbc"] {
        let bytes = fixture(name);
        for (at, byte) in (0..bytes.len()).flat_map(|at| [(at, 0), (at, bytes[at] ^ 2)]) {
            let mut changed = bytes.clone();
            changed[at] = byte;
            match Module::from_bytes(name, changed) {
                Ok(module) => assert!(module.to_string().contains("module")),
                Err(error) => assert!(!error.diagnostics()[0].message().is_empty()),
            }
        }
    }
}

/// A module whose one attribute is an array that holds the next twice, `depth` times over.
fn doubling_arrays(depth: u64, last_holds_first: bool) -> Vec<u8> {
    let ints = |all: &[u64]| -> Vec<u8> {
        all.iter().flat_map(|int| std::iter::once(0).chain(int.to_le_bytes())).collect()
    };
    let section = |id: u8, data: Vec<u8>| [vec![id], ints(&[data.len() as u64]), data].concat();
    // No location, the name `module`, a dictionary, and the arrays.
    let mut attrs = vec![ints(&[15]), ints(&[2, 1]), ints(&[1, 1, 1, 3])];
    attrs.extend((4..4 + depth).map(|next| ints(&[0, 2, next, next])));
    attrs.push(if last_holds_first { ints(&[0, 1, 3]) } else { ints(&[0, 0]) });
    let count = attrs.len() as u64;
    let lengths: Vec<u64> = attrs.iter().map(|attr| 2 * attr.len() as u64 + 1).collect();
    let (has_attrs_and_regions, empty_region) = (vec![0x11], ints(&[3, 1, 0, 0]));
    [
        b"ML\xEFR\x01\0".to_vec(),
        section(0, [&ints(&[2, 7, 8])[..], b"builtin\0module\0"].concat()),
        section(1, ints(&[1, 0, 0, 1, 1])),
        section(2, attrs.concat()),
        section(3, [ints(&[count, 0, 0, count]), ints(&lengths)].concat()),
        section(4, [ints(&[2, 0]), has_attrs_and_regions, ints(&[0, 2]), empty_region].concat()),
    ]
    .concat()
}

#[test]
fn a_shared_attribute_counts_as_all_that_it_stands_for() {
    let read = |depth, is_cyclic| Module::from_bytes("arrays", doubling_arrays(depth, is_cyclic));
    assert!(read(2, false).unwrap().to_string().contains("[[[], []], [[], []]]"));
    assert_eq!(read(60, false).unwrap_err().diagnostics()[0].code(), "syntax.size");
    assert_eq!(read(2, true).unwrap_err().diagnostics()[0].code(), "syntax.nesting");
}
