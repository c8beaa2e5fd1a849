//! Decoding and rounding in every float format.

use downhaul_tensor::FloatFormat::{self, *};

const INFINITY: f64 = f64::INFINITY;

fn narrow_formats() -> impl Iterator<Item = FloatFormat> {
    FloatFormat::ALL.iter().copied().filter(|format| format.bits() <= 16)
}

#[test]
fn each_format_has_its_published_range_and_special_values() {
    // The format, its width, its largest value, log2 of its least, and how many patterns are NaN.
    for (format, bits, max, least, nans) in [
        (F4E2M1FN, 4, 6.0, -1, 0),
        (F6E2M3FN, 6, 7.5, -3, 0),
        (F6E3M2FN, 6, 28.0, -4, 0),
        (F8E3M4, 8, 15.5, -6, 30),
        (F8E4M3, 8, 240.0, -9, 14),
        (F8E4M3FN, 8, 448.0, -9, 2),
        (F8E4M3FNUZ, 8, 240.0, -10, 1),
        (F8E4M3B11FNUZ, 8, 30.0, -13, 1),
        (F8E5M2, 8, 57344.0, -16, 6),
        (F8E5M2FNUZ, 8, 57344.0, -17, 1),
        (F8E5M3FNU, 8, 114688.0, -17, 1),
        (F8E8M0FNU, 8, 2f64.powi(127), -127, 1),
        (BF16, 16, 255.0 * 2f64.powi(120), -133, 254),
        (F16, 16, 65504.0, -24, 2046),
        (TF32, 19, 2047.0 * 2f64.powi(117), -136, 2046),
    ] {
        assert_eq!(FloatFormat::from_name(format.name()), Some(format));
        assert_eq!((format.bits(), format.max_finite()), (bits, max), "{format}");
        assert_eq!(format.decode(format.has_zero().into()), 2f64.powi(least), "{format}");
        assert_eq!((0..1 << bits).filter(|&b| format.decode(b).is_nan()).count(), nans, "{format}");
    }
    assert_eq!((F32.max_finite(), F64.max_finite()), (f32::MAX.into(), f64::MAX));
}

#[test]
fn every_number_encodes_to_its_own_bits() {
    for format in narrow_formats() {
        for bits in (0..1 << format.bits()).filter(|&bits| !format.decode(bits).is_nan()) {
            assert_eq!(format.encode(format.decode(bits)), bits, "{format}");
        }
    }
}

#[test]
fn every_midpoint_rounds_once_to_even() {
    for format in narrow_formats() {
        for low in 0..format.encode(format.max_finite()) {
            let middle = format.decode(low).midpoint(format.decode(low + 1));
            // Without a mantissa, the even significand is 2.
            let even = if format.mantissa_bits() == 0 { low + 1 } else { low + low % 2 };
            let rounded = [middle.next_down(), middle, middle.next_up()].map(|x| format.encode(x));
            assert_eq!(rounded, [low, even, low + 1], "{format} at {middle}");
        }
    }
}

#[test]
fn values_out_of_range_follow_the_format() {
    for (format, value, bits) in [
        (F16, 65519.9, 0x7bff),
        (F16, 65520.0, 0x7c00),
        (F16, f64::MIN, 0xfc00),
        (F16, -5e-324, 0x8000),
        (F16, f64::from_bits(0x7ff0_0000_0000_0001), 0x7e00),
        (BF16, -f64::NAN, 0xffc0),
        (F8E4M3FN, 464.0, 0x7e),
        (F8E4M3FN, 464.1, 0x7f),
        (F8E4M3FN, -INFINITY, 0xff),
        (F8E4M3FNUZ, -1e-9, 0x00),
        (F8E4M3FNUZ, INFINITY, 0x80),
        (F4E2M1FN, 100.0, 0x7),
        (F4E2M1FN, -INFINITY, 0xf),
        (F4E2M1FN, f64::NAN, 0x8),
        (F8E5M3FNU, -0.0, 0x00),
        (F8E5M3FNU, -1e-30, 0xff),
        (F8E5M3FNU, 118784.0, 0xfe),
        (F8E5M3FNU, 118785.0, 0xff),
        (F8E8M0FNU, 0.0, 0x00),
        (F8E8M0FNU, -1.0, 0xff),
        (F8E8M0FNU, 1e39, 0xff),
    ] {
        assert_eq!(format.encode(value), bits, "{value} in {format}");
    }
}
