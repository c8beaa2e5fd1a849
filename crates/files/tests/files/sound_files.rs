//! Sound files: those that other writers made, and our own.

use downhaul_files::{read_tensors, write_tensors};
use downhaul_tensor::FloatFormat::*;
use downhaul_tensor::{ElementType, Tensor, TensorType};

use crate::{fixture, from_bytes, vector};

fn cube() -> Tensor {
    Tensor::from_slice([2, 3, 4], &(0..24u8).map(f32::from).collect::<Vec<_>>()).unwrap()
}

fn scalar() -> Tensor {
    Tensor::from_slice([], &[-7i64]).unwrap()
}

fn empty() -> Tensor {
    Tensor::zeroed(TensorType::new(ElementType::Unsigned(8), [0, 3])).unwrap()
}

fn named<const N: usize>(tensors: [(&str, Tensor); N]) -> Vec<(String, Tensor)> {
    tensors.map(|(name, tensor)| (name.into(), tensor)).into()
}

#[test]
fn numpy_variants_read_alike() {
    let expected = named([
        ("fortran", cube()),
        ("big_endian", cube()),
        ("größe", cube()),
        ("complex", vector(&[[1.0, 2.0], [3.0, -4.0f64]])),
        ("scalar", scalar()),
        ("empty", empty()),
        ("mask", vector(&[true, false])),
        ("arr_0", cube()),
    ]);
    assert_eq!(read_tensors(fixture("variants.npz")).unwrap(), expected);
}

#[test]
fn safetensors_are_used_in_place() {
    let tensors = read_tensors(fixture("plain.safetensors")).unwrap();
    let mask = vector(&[true, false]);
    assert_eq!(tensors, named([("scalar", scalar()), ("cube", cube()), ("mask", mask)]));
    for pair in tensors.windows(2) {
        assert_eq!(pair[0].1.bytes().as_ptr_range().end, pair[1].1.bytes().as_ptr());
    }
}

#[test]
fn every_storable_type_survives_a_round_trip() {
    let directory = tempfile::tempdir().unwrap();
    let narrow = [BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU];
    for (file, mut elements) in [
        ("größe.safetensors", narrow.map(ElementType::Float).to_vec()),
        ("größe.NPZ", vec![ElementType::Complex(F64)]),
    ] {
        elements.extend([8, 16, 32, 64].map(ElementType::Signed));
        elements.extend([8, 16, 32, 64].map(ElementType::Unsigned));
        elements.extend([F16, F32, F64].map(ElementType::Float));
        elements.push(ElementType::Complex(F32));
        let mut tensors = named([
            ("mask", vector(&[true])),
            ("a/\"ü\".npy", cube()),
            ("", scalar()),
            ("empty", empty()),
        ]);
        let bytes: Vec<u8> = (100..148).collect();
        tensors.extend(elements.iter().map(|&ty| (ty.to_string(), from_bytes(ty, &bytes))));

        let path = directory.path().join(file);
        write_tensors(&path, &tensors).unwrap();
        let read = read_tensors(&path).unwrap();
        assert_eq!(read.len(), tensors.len());
        assert_eq!(tensors.iter().find(|tensor| !read.contains(tensor)), None, "{file}");

        write_tensors(&path, &[]).unwrap();
        assert_eq!(read_tensors(&path).unwrap(), []);
    }
}

#[test]
fn a_mapped_tensor_and_its_file_change_independently() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state.safetensors");
    let read = || read_tensors(&path).unwrap().remove(0).1;
    write_tensors(&path, &named([("x", cube())])).unwrap();
    read().bytes_mut().fill(0);
    let mapped = read();
    write_tensors(&path, &named([("x", scalar())])).unwrap();
    assert_eq!((mapped, read()), (cube(), scalar()));
}
