//! The verifier's driver.
//!
//! It checks that every value is visible where it is used, that symbols are unique, and for each
//! op its declared structure and then its constraints. An op is reported at most once. Constraints
//! run only after the whole module's structure has been checked, and only on ops that are sound
//! along with what they contain, so that they can use typed accessors freely.

mod dominance;
mod structure;

use std::ops::Deref;

use crate::attr::{AttrKind, Str};
use crate::decl::{Constraint, Enforcement};
use crate::{
    Attr, Diagnostic, Diagnostics, IdMap, Module, NamedAttr, Op, OpId, Region, Severity, Traits,
    Type, Types,
};

/// A module in which [`verify`] found no error.
#[derive(Clone)]
pub struct Verified {
    module: Module,
    warnings: Diagnostics,
}

pub type FurtherCheck = fn(&Verified) -> Result<(), Diagnostics>;

pub fn verify(module: Module) -> Result<Verified, Diagnostics> {
    let found = module.diagnose();
    if found.has_errors() { Err(found) } else { Ok(Verified { module, warnings: found }) }
}

impl Verified {
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    pub fn into_module(self) -> Module {
        self.module
    }
}

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

impl Module {
    /// Every error and warning, in source order.
    pub fn diagnose(&self) -> Diagnostics {
        let mut verifier = Verifier::default();
        verifier.check_structure(self.root());
        dominance::check(self.root(), &mut verifier.found);
        verifier.check_constraints(self.root());
        Diagnostics::in_source_order(verifier.found)
    }

    /// The same, and if there is no error, what `further` finds. It gives the module back.
    pub(crate) fn diagnose_further(self, further: FurtherCheck) -> (Self, Diagnostics) {
        let found = self.diagnose();
        if found.has_errors() {
            return (self, found);
        }
        let valid = Verified { module: self, warnings: found };
        let errors = further(&valid).err().unwrap_or_default();
        (valid.module, Diagnostics::in_source_order([valid.warnings.0, errors.0].concat()))
    }
}

/// For a constraint that reads an op other than its own, such as a symbol that it names.
impl Op<'_> {
    /// Whether it has its declared structure, so that its typed accessors work.
    pub fn is_well_formed(self) -> bool {
        structure::check_inputs(self).is_ok() && structure::check_results(self).is_ok()
    }

    /// The result types that follow from its operands and attributes, if those are sound.
    pub fn inferred_types(self) -> Option<Types> {
        let mut is_sound = self.def().infer.is_some();
        self.walk(&mut |op| is_sound &= op == self || op.is_well_formed());
        is_sound.then(|| infer_checked(self).ok())?
    }

    /// Whether an op without regions also meets its constraints.
    pub fn is_valid(self) -> bool {
        check_op(self, &mut Vec::new()).is_ok()
    }
}

#[derive(Default)]
struct Verifier {
    found: Vec<Diagnostic>,
    /// Ops whose own structure is wrong.
    malformed: IdMap<OpId, bool>,
}

impl Verifier {
    fn check_structure(&mut self, root: Op<'_>) {
        root.walk(&mut |op| {
            let verdict = structure::check_inputs(op)
                .and_then(|()| structure::check_results(op))
                .and_then(|()| structure::check_position(op))
                .and_then(|()| check_symbol(op));
            match verdict {
                Ok(()) if op.attrs().is_empty() => {}
                Ok(()) => self.found.extend(structure::misspelled_attr(op)),
                Err(error) => {
                    // The parser has reported an operand that it could give no type.
                    if !op
                        .operands()
                        .iter()
                        .any(|operand| operand.is_pending() && operand.ty() == Type::NONE)
                    {
                        self.found.push(*error);
                    }
                    self.malformed[op.id] = true;
                }
            }
        });
    }

    #[inline(always)]
    fn check_constraints(&mut self, op: Op<'_>) {
        // The constraints of the ops inside may read this one, and the other way round.
        if self.malformed[op.id] {
            return;
        }
        if (!op.has_nested() || self.check_children(op))
            && let Err(error) = check_all(op, &mut self.found)
        {
            self.found.push(*error);
        }
    }

    /// Checks the constraints of the ops inside, and says whether all are well formed.
    fn check_children(&mut self, op: Op<'_>) -> bool {
        let mut are_sound = true;
        for block in op.regions().flat_map(Region::blocks) {
            for child in block.ops() {
                self.check_constraints(child);
                are_sound &= !self.malformed[child.id];
            }
        }
        are_sound
    }
}

type Verdict<T = ()> = Result<T, Box<Diagnostic>>;

/// Checks one op, without what it contains or where it stands.
pub(crate) fn check_op(op: Op<'_>, warnings: &mut Vec<Diagnostic>) -> Verdict {
    structure::check_inputs(op)?;
    structure::check_results(op)?;
    check_all(op, warnings)
}

/// The first op that is malformed, or else the first that breaks a constraint.
pub(crate) fn first_invalid(root: Op<'_>) -> Option<OpId> {
    let (mut verifier, mut ops) = (Verifier::default(), Vec::new());
    verifier.check_structure(root);
    root.walk(&mut |op| ops.push(op));
    let malformed = ops.iter().find(|op| verifier.malformed[op.id]);
    let broken = || ops.iter().find(|&&op| check_op(op, &mut Vec::new()).is_err());
    malformed.or_else(broken).map(|op| op.id)
}

/// Infers the result types of an op that has no results yet and may be invalid.
pub(crate) fn infer_checked(op: Op<'_>) -> Verdict<Types> {
    structure::check_inputs(op)?;
    check_each(op, op.def().requires, &mut Vec::new())?;
    let inferred = op.def().infer.map_or(Ok(Types::new()), |infer| infer(op));
    inferred.map_err(|problem| violation(op, "result", problem))
}

#[inline(always)]
fn check_all(op: Op<'_>, warnings: &mut Vec<Diagnostic>) -> Verdict {
    check_each(op, op.def().requires, warnings)?;
    check_each(op, op.def().ensures, warnings)?;
    op.attrs().iter().try_for_each(|NamedAttr { name, value }| match value {
        Attr::Dialect(annotation) if name.contains('.') => {
            annotation.check_on(op).map_err(|problem| op.error(*name, problem).into())
        }
        _ => Ok(()),
    })
}

#[inline(always)]
fn check_each(op: Op<'_>, constraints: &[Constraint], warnings: &mut Vec<Diagnostic>) -> Verdict {
    for constraint in constraints {
        if let Enforcement::Error(check) | Enforcement::Warning(check) = constraint.enforcement
            && let Err(problem) = check(op)
        {
            report(op, constraint, problem, warnings)?;
        }
    }
    Ok(())
}

#[cold]
fn report(
    op: Op<'_>,
    constraint: &Constraint,
    problem: String,
    warnings: &mut Vec<Diagnostic>,
) -> Verdict {
    let mut broken = violation(op, constraint.label, problem);
    broken.notes.insert(0, format!("the rule: {}", constraint.text));
    if let Enforcement::Error(_) = constraint.enforcement {
        return Err(broken);
    }
    warnings.push(Diagnostic { severity: Severity::Warning, ..*broken });
    Ok(())
}

fn check_symbol(op: Op<'_>) -> Verdict {
    if op.has(Traits::SYMBOL)
        && op.parent().is_some_and(|parent| parent.has(Traits::SYMBOL_TABLE))
        && let Some(name) = op.attr("sym_name").and_then(Str::read)
        && op.symbol(name) != Some(op)
    {
        return Err(op.error("duplicate-symbol", format!("@{name} is already defined")).into());
    }
    Ok(())
}

#[cold]
fn violation(op: Op<'_>, label: &str, problem: String) -> Box<Diagnostic> {
    op.error(format!("{}.{label}", op.name()), problem).into()
}
