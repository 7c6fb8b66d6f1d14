//! Runs that go beyond each limit.

use annotate::{Domain, Event, mark, scope};

use crate::{Scenario, argument};

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("many-domains", many_domains),
    ("long-names", long_names),
    ("deep-stack", deep_stack),
];

fn many_domains() {
    for number in 0..argument::<u32>(1) {
        let domain = Domain::named(&format!("d{number}"));
        assert_eq!(domain.push(Event::new("range").payload(number)), Some(0));
        assert_eq!(domain.pop(), Some(0));
    }
}

/// Every name is the first argument.
fn long_names() {
    let name: &'static str = argument::<String>(1).leak();
    annotate::name_thread(name);
    scope!(name);
    mark!(format_args!("{}{}", &name[..1], &name[1..]));
    Domain::named(name)
        .start(Event::new(name).category(name))
        .end();
}

/// Prints how many of its pushes were heard.
fn deep_stack() {
    let depths: Vec<_> = (0..argument(1))
        .map(|_: u32| annotate::push("deep"))
        .collect();
    scope!("guard on top" => ());
    for depth in depths.iter().rev() {
        assert_eq!(annotate::pop(), *depth);
    }
    assert_eq!(annotate::pop(), None);
    assert_eq!(annotate::push("after"), Some(0));
    annotate::pop();
    println!("{}", depths.iter().flatten().count());
}
