//! Checks that a module keeps its cores apart. The cores are worked out afresh, so that a wrong
//! stamp is an error too and cannot hide one.

use downhaul_dialects::downhaul::{BLOCK, CORE};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::text::Form;
use downhaul_ir::{Block, Diagnostics, Module, Op, Region};
use foldhash::HashMap;

use super::{Cores, assign};

/// Printing an op numbers its whole function, so a long list would take quadratic time.
const MOST_ERRORS: usize = 20;

/// Refuses a crossing without a transfer, a wrong `downhaul.core`, and a broken block.
pub fn verify(module: &mut Module) -> Result<(), Diagnostics> {
    let cores = assign(module, false, &Default::default());
    let mut problems: Vec<Problem<'_>> = Vec::new();
    module.root().walk(&mut |op| {
        for (position, needed) in cores.crossings(op) {
            let (found, needed) = (cores.of(op.operand(position)).keyword(), needed.keyword());
            let message = format!(
                "operand {position} crosses from the {found} core to the {needed} core without a \
                 transfer"
            );
            problems.push((op, "cores.transfer", message));
        }
        if let Some(stamp) = op.attr(CORE).filter(|&stamp| *stamp != cores.stamp_of(op)) {
            let message = format!("`{CORE}` is {stamp}, but should be {}", cores.stamp_of(op));
            problems.push((op, "cores.stamp", message));
        }
        for block in op.regions().flat_map(Region::blocks) {
            check_blocks(block, &cores, &mut problems);
        }
    });
    let (count, mut errors) = (problems.len(), Diagnostics::default());
    for (op, code, message) in problems.into_iter().take(MOST_ERRORS) {
        errors.0.push(op.error(code, message).note(format!("in {}", op.to_text(Form::Custom))));
    }
    if let Some(last) = errors.0.last_mut().filter(|_| count > MOST_ERRORS) {
        last.notes.push(format!("{} more errors are not shown", count - MOST_ERRORS));
    }
    errors.into_result()
}

type Problem<'m> = (Op<'m>, &'static str, String);

fn check_blocks<'m>(block: Block<'m>, cores: &Cores, problems: &mut Vec<Problem<'m>>) {
    let (mut seen, mut previous) = (HashMap::default(), None);
    for op in block.ops() {
        let number = op.attr(BLOCK).and_then(I64::read);
        let problem = match (number, cores.running(op)) {
            (None, _) => None,
            (Some(number), None) => {
                Some(format!("this op runs on no one core, so it cannot be in block {number}"))
            }
            (Some(number), Some(core)) => match seen.get(&number) {
                Some(&first) if first != core => {
                    Some(format!("block {number} holds ops of both cores"))
                }
                Some(_) if previous != Some(number) => {
                    Some(format!("block {number} has already ended"))
                }
                _ => seen.insert(number, core).and(None),
            },
        };
        problems.extend(problem.map(|message| (op, "cores.block", message)));
        previous = number;
    }
}
