//! Which commands a script runs, as the allow and deny rules need to know.

use syntax::shell::parse;

#[test]
fn every_command_is_found_and_only_bare_words_are_plain() {
    for (text, commands, is_plain) in [
        ("ls -l 'a b' \"c\"", "ls,-l,a b,c", true),
        ("cd sub && git push | cat; (touch m) # rm x", "cd,sub git,push cat touch,m", true),
        ("g'i't pu\\\nsh 2>&1", "git,push", true),
        ("ls $(touch m)", "ls,$(touch m) touch,m", false),
        ("ls \"`pwd`\"", "ls,`pwd` pwd", false),
        ("ls $HOME", "ls,$HOME", false),
        ("ls > m", "ls", false),
        ("PATH=. ls", "ls", false),
        ("for x in a; do git push; done", "git,push", false),
        ("ls() { touch m; }; ls", "touch,m ls", false),
    ] {
        let script = parse(text).unwrap();
        let found: Vec<_> = script.commands.iter().map(|words| words.join(",")).collect();
        assert_eq!((found.join(" ").as_str(), script.is_plain), (commands, is_plain), "{text}");
    }
}

#[test]
fn a_broken_or_huge_script_is_not_guessed_at() {
    for text in ["ls 'a", "ls $(", "ls &&", &"ls;".repeat(100_000)] {
        assert_eq!(parse(text), None, "{text:.20}");
    }
}
