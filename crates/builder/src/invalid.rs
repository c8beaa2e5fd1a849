//! Why something cannot be built.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Invalid {
    #[error("axis {axis} is out of range for rank {rank}")]
    Axis { axis: i64, rank: usize },
    #[error("{0}")]
    Other(String),
}

macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::Invalid::Other(format!($($message)+)).into()) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::invalid::refuse!($($message)+)
        }
    };
}

pub(crate) use {ensure, refuse};
