//! Each project has two things of one name, which only types tell apart.

use testkit::Project;

use crate::fixture::{Fixture, starts};

#[tokio::test]
async fn pyright_sees_the_virtual_environment_and_every_edit() {
    let shapes = "class Disc:\n    def area(self): return 3\nclass Square:\n    def area(self): return 4\n";
    let main =
        "from shapes import Square\nfrom vendor import tool\nprint('😀😀😀😀😀😀 area', Square().area(), tool)\n";
    let other = "\u{feff}import shapes\r\nshapes.Disc().area()\r\nshapes.Square().area()\r\n";
    let project =
        Project::new(&[("shapes.py", shapes), ("main.py", main), ("é #1%.py", other), (".gitignore", ".venv\n")]);
    project.sh(r#"/usr/bin/python3 -m venv --without-pip .venv; echo 'tool = 1' >"$(echo .venv/lib/*/site-packages)/vendor.py""#);
    let vendor = project.sh("echo .venv/lib/*/site-packages/vendor.py") + ":1";
    let before = project.fingerprint();
    let mut fixture = Fixture::with_real_servers(project).await;

    assert_eq!(fixture.references("shapes.py", 4, "area").await, "main.py:3, é #1%.py:3");
    assert_eq!(fixture.definitions("./main.py", 3, "Square.area").await, "shapes.py:4");
    assert_eq!(fixture.definitions("é #1%.py", 2, "area").await, "shapes.py:2");
    assert_eq!(fixture.definitions("main.py", 3, "tool").await, vendor);
    starts(&fixture.definitions("main.py", 3, "print").await, "/");
    assert_eq!(fixture.diagnostics("main.py").await, "");

    fixture.sh("sed -i '4s/area/size/' shapes.py").await;
    starts(&fixture.diagnostics("main.py").await, "3 error: Cannot access attribute \"area\"");
    fixture.sh("rm shapes.py; mkdir shapes; printf 'class Square:\\n    area = int\\n' >shapes/__init__.py").await;
    assert_eq!(fixture.definitions("main.py", 3, "area").await, "shapes/__init__.py:2");
    assert_eq!(fixture.project.fingerprint(), before);
}

#[tokio::test]
async fn rust_analyzer_follows_types_and_reports_what_the_compiler_does() {
    let shapes = "pub struct Disc;\npub struct Square;\nimpl Disc { pub fn area(&self) -> u8 { 3 } }\n\
                  impl Square { pub fn area(&self) -> u8 { 4 } }\n";
    let lib = "pub mod shapes;\npub fn a() -> u8 { /* 😀😀😀😀😀😀 */ shapes::Square.area() }\npub fn b() -> u8 { shapes::Disc.area() }\n";
    let project = Project::new(&[
        ("deep/down/Cargo.toml", "[package]\nname = 'shapes'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("deep/down/src/lib.rs", lib),
        ("deep/down/src/shapes.rs", shapes),
        (".gitignore", "target\n"),
    ]);
    let mut fixture = Fixture::with_real_servers(project).await;
    let lib_path = "deep/down/src/lib.rs";
    let shapes_path = "deep/down/src/shapes.rs";

    assert_eq!(fixture.definitions(lib_path, 2, "area").await, format!("{shapes_path}:4"));
    fixture.write(shapes_path, &format!("\n{shapes}"));
    assert_eq!(fixture.definitions(lib_path, 2, "area").await, format!("{shapes_path}:5"));
    assert_eq!(fixture.references(shapes_path, 4, "area").await, format!("{lib_path}:3"));

    fixture.write(lib_path, &format!("{lib}pub fn c(it: shapes::Disc) {{ drop(it); drop(it); }}\n"));
    starts(&fixture.diagnostics(lib_path).await, "4 error: use of moved value");
    fixture.write(lib_path, lib);
    fixture.write("deep/down/Cargo.lock", "[damaged");
    starts(&fixture.diagnostics(lib_path).await, "rust-analyzer could not answer: cargo check failed");
    fixture.sh("rm deep/down/Cargo.lock").await;
    assert_eq!(fixture.diagnostics(lib_path).await, "");
}

#[tokio::test]
async fn typescripts_server_sees_node_modules_and_files_that_nothing_imports() {
    let shapes = "export class Disc { area() { return 3 } }\nexport class Square { area() { return 4 } }\n";
    let main = "import { Square } from './shapes'\nimport { tool } from 'vendor'\n\
                export const it: number = '😀😀😀😀😀😀'.length + new Square().area() + tool\n";
    let loose = "import { Disc, Square } from '../src/shapes'\nnew Disc().area()\nnew Square().area()\n";
    let project = Project::new(&[
        ("tsconfig.json", r#"{"include": ["src"], "compilerOptions": {"lib": ["es5"]}}"#),
        ("src/shapes.ts", shapes),
        ("src/main.ts", main),
        ("scripts/loose.js", loose),
        ("node_modules/vendor/index.d.ts", "export const tool: number\n"),
        (".gitignore", "node_modules\n"),
    ]);
    let mut fixture = Fixture::with_real_servers(project).await;

    assert_eq!(fixture.definitions("src/main.ts", 3, "area").await, "src/shapes.ts:2");
    assert_eq!(fixture.definitions("src/main.ts", 3, "tool").await, "node_modules/vendor/index.d.ts:1");
    assert_eq!(fixture.diagnostics("src/main.ts").await, "");
    fixture.write("src/shapes.ts", &shapes.replace("return 4", "return '4'"));
    assert_eq!(fixture.diagnostics("src/main.ts").await, "3 error: Type 'string' is not assignable to type 'number'.");
    assert_eq!(fixture.references("src/shapes.ts", 2, "area").await, "scripts/loose.js:3, src/main.ts:3");
    fixture.write("src/main.ts", "\nlet = = 1\n");
    starts(&fixture.diagnostics("src/main.ts").await, "2 error: ");
}
