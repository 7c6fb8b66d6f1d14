use annotate::{counter, mark, scope, start};

fn main() {
    let i = 1;
    scope!("step {}", i);
    scope!("step {n}", n = i);
    let _: u8 = scope!("step {}", i => 2);
    scope!();
    mark!(name = "miss");
    mark!("miss", i);
    mark!("miss", domian = "io");
    start!("request", capture);
    counter!("queue");
    counter!("queue", domain = "io");
    counter!(format_args!("queue {i}"), i);
    counter!("queue", i, color = "red");
}

#[annotate::annotate(name = "layer {}", i)]
pub fn layer(i: usize) -> usize {
    i
}
