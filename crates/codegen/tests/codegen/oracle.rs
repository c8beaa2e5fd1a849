//! Runs functions from both generators on the same bytes.

#![allow(unsafe_code)]

use downhaul_llvm::Llvm;
use downhaul_runtime::{Loaded, Program};
use downhaul_target::{Isa, Target};

/// The bytes of each of the three inputs, and of the output.
pub const ROOM: usize = 512;

/// The body of a function that reads from `%a`, `%b` and `%c`, and writes to `%out`.
pub struct Case {
    pub body: String,
    /// The element types of the inputs, and of the output.
    pub reads: &'static str,
    pub writes: &'static str,
}

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        mixed ^ mixed >> 32
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Mostly one at the edge of some range.
    fn element(&mut self, ty: &str) -> u64 {
        let power = 1u64 << self.below(bits(ty).max(8));
        let near = power.wrapping_add(self.pick(&[0, 1, u64::MAX]));
        let fraction = self.below(64) as f64 / 4.0;
        let edges = [0.0, 0.49999997, 0.49999999999999994, 1e-40, 5e-324, f64::INFINITY, f64::NAN];
        let float = [self.pick(&edges), fraction, near as f64, power as f64 + fraction];
        let float = self.pick(&float) * self.pick(&[1.0, -1.0]);
        match (ty, self.below(4)) {
            (_, 0) => self.bits(),
            ("f32", _) => (float as f32).to_bits().into(),
            ("f64", _) => float.to_bits(),
            _ => self.pick(&[near, near.wrapping_neg(), fraction as u64]),
        }
    }
}

pub fn bits(element: &str) -> usize {
    element[1..].parse().unwrap()
}

pub fn compare(cases: &[Case]) {
    let function = |(case, number): (&Case, usize)| {
        let parameters = "%a: !llvm.ptr, %b: !llvm.ptr, %c: !llvm.ptr, %out: !llvm.ptr";
        format!("func.func @f{number}({parameters}) {{\n{}\nreturn\n}}\n", case.body)
    };
    let module = crate::module(&String::from_iter(cases.iter().zip(0..).map(function)));
    let targets = Isa::supported().into_iter().map(Target::any).filter(downhaul_codegen::supports);
    // Results do not depend on the instruction set, so the oracle needs only the first.
    let mut oracle = None;
    for target in targets {
        let ours =
            downhaul_codegen::object(&module, &target, 2).unwrap_or_else(|error| panic!("{error}"));
        let theirs = || load(Llvm::load().unwrap().objects(&module, &target, 2).unwrap(), target);
        let both = [&load(vec![ours], target), oracle.get_or_insert_with(theirs)];
        for (number, case) in cases.iter().enumerate() {
            let mut random = Random(number as u64);
            for _ in 0..12 {
                let size = bits(case.reads).div_ceil(8);
                let elements =
                    (0..3 * ROOM / size).map(|_| random.element(case.reads).to_le_bytes());
                let input = Vec::from_iter(elements.flat_map(|bytes| bytes.into_iter().take(size)));
                let [ours, theirs] = both.map(|loaded| run(loaded, number, &input, case.writes));
                if let Some(lane) = (0..ours.len()).find(|&lane| ours[lane] != theirs[lane]) {
                    let operands = [0, 1, 2].map(|operand| {
                        input.get(operand * ROOM + lane * size..).map(|rest| &rest[..size])
                    });
                    let (isa, body, ours, theirs) =
                        (target.isa, &case.body, ours[lane], theirs[lane]);
                    panic!(
                        "on {isa}, lane {lane} of {operands:x?} is {ours:x?}, but {theirs:x?} from LLVM:\n{body}"
                    );
                }
            }
        }
    }
}

fn load(objects: Vec<Vec<u8>>, target: Target) -> Loaded {
    let (routines, arena_bytes, subnormals, sizes) = Default::default();
    let program = Program { objects, entry: "f0".into(), routines, arena_bytes, subnormals, sizes };
    Loaded::new(&program, target, &Default::default()).unwrap()
}

/// The elements of the output, with `None` for any NaN.
fn run(loaded: &Loaded, number: usize, input: &[u8], element: &str) -> Vec<Option<u64>> {
    type Function = extern "C" fn(*const u8, *const u8, *const u8, *mut u8);
    let mut output = [0x5a; ROOM];
    // SAFETY: the function has this signature, and stays within `ROOM` bytes of each pointer.
    let function: Function =
        unsafe { std::mem::transmute(loaded.symbol(&format!("f{number}")).unwrap()) };
    function(
        input.as_ptr(),
        input[ROOM..].as_ptr(),
        input[2 * ROOM..].as_ptr(),
        output.as_mut_ptr(),
    );
    let elements = output.chunks(bits(element).div_ceil(8));
    let elements =
        elements.map(|bytes| bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)));
    let is_nan = |bits: u64| match element {
        "f16" => bits & 0x7fff > 0x7c00,
        "f32" => f32::from_bits(bits as u32).is_nan(),
        "f64" => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    elements.map(|bits| (!is_nan(bits)).then_some(bits)).collect()
}
