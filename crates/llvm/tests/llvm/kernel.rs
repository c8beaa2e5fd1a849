//! Compiles one math op into a loop over arrays, and measures its error against the C library.

#![allow(unsafe_code)]

use downhaul_compiler::lower;
use downhaul_ir::lower::{LoweringPlan, Watch};
use downhaul_ir::{Source, text, verify};
use downhaul_llvm::Llvm;
use downhaul_runtime::{Loaded, Pool, Program};
use downhaul_target::Target;

/// Each expansion: its op, and the largest error in ULPs that it may have in f32 and in f64.
pub const EXPANSIONS: &[(&str, f64, Option<f64>)] = &[
    ("exp", 1.1, Some(1.0)),
    ("exp2", 1.0, Some(1.0)),
    ("expm1", 2.0, Some(2.0)),
    ("log", 1.5, Some(1.0)),
    ("log2", 1.5, Some(2.0)),
    ("log1p", 2.0, Some(2.0)),
    ("tanh", 3.0, Some(4.0)),
    ("erf", 3.0, None),
    ("erfc", 3.5, None),
    ("sin", 2.0, Some(2.0)),
    ("cos", 2.0, Some(2.0)),
    ("tan", 3.5, None),
    ("atan2", 2.5, None),
    ("powf", 1.0, None),
    ("cbrt", 1.0, None),
];

pub fn is_binary(op: &str) -> bool {
    op == "atan2" || op == "powf"
}

pub trait Real: Copy + Default + PartialEq + std::fmt::LowerExp {
    const NAME: &str;
    const DIGITS: i32;
    const LEAST_EXPONENT: i32;
    fn from_pattern(bits: u64) -> Self;
    fn nearest(value: f64) -> Self;
    fn wide(self) -> f64;
}

macro_rules! reals {
    ($($ty:ident),*) => {$(
        impl Real for $ty {
            const NAME: &str = stringify!($ty);
            const DIGITS: i32 = $ty::MANTISSA_DIGITS as i32;
            const LEAST_EXPONENT: i32 = $ty::MIN_EXP - 1;

            fn from_pattern(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn wide(self) -> f64 {
                self.into()
            }
        }
    )*};
}

reals!(f32, f64);

pub struct Kernel<T> {
    loaded: Loaded,
    pool: Pool,
    lanes: usize,
    element: std::marker::PhantomData<T>,
}

impl<T: Real> Kernel<T> {
    /// `out[i] = op(x[i], y[i])`, on scalars if `lanes` is 1. Unless `inline`, the C library does it.
    pub fn new(op: &str, lanes: usize, inline: bool) -> Self {
        let element = T::NAME;
        let ty = if lanes == 1 { element.into() } else { format!("vector<{lanes}x{element}>") };
        let operands = if is_binary(op) { "%x, %y" } else { "%x" };
        let buffer = |name: &str, slot: usize| {
            format!(
                "%{name}_slot = llvm.getelementptr %table[{slot}] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
                 %{name}s = llvm.load %{name}_slot : !llvm.ptr -> !llvm.ptr\n"
            )
        };
        let at = |name: &str| {
            format!(
                "%{name}_at = llvm.getelementptr %{name}s[%i] : (!llvm.ptr, i64) -> !llvm.ptr, {element}\n"
            )
        };
        let buffers =
            [buffer("x", 1), buffer("y", 2), buffer("out", 3), buffer("count", 4)].concat();
        let addresses = ["x", "y", "out"].map(at).concat();
        let source = format!(
            "func.func @main(%context: !llvm.ptr, %table: !llvm.ptr) {{
               {buffers}
               %count = llvm.load %counts : !llvm.ptr -> i64
               %zero = arith.constant 0 : i64
               %step = arith.constant {lanes} : i64
               scf.for %i = %zero to %count step %step : i64 {{
                 {addresses}
                 %x = llvm.load %x_at {{alignment = 4}} : !llvm.ptr -> {ty}
                 %y = llvm.load %y_at {{alignment = 4}} : !llvm.ptr -> {ty}
                 %out = math.{op} {operands} : {ty}
                 llvm.store %out, %out_at {{alignment = 4}} : {ty}, !llvm.ptr
               }}
               return
             }}"
        );
        let module = text::parse(&Source::new("kernel", source), downhaul_dialects::registry());
        let module = verify(module.unwrap()).unwrap();
        let mut catalog = lower::conversions();
        catalog.conversions.retain(|conversion| inline || conversion.name != "math-expand");
        let plan = LoweringPlan::new(&catalog, &module, &["llvm"]).unwrap();
        let lowered = verify(plan.run(&module, Watch::default()).unwrap()).unwrap();
        let objects = Llvm::load().unwrap().objects(&lowered, &Target::host(), 1).unwrap();
        let program = Program {
            objects,
            entry: "main".into(),
            routines: vec![],
            arena_bytes: 0,
            subnormals: Default::default(),
            sizes: Default::default(),
        };
        let loaded = Loaded::new(&program, Target::host(), &Default::default()).unwrap();
        Self { loaded, pool: Pool::new(1), lanes, element: Default::default() }
    }

    pub fn run(&self, x: &[T], y: &[T], out: &mut [T]) {
        let count = out.len();
        assert!(x.len() == count && y.len() == count && count.is_multiple_of(self.lanes));
        let [x, y] = [x, y].map(|input| input.as_ptr().cast_mut().cast());
        let buffers = [x, y, out.as_mut_ptr().cast(), (&raw const count).cast_mut().cast()];
        // SAFETY: the kernel reads `count` elements of the inputs and writes as many of `out`.
        unsafe { self.loaded.run(&self.pool, &buffers) }.unwrap();
    }
}

/// An expansion beside the C library's `double` function, and the worst difference so far.
pub struct Comparison<T> {
    ours: Kernel<T>,
    library: Kernel<f64>,
    /// The error in ULPs, and the operands that gave it.
    pub worst: (f64, T, T),
}

impl<T: Real> Comparison<T> {
    pub fn new(op: &str, lanes: usize) -> Self {
        let (ours, library) = (Kernel::new(op, lanes, true), Kernel::new(op, 1, false));
        Self { ours, library, worst: Default::default() }
    }

    pub fn add(&mut self, x: &[T], y: &[T]) {
        let (mut found, mut exact) = (vec![T::default(); x.len()], vec![0.0; x.len()]);
        let [wide_x, wide_y] =
            [x, y].map(|all| all.iter().map(|value| value.wide()).collect::<Vec<_>>());
        self.ours.run(x, y, &mut found);
        self.library.run(&wide_x, &wide_y, &mut exact);
        for (index, (found, exact)) in found.into_iter().zip(exact).enumerate() {
            let error = ulps(found, exact);
            if error > self.worst.0 {
                self.worst = (error, x[index], y[index]);
            }
        }
    }
}

/// The error of `found`. It is infinite for a wrong sign, and for a wrong NaN, infinity or exact 0.
fn ulps<T: Real>(found: T, exact: f64) -> f64 {
    let (found, rounded) = (found.wide(), T::nearest(exact).wide());
    if found.is_nan() || exact.is_nan() {
        return if found.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if !rounded.is_finite() || exact == 0.0 || found.is_sign_negative() != exact.is_sign_negative()
    {
        return if found.to_bits() == rounded.to_bits() { 0.0 } else { f64::INFINITY };
    }
    let exponent = ((exact.to_bits() >> 52 & 0x7FF) as i32 - 1023).max(T::LEAST_EXPONENT);
    let binade = f64::from_bits(((exponent + 1023) as u64) << 52);
    (found - exact).abs() / binade * (1u64 << (T::DIGITS - 1)) as f64
}

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 ^ self.0 >> 32
    }

    /// A mixture of arbitrary bits, moderate numbers, numbers near 1, whole numbers and multiples
    /// of `pi / 2`.
    pub fn reals<T: Real>(&mut self, count: usize) -> Vec<T> {
        let one = |_| {
            let signed = self.next() as i64 as f64 / 2f64.powi(63);
            let scale = f64::from((self.next() % 24) as u32);
            match self.next() % 8 {
                0 | 1 => T::from_pattern(self.next()),
                2 => T::nearest(1.0 + signed / scale.exp2()),
                3 => T::nearest((signed * 40.0).round()),
                4 => T::nearest(
                    (signed * (1.4 * scale).exp2()).round() * std::f64::consts::FRAC_PI_2,
                ),
                _ => T::nearest(signed * (scale / 2.0 - 1.0).exp2()),
            }
        };
        (0..count).map(one).collect()
    }
}
