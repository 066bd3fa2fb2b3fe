//! Whether one grant allows everything that another does, so that a new version needs no new approval.

use super::{Grant, Route};

impl Grant {
    pub fn covers(&self, wanted: &Self) -> bool {
        fn same_or_none<T: PartialEq>(approved: &Option<T>, wanted: &Option<T>) -> bool {
            wanted.is_none() || wanted == approved
        }
        let has_route = |wanted: &Route| {
            let covers = |route: &Route| {
                route.method == wanted.method
                    && route.pattern.covers(&wanted.pattern)
                    && route.body.covers(&wanted.body)
            };
            self.routes.iter().any(covers)
        };
        let has_prefix = |(prefix, scheme)| self.key_prefixes.get(prefix) == Some(scheme);
        // Another prefix would take more off the operator's base_url, and so leave it.
        let keeps_path_prefix =
            wanted.path_prefix.is_empty() || wanted.path_prefix == self.path_prefix;
        let keeps_variables =
            wanted.origin_variables.is_empty() || wanted.origin_variables == self.origin_variables;
        same_or_none(&self.default_origin, &wanted.default_origin)
            && same_or_none(&self.key, &wanted.key)
            && same_or_none(&self.renewal, &wanted.renewal)
            && keeps_path_prefix
            && keeps_variables
            && wanted.headers.is_subset(&self.headers)
            && wanted.key_prefixes.iter().all(has_prefix)
            && wanted.routes.iter().all(has_route)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::{BodyRule, Pattern, Wanted};
    use super::*;

    const BODIES: [&str; 5] = ["", "{}", r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":1,"b":1}"#];
    const TEMPLATES: [&str; 4] = [r#"{"a":1}"#, r#"{"a":"*"}"#, r#"{"a":1,"b":"*"}"#, "{}"];

    fn any_grant() -> impl Strategy<Value = Grant> {
        let body = prop_oneof![
            Just(BodyRule::Empty),
            Just(BodyRule::Any),
            select(&BODIES[..]).prop_map(|body| BodyRule::Exact(body.into())),
            select(&TEMPLATES[..]).prop_map(|json| BodyRule::Json(json.parse().unwrap())),
        ];
        ("/(a|\\*)(/(a|\\*|\\*\\*|))?(\\?p)?", body).prop_map(|(pattern, body)| Grant {
            routes: vec![Route {
                method: "POST".into(),
                pattern: Pattern::parse(&pattern).unwrap(),
                body,
            }],
            ..Grant::default()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::testing::seeded() })]

        #[test]
        fn a_covered_grant_admits_nothing_that_its_cover_refuses(approved in any_grant(), wanted in any_grant()) {
            prop_assert!(approved.covers(&approved));
            let targets = ["/a", "/b", "/a/", "/a/a", "/a/b", "/b/a", "/a/a/a", "/a?p=1", "/a/a?p=1"];
            for target in targets.into_iter().filter(|_| approved.covers(&wanted)) {
                for body in BODIES {
                    let request = Wanted { method: "POST".into(), target: target.into(), body: body.into(), ..Wanted::default() };
                    prop_assert!(wanted.admit(&request).is_err() || approved.admit(&request).is_ok(), "{request:?}");
                }
            }
        }
    }
}
