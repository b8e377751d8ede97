//! A benchmark's output as lines of words, without what a launcher adds.

use smpi_coordinator::network::Source;

use crate::results::{Place, Result};

pub struct Line {
    pub place: Place,
    /// In lower case.
    pub words: Vec<String>,
    /// The file ends in this line.
    is_unfinished: bool,
}

/// Drops a tag such as `[1,0]<stdout>:` of Open MPI, `[0]` of Hydra or `0:` of Slurm.
fn without_tag(line: &str) -> &str {
    let line = line.trim_start();
    let tagged = line.split_once("<stdout>:").or_else(|| {
        let by_hydra = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        (by_hydra.or(line.split_once(':'))).filter(|(rank, _)| rank.parse::<u32>().is_ok())
    });
    tagged.map_or(line, |(_, rest)| rest)
}

pub fn lines(source: &Source) -> Vec<Line> {
    let line = |(index, text): (usize, &str)| Line {
        place: Place {
            file: source.name.clone(),
            line: index + 1,
        },
        words: (without_tag(text).split_whitespace().map(str::to_lowercase)).collect(),
        is_unfinished: !text.ends_with('\n'),
    };
    let plain = anstream::adapter::strip_str(&source.text).to_string();
    let plain = plain.replace("\r\n", "\n").replace('\r', "\n");
    let all = plain.split_inclusive('\n').enumerate().map(line);
    all.filter(|line| !line.words.is_empty()).collect()
}

impl Line {
    /// The text of a line that starts with `#`, with single spaces.
    pub fn comment(&self) -> Option<String> {
        let text = self.words[0]
            .starts_with('#')
            .then(|| self.words.join(" "))?;
        Some(text.trim_start_matches(['#', ' ']).into())
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    /// Without a comment at its end.
    fn cells(&self) -> &[String] {
        let end = self.words.iter().position(|word| word.starts_with('#'));
        &self.words[..end.unwrap_or(self.words.len())]
    }
}

/// A size, and the numbers after it.
pub struct Row<'a> {
    pub bytes: u64,
    pub numbers: Vec<f64>,
    pub line: &'a Line,
}

/// The rows among these lines, each with at least so many columns. Other lines are a launcher's.
pub fn rows(lines: &[Line], columns: usize) -> Result<Vec<Row<'_>>> {
    const MAX_ROWS: usize = 10_000;
    const MAX_BYTES: u64 = 1 << 40;
    let mut rows: Vec<Row> = Vec::new();
    for line in lines {
        let cells = line.cells();
        let Some(Ok(bytes)) = cells.first().map(|size| size.parse()) else {
            continue;
        };
        let previous = rows.last().map(|row| row.line.cells());
        let width = previous.map_or(columns, <[_]>::len);
        let number = |word: &String| {
            word.parse()
                .ok()
                .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        };
        // OSU may add a column that says whether the data was right.
        let values = cells[1..].iter().filter(|word| *word != "pass");
        let decimals = |cells: &[String]| {
            cells
                .last()?
                .split_once('.')
                .map(|(_, digits)| digits.len())
        };
        let cause = match values.clone().find(|word| number(word).is_none()) {
            // IMB says so where it skips a size.
            Some(word) if word.starts_with("out-of-mem") || word.starts_with("time-out") => {
                continue;
            }
            Some(word) if word == "fail" => "the benchmark's own validation failed".into(),
            Some(_)
                if cells.len() > width
                    || cells[1..]
                        .iter()
                        .all(|word| word.starts_with(char::is_alphabetic))
                        && cells.len() > 2 =>
            {
                continue;
            }
            Some(word) => format!("`{word}` is not a measurement"),
            None if cells.len() < width => format!(
                "this row is cut short: it has {} of {width} columns",
                cells.len()
            ),
            None if line.is_unfinished
                && previous.is_some_and(|row| decimals(cells) < decimals(row)) =>
            {
                "the file is cut short in the middle of a number".into()
            }
            None if rows.last().is_some_and(|row| row.bytes >= bytes) => {
                "the sizes stop rising here, as if two runs were mixed".into()
            }
            None if rows.len() == MAX_ROWS => format!("a table may have at most {MAX_ROWS} rows"),
            None if bytes > MAX_BYTES => "a message may have at most 1 TiB".into(),
            None => {
                let numbers = values.filter_map(number).collect();
                rows.push(Row {
                    bytes,
                    numbers,
                    line,
                });
                continue;
            }
        };
        return Err(line.place.error(cause));
    }
    match rows.iter().find(|row| row.numbers.len() + 1 < columns) {
        Some(row) => Err(row.line.place.error("this row lacks a number")),
        None => Ok(rows),
    }
}
