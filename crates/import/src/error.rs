//! Why a graph was refused: a [`Problem`] for each root cause.

use std::fmt;

use downhaul_builder::Invalid;
use downhaul_ir::{Diagnostic, Diagnostics};

/// Everything that is wrong with a graph. Nodes that only depend on a faulty node are just counted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImportError {
    /// The root causes.
    pub problems: Vec<Problem>,
    /// How many nodes could not be looked at, because an operand of theirs had failed.
    pub blocked: usize,
}

/// One root cause.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The id and the op of the node at fault, unless it is the graph as a whole.
    pub node: Option<(String, String)>,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with a node or a graph.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// No converter is registered for the op. This is reported for its first node only.
    #[error("this op is not supported ({count} in the graph){}", hint(.suggestion))]
    UnsupportedOp {
        /// How many nodes have the op.
        count: usize,
        /// A supported op with a similar name.
        suggestion: Option<String>,
    },
    /// An operand refers to something that does not exist, or is required but not connected.
    #[error("operand {port} {}", absent(.producer))]
    MissingOperand {
        /// The operand's position.
        port: usize,
        /// What the operand refers to.
        producer: Option<crate::Port>,
    },
    /// The op has no use for an operand.
    #[error("operand {0} is more than this op takes")]
    ExtraOperand(usize),
    /// Two edges lead to the operand with this position.
    #[error("two edges lead to operand {0}")]
    DuplicateEdge(usize),
    /// Two nodes, values or results have this name.
    #[error("the name `{0}` is used twice")]
    DuplicateName(String),
    /// These nodes each depend on the next, and the last on the first.
    #[error("it depends on itself, through `{}`", .0.join("`, `"))]
    Cycle(Vec<String>),
    /// The op has no such parameter.
    #[error("there is no parameter `{name}`{}", hint(.suggestion))]
    UnknownParameter {
        /// The name that was given.
        name: String,
        /// A parameter of the op with a similar name.
        suggestion: Option<String>,
    },
    /// A parameter is absent or has the wrong kind of value.
    #[error("parameter `{name}`: expected {expected}, found {found}")]
    BadParameter {
        /// Its name.
        name: String,
        /// What the op takes.
        expected: String,
        /// What was given.
        found: String,
    },
    /// An axis does not exist.
    #[error("axis {axis} is out of range for rank {rank}")]
    AxisOutOfRange {
        /// The axis as it was given.
        axis: i64,
        /// How many axes there are.
        rank: usize,
    },
    /// A weight has no value.
    #[error("no value was given for the weight `{name}`{}", hint(.suggestion))]
    MissingWeight {
        /// Its name.
        name: String,
        /// A given weight with a similar name.
        suggestion: Option<String>,
    },
    /// A symbolic dimension is open, but a converter asks for its size.
    #[error("the dimension `{0}` has no size; give `--inputs`, or `--dim {0}=SIZE`")]
    UnknownDimension(String),
    /// The operand with this position decides more than sizes, and so must be a constant.
    #[error("operand {0} must be a constant, but depends on the inputs")]
    DataDependent(usize),
    /// The graph computes nothing.
    #[error("the graph has no results")]
    NoResults,
    /// The file is not a graph.
    #[error("{0}")]
    Unreadable(String),
    /// Anything else, such as shapes that do not fit.
    #[error("{0}")]
    Invalid(String),
    /// The causes lie in a subgraph, and have been recorded.
    #[doc(hidden)]
    #[error("a node inside it could not be converted")]
    Inside,
}

pub(crate) type Outcome<T> = Result<T, Fault>;

/// Returns [`Fault::Invalid`].
macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::Fault::Invalid(format!($($message)+))) };
}

/// Returns [`Fault::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::error::refuse!($($message)+)
        }
    };
}

pub(crate) use {ensure, refuse};

#[doc(hidden)]
impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        match invalid {
            Invalid::Axis { axis, rank } => Self::AxisOutOfRange { axis, rank },
            Invalid::Other(message) => Self::Invalid(message),
        }
    }
}

fn hint(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

fn absent(producer: &Option<crate::Port>) -> String {
    match producer {
        Some(producer) => format!("is {producer}, which does not exist"),
        None => "is required, but nothing is connected to it".into(),
    }
}

impl Fault {
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    fn code(&self) -> &'static str {
        match self {
            Self::UnsupportedOp { .. } => "unknown-op",
            Self::MissingOperand { .. } | Self::ExtraOperand(_) | Self::DuplicateEdge(_) => {
                "import.operand"
            }
            Self::DuplicateName(_) | Self::Cycle(_) | Self::NoResults => "import.graph",
            Self::UnknownParameter { .. } | Self::BadParameter { .. } => "import.parameter",
            Self::AxisOutOfRange { .. } => "import.axis",
            Self::MissingWeight { .. } => "weight",
            Self::UnknownDimension(_) | Self::DataDependent(_) => "import.shape",
            Self::Unreadable(_) => "syntax.graph",
            Self::Invalid(_) | Self::Inside => "import",
        }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self { node: None, fault }
    }
}

impl From<Fault> for ImportError {
    fn from(fault: Fault) -> Self {
        vec![Problem::from(fault)].into()
    }
}

impl From<Vec<Problem>> for ImportError {
    fn from(problems: Vec<Problem>) -> Self {
        Self { problems, blocked: 0 }
    }
}

#[doc(hidden)]
impl From<&ImportError> for Diagnostics {
    fn from(error: &ImportError) -> Self {
        let diagnose =
            |problem: &Problem| Diagnostic::error(problem.fault.code(), problem.to_string());
        let mut found: Vec<Diagnostic> = error.problems.iter().map(diagnose).collect();
        if let (Some(last), blocked @ 1..) = (found.last_mut(), error.blocked) {
            last.notes.push(format!("nodes blocked behind the above: {blocked}"));
        }
        Self(found)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some((id, op)) => write!(f, "node `{id}` ({op}): {}", self.fault),
            None => self.fault.fmt(f),
        }
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Diagnostics::from(self).fmt(f)
    }
}

impl std::error::Error for ImportError {}
