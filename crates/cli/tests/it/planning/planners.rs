//! Routing, and planners that each know one component.

use serde_json::{Value, json};
use testkit::{Project, Turn};

use crate::support::driver::{Driver, said};
use crate::support::roadmaps::{openings, role, subject, turns};
use crate::support::samples::edit;
use crate::support::scripted_roles::{finish, has_heard, planned, results, step, subflakes, team, tools};

fn is_of(request: &Value, component: &str) -> bool {
    role(request) == "architect" && has_heard(request, &format!("You can read only {component} ("))
}

fn ask(component: &str) -> Turn {
    Turn::call("ask_upstream", json!({"component": component, "request": "Export a farewell"}))
}

/// Each part is declared, and has one module. `uses` gives those that a part depends on.
fn parts(names: &[&str], uses: impl Fn(&str) -> Vec<String>) -> Project {
    let project = Project::unborn(&[]);
    let mut settings = String::new();
    for name in names {
        project.write(&format!("{name}/code.py"), format!("def of_{name}():\n    return 'the secret of {name}'\n"));
        let checks = ["cat ../*/code.py; grep -n return ../*/code.py; touch made.txt"];
        settings += &format!(
            "[[components]]\nname = {name:?}\npath = {name:?}\ndepends_on = {:?}\nchecks = {checks:?}\n",
            uses(name)
        );
    }
    project.write("devagent.toml", settings);
    project.commit("Start");
    project
}

#[test]
fn a_request_that_names_its_component_is_routed_before_any_call() {
    let model = team(|_| Some(finish(json!({"status": "blocked", "summary": "Nothing is broken."}))));
    let ran =
        subflakes().with(&model, &["run", "Fix the Python bindings in hello-py", "--check", "true", "--json"]).exits(3);
    let first = ran.lines().into_iter().find(|line| line["type"] == "routed" || line["type"] == "prompted").unwrap();
    assert_eq!((&first["components"], role(&model.requests()[0])), (&json!(["hello-py"]), "builder"));
}

#[test]
fn a_feature_that_needs_rust_is_planned_upstream_first_and_ends_proven() {
    let feature = |name, path, test: &str, shows| {
        json!({"name": name, "goal": format!("Add {name}"), "kind": "feature", "requirements": [1, 2],
               "files": [{"path": path, "why": "it is there"}], "tests": [{"name": test, "shows": shows}]})
    };
    let export = "#[no_mangle]\nunsafe extern \"C\" fn hello_bye(name: *const c_char) -> *mut c_char {\n    answer(crate::bye, name)\n}\n\n/// # Safety";
    let function = "pub fn bye(name: &str) -> String {\n    format!(\"Bye, {name}!\")\n}\n\n/// Greets somebody";
    let test =
        "use super::*;\n\n    #[test]\n    fn says_bye() {\n        assert_eq!(bye(\"Ada\"), \"Bye, Ada!\");\n    }";
    let model = team(move |request| {
        Some(match (role(request), turns(request)) {
            ("architect", 0) if is_of(request, "hello-py") => ask("hello-web").and(ask("hello-rs")),
            ("architect", _) if is_of(request, "hello-py") => {
                planned(&[feature("binding", "hello.py", "tests/test_hello.py::test_bye", json!([1]))])
            }
            ("architect", _) => planned(&[feature("export", "src/ffi.rs", "says_bye", json!([]))]),
            ("builder", 0) if subject(request) == "export" => edit("hello-rs/src/ffi.rs", "/// # Safety", export)
                .and(edit("hello-rs/src/lib.rs", "/// Greets somebody", function))
                .and(edit("hello-rs/src/lib.rs", "use super::*;", test)),
            ("builder", 0) => Turn::shell(
                "cd hello-py; printf 'def bye(name):\\n    return _call(\"hello_bye\", name)\\n' >>hello.py
                 printf 'def test_bye():\\n    assert hello.bye(\"Ada\") == \"Bye, Ada!\"\\n' >>tests/test_hello.py",
            ),
            _ => return None,
        })
    });
    let project = subflakes();
    let plan = project.with(&model, &["plan", "hello-py should say goodbye", "--yes", "--no-lint"]).exits(0);
    let plan = plan
        .says("hello-rs is asked: Export a farewell")
        .says("## Upstream first\n\n- hello-rs: Add export\n\n## 1. hello-rs.export");
    plan.says("## 2. hello-py.binding (feature in hello-py)").says("- `hello-rs/src/ffi.rs`: it is there");
    let answers = results(&model, "architect");
    assert!(
        answers[0].contains("only what your component uses directly: hello-rs")
            && answers[1].contains("- hello-rs: Add export")
    );
    assert!(!openings(&model, "writer")[0].contains("hello-rs/"));

    let result = project.with(&model, &["approve", "--json"]).ends(0, "proven").result();
    let tests: Vec<&Value> =
        result["requirements"].as_array().unwrap().iter().map(|requirement| &requirement["tests"]).collect();
    assert_eq!(tests, [&json!(["hello-py/tests/test_hello.py::test_bye"]), &json!([])]);
    assert_eq!((&result["score"]["files_changed"], &result["score"]["files_foreseen"]), (&json!(4), &json!(2)));
}

#[test]
fn a_planner_sees_no_code_of_another_component() {
    let project = parts(&["core", "shop"], |name| if name == "shop" { vec!["core".into()] } else { vec![] });
    project.sh("ln -s ../core/code.py shop/link.py; ln -s ../core shop/door; ln -s ../core/code.py shop/AGENTS.md");
    let absolute = project.path().join("core/code.py").display().to_string();
    let model = team(move |request| {
        let paths =
            ["../core/code.py", "core/code.py", "shop/../core/code.py", &absolute, "link.py", "shop/door/code.py"];
        let searches = [
            ("regex", "secret"),
            ("regex", ""),
            ("ranked", "secret of core"),
            ("definition", "of_core"),
            ("outline", "core/code.py"),
        ];
        let reads = paths.into_iter().flat_map(|path| [("read", path), ("search", path)]);
        let calls = reads.map(|(tool, path)| Turn::call(tool, json!({"path": path, "pattern": "secret"})));
        let calls = calls
            .chain(searches.map(|(mode, pattern)| Turn::call("search", json!({"mode": mode, "pattern": pattern}))));
        let last = [("check", ""), ("read", "made.txt"), ("shell", ""), ("read", "code.py")];
        let calls = calls.chain(last.map(|(tool, path)| Turn::call(tool, json!({"path": path}))));
        match turns(request) {
            0 if role(request) == "architect" => calls.reduce(Turn::and),
            _ => None,
        }
    });
    project.with(&model, &["plan", "change the shop component", "--yes"]).exits(0).says("`shop/ants.txt`");
    let last = model.requests().pop().unwrap();
    assert_eq!(tools(&last), ["read", "search", "check", "ask_upstream", "research", "finish"]);
    let seen = said(&last, "tool") + &said(&last, "user");
    assert!(!seen.contains("secret of core") && !seen.contains("def of_core"), "{seen}");
    let [.., checked, made, shell, own] = &results(&model, "architect")[..] else { panic!("too few results") };
    assert!(
        checked.contains("../core/code.py:2:    [code of another component]") && checked.contains("secret of shop"),
        "{checked}"
    );
    assert!(
        made.starts_with("There is no such file") && shell.starts_with("There is no tool") && own.contains("of_shop")
    );
}

#[test]
fn an_ambiguous_request_lists_the_candidates_and_their_planners_work_side_by_side() {
    let project = parts(&["left", "right"], |_| vec![]);
    let mut has_hung = false;
    let model = team(move |request| match role(request) {
        "architect" if has_heard(request, "The plan so far") => Some(planned(&[step("whole", &[1, 2])])),
        "architect" if is_of(request, "left") && !std::mem::replace(&mut has_hung, true) => Some(Turn::hang()),
        "architect" if is_of(request, "left") => Some(planned(&[step("ants", &[1])])),
        "architect" if is_of(request, "right") => Some(planned(&[])),
        _ => None,
    });
    project.with(&model, &["plan", "return another secret"]).exits(3).says("1. left\n  2. right");
    assert!(model.requests().is_empty());
    project.with(&model, &["answer", "1, 2"]).exits(3).says("routed to left, right");
    let mut child = project.command_with(&model, &["approve"]).spawn().unwrap();
    // The second planner is heard from while the first still waits for its reply.
    model.wait_for_requests(3);
    child.kill().and_then(|()| child.wait()).unwrap();
    project.with(&model, &["resume"]).exits(0).says("## 1. whole");
    let root = openings(&model, "architect").pop().unwrap();
    assert!(root.contains("left/ants.txt") && root.contains("no step meets R2"), "{root}");
}

#[test]
fn requests_upstream_go_only_so_deep() {
    let names = ["p1", "p2", "p3", "p4", "p5", "p6"];
    let project = parts(&names, |name| {
        names.iter().skip_while(|other| **other != name).skip(1).take(1).map(|other| (*other).into()).collect()
    });
    let model = team(move |request| {
        let at = names.iter().position(|name| is_of(request, name))?;
        let may_ask = turns(request) == 0 && tools(request).contains(&"ask_upstream");
        Some(if may_ask { ask(names[at + 1]) } else { planned(&[step("note", &[1, 2])]) })
    });
    let result = project.with(&model, &["plan", "change `p1`", "--yes", "--json"]).exits(0).result();
    let order: Vec<&Value> = result["plan"]["steps"].as_array().unwrap().iter().map(|step| &step["name"]).collect();
    assert_eq!(order, ["p4", "p3", "p2", "p1"]);
}

#[test]
fn a_prompt_does_not_grow_with_the_components_that_it_does_not_touch() {
    let requests = [5, 200].map(|count| {
        let names: Vec<String> = (0..count).map(|at| format!("part{at}")).collect();
        let uses = |name: &str| if name == "part0" { vec![] } else { vec!["part0".to_owned()] };
        let project = parts(&names.iter().map(String::as_str).collect::<Vec<_>>(), uses);
        let model = team(|_| None);
        project.with(&model, &["plan", "change `part1`", "--yes"]).exits(0);
        model.requests()
    });
    assert_eq!((requests[0].len(), &requests[0]), (2, &requests[1]));
}

#[test]
fn a_wrong_guess_is_mended_by_naming_the_component() {
    let project = parts(&["left", "right"], |_| vec![]);
    let model = team(|request| is_of(request, "left").then(|| planned(&[])));
    project.with(&model, &["plan", "rename of_left"]).exits(3).says("It will be planned in left.");
    project.with(&model, &["answer", "no, it belongs in `right`"]).exits(3).says("routed to left, right");
    project.with(&model, &["approve"]).exits(0).says("`right/ants.txt`");
}
