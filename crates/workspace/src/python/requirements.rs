//! Reads one Python requirement, such as `httpx[h2]>=0.27`.

/// Whether that version is one that a requirement such as `pytest>=7,<9` allows. New extras may need more packages.
pub(crate) fn allows(requirement: &str, version: &str) -> bool {
    let range = requirement.trim_start_matches(is_in_name);
    let parsed = range.parse::<pep440_rs::VersionSpecifiers>().ok().zip(version.parse().ok());
    parsed.is_some_and(|(range, version)| range.contains(&version))
}

/// The package, and the requirement without spaces or a comment.
pub(crate) fn specification(line: &str) -> Option<(String, String)> {
    Some((package(line)?, line.split('#').next()?.replace([' ', '\\'], "")))
}

/// The normalised name in a requirement. One with a marker may not apply here, and has none.
pub(crate) fn package(requirement: &str) -> Option<String> {
    let requirement = requirement.split('#').next()?.trim();
    let name = requirement.split(|character| !is_in_name(character)).next()?;
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !requirement.contains(';')
        && !requirement[name.len()..].starts_with(['+', ':', '/']);
    is_plain.then(|| name.to_ascii_lowercase().replace(['_', '.'], "-"))
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_requirement_allows_only_the_versions_that_it_clearly_names() {
        let allows = |requirement| super::allows(requirement, "8.1.0");
        assert_eq!(["a>=7,<9", "a~=8.0", "a==8.1", "a"].map(allows), [true; 4]);
        assert_eq!(["a>=9", "a==8.0", "a[h2]>=7", "a^8"].map(allows), [false; 4]);
    }

    #[test]
    fn only_plain_requirements_name_a_package() {
        let list = "# note\nPy_YAML>=6\n-r more.txt\nwin; os_name=='nt'\ngit+https://host.test/x\n./local\nhttpx[h2]";
        assert_eq!(list.lines().filter_map(super::package).collect::<Vec<_>>(), ["py-yaml", "httpx"]);
    }
}
