pub struct Disk;

#[mockall::automock]
impl Disk {
    #[annotate::annotate]
    pub fn read(&self) {}
}

fn main() {}
