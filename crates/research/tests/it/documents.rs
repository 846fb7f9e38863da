//! Files and folders, as people save them.

use research::{Body, Document};

use crate::fixture::{PNG, fails, read, text, write};

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_text_reads_the_same_however_it_was_saved() {
    let markdown = "# Größe\n\nCafé “au lait”\n";
    let html = "<!doctype html>\n<meta charset=utf-8><title>Größe</title>\n<h1>Größe</h1>\n<p>Café\n“au lait”\n";
    for source in [markdown, html] {
        let marked = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        for (form, bytes) in [
            ("UTF-8", source.into()),
            ("BOM and CRLF", marked.clone().into_bytes()),
            ("CR", source.replace('\n', "\r").into_bytes()),
            ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
            ("UTF-16LE without BOM", utf16(source, u16::to_le_bytes)),
            ("UTF-16BE without BOM", utf16(source, u16::to_be_bytes)),
            ("Windows-1252", encoding_rs::WINDOWS_1252.encode(source).0.into_owned()),
        ] {
            let document = read("notes", bytes).unwrap();
            assert_eq!(document.text().unwrap().trim_end(), markdown.trim_end(), "{form}");
            assert_eq!(document.title.as_deref(), Some("Größe"), "{form}");
        }
    }
}

#[test]
fn a_pages_own_charset_is_used_and_one_bad_byte_spoils_only_itself() {
    assert_eq!(text("a.html", b"<meta charset='windows-1251'><p>\xe4\xe0"), "да");
    assert_eq!(text("a.txt", b"\xc3\xa4\xc3\xb6 \xff"), "äö \u{fffd}");
}

#[test]
fn what_a_terminal_would_obey_or_a_person_not_see_is_dropped() {
    assert_eq!(text("log", "\x1b[1;31mred\x1b[0m\ta\u{200b}b\u{202e}c\u{e0041}\x07"), "red\tabc");
    assert_eq!(text("a.html", "<p>a&#27;[2Jb&#x202e;c"), "abc");
}

#[test]
fn an_image_is_known_by_its_content() {
    for (bytes, media_type) in [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF89a\x01\0", "image/gif"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "image/webp"),
    ] {
        assert_eq!(
            read("a.txt", bytes).unwrap().body,
            Body::Image { media_type: media_type.into(), bytes: bytes.into() }
        );
    }
    fails(read("a.png", [PNG, &vec![0; 4 << 20]].concat()), "too large");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    fails(Document::read(&pipe), "it is a pipe");
    fails(Document::read(folder.path()), "it is a folder");
    fails(Document::read(&folder.path().join("none")), "there is no such file");
    fails(read("empty.md", "\u{feff} \n"), "it is empty");
    fails(read("a.docx", b"PK\x03\x04\x14\0\x06\0\x08\0"), "convert it");
}

#[test]
fn a_folder_gives_its_texts_and_names_what_it_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    let outside = tempfile::tempdir().unwrap();
    let root = folder.path();
    assert!(Document::read_all(root).1[0].contains("holds no documents"));
    for path in ["b.md", "a/c.html", ".env", "node_modules/x/README.md", "site.css", "app.min.js"] {
        write(root, path, path);
    }
    write(root, "data.bin", [0, 1, 2, 3, 0, 0]);
    write(outside.path(), "private.md", "private");
    std::os::unix::fs::symlink(outside.path(), root.join("linked")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("private.md"), root.join("link.md")).unwrap();
    let (documents, notes) = Document::read_all(root);
    assert_eq!(documents.iter().filter_map(Document::text).collect::<Vec<_>>(), ["a/c.html", "b.md"]);
    assert!(matches!(&notes[..], [note] if note.contains("data.bin cannot be read")), "{notes:?}");
    assert_eq!(Document::read_all(&root.join("site.css")).0[0].text(), Some("site.css"));
}

#[test]
fn a_huge_folder_is_read_in_part() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..1001 {
        write(folder.path(), &format!("{number}.md"), "text");
    }
    let (documents, notes) = Document::read_all(folder.path());
    assert_eq!(documents.len(), 1000);
    assert!(notes[0].starts_with("stopped after 1000 documents"), "{notes:?}");
}
