//! Runs a compiled program without the compiler:
//!
//! ```sh
//! cargo run --release --no-default-features --example run_compiled -- model.dhl in.safetensors
//! ```
//!
//! Without a file of inputs, it only loads the program. A third file gets the outputs.

use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;

use downhaul::{Executable, read_each_tensor, write_tensors};

fn main() -> Result<(), Box<dyn Error>> {
    let (start, mut arguments) = (Instant::now(), std::env::args_os().skip(1));
    let model =
        Executable::load(arguments.next().ok_or("usage: run_compiled MODEL [INPUTS [OUTPUTS]]")?)?;
    println!("ready after {:.2?}", start.elapsed());
    let Some(path) = arguments.next() else { return Ok(()) };

    let mut named: HashMap<_, _> = read_each_tensor(path)?.into_iter().collect();
    let mut inputs = Vec::new();
    for name in model.signature().inputs().iter().map(|input| input.name()) {
        inputs.push(named.remove(name).ok_or(format!("the input `{name}` is missing"))??);
    }
    if let Some(name) = named.keys().find(|name| name.starts_with("arg")) {
        return Err(format!("`{name}` is left over; did JAX lower without `keep_unused`?").into());
    }
    let outputs = model.run(&inputs)?;
    println!("first result after {:.2?}", start.elapsed());
    let names = model.signature().outputs().iter().map(|output| output.name().to_owned());
    let outputs = Vec::from_iter(names.zip(outputs));
    match arguments.next() {
        Some(path) => write_tensors(path, &outputs)?,
        None => outputs.iter().for_each(|(name, tensor)| println!("{name}: {}", tensor.summary())),
    }
    Ok(())
}
