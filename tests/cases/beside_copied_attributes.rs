// edition: 2018 2024
// ranges: Disk::read@io=1, Tape::read@tape=1, wind 3@tape=1, Tape::eject=0, Card::read@card=1, Card::size=0
// A macro that copies attributes finds none of a block's, nor those of the members that it applied.
#![deny(warnings)]

#[annotate::annotate(domain = "io")]
mod io {
    pub struct Disk;

    #[stand_in_macros::copy_attributes]
    impl Disk {
        #[cfg_attr(all(), allow(unused_variables))]
        pub fn read(&self) {}
    }
}

mod tape {
    // Only the members use this import.
    use annotate::annotate;

    pub struct Tape;

    #[::annotate::annotate(domain = "tape")]
    #[stand_in_macros::copy_attributes]
    impl Tape {
        pub fn read(&self) {}

        #[annotate(name = format_args!("wind {turns}"))]
        pub fn wind(&self, turns: u8) {}

        #[annotate(skip)]
        pub fn eject(&self) {}
    }
}

struct Card;

#[annotate::annotate(skip)]
#[stand_in_macros::copy_attributes]
impl Card {
    #[annotate::annotate(domain = "card")]
    fn read(&self) {}

    fn size(&self) {}
}

fn main() {
    io::Disk.read();
    tape::Tape.read();
    tape::Tape.wind(3);
    tape::Tape.eject();
    Card.read();
    Card.size();
}
