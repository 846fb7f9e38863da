//! Plans in JSON.

use fastrand::Rng;
use plan::{leaves, read};
use serde_json::json;

/// With each step on a line of its own, from the second on.
fn plan(steps: impl IntoIterator<Item = impl Into<String>>) -> String {
    let steps: Vec<String> = steps.into_iter().map(Into::into).collect();
    format!("{{\"goal\": \"g\", \"steps\": [\n{}\n]}}", steps.join(",\n"))
}

fn step(name: &str, after: &[&str]) -> String {
    json!({"name": name, "goal": "a goal", "after": after}).to_string()
}

fn numbered(number: usize, after: impl IntoIterator<Item = usize>) -> String {
    let after: Vec<_> = after.into_iter().map(|other| format!("s{other}")).collect();
    json!({"name": format!("s{number}"), "goal": "a goal", "after": after}).to_string()
}

#[test]
fn a_flaw_is_refused_with_its_line() {
    let raw = |text: &str| text.to_owned();
    let escaped = raw(r#"{"name": "caf\u00e9", "goal": "g"}"#);
    for (second, third, line, what) in [
        (step("b", &[]), step("a", &[]), 4, "the name a is repeated"),
        (step("café", &[]), escaped, 4, "the name café is repeated"),
        (step("b", &["z"]), step("c", &[]), 3, "b comes after z, an unknown name"),
        (step("b", &["b"]), step("c", &["b"]), 3, "in a cycle: b"),
        (step("b", &["a", "c"]), step("c", &["b"]), 3, "in a cycle: b, c"),
        (step("b", &[]), step("c.d", &[]), 4, "letters, digits, - or _"),
        (step("", &[]), step("c", &[]), 3, "1 to 100 letters"),
        (raw(r#"{"name": "b", "goal": " "}"#), step("c", &[]), 3, "the goal of b is empty"),
        (raw(r#"{"name": "b"}"#), step("c", &[]), 3, "missing field `goal`"),
        (raw(r#"{"name": "b", "goal": "g", "afer": []}"#), step("c", &[]), 3, "unknown field `afer`"),
        (raw(r#"{"name": "b", "goal": "g", "kind": "bug"}"#), step("c", &[]), 3, "expected one of `fix`"),
        (raw(r#"{"name": "b", "goal": "g", "checks": [""]}"#), step("c", &[]), 3, "a check of b is empty"),
        (
            format!("{{\"name\": \"b\", \"goal\": \"g\", \"steps\": [\n{}]}}", step("x", &["a"])),
            step("c", &[]),
            4,
            "unknown",
        ),
        (step("b", &[]), String::new(), 5, "trailing comma"),
    ] {
        let text = plan([step("a", &[]), second, third]);
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let error = read(text.as_bytes()).unwrap_err();
            assert!(error.line == line && error.what.contains(what), "{error:?} for {text}");
        }
    }
    assert_eq!(read(plan([""; 0]).as_bytes()).unwrap_err().what, "there are no steps");
}

#[test]
fn steps_are_put_after_those_they_wait_for_unless_there_is_a_cycle() {
    const STEPS: usize = 7;
    for seed in 0..1000 {
        let mut random = Rng::with_seed(seed);
        let waits = [(); STEPS].map(|()| (0..STEPS).filter(|_| random.u8(..9) == 0).collect::<Vec<_>>());
        let is_in_cycle = |step: usize| {
            let further = |reached: &Vec<usize>| Some(reached.iter().flat_map(|step| waits[*step].clone()).collect());
            std::iter::successors(Some(waits[step].clone()), further).take(STEPS).any(|reached| reached.contains(&step))
        };
        match read(plan((0..STEPS).map(|at| numbered(at, waits[at].clone()))).as_bytes()) {
            Err(error) => assert!(error.what.contains("cycle") && is_in_cycle(error.line - 2), "seed {seed}"),
            Ok(plan) => {
                let place =
                    |step: usize| plan.steps.iter().position(|planned| planned.name == format!("s{step}")).unwrap();
                assert!(
                    (0..STEPS).all(|step| waits[step].iter().all(|other| place(*other) < place(step))),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn ten_thousand_steps_are_taken_in_any_shape_and_no_more() {
    let backwards = plan((0..10_000).map(|at| numbered(at, (at < 9999).then_some(at + 1))));
    assert_eq!(read(backwards.as_bytes()).unwrap().steps[0].name, "s9999");

    let ring = plan((0..10_000).map(|at| numbered(at, [(at + 1) % 10_000])));
    assert!(read(ring.as_bytes()).unwrap_err().what.ends_with("s7 and 9992 more"));

    // Were each part to list all that its step waits for, this would be 25 million entries.
    let parts: Vec<_> = (0..4999).map(|at| numbered(at, [])).collect();
    let last = numbered(5000, 0..5000).replace('}', &format!(", \"steps\": [{}]}}", parts.join(",")));
    let wide = read(plan((0..5000).map(|at| numbered(at, [])).chain([last])).as_bytes()).unwrap();
    assert_eq!(leaves(&wide.steps).iter().map(|step| step.waits.len()).sum::<usize>(), 4999);

    let error = read(plan((0..10_001).map(|at| numbered(at, []))).as_bytes()).unwrap_err();
    assert_eq!((error.line, error.what.as_str()), (10_002, "there are more than 10,000 steps"));
}
