//! The IR file tests: every `tests/files/<topic>/<name>.mlir`.
//!
//! Each line `// run: ARGUMENTS` of a file runs `downhaul` in the file's folder. `%s` stands for
//! the file, and `|` feeds one command's output to the next. What the commands print, and their
//! exit statuses, must match `<name>.out`.
//!
//! `UPDATE_EXPECT=1 cargo test files` rewrites the snapshots, and `FILES=text` runs only the files
//! whose path contains that text.

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use expect_test::expect_file;

use crate::command::{downhaul, finish, transcript};

#[test]
fn files_match_their_snapshots() {
    let filter = env::var("FILES").unwrap_or_default();
    let topics = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files"));
    let files: Vec<PathBuf> = (topics.flat_map(|topic| entries(&topic)))
        .filter(|path| path.extension().is_some_and(|extension| extension == "mlir"))
        .filter(|path| path.to_string_lossy().contains(&filter))
        .collect();
    assert!(!files.is_empty(), "no file matches {filter:?}");

    let mut failed = Vec::new();
    for batch in files.chunks(2 * thread::available_parallelism().unwrap().get()) {
        thread::scope(|scope| {
            let runs: Vec<_> =
                batch.iter().map(|file| (file, scope.spawn(|| test(file)))).collect();
            failed.extend(
                runs.into_iter().filter_map(|(file, run)| run.join().err().and(Some(file))),
            );
        });
    }
    assert!(failed.is_empty(), "these files failed: {failed:#?}");
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

fn test(file: &Path) {
    let name = file.file_name().unwrap().to_str().unwrap();
    let text = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    let mut printed = String::new();
    for line in text.lines().filter_map(|line| line.strip_prefix("// run:")) {
        let pipeline = line.trim().replace("%s", name);
        printed += &format!("$ downhaul {pipeline}\n{}", run(file.parent().unwrap(), &pipeline));
    }
    assert!(!printed.is_empty(), "{name} has no `// run:` line");
    expect_file![file.with_extension("out")].assert_eq(&printed);
}

/// The transcript of the last command of a pipeline, or of the first that fails.
fn run(directory: &Path, pipeline: &str) -> String {
    let (mut input, mut printed) = (Vec::new(), String::new());
    for stage in pipeline.split('|') {
        let arguments: Vec<&str> = stage.split_whitespace().collect();
        let mut command = downhaul(directory, &arguments);
        // What the stages print depends on the processor's vectors and caches.
        if arguments.contains(&"--stop-after") {
            command.env("DOWNHAUL_ISA", "avx2");
        }
        let output = finish(&mut command, &input);
        printed = transcript(&output);
        // No snapshot may bless a crash.
        assert!(matches!(output.status.code(), Some(0..=2)), "`{stage}` crashed:\n{printed}");
        if !output.status.success() {
            break;
        }
        input = output.stdout;
    }
    printed
}
