//! Letting go of the program's own pages between cycles.

use rustix::mm::{Advice, madvise};

/// Takes the binary's code and constants out of the resident set. The kernel maps many pages around
/// each one that is used, so a cycle leaves most of the file there. They come back from the page
/// cache as they are needed.
pub(super) fn unmap_code() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mappings: Vec<_> = maps.lines().filter_map(Mapping::parse).collect();
    let here = unmap_code as fn() as usize;
    let Some(code) = mappings.iter().find(|each| (each.start..each.end).contains(&here)) else {
        return;
    };
    let ours = |each: &&Mapping<'_>| each.file == code.file && code.file.1 != "0";
    // A read-only part after the last code holds relocated addresses, which are not in the file.
    let to_last_code = mappings.iter().filter(ours).rev().skip_while(|each| each.access != "r-xp");
    for each in to_last_code.filter(|each| matches!(each.access, "r-xp" | "r--p")) {
        // SAFETY: nothing has written to these pages, so reading them again gives the same bytes.
        let _ =
            unsafe { madvise(each.start as *mut _, each.end - each.start, Advice::LinuxDontNeed) };
    }
}

struct Mapping<'a> {
    start: usize,
    end: usize,
    access: &'a str,
    /// Its device and inode.
    file: (&'a str, &'a str),
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let hex = |digits| usize::from_str_radix(digits, 16).ok();
        let mut fields = line.split_whitespace();
        let ((start, end), access) = (fields.next()?.split_once('-')?, fields.next()?);
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            access,
            file: (fields.nth(1)?, fields.next()?),
        })
    }
}
