//! Tests of the command line and the library, as their users see them.

mod command;
mod files;
mod generated;
mod streams;
