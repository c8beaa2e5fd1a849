//! Groups of processes: listed one by one, or as the axes of a mesh of devices.

use std::fmt::{self, Display};

use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Check, require};

use super::Matrix;
use super::record::{Field, records};

/// Which processes take part in a collective together.
pub enum ReplicaGroups<'a> {
    /// A row for each group. Where groups may differ in size, -1 fills the shorter rows.
    Listed(Vec<Vec<i64>>),
    Mesh(&'a ReplicaGroupMeshAxes),
}

impl AttrKind for ReplicaGroups<'_> {
    type Value<'a> = ReplicaGroups<'a>;
    const DESCRIPTION: &'static str = "a dense tensor of i64 with rank 2, or axes of a mesh";

    fn read(attr: &Attr) -> Option<ReplicaGroups<'_>> {
        attr.get()
            .map(ReplicaGroups::Mesh)
            .or_else(|| Matrix::read(attr).map(ReplicaGroups::Listed))
    }

    fn write(groups: ReplicaGroups<'_>) -> Attr {
        match groups {
            ReplicaGroups::Listed(rows) => Matrix::write(rows),
            ReplicaGroups::Mesh(axes) => ReplicaGroupMeshAxes::write(axes),
        }
    }
}

records! {
    pub struct ReplicaGroupMeshAxes("#stablehlo.replica_group_mesh_axes", complete = true) {
        /// A symbol, or a [`Mesh`].
        mesh: Attr,
        /// An array of [`AxisRef`].
        axes: Attr,
    }

    pub struct Mesh("#stablehlo.mesh", complete = true) {
        axes: Vec<MeshAxis>,
        device_ids: Option<Attr>,
    }

    pub struct MeshAxis("#stablehlo.mesh_axis", complete = true) {
        name: String,
        size: i64,
    }

    pub struct AxisRef("#stablehlo.axis_ref", complete = true) {
        name: String,
        sub_axis_info: Option<SubAxisInfo>,
    }
}

/// `(pre_size)size`: a factor of a mesh axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SubAxisInfo {
    pub pre_size: i64,
    pub size: i64,
}

impl ReplicaGroupMeshAxes {
    pub(crate) fn check(&self) -> Check {
        let axes = Array::read(&self.axes).ok_or("`axes` must be an array")?;
        let Some(mesh) = self.mesh.get::<Mesh>() else {
            return require!(
                matches!(self.mesh, Attr::Symbol(_)),
                "`mesh` must be a symbol or a mesh"
            );
        };
        axes.iter().try_for_each(|axis| {
            let AxisRef { name, .. } = axis.get().ok_or("`axes` must hold axis references")?;
            require!(
                mesh.axes.iter().any(|axis| axis.name == *name),
                "the mesh has no axis {name:?}"
            )
        })
    }
}

super::record::list_fields!(MeshAxis);

impl Field for SubAxisInfo {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.expect("(")?;
        let pre_size = p.integer()?;
        p.expect(")")?;
        Ok(Self { pre_size, size: p.integer()? })
    }

    fn show(&self) -> impl Display {
        self
    }
}

impl Display for SubAxisInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}){}", self.pre_size, self.size)
    }
}
