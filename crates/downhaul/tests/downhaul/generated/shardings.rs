//! Spreads a program over devices at random. No sharding may change what it computes.

use downhaul_dialects::func::Func;
use downhaul_dialects::sdy::{self, Axes, Axis, Dimension, Grid, Sharding, Shardings, Spelled};
use downhaul_dialects::stablehlo::{Case, If, While};
use downhaul_ir::text::{Form, print, separated};
use downhaul_ir::{Attr, Builder, Module, NamedAttr, Op, Type};

use super::recipe::Random;

/// Most of them divide among a few devices.
pub const SIZES: [i64; 14] = [1, 2, 3, 4, 4, 6, 8, 8, 12, 16, 24, 32, 64, 264];

/// Pairs of meshes for the same devices.
const MESHES: [[&[i64]; 2]; 6] = [
    [&[2], &[2]],
    [&[2, 2], &[4]],
    [&[4], &[2, 2]],
    [&[2, 3], &[3, 2]],
    [&[2, 4], &[2, 2, 2]],
    [&[2, 2], &[2, 1, 2]],
];

struct Dealer {
    random: Random,
    /// Each with the axes that a sharding may use.
    meshes: Vec<(&'static str, Vec<Axis>)>,
}

/// The text of `module`, whose only op is `@main`, with shardings.
pub fn sharded(module: &Module, seed: u64) -> String {
    let mut random = Random(seed);
    let [first, mut second] = MESHES[random.below(6) as usize].map(|sizes| Grid {
        axes: ["x", "y", "z"].map(Into::into).into_iter().zip(sizes.iter().copied()).collect(),
        device_ids: Vec::new(),
    });
    if random.below(2) == 0 {
        let mut left = Vec::from_iter(0..second.devices());
        let draw = |_| left.remove(random.below(left.len() as u64) as usize);
        second.device_ids = (0..second.devices()).map(draw).collect();
    }
    let is_inside = first.axes.len() > 1 && random.below(4) == 0;
    let axes = |grid: &Grid| {
        Vec::from_iter(grid.axes.iter().map(|(name, _)| Axis { name: name.clone(), part: None }))
    };
    let meshes = match is_inside {
        true => vec![("a", axes(&first).split_off(1))],
        false => vec![("a", axes(&first)), ("b", axes(&second))],
    };
    let (mut dealer, mut annotated) = (Dealer { random, meshes }, module.clone());
    let main: Func = module.symbol("main").and_then(Op::get).unwrap();
    for (name, types) in [("arg_attrs", main.inputs()), ("res_attrs", main.outputs())] {
        let attrs = types.iter().map(|&ty| {
            let value = (dealer.random.below(4) > 0).then(|| dealer.sharding(ty).to_attr());
            Attr::dict(Vec::from_iter(value.map(|value| NamedAttr { name: sdy::SHARDING, value })))
        });
        annotated.set_attr(main.id, name, Some(Attr::Array(attrs.collect())));
    }
    main.walk(&mut |op| {
        let is_control = |op: Op| op.is::<While>() || op.is::<If>() || op.is::<Case>();
        let is_divided = op.ancestors().take_while(|&outer| outer != *main).all(is_control);
        if is_divided && !op.results().is_empty() && dealer.random.below(4) == 0 {
            let all =
                Shardings(op.results().iter().map(|result| dealer.sharding(result.ty())).collect());
            annotated.set_attr(op.id, sdy::SHARDING, Some(all.to_attr()));
        }
    });
    let mut b = Builder::at_top(&mut annotated);
    sdy::Mesh::build(&mut b, "a", &first);
    sdy::Mesh::build(&mut b, "b", &second);
    if !is_inside {
        return print(&annotated, Form::Custom);
    }
    annotated.set_attr(main.id, "sym_name", Some(Attr::string("inner")));
    let text = print(&annotated, Form::Custom);
    format!("{}{}}}\n", text.trim_end().trim_end_matches('}'), manual_caller(main))
}

/// A `@main` that calls `@inner` in a computation whose first axis is manual.
fn manual_caller(inner: Func) -> String {
    let names =
        |prefix: &str, count| separated((0..count).map(|at| format!("%{prefix}{at}"))).to_string();
    let typed = |prefix: &str| {
        separated(inner.inputs().iter().zip(0..).map(|(ty, at)| format!("%{prefix}{at}: {ty}")))
            .to_string()
    };
    let open = |ty: &Type| format!("<@a, [{}]>", separated(vec!["{?}"; ty.rank()]));
    let [taken, given] = [inner.inputs(), inner.outputs()]
        .map(|types| separated(types.iter().map(open)).to_string());
    let (ty, count, outputs) =
        (inner.function_type(), inner.outputs().len(), separated(inner.outputs()));
    let [bind, give] = [|all| format!("{all} = "), |all| format!("{all} : ")].map(|form| {
        move |prefix| if count > 0 { form(names(prefix, count)) } else { String::new() }
    });
    format!(
        "func.func @main({}) -> ({outputs}) {{
          {}sdy.manual_computation({}) in_shardings=[{taken}] out_shardings=[{given}] manual_axes={{\"x\"}} ({}) {{
            {}func.call @inner({}) : {ty}
            sdy.return {}{outputs}
          }} : {ty}
          return {}{outputs}
        }}",
        typed("a"), bind("r"), names("a", inner.inputs().len()), typed("p"),
        bind("q"), names("p", inner.inputs().len()), give("q"), give("r"),
    )
}

impl Dealer {
    fn sharding(&mut self, ty: Type) -> Sharding {
        let (mesh, mut axes) =
            self.meshes[self.random.below(self.meshes.len() as u64) as usize].clone();
        let dimension =
            |_| Dimension { axes: Vec::new(), is_open: self.random.below(4) == 0, priority: None };
        let (mut dimensions, mut unreduced) =
            (Vec::from_iter((0..ty.rank()).map(dimension)), Axes::default());
        while !axes.is_empty() {
            let axis = axes.remove(self.random.below(axes.len() as u64) as usize);
            match dimensions.get_mut(self.random.below(ty.rank() as u64 + 1) as usize) {
                Some(dimension) => dimension.axes.push(axis),
                // Terms of floats would lose the sign of a zero, and meet infinities.
                None if ty.element().is_integer() && self.random.below(2) == 0 => {
                    unreduced.0.push(axis)
                }
                None => {}
            }
        }
        unreduced.0.sort_by(|a, b| a.name.cmp(&b.name));
        let (mesh, replicated) = (Attr::Symbol(mesh.into()), Axes::default());
        Sharding { mesh, dimensions, replicated, unreduced, reduction: sdy::Reduction::Sum }
    }
}
