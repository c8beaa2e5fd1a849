//! The host functions that generated code may call: parts of the C library, and the helpers that
//! LLVM calls for operations the processor lacks.
//!
//! They are bound when this crate is linked, so a program means the same in every process.

use half::{bf16, f16};

/// The address of the function called `name`.
pub fn function(name: &str) -> Option<*const ()> {
    linked(name).or_else(|| implemented(name))
}

macro_rules! linked {
    ($($name:ident)*) => {
        fn linked(name: &str) -> Option<*const ()> {
            // Only the addresses are taken, so the signatures do not matter.
            unsafe extern "C" { $(fn $name();)* }
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

linked! {
    memcpy memmove memset memcmp bcmp malloc calloc aligned_alloc free abort puts putchar printf dprintf
    sin sinf cos cosf tan tanf sincos sincosf asin asinf acos acosf atan atanf atan2 atan2f
    sinh sinhf cosh coshf tanh tanhf asinh asinhf acosh acoshf atanh atanhf
    exp expf exp2 exp2f exp10 exp10f expm1 expm1f pow powf sqrt sqrtf cbrt cbrtf hypot hypotf
    log logf log2 log2f log10 log10f log1p log1pf erf erff erfc erfcf lgamma lgammaf tgamma tgammaf
    fmod fmodf remainder remainderf fma fmaf fmin fminf fmax fmaxf fabs fabsf copysign copysignf
    floor floorf ceil ceilf trunc truncf round roundf rint rintf nearbyint nearbyintf
    lround lroundf llround llroundf lrint lrintf llrint llrintf
    ldexp ldexpf frexp frexpf modf modff nextafter nextafterf __powisf2 __powidf2
    __multi3 __divti3 __udivti3 __modti3 __umodti3 __ashlti3 __ashrti3 __lshrti3
    __floattisf __floattidf __floatuntisf __floatuntidf __fixsfti __fixdfti __fixunssfti __fixunsdfti
}

macro_rules! implemented {
    ($($name:ident($value:ident: $from:ty) -> $to:ty = $body:expr;)*) => {
        fn implemented(name: &str) -> Option<*const ()> {
            $(extern "C" fn $name($value: $from) -> $to { $body })*
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

// A 16-bit float travels in the low bits of a floating-point register, spelled `f32` here.
implemented! {
    roundeven(x: f64) -> f64 = x.round_ties_even();
    roundevenf(x: f32) -> f32 = x.round_ties_even();
    __extendhfsf2(x: f32) -> f32 = f16::from_bits(x.to_bits() as u16).to_f32();
    __extendhfdf2(x: f32) -> f64 = __extendhfsf2(x).into();
    __extendbfsf2(x: f32) -> f32 = f32::from_bits(x.to_bits() << 16);
    __truncsfhf2(x: f32) -> f32 = f32::from_bits(f16::from_f32(x).to_bits().into());
    __truncsfbf2(x: f32) -> f32 = f32::from_bits(bf16::from_f32(x).to_bits().into());
    __truncdfhf2(x: f64) -> f32 = __truncsfhf2(round_to_odd(x));
    __truncdfbf2(x: f64) -> f32 = __truncsfbf2(round_to_odd(x));
    __gnu_h2f_ieee(x: u16) -> f32 = f16::from_bits(x).to_f32();
    __gnu_f2h_ieee(x: f32) -> u16 = f16::from_f32(x).to_bits();
}

/// Narrows `x` so that rounding the result again is the same as rounding `x` once.
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    if x.is_nan() || f64::from(nearest) == x {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs());
    f32::from_bits(toward_zero | 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_narrow_with_one_rounding() {
        let address = function("__truncdfhf2").unwrap();
        // SAFETY: that is the signature it was defined with.
        let narrow =
            unsafe { std::mem::transmute::<*const (), extern "C" fn(f64) -> f32>(address) };
        let tie = 1.0 + 2f64.powi(-11);
        let cases = [(tie, 0x3c00), (tie + 1e-15, 0x3c01), (-1e300, 0xfc00), (1e-300, 0)];
        for (value, bits) in cases {
            assert_eq!(narrow(value).to_bits(), bits, "{value}");
        }
    }
}
