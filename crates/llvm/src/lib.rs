//! From the llvm dialect to object code. Internal to downhaul: there is no stable API.
//!
//! A module is written out as LLVM IR text, which an LLVM that is found at run time turns into
//! machine code. No IR pass runs: LLVM only selects instructions and allocates registers. Every
//! entry point expects a module that passes the verifier.

mod api;
mod fatal;
mod generator;
mod locate;
mod reuse;
mod split;
mod target;
mod translate;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use downhaul_ir::{Diagnostic, Module};
use downhaul_target::Target;

use crate::api::Api;
use crate::generator::{Effort, Generator, Output};
use crate::translate::Unit;

/// A loaded LLVM.
pub struct Llvm {
    api: Api,
    path: PathBuf,
    version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No usable library was found. `problems` has a line for each one that was refused.
    #[error(
        "native code needs LLVM {oldest} or newer, and none was found{problems}\n\
         Install Rust with rustup, whose toolchain includes LLVM, or your system's LLVM library \
         (such as `apt install libllvm{oldest}`), or set DOWNHAUL_LLVM to the path of a libLLVM.\n\
         `--engine reference` runs programs without LLVM, slowly.",
        oldest = locate::OLDEST
    )]
    NotFound { problems: String },
    /// The module holds an op that LLVM IR has no form for.
    #[error("{0}")]
    Untranslatable(Box<Diagnostic>),
    #[error("LLVM could not {step}: {message}")]
    Refused { step: &'static str, message: String },
}

impl Llvm {
    /// Finds and loads LLVM, once for each process. Later calls wait for the first.
    pub fn load() -> Result<&'static Llvm, Error> {
        static LOADED: OnceLock<Result<Llvm, Error>> = OnceLock::new();
        LOADED.get_or_init(locate::load).as_ref().map_err(Error::clone)
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The library's path, or its bare name if the system's loader found it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Position-independent relocatable ELF objects that together define the module, compiled on
    /// at most `threads` threads. A function's code does not depend on which object it is in.
    /// Local symbols become hidden ones, so that the objects can reach each other's.
    pub fn objects(
        &'static self,
        module: &Module,
        target: &Target,
        threads: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        self.objects_in(threads, module, target, threads)
    }

    /// The objects that `shares` threads would be given, however many `threads` compile them.
    pub fn objects_in(
        &'static self,
        shares: usize,
        module: &Module,
        target: &Target,
        threads: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        translate::check_loadable(module)?;
        if translate::is_indivisible(module) {
            return Ok(vec![self.object(module, target)?]);
        }
        let jobs = split::plan(translate::definitions(module)?, shares);
        split::run(&jobs, threads, |job| {
            let generator = reuse::generator(&self.api, *target, job.effort)?;
            let text = Unit::part(&job.definitions).into_text(&generator)?;
            reuse::object(generator, text)
        })
    }

    /// While `has_time`, compiles trifles, so that the next compilation finds LLVM paged in and
    /// generators ready for its first jobs.
    pub fn warm_up(
        &'static self,
        target: &Target,
        has_time: impl Fn() -> bool,
    ) -> Result<(), Error> {
        const TRIFLE: &str = "define void @f(ptr %p, i64 %n) #0 {
            entry: br label %loop
            loop: %i = phi i64 [0, %entry], [%j, %loop]
              %at = getelementptr float, ptr %p, i64 %i
              %x = load <16 x float>, ptr %at, align 4
              %y = fmul <16 x float> %x, splat (float 3.0)
              store <16 x float> %y, ptr %at, align 4
              %j = add i64 %i, 16
              %more = icmp slt i64 %j, %n
              br i1 %more, label %loop, label %done
            done: ret void
        }";
        let efforts = [Effort::Full, Effort::Full, Effort::Least];
        for effort in efforts.into_iter().take_while(|_| has_time()) {
            let generator = Generator::new(&self.api, *target, effort)?;
            let text = Unit::part(&[]).into_text(&generator)? + TRIFLE;
            reuse::keep(generator.compile(text, Output::Object)?.0);
        }
        Ok(())
    }

    /// The whole module as one object, for the system's linker.
    pub fn object(&'static self, module: &Module, target: &Target) -> Result<Vec<u8>, Error> {
        let (generator, text) = self.whole(module, target)?;
        Ok(generator.compile(text, Output::Object)?.1)
    }

    pub fn assembly(&'static self, module: &Module, target: &Target) -> Result<String, Error> {
        let (generator, text) = self.whole(module, target)?;
        Ok(String::from_utf8_lossy(&generator.compile(text, Output::Assembly)?.1).into_owned())
    }

    /// The module as LLVM IR, after LLVM's parser and verifier have accepted it.
    pub fn llvm_ir(&'static self, module: &Module, target: &Target) -> Result<String, Error> {
        let (generator, text) = self.whole(module, target)?;
        generator.verify(text.clone()).map(|()| text)
    }

    fn whole(
        &'static self,
        module: &Module,
        target: &Target,
    ) -> Result<(Generator, String), Error> {
        let generator = Generator::new(&self.api, *target, Effort::Full)?;
        let text = Unit::whole(module, &translate::definitions(module)?).into_text(&generator)?;
        Ok((generator, text))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
