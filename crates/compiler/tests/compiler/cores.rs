//! On random nests of control flow with several results, each result has the core that a naive
//! trace to its producers gives, and separating the cores leaves no crossing.

use std::collections::HashSet;

use downhaul_compiler::classify::{self, Core};
use downhaul_dialects::registry;
use downhaul_ir::text::{self, Form};
use downhaul_ir::{Attr, Module, Source};

const TYPE: &str = "tensor<2x2xf32>";

#[test]
fn results_have_the_cores_of_their_producers() {
    let mut seen = [0; 2];
    for seed in 1..=400 {
        let nest = Nest::random(seed);
        let mut module = parse(&nest.text);
        let cores = classify::classify(&mut module);
        module.root().walk(&mut |op| {
            let Some(&Attr::Int(first, _)) = op.attr("test.first") else { return };
            for (result, value) in op.results().iter().zip(first as usize..) {
                let expected = nest.core(value);
                assert_eq!(cores.of(result), expected, "%v{value} of\n{}", nest.text);
                seen[usize::from(expected == Core::Cube)] += 1;
            }
        });
    }
    assert!(seen.iter().all(|&count| count > 500), "the nests are one-sided: {seen:?}");
}

#[test]
fn separating_leaves_no_crossing() {
    for seed in 1..=100 {
        let mut module = parse(&Nest::random(seed).text);
        assert!(classify::verify(&mut module).is_err(), "the first product reads arguments");
        classify::separate(&mut module).stamp(&mut module);
        let separated = text::print(&module, Form::Custom);
        let mut module = parse(&separated);
        classify::verify(&mut module).unwrap_or_else(|error| panic!("{error:?} in\n{separated}"));
        classify::separate(&mut module).stamp(&mut module);
        assert_eq!(text::print(&module, Form::Custom), separated, "a second time changes nothing");
    }
}

fn parse(text: &str) -> Module {
    let module = text::parse(&Source::new("nest", text.into()), registry());
    let verified = module.and_then(downhaul_ir::verify);
    verified.unwrap_or_else(|error| panic!("{error:?} in\n{text}")).into_module()
}

/// What the generator knows of the value `%vN`.
#[derive(Clone)]
enum Value {
    Computed(Core),
    /// One of these.
    Passed(Vec<usize>),
    /// A loop's carry. All values from `start` on are the loop's own or come later.
    Carry {
        initial: usize,
        next: usize,
        start: usize,
    },
}

struct Nest {
    text: String,
    values: Vec<Value>,
    state: u64,
}

impl Nest {
    fn core(&self, value: usize) -> Core {
        let is_vector =
            |&number: &usize| matches!(self.values[number], Value::Computed(Core::Vector));
        if self.trace(value, 0).iter().any(is_vector) { Core::Vector } else { Core::Cube }
    }

    /// Everything that `value` may be, without looking into the values before `start`.
    fn trace(&self, value: usize, start: usize) -> HashSet<usize> {
        let (mut reached, mut pending) = (HashSet::new(), vec![value]);
        while let Some(value) = pending.pop() {
            match &self.values[value] {
                _ if value < start || !reached.insert(value) => {}
                Value::Computed(_) => {}
                Value::Passed(sources) => pending.extend(sources),
                &Value::Carry { initial, next, start: own } => {
                    pending.push(next);
                    // The carries of the loop under inspection have no initial values yet.
                    if own != start && self.trace(next, own).contains(&value) {
                        pending.push(initial);
                    }
                }
            }
        }
        reached
    }

    fn random(seed: u64) -> Self {
        let mut nest = Self { text: String::new(), values: Vec::new(), state: seed };
        nest.text = format!(
            "func.func @main(%v0: {TYPE}, %p: i1, %n: index, %q: tensor<i1>, %k: tensor<i32>) {{\n\
             %v1 = stablehlo.dot %v0, %v0 : ({TYPE}, {TYPE}) -> {TYPE}\n"
        );
        nest.values = vec![Value::Computed(Core::Vector), Value::Computed(Core::Cube)];
        nest.block(vec![0, 1], 3, 0, "return");
        nest.text += "}\n";
        nest
    }

    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    /// Mostly recent values, so that chains form.
    fn pick(&mut self, scope: &[usize], count: usize) -> Vec<usize> {
        let mut one = || {
            let reach = if self.below(4) == 0 { scope.len() } else { scope.len().min(4) };
            scope[scope.len() - 1 - self.below(reach)]
        };
        (0..count).map(|_| one()).collect()
    }

    fn define(&mut self, values: impl IntoIterator<Item = Value>) -> Vec<usize> {
        let first = self.values.len();
        self.values.extend(values);
        (first..self.values.len()).collect()
    }

    /// Writes ops and a terminator, and returns what it yields.
    fn block(&mut self, mut scope: Vec<usize>, depth: u32, count: usize, end: &str) -> Vec<usize> {
        for _ in 0..self.below(3) + usize::from(count == 0) {
            let (operands, number) = (names(&self.pick(&scope, 2)), self.values.len());
            let (op, core) = match self.below(if depth == 0 { 4 } else { 10 }) {
                0 => ("add", Core::Vector),
                1..4 => ("dot", Core::Cube),
                kind => {
                    let results = self.control(&scope, depth - 1, kind);
                    scope.extend(results);
                    continue;
                }
            };
            self.text += &format!(
                "%v{number} = \"stablehlo.{op}\"({operands}) : ({}) -> {TYPE}\n",
                types(2)
            );
            scope.extend(self.define([Value::Computed(core)]));
        }
        let yielded = self.pick(&scope, count);
        let (test, ty) = if end == "scf.condition" { ("%p, ", "i1, ") } else { ("", "") };
        let end = if end == "return" { "func.return" } else { end };
        self.text +=
            &format!("\"{end}\"({test}{}) : ({ty}{}) -> ()\n", names(&yielded), types(count));
        yielded
    }

    /// Writes one op of control flow, and returns its results.
    fn control(&mut self, scope: &[usize], depth: u32, kind: usize) -> Vec<usize> {
        let count = 2 + self.below(2);
        let (name, head, head_types) = [
            ("scf.if", "%p", "i1"),
            ("stablehlo.if", "%q", "tensor<i1>"),
            ("stablehlo.case", "%k", "tensor<i32>"),
            ("scf.for", "%n, %n, %n, ", "index, index, index, "),
            ("scf.while", "", ""),
            ("stablehlo.while", "", ""),
        ][kind - 4];
        let end = if name.starts_with("scf") { "scf.yield" } else { "stablehlo.return" };
        let initial = self.pick(scope, if kind < 7 { 0 } else { count });
        let outer = std::mem::take(&mut self.text);
        let sources: Vec<Vec<usize>> = if initial.is_empty() {
            let branches = if name == "stablehlo.case" { 1 + self.below(3) } else { 2 };
            let branch = |number| {
                self.text += if number > 0 { "}, {\n" } else { "" };
                self.block(scope.to_vec(), depth, count, end)
            };
            (0..branches).map(branch).collect()
        } else {
            vec![self.repeat(name, &initial, scope, depth, end)]
        };
        let passed =
            (0..count).map(|at| Value::Passed(sources.iter().map(|source| source[at]).collect()));
        let results = self.define(passed);
        self.text = format!(
            "{outer}{} = \"{name}\"({head}{}) ({{\n{}}}) {{test.first = {}}} : ({head_types}{}) -> ({})\n",
            names(&results),
            names(&initial),
            self.text,
            results[0],
            types(initial.len()),
            types(count),
        );
        results
    }

    /// Writes the regions of a loop, and returns the values that become its results.
    fn repeat(
        &mut self,
        name: &str,
        initial: &[usize],
        scope: &[usize],
        depth: u32,
        end: &str,
    ) -> Vec<usize> {
        let (count, start) = (initial.len(), self.values.len());
        let carries = self.define(vec![Value::Passed(Vec::new()); count]);
        let (mut arguments, mut counter) = (carries.clone(), String::new());
        if name == "scf.for" {
            counter = format!("%i{start}: index, ");
        } else if name == "scf.while" {
            self.label("", &carries);
            let forwarded = self.block([scope, &carries].concat(), depth, count, "scf.condition");
            arguments =
                self.define(forwarded.into_iter().map(|source| Value::Passed(vec![source])));
            self.text += "}, {\n";
        } else {
            self.label("", &carries);
            self.text += "stablehlo.return %q : tensor<i1>\n}, {\n";
        }
        self.label(&counter, &arguments);
        let next = self.block([scope, &arguments].concat(), depth, count, end);
        for (at, &carry) in carries.iter().enumerate() {
            self.values[carry] = Value::Carry { initial: initial[at], next: next[at], start };
        }
        arguments
    }

    fn label(&mut self, counter: &str, arguments: &[usize]) {
        let typed: Vec<String> =
            arguments.iter().map(|number| format!("%v{number}: {TYPE}")).collect();
        self.text += &format!("^bb0({counter}{}):\n", typed.join(", "));
    }
}

fn names(values: &[usize]) -> String {
    values.iter().map(|number| format!("%v{number}")).collect::<Vec<_>>().join(", ")
}

fn types(count: usize) -> String {
    vec![TYPE; count].join(", ")
}
