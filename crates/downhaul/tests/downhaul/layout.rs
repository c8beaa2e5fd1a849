//! The repository is as its documentation says.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(&path)).unwrap_or_else(|_| panic!("{:?}", path.as_ref()))
}

/// The Rust files under `directory`, each without its comments.
fn sources(directory: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    Vec::from_iter(paths.flat_map(|path| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => {
            let text = read(&path);
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            vec![(path, Vec::from_iter(code).join("\n"))]
        }
        Some(_) => Vec::new(),
    }))
}

/// Each crate in the architecture's table, and the crates that it may use.
fn documented_crates() -> BTreeMap<String, Vec<String>> {
    let page = read("docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let quoted = |cell: &str| Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
    BTreeMap::from_iter(rows.take_while(|row| row.starts_with('|')).map(|row| {
        let cells = Vec::from_iter(row.split('|'));
        (quoted(cells[1]).remove(0), quoted(cells[3]))
    }))
}

#[test]
fn each_crate_uses_only_the_crates_that_the_architecture_allows() {
    let used = fs::read_dir(root().join("crates")).unwrap().map(|entry| {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let manifest = read(format!("crates/{name}/Cargo.toml"));
        let tables = manifest.split("\n[").filter(|table| {
            let title = table.lines().next().unwrap();
            title.contains("dependencies") && !title.contains("dev-dependencies")
        });
        let keys = tables.flat_map(str::lines).filter_map(|line| line.split([' ', '.']).next());
        let ours = keys.filter(|key| key.starts_with("downhaul"));
        let mut used =
            Vec::from_iter(ours.map(|key| key.trim_start_matches("downhaul-").to_owned()));
        used.sort();
        (name, used)
    });
    assert_eq!(BTreeMap::from_iter(used), documented_crates());
}

/// What the dependencies alone cannot rule out.
#[test]
fn no_crate_names_what_it_must_not_know() {
    let forbidden = [
        ("macros", &["stablehlo", "llvm"][..]),
        ("ir", &["stablehlo", "chlo", "llvm."]),
        ("dialects", &["rewrite::", "ir::lower", "avx"]),
        ("import", &["llvm", "Isa"]),
        ("compiler", &["std::fs", "libloading"]),
        ("llvm", &["stablehlo", "chlo"]),
        ("runtime", &["stablehlo", "libloading"]),
    ];
    for (name, words) in forbidden {
        for (path, code) in sources(&root().join("crates").join(name).join("src")) {
            let named = words.iter().find(|word| code.contains(*word));
            assert_eq!(named, None, "in {}", path.display());
        }
    }
}

#[test]
fn unsafe_code_stays_where_the_architecture_says() {
    let allowed = [
        "runtime",
        "llvm",
        "capi",
        "pjrt",
        "target/src/caches.rs",
        "tensor/src/bytes.rs",
        "files/src/lib.rs",
        "downhaul/src/run/native.rs",
    ];
    let crates = root().join("crates");
    for name in documented_crates().keys() {
        assert!(read(format!("crates/{name}/Cargo.toml")).contains("[lints]\nworkspace = true"));
        for (path, code) in sources(&crates.join(name).join("src")) {
            let is_allowed = allowed.iter().any(|place| path.starts_with(crates.join(place)));
            assert!(is_allowed || !code.contains("unsafe_code"), "in {}", path.display());
        }
    }
}

#[test]
fn the_recipes_quote_the_source() {
    let squeezed = |text: &str| String::from_iter(text.split_whitespace());
    let page = read("docs/extending.md");
    let parts = Vec::from_iter(page.split(")\n```rust\n"));
    assert!(parts.len() > 1 && parts.len() - 1 == page.matches("```rust").count());
    for pair in parts.windows(2) {
        let (path, excerpt) = (pair[0].rsplit("(../").next().unwrap(), pair[1].split("```").next());
        assert!(squeezed(&read(path)).contains(&squeezed(excerpt.unwrap())), "in {path}");
    }
}
