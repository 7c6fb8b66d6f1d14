use LIBRARY::{Domain, annotate, counter, mark, scope, start};

static USER: Domain = Domain::new("user");

struct Model;

#[annotate(domain = "user", crate = LIBRARY)]
impl Model {
    #[annotate(payload = layer)]
    fn method(&self, layer: u32) {
        scope!(format_args!("scope {layer}"), domain = "user");
        start!("start", domain = "user").end();
        mark!("mark", domain = "user");
        counter!("counter", layer, domain = "user");
        USER.push("push");
        USER.pop();
    }
}

#[annotate(domain = "user", crate = LIBRARY)]
fn function() {
    Model.method(1);
}

fn main() {
    function();
}
