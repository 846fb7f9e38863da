//! Specs as people edit them.

use fastrand::Rng;
use plan::spec::Spec;

const CLEAN: &str = "# History\n\nA page.\n\n## Requirements\n\n- R1. Use Python 3.12\n- R2. List 20 runs a page\n\n## Assumptions\n\n- None\n";

#[test]
fn a_spec_as_people_type_it_reads_like_a_clean_one() {
    let lists = [
        "1. Use Python 3.12\n2) List 20 runs a page",
        "* Use Python 3.12\n\n+ List 20 runs\n  a page",
        "It must:\n\n- [ ] **R7:** Use Python 3.12\n- [x] R3. List 20 runs\na page",
        "R1. Use Python 3.12\n<!-- later:\n- search -->\nR2: List 20 runs a page\n- \n\n---",
        "Use Python 3.12\nList 20 runs a page",
    ];
    for (list, heading) in lists.iter().flat_map(|list| {
        ["## Requirements", "## requirements:", "## Functional requirements", "\nRequirements\n---"]
            .map(|heading| (list, heading))
    }) {
        let text = format!("\u{feff}# History\n\nA page.  \n{heading}\n{list}\n## Assumptions\n\n- None")
            .replace('\n', "\r\n");
        assert_eq!(Spec::read(&text).unwrap().markdown(), CLEAN, "{text}");
    }
}

#[test]
fn a_requirement_keeps_its_own_numbers_and_its_subheading() {
    let spec =
        Spec::read("## Requirements\n- R1. 404: show a page\n- R2. - 5 is negative\n### Admins\n- See all").unwrap();
    assert_eq!(spec.requirements, ["404: show a page", "- 5 is negative", "Admins: See all"]);
}

#[test]
fn a_spec_without_requirements_or_with_too_many_is_refused() {
    assert!(Spec::read("# Title\n```\n## Requirements\n- quoted\n```").unwrap_err().contains("no list"));
    assert!(Spec::read(&format!("## Requirements\n{}", "- one\n".repeat(61))).unwrap_err().contains("over 60"));
    assert!(Spec::read(&"x".repeat(70_000)).unwrap_err().contains("64 KiB"));
}

#[test]
fn whatever_a_model_writes_its_requirements_come_back_word_for_word() {
    let pieces =
        ["# T", "## Requirements", "- item", "```", "2. x", "words", "", "  indented", "### Sub", "é:", "Requirements"];
    let sentences =
        ["3.12 is the version", "Keep `## Requirements` as text", "- 5 is negative", "R2D2 beeps", "It ends with:"];
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let overview = (0..random.u8(..8)).map(|_| random.choice(pieces).unwrap()).collect::<Vec<_>>().join("\n");
        let requirements: Vec<String> =
            (0..random.u8(1..5)).map(|_| random.choice(sentences).unwrap().into()).collect();
        let spec = Spec::compose("Title", &overview, &requirements, &requirements);
        assert!(requirements.iter().zip(&spec.requirements).all(|(given, kept)| given.ends_with(kept)), "seed {seed}");
        assert_eq!(Spec::read(&spec.markdown()).unwrap().requirements, spec.requirements, "seed {seed}");
    }
}
