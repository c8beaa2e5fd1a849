//! Each op on each type, as a scalar and in vectors that fill less than a register, one, and more.

use crate::oracle::{Case, Random, bits, compare};

const INTEGERS: [&str; 6] = ["i1", "i4", "i8", "i16", "i32", "i64"];
const FLOATS: [&str; 2] = ["f32", "f64"];
const WHOLE: [&str; 6] = ["i8", "i16", "i32", "i64", "f32", "f64"];
/// 0 stands for a scalar.
const LANES: [usize; 4] = [0, 3, 8, 21];

fn ty(lanes: usize, element: &str) -> String {
    if lanes == 0 { element.into() } else { format!("vector<{lanes}x{element}>") }
}

/// The type in which it lies in memory.
fn stored(element: &'static str) -> &'static str {
    if bits(element) < 8 { "i8" } else { element }
}

/// `text` makes `%r` of `%x`, `%y` and `%z`. In it `$T` is their type, `$R` the result's, `$B`
/// that of a comparison, and `$(1)` the attribute and type of a constant operand.
fn case(lanes: usize, from: &'static str, to: &'static str, text: &str) -> Case {
    let (own, result, mut body) = (ty(lanes, from), ty(lanes, to), String::new());
    for (name, pointer) in [("x", "a"), ("y", "b"), ("z", "c")] {
        let load = format!(
            "llvm.load %{pointer} {{alignment = 1}} : !llvm.ptr -> {}",
            ty(lanes, stored(from))
        );
        body += &match from == stored(from) {
            true => format!("%{name} = {load}\n"),
            false => format!(
                "%{name}8 = {load}\n%{name} = llvm.trunc %{name}8 : {} to {own}\n",
                ty(lanes, "i8")
            ),
        };
    }
    let mut pieces = text.split("$(");
    body.extend(pieces.next());
    for (number, rest) in pieces.map(|piece| piece.split_once(')').unwrap()) {
        let value = if lanes == 0 { number.into() } else { format!("dense<{number}>") };
        body += &format!("arith.constant {value} : $T{rest}");
    }
    let wide = ty(lanes, stored(to));
    body += &match to == stored(to) {
        true => format!("\nllvm.store %r, %out {{alignment = 1}} : {wide}, !llvm.ptr"),
        false => format!(
            "\n%r8 = llvm.sext %r : $R to {wide}\nllvm.store %r8, %out {{alignment = 1}} : {wide}, !llvm.ptr"
        ),
    };
    let body = body.replace("$T", &own).replace("$R", &result).replace("$B", &ty(lanes, "i1"));
    Case { body, reads: from, writes: stored(to) }
}

fn in_all_lanes(cases: &mut Vec<Case>, from: &'static str, to: &'static str, text: &str) {
    cases.extend(LANES.map(|lanes| case(lanes, from, to, text)));
}

#[test]
fn integer_arithmetic() {
    let mut cases = Vec::new();
    for element in INTEGERS {
        let mut add = |text: String| in_all_lanes(&mut cases, element, element, &text);
        let last = bits(element) - 1;
        for op in
            ["addi", "subi", "muli", "andi", "ori", "xori", "minsi", "minui", "maxsi", "maxui"]
        {
            add(format!("%r = arith.{op} %x, %y : $T"));
        }
        ["absi", "ctpop", "ctlz"].into_iter().for_each(|op| add(format!("%r = math.{op} %x : $T")));
        add("%p = arith.xori %x, %y : $T\n%q = arith.andi %p, %z : $T\n%r = arith.ori %x, %q : $T"
            .into());
        if element == "i1" {
            continue;
        }
        for op in ["shli", "shrsi", "shrui"] {
            add(format!(
                "%m = $({last})\n%by = arith.andi %y, %m : $T\n%r = arith.{op} %x, %by : $T"
            ));
            [1, last]
                .into_iter()
                .for_each(|by| add(format!("%by = $({by})\n%r = arith.{op} %x, %by : $T")));
        }
        for by in [3, 8].into_iter().filter(|&by| by < last) {
            let shifts = "%p = arith.shli %x, %m : $T\n%q = arith.shrui %x, %n : $T";
            add(format!(
                "%m = $({by})\n%n = $({})\n{shifts}\n%r = arith.ori %p, %q : $T",
                last + 1 - by
            ));
        }
        for op in ["divsi", "divui", "remsi", "remui"] {
            // With bit 1 set and bit 0 clear, it is neither 0 nor -1.
            let divisor =
                "%m = $(2)\n%n = $(-2)\n%p = arith.ori %y, %m : $T\n%q = arith.andi %p, %n : $T";
            add(format!("{divisor}\n%r = arith.{op} %x, %q : $T"));
            let both = format!("%u = arith.{op} %x, %q : $T\n%v = arith.remsi %x, %q : $T");
            add(format!("{divisor}\n{both}\n%r = arith.xori %u, %v : $T"));
        }
    }
    compare(&cases);
}

#[test]
fn products_and_quotients_with_constants() {
    let mut cases = Vec::new();
    for element in ["i8", "i16", "i32", "i64"] {
        let most = i64::MAX >> (64 - bits(element));
        for number in
            [1, 2, 3, 5, 7, 10, 64, 127, -2, -7, -64, most, -most, -most - 1, most / 3 + 2]
        {
            for op in ["muli", "divsi", "divui", "remsi", "remui"] {
                let text = format!("%by = $({number})\n%r = arith.{op} %x, %by : $T");
                cases.extend([0, 11].map(|lanes| case(lanes, element, element, &text)));
            }
        }
    }
    compare(&cases);
}

#[test]
fn float_arithmetic() {
    let mut cases = Vec::new();
    for element in FLOATS {
        let mut add = |text: String| in_all_lanes(&mut cases, element, element, &text);
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            add(format!("%r = llvm.{op} %x, %y : $T"));
        }
        for op in [
            "fabs",
            "sqrt",
            "floor",
            "ceil",
            "trunc",
            "round",
            "roundeven",
            "exp",
            "log",
            "sin",
            "cos",
        ] {
            add(format!("%r = llvm.intr.{op}(%x) : ($T) -> $T"));
        }
        for op in ["copysign", "pow", "minimum", "maximum"] {
            add(format!("%r = llvm.intr.{op}(%x, %y) : ($T, $T) -> $T"));
        }
        for (op, bound) in ["minimum", "maximum"]
            .into_iter()
            .flat_map(|op| ["0.0", "-0.0", "1.5"].map(|it| (op, it)))
        {
            add(format!("%k = $({bound})\n%r = llvm.intr.{op}(%k, %x) : ($T, $T) -> $T"));
        }
        for op in ["minnum", "maxnum"] {
            // The sums are never -0, whose order is left open, nor a signalling NaN.
            let sums = "%k = $(1.0)\n%p = llvm.fadd %x, %k : $T\n%q = llvm.fadd %y, %k : $T";
            add(format!("{sums}\n%r = llvm.intr.{op}(%p, %q) : ($T, $T) -> $T"));
        }
        for operands in ["%x, %y, %z", "%n, %y, %z", "%y, %n, %z", "%y, %z, %n", "%n, %n, %n"] {
            add(format!(
                "%n = llvm.fneg %x : $T\n%r = llvm.intr.fma({operands}) : ($T, $T, $T) -> $T"
            ));
        }
        // The first goes through a cold function, where the angle is huge.
        ["sin", "tanh"].into_iter().for_each(|op| add(format!("%r = math.{op} %x : $T")));
    }
    compare(&cases);
}

#[test]
fn comparisons_and_choices() {
    let mut cases = Vec::new();
    let integers = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
    let floats = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult",
        "ule", "une", "uno", "true",
    ];
    let integers =
        INTEGERS.into_iter().flat_map(|element| integers.map(|it| (element, "cmpi", it)));
    for (element, op, predicate) in integers
        .chain(FLOATS.into_iter().flat_map(|element| floats.map(|it| (element, "cmpf", it))))
    {
        let holds = format!("arith.{op} {predicate}, %x, %y : $T");
        for lanes in [0, 21] {
            cases.push(case(lanes, element, "i1", &format!("%r = {holds}")));
            cases.push(case(
                lanes,
                element,
                element,
                &format!("%p = {holds}\n%r = llvm.select %p, %y, %x : $B, $T"),
            ));
        }
    }
    // A mask that was made for one size of lane, and is used for another.
    for (from, to) in INTEGERS[2..].iter().flat_map(|&from| WHOLE.map(|to| (from, to))) {
        let masks = "%p = arith.cmpi ne, %x, %y : $T\n%q = arith.cmpi ult, %x, %z : $T";
        let others = "%u = llvm.load %b {alignment = 1} : !llvm.ptr -> $R
                      %v = llvm.load %c {alignment = 1} : !llvm.ptr -> $R";
        let op = ["andi", "ori", "xori"][cases.len() % 3];
        let text = format!(
            "{masks}\n{others}\n%m = arith.{op} %p, %q : $B\n%r = llvm.select %m, %u, %v : $B, $R"
        );
        in_all_lanes(&mut cases, from, to, &text);
    }
    compare(&cases);
}

#[test]
fn conversions() {
    let mut cases = Vec::new();
    let mut add = |from, to, text: &str| in_all_lanes(&mut cases, from, to, text);
    let cast = |op: &str| format!("%r = llvm.{op} %x : $T to $R");
    for (position, narrow) in INTEGERS.into_iter().enumerate() {
        for &wide in &INTEGERS[position + 1..] {
            add(wide, narrow, &cast("trunc"));
            ["sext", "zext"].into_iter().for_each(|op| add(narrow, wide, &cast(op)));
        }
        for float in FLOATS {
            ["sitofp", "uitofp"].into_iter().for_each(|op| add(narrow, float, &cast(op)));
            let end = 2f64.powi(bits(narrow) as i32);
            for (op, low, high) in [("fptosi", -end / 2.0, end / 2.0), ("fptoui", 0.0, end)] {
                let inside = format!(
                    "%low = $({low:.1})\n%high = $({high:.1})\n%p = arith.cmpf oge, %x, %low : $T
                     %q = arith.cmpf olt, %x, %high : $T\n%m = arith.andi %p, %q : $B
                     %inside = llvm.select %m, %x, %low : $B, $T"
                );
                add(float, narrow, &format!("{inside}\n%r = llvm.{op} %inside : $T to $R"));
            }
        }
    }
    for (narrow, wide) in [("f16", "f32"), ("f32", "f64")] {
        add(narrow, wide, &cast("fpext"));
        add(wide, narrow, &cast("fptrunc"));
    }
    add("f16", "f64", &cast("fpext"));
    for (from, to) in [("i32", "f32"), ("f32", "i32"), ("i64", "f64"), ("f64", "i64")] {
        add(from, to, &cast("bitcast"));
    }
    compare(&cases);
}

#[test]
fn arithmetic_on_what_was_widened() {
    let mut cases = Vec::new();
    for (from, extend) in
        ["i1", "i8", "i32"].into_iter().flat_map(|it| [(it, "sext"), (it, "zext")])
    {
        let wide = |text: &str| {
            let extended =
                format!("%p = llvm.{extend} %x : $T to $W\n%q = llvm.zext %y : $T to $W");
            format!("{extended}\n{text}").replace("$W", "vector<11xi64>")
        };
        let sum = "%k = arith.constant dense<5000000011> : $W\n%m = llvm.mul %p, %k : $W
                   %n = llvm.sub %m, %q : $W\n%r = llvm.trunc %n : $W to $R";
        cases.extend(["i4", "i16", "i32"].map(|to| case(11, from, to, &wide(sum))));
        for (up, down) in [(32, 32), (40, 40), (0, 32), (7, 8)] {
            let shifts = format!(
                "%k = arith.constant dense<{up}> : $W\n%l = arith.constant dense<{down}> : $W
                 %m = llvm.shl %p, %k : $W\n%n = llvm.lshr %m, %l : $W\n%r = llvm.trunc %n : $W to $R"
            );
            cases.push(case(11, from, "i32", &wide(&shifts)));
        }
        for predicate in ["eq", "ne", "ult", "uge"] {
            let test = format!(
                "%k = arith.constant dense<0> : $W\n%m = llvm.and %p, %q : $W
                 %r = arith.cmpi {predicate}, %m, %k : $W"
            );
            cases.push(case(11, from, "i1", &wide(&test)));
        }
        cases.push(case(11, from, "i64", &wide("%r = llvm.mul %p, %q : $W")));
        for op in ["sitofp", "uitofp"] {
            cases.push(case(11, from, "f32", &wide(&format!("%r = llvm.{op} %p : $W to $R"))));
        }
    }
    compare(&cases);
}

#[test]
fn shuffles() {
    let (mut cases, mut random) = (Vec::new(), Random(1));
    for _ in 0..1200 {
        let element = random.pick(&["i1", "i8", "i16", "i32", "f32", "f32", "f32", "f64", "i64"]);
        let [lanes, count] = [(); 2].map(|()| random.pick(&[2, 3, 4, 8, 8, 8, 15, 16, 16, 23]));
        let [first, stride, run] =
            [random.below(2 * lanes), random.pick(&[0, 1, 2, 3, lanes]), 1 << random.below(4)];
        let (kind, half) = (random.below(6), random.below(2));
        let picks = (0..count).map(|at| match kind {
            0 => random.below(2 * lanes),
            1 => (first + at / run * run * stride + at % run) % (2 * lanes),
            2 => {
                (half * lanes / 2 + at / (2 * run) * run + at % run) % lanes + at / run % 2 * lanes
            }
            3 => at % lanes + random.below(2) * lanes,
            4 => (at ^ first) % (2 * lanes),
            _ => (at / 4 * 4 + first % 2 * 2 + at % 4 / 2) % lanes + at % 2 * lanes,
        });
        let picks = format!("{:?}", Vec::from_iter(picks));
        let mut case =
            case(lanes, element, element, &format!("%r = llvm.shufflevector %x, %y {picks} : $T"));
        let (head, tail) = case.body.split_at(case.body.find(&picks).unwrap());
        let (shuffle, store) = tail.split_once('\n').unwrap();
        case.body = format!(
            "{head}{shuffle}\n{}",
            store.replace(&format!("<{lanes}x"), &format!("<{count}x"))
        );
        cases.push(case);
    }
    compare(&cases);
}

#[test]
fn single_lanes() {
    let mut cases = Vec::new();
    for element in WHOLE.into_iter().chain(["i1"]) {
        for (lanes, lane) in [(2, 1), (8, 0), (8, 5), (21, 3), (21, 14), (21, 20)] {
            let taken = format!("%s = vector.extract %x[{lane}] : {element} from $T");
            let scalars = (0..lanes).map(|at| if at % 3 == 0 { "%s" } else { "%t" });
            let assembled =
                format!("vector.from_elements {} : $T", Vec::from_iter(scalars).join(", "));
            let inserted =
                format!("vector.insert %s, %y[{}] : {element} into $T", lanes - 1 - lane);
            for made in [assembled, inserted, format!("vector.broadcast %s : {element} to $T")] {
                let text =
                    format!("{taken}\n%t = vector.extract %y[1] : {element} from $T\n%r = {made}");
                cases.push(case(lanes, element, element, &text));
            }
        }
    }
    for (element, lanes) in
        INTEGERS[2..].iter().flat_map(|&element| [3, 8, 21].map(|lanes| (element, lanes)))
    {
        let any = "%p = arith.cmpi eq, %x, %y : $T\n%any = vector.reduction <or>, %p : $B into i1";
        cases.push(case(
            lanes,
            element,
            element,
            &format!("{any}\n%r = llvm.select %any, %x, %z : i1, $T"),
        ));
    }
    compare(&cases);
}

#[test]
fn memory() {
    let mut cases = Vec::from_iter((1..=33).flat_map(|lanes| {
        ["i8", "i16", "f32", "i64"]
            .map(|element| case(lanes, element, element, "%r = llvm.freeze %x : $T"))
    }));
    for bytes in [0, 1, 3, 8, 13, 32, 100, 300, 511] {
        let copy = "\"llvm.intr.memcpy\"(%out, %a, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()";
        cases.push(Case {
            body: format!("%n = arith.constant {bytes} : i64\n{copy}"),
            reads: "i8",
            writes: "i8",
        });
    }
    for (element, index, lanes) in WHOLE.into_iter().flat_map(|element| {
        [("i32", 3), ("i32", 16), ("i64", 8), ("i64", 21), ("i8", 21)]
            .map(|(index, lanes)| (element, index, lanes))
    }) {
        let (indices, pointers) = (ty(lanes, index), ty(lanes, "!llvm.ptr"));
        for mask in
            ["arith.constant dense<true> : $B".into(), format!("llvm.trunc %raw : {indices} to $B")]
        {
            let spread = |base: &str| {
                format!(
                    "%raw = llvm.load %c {{alignment = 1}} : !llvm.ptr -> {indices}\n%mask = {mask}
                     %low = arith.constant dense<-32> : {indices}
                     %back = arith.ori %raw, %low : {indices}
                     %end = llvm.getelementptr {base}[60] : (!llvm.ptr) -> !llvm.ptr, {element}
                     %at = llvm.getelementptr %end[%back] : (!llvm.ptr, {indices}) -> {pointers}, {element}"
                )
            };
            let gather = format!(
                "llvm.intr.masked.gather %at, %mask, %y {{alignment = 1 : i32}} : ({pointers}, $B, $T) -> $T"
            );
            let scatter = format!(
                "llvm.intr.masked.scatter %y, %at, %mask {{alignment = 1 : i32}} : $T, $B into {pointers}"
            );
            let load = "llvm.intr.masked.load %a, %mask, %y {alignment = 1 : i32} : (!llvm.ptr, $B, $T) -> $T";
            cases.push(case(lanes, element, element, &format!("{}\n%r = {gather}", spread("%a"))));
            cases.push(case(
                lanes,
                element,
                element,
                &format!("{}\n{scatter}\n%r = {load}", spread("%out")),
            ));
        }
    }
    compare(&cases);
}
