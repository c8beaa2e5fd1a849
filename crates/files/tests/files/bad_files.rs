//! Damaged files and tensors that cannot be stored: each gets an error that names the cause.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use downhaul_files::{FileError, read_each_tensor, read_tensors, write_tensors};
use downhaul_tensor::{ElementType, FloatFormat, Tensor};
use expect_test::expect;

use crate::{fixture, from_bytes, vector};

fn read(directory: &Path, name: &str, bytes: &[u8]) -> Result<Vec<(String, Tensor)>, FileError> {
    let path = directory.join(name);
    fs::write(&path, bytes).unwrap();
    let result = read_tensors(&path);
    fs::remove_file(path).unwrap();
    result
}

fn message(directory: &Path, error: FileError) -> String {
    format!("{error}\n").replace(&*directory.join("").to_string_lossy(), "")
}

fn read_errors(name: &str, files: &[Vec<u8>]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    files.iter().map(|file| message(directory, read(directory, name, file).unwrap_err())).collect()
}

fn safetensors(dtype: &str, shape: &str, offsets: [i64; 2], data: &[u8]) -> Vec<u8> {
    let header =
        format!(r#"{{"x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets:?}}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn archive(member: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("x.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(member).unwrap();
    archive.finish().unwrap().into_inner()
}

fn npz(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    let len = (text.len() as u32).to_le_bytes();
    archive(&[&b"\x93NUMPY\x02\x00"[..], &len, text.as_bytes(), data].concat())
}

#[test]
fn bad_safetensors() {
    let files = [
        vec![],
        b"version 1 of some text".to_vec(),
        safetensors("F32", "[2]", [0, 8], &[])[..20].to_vec(),
        safetensors("F32", "[2", [0, 8], &[0; 8]),
        safetensors("F32", "[-2]", [0, 8], &[0; 8]),
        safetensors("F32", "[2]", [0, 8], &[0; 5]),
        safetensors("F32", "[2]", [0, 8], &[0; 9]),
        safetensors("F32", "[3]", [0, 8], &[0; 8]),
        safetensors("F32", "[1]", [4, 8], &[0; 8]),
        safetensors("F32", "[4294967296,4294967296]", [0, 0], &[]),
        safetensors("F4", "[2]", [0, 1], &[0]),
        safetensors("BOOL", "[2]", [0, 2], &[1, 255]),
    ];
    expect![[r#"
        cannot read a.safetensors: expected a safetensors header, found a file of only 0 bytes
        cannot read a.safetensors: expected the length of a safetensors header, found a file that starts "version "
        cannot read a.safetensors: the file is truncated: expected 55 bytes of header, found 12
        cannot read a.safetensors: invalid safetensors header: expected `,` or `]` at line 1 column 46
        cannot read a.safetensors: tensor "x": invalid safetensors header: invalid value: integer `-2`, expected usize
        cannot read a.safetensors: tensor "x": the file is truncated: expected 8 bytes of data for tensor<2xf32>, found 5
        cannot read a.safetensors: expected 8 bytes of data after the header, found 9
        cannot read a.safetensors: tensor "x": expected 12 bytes of data for tensor<3xf32>, found 8
        cannot read a.safetensors: tensor "x": expected data that runs on from offset 0, found offsets 4 to 8
        cannot read a.safetensors: tensor "x": tensor<4294967296x4294967296xf32> is too large to address
        cannot read a.safetensors: tensor "x": expected numbers of at least one byte, found F4
        cannot read a.safetensors: tensor "x": expected an i1 stored as 0 to 1 at element 1, found 255
    "#]].assert_eq(&read_errors("a.safetensors", &files));
}

#[test]
fn bad_npz() {
    let mut overstated = npz("'<f4'", "(2,)", &[0; 8]);
    let entry = overstated.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    overstated[entry + 24..][..4].copy_from_slice(&4_000_000_000u32.to_le_bytes());
    let files = [
        npz("'<f4'", "(2,)", &[0; 8])[..60].to_vec(),
        overstated,
        archive(b"some other file"),
        archive(b"\x93NUMPY\x04\x00"),
        archive(b"\x93NUMPY\x01\x00\x40\x00{"),
        archive(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
        npz("'<f4'", "(1000000000000,)", &[0; 8]),
        npz("'<f4'", "(1,)", &[0; 8]),
        npz("'<f4'", "(4294967296, 4294967296)", &[]),
        npz("'<f4'", "(-1,)", &[]),
        npz("'|O'", "()", &[]),
        npz("'<V2'", "()", &[0; 2]),
        npz("[('a', '<f4')]", "()", &[0; 4]),
        npz("'|b1'", "(2,)", &[0, 2]),
    ];
    expect![[r#"
        cannot read a.npz: the file is truncated or is not an .npz archive (invalid Zip archive: Could not find EOCD)
        cannot read a.npz: tensor "x": expected a member that holds 4000000000 bytes, found only 72 bytes in the archive
        cannot read a.npz: tensor "x": expected an .npy array, found data that starts "some oth"
        cannot read a.npz: tensor "x": expected .npy version 1.0 to 3.0, found 4.0
        cannot read a.npz: tensor "x": the array is truncated: expected 64 bytes of header, found 1
        cannot read a.npz: tensor "x": expected an .npy header of at most 65535 bytes, found 4294967295
        cannot read a.npz: tensor "x": expected 4000000000000 bytes of data for tensor<1000000000000xf32>, found 8
        cannot read a.npz: tensor "x": expected 4 bytes of data for tensor<1xf32>, found 8
        cannot read a.npz: tensor "x": tensor<4294967296x4294967296xf32> is too large to address
        cannot read a.npz: tensor "x": expected a shape in the .npy header, found "{'descr': '<f4', 'fortran_order': False, 'shape': (-1,), }"
        cannot read a.npz: tensor "x": expected a Boolean, integer, float or complex dtype, found "|O"
        cannot read a.npz: tensor "x": expected a numeric dtype, found "<V2": NumPy does not record types such as bfloat16 and float8, so save them as .safetensors
        cannot read a.npz: tensor "x": expected a plain dtype in the .npy header, found "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (), }"
        cannot read a.npz: tensor "x": expected an i1 stored as 0 to 1 at element 1, found 2
    "#]].assert_eq(&read_errors("a.npz", &files));
}

#[test]
fn a_type_that_is_not_supported_is_told_from_damage() {
    let directory = tempfile::tempdir().unwrap();
    for (name, file, is_sound) in [
        ("a.npz", npz("'<U2'", "(1,)", &[0; 8]), true),
        ("a.npz", npz("'|O'", "()", &[0; 3]), true),
        ("a.npz", npz("'<V2'", "()", &[0; 2]), true),
        ("a.npz", npz("[('a', '<f4')]", "()", &[0; 4]), true),
        ("a.npz", npz("'<f4'", "(1,)", &[0; 8]), false),
        ("a.safetensors", safetensors("F4", "[2]", [0, 1], &[0]), true),
        ("a.safetensors", safetensors("STRING", "[2]", [0, 3], &[0; 3]), true),
        ("a.safetensors", safetensors("F4", "[4]", [0, 2], &[0]), false),
    ] {
        fs::write(directory.path().join(name), file).unwrap();
        match read_each_tensor(directory.path().join(name)) {
            Ok(entries) => assert!(is_sound && entries[0].1.is_err(), "{entries:?}"),
            Err(error) => assert!(!is_sound, "{error}"),
        }
    }
}

#[test]
fn every_truncation_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["plain.safetensors", "variants.npz"] {
        let file = fs::read(fixture(name)).unwrap();
        for len in 0..file.len() {
            assert!(read(directory.path(), name, &file[..len]).is_err(), "{name} cut to {len}");
        }
    }
}

#[test]
fn no_damaged_byte_of_an_npz_changes_a_value() {
    let directory = tempfile::tempdir().unwrap();
    let file = fs::read(fixture("variants.npz")).unwrap();
    let original = read_tensors(fixture("variants.npz")).unwrap();
    for position in 0..file.len() {
        let mut damaged = file.clone();
        damaged[position] ^= 1 << (position % 8);
        if let Ok(tensors) = read(directory.path(), "a.npz", &damaged) {
            let same = tensors.iter().map(|t| &t.1).eq(original.iter().map(|t| &t.1));
            assert!(same, "byte {position} of {}", file.len());
        }
    }
}

#[test]
fn a_refused_write_leaves_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let mut mask = vector(&[true]);
    mask.bytes_mut()[0] = 3;
    let errors = [
        ("a.txt", &["x"][..], vector(&[1])),
        ("a.npz", &["x", "x"], vector(&[1])),
        ("a.npz", &["x"], mask),
        ("a.npz", &["x"], from_bytes(ElementType::Float(FloatFormat::BF16), &[0; 2])),
        ("a.safetensors", &["x"], vector(&[[0f64; 2]])),
        ("a.safetensors", &["x"], from_bytes(ElementType::Signed(4), &[0])),
        ("a.safetensors", &["__metadata__"], vector(&[1])),
    ]
    .map(|(file, names, tensor)| {
        let tensors: Vec<_> = names.iter().map(|&name| (name.into(), tensor.clone())).collect();
        message(directory, write_tensors(directory.join(file), &tensors).unwrap_err())
    });
    expect![[r#"
        cannot write a.txt: expected a file name that ends in .safetensors or .npz
        cannot write a.npz: tensor "x": the name is used twice
        cannot write a.npz: tensor "x": expected an i1 stored as 0 to 1 at element 0, found 3
        cannot write a.npz: tensor "x": .npz cannot hold bf16 elements, but .safetensors can
        cannot write a.safetensors: tensor "x": .safetensors cannot hold complex<f64> elements, but .npz can
        cannot write a.safetensors: tensor "x": .safetensors cannot hold i4 elements
        cannot write a.safetensors: tensor "__metadata__": safetensors reserves this name
    "#]].assert_eq(&errors.concat());
    assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
}
