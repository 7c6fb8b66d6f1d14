use annotate::annotate;

#[annotate]
fn body() -> u8 {
    let text: u8 = "text";
    text
}

#[annotate]
fn tail() -> u8 {
    "text"
}

struct Model;

#[annotate(polls)]
impl Model {
    async fn fetch() -> u8 {
        let flag: bool = 1;
        flag.into()
    }
}

fn main() {
    annotate::scope!("name" => 1_u8.missing());
}
