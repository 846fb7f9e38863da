//! Makes a function return at once with nothing, so that a test which checks its work must fail. Its text stays.

use syntax::{Body, InsertionPoint, Language};

use super::insertions::Insertions;

const JAVA_NUMBERS: &[&str] = &["byte", "short", "int", "long", "float", "double", "char"];
const C_NUMBERS: &[&str] = &["int", "long", "short", "char", "float", "double", "bool", "unsigned", "size_t"];
const RUST_DEFAULTS: &[&str] = &[
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128",
    "usize", "String", "Option", "Vec", "HashMap", "HashSet", "BTreeMap", "BTreeSet",
];

pub(crate) fn knock_out(file: &mut Insertions<'_>, body: &Body) {
    let language = file.language();
    let (always, nothing) = match language {
        Language::JavaScript => ("globalThis", "undefined"),
        _ => ("(globalThis as any)", "(undefined as any)"),
    };
    let returns = body.returns.first().map_or("", String::as_str);
    let statement = match language {
        Language::Python => "return".to_owned(),
        Language::JavaScript | Language::TypeScript | Language::Tsx => format!("if ({always}) return {nothing};"),
        Language::Go => {
            let zeros: Vec<String> = body.returns.iter().map(|kind| format!("*new({kind})")).collect();
            format!("if true {{ return {} }};", zeros.join(", "))
        }
        Language::Rust => format!("if true {{ {}; }}", rust(returns)),
        Language::Java => format!("if (true) {};", java(returns)),
        Language::C | Language::Cpp => format!("if (1) {};", c(returns)),
    };
    match &body.entry {
        InsertionPoint::Expression(range) => file.around(range, format!("({always} ? {nothing} : "), ")"),
        // The old body gets a block of its own, so that its declarations still come first.
        InsertionPoint::Declaration(_) => file.around(&body.range, format!("{{ {statement} "), " }"),
        point => file.before(point, &statement),
    }
}

/// Where there is no empty value to return, the function fails.
fn rust(returns: &str) -> &'static str {
    let name = returns.split('<').next().unwrap_or_default();
    match returns {
        "" | "()" => "return",
        "&str" | "&'static str" => "return \"\"",
        _ if RUST_DEFAULTS.contains(&name) => "return Default::default()",
        _ if name.ends_with("Result") && returns[name.len()..].starts_with("<()") => "return Ok(())",
        _ => "unimplemented!()",
    }
}

fn java(returns: &str) -> &'static str {
    match returns {
        "" | "void" => "return",
        "boolean" => "return false",
        _ if JAVA_NUMBERS.contains(&returns) => "return 0",
        _ => "return null",
    }
}

fn c(returns: &str) -> &'static str {
    match returns {
        "" | "void" => "return",
        _ if returns.ends_with('*') || returns.split(' ').all(|word| C_NUMBERS.contains(&word)) => "return 0",
        _ => "__builtin_trap()",
    }
}
