//! Turns a program on sharded values into the one program that each of its devices runs.
//!
//! - `flatten` inlines calls, so that each value has one place in the program.
//! - `propagate` gives every value a `spread`, from the shardings that the program states.
//! - `split` writes each op for one part, as its `factors` allow, with collectives in between.

mod devices;
mod factors;
mod flatten;
mod processes;
mod propagate;
mod split;
mod spread;

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::ChannelHandle;
use downhaul_ir::{Diagnostics, Op};
use downhaul_tensor::Tiling;

use self::devices::{Axes, Devices};
use self::propagate::Graph;
use self::spread::Spread;
use crate::analysis::processes::Grid;
use crate::signature::Compiled;

/// Any channel makes the ids in a group those of partitions.
const CHANNEL: Option<&ChannelHandle> = Some(&ChannelHandle { handle: 1, r#type: 1 });

/// Changes nothing in a program for one device. A caller that does not take `parts` gets each
/// result reduced, and passes no terms.
pub fn partition(program: Compiled, takes_parts: bool) -> Result<Compiled, Diagnostics> {
    let Compiled { mut signature, mut module } = program;
    let devices = signature.devices;
    if devices == 1 {
        signature.devices = processes::expand(&mut module, &signature.name)?.devices();
    }
    // Replicas are what they are already.
    if devices == 1 || Grid::of(&module).partitions == 1 {
        return Ok(Compiled { signature, module });
    }
    flatten::flatten(&mut module, &signature.name)?;
    let function: Func<'_> =
        module.symbol(&signature.name).and_then(Op::get).expect("it is the entry");
    let graph = Graph::of(function, devices)?;
    let arguments = function.body().entry().arguments().iter();
    let inputs = arguments.map(|argument| graph.wish(argument).expect("an argument has a spread"));
    let outputs = (0..function.outputs().len()).map(|number| graph.result(number));
    let weights = signature.inputs.len()..function.inputs().len();
    let parameters = [&mut signature.inputs, &mut signature.weights, &mut signature.outputs];

    let mut boundary = Vec::new();
    for (number, (wish, parameter)) in
        inputs.chain(outputs).zip(parameters.into_iter().flatten()).enumerate()
    {
        if takes_parts && wish.is_uneven {
            let message = format!(
                "the devices cannot share `{}`, a {}, evenly",
                parameter.name, parameter.ty
            );
            return Err(function.error("sharding", message).into());
        }
        let spread = match &wish.spread {
            // The devices of a process all read the one copy.
            spread if weights.contains(&number) => Spread::whole(spread.dimensions.len()),
            spread if takes_parts => spread.clone(),
            spread => Spread::of(spread.dimensions.clone()),
        };
        parameter.tiling = tiling(&spread, &graph.devices);
        boundary.push(spread);
    }
    let module = split::split(function, &graph, boundary.split_at(weights.end))?;
    Ok(Compiled { signature, module })
}

/// `None` if every device has the whole.
fn tiling(spread: &Spread, devices: &Devices) -> Option<Tiling> {
    let axes = Axes::from_iter(spread.axes());
    (!axes.is_empty()).then(|| Tiling {
        counts: spread.dimensions.iter().map(|axes| devices.parts(axes) as usize).collect(),
        terms: devices.parts(&spread.unreduced) as usize,
        places: (0..devices.count).map(|device| devices.part(&axes, device) as usize).collect(),
    })
}
