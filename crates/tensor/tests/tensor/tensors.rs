//! Buffers, tensors and their summaries.

use downhaul_tensor::{Bytes, BytesMut, ElementType, FloatFormat, Tensor, TensorType};
use expect_test::expect;

use crate::{from_bytes, vector};

#[test]
fn buffers_are_aligned_and_slices_nest() {
    for len in [0, 1, 63, 1 << 20] {
        let buffer = BytesMut::zeroed(len).unwrap();
        assert_eq!((buffer.len(), buffer.as_ptr().addr() % 64), (len, 0));
        assert_eq!(Bytes::from(vec![1; len]).as_ptr().addr() % 16, 0);
    }
    assert_eq!(Bytes::from(vec![0, 1, 2, 3, 4]).slice(1..).slice(1..=2), Bytes::from(vec![2, 3]));
}

#[test]
fn data_is_copied_only_if_misaligned() {
    let bytes = Bytes::from((0..12).collect::<Vec<u8>>());
    let scalar = |at| Tensor::new(TensorType::new(ElementType::U32, []), bytes.slice(at..at + 4));
    assert_eq!(scalar(4).unwrap().bytes().as_ptr(), bytes[4..].as_ptr());
    assert_eq!(scalar(1).unwrap().as_slice(), Some(&[0x0403_0201_u32][..]));
    assert_eq!(scalar(4).unwrap().as_slice::<f32>(), None);
}

#[test]
fn writing_copies_only_shared_data() {
    let original = vector(&[1u8, 2]);
    let mut copy = original.clone();
    copy.bytes_mut()[0] = 9;
    assert_eq!((original.bytes(), copy.bytes()), (&[1, 2][..], &[9, 2][..]));
    let address = copy.bytes().as_ptr();
    assert_eq!(copy.bytes_mut().as_ptr(), address);
}

#[test]
fn bad_tensors_are_refused() {
    let new = |element, bytes: &[u8]| Tensor::new(TensorType::new(element, [2]), bytes.into());
    let errors = [
        new(ElementType::F32, &[0; 7]),
        new(ElementType::Bool, &[1, 2]),
        new(ElementType::Signed(4), &[0xff, 0]),
        Tensor::zeroed(TensorType::new(ElementType::F32, [1 << 40, 1 << 40])),
        Tensor::zeroed(TensorType::new(ElementType::F32, [1 << 60])),
        Tensor::zeroed(TensorType::new(ElementType::Bool, [usize::MAX])),
    ];
    expect![[r#"
        expected 8 bytes of data for tensor<2xf32>, found 7
        expected an i1 stored as 0 to 1 at element 1, found 2
        expected an i4 stored as 0 to 15 at element 0, found 255
        tensor<1099511627776x1099511627776xf32> is too large to address
        cannot allocate 4611686018427387904 bytes of memory
        cannot allocate 18446744073709551615 bytes of memory
    "#]]
    .assert_eq(&errors.map(|result| format!("{}\n", result.unwrap_err())).concat());
}

#[test]
fn summaries_show_values_then_statistics() {
    let tensors = [
        Tensor::from_slice([], &[0.1f32]).unwrap(),
        Tensor::zeroed(TensorType::new(ElementType::F64, [usize::MAX, 2, 0])).unwrap(),
        vector(&[f32::NAN, 1.0 / 3.0, -2e-9, 1e20, 4.0]),
        vector(&[f64::MAX; 5]),
        vector(&[f32::NAN; 5]),
        vector(&[u64::MAX]),
        vector(&(-11..12).collect::<Vec<i32>>()),
        vector(&[true, false, true, true, false]),
        vector(&[[3f32, -4.0], [0.0, 1.0], [f32::INFINITY, f32::NAN]]),
        from_bytes(ElementType::Signed(4), &[0x7, 0x8, 0xf]),
        from_bytes(ElementType::Float(FloatFormat::BF16), &[0xc0, 0x3f, 0x80, 0xff]),
    ];
    expect![[r#"
        tensor<f32> [0.1]
        tensor<18446744073709551615x2x0xf64> []
        tensor<5xf32> [NaN, 0.333333, -2e-9, 1e20, ...] min -2e-9, max 1e20, mean 2.5e19, 1 NaN
        tensor<5xf64> [1.79769e308, 1.79769e308, 1.79769e308, 1.79769e308, ...] min 1.79769e308, max 1.79769e308, mean 1.79769e308
        tensor<5xf32> [NaN, NaN, NaN, NaN, ...] 5 NaN
        tensor<1xui64> [18446744073709551615]
        tensor<23xi32> [-11, -10, -9, -8, -7, -6, -5, -4, -3, -2, -1, 0, ...] min -11, max 11, mean 0.0
        tensor<5xi1> [true, false, true, true, ...] 3 true
        tensor<3xcomplex<f32>> [(3.0, -4.0), (0.0, 1.0), ...] magnitude: min 1.0, max 5.0, mean 3.0, 1 NaN
        tensor<3xi4> [7, -8, -1]
        tensor<2xbf16> [1.5, -inf]
    "#]].assert_eq(&tensors.map(|tensor| tensor.summary() + "\n").concat());
}

#[test]
fn a_growing_tensor_finds_the_memory_of_its_predecessors() {
    let grown = |length: usize| {
        let mut tensor = Tensor::zeroed(TensorType::new(ElementType::F32, [0])).unwrap();
        tensor.resize(&[3, length]).unwrap();
        assert_eq!((tensor.shape(), tensor.bytes().len()), (&[3, length][..], 12 * length));
        tensor
    };
    let mut first = grown(30_000);
    first.bytes_mut().fill(7);
    let kept = first.clone();
    first.resize(&[10]).unwrap();
    first.bytes_mut().fill(1);
    assert!(kept.bytes().iter().all(|&byte| byte == 7));
    drop(kept);
    assert_eq!(grown(30_001).bytes()[0], 7);
    assert!(first.resize(&[usize::MAX, 2]).is_err() && first.resize(&[1 << 58]).is_err());
    assert_eq!(first.shape(), [10]);
}
