//! Decides which files a model may name as its external data. A stranger's model must not be able
//! to read the user's other files, by `..` or by a link.

use std::path::{Component, Path, PathBuf};

use crate::Fault;
use crate::error::{Outcome, ensure};

/// The file that `location` names for the model at `model`, with every link followed.
pub fn resolve(model: &Path, location: &str) -> Outcome<PathBuf> {
    let outside = format!("`{location}` lies outside the model's folder");
    let mut parts = Path::new(location).components();
    ensure!(
        parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
        "{outside}"
    );
    let real = |relative: &str| {
        let resolved = model.parent().unwrap_or(model).join(relative).canonicalize();
        resolved.map_err(|error| Fault::Invalid(format!("cannot read `{location}`: {error}")))
    };
    let (file, folder) = (real(location)?, real(".")?);
    let is_cached = |file: &Path| stores(&folder).any(|store| file.starts_with(store));
    let are_both_cached =
        || is_cached(&file) && model.canonicalize().is_ok_and(|own| is_cached(&own));
    ensure!(file.starts_with(&folder) || are_both_cached(), "{outside}");
    Ok(file)
}

/// Where Hugging Face's cache keeps the contents of the files in `folder`, if that lies in
/// `CACHE/models--NAME/snapshots`: in the repository's `blobs`, or in those of the whole cache.
///
/// A store is compared as it is spelled here, so nothing lies in one that is itself a link.
fn stores(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let snapshots = folder.ancestors().skip(1).filter(|path| path.ends_with("snapshots"));
    snapshots.filter_map(Path::parent).flat_map(|repository| {
        let cache = repository.parent().filter(|cache| cache.join(SHARED_MARKER).is_file());
        [repository].into_iter().chain(cache).map(|owner| owner.join("blobs"))
    })
}

/// The file by which the cache marks the store that its repositories share.
const SHARED_MARKER: &str = "blobs/.huggingface-shared-blobs";
