//! Heat's types that need no cloud.

mod delay;
mod none;
mod random_string;
mod test_resource;
mod value;

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![
        Box::new(delay::Delay::new()),
        Box::new(none::Placeholder::new()),
        Box::new(random_string::RandomString::new()),
        Box::new(test_resource::TestResource::new()),
        Box::new(value::Constant::new()),
    ]
}
