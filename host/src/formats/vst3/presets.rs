//! `.vstpreset` files, in a plugin's bundle and in the format's standard folders.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const HOME_FOLDER: &str = ".vst3/presets";
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/share/vst3/presets", "/usr/local/share/vst3/presets"];

/// The files for the class with this id in hexadecimal.
pub fn files(bundle: &Path, class: &str) -> Vec<PathBuf> {
    let home = std::env::home_dir().map(|it| it.join(HOME_FOLDER));
    let folders = [bundle.into()].into_iter().chain(SYSTEM_FOLDERS.map(PathBuf::from)).chain(home);
    let files = folders.flat_map(|it| WalkDir::new(it).sort_by_file_name()).flatten();
    let files = files
        .map(|it| it.into_path())
        .filter(|it| it.extension().is_some_and(|it| it == "vstpreset"));
    files
        .filter(|it| std::fs::read(it).is_ok_and(|bytes| component_state(&bytes, class).is_some()))
        .collect()
}

/// A preset starts with `VST3`, a version, its class and the offset of a list of chunks.
pub fn component_state<'a>(preset: &'a [u8], class: &str) -> Option<&'a [u8]> {
    let number = |bytes: &[u8], at: usize| {
        usize::try_from(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?)).ok()
    };
    let is_for_class =
        preset.strip_prefix(b"VST3")?.get(4..36)?.eq_ignore_ascii_case(class.as_bytes());
    let list = preset.get(number(preset, 40)?..)?.strip_prefix(b"List").filter(|_| is_for_class)?;
    // After their count, each chunk has a name, an offset and a size.
    let chunk =
        list.get(4..)?.as_chunks::<20>().0.iter().find(|chunk| chunk.starts_with(b"Comp"))?;
    preset.get(number(chunk, 4)?..)?.get(..number(chunk, 12)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_preset_of_the_class_gives_a_state() {
        let class = "0123456789ABCDEF".repeat(2);
        let [start, size, list] = [48u64, 5, 53].map(u64::to_le_bytes);
        let parts: [&[u8]; _] = [
            b"VST3\x01\0\0\0",
            class.as_bytes(),
            &list,
            b"state",
            b"List\x01\0\0\0Comp",
            &start,
            &size,
        ];
        let preset = parts.concat();
        assert_eq!(component_state(&preset, &class), Some(&b"state"[..]));
        assert_eq!(component_state(&preset, &"0".repeat(32)), None);
        for length in 0..preset.len() {
            assert_eq!(component_state(&preset[..length], &class), None);
        }
    }
}
