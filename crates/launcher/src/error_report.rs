//! Prints a command's error, and names the characters in it that only look like ASCII.
//!
//! Text pasted from a paper or a web page brings such characters along. Every error repeats the
//! text that it refuses, so one look at the message serves all flags and all files.

use std::ops::RangeInclusive;
use std::process;

const MAX_NOTES: usize = 3;
/// Latin letters with accents, and the accents themselves, which nobody takes for ASCII.
const ACCENTED: [RangeInclusive<char>; 3] = ['À'..='Ö', 'Ø'..='ɏ', '\u{300}'..='\u{36f}'];

pub fn print(command: &str, error: &anyhow::Error) {
    let message = format!("{error:#}");
    eprintln!("{command}: {message}");
    for note in look_alike_notes(&message) {
        eprintln!("{command}: note: {note}");
    }
}

/// As `clap::Error::exit`, with the notes.
pub fn exit_with_usage_error(error: &clap::Error) -> ! {
    // As in clap, a closed output does not change the exit code.
    let _ = error.print();
    if error.use_stderr() {
        for note in look_alike_notes(&error.to_string()) {
            eprintln!("note: {note}");
        }
    }
    process::exit(error.exit_code())
}

fn look_alike_notes(message: &str) -> Vec<String> {
    // Microseconds may be written with either of these, so they are not what is wrong.
    let message = message.replace("µs", "us").replace("μs", "us");
    let symbols = message.chars().filter(|symbol| !symbol.is_alphabetic());
    // A word that is wholly in another script, such as a folder's name, is no mistake.
    let words = message.split(|symbol: char| !symbol.is_alphanumeric());
    let mixed_words = words.filter(|word| word.contains(|letter: char| letter.is_ascii()));
    let mut notes = Vec::new();
    for note in symbols
        .chain(mixed_words.flat_map(str::chars))
        .filter_map(describe)
    {
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}

fn describe(symbol: char) -> Option<String> {
    if symbol.is_ascii() || ACCENTED.iter().any(|range| range.contains(&symbol)) {
        return None;
    }
    let code = format!("U+{:04X}", u32::from(symbol));
    let ascii = deunicode::deunicode_char(symbol).unwrap_or_default().trim();
    Some(match symbol {
        char::REPLACEMENT_CHARACTER => format!("`{symbol}` stands for bytes that are not UTF-8"),
        _ if symbol.is_whitespace() => format!("the text has {code}, which is not the ASCII space"),
        _ if symbol.is_alphabetic() => format!("`{symbol}` is {code}, not an ASCII letter"),
        _ if ascii.is_empty() => format!("the text has {code}, which may be invisible"),
        _ if ascii.len() <= "...".len() => format!("`{symbol}` is {code}, not the ASCII `{ascii}`"),
        _ => format!("`{symbol}` is {code}, which is not ASCII"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_alike_is_named_with_its_code_point() {
        let cases = [
            ("`0−7` is no range", "`−` is U+2212, not the ASCII `-`"),
            ("`0–7`, `8–9`", "`–` is U+2013, not the ASCII `-`"),
            ("cannot run —np", "`—` is U+2014, not the ASCII `--`"),
            ("at `“1ms`", "`“` is U+201C, not the ASCII `\"`"),
            ("'４'", "`４` is U+FF14, not the ASCII `4`"),
            ("`4×4`", "`×` is U+00D7, not the ASCII `x`"),
            (
                "`1\u{a0}000`",
                "the text has U+00A0, which is not the ASCII space",
            ),
            (
                "`10\u{200b}us`",
                "the text has U+200B, which may be invisible",
            ),
            (
                "`10\u{feff}us`",
                "the text has U+FEFF, which may be invisible",
            ),
            ("no host `hоst1`", "`о` is U+043E, not an ASCII letter"),
            ("`10µBps`", "`µ` is U+00B5, not an ASCII letter"),
            (
                "`10\u{fffd}s`",
                "`\u{fffd}` stands for bytes that are not UTF-8",
            ),
        ];
        for (message, note) in cases {
            assert_eq!(look_alike_notes(message), [note]);
        }
    }

    #[test]
    fn other_languages_and_microseconds_get_no_note() {
        let message = "/home/иван/réseau/平台.xml: `-5µs` is negative";
        assert_eq!(look_alike_notes(message), [""; 0]);
    }
}
