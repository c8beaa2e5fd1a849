//! Elementwise transcendental functions, computed in `f64` and rounded once.

use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::*;
use num_complex::Complex64;

use super::Rules;
use super::elementwise::{BINARY, Kernel, UNARY, kernels};
use crate::math::{complex, special};

pub const RULES: Rules = kernels! {
    Sqrt => UNARY.float(f64::sqrt).complex(complex::sqrt),
    Rsqrt => UNARY.float(|x| 1.0 / x.sqrt()).complex(|z| complex::reciprocal(complex::sqrt(z))),
    Cbrt => UNARY.float(f64::cbrt).complex(complex::cbrt),

    Exp2 => UNARY.float(f64::exp2).complex(complex::exp2),
    Exponential => UNARY.float(f64::exp).complex(complex::exp),
    ExponentialMinusOne => UNARY.float(f64::exp_m1).complex(complex::exp_m1),
    Log => UNARY.float(f64::ln).complex(complex::ln),
    Log2 => UNARY.float(f64::log2).complex(complex::log2),
    LogPlusOne => UNARY.float(f64::ln_1p).complex(complex::ln_1p),
    Logistic => UNARY.float(special::logistic).complex(complex::logistic),

    Sine => UNARY.float(f64::sin).complex(Complex64::sin),
    Cosine => UNARY.float(f64::cos).complex(Complex64::cos),
    Tan => UNARY.float(f64::tan).complex(complex::tan),
    chlo::Tan => UNARY.float(f64::tan).complex(complex::tan),
    chlo::Asin => UNARY.float(f64::asin).complex(complex::asin),
    chlo::Acos => UNARY.float(f64::acos).complex(complex::acos),
    chlo::Atan => UNARY.float(f64::atan).complex(complex::atan),
    Atan2 => BINARY.float(f64::atan2).complex(complex::atan2),
    chlo::AsinAcosKernel => UNARY.complex(complex::asin_acos_kernel),

    chlo::Sinh => UNARY.float(f64::sinh).complex(Complex64::sinh),
    chlo::Cosh => UNARY.float(f64::cosh).complex(Complex64::cosh),
    Tanh => UNARY.float(f64::tanh).complex(complex::tanh),
    chlo::Asinh => UNARY.float(libm::asinh).complex(complex::asinh),
    chlo::Acosh => UNARY.float(special::acosh).complex(complex::acosh),
    chlo::Atanh => UNARY.float(libm::atanh).complex(complex::atanh),

    chlo::Erf => UNARY.float(libm::erf),
    chlo::Erfc => UNARY.float(libm::erfc),
    chlo::ErfInv => UNARY.float(special::erf_inv),
    chlo::Lgamma => UNARY.float(libm::lgamma),
    chlo::Digamma => UNARY.float(special::digamma),
    chlo::Polygamma => BINARY.float(special::polygamma),
    chlo::Zeta => BINARY.float(special::zeta),
    chlo::BesselI1e => UNARY.float(special::bessel_i1e),
};

pub fn named(function: NamedFunction) -> Kernel {
    Kernel::Unary(UNARY.float(match function {
        NamedFunction::Lgamma => libm::lgamma,
        NamedFunction::Digamma => |x| if x == 0.0 { -1.0 / x } else { special::digamma(x) },
    }))
}
