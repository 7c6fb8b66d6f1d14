//! Answers for someone else: the page, Markdown and folded stacks.

use annotate_tests::Program;
use annotate_trace::model::FieldValue;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::filters::requests;
use crate::folder::Folder;
use crate::timeline::{Timeline, service};

const MS: u64 = 1_000_000;

const HOSTILE: [&str; 7] = [
    "</td></script><script>document.title='owned'</script>",
    "\"><img src=x onerror=\"document.title='owned'\">",
    "![x](http://example.invalid/x) [y](y) <b>@ann #12 www.example.invalid",
    "a|b\\|c `d` ``e *f* _g_ ~~h~~ &amp; $i$",
    "{{ 7 * 7 }} {% raw %}",
    "# a;b\n- c\u{1b}[31m 5",
    "1. first",
];

/// Each of those is a name, a domain, a field, its value and a counter. One call is slow.
fn hostile() -> Folder {
    let mut timeline = Timeline::of(HOSTILE[1], 7);
    for (at, text) in (0..).zip(HOSTILE.iter().cycle().take(70)) {
        let (name, start) = (format!("{}:{text}", text.replace(':', "")), at * 100 * MS);
        let call = timeline.call(0, &name, start, start + if at == 0 { 90 * MS } else { MS });
        call.field(text, FieldValue::Text(text))
            .field("key", FieldValue::Text(text));
        timeline.sample(text, start, 1.0);
    }
    Folder::with("trace", timeline.bytes("pftrace"))
}

fn page_of(folder: &Folder, source: &str) -> String {
    folder.run(&format!("convert {source} -o page.html"));
    folder.read("page.html")
}

#[test]
fn markdown_has_tables_and_no_markup_of_the_users() {
    let folder = hostile();
    for words in [
        "report",
        "report --tree",
        "report --by field:key",
        "report --every 1s",
        "report --by thread",
        "slowest * -n 70",
        "stacks --to 1ns",
        "diff trace",
    ] {
        let answer = folder
            .run(&format!("{words} trace --format markdown"))
            .stdout;
        let (mut code, mut tables) = (Vec::new(), 0);
        for event in Parser::new_ext(
            &answer,
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
        ) {
            match event {
                Event::Code(text) => code.push(text.replace('\u{200b}', "")),
                Event::Start(Tag::Table(_)) => tables += 1,
                Event::Start(
                    Tag::Paragraph | Tag::Strong | Tag::TableHead | Tag::TableRow | Tag::TableCell,
                )
                | Event::End(_) => {}
                Event::Text(text) => assert!(
                    !["@ann", "#12", "www.", "://"]
                        .iter()
                        .any(|it| text.contains(it)),
                    "{text}"
                ),
                other => panic!("{other:?} in {answer}"),
            }
        }
        assert!(tables > 0, "{answer}");
        if words == "report" {
            assert!(
                HOSTILE[..5]
                    .iter()
                    .all(|it| code.contains(&(*it).to_owned())),
                "{code:?}"
            );
        }
    }
}

#[test]
fn folded_stacks_have_a_line_for_each_path() {
    let folder = Folder::with("trace", requests().bytes("json"));
    folder.answer("convert trace -o out.folded --inside work");
    assert_eq!(folder.read("out.folded"), "work 36000\nwork;lookup 4000\n");
    let folder = hostile();
    folder.answer("convert trace -o out.folded");
    let lines = folder.read("out.folded");
    assert_eq!(lines.lines().count(), HOSTILE.len());
    assert!(
        !lines.contains([';', '\u{1b}']) && !lines.contains("\n#"),
        "{lines}"
    );
}

#[test]
fn the_page_opens_with_its_findings() {
    let page = page_of(
        &Folder::with("trace", service(30, 21).bytes("json")),
        "trace",
    );
    let finding = "The slowest call of handle (request=21) took 5.00 ms, 5.0 times the median. It lost 4.00 ms in generate &gt; multiply.";
    assert!(page.find(finding).unwrap() < page.find("<table").unwrap());
    let empty = page_of(
        &Folder::with("trace", Timeline::new().bytes("pftrace")),
        "trace",
    );
    assert!(empty.contains("No ranges were recorded.") && !empty.contains("<table"));
}

#[test]
fn the_page_stays_under_two_megabytes_whatever_the_ranks_and_names() {
    let folder = Folder::new();
    for rank in 0..90 {
        let mut timeline = Timeline::of_rank(rank);
        let long = |at: u64| format!("{0}:{at}{0}", "\"".repeat(200));
        for step in 0..70 {
            let (at, work) = (
                step * 100 * MS,
                if rank == 7 { 90 } else { 10 } * MS + (rank * 7 + step * 13) % 17 * 10_000,
            );
            timeline
                .call(0, &long(0), at, at + work)
                .field(&long(1), FieldValue::Text(&long(2)));
            timeline.call(0, "barrier", at + work, at + 99 * MS);
        }
        for at in (1..900).filter(|_| rank == 0) {
            timeline.call(1, &long(at), at * 1000 * MS, (at + 1) * 1000 * MS);
        }
        folder.write(&format!("job/{rank}"), timeline.bytes("pftrace"));
    }
    let page = page_of(&folder, "job");
    assert!(page.contains("rank 7 is behind") && page.contains("(down) and call (across)"));
    assert!(
        (1_000_000..2_000_000).contains(&page.len()),
        "{}",
        page.len()
    );
}

/// What `script` returns in the page, on a phone's screen and with no network.
fn in_browser(folder: &Folder, script: &str) -> Value {
    let probe = format!(
        "<script>const all = (it) => [...document.querySelectorAll(it)];
        const names = (id) => all(`#${{id}} tbody tr`).filter((it) => !it.hidden).map((it) => it.cells[0].textContent);
        const result = (() => {{ {script} }})();
        document.body.textContent = `RESULT${{encodeURIComponent(JSON.stringify(result))}}RESULT`;</script>"
    );
    folder.write("probe.html", page_of(folder, "trace") + &probe);
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --host-resolver-rules=MAP\t*\t~NOTFOUND --window-size=500,800 --user-data-dir=profile --dump-dom";
    // SAFETY: it takes no arguments.
    let is_root = unsafe { libc::geteuid() } == 0;
    let chromium = Program::tool("chromium")
        .args(flags.split(' ').map(|it| it.replace('\t', " ")))
        .args(is_root.then_some("--no-sandbox"));
    let dom = chromium
        .arg(folder.join("probe.html"))
        .current_dir(folder.path())
        .run()
        .stdout;
    let result = dom.split("RESULT").nth(1).expect("the script has run");
    let mut pieces = result.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap());
    pieces.for_each(|it| {
        bytes.extend(
            [u8::from_str_radix(&it[..2], 16).unwrap()]
                .into_iter()
                .chain(it[2..].bytes()),
        )
    });
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
#[ignore = "needs Chromium: run scripts/real-tools"]
fn in_a_browser_the_page_is_sorted_searched_and_zoomed_and_fits_a_phone() {
    let script = "
        const press = (key) => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
        const heading = (id, name) => all(`#${id} th button`).find((it) => it.textContent === name);
        heading('summary', 'self').click();
        const bySelf = names('summary');
        heading('tree', 'name').click();
        const byName = names('tree');
        press('/');
        document.activeElement.value = 'MULTI';
        document.activeElement.dispatchEvent(new Event('input'));
        const found = names('tree');
        press('Escape');
        const frame = all('#frames button').find((it) => it.textContent === 'lookup');
        frame.click();
        const isZoomed = frame.offsetWidth === frame.parentElement.offsetWidth;
        const { scrollWidth, clientWidth } = document.documentElement;
        return [bySelf[0], byName, found, names('tree').length, isZoomed, scrollWidth <= clientWidth, performance.getEntriesByType('resource')];";
    let by_name = ["handle", "generate", "multiply", "lookup", "parse"];
    let expected = json!(["multiply", by_name, by_name[..3], 5, true, true, []]);
    assert_eq!(
        in_browser(
            &Folder::with("trace", service(30, 21).bytes("json")),
            script
        ),
        expected
    );
}

#[test]
#[ignore = "needs Chromium: run scripts/real-tools"]
fn in_a_browser_hostile_names_stay_text() {
    let script =
        "return [document.title, all('script').length, all('img, b').length, names('summary')];";
    let found = in_browser(&hostile(), script);
    assert_eq!(
        [&found[0], &found[1], &found[2]],
        [&json!("trace"), &json!(2), &json!(0)]
    );
    assert!(
        HOSTILE[..5]
            .iter()
            .all(|it| found[3].as_array().unwrap().contains(&json!(it))),
        "{found}"
    );
}
