//! A probe is a statement that makes a folder when it first runs. It needs no tool, so it works under any runner,
//! through any build, and in the programs that tests start.

use syntax::{InsertionPoint, Language};

use crate::evidence::insertions::Insertions;

/// Python's probe keeps what it needs in its defaults, as tests patch `os`, and modules may shadow the builtins.
const PYTHON: &str = r#"
def _devagent_ran(mark, seen=set(), mkdir=__import__("posix").mkdir, refused=OSError):
    if mark not in seen:
        seen.add(mark)
        try:
            mkdir(mark)
        except refused:
            pass
"#;

/// The folders that one file's probes make, as commands see them.
pub(super) struct Marks {
    /// Sets apart the names that this file is given from those of other files.
    pub number: usize,
    pub loaded: String,
    /// There is one for each point.
    pub ran: Vec<String>,
}

pub(super) fn add(file: &mut Insertions<'_>, points: &[InsertionPoint], marks: &Marks) {
    let language = file.language();
    define(file, marks);
    let end = if language == Language::Python { "" } else { ";" };
    for (index, point) in points.iter().enumerate() {
        let probe = probe(language, marks, index);
        match point {
            InsertionPoint::Expression(range) if language == Language::Python => {
                file.around(range, format!("({probe} or ("), "))");
            }
            InsertionPoint::Expression(range) => file.around(range, format!("({probe}, "), ")"),
            InsertionPoint::Declaration(at) => {
                let name = format!("devagent_{}_{index}", marks.number);
                file.statement(*at, &format!("int {name} __attribute__((unused)) = {probe};"));
            }
            InsertionPoint::Statement(_) | InsertionPoint::Branch(_)
                if matches!(language, Language::C | Language::Cpp) =>
            {
                file.before(point, &format!("(void) {probe};"));
            }
            InsertionPoint::Statement(_) | InsertionPoint::Branch(_) => file.before(point, &format!("{probe}{end}")),
        }
    }
}

fn probe(language: Language, Marks { number, ran, .. }: &Marks, index: usize) -> String {
    let ran = &ran[index];
    match language {
        Language::Python => format!("_devagent_ran({ran:?})"),
        Language::JavaScript | Language::TypeScript | Language::Tsx => script_probe(language, ran),
        Language::Go => format!("devagentRan{number}({index}, {ran:?})"),
        // A crate without the standard library still has it at hand when it is built for its tests.
        Language::Rust => format!(
            "{{ extern crate std as devagent_std; \
             static SEEN: devagent_std::sync::Once = devagent_std::sync::Once::new(); \
             SEEN.call_once(|| {{ let _ = devagent_std::fs::create_dir({ran:?}).is_ok(); }}); }}"
        ),
        Language::Java => format!(
            "if (System.getProperties().putIfAbsent(\"devagent.{number}.{index}\", \"\") == null) new java.io.File({ran:?}).mkdir()"
        ),
        Language::C | Language::Cpp => format!("devagent_ran_{number}({index}, {ran:?})"),
    }
}

/// The runner's hook gives every Node process `devagentRan`. Jest hides the other globals from a test.
fn script_probe(language: Language, mark: &str) -> String {
    let process = if language == Language::JavaScript { "globalThis.process" } else { "(globalThis as any).process" };
    format!("void ({process} && {process}.devagentRan && {process}.devagentRan({mark:?}))")
}

fn define(file: &mut Insertions<'_>, Marks { number, loaded, ran }: &Marks) {
    let language = file.language();
    // C has no empty arrays.
    let count = ran.len().max(1);
    match language {
        Language::Python => file.prelude(format!("{PYTHON}_devagent_ran({loaded:?})\n")),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            file.prelude(format!("\n/* eslint-disable */\n{};\n", script_probe(language, loaded)));
        }
        Language::Go => {
            file.prelude("; import devagentOs \"os\"; import devagentSync \"sync\"".into());
            file.append(format!(
                "\nvar devagentSeen{number} [{count}]devagentSync.Once\n\
                 func devagentRan{number}(point int, mark string) {{ \
                 devagentSeen{number}[point].Do(func() {{ _ = devagentOs.Mkdir(mark, 0700) }}) }}\n"
            ));
        }
        Language::C | Language::Cpp => {
            let prelude = include_str!("probe.h").replace("NUMBER", &number.to_string());
            file.prelude(prelude.replace("COUNT", &count.to_string()));
        }
        Language::Rust | Language::Java => {}
    }
}
