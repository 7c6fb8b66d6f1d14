#![deny(warnings)]
use annotate::annotate;
use async_trait::async_trait;

#[async_trait]
trait Service {
    async fn call(&self);
}

struct Above;

#[annotate]
#[async_trait]
impl Service for Above {
    async fn call(&self) {}
}

struct Below;

#[async_trait]
#[annotate]
impl Service for Below {
    async fn call(&self) {}
}

#[annotate(domain = "module", polls)]
mod inner {
    pub struct Inner;

    #[async_trait::async_trait]
    impl super::Service for Inner {
        async fn call(&self) {}
    }
}

fn main() {
    for service in [&Above as &dyn Service, &Below, &inner::Inner] {
        futures::executor::block_on(service.call());
    }
}
