//! The layers of neural networks, shared by every vocabulary of ops.

pub mod activation;
pub mod attention;
pub mod fourier;
pub mod norm;
pub mod product;
pub mod resize;
pub mod selection;
pub mod window;
