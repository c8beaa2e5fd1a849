//! Random nests of loops and branches that carry more values than there are registers, with calls
//! and divisions among them.

use std::fmt::Write;

use crate::oracle::{Case, ROOM, Random, compare};

const TYPES: [&str; 6] = ["i64", "i32", "f64", "vector<8xi32>", "vector<12xi64>", "vector<8xi1>"];

struct Writer {
    random: Random,
    text: String,
    /// The values in scope, by their type.
    values: [Vec<String>; TYPES.len()],
    count: usize,
}

impl Writer {
    fn name(&mut self) -> String {
        self.count += 1;
        format!("%v{}", self.count)
    }

    fn any(&mut self, kind: usize) -> String {
        self.random.pick(&self.values[kind])
    }

    fn emit(&mut self, op: &str) -> String {
        let name = self.name();
        writeln!(self.text, "{name} = {op}").unwrap();
        name
    }

    fn op(&mut self) {
        let kind = self.random.below(TYPES.len());
        let (ty, x, y) = (TYPES[kind], self.any(kind), self.any(kind));
        let op = match (kind, self.random.below(8)) {
            (0 | 1, 0) => {
                let one = self.emit(&format!("arith.constant 1 : {ty}"));
                format!(
                    "arith.remui {x}, {} : {ty}",
                    self.emit(&format!("arith.ori {y}, {one} : {ty}"))
                )
            }
            (0 | 1, 1) => format!("arith.select {}, {x}, {y} : {ty}", self.condition()),
            (2, 0) => format!("llvm.intr.cos({x}) : (f64) -> f64"),
            (2, 1) => format!("arith.sitofp {} : i32 to f64", self.any(1)),
            (2, _) => format!("llvm.intr.fma({x}, {y}, {}) : (f64, f64, f64) -> f64", self.any(2)),
            (3, 0) => format!("llvm.select {}, {x}, {y} : {}, {ty}", self.any(5), TYPES[5]),
            (3, 1) => format!("vector.broadcast {} : i32 to {ty}", self.any(1)),
            (5, 0..4) => format!("arith.cmpi sle, {}, {} : {}", self.any(3), self.any(3), TYPES[3]),
            (5, _) => {
                format!("arith.{} {x}, {y} : {ty}", self.random.pick(&["andi", "ori", "xori"]))
            }
            (0 | 1, 3) => format!("arith.constant {} : {ty}", self.random.bits() as i32),
            _ => format!(
                "arith.{} {x}, {y} : {ty}",
                self.random.pick(&["addi", "subi", "xori", "muli"])
            ),
        };
        let name = self.emit(&op);
        self.values[kind].push(name);
    }

    /// Often one that has been through other types and comparisons.
    fn condition(&mut self) -> String {
        let ty = self.random.pick(&["i8", "i32", "i64"]);
        let (extend, join) =
            (self.random.pick(&["extui", "extsi"]), self.random.pick(&["andi", "ori", "xori"]));
        let widened = |writer: &mut Self| {
            let flag = writer.condition();
            writer.emit(&format!("arith.{extend} {flag} : i1 to {ty}"))
        };
        let op = match self.random.below(12) {
            0 => format!("arith.{join} {}, {} : i1", self.condition(), self.condition()),
            1 => format!(
                "arith.xori {}, {} : i1",
                self.condition(),
                self.emit("arith.constant true")
            ),
            2 => format!("arith.cmpi eq, {}, {} : i1", self.condition(), self.condition()),
            3 => format!("arith.trunci {} : {ty} to i1", widened(self)),
            4 => {
                let joint = format!("arith.{join} {}, {} : {ty}", widened(self), widened(self));
                let (joint, zero) =
                    (self.emit(&joint), self.emit(&format!("arith.constant 0 : {ty}")));
                format!(
                    "arith.cmpi {}, {joint}, {zero} : {ty}",
                    self.random.pick(&["eq", "ne", "sgt"])
                )
            }
            5 => format!("arith.trunci {} : i64 to i1", self.any(0)),
            6 | 7 => {
                let predicate = self
                    .random
                    .pick(&["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ult", "une"]);
                format!("arith.cmpf {predicate}, {}, {} : f64", self.any(2), self.any(2))
            }
            _ => {
                let predicate = self
                    .random
                    .pick(&["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]);
                format!("arith.cmpi {predicate}, {}, {} : i32", self.any(1), self.any(1))
            }
        };
        self.emit(&op)
    }

    fn list(&mut self, kinds: &[usize]) -> Vec<String> {
        kinds.iter().map(|&kind| self.any(kind)).collect()
    }

    /// The ops of a region with these parameters, and the values of their kinds that it passes on.
    fn region(&mut self, kinds: &[usize], parameters: &[String], depth: usize) -> String {
        let outer = self.values.clone();
        kinds.iter().zip(parameters).for_each(|(&kind, name)| self.values[kind].push(name.clone()));
        self.ops(depth);
        let recent = |&kind: &usize| self.random.pick(&self.values[kind][outer[kind].len() - 1..]);
        let passed = Vec::from_iter(kinds.iter().map(recent)).join(", ");
        self.values = outer;
        passed
    }

    fn ops(&mut self, depth: usize) {
        for _ in 0..self.random.below(30) {
            if depth == 0 || self.random.below(12) > 0 {
                self.op();
            } else {
                self.nest(depth - 1);
            }
        }
    }

    fn nest(&mut self, depth: usize) {
        let count = self.random.pick(&[1, 3, 10, 40]);
        let kinds = Vec::from_iter((0..count).map(|_| self.random.below(TYPES.len())));
        let [results, parameters, later] =
            [(); 3].map(|()| Vec::from_iter((0..count).map(|_| self.name())));
        let (names, types, bits) = (results.join(", "), types(&kinds), self.any(0));
        let (trips, counter) =
            (self.emit(&format!("arith.andi {bits}, %three : i64")), self.name());
        let firsts = parameters
            .iter()
            .zip(self.list(&kinds))
            .map(|(name, first)| format!("{name} = {first}"));
        let firsts = Vec::from_iter(firsts).join(", ");
        match self.random.below(3) {
            0 => {
                let condition = self.condition();
                self.text += &format!("{names} = scf.if {condition} -> ({types}) {{\n");
                for end in ["} else {", "}"] {
                    let passed = self.region(&kinds, &[], depth);
                    self.text += &format!("scf.yield {passed} : {types}\n{end}\n");
                }
            }
            1 => {
                let range = format!("{counter} = %zero to {trips} step %one");
                self.text += &format!(
                    "{names} = scf.for {range} iter_args({firsts}) -> ({types}) : i64 {{\n"
                );
                let passed = self.region(&kinds, &parameters, depth);
                self.text += &format!("scf.yield {passed} : {types}\n}}\n");
            }
            _ => {
                let (last, done, signature) = (self.name(), self.name(), format!("(i64, {types})"));
                let firsts = format!("{counter} = %zero, {firsts}");
                self.text += &format!(
                    "{last}, {names} = scf.while ({firsts}) : {signature} -> {signature} {{\n"
                );
                let passed = self.region(&kinds, &parameters, 0);
                let goes_on = self.emit(&format!("arith.cmpi slt, {counter}, {trips} : i64"));
                let typed = later
                    .iter()
                    .zip(&kinds)
                    .map(|(name, &kind)| format!("{name}: {}", TYPES[kind]));
                let block = format!("^body({done}: i64, {})", Vec::from_iter(typed).join(", "));
                self.text += &format!(
                    "scf.condition({goes_on}) {counter}, {passed} : i64, {types}\n}} do {{\n{block}:\n"
                );
                let passed = self.region(&kinds, &later, depth);
                let next = self.emit(&format!("arith.addi {done}, %one : i64"));
                self.text += &format!("scf.yield {next}, {passed} : i64, {types}\n}}\n");
            }
        }
        kinds.iter().zip(results).for_each(|(&kind, name)| self.values[kind].push(name));
    }

    /// Stores the sum of all integers of a kind, in which each counts differently.
    fn store_sum(&mut self, kind: usize, offset: usize) {
        let ty = TYPES[kind];
        let sum = self.values[kind].clone().into_iter().reduce(|sum, value| {
            let double = self.emit(&format!("arith.addi {sum}, {sum} : {ty}"));
            let triple = self.emit(&format!("arith.addi {double}, {sum} : {ty}"));
            self.emit(&format!("arith.addi {triple}, {value} : {ty}"))
        });
        let at =
            self.emit(&format!("llvm.getelementptr %out[{offset}] : (!llvm.ptr) -> !llvm.ptr, i8"));
        writeln!(
            self.text,
            "llvm.store {}, {at} {{alignment = 1}} : {ty}, !llvm.ptr",
            sum.unwrap()
        )
        .unwrap();
    }
}

fn types(kinds: &[usize]) -> String {
    Vec::from_iter(kinds.iter().map(|&kind| TYPES[kind])).join(", ")
}

fn program(seed: u64) -> Case {
    let text = "%zero = arith.constant 0 : i64
                %one = arith.constant 1 : i64
                %three = arith.constant 3 : i64\n";
    let mut writer =
        Writer { random: Random(seed), text: text.into(), values: Default::default(), count: 0 };
    for (kind, pointer) in
        [0, 1, 3, 4].into_iter().flat_map(|kind| ["a", "b", "c"].map(|it| (kind, it)))
    {
        let loaded = writer.emit(&format!(
            "llvm.load %{pointer} {{alignment = 1}} : !llvm.ptr -> {}",
            TYPES[kind]
        ));
        writer.values[kind].push(loaded);
    }
    for (kind, op, from) in [(2, "sitofp", 1), (5, "trunci", 3)] {
        let source = writer.any(from);
        let made =
            writer.emit(&format!("arith.{op} {source} : {} to {}", TYPES[from], TYPES[kind]));
        writer.values[kind].push(made);
    }
    writer.ops(3);
    for float in writer.values[2].clone() {
        let is_number = writer.emit(&format!("arith.cmpf ord, {float}, {float} : f64"));
        let bits = writer.emit(&format!("arith.bitcast {float} : f64 to i64"));
        let bits = writer.emit(&format!("arith.select {is_number}, {bits}, %zero : i64"));
        writer.values[0].push(bits);
    }
    for mask in writer.values[5].clone() {
        let lanes = writer.emit(&format!("arith.extui {mask} : {} to {}", TYPES[5], TYPES[3]));
        writer.values[3].push(lanes);
    }
    [0, 1, 3, 4]
        .into_iter()
        .zip(0..)
        .for_each(|(kind, slot)| writer.store_sum(kind, slot * ROOM / 4));
    Case { body: writer.text, reads: "i32", writes: "i32" }
}

#[test]
fn values_survive_loops_branches_and_calls() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let seeds = Vec::from_iter(first.parse::<u64>().unwrap()..end.parse().unwrap());
    seeds
        .chunks(100)
        .for_each(|seeds| compare(&Vec::from_iter(seeds.iter().copied().map(program))));
}
