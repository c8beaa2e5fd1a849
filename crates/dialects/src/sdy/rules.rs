//! What makes a mesh valid, and a sharding fit for its value.

use std::collections::HashSet;

use downhaul_ir::attr::{self, AttrKind, Dict};
use downhaul_ir::{Attr, Check, DYNAMIC, Op, Type, TypeKind, Value, ValueList, require};

use super::attrs::{Axes, Axis, Grid, ManualAxes, Sharding, Shardings, Spelled};
use super::{ManualComputation, Mesh, NamedComputation, SHARDING};
use crate::func::Func;

/// Keeps every product of sizes far from overflowing.
const MAX_DEVICES: i64 = 1 << 31;

impl Grid {
    pub fn devices(&self) -> i64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.1))
    }

    /// The device of a mesh that is only that.
    pub fn lone_device(&self) -> Option<i64> {
        self.device_ids.first().copied().filter(|_| self.axes.is_empty())
    }

    /// The position of an axis, the product of its factors before this part, and the part's size.
    pub fn find(&self, axis: &Axis) -> Option<(usize, [i64; 2])> {
        let position = self.axes.iter().position(|(name, _)| *name == axis.name)?;
        Some((position, axis.part.unwrap_or([1, self.axes[position].1])))
    }

    pub(crate) fn check(&self) -> Check {
        let mut names = HashSet::new();
        for (name, size) in &self.axes {
            require!(*size > 0, "the axis {name:?} has the size {size}")?;
            require!(names.insert(name), "two axes are called {name:?}")?;
        }
        let (devices, mut ids) = (self.devices(), self.device_ids.clone());
        require!(devices <= MAX_DEVICES, "the mesh has more than 2^31 devices")?;
        ids.sort_unstable();
        let is_lone = self.axes.is_empty() && matches!(ids[..], [id] if id >= 0);
        let are_all = ids.is_empty() || is_lone || ids.into_iter().eq(0..devices);
        require!(are_all, "`device_ids` does not name each of {devices} devices once")
    }

    /// Each of `axes` is one of this mesh's or a part of one, and no two overlap.
    pub(crate) fn check_axes<'a>(&self, axes: impl IntoIterator<Item = &'a Axis>) -> Check {
        let mut spans = Vec::new();
        for axis in axes {
            let (position, [before, size]) =
                self.find(axis).ok_or_else(|| format!("the mesh has no axis {:?}", axis.name))?;
            let (whole, end) = (self.axes[position].1, before.saturating_mul(size));
            let is_part = before > 0 && (2..whole).contains(&size) && whole % end == 0;
            require!(
                axis.part.is_none() || is_part,
                "{axis} is no part of an axis of size {whole}"
            )?;
            spans.push((position, before, end, axis));
        }
        spans.sort_by_key(|&(position, before, ..)| (position, before));
        spans.windows(2).filter(|pair| pair[0].0 == pair[1].0).try_for_each(|pair| {
            let [(.., end, first), (_, before, _, second)] = [pair[0], pair[1]];
            require!(first != second, "the axis {first} is used twice")?;
            require!(before % end == 0, "{first} and {second} overlap")
        })
    }

    /// No two neighbours could be written as one.
    pub(super) fn check_merged(&self, axes: &[Axis]) -> Check {
        axes.windows(2).try_for_each(|pair| {
            let found = self.find(&pair[0]).zip(self.find(&pair[1]));
            let touch = found.is_some_and(|((axis, [before, size]), (next, [start, _]))| {
                (axis, before.saturating_mul(size)) == (next, start)
            });
            require!(!touch, "{} and {} must be written as one", pair[0], pair[1])
        })
    }

    /// A set of axes has one spelling.
    pub(super) fn check_set(&self, axes: &Axes) -> Check {
        let is_sorted = axes.0.iter().map(|axis| self.find(axis)).is_sorted();
        require!(is_sorted, "{axes} are not in the mesh's order")?;
        self.check_merged(&axes.0)
    }
}

impl Sharding {
    /// The mesh, as `user` sees it.
    pub fn grid<'m>(&'m self, user: Op<'m>) -> Option<&'m Grid> {
        match &self.mesh {
            Attr::Symbol(name) => {
                user.symbol(name).filter(|op| op.is::<Mesh>())?.attr("mesh").and_then(Grid::of)
            }
            inline => Grid::of(inline),
        }
    }

    /// The one that a function declares in the attributes of an argument or a result.
    pub fn among(attrs: &Attr) -> Option<&Self> {
        Self::of(attr::lookup(Dict::read(attrs)?, SHARDING)?)
    }

    /// The one that the program states for a value, if it does.
    pub fn stated_for(value: Value<'_>) -> Option<&Self> {
        let listed = |op, name| Shardings::of(Op::attr(op, name)?)?.0.get(value.position());
        let Some(op) = value.op() else {
            let owner = value.block()?.parent()?;
            return match owner.get::<Func>() {
                Some(function) => Self::among(function.arg_attrs().get(value.position())?),
                None => listed(owner, "in_shardings").filter(|_| owner.is::<NamedComputation>()),
            };
        };
        let own =
            ["sharding", "out_sharding"].into_iter().find_map(|name| Self::of(op.attr(name)?));
        let is_ours = op.def().dialect() == "sdy";
        own.or_else(|| listed(op, "out_shardings")).filter(|_| is_ours).or(listed(op, SHARDING))
    }

    pub(super) fn suits(&self, ty: Type, user: Op<'_>) -> Check {
        let grid = self.grid(user).ok_or_else(|| format!("there is no mesh {}", self.mesh))?;
        grid.check()?;
        let held = match ty.kind() {
            TypeKind::Tuple(members) if members.len() == 1 => members[0],
            TypeKind::Tuple(_) | TypeKind::UnrankedTensor(_) if grid.lone_device().is_none() => {
                return Err(format!("a {ty} cannot have a sharding"));
            }
            _ => ty,
        };
        let rank = self.dimensions.len();
        let fits = rank == held.rank() || (rank == 0 && grid.lone_device().is_some());
        require!(fits, "{self} has {rank} dimensions, but it is for a {ty}")?;
        let divided = self.dimensions.iter().flat_map(|dimension| &dimension.axes);
        let all = divided.chain(&self.replicated.0).chain(&self.unreduced.0);
        require!(held.is_tensor() || all.clone().count() == 0, "a {ty} cannot have axes")?;
        grid.check_axes(all.clone())?;
        self.dimensions.iter().try_for_each(|dimension| {
            let says_nothing = dimension.axes.is_empty() && !dimension.is_open;
            require!(
                !says_nothing || dimension.priority.is_none(),
                "{dimension} has a priority, but no axes"
            )?;
            grid.check_merged(&dimension.axes)
        })?;
        grid.check_set(&self.replicated)?;
        grid.check_set(&self.unreduced)?;
        are_free(all, user)
    }
}

/// No computation around `user` has made one of `axes` manual.
pub(super) fn are_free<'a>(axes: impl IntoIterator<Item = &'a Axis>, user: Op<'_>) -> Check {
    let outer = user.ancestors().filter_map(|outer| ManualAxes::of(outer.attr("manual_axes")?));
    let manual = Vec::from_iter(outer.flat_map(|axes| &axes.0.0).map(|axis| &axis.name));
    let taken = axes.into_iter().find(|axis| manual.contains(&&axis.name));
    taken.map_or(Ok(()), |axis| Err(format!("{axis} is manual here")))
}

pub(super) fn suit(op: Op<'_>, shardings: &Shardings, values: ValueList<'_>) -> Check {
    let (given, count) = (shardings.0.len(), values.len());
    require!(given == count, "there are {given} shardings for {count} values")?;
    shardings.0.iter().zip(values).try_for_each(|(sharding, value)| sharding.suits(value.ty(), op))
}

/// An op without results may have one sharding, which says where it runs.
pub(super) fn suit_results(op: Op<'_>, shardings: &Shardings) -> Check {
    match &shardings.0[..] {
        [place] if op.results().is_empty() => place.suits(Type::NONE, op),
        _ => suit(op, shardings, op.results()),
    }
}

pub(crate) fn suit_signature(function: Func<'_>) -> Check {
    let arguments = function.arg_attrs().iter().zip(function.inputs()).enumerate();
    let results = function.res_attrs().iter().zip(function.outputs()).enumerate();
    let all = arguments.map(|one| ("argument", one)).chain(results.map(|one| ("result", one)));
    for (role, (number, (attrs, &ty))) in all {
        let Some(stated) = Dict::read(attrs).and_then(|attrs| attr::lookup(attrs, SHARDING)) else {
            continue;
        };
        let sharding = Sharding::of(stated).ok_or_else(|| format!("{stated} is no sharding"));
        let verdict = sharding.and_then(|sharding| sharding.suits(ty, *function));
        verdict.map_err(|problem| format!("{role} {number}: {problem}"))?;
    }
    Ok(())
}

impl ManualComputation<'_> {
    fn is_manual(self, axis: &Axis) -> bool {
        self.manual_axes().0.0.iter().any(|whole| whole.name == axis.name)
    }

    /// Into how many parts the manual axes divide each dimension of one of its shardings.
    pub fn counts(self, sharding: &Sharding) -> Vec<i64> {
        let size = |axis: &Axis| Some(sharding.grid(*self)?.find(axis)?.1[1]);
        let count = |axes: &[Axis]| {
            axes.iter().filter(|axis| self.is_manual(axis)).filter_map(size).product()
        };
        sharding.dimensions.iter().map(|dimension| count(&dimension.axes)).collect()
    }
}

/// The body takes and returns the parts of `outer` that the manual axes leave.
pub(super) fn are_local(
    op: ManualComputation<'_>,
    shardings: &Shardings,
    outer: ValueList<'_>,
    inner: ValueList<'_>,
) -> Check {
    let manual = &op.manual_axes().0.0;
    for ((sharding, whole), part) in shardings.0.iter().zip(outer.types()).zip(inner.types()) {
        sharding.grid(*op).expect("the sharding suits its value").check_axes(manual)?;
        let mut shape = whole.shape().to_vec();
        for ((size, dimension), count) in
            shape.iter_mut().zip(&sharding.dimensions).zip(op.counts(sharding))
        {
            let mut rest = dimension.axes.iter().skip_while(|axis| op.is_manual(axis));
            let come_first = !rest.any(|axis| op.is_manual(axis));
            require!(come_first, "in {dimension}, a manual axis follows a free one")?;
            if *size != DYNAMIC {
                require!(*size % count == 0, "{count} devices cannot share the {size} of {whole}")?;
                *size /= count;
            }
        }
        let fits = part.shape() == shape && part.element() == whole.element();
        require!(fits, "the part of {whole} that {sharding} leaves is not {part}")?;
    }
    Ok(())
}
