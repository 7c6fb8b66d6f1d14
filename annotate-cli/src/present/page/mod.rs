//! The page: one file of HTML that needs no network. The template escapes all but the plots, which
//! hold none of the user's text. Whatever comes from a trace is cut, so that the page stays small.

pub(crate) mod plots;

use annotate_trace::text::{cut, for_terminal};
use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::table::Align;
use super::text::{Block, Text};

const MOST_BLOCKS: usize = 40;
const MOST_ROWS_OF_BLOCK: usize = 12;

/// The user's text, of which the page gets at most so many bytes.
#[derive(Default)]
pub(crate) struct Cut<const BYTES: usize>(pub(crate) String);

pub(crate) type Name = Cut<80>;
pub(crate) type Sentence = Cut<600>;

impl<const BYTES: usize> Serialize for Cut<BYTES> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let text = for_terminal(cut(&self.0, BYTES));
        let is_whole = self.0.len() <= BYTES && text.len() <= BYTES;
        out.serialize_str(&[cut(&text, BYTES), if is_whole { "" } else { "…" }].concat())
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Page {
    pub(crate) title: Sentence,
    pub(crate) about: Sentence,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<Sentence>,
    pub(crate) summary: Grid,
    pub(crate) tree: Grid,
    pub(crate) frames: Vec<Frame>,
    pub(crate) ranges: Vec<Figures>,
    pub(crate) counters: Vec<Figures>,
    pub(crate) samples: Option<Section>,
    pub(crate) slowest: Option<Section>,
    pub(crate) job: Option<Section>,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    /// The id of the section that shows more.
    pub(crate) section: &'static str,
    pub(crate) is_trouble: bool,
    pub(crate) text: Sentence,
}

/// A table that can be sorted and searched.
#[derive(Default, Serialize)]
pub(crate) struct Grid {
    /// Those of the numbers.
    pub(crate) headings: Vec<&'static str>,
    pub(crate) rows: Vec<GridRow>,
    pub(crate) left_out: usize,
}

#[derive(Serialize)]
pub(crate) struct GridRow {
    pub(crate) name: Name,
    pub(crate) domain: Cut<24>,
    pub(crate) depth: usize,
    /// Its total, in percent of the largest.
    pub(crate) percent: u8,
    /// Each as it is shown, and as it is sorted.
    pub(crate) numbers: Vec<(String, Option<u64>)>,
}

/// One of the flame graph's. Its place is in percent of the whole width.
#[derive(Serialize)]
pub(crate) struct Frame {
    pub(crate) name: Cut<48>,
    pub(crate) time: String,
    pub(crate) depth: usize,
    pub(crate) left: f64,
    pub(crate) width: f64,
    /// That of its domain, in degrees.
    pub(crate) hue: usize,
}

#[derive(Serialize)]
pub(crate) struct Figures {
    pub(crate) name: Name,
    pub(crate) about: Sentence,
    pub(crate) figures: Vec<Figure>,
}

#[derive(Serialize)]
pub(crate) struct Figure {
    pub(crate) caption: Sentence,
    pub(crate) plot: plots::Plot,
}

#[derive(Serialize)]
pub(crate) struct Section {
    pub(crate) lead: Sentence,
    pub(crate) figure: Option<Figure>,
    #[serde(serialize_with = "blocks")]
    pub(crate) text: Text,
}

fn blocks<S: Serializer>(text: &Text, out: S) -> Result<S::Ok, S::Error> {
    let cells = |row: &[String]| Vec::from_iter(row.iter().map(|it| Cut::<80>(it.clone())));
    let blocks = text.0.iter().filter_map(|block| match block {
        Block::Line { lead, rest, .. } => {
            Some(json!({"lead": Cut::<80>(lead.clone()), "rest": Cut::<600>(rest.clone())}))
        }
        Block::Gap => None,
        Block::Table(table) => Some(json!({
            "headings": cells(table.headings()),
            "is_text": Vec::from_iter(table.aligns.iter().map(|it| *it == Align::Left)),
            "rows": Vec::from_iter(table.body().take(MOST_ROWS_OF_BLOCK).map(cells)),
            "left_out": table.body().count().saturating_sub(MOST_ROWS_OF_BLOCK),
        })),
    });
    out.collect_seq(blocks.take(MOST_BLOCKS))
}

impl Page {
    pub(crate) fn html(&self) -> Result<String> {
        let mut templates = Environment::new();
        templates.add_global(
            "style",
            Value::from_safe_string(include_str!("style.css").to_owned()),
        );
        templates.add_global(
            "script",
            Value::from_safe_string(include_str!("script.js").to_owned()),
        );
        Ok(templates.render_named_str("page.html", include_str!("page.html"), Serde(self))? + "\n")
    }
}
