//! Fields: of every type, recorded late, and left unevaluated.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::{panic, thread};

use annotate::{Domain, Range, RangeId, annotate, current, mark, record, scope, start};
use futures::executor::block_on;

use crate::{Scenario, argument, sleep};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("field-types", every_type),
    ("long-fields", too_long),
    ("late-fields", late),
    ("late-fields-race", race),
    ("late-fields-flood", flood),
    ("unheard-fields", unheard),
    ("field-panics", panics),
];

static WORK: Domain = Domain::new("work");

fn every_type() {
    #[annotate(fields(
        small = 7_u8, max = u64::MAX, negative = -3, min = i64::MIN, beyond_json = (1_u64 << 53) + 1,
        half = 0.5_f32, whole = 2.0, nan = f64::NAN, infinite = f64::NEG_INFINITY, yes = true,
        no = false, some = Some(4), none = None::<u8>, r#type = &&5, match = 6,
    ))]
    fn numbers() {}

    #[annotate(fields(
        owned, borrowed = &owned[1..], cow = Cow::from("cow"), shared = Arc::<str>::from("arc"),
        some = Some("some"), none = &None::<String>, empty = "", quotes = "say \"hi\", it's \\ fine",
        lines = "a\nb\t前🦀", nul = "a\0b", digits = "12", longest = "é".repeat(2048),
        %address, list = ?[1, 2], formatted = format_args!("{:03}", 7), 名 = "name",
    ))]
    async fn texts(owned: String, address: Ipv4Addr) {}

    numbers();
    block_on(texts("owned".into(), Ipv4Addr::LOCALHOST));
    let size = 3;
    scope!("scope", payload = 1, category = "kind", fields(size) => ());
    start!(format_args!("start {size}"), fields(size)).end();
    mark!("mark", fields(size));
    mark!("plain");
}

/// Sixteen texts of the greatest length make the largest record.
fn too_long() {
    let t = "前".repeat(2000);
    for _ in 0..10 {
        scope!("long", fields(
            a = t, b = %t, c = t, d = t, e = t, f = t, g = t, h = t,
            i = t, j = t, k = t, l = t, m = t, n = t, o = t, p = t,
        ));
    }
}

fn late() {
    #[annotate(bind = this, fields(kept = 1, replaced = 1))]
    fn sync() -> RangeId {
        scope!("inner" => record!(this, replaced = 2, twice = 1));
        // By now the writer has put the first ones aside.
        sleep(70);
        record!(this, twice = 2, text = %"late");
        this
    }

    #[annotate(bind = this, fields(replaced = 1))]
    async fn future() {
        record!(this, replaced = 2);
    }

    #[annotate(polls, bind = this)]
    async fn polled() {
        record!(this, bound = 1);
        record!(current(), through_poll = 1);
    }

    record!(sync(), after_end = 1);
    block_on(future());
    block_on(polled());

    let (scope, range) = (WORK.scope("scope"), start!("range"));
    let ids = [scope.id(), range.id()];
    let elsewhere = move || ids.map(|id| record!(id, elsewhere = 1));
    thread::spawn(elsewhere).join().unwrap();
    drop((scope, range));
    for id in ids {
        record!(id, after_end = 1);
    }

    let (scope, range) = (WORK.scope("open scope"), start!("open range"));
    record!(scope.id(), before_exit = 1);
    record!(range.id(), before_exit = 1);
    std::process::exit(0);
}

/// One thread records a field just before, and one just after, another ends the range.
fn race() {
    let (ask, asked) = sync_channel::<(RangeId, RangeId, u64)>(0);
    let (answer, answered) = sync_channel(0);
    thread::spawn(move || {
        for (open, ended, number) in asked {
            record!(open, number);
            record!(ended, after_end = 1);
            answer.send(()).unwrap();
        }
    });
    let mut ended = RangeId::default();
    for number in 0..argument(1) {
        let mut hand_over = |id| {
            ask.send((id, ended, number)).unwrap();
            answered.recv().unwrap();
            ended = id;
        };
        if number % 2 == 0 {
            scope!("raced", payload = number => hand_over(current()));
        } else {
            let range = start!("raced", payload = number);
            hand_over(range.id());
        }
    }
}

/// Far more than the queue holds, for one range.
fn flood() {
    let range = start!("flooded");
    for step in 0..argument::<u64>(1) {
        record!(range.id(), step);
    }
}

/// Prints how many keys were evaluated, and whether the ids are empty.
fn unheard() {
    #[annotate(bind = this, parent = { *count += 1; RangeId::default() }, fields(a = { *count += 1; 0 }))]
    fn call(count: &mut u32) -> [bool; 2] {
        record!(this, b = %{ *count += 1; 0 });
        [this.is_empty(), current().is_empty()]
    }

    let mut count = 0;
    let are_empty = call(&mut count);
    let range: Range = start!("range");
    println!("{count} {are_empty:?} {}", range.id().is_empty());
}

fn panics() {
    panic::set_hook(Box::new(|_| {}));
    let fail = || -> u8 { panic!() };
    scope!("outer");
    let here = current();
    panic::catch_unwind(|| mark!("lost", fields(first = 1, second = fail()))).unwrap_err();
    panic::catch_unwind(|| record!(here, first = 1, second = fail())).unwrap_err();
    mark!("next", fields(only = 1));
}
