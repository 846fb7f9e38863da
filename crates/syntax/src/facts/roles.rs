//! What each kind of syntax node means to the index. The grammars agree on enough names to share one table.

use std::sync::OnceLock;

use super::SymbolKind;
use crate::language::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Other,
    Name,
    Branch,
    Call,
    Import,
    /// Rust's `a::b`, which reaches into another file with no import.
    Path,
    Attribute,
    Defines(SymbolKind),
    /// Rust's `impl`: it qualifies the names inside, and is no symbol itself.
    Extends,
    /// A function with no name. Its variables are local.
    Closure,
    /// A string, which has code inside only in braces.
    Text,
    /// Nothing below it matters.
    Opaque,
}

const BRANCHES: &str = "if_statement elif_clause if_expression conditional_expression ternary_expression if_clause \
    for_statement for_in_statement for_expression for_in_clause for_range_loop enhanced_for_statement while_statement \
    while_expression loop_expression do_statement except_clause catch_clause case_clause match_arm switch_case \
    switch_label case_statement expression_case type_case communication_case boolean_operator && ||";

/// The roles by the grammar's node ids, since comparing names at every node would double the time of a walk.
pub fn table(language: Language) -> &'static [Role] {
    static TABLES: [OnceLock<Vec<Role>>; Language::Cpp as usize + 1] = [const { OnceLock::new() }; _];
    TABLES[language as usize].get_or_init(|| {
        let grammar = language.grammar();
        let role = |id| match grammar.node_kind_for_id(id) {
            Some(kind) if grammar.node_kind_is_named(id) || matches!(kind, "&&" | "||") => role(language, kind),
            _ => Role::Other,
        };
        (0..=u16::MAX).take(grammar.node_kind_count()).map(role).collect()
    })
}

fn role(language: Language, kind: &str) -> Role {
    use SymbolKind::{Class, Enum, Function, Interface, Macro, Method, Module, Struct, Type, Variable};
    let is_script = matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx);
    Role::Defines(match kind {
        "function_definition"
        | "function_item"
        | "function_signature_item"
        | "function_declaration"
        | "generator_function_declaration" => Function,
        "method_declaration"
        | "method_definition"
        | "constructor_declaration"
        | "method_elem"
        | "method_signature"
        | "abstract_method_signature" => Method,
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "class_specifier"
        | "record_declaration" => Class,
        "struct_item" | "union_item" | "struct_specifier" | "union_specifier" => Struct,
        "enum_item" | "enum_declaration" | "enum_specifier" => Enum,
        "trait_item" | "interface_declaration" | "annotation_type_declaration" => Interface,
        "type_item"
        | "type_alias_declaration"
        | "type_spec"
        | "type_alias"
        | "type_definition"
        | "alias_declaration" => Type,
        "mod_item" | "namespace_definition" | "internal_module" => Module,
        "macro_definition" | "preproc_def" | "preproc_function_def" => Macro,
        "const_item" | "static_item" | "const_spec" | "var_spec" | "init_declarator" | "variable_declarator" => {
            Variable
        }
        "assignment" if language == Language::Python => Variable,
        "assignment_expression" | "pair" | "field_definition" | "public_field_definition" if is_script => Variable,
        "impl_item" => return Role::Extends,
        "arrow_function" | "function_expression" | "func_literal" | "lambda_expression" => return Role::Closure,
        "call"
        | "call_expression"
        | "new_expression"
        | "macro_invocation"
        | "method_invocation"
        | "object_creation_expression" => return Role::Call,
        "import_statement"
        | "import_from_statement"
        | "export_statement"
        | "import_spec"
        | "use_declaration"
        | "preproc_include" => return Role::Import,
        "import_declaration" if language == Language::Java => return Role::Import,
        "scoped_identifier" | "scoped_type_identifier" if language == Language::Rust => return Role::Path,
        "attribute_item" => return Role::Attribute,
        "string" => return Role::Text,
        "string_content" | "string_literal" | "line_comment" | "block_comment" => return Role::Opaque,
        "identifier"
        | "type_identifier"
        | "field_identifier"
        | "property_identifier"
        | "package_identifier"
        | "namespace_identifier"
        | "private_property_identifier"
        | "shorthand_property_identifier"
        | "shorthand_property_identifier_pattern"
        | "shorthand_field_identifier" => return Role::Name,
        _ if BRANCHES.split(' ').any(|branch| branch == kind) => return Role::Branch,
        _ => return Role::Other,
    })
}
