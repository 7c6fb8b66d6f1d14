//! On seeded traces, every filter and grouping gives what DuckDB works out from the CSV of all ranges.

use annotate_tests::{Program, repository};
use annotate_trace::model::FieldValue;
use annotate_trace::usage::Outcome;
use fastrand::Rng;

use crate::filters::number;
use crate::folder::{FORMATS, Folder};
use crate::timeline::Timeline;

/// `r` has each range with its inherited fields, and whether it is under `b`.
const RANGES: &str = "
    create table raw as select *, row_number() over () as n from read_csv('all.csv', types = {'fields': 'json', 'outcome': 'text'});
    create table linked as select c.*, p.n as above from raw c left join raw p on p.process = c.process and if(c.parent is null,
        p.thread = c.thread and p.depth = c.depth - 1 and c.start_ns between p.start_ns and p.start_ns + p.duration_ns,
        p.id = c.parent);
    create table r as with recursive down as (
        select *, fields->>'tenant' as tenant, (fields->>'tokens')::int as tokens, name = 'b' as inside from linked where above is null
        union all
        select c.*, coalesce(c.fields->>'tenant', p.tenant), coalesce((c.fields->>'tokens')::int, p.tokens), c.name = 'b' or p.inside
        from linked c join down p on c.above = p.n
    ) select * from down;
    create table steps as select process, start_ns, row_number() over (partition by process order by start_ns) - 1 as call
    from r where name = 'step'";

const DURING: &str =
    "start_ns >= (select start_ns from steps s where s.process = r.process and call = 2)";

/// The flags, the column that they add, its value, and what they keep.
const QUESTIONS: [(&str, &str, &str, &str); 12] = [
    ("--where tenant=t1", "domain", "domain", "tenant = 't1'"),
    (
        "--where tenant!=t1 --where tokens>=40",
        "domain",
        "domain",
        "tenant != 't1' and tokens >= 40",
    ),
    (
        "--outcome panicked",
        "domain",
        "domain",
        "outcome = 'panicked'",
    ),
    ("--threads 1001", "domain", "domain", "thread like '% 1001'"),
    ("--ranks 1", "domain", "domain", "rank = 1"),
    (
        "--inside b --where tokens<70",
        "domain",
        "domain",
        "inside and tokens < 70",
    ),
    ("--during step:2..", "domain", "domain", DURING),
    ("--by field:tenant", "value", "coalesce(tenant, '')", "true"),
    (
        "--by field:tokens --inside b --ranks 0",
        "value",
        "coalesce(tokens::text, '')",
        "inside and rank = 0",
    ),
    (
        "--by field:tenant --outcome failed --min-duration 1us",
        "value",
        "coalesce(tenant, '')",
        "outcome is not null and duration_ns >= 1000",
    ),
    (
        "--every 3ms",
        "from_ns",
        "(start_ns + duration_ns) // 3000000 * 3000000",
        "true",
    ),
    (
        "--every 5ms --where tenant=t2",
        "from_ns",
        "(start_ns + duration_ns) // 5000000 * 5000000",
        "tenant = 't2'",
    ),
];

/// Adds a range within these times, and more inside it. A parent may be anywhere in the file.
fn grow(
    timeline: &mut Timeline,
    random: &mut Rng,
    thread: usize,
    times: (u64, u64),
    ids: &mut u64,
) {
    let (start, end, name) = (
        times.0 + random.u64(1..50),
        times.1 - random.u64(1..50),
        ["a", "b", "c", "d"][random.usize(..4)],
    );
    let (is_future, parent) = (random.u8(..5) == 0, random.u64(1..=*ids));
    *ids += 1;
    let range = match is_future {
        true => timeline.future(*ids, &format!("{name} task"), start, end),
        false => timeline.call(thread, name, start, end).id(*ids),
    };
    if random.u8(..4) == 0 {
        range.parent(parent);
    }
    for is_late in [false, true] {
        let tenant = format!("t{}", random.u8(..3));
        for (name, value) in [
            ("tenant", FieldValue::Text(&tenant)),
            ("tokens", number(10 * random.u64(..10))),
        ] {
            match random.u8(..6) {
                0 if is_late => range.late(name, value),
                0 => range.field(name, value),
                _ => range,
            };
        }
    }
    range.ends(
        [Outcome::Completed, Outcome::Panicked, Outcome::Cancelled]
            [random.usize(..12).saturating_sub(9)],
    );
    let children = random.u64(..4).min((end - start) / 1000);
    for at in 0..children {
        let each = (end - start) / children;
        grow(
            timeline,
            random,
            thread,
            (start + at * each, start + (at + 1) * each),
            ids,
        );
        if random.bool() {
            break;
        }
    }
}

#[test]
#[ignore = "needs DuckDB: run scripts/real-tools"]
fn every_filter_and_grouping_equals_duckdbs_answer() {
    for seed in 0..6 {
        let (folder, mut random) = (Folder::new(), Rng::with_seed(seed));
        for rank in 0..2 {
            let (mut timeline, mut ids) = (Timeline::of_rank(rank), 1);
            for (step, thread) in (0..20).flat_map(|step| [(step, 0), (step, 1), (step, 2)]) {
                let times = (step * 1_000_000 + rank * 777, step * 1_000_000 + 900_000);
                if thread == 0 {
                    timeline.call(0, "step", times.0, times.1);
                }
                grow(&mut timeline, &mut random, thread, times, &mut ids);
            }
            folder.write(
                &format!("job/{rank}"),
                timeline.bytes(FORMATS[seed as usize % 2]),
            );
        }
        folder.answer("convert job -o all.csv");
        let queries = QUESTIONS.map(|(_, _, value, kept)| {
            format!("select concat_ws('|', name, {value}, count(*), max(duration_ns)) from r where {kept} group by name, {value}")
        });
        let rates = "select concat_ws('|', name, (sum((fields->>'tokens')::int) * 1e9 / sum(duration_ns))::bigint) \
            from r where name like '% task' group by name";
        let script = "import duckdb, sys\nduckdb.sql(sys.argv[1])\n\
            for sql in sys.argv[2:]: print(*sorted(row[0] for row in duckdb.sql(sql).fetchall()), sep=';')";
        let python = Program::tool("python3")
            .args(["-c", script, RANGES])
            .args(queries)
            .arg(rates);
        let python = python.env("PYTHONPATH", repository().join(".tools/duckdb"));
        let answers = python.current_dir(folder.path()).run().stdout;
        let mut answers = answers.lines();
        for (flags, column, ..) in QUESTIONS {
            let mut rows = folder.rows(
                &format!("report job {flags}"),
                &format!("name,{column},calls,max_ns"),
            );
            rows.sort();
            assert!(!rows.is_empty());
            assert_eq!(
                Some(&*rows.join(";")),
                answers.next(),
                "seed {seed}: {flags}"
            );
        }
        let rows = folder.rows("report job --rate tokens --sort name", "name,rate");
        let rates = rows.iter().filter_map(|it| it.split_once(" task|"));
        let rates = rates.map(|(name, rate)| {
            format!(
                "{name} task{}",
                rate.parse()
                    .map_or(String::new(), |it: f64| format!("|{it:.0}"))
            )
        });
        assert_eq!(
            Some(&*Vec::from_iter(rates).join(";")),
            answers.next(),
            "seed {seed}"
        );
    }
}
