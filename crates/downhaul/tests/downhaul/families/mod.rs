//! Each family of ops and types that the native engine decomposes, against the reference engine.

mod arrays;
mod elements;
mod layouts;
mod loops;
mod pieces;
mod quantized;
mod recent;
mod regions;
mod schedules;
mod shortcuts;
mod splits;
mod streaming;
mod triangles;

use downhaul::{ElementType, Engine, FloatFormat, Module, Options, Tensor, TensorType};

/// A function in the making, which returns every value that it names.
#[derive(Default)]
struct Function {
    inputs: Vec<Tensor>,
    arguments: Vec<String>,
    body: String,
    results: Vec<(String, String)>,
}

impl Function {
    /// Declares `%name`, whose type is spelled like `2x3xf32`. A complex element takes two numbers.
    fn input(&mut self, name: &str, ty: &str, number: impl Fn(usize) -> f64) -> &mut Self {
        self.input_bits(name, ty, |at, format| match format {
            Some(format) => format.encode(number(at)),
            None => number(at) as i64 as u64,
        })
    }

    fn input_bits(
        &mut self,
        name: &str,
        ty: &str,
        bits: impl Fn(usize, Option<FloatFormat>) -> u64,
    ) -> &mut Self {
        let mut tensor = Tensor::zeroed(host_type(ty)).unwrap();
        let (format, size, width) = part(tensor.element_type());
        for (at, bytes) in tensor.bytes_mut().chunks_mut(size).enumerate() {
            let bits = bits(at, format) & u64::MAX >> (64 - width);
            bytes.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        self.inputs.push(tensor);
        self.arguments.push(format!("%{name}: tensor<{ty}>"));
        self
    }

    /// Appends ops without returning their results.
    fn text(&mut self, ops: &str) -> &mut Self {
        self.body += &format!("{ops}\n");
        self
    }

    /// Appends an op in the generic form, up to its signature, and returns its results.
    fn op(&mut self, op: &str, operands: &[&str], results: &[&str]) -> &mut Self {
        let name = format!("%r{}", self.results.len());
        let [from, to] = [operands, results]
            .map(|types| Vec::from_iter(types.iter().map(|ty| format!("tensor<{ty}>"))).join(", "));
        self.text(&format!("{name}:{} = {op} : ({from}) -> ({to})", results.len()));
        for (number, ty) in results.iter().enumerate() {
            self.returns(&format!("{name}#{number}"), ty);
        }
        self
    }

    fn returns(&mut self, value: &str, ty: &str) -> &mut Self {
        self.results.push((value.into(), format!("tensor<{ty}>")));
        self
    }

    fn source(&self) -> String {
        let (values, types): (Vec<String>, Vec<String>) = self.results.iter().cloned().unzip();
        let [arguments, values, types] =
            [&self.arguments, &values, &types].map(|list| list.join(", "));
        let body = &self.body;
        format!("func.func @main({arguments}) -> ({types}) {{\n{body}return {values} : {types}\n}}")
    }

    fn run(&self, engine: Engine) -> downhaul::Result<Vec<Tensor>> {
        self.run_with(Options::new().engine(engine))
    }

    fn run_with(&self, options: Options) -> downhaul::Result<Vec<Tensor>> {
        Module::parse(self.source())?.compile(&options.seed(0))?.run(&self.inputs)
    }

    /// The memory that a run needs beside its inputs and results.
    fn arena_bytes(&self) -> usize {
        let source = self.after("generate");
        let (_, rest) = source.split_once("arena = ").expect("the table has the size");
        rest.split(',').next().unwrap().parse().unwrap()
    }

    /// Integers must be equal. Floats may differ by `epsilons` of their format, relative to the
    /// expected magnitude or to `floor`, whichever is greater. That must hold with `simplify` and
    /// `tune` on, and with both off.
    #[track_caller]
    fn agrees(&self, epsilons: f64, floor: f64) {
        let run = |options| {
            self.run_with(options).unwrap_or_else(|error| panic!("{error}\n{}", self.source()))
        };
        let reference = run(Options::new().engine(Engine::Reference));
        for disabled in [&[][..], &["simplify", "tune"]] {
            let native = run(Options::new().disable(disabled.iter().copied()));
            let faults = self.faults(&native, &reference, epsilons, floor).join("\n");
            assert!(faults.is_empty(), "with {disabled:?} disabled:\n{faults}\n{}", self.source());
        }
    }

    fn faults(
        &self,
        native: &[Tensor],
        reference: &[Tensor],
        epsilons: f64,
        floor: f64,
    ) -> Vec<String> {
        let mut faults = Vec::new();
        for ((found, expected), (name, _)) in native.iter().zip(reference).zip(&self.results) {
            let (format, size, _) = part(found.element_type());
            let parts = if matches!(found.element_type(), ElementType::Complex(_)) { 2 } else { 1 };
            let [found, expected] = [found, expected].map(|tensor| {
                let bits =
                    |bytes: &[u8]| bytes.iter().rfold(0, |all, &it| all << 8 | u64::from(it));
                Vec::from_iter(tensor.bytes().chunks(size).map(bits))
            });
            let fault = (0..found.len()).find_map(|at| {
                let Some(format) = format else {
                    return (found[at] != expected[at])
                        .then(|| format!("{at}: {found:?} {expected:?}"));
                };
                let [x, y] = [found[at], expected[at]].map(|bits| format.decode(bits));
                let whole = expected[at - at % parts..][..parts]
                    .iter()
                    .map(|&bits| format.decode(bits).abs());
                let scale = whole.filter(|size| size.is_finite()).fold(floor, f64::max);
                let bound = epsilons * scale * 0.5f64.powi(format.mantissa_bits() as i32);
                let is_close = (x - y).abs() <= bound && epsilons > 0.0;
                let is_same = found[at] == expected[at] || x.is_nan() && y.is_nan();
                (!is_same && !is_close).then(|| format!("{at}: native {x:e}, reference {y:e}"))
            });
            faults.extend(fault.map(|fault| format!("{name} at {fault}")));
        }
        faults
    }
}

fn host_type(ty: &str) -> TensorType {
    let identity = format!("func.func @main(%x: tensor<{ty}>) {{ return }}");
    let options = Options::new().engine(Engine::Reference);
    let executable = Module::parse(identity).and_then(|module| module.compile(&options)).unwrap();
    executable.signature().inputs()[0].ty().clone()
}

/// The format, the bytes and the bits of a number, or of half a complex one.
fn part(element: ElementType) -> (Option<FloatFormat>, usize, u32) {
    match element {
        ElementType::Complex(format) => part(ElementType::Float(format)),
        ElementType::Float(format) => (Some(format), element.size(), format.bits()),
        _ => (None, element.size(), element.bits()),
    }
}

/// Evenly spread over all 64 bits.
fn noise(at: usize) -> u64 {
    let mixed = (at as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9).rotate_left(32)
}

/// Between -1 and 1.
fn wave(at: usize) -> f64 {
    noise(at) as i64 as f64 / i64::MAX as f64
}

/// An integer from -4 to 4, so that sums of products are exact.
fn small(at: usize) -> f64 {
    (4.4 * wave(at)).round() + 0.0
}
