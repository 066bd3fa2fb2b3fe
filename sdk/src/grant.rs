//! What a probe asks to be allowed.

use crate::glue::probe::probehost::probe::grants::{self, BodyRule};
use crate::{Settings, Value};

type Step = Box<dyn FnOnce(&grants::Grant)>;

/// The requests that a probe may make, and how the host attaches the key to them.
///
/// In a path pattern, `*` is one segment and a last `**` is any number. Query parameters are
/// listed by name.
///
/// ```
/// # use probehost_sdk::Grant;
/// let grant = Grant::new()
///     .origin("https://api.acme.example")
///     .key_in_header("X-Api-Key", "")
///     .get("/projects/*/builds?limit")
///     .graphql("/graphql", "{ viewer { id } }");
/// ```
#[derive(Default)]
#[must_use]
pub struct Grant(Vec<Step>);

impl Grant {
    /// A grant that allows nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The vendor's address. Without one, the operator must give a `base_url`.
    pub fn origin(self, origin: &'static str) -> Self {
        self.with(move |grant| grant.default_origin(origin))
    }

    /// What the API's paths start with, such as `/v1`, so that a `base_url` may end in it.
    pub fn path_prefix(self, prefix: &str) -> Self {
        let prefix = prefix.to_owned();
        self.with(move |grant| grant.path_prefix(&prefix))
    }

    /// Sends the key as `Authorization: Bearer KEY`.
    pub fn bearer(self) -> Self {
        self.key_in_header("Authorization", "Bearer ")
    }

    /// Sends the key as a header's value, after `scheme`, which may be empty.
    pub fn key_in_header(self, name: &str, scheme: &str) -> Self {
        let (name, scheme) = (name.to_owned(), scheme.to_owned());
        self.with(move |grant| grant.key_in_header(&name, &scheme))
    }

    /// Sends the key as a query parameter.
    pub fn key_in_query(self, name: &str) -> Self {
        let name = name.to_owned();
        self.with(move |grant| grant.key_in_query(&name))
    }

    /// Sends the key in front of each request's path: with `/bot`, `/getMe` goes to `/botKEY/getMe`.
    pub fn key_in_path(self, before: &str) -> Self {
        let before = before.to_owned();
        self.with(move |grant| grant.key_in_path(&before))
    }

    /// Sends the key as the password of HTTP Basic authentication.
    pub fn key_as_password(self, user: &str) -> Self {
        let user = user.to_owned();
        self.with(move |grant| grant.key_as_password(&user))
    }

    /// Sends the key as the setting `auth` says: `"bearer"` (the default), `"none"`,
    /// `{"header": "X-Api-Key", "prefix": "Token"}`, `{"query": "key"}`, `{"path": "/bot"}` or `{"basic": "user"}`.
    pub fn key_as_set_in(self, settings: &Settings) -> Result<Self, String> {
        let wrong = || {
            r#"auth must be "bearer", "none", or an object with header, query, path or basic"#
                .into()
        };
        let Ok(Some(auth)) = settings.section("auth") else {
            return match settings.text("auth").map(|word| word.to_ascii_lowercase()).as_deref() {
                None | Some("bearer") => Ok(self.bearer()),
                Some("none") => Ok(self),
                Some(_) => Err(wrong()),
            };
        };
        auth.only(&["header", "prefix", "query", "path", "basic"])?;
        // A word such as `Token` is followed by a space, and `key=` is not.
        let spaced = |prefix: String| if prefix.ends_with('=') { prefix } else { prefix + " " };
        match ["header", "query", "path", "basic"].map(|key| auth.text(key)) {
            [Some(name), None, None, None] => {
                Ok(self.key_in_header(&name, &auth.text("prefix").map(spaced).unwrap_or_default()))
            }
            [None, Some(name), None, None] => Ok(self.key_in_query(&name)),
            [None, None, Some(before), None] => {
                Ok(self.key_in_path(&format!("/{}", before.trim_start_matches('/'))))
            }
            [None, None, None, Some(user)] => Ok(self.key_as_password(&user)),
            _ => Err(wrong()),
        }
    }

    /// Lets [`key_prefix`](crate::key_prefix) report that the key starts with `prefix`.
    pub fn key_prefix(self, prefix: &'static str) -> Self {
        self.with(move |grant| grant.key_prefix(prefix, None))
    }

    /// Sends keys that start with `prefix` with no scheme before them.
    pub fn bare_key_prefix(self, prefix: &'static str) -> Self {
        self.with(move |grant| grant.key_prefix(prefix, Some("")))
    }

    /// Where the host may trade the operator's OAuth refresh token for an access token, and
    /// whether the vendor replaces the refresh token when it does.
    pub fn renewal(self, path: &str, rotates: bool) -> Self {
        let path = path.to_owned();
        self.with(move |grant| grant.renewal(&path, rotates))
    }

    /// The origin of the [renewal](Self::renewal), which comes first, where that is not the API's.
    pub fn renewal_origin(self, origin: &'static str) -> Self {
        self.with(move |grant| grant.renewal_origin(origin))
    }

    /// Lets a [renewal](Self::renewal), which comes first, trade an OAuth client's id and secret
    /// alone for a key with this scope.
    pub fn client_credentials(self, scope: &'static str) -> Self {
        self.with(move |grant| grant.client_credentials(scope))
    }

    /// The `resource` to ask for at a [renewal](Self::renewal), which comes first.
    pub fn renewal_resource(self, resource: &'static str) -> Self {
        self.with(move |grant| grant.renewal_resource(resource))
    }

    /// An environment variable with which the vendor's own tools send the key to another address
    /// or host. A key from the environment then goes there, and never to the usual origin.
    pub fn origin_variable(self, name: &'static str) -> Self {
        self.host_variable(name, "", "https://*")
    }

    /// The same, for a host's name in `domain`, which replaces the `*` of `address`.
    pub fn host_variable(
        self,
        name: &'static str,
        domain: &'static str,
        address: &'static str,
    ) -> Self {
        self.with(move |grant| grant.origin_variable(name, domain, address, true))
    }

    /// The same, where the key may or may not be for that host. It is then sent nowhere, and
    /// `address` is what the operator is offered as a `base_url`.
    pub fn doubtful_host_variable(self, name: &'static str, address: &'static str) -> Self {
        self.with(move |grant| grant.origin_variable(name, "", address, false))
    }

    /// Lets the probe set a request header. One that ends in `-*` stands for any ending.
    pub fn header(self, name: &str) -> Self {
        let name = name.to_owned();
        self.with(move |grant| grant.header(&name))
    }

    /// Allows a GET.
    pub fn get(self, pattern: &str) -> Self {
        self.without_body("GET", pattern)
    }

    /// Allows a request that has no body.
    pub fn without_body(self, method: &str, pattern: &str) -> Self {
        self.route(method, pattern, BodyRule::Empty)
    }

    /// Allows a request with exactly this body.
    pub fn exact(self, method: &str, pattern: &str, body: &[u8]) -> Self {
        self.route(method, pattern, BodyRule::Exact(body.to_vec()))
    }

    /// Allows a POST with any body. Prefer [`post_json`](Self::post_json) where a body could write.
    pub fn post(self, pattern: &str) -> Self {
        self.route("POST", pattern, BodyRule::Any)
    }

    /// Allows a POST whose body equals `template`, except that a member whose value is `"*"` may
    /// hold anything or be absent.
    pub fn post_json(self, pattern: &str, template: Value) -> Self {
        self.route("POST", pattern, BodyRule::Json(template.to_string()))
    }

    /// Allows one GraphQL query, with any variables.
    pub fn graphql(self, pattern: &str, query: &str) -> Self {
        self.post_json(pattern, crate::json!({"query": query, "variables": "*"}))
    }

    fn route(self, method: &str, pattern: &str, body: BodyRule) -> Self {
        let (method, pattern) = (method.to_owned(), pattern.to_owned());
        self.with(move |grant| grant.route(&method, &pattern, &body))
    }

    fn with(mut self, step: impl FnOnce(&grants::Grant) + 'static) -> Self {
        self.0.push(Box::new(step));
        self
    }

    pub(crate) fn tell(self, host: &grants::Grant) {
        self.0.into_iter().for_each(|step| step(host));
    }
}
