//! Finds the plugins that a path or a URI stands for, without running any of their code.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::ReadCache;
use object::{Architecture, Object, ObjectSymbol};
use walkdir::WalkDir;

use crate::formats::{FORMATS, Format, lv2, vst3};

const EXTENSIONS: [&str; 4] = ["clap", "vst3", "lv2", "so"];
const URI_SCHEMES: [&str; 3] = ["http://", "https://", "urn:"];
const ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

/// A file or a bundle, and perhaps one of the plugins in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub format: Format,
    pub path: PathBuf,
    pub id: Option<String>,
}

/// What a target holds.
#[derive(Debug, Default)]
pub struct Found {
    pub sources: Vec<Source>,
    /// A sentence for each library or folder that could not be read, and so might hide a plugin.
    pub skipped: Vec<String>,
}

/// Whether a command's first word is rather a plugin than a program.
pub fn looks_like_plugin(word: &OsStr) -> bool {
    let is_uri = |scheme: &&str| word.as_encoded_bytes().starts_with(scheme.as_bytes());
    has_plugin_extension(word.as_ref()) || URI_SCHEMES.iter().any(is_uri)
}

fn has_plugin_extension(path: &Path) -> bool {
    path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

pub fn find(target: &OsStr) -> Result<Found> {
    let path = Path::new(target);
    let one = |source| Found { sources: vec![source], skipped: Vec::new() };
    if let Some(uri) = target.to_str().filter(|it| !path.exists() && is_uri(it)) {
        return find_uri(uri).map(one);
    }
    let path = path.canonicalize()?;
    if path.is_dir() && !is_bundle(&path) { search(&path) } else { identify(&path).map(one) }
}

fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| !scheme.is_empty() && !scheme.contains('/'))
}

fn is_bundle(folder: &Path) -> bool {
    folder.join(lv2::MANIFEST).is_file()
        || (has_plugin_extension(folder) && folder.join("Contents").is_dir())
}

fn find_uri(uri: &str) -> Result<Source> {
    let folders = match std::env::var_os("LV2_PATH") {
        Some(list) => Vec::from_iter(std::env::split_paths(&list)),
        None => {
            let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
            let system = ["/usr/local", "/usr"].into_iter().flat_map(|prefix| {
                ["lib", "lib64", &multiarch].map(|it| PathBuf::from_iter([prefix, it, "lv2"]))
            });
            std::env::home_dir().map(|it| it.join(".lv2")).into_iter().chain(system).collect()
        }
    };
    let bundles = folders
        .iter()
        .flat_map(|it| WalkDir::new(it).min_depth(1).max_depth(1).sort_by_file_name());
    let mut bundles = bundles.flatten().filter_map(|it| std::path::absolute(it.path()).ok());
    let Some(path) = bundles.find(|bundle| lv2::has_plugin(bundle, uri)) else {
        let folders = Vec::from_iter(folders.iter().map(|it| it.to_string_lossy())).join(":");
        bail!("no LV2 plugin has this URI in {folders} (set LV2_PATH to look elsewhere)");
    };
    Ok(Source { format: lv2::FORMAT, path: path.canonicalize()?, id: Some(uri.into()) })
}

fn search(folder: &Path) -> Result<Found> {
    let mut found = Found::default();
    let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let path = error.path().unwrap_or(folder).display();
                found.skipped.extend(error.io_error().map(|cause| format!("{path}: {cause}")));
                continue;
            }
        };
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
        if is_folder && is_bundle(path) {
            entries.skip_current_dir();
        } else if is_folder || !has_plugin_extension(path) {
            continue;
        }
        let path = path.canonicalize()?;
        match (identify(&path), named_format(&path)) {
            (Ok(source), _) => found.sources.push(source),
            // Plugins come with libraries, and LV2 has bundles of presets and of specifications.
            (Err(error), named)
                if error.is::<NoPlugin>() && named.is_none_or(|it| it == lv2::FORMAT) => {}
            // It meets the same error when it is played, which is then its verdict.
            (Err(_), Some(format)) => found.sources.push(Source { format, path, id: None }),
            (Err(error), None) => found.skipped.push(format!("{}: {error:#}", path.display())),
        }
    }
    // Errors come in the order of the file system.
    found.skipped.sort();
    if found.sources.is_empty() {
        let why = found.skipped.first().map(|it| format!(" ({it})")).unwrap_or_default();
        bail!("there is no CLAP, VST3, LV2, VST2 or LADSPA plugin in this folder{why}");
    }
    Ok(found)
}

/// An intact library or bundle that is not a plugin.
#[derive(Debug)]
struct NoPlugin(&'static str);

impl std::fmt::Display for NoPlugin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "it is not a plugin: {}", self.0)
    }
}

impl std::error::Error for NoPlugin {}

fn named_format(path: &Path) -> Option<Format> {
    path.extension()?.to_str()?.parse().ok()
}

fn identify(path: &Path) -> Result<Source> {
    let source = |format, path: &Path| Source { format, path: path.into(), id: None };
    if path.join(lv2::MANIFEST).is_file() {
        ensure!(!lv2::plugins_in(path)?.is_empty(), NoPlugin("its manifest.ttl lists none"));
        return Ok(source(lv2::FORMAT, path));
    }
    let formats = formats_of(&vst3::library_in(path)?)?;
    let format = named_format(path).filter(|it| formats.contains(it)).or(formats.first().copied());
    match format {
        Some(format) if format == lv2::FORMAT => {
            let bundle = path.parent().filter(|it| it.join(lv2::MANIFEST).is_file());
            identify(bundle.context("it is an LV2 library, but no manifest.ttl lies beside it")?)
        }
        Some(format) => Ok(source(format, path)),
        None => bail!(NoPlugin("it exports no entry point of CLAP, VST3, LV2, VST2 or LADSPA")),
    }
}

/// The formats whose entry points a library exports.
fn formats_of(library: &Path) -> Result<Vec<Format>> {
    ensure!(library.metadata()?.is_file(), "it is not a plugin: it is not a regular file");
    let file = ReadCache::new(File::open(library)?);
    let elf = object::File::parse(&file).ok();
    let elf =
        elf.context("it is not a plugin: it is not a Linux shared library, or it is damaged")?;
    ensure!(
        elf.architecture() == ARCHITECTURE,
        "it is built for {:?} processors",
        elf.architecture()
    );
    let exported =
        elf.dynamic_symbols().filter(|it| !it.is_undefined()).filter_map(|it| it.name().ok());
    let mut exported = std::collections::HashSet::<_>::from_iter(exported);
    if elf.section_by_name(".interp").is_some() {
        // In a program, this is not VST2's old entry point.
        exported.remove("main");
    }
    Ok(FORMATS.into_iter().filter(|it| it.symbols.iter().any(|it| exported.contains(it))).collect())
}
