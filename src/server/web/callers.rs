//! Who a request is from, by the filters that Hadoop would put in front of its web port.

use axum::http::header::USER_AGENT;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};

use super::call::Parameters;
use super::refusal::Refusal;
use crate::HadoopConf;
use crate::Typed;
use crate::server::rm;
use crate::server::security::{FILTERS_KEY, NAMING_FILTERS, STATIC_USER_FILTER};

const ANONYMOUS_KEY: &str = "hadoop.http.authentication.simple.anonymous.allowed";

pub(super) struct Callers {
    /// Whether `?user.name=` counts.
    takes_names: bool,
    needs_name: bool,
    /// Who a caller is that does not say.
    static_user: String,
    /// Whether that one may change anything, which takes the filter that names it.
    static_user_writes: bool,
    csrf: Option<Csrf>,
}

/// A header that browsers must send.
struct Csrf {
    header: HeaderName,
    ignored_methods: Vec<String>,
    /// Whether the files say who a browser is. Their patterns are Java's, so then everybody is.
    concerns_all: bool,
}

impl Callers {
    pub(super) fn new(conf: &HadoopConf) -> Typed<Self> {
        let filters = conf.list(FILTERS_KEY)?;
        let has = |class: &str| filters.iter().any(|it| it.eq_ignore_ascii_case(class));
        // Only to the default list does Hadoop add a filter that takes names.
        let is_usual = filters.is_empty() || filters == [STATIC_USER_FILTER];
        let takes_names = is_usual || NAMING_FILTERS.into_iter().any(has);
        Ok(Self {
            takes_names,
            needs_name: takes_names && conf.flag(ANONYMOUS_KEY)? == Some(false),
            static_user: conf.text("hadoop.http.staticuser.user")?.unwrap_or("dr.who".into()),
            static_user_writes: is_usual || has(STATIC_USER_FILTER),
            csrf: Csrf::new(conf)?,
        })
    }

    pub(super) fn user<'a>(&'a self, query: &'a Parameters) -> &'a str {
        self.named(query).unwrap_or(&self.static_user)
    }

    pub(super) fn check(&self, head: &Parts, is_write: bool) -> Result<(), Refusal> {
        let is_named = self.named(&Parameters::of(&head.uri)?).is_some();
        let refuse = |reason| Err(Refusal::new(StatusCode::UNAUTHORIZED, reason));
        if !is_named && self.needs_name {
            return refuse(format!(
                "say who you are with ?user.name=, as {ANONYMOUS_KEY} is false"
            ));
        }
        if !is_named && is_write && !self.static_user_writes {
            return refuse(format!(
                "a change needs a user, and {FILTERS_KEY} gives this call none"
            ));
        }
        self.csrf.as_ref().map_or(Ok(()), |csrf| csrf.check(head))
    }

    fn named<'a>(&self, query: &'a Parameters) -> Option<&'a str> {
        query.text("user.name").filter(|_| self.takes_names)
    }
}

impl Csrf {
    fn new(conf: &HadoopConf) -> Typed<Option<Self>> {
        let key = |name: &str| rm(&format!("webapp.rest-csrf.{name}"));
        if conf.flag(&key("enabled"))? != Some(true) {
            return Ok(None);
        }
        let header = conf.text(&key("custom-header"))?.unwrap_or("X-XSRF-Header".into()).parse();
        let unusable = |_| conf.refuse(&key("custom-header"), "it is no header", "name one");
        let methods = conf.text(&key("methods-to-ignore"))?.unwrap_or("GET,OPTIONS,HEAD".into());
        Ok(Some(Self {
            header: header.map_err(unusable)?,
            ignored_methods: methods.split(',').map(|it| it.trim().into()).collect(),
            concerns_all: conf.text(&key("browser-useragents-regex"))?.is_some(),
        }))
    }

    fn check(&self, head: &Parts) -> Result<(), Refusal> {
        let agent = head.headers.get(USER_AGENT).map_or(&[][..], |it| it.as_bytes());
        let is_browser =
            self.concerns_all || agent.starts_with(b"Mozilla") || agent.starts_with(b"Opera");
        let is_ignored = self.ignored_methods.iter().any(|it| it == head.method.as_str());
        match is_browser && !is_ignored && !head.headers.contains_key(&self.header) {
            true => {
                Err(Refusal::bad_request(format!("the header {} is missing; send it", self.header)))
            }
            false => Ok(()),
        }
    }
}
