//! Roadmaps as people type them.

use fastrand::Rng;
use plan::{MAX_BYTES, MAX_GOAL_BYTES, leaves, read};
use protocol::PlanStep;

/// Each step's goal, with its parts in brackets.
fn outline(steps: &[PlanStep]) -> String {
    let show = |step: &PlanStep| match &step.steps[..] {
        [] => step.goal.clone(),
        parts => format!("{} [{}]", step.goal, outline(parts)),
    };
    steps.iter().map(show).collect::<Vec<_>>().join(" | ")
}

#[test]
fn items_are_told_from_what_stands_around_them() {
    for (text, steps) in [
        ("-A\n•\tB\n3)C\n[ ] D\n- []E", "A | B | C | D | E"),
        ("- A\n - B\n- C", "A | B | C"),
        ("  - A\n  - B", "A | B"),
        ("- [x] A\n  - [ ] B\n- [X] C\n- [ ] D", "D"),
        ("- A\n  - [x] B\n- C", "C"),
        ("- [ ] A\n  - so\n    - and so\n- [ ] B", "A\n- so\n  - and so | B"),
        (
            "- A that\n  Goes on\n\n  and on\n- B that\nwraps\nProse.\n\nmore prose",
            "A that\nGoes on\nand on | B that\nwraps",
        ),
        ("- A\n  ```\n  - no item\n    x\n  ```\n- B", "A\n```\n- no item\n  x\n``` | B"),
        ("```\n- code\n```\n<!--\n- hidden\n-->\n- A\n> - quoted", "A"),
        ("---\ntags:\n- x\n---\n- A\n\n---\n* * *\n- B\n-\n", "A | B"),
        ("**Bold** prose\n*leaning* prose\n-5 degrees\n--flag\n1.5 is out\n2.1 is too\n- A", "A"),
        ("- [x](link) A\n- [docs] B\n\n[x]: link", "[x](link) A | [docs] B"),
        ("1. A\n1.1 b\n1.2 [x] c\n1.3. d\n2. E\n   3.11 or later", "A [b | d] | E\n3.11 or later"),
        ("## One\n1.1 A\n1.2 B\n## Two\n2.1 C", "A | B | C"),
        ("- Show \u{fffd} no more", "Show \u{fffd} no more"),
    ] {
        assert_eq!(outline(&read(text.as_bytes()).unwrap().steps), steps, "{text:?}");
    }
}

#[test]
fn steps_run_in_order_and_ticking_one_renames_none() {
    let plan = read(b"# Shop\n- [ ] A\n- [x] B\n## Later\n- [ ] C").unwrap();
    let steps: Vec<_> = plan.steps.iter().map(|step| (step.name.as_str(), step.after.join(","))).collect();
    assert_eq!((plan.goal.as_str(), steps), ("Shop", vec![("1", String::new()), ("3", "1".into())]));
}

/// Writes the same random list twice: cleanly, and in someone's habits.
fn list(random: &mut Rng, depth: usize, habits: (&str, &str), clean: &mut String, typed: &mut String) {
    let (indent, check_box) = habits;
    for place in 1..=random.u8(1..4) {
        let goal = format!(
            "{} {}",
            random.choice(["Add `x`", "réparer 語", "*Fix* [a](b)", "404 page"]).unwrap(),
            random.u8(..)
        );
        let marks = ["-".into(), "*".into(), "+".into(), "•".into(), format!("{place}."), format!("{place})")];
        let [gap, end] = [[" ", "  ", "\t", "\u{a0}"], ["\n", " \n", "\n\n", "\n\t\n"]]
            .map(|choices| random.choice(choices).unwrap());
        *clean += &format!("{}- {goal}\n", "  ".repeat(depth));
        *typed += &format!("{}{}{gap}{check_box}{goal}{end}", indent.repeat(depth), random.choice(marks).unwrap());
        if depth < 3 && random.u8(..3) == 0 {
            list(random, depth + 1, habits, clean, typed);
        }
        if depth == 0 {
            *typed += random
                .choice(["", "", "## Next\n", "Some prose.\n", "\nand prose\n", "---\n", "<!-- x -->\n"])
                .unwrap();
        }
    }
}

#[test]
fn however_it_is_typed_and_saved_it_reads_as_the_clean_one() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let habits = (random.choice(["  ", "   ", "    ", "\t"]).unwrap(), random.choice(["", "[ ] ", "[] "]).unwrap());
        let mut clean = "# Shop\n".to_owned();
        let mut typed = "#Shop #\nSome prose first.\n".to_owned();
        list(&mut random, 0, habits, &mut clean, &mut typed);
        let saved = format!("\u{feff}{}", typed.replace('\n', random.choice(["\n", "\r\n", "\r"]).unwrap()));
        let bytes: Vec<u8> = match random.u8(..4) {
            0 => saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            1 => saved.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            2 => saved.as_bytes()[3..].to_vec(),
            _ => saved.into_bytes(),
        };
        let expected = read(clean.as_bytes()).unwrap();
        assert_eq!(outline(&expected.steps).matches(char::is_numeric).count(), clean.matches(char::is_numeric).count());
        assert_eq!(read(&bytes), Ok(expected), "{typed}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    let deep = (0..9).map(|depth| "  ".repeat(depth) + "- a\n").collect::<String>();
    let long = format!("- a\n- b\n  {}", "x".repeat(MAX_GOAL_BYTES));
    for (bytes, line, what) in [
        (&b""[..], 1, "no steps"),
        (b"# Title\nOnly prose.\n-\n", 1, "no steps"),
        (b"[{\"name\": \"a\"}]", 1, "no steps"),
        (b"- a\n```\n- b", 2, "never closed with ```"),
        (b"- a\n\n<!-- b\n- c", 3, "never closed with -->"),
        (b"- a\n- caf\xe9", 2, "UTF-8"),
        (b"-\0 \0a\0", 1, "UTF-8"),
        (b"- a\n\x1b[32m- b", 2, "colour code"),
        (deep.as_bytes(), 9, "nested more than 8"),
        (long.as_bytes(), 2, "over 64 KiB"),
        (format!("# T\n{}", "- a\n".repeat(10_001)).as_bytes(), 10_002, "more than 10,000"),
        (&vec![b'\n'; MAX_BYTES + 1], 1, "over 16 MiB"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.line == line && error.what.contains(what), "{error:?}, not {what} in line {line}");
    }
}

#[test]
fn ten_thousand_steps_are_taken() {
    assert_eq!(leaves(&read("1. a step\n".repeat(10_000).as_bytes()).unwrap().steps)[9999].name, "10000");
}

#[test]
fn no_jumble_makes_it_panic_or_gives_an_empty_step() {
    let pieces: Vec<_> =
        "-|*|1|.|1.1 |)|[|]|[x]|[ ] | |  |\t|\n|\n|\n- |\r|#|```|<!--|-->|---|:|é|A|\u{200b}".split('|').collect();
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.u8(..30)).map(|_| *random.choice(&pieces).unwrap()).collect();
        match read(text.as_bytes()) {
            Ok(plan) => {
                assert!(leaves(&plan.steps).iter().all(|step| !step.goal.text.is_empty()), "{text:?}");
            }
            Err(error) => assert!((1..=text.split(['\n', '\r']).count()).contains(&error.line), "{text:?}"),
        }
    }
}
