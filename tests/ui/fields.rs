use annotate::{annotate, mark, record, scope, wrap};

#[annotate(fields(payload = 1))]
pub fn reserved() {}

#[annotate(fields(annotate_id = 1))]
pub fn reserved_prefix() {}

#[annotate(fields(a = 1, r#a = 2))]
pub fn repeated() {}

#[annotate(fields(text.len()))]
pub fn no_name(text: &str) -> usize {
    text.len()
}

#[annotate(fields(http.method = "GET"))]
pub fn dotted_name() {}

#[annotate(fields(a = ))]
pub fn no_value() {}

#[annotate(fields = 1)]
pub fn no_list() {}

#[annotate(fields(a = 1, b = 1, c = 1, d = 1, e = 1, f = 1, g = 1, h = 1, i = 1, j = 1, k = 1, l = 1, m = 1, n = 1, o = 1, p = 1, q = 1))]
pub fn too_many() {}

#[annotate(bind = a::b)]
pub fn bound_to_a_path() {}

#[annotate(bind = this, colour = "red", fields(a = 1))]
pub fn bound_beside_a_mistake() {
    record!(this, b = 2);
}

#[annotate(skip(text))]
pub fn as_in_tracing(text: &str) -> usize {
    text.len()
}

pub struct Block;

#[annotate(fields(a = 1))]
impl Block {}

#[annotate(skip(public))]
impl Block {}

#[annotate(skip())]
impl Block {}

fn main() {
    let id = annotate::current();
    record!(id);
    record!(size = 1);
    record!(id, source = "x");
    record!(id, fields(size = 1));
    mark!("mark", bind = this);
    wrap!("no value");
    scope!("two values" => 1, 2);
    scope!("no value" =>);
}
