#[annotate::annotate(polls)]
#[maybe_async::must_be_sync]
async fn main() {}
